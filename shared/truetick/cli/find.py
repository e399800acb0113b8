"""`truetick find`: prints the ticks on which an expression holds."""

import logging
import math
from dataclasses import dataclass
from typing import Any

import click

from truetick.cli.printing import print_json
from truetick.replay import Recording
from truetick.text import clock_time, count

log = logging.getLogger("truetick")

FOUND_TICKS_MAX = 1_000_000  # Over: the search stops, and says where to go on from.
IDS_LISTED_MAX = 20


@dataclass
class MatchingRange:
    """Consecutive ticks on which the expression holds, with both ends included."""

    first: int
    last: int
    ids: list[int]  # The entities for which it held on the first.


@dataclass
class SearchResult:
    """What `search` found between ticks `first` and `last`, with all that is needed to print it."""

    first: int
    last: int
    tick_rate: int
    kind: str | None  # The kind that the ids belong to.
    ranges: list[MatchingRange]
    ticks: list[int]
    lost: list[tuple[int, int]]  # The ranges of ticks that damage kept from being searched.
    is_rounded: bool
    had_rules: bool  # If not, only the ticks that the file stores were searched.


def search(recording: Recording, expression: str, ticks: tuple[int, int], *, every: bool) -> SearchResult:
    """Find the first tick in that range on which the expression holds, or with `every` all of them."""
    first, last = ticks
    condition = recording._condition(expression)
    ranges: list[MatchingRange] = []
    found_ticks = []
    is_rounded = recording._loaded is None and recording._reader.header.snapshots
    step_ticks = 1
    if is_rounded:
        step_ticks = math.ceil(recording.tick_rate / recording._reader.header.setup.snapshot_rate)
    for found, moment in enumerate(recording._find(condition, first, last), start=1):
        if ranges and moment.tick - ranges[-1].last <= step_ticks:
            ranges[-1].last = moment.tick
        else:
            ranges.append(MatchingRange(moment.tick, moment.tick, condition.ids[:IDS_LISTED_MAX]))
        found_ticks.append(moment.tick)
        if not every:
            break
        if found == FOUND_TICKS_MAX:
            log.warning("stopping at %s: go on with --from %d", count(found, "tick"), moment.tick + 1)
            break
    return SearchResult(
        first,
        last,
        recording.tick_rate,
        condition.kind,
        ranges,
        found_ticks,
        recording._warnings.lost,
        is_rounded,
        recording._loaded is not None,
    )


def print_search(result: SearchResult, as_json: bool) -> None:
    if as_json:
        print_json(_search_facts(result))
    elif result.ranges:
        for match in result.ranges:
            click.echo(_describe_range(match, result))
    else:
        line = f"it never holds, from tick {result.first} to {result.last}"
        if not result.had_rules:
            line += ", on those ticks that the file stores"
        for first, last in result.lost:
            line += f", though ticks {first} to {last} are lost"
        click.echo(line)


def _search_facts(result: SearchResult) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "tick": None,
        "ids": [],
        "ticks": result.ticks,
        "lost": result.lost,
        "rounded": result.is_rounded,
    }
    if result.ranges:
        facts |= {"tick": result.ticks[0], "ids": result.ranges[0].ids}
    return facts


def _describe_range(match: MatchingRange, result: SearchResult) -> str:
    line = f"tick {match.first}"
    if match.last > match.first:
        line = f"ticks {match.first} to {match.last}"
    line += f" ({clock_time(match.first / result.tick_rate)})"
    if not result.had_rules:
        line += ", of the ticks that the file stores"
    if match.ids:
        line += f": {result.kind} {', '.join(map(str, match.ids))}"
    return line
