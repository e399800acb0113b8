"""`truetick find`: prints the ticks on which an expression holds."""

import logging
from dataclasses import dataclass
from typing import Any

import click

from truetick.cli.printing import print_json
from truetick.replay import Recording
from truetick.replay.condition import Condition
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
    lost: list[tuple[int, int]]  # The ranges of ticks that damage kept from being searched.


def search(recording: Recording, expression: str, ticks: tuple[int, int], *, every: bool) -> SearchResult:
    """Find the first tick in that range on which the expression holds, or with `every` all of them."""
    first, last = ticks
    condition = Condition(expression, recording._rules.schema, recording._rules.module)
    ranges: list[MatchingRange] = []
    for found, moment in enumerate(recording._find(condition, first, last), start=1):
        if ranges and ranges[-1].last == moment.tick - 1:
            ranges[-1].last = moment.tick
        else:
            ranges.append(MatchingRange(moment.tick, moment.tick, condition.ids[:IDS_LISTED_MAX]))
        if not every:
            break
        if found == FOUND_TICKS_MAX:
            log.warning("stopping at %s: go on with --from %d", count(found, "tick"), moment.tick + 1)
            break
    return SearchResult(first, last, recording.tick_rate, condition.kind, ranges, recording._warnings.lost)


def print_search(result: SearchResult, as_json: bool) -> None:
    if as_json:
        print_json(_search_facts(result))
    elif result.ranges:
        for match in result.ranges:
            click.echo(_describe_range(match, result))
    else:
        line = f"it never holds, from tick {result.first} to {result.last}"
        for first, last in result.lost:
            line += f", though ticks {first} to {last} are lost"
        click.echo(line)


def _search_facts(result: SearchResult) -> dict[str, Any]:
    if not result.ranges:
        return {"tick": None, "ids": [], "ticks": [], "lost": result.lost}
    ticks: list[int] = []
    for match in result.ranges:
        ticks.extend(range(match.first, match.last + 1))
    return {"tick": ticks[0], "ids": result.ranges[0].ids, "ticks": ticks, "lost": result.lost}


def _describe_range(match: MatchingRange, result: SearchResult) -> str:
    line = f"tick {match.first}"
    if match.last > match.first:
        line = f"ticks {match.first} to {match.last}"
    line += f" ({clock_time(match.first / result.tick_rate)})"
    if match.ids:
        line += f": {result.kind} {', '.join(map(str, match.ids))}"
    return line
