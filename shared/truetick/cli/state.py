"""`truetick state`: prints the world after one tick."""

from collections.abc import Sequence
from typing import Any

import click

from truetick.cli.printing import print_json, print_rows
from truetick.errors import TruetickError
from truetick.replay import Moment, Recording
from truetick.replay.crashed_tick import before_the_crash
from truetick.replay.tables import Tables
from truetick.text import clock_time, printable

ROWS_PRINTED_MAX = 100  # Of one table, unless it is the only one asked for.
_WORLD_DIGEST_BYTES = 8  # The rest of a digest only tells which fields differ.

RowsByTable = dict[str, list[Sequence[Any]]]


def moment_to_show(recording: Recording, tick: int | None) -> Moment:
    """Return that tick, or by default the last. The tick of a crash gets the world that it began with."""
    if tick is None:
        return recording.seek(recording.last_tick)
    if tick != 0 and tick == recording._tail.aborted_tick and recording._loaded:
        moment = before_the_crash(recording)
        click.echo(f"Tick {tick} never finished. This is the world before it, with its own inputs.", err=True)
        return moment
    return recording.seek(tick)


def print_state(moment: Moment, tables: Tables, ids: Sequence[int], as_json: bool) -> None:
    """Print the chosen tables. It is an error if one of the `ids` is in none of them."""
    rows = {name: list(tables.rows(moment, name)) for name in tables.headings}
    kinds = [kind.__name__ for kind in moment.world.kinds if kind.__name__ in rows]
    missing = set(ids)
    for name in kinds:
        missing -= {row[0] for row in rows[name]}  # An entity's row begins with its id.
    if missing:
        raise TruetickError(f"there is no such entity with id {min(missing)} on tick {moment.tick}")
    if as_json:
        print_json(_state_facts(moment, tables, rows, kinds))
    else:
        _print_tables(moment, tables, rows)


def _state_facts(moment: Moment, tables: Tables, rows: RowsByTable, kinds: list[str]) -> dict[str, Any]:
    entities = {}
    players_and_inputs = {}
    happened = {}
    for name, headings in tables.headings.items():
        objects = [dict(zip(headings, row, strict=True)) for row in rows[name]]
        if name in kinds:
            entities[name] = objects
        elif name in ("players", "inputs"):
            players_and_inputs[name] = objects
        elif objects:
            happened[name] = objects
    return {
        "tick": moment.tick,
        "digest": moment.digest[:_WORLD_DIGEST_BYTES].hex(),
        "matches": moment.matches,
        "rounded": moment.rounded,
        "not_recorded": moment._not_recorded,
        "entities": entities,
        **players_and_inputs,
        "happened": happened,
    }


def _print_tables(moment: Moment, tables: Tables, rows: RowsByTable) -> None:
    """Print a lone table whole, even if it is empty. Of several, print the top of each that has rows."""
    title = f"tick {moment.tick} ({clock_time(moment.tick * moment.world.dt)})"
    click.echo(f"{title}, rounded" if moment.rounded else title)
    is_alone = len(rows) == 1
    for name, table in rows.items():
        if not table and not is_alone:
            continue
        printed = table if is_alone else table[:ROWS_PRINTED_MAX]
        click.echo(f"\n{name}")
        headings = tables.headings[name]
        not_recorded = [field for field in headings if f"{name}.{field}" in moment._not_recorded]
        print_rows([f"{field}*" if field in not_recorded else field for field in headings], printed)
        if not_recorded:
            click.echo(
                printable(
                    f"  * not the recorded values, but what today's rules make: {', '.join(not_recorded)}"
                )
            )
        if len(printed) < len(table):
            click.echo(f"  and {len(table) - len(printed):,} more, which --kind {name} prints")
