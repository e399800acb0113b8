"""Makes a tick's commands from its record, so that a Ref in one leads only to what its sender may see.

A client can put any id in a command. If the rules acted on an entity that is hidden from that player, a cheat
could shoot at it, or learn where it is from the answer. So such a Ref reads None, as if it were despawned.
"""

from collections.abc import Callable, Sequence
from typing import Any

from truetick.rules.schema import Schema
from truetick.simulation.record import SERVER, TickRecord
from truetick.simulation.sight import Sight
from truetick.world.containers.container import Contents
from truetick.world.entity import Entity
from truetick.world.fields import Field, Lookup
from truetick.world.message import Command, in_world
from truetick.world.ref_cells import WorldLookup
from truetick.world.state import State


def commands_of(
    record: TickRecord, schema: Schema, state: State, sight: Callable[[], Sight] | None
) -> list[Command]:
    """Return a command for each in the record. `sight` is None for a game that hides no entities.

    Call it before any hook of the tick has run, because `visible` is written for the world between ticks.
    """
    commands = []
    shared_sight = None
    for player, _, command_type, values in record.commands:
        command = schema.commands[command_type]._from_plain(values)
        named = _named_entities(command)
        if not named:
            commands.append(command)
            continue
        lookup: Lookup = WorldLookup(state.stores)
        if sight is not None and player != SERVER:
            seen_ids = set()
            if player in state.players:  # One who joins on this tick has seen nothing yet.
                shared_sight = shared_sight or sight()
                seen_ids = _seen_ids(named, shared_sight, player, state)
            lookup = _only(seen_ids, lookup)
        commands.append(in_world(command, lookup))
    if shared_sight is not None:
        shared_sight.close()
    return commands


def _named_entities(command: Command) -> list[tuple[str, int]]:
    """Return the kind's name and the id of each entity that a command refers to."""
    named: list[tuple[str, int]] = []

    def note(field: Field[Any], stored: Any) -> None:
        field.read(stored, lambda kind_name, entity_id: named.append((kind_name, entity_id)))

    for name, field in command._fields.items():
        if not field.refs:
            continue
        stored = vars(command)[name]
        if isinstance(stored, Contents):  # A List or a Dict would not look up an item until that is used.
            stored._listed(note)
        else:
            note(field, stored)
    return named


def _seen_ids(named: Sequence[tuple[str, int]], sight: Sight, player: int, state: State) -> set[int]:
    kinds = state.stores.kinds_by_name
    return {entity_id for kind_name, entity_id in named if sight.sees(player, kinds[kind_name], entity_id)}


def _only(ids: set[int], lookup: Lookup) -> Lookup:
    def limited(kind_name: str, entity_id: int) -> Entity | None:
        return lookup(kind_name, entity_id) if entity_id in ids else None

    return limited
