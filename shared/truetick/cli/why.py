"""`truetick why`: prints the last write to a field, with the stack, the locals and that tick's inputs."""

from typing import Any

import click

from truetick.cli.printing import print_json, print_rows
from truetick.cli.trace import describe_write, short_path, write_facts
from truetick.replay import Moment
from truetick.replay.history import field_named
from truetick.replay.last_write import FoundWrites
from truetick.replay.tables import Tables, values_of
from truetick.text import clock_time, count, printable
from truetick.world.timer_field import timers_of

EARLIER_WRITES_MAX = 5  # Of the same tick: the latest ones.
PLAYERS_PRINTED_MAX = 20


def print_why(label: str, asked_tick: int, found: FoundWrites, moment: Moment, as_json: bool) -> None:
    kind, name = field_named(moment._schema, label)
    is_timer = name in timers_of(kind)
    write = found.last
    entity = write.after or write.before
    assert entity is not None
    if as_json:
        print_json({"field": label, "id": entity.id, "tick": found.tick, **_facts(found, moment)})
        return

    when = f"tick {found.tick} ({clock_time(found.tick * moment.world.dt)})"
    if found.tick < asked_tick:
        when += f", {count(asked_tick - found.tick, 'tick')} earlier"
    click.echo(f"{label} of {entity.id} last changed on {when}")
    click.echo(f"  {describe_write(write)}")
    if moment._differs or label in moment._not_recorded:
        click.echo("  This is not what was recorded, but what today's rules make of it. Try --as-recorded")
    if found.tick < asked_tick and is_timer:
        click.echo("  It is a Timer, and has been counting down since")
    for call in write.stack:
        click.echo()
        click.echo(printable(f"{short_path(call.file)}:{call.line}, in {call.function}"))
        click.echo(printable(f"  {call.source}"))
        for name, value in call.locals.items():
            click.echo(printable(f"    {name} = {value}"))

    earlier = [other for other in found.writes[:-1] if other.stack is not write.stack]
    if earlier:
        click.echo("\nearlier on that tick")
        if len(earlier) > EARLIER_WRITES_MAX:
            click.echo(
                f"  {len(earlier) - EARLIER_WRITES_MAX:,} more, which `truetick trace --tick` lists, and then"
            )
        for other in earlier[-EARLIER_WRITES_MAX:]:
            click.echo(f"  {describe_write(other)}")
    _print_inputs(moment)


def _print_inputs(moment: Moment) -> None:
    tables = Tables(moment._schema, ["inputs"])
    rows = list(tables.rows(moment, "inputs"))
    if rows:
        click.echo("\ninputs")
        print_rows(tables.headings["inputs"], rows[:PLAYERS_PRINTED_MAX])
    if len(rows) > PLAYERS_PRINTED_MAX:
        click.echo(f"  and {len(rows) - PLAYERS_PRINTED_MAX:,} more, which --json has")
    if moment.commands:
        click.echo("\ncommands")
        for player, command in moment.commands[:PLAYERS_PRINTED_MAX]:
            click.echo(printable(f"  player {player}: {command!r}"))


def _facts(found: FoundWrites, moment: Moment) -> dict[str, Any]:
    return {
        **write_facts(found.last),
        "stack": [call._asdict() for call in found.last.stack],
        "writes": [write_facts(write) for write in found.writes],
        "inputs": [{"player": player, "values": values_of(held)} for player, held in moment.inputs.items()],
        "commands": [
            {"player": player, "command": type(command).__name__, "values": values_of(command)}
            for player, command in moment.commands
        ],
        "matches": moment.matches,
        "not_recorded": moment._not_recorded,
    }
