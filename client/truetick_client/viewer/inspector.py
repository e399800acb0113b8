"""Which entity and which field the user is looking at."""

import math
from typing import NamedTuple

from truetick.prediction.frame import Frame
from truetick.world.entity import Entity
from truetick.world.world import World
from truetick_client.app.generic_view import has_place
from truetick_client.app.view import View, call_game

CLICK_PIXELS_MAX = 60  # From a click to an entity. Over: the click misses it.


class ChosenEntity(NamedTuple):
    """Which entity is being inspected. It stays chosen on the ticks when it is not alive."""

    kind: type[Entity]
    id: int


class Inspector:
    """Remembers what the user chose. The keys and the mouse change it, and the panels show it.

    A `direction` is 1 for the next, or −1 for the previous.
    """

    def __init__(self) -> None:
        self.chosen: ChosenEntity | None = None
        self._field: str | None = None

    @property
    def field(self) -> str | None:
        """The chosen field. It stays chosen from one entity to the next, if both have it."""
        if self.chosen is not None and self._field in self.chosen.kind._columns:
            return self._field
        return None

    def choose(self, entity: ChosenEntity | None, field: str | None = None) -> None:
        self.chosen = entity
        self._field = field or self._field

    def choose_next_field(self, direction: int) -> None:
        if self.chosen is not None and self.chosen.kind._fields:
            names = list(self.chosen.kind._fields)
            if self.field in names:
                self._field = names[(names.index(self.field) + direction) % len(names)]
            else:
                self._field = names[_entry_index(direction)]

    def pick(self, view: View, frame: Frame, click: tuple[float, float]) -> None:
        """Choose the entity that is drawn nearest to a click, or none if all are far from it."""
        self.chosen = None
        least_distance = float(CLICK_PIXELS_MAX)
        for kind in filter(has_place, frame.world.kinds):
            table = frame.world[kind]
            for entity_id, x, y in zip(table.id.tolist(), table.x.tolist(), table.y.tolist(), strict=True):
                distance = math.dist(call_game("the view's to_screen", frame, view.to_screen, x, y), click)
                if distance < least_distance:
                    self.chosen = ChosenEntity(kind, entity_id)
                    least_distance = distance

    def choose_next_entity(self, world: World, direction: int) -> None:
        """Step through the entities by id, one kind after another. This reaches those that have no place."""
        if self.chosen is not None:
            kind, chosen_id = self.chosen
            ids = world[kind].id
            further_ids = ids[ids > chosen_id] if direction > 0 else ids[ids < chosen_id]
            if len(further_ids):
                self.chosen = ChosenEntity(kind, int(further_ids[_entry_index(direction)]))
                return
        next_kind = self._next_kind(world, direction)
        if next_kind is not None:
            self.chosen = ChosenEntity(next_kind, int(world[next_kind].id[_entry_index(direction)]))

    def choose_next_kind(self, world: World, direction: int) -> None:
        """Choose the first entity of the next kind."""
        kind = self._next_kind(world, direction)
        if kind is not None:
            self.chosen = ChosenEntity(kind, int(world[kind].id[0]))

    def _next_kind(self, world: World, direction: int) -> type[Entity] | None:
        """Return the next of the kinds that have entities, or None if the world is empty."""
        kinds = [kind for kind in world.kinds if len(world[kind])]
        if not kinds:
            return None
        if self.chosen is None or self.chosen.kind not in kinds:
            return kinds[_entry_index(direction)]
        return kinds[(kinds.index(self.chosen.kind) + direction) % len(kinds)]


def _entry_index(direction: int) -> int:
    """Return the index at which a walk in that direction enters a list: its first item, or its last."""
    return 0 if direction > 0 else -1
