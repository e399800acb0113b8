"""The panels over the game: one entity's fields, and each player's input."""

import math
import textwrap
from typing import Any, NamedTuple

import numpy as np
import pygame

from truetick.prediction.frame import Frame
from truetick.replay.playback import Playback
from truetick.replay.tables import plain, values_of
from truetick.world.containers.dict_value import DictValue
from truetick.world.containers.list_value import ListValue
from truetick.world.entity import Entity
from truetick.world.world import World
from truetick_client.app.generic_view import has_place
from truetick_client.app.view import View, call_game
from truetick_client.viewer.style import ACCENT, PADDING, TextPainter

CLICK_PIXELS_MAX = 60  # From a click to an entity. Over: the click misses it.
PLAYERS_SHOWN_MAX = 12
_NAME_CHARACTERS_MAX = 14
_VALUE_CHARACTERS_MAX = 40
_CONTENTS_LINES_MAX = 8  # For one list or dict. Over: the last line says how many items it has.
_RING_RADIUS = 26


class ChosenEntity(NamedTuple):
    """Which entity is being inspected. It stays chosen on the ticks when it is not alive."""

    kind: type[Entity]
    id: int


class Inspector:
    """Remembers which entity the user chose, and draws the panels. The `ViewerInterface` drives it.

    A `direction` is 1 for the next, or −1 for the previous.
    """

    def __init__(self, view: View, text: TextPainter) -> None:
        self.chosen: ChosenEntity | None = None
        self.shows_inputs = True
        self._view = view
        self._text = text

    def pick(self, frame: Frame, click: tuple[float, float]) -> None:
        """Choose the entity that is drawn nearest to a click, or none if all are far from it."""
        self.chosen = None
        least_distance = float(CLICK_PIXELS_MAX)
        for kind in filter(has_place, frame.world.kinds):
            table = frame.world[kind]
            for entity_id, x, y in zip(table.id.tolist(), table.x.tolist(), table.y.tolist(), strict=True):
                distance = math.dist(self._to_screen(frame, x, y), click)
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

    def draw(self, screen: pygame.Surface, frame: Frame, playback: Playback) -> None:
        if self.shows_inputs and playback.moment.inputs:
            self._draw_inputs(screen, frame, playback)
        if self.chosen is not None:
            self._draw_ring(screen, frame, self.chosen)
            self._draw_fields(screen, playback, self.chosen)

    def _draw_inputs(self, screen: pygame.Surface, frame: Frame, playback: Playback) -> None:
        inputs = playback.moment.inputs
        players = playback.truth.players
        neutral = values_of(playback.cache.schema.input())
        # The player whose view is shown comes first.
        order = sorted(inputs.keys() & players.keys(), key=lambda player: (player != frame.player, player))
        lines = []
        for player in order[:PLAYERS_SHOWN_MAX]:
            name = players[player].name[:_NAME_CHARACTERS_MAX]
            lines.append((f"{player} {name}", _describe_input(values_of(inputs[player]), neutral)))
        title = "inputs"
        if len(order) > PLAYERS_SHOWN_MAX:
            title += f", of {len(order)} players"
        self._text.panel(screen, title, lines, midright=(screen.width - PADDING, screen.height * 0.52))

    def _draw_ring(self, screen: pygame.Surface, frame: Frame, chosen: ChosenEntity) -> None:
        if not has_place(chosen.kind):
            return
        entity: Any = frame.world.get(chosen.kind, chosen.id)
        if entity is not None:
            pygame.draw.circle(screen, ACCENT, self._to_screen(frame, entity.x, entity.y), _RING_RADIUS, 2)

    def _draw_fields(self, screen: pygame.Surface, playback: Playback, chosen: ChosenEntity) -> None:
        # The values are those of a whole tick, because a blend of two is a value that the game never had.
        moment = playback.moment
        entity = moment.world.get(chosen.kind, chosen.id)
        if entity is None:
            lines = [("", "not alive on this tick")]
        else:
            lines = _field_lines(entity)
        title = f"{chosen.kind.__name__} {chosen.id}, on tick {moment.tick}"
        if not playback.cache.exact:
            title += ", rounded"
        self._text.panel(screen, title, lines, topleft=(PADDING, PADDING))

    def _to_screen(self, frame: Frame, x: float, y: float) -> tuple[float, float]:
        return call_game("the view's to_screen", frame, self._view.to_screen, x, y)


def _entry_index(direction: int) -> int:
    """Return the index at which a walk in that direction enters a list: its first item, or its last."""
    return 0 if direction > 0 else -1


def _describe_input(values: dict[str, Any], neutral: dict[str, Any]) -> str:
    """Return the fields of an input that are not at rest."""
    words = []
    for name, value in values.items():
        if value == neutral[name]:
            continue
        if value is True:
            words.append(name)
        elif isinstance(value, float):
            words.append(f"{name} {value:.2f}")
        else:
            words.append(f"{name} {value}")
    return "  ".join(words) or "-"


def _field_lines(entity: Entity) -> list[tuple[str, str]]:
    """Return each field's name beside its value. A list or dict goes on in lines that have no name."""
    lines = []
    for name in ("owner", *entity._fields):
        value = getattr(entity, name)
        first, *rest = _wrap(value) if isinstance(value, ListValue | DictValue) else [_shorten(value)]
        lines.append((name, first))
        lines.extend(("", line) for line in rest)
    return lines


def _wrap(contents: ListValue[Any] | DictValue[Any, Any]) -> list[str]:
    # Wrapping is slow, so it gets only a little more text than can be shown.
    text = str(plain(contents))[: 2 * _CONTENTS_LINES_MAX * _VALUE_CHARACTERS_MAX]
    lines = textwrap.wrap(text, _VALUE_CHARACTERS_MAX)
    if len(lines) > _CONTENTS_LINES_MAX:
        return [*lines[: _CONTENTS_LINES_MAX - 1], f"... {len(contents):,} in all"]
    return lines


def _shorten(value: Any) -> str:
    if isinstance(value, Entity):
        return f"{type(value).__name__} {value.id}"
    if isinstance(value, np.ndarray):
        value = value.ravel()[:_VALUE_CHARACTERS_MAX]  # A large array would be slow to turn into text.
    text = str(plain(value))
    if len(text) > _VALUE_CHARACTERS_MAX:
        return text[: _VALUE_CHARACTERS_MAX - 3] + "..."
    return text
