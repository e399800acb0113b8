"""The tick record: everything that enters the simulation on one tick. Nothing else gets in.

A record that comes from a file is checked in two stages. `parse_record` checks its shape, which is enough to
count or list what is in it. `check_runnable` checks it against a game and a world, after which
`Simulation.advance` can run it.
"""

from typing import Any, NamedTuple

from truetick import shapes
from truetick.errors import Malformed
from truetick.rules.inputs import Codes
from truetick.rules.schema import Schema
from truetick.shapes import COUNT_MAX
from truetick.text import brief


class TickRecord(NamedTuple):
    """Plain data, exactly as a recording holds it, so live play and replay see the same thing."""

    tick: int
    leaves: tuple[int, ...] = ()
    joins: tuple[tuple[int, str], ...] = ()  # Player, name.
    inputs: tuple[tuple[int, Codes], ...] = ()  # Player, codes: only those that changed.
    commands: tuple[tuple[int, int, int, tuple[Any, ...]], ...] = ()  # Player, number, type, values.
    delays: tuple[tuple[int, int], ...] = ()  # Player, how far their view is behind: only those that changed.
    links: tuple[tuple[int, bool], ...] = ()  # Player, whether connected: only those that changed.


def parse_record(values: tuple[Any, ...]) -> TickRecord:
    """Make a record from its unpacked values, or raise `Malformed`. Empty parts at the end may be missing."""
    if not 1 <= len(values) <= len(TickRecord._fields):
        raise Malformed(f"a tick record must have 1 to {len(TickRecord._fields)} items, not {len(values)}")
    record = TickRecord(*values)
    tick, leaves, joins, inputs, commands, delays, links = record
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
        shapes.integer(player, "a command's player", least=1)
        shapes.integer(number, "a command's number")
        shapes.integer(command_type, "a command's type")
        shapes.array(values, "a command's values")


def check_runnable(record: TickRecord, schema: Schema, *, after_tick: int, next_player: int) -> None:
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
    for _, _, command_type, values in record.commands:
        if command_type >= len(schema.commands):
            raise Malformed(f"the game has no command of type {command_type}")
        schema.commands[command_type]._from_plain(values)
