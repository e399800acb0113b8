"""The tick record: everything that enters the simulation on one tick. Nothing else gets in.

A record that comes from a file is checked in two stages. `parse_record` checks its shape, which is enough to
count or list what is in it. `check_runnable` checks it against a game and a world, after which
`Simulation.advance` can run it.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from truetick import shapes
from truetick.compiled import twinned
from truetick.errors import Malformed
from truetick.rules.inputs import Codes
from truetick.rules.schema import Schema
from truetick.shapes import COUNT_MAX
from truetick.text import brief
from truetick.world.array_field import Array
from truetick.world.entity import Entity
from truetick.world.keywords import is_saved, is_server_only

SERVER = 0  # The player of a command that was declared with `sent_by="server"`.

# A player's values of one saved kind: the player, the kind's index, and a value for each field.
Load: TypeAlias = tuple[int, int, tuple[Any, ...]]


class TickRecord(NamedTuple):
    """Plain data, exactly as a recording holds it, so live play and replay see the same thing."""

    tick: int
    leaves: tuple[int, ...] = ()
    joins: tuple[tuple[int, str], ...] = ()  # Player, name.
    inputs: tuple[tuple[int, Codes], ...] = ()  # Player, codes: only those that changed.
    commands: tuple[tuple[int, int, int, tuple[Any, ...]], ...] = ()  # Player, number, type, values.
    delays: tuple[tuple[int, int], ...] = ()  # Player, how far their view is behind: only those that changed.
    links: tuple[tuple[int, bool], ...] = ()  # Player, whether connected: only those that changed.
    loads: tuple[Load, ...] = ()  # For those who join, and for those whose saved values are to be replaced.


@twinned(TickRecord=TickRecord, COUNT_MAX=COUNT_MAX)
def parse_record(values: tuple[Any, ...]) -> TickRecord:
    """Make a record from its unpacked values, or raise `Malformed`. Empty parts at the end may be missing."""
    if not 1 <= len(values) <= len(TickRecord._fields):
        raise Malformed(f"a tick record must have 1 to {len(TickRecord._fields)} items, not {len(values)}")
    record = TickRecord(*values)
    tick, leaves, joins, inputs, commands, delays, links, loads = record
    shapes.integer(tick, "a tick")
    # Most parts of most records are empty, and a long recording has millions of records.
    if leaves != ():
        for player in shapes.array(leaves, "the leaves"):
            shapes.integer(player, "a player who leaves", least=1)
    if joins != ():
        player_pairs(joins, "the joins", str)
    if inputs != ():
        player_pairs(inputs, "the inputs", tuple)
    if commands != ():
        _check_commands(commands)
    if delays != ():
        player_pairs(delays, "the delays", int)
    if links != ():
        player_pairs(links, "the links", bool)
    if loads != ():
        _check_loads(loads)
    return record


def player_pairs(value: object, what: str, value_type: type) -> tuple[tuple[int, Any], ...]:
    """Check an array whose items are each a player and a value of exactly that type."""
    pairs = shapes.array(value, what)
    # This runs for each player on each tick of a recording, so it makes no call to `shapes` for a pair.
    for pair in pairs:
        if type(pair) is not tuple or len(pair) != 2:
            raise Malformed(f"{what} must be pairs of a player and a value, not {brief(pair)}")
        player, item = pair
        if type(player) is not int or not 1 <= player <= COUNT_MAX:
            raise Malformed(f"{what} name the player {brief(player)}, which is out of range")
        if type(item) is not value_type:
            raise Malformed(f"{what} give player {player} a value of the wrong type: {brief(item)}")
    return pairs


def _check_commands(commands: object) -> None:
    for command in shapes.array(commands, "the commands"):
        player, number, command_type, values = shapes.array(command, "a command", 4)
        shapes.integer(player, "a command's player")
        shapes.integer(number, "a command's number")
        shapes.integer(command_type, "a command's type")
        shapes.array(values, "a command's values")


def _check_loads(loads: object) -> None:
    for load in shapes.array(loads, "the loads"):
        player, kind_index, values = shapes.array(load, "a load", 3)
        shapes.integer(player, "a load's player", least=1)
        shapes.integer(kind_index, "a load's kind")
        shapes.array(values, "a load's values")


def load_values(kind: type[Entity], settings: Mapping[str, Any], plain: tuple[Any, ...]) -> dict[str, Any]:
    """Return a load's values by name, as the world holds them. Raises `Malformed` if they do not fit."""
    shapes.array(plain, f"a load of {kind.__name__}", len(kind._fields))
    values = {}
    for (name, field), item in zip(kind._fields.items(), plain, strict=True):
        if isinstance(field, Array):
            values[name] = field.grid_from_plain(item, field.checked_shape(settings))
        else:
            values[name] = field.from_plain(item)
    return values


def check_runnable(
    record: TickRecord, schema: Schema, settings: Mapping[str, Any], *, after_tick: int, next_player: int
) -> None:
    """Raise `Malformed` unless a game with this schema could have made the record just after that tick.

    `next_player` is the lowest id that nobody has had yet. The engine relies on players' ids ascending.
    """
    if record.tick != after_tick + 1:
        raise Malformed(f"it cannot follow tick {after_tick}")
    for player, _ in record.joins:
        shapes.integer(player, "a new player's id", least=next_player)
        next_player = player + 1
    for _, codes in record.inputs:
        schema.input._check_codes(codes)
    for player, _, command_type, values in record.commands:
        if command_type >= len(schema.commands):
            raise Malformed(f"the game has no command of type {command_type}")
        command_class = schema.commands[command_type]
        if is_server_only(command_class) != (player == SERVER):
            raise Malformed(f"{command_class.__name__} cannot come from player {player}")
        command_class._from_plain(values)
    for _, kind_index, values in record.loads:
        if kind_index >= len(schema.entities) or not is_saved(schema.entities[kind_index]):
            raise Malformed(f"the game has no saved kind of type {kind_index}")
        load_values(schema.entities[kind_index], settings, values)
