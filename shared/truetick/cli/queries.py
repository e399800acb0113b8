"""`truetick state` and `truetick find`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

import click

from truetick.cli import print_json
from truetick.cli.writing import print_rows
from truetick.errors import TruetickError
from truetick.replay import Moment, Recording
from truetick.replay.condition import Condition
from truetick.replay.tables import Tables
from truetick.text import clock_time, count

log = logging.getLogger("truetick")

ROWS_PRINTED_MAX = 100  # Of one table, unless it is the only one asked for.
FOUND_TICKS_MAX = 1_000_000
IDS_LISTED_MAX = 20


def print_state(moment: Moment, tables: Tables, ids: Sequence[int], as_json: bool) -> None:
    rows = {name: list(tables.rows(moment, name)) for name in tables.headings}
    kinds = [kind.__name__ for kind in moment.world.kinds if kind.__name__ in rows]
    if missing := set(ids) - {row[0] for name in kinds for row in rows[name]}:
        raise TruetickError(f"there is no such entity with id {min(missing)} on tick {moment.tick}")
    if as_json:
        named = {
            name: [dict(zip(tables.headings[name], row, strict=True)) for row in rows[name]] for name in rows
        }
        entities = {name: named.pop(name) for name in kinds}
        others: dict[str, object] = {name: named.pop(name) for name in ("players", "inputs") if name in named}
        happened = {name: happenings for name, happenings in named.items() if happenings}
        facts = {"tick": moment.tick, "digest": moment.digest[:8].hex(), "matches": moment.matches}
        return print_json({**facts, "entities": entities, **others, "happened": happened})
    click.echo(f"tick {moment.tick} ({clock_time(moment.tick * moment.world.dt)})")
    for name, table in rows.items():
        if table or len(rows) == 1:
            limit = None if len(rows) == 1 else ROWS_PRINTED_MAX
            click.echo(f"\n{name}")
            print_rows(tables.headings[name], table[:limit])
            if limit and len(table) > limit:
                click.echo(f"  and {len(table) - limit:,} more, which --kind {name} prints")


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
