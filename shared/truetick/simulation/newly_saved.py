"""Gives each player an entity of every saved kind, in a world from rules that did not save that kind."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from truetick.errors import TruetickError
from truetick.rules.schema import Schema
from truetick.simulation.saving import SavedWorld
from truetick.world.entity import Entity
from truetick.world.rows import default_rows, join


def with_saved_entities(world: SavedWorld, schema: Schema, settings: Mapping[str, Any]) -> SavedWorld:
    """Return the world with an entity of defaults for each player who lacks one of a saved kind.

    Its tables must be this schema's already. Raises TruetickError if such a kind has an entity too many,
    because the engine cannot know which one is the player's progress.
    """
    tables = list(world.tables)
    next_id = world.next_id
    for kind in schema.saved_kinds:
        index = schema.entities.index(kind)
        counts = Counter(tables[index]["owner"].tolist())
        _check_owners(kind, counts, world)
        lacking = [player for player in world.players if player not in counts]
        if not lacking:
            continue
        new_rows = default_rows(kind, kind._columns, len(lacking), settings)
        new_rows["id"][:] = range(next_id, next_id + len(lacking))
        new_rows["owner"][:] = lacking
        next_id += len(lacking)
        tables[index] = join([tables[index], new_rows])
    return replace(world, tables=tables, next_id=next_id)


def _check_owners(kind: type[Entity], counts: Mapping[int, int], world: SavedWorld) -> None:
    for owner, count in counts.items():
        if owner not in world.players:
            surplus = "one that belongs to no player"
        elif count > 1:
            surplus = f"{count} for player {owner}"
        else:
            continue
        raise TruetickError(
            f"{kind.__name__} is now saved, which means one for each player, but the world from before has "
            f"{surplus}. Save a new kind, and leave this one as it was."
        )
