"""The plot of the chosen field around the playhead: the server's values, and those that a player saw."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import pygame

from truetick.errors import GameError
from truetick.replay.playback import Playback
from truetick.replay.screens import Screen
from truetick.replay.tables import brief_value
from truetick.world.array_field import Array
from truetick.world.containers.container import Container
from truetick_client.viewer.inspector import ChosenEntity
from truetick_client.viewer.style import (
    ACCENT,
    DIM,
    EDGE,
    PADDING,
    PANEL,
    REAL,
    WARNING,
    WHITE,
    WRONG,
    TextPainter,
)
from truetick_client.viewer.surroundings import REACH_SECONDS, Surroundings, plotted_value

Points = list[tuple[float, float | str]]  # Each is a tick and a value.

_LABELS_WIDTH = 70
_TITLE_HEIGHT = 32
_LABEL_CHARACTERS_MAX = 9
_GAP_SECONDS = 1.1  # Points that are further apart than this are not joined.


class Plot:
    """The playhead is always in the middle. A click goes to the tick under it."""

    def __init__(self, box: pygame.Rect, text: TextPainter, playback: Playback) -> None:
        self.box = box
        self._area = pygame.Rect(
            box.left + _LABELS_WIDTH,
            box.top + _TITLE_HEIGHT,
            box.width - _LABELS_WIDTH - PADDING,
            box.height - _TITLE_HEIGHT - PADDING,
        )
        self._text = text
        self._playback = playback
        self._tick_rate = playback.cache.tick_rate
        self._drawn_subject: tuple[object, ...] = ()
        self._drawn_points: Points = []

    def tick_at(self, x: float) -> int:
        share = (x - self._area.centerx) / (self._area.width / 2)
        return self._playback.tick + round(share * REACH_SECONDS * self._tick_rate)

    def _x_of(self, tick: float) -> float:
        share = (tick - self._playback.tick) / (REACH_SECONDS * self._tick_rate)
        return self._area.centerx + share * self._area.width / 2

    def draw(
        self, screen: pygame.Surface, near: Surroundings, entity: ChosenEntity | None, field: str | None
    ) -> None:
        screen.fill(PANEL, self.box)
        corner = (self.box.left + PADDING, self.box.top + 5)
        if entity is None or field is None:
            self._text.write(
                screen, "plot: choose an entity, and then one of its fields", DIM, topleft=corner
            )
            return
        ticks = near.ticks
        curves: dict[str, Points] = {
            WHITE: [(tick, near.values[tick]) for tick in ticks if tick in near.values]
        }
        legend = [(f"{_what_is_plotted(entity, field)}, {REACH_SECONDS} s each way", ACCENT)]
        player_screen = self._playback.screen
        if player_screen is not None:
            drawn = self._points_as_drawn(player_screen, entity, field)
            curves[REAL] = [point for point in drawn if ticks[0] <= point[0] <= ticks[-1]]
            legend += [
                ("server", WHITE),
                ("as drawn", REAL),
                ("wrong prediction", WRONG),
                ("late input", WARNING),
            ]
            self._draw_marks(screen, [wrong.tick for wrong in player_screen.mispredictions], WRONG, 0)
            self._draw_marks(screen, [late.tick for late in player_screen.span.late_inputs], WARNING, 4)
        left, top = corner
        for words, color in legend:
            left = self._text.write(screen, words, color, topleft=(left, top)).right + 2 * PADDING
        screen.fill(EDGE, (self._area.centerx, self._area.top, 1, self._area.height))
        self._draw_curves(screen, curves)

    def _points_as_drawn(self, screen: Screen, chosen: ChosenEntity, field: str) -> Points:
        if self._drawn_subject != (screen.span.place, chosen, field):
            self._drawn_subject = (screen.span.place, chosen, field)
            self._drawn_points = []
            for drawn in screen.span.frames:
                entity = drawn.frame.world.get(chosen.kind, chosen.id)
                try:
                    if entity is not None:
                        self._drawn_points.append((drawn.tick, plotted_value(getattr(entity, field))))
                except GameError:  # The field is hidden from that player.
                    break
        return self._drawn_points

    def _draw_marks(self, screen: pygame.Surface, ticks: Sequence[int], color: str, down: int) -> None:
        for x in map(self._x_of, ticks):
            if self._area.left <= x <= self._area.right:
                screen.fill(color, (x, self._area.bottom + 1 + down, 2, 4))

    def _draw_curves(self, screen: pygame.Surface, curves: Mapping[str, Points]) -> None:
        values = [value for points in curves.values() for _, value in points]
        if not values:
            return
        # Values that are not all numbers, such as a Choice's or a Ref's, get a level each.
        levels = None
        if not all(isinstance(value, float) and math.isfinite(value) for value in values):
            levels = {name: float(level) for level, name in enumerate(sorted(set(map(str, values))))}
        heights = [levels[str(value)] if levels else float(value) for value in values]
        low = min(heights)
        high = max(heights)

        def y_of(value: float | str) -> float:
            height = levels[str(value)] if levels else float(value)
            share = (height / 2 - low / 2) / (high / 2 - low / 2) if high / 2 > low / 2 else 0.5
            return self._area.bottom - share * self._area.height

        for value in {values[heights.index(low)], values[heights.index(high)]}:
            label = brief_value(value) if isinstance(value, float) else value[:_LABEL_CHARACTERS_MAX]
            self._text.write(screen, label, DIM, midright=(self._area.left - 6, y_of(value)))
        for color, points in reversed(list(curves.items())):
            for (tick, value), (next_tick, next_value) in pairwise(points):
                if next_tick - tick <= _GAP_SECONDS * self._tick_rate:
                    start = (self._x_of(tick), y_of(value))
                    pygame.draw.line(screen, color, start, (self._x_of(next_tick), y_of(next_value)))


def _what_is_plotted(entity: ChosenEntity, name: str) -> str:
    label = f"{entity.kind.__name__}.{name} of {entity.id}"
    field = entity.kind._columns[name]
    if isinstance(field, Array):
        return f"the sum of {label}"
    if isinstance(field, Container):
        return f"the length of {label}"
    return label
