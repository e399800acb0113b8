"""The panels over the game: one entity's fields, and each player's input."""

import math
from typing import Any

import numpy as np
import pygame

from truetick.prediction.frame import Frame
from truetick.replay.playback import Playback
from truetick.replay.tables import plain, values_of
from truetick.world.entity import Entity
from truetick.world.world import World
from truetick_client.app.view import View, call_game
from truetick_client.desktop.generic_view import has_place
from truetick_client.viewer.style import ACCENT, PAD, Pen

CLICK_PIXELS_MAX = 60
PLAYERS_SHOWN_MAX = 12
_VALUE_CHARACTERS_MAX = 40


class Inspector:
    def __init__(self, view: View, pen: Pen) -> None:
        self.chosen: tuple[type[Entity], int] | None = None
        self.shows_inputs = True
        self._view, self._pen = view, pen

    def pick(self, frame: Frame, spot: tuple[float, float]) -> None:
        """The entity drawn nearest to a click, or none."""
        self.chosen, nearest = None, float(CLICK_PIXELS_MAX)
        for kind in filter(has_place, frame.world.kinds):
            table = frame.world[kind]
            for entity, x, y in zip(table.id.tolist(), table.x.tolist(), table.y.tolist(), strict=True):
                if (far := math.dist(self._to_screen(frame, x, y), spot)) < nearest:
                    self.chosen, nearest = (kind, entity), far

    def _to_screen(self, frame: Frame, x: float, y: float) -> tuple[float, float]:
        return call_game("the view's to_screen", frame, self._view.to_screen, x, y)

    def cycle(self, world: World, way: int, *, by_kind: bool) -> None:
        """To the next entity, or the next kind's first. This reaches those that have no place."""
        kinds = [kind for kind in world.kinds if len(world[kind])]
        if not kinds:
            return
        kind, entity = self.chosen or (None, 0)
        if kind in kinds and not by_kind:
            ids = world[kind].id
            if len(beyond := ids[(ids - entity) * way > 0]):
                self.chosen = (kind, int(beyond[min(0, way)]))
                return
        kind = kinds[(kinds.index(kind) + way) % len(kinds) if kind in kinds else min(0, way)]
        self.chosen = (kind, int(world[kind].id[0 if by_kind else min(0, way)]))

    def draw(self, screen: pygame.Surface, frame: Frame, playback: Playback) -> None:
        if self.shows_inputs and playback.moment.inputs:
            self._draw_inputs(screen, frame, playback)
        if self.chosen is not None:
            self._draw_entity(screen, frame, playback, *self.chosen)

    def _draw_inputs(self, screen: pygame.Surface, frame: Frame, playback: Playback) -> None:
        inputs, players = playback.moment.inputs, playback.truth.players
        neutral = values_of(playback.reel.schema.input())
        order = sorted(inputs.keys() & players.keys(), key=lambda player: (player != frame.player, player))
        lines = [
            (f"{p} {players[p].name[:14]}", _held(values_of(inputs[p]), neutral))
            for p in order[:PLAYERS_SHOWN_MAX]
        ]
        more = f", of {len(order)} players" * (len(order) > PLAYERS_SHOWN_MAX)
        self._pen.panel(screen, f"inputs{more}", lines, midright=(screen.width - PAD, screen.height * 0.52))

    def _draw_entity(
        self, screen: pygame.Surface, frame: Frame, playback: Playback, kind: type[Entity], id: int
    ) -> None:
        # As of a whole tick, because a blend between two is a value that the game never had.
        entity, lines = playback.moment.world.get(kind, id), [("", "not alive on this tick")]
        if entity is not None:
            lines = [(name, _short(getattr(entity, name))) for name in ("owner", *kind._fields)]
        if has_place(kind) and (drawn := frame.world.get(kind, id)):
            x, y = (getattr(drawn, name) for name in "xy")
            pygame.draw.circle(screen, ACCENT, self._to_screen(frame, x, y), 26, 2)
        rounded = "" if playback.reel.exact else ", rounded"
        title = f"{kind.__name__} {id}, on tick {playback.moment.tick}{rounded}"
        self._pen.panel(screen, title, lines, topleft=(PAD, PAD))


def _held(values: dict[str, Any], neutral: dict[str, Any]) -> str:
    words = (
        name if value is True else f"{name} {value:.2f}" if isinstance(value, float) else f"{name} {value}"
        for name, value in values.items()
        if value != neutral[name]
    )
    return "  ".join(words) or "-"


def _short(value: Any) -> str:
    text = str(plain(value.ravel()[:_VALUE_CHARACTERS_MAX] if isinstance(value, np.ndarray) else value))
    return text if len(text) <= _VALUE_CHARACTERS_MAX else text[: _VALUE_CHARACTERS_MAX - 3] + "..."
