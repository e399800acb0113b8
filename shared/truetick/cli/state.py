"""`truetick state`."""

from collections.abc import Sequence

import click

from truetick.cli.printing import print_json, print_rows
from truetick.errors import TruetickError
from truetick.replay import Moment
from truetick.replay.tables import Tables
from truetick.text import clock_time

ROWS_PRINTED_MAX = 100  # Of one table, unless it is the only one asked for.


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
