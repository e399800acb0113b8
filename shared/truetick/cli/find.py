"""`truetick find`."""

import logging
from dataclasses import dataclass, field

import click

from truetick.cli.printing import print_json
from truetick.replay import Recording
from truetick.replay.condition import Condition
from truetick.text import clock_time, count

log = logging.getLogger("truetick")

FOUND_TICKS_MAX = 1_000_000
IDS_LISTED_MAX = 20


@dataclass
class Run:
    first: int
    last: int
    ids: list[int]  # As of the first.


@dataclass
class Found:
    searched: tuple[int, int]
    tick_rate: int
    kind: str | None
    runs: list[Run] = field(default_factory=list)
    ticks: int = 0
    lost: list[tuple[int, int]] = field(default_factory=list)


def search(recording: Recording, expression: str, ticks: tuple[int, int], *, every: bool) -> Found:
    condition = Condition(expression, recording._rules)
    found = Found(ticks, recording.tick_rate, condition.kind)
    for moment in recording._find(condition, *ticks):
        found.ticks += 1
        if found.runs and found.runs[-1].last == moment.tick - 1:
            found.runs[-1].last = moment.tick
        else:
            found.runs.append(Run(moment.tick, moment.tick, condition.ids[:IDS_LISTED_MAX]))
        if not every:
            break
        if found.ticks == FOUND_TICKS_MAX:
            log.warning("stopping at %s: go on with --from %d", count(found.ticks, "tick"), moment.tick + 1)
            break
    found.lost = recording._lost
    return found


def print_found(found: Found, as_json: bool) -> None:
    runs = found.runs
    if as_json:
        ticks = [tick for run in runs for tick in range(run.first, run.last + 1)]
        return print_json(
            {
                "tick": ticks[0] if ticks else None,
                "ids": runs[0].ids if runs else [],
                "ticks": ticks,
                "lost": found.lost,
            }
        )
    for run in runs:
        when = f"tick {run.first}" if run.first == run.last else f"ticks {run.first} to {run.last}"
        who = f": {found.kind} {', '.join(map(str, run.ids))}" * bool(run.ids)
        click.echo(f"{when} ({clock_time(run.first / found.tick_rate)}){who}")
    if not runs:
        lost = "".join(f", though ticks {first} to {last} are lost" for first, last in found.lost)
        click.echo("it never holds, from tick {} to {}".format(*found.searched) + lost)
