"""Draws and steers any game from its schema alone, so that rules can be tried before they have a view."""

import math
from typing import Any, NamedTuple

import numpy as np
import pygame

from truetick.errors import GameError
from truetick.prediction.frame import Frame
from truetick.rules.inputs import Axis, Input, Press
from truetick.rules.schema import Schema
from truetick.text import brief, printable
from truetick.world.entity import Entity
from truetick.world.fields import Angle, Bool, Column, Number
from truetick_client.app.grid_pictures import draw_grids, grid_fields
from truetick_client.app.text.font import Font
from truetick_client.app.view import View

ColoredLine = tuple[str, str]  # A line of the side panel, and its colour.

COLORS = ("#6cb6ff", "#f69d50", "#8ddb8c", "#dcbdfb", "#f47067", "#6bd8d0", "#daaa3f", "#fc8dc7")
EVENT_SECONDS = 5  # How long an event stays listed.

# Sizes, in pixels.
PANEL_WIDTH = 300
MARGIN = 24
LINE_HEIGHT = 18

# Whatever passes one of these is left out.
ENTITIES_LISTED_MAX = 6  # Of one kind.
EVENTS_LISTED_MAX = 5
DOTS_MAX = 20_000  # Of one kind.
RINGS_MAX = 100  # Round the player's own dots of one kind.
LINE_CHARACTERS_MAX = 80

_FIELDS_PER_LINE = 3


class AxisKeys(NamedTuple):
    """The keys that push one axis of the input each way, and what the side panel calls them."""

    negative: tuple[str, ...]
    positive: tuple[str, ...]
    name: str = ""  # With none, they are called what the player's keyboard calls them.

    def label(self, frame: Frame) -> str:
        return self.name or "/".join(map(frame.key_label, self.negative + self.positive))


# These are given out to the input's fields, in the order in which the game declares them.
_HORIZONTAL = AxisKeys(("key_left", "key_a"), ("key_right", "key_d"), "left/right")
_VERTICAL = AxisKeys(("key_up", "key_w"), ("key_down", "key_s"), "up/down")
_AXIS_KEYS = (
    _HORIZONTAL,
    _VERTICAL,
    AxisKeys(("key_q",), ("key_e",)),
    AxisKeys(("key_r",), ("key_f",)),
)
_BUTTON_KEYS = ("key_space", "key_z", "key_x", "key_c", "key_v")

# Nothing says which way a lone axis points, so both pairs of keys move it.
_LONE_AXIS_KEYS = AxisKeys(
    _HORIZONTAL.negative + _VERTICAL.negative, _HORIZONTAL.positive + _VERTICAL.positive, "arrows"
)


class GenericView(View):
    """The view of a game that has none of its own.

    Kinds with `x` and `y` are dots on a map, which grows to fit all that it has shown and never shrinks.
    Grids are drawn below it, since nothing says how they lie in the world.
    The other kinds are listed in a side panel, with the keys and the latest events.
    """

    size = (1000, 700)

    def __init__(self, schema: Schema, name: str) -> None:
        self._input = schema.input
        self._game_name = name
        width, height = self.size
        self._map_height = height
        if any(map(grid_fields, schema.entities)):
            self._map_height = height // 2 if any(map(has_place, schema.entities)) else 0
        self._grids_area = pygame.Rect(0, self._map_height, width - PANEL_WIDTH, height - self._map_height)
        # The least and the greatest x and y seen so far.
        self._low: Column = np.full(2, math.inf)
        self._high: Column = np.full(2, -math.inf)
        self._recent_events: list[tuple[float, str]] = []  # The time and the text of each.
        self._own_dot: tuple[float, float] | None = None  # On the screen. Angles aim from here at the mouse.

        fields = schema.input._fields
        axes = [name for name, field in fields.items() if isinstance(field, Axis)]
        buttons = [name for name, field in fields.items() if isinstance(field, Bool)]
        if len(axes) == 1:
            self._axis_keys = {axes[0]: _LONE_AXIS_KEYS}
        else:
            self._axis_keys = dict(zip(axes, _AXIS_KEYS, strict=False))
        self._button_keys = dict(zip(buttons, _BUTTON_KEYS, strict=False))
        self._angles = [name for name, field in fields.items() if isinstance(field, Angle)]

    def start(self) -> None:
        pygame.key.stop_text_input()  # Otherwise an input method, as for Korean, takes the letter keys.
        self._font = Font(None, 21)

    def controls(self, frame: Frame) -> Input:
        values: dict[str, Any] = {}
        for name, keys in self._axis_keys.items():
            values[name] = 0
            if any(map(frame.held, keys.positive)):
                values[name] += 1
            if any(map(frame.held, keys.negative)):
                values[name] -= 1
        for name, key in self._button_keys.items():
            if isinstance(self._input._fields[name], Press):
                values[name] = frame.pressed(key)
            else:
                values[name] = frame.held(key)
        if self._own_dot is not None:
            own_x, own_y = self._own_dot
            mouse_x, mouse_y = frame.mouse
            for name in self._angles:
                values[name] = math.atan2(mouse_y - own_y, mouse_x - own_x)
        return self._input(**values)

    def to_screen(self, x: float, y: float) -> tuple[float, float]:
        x, y = self._to_pixels(np.array([x, y])).tolist()
        return x, y

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        width, height = self.size
        screen.fill("#11151c")
        screen.fill("#1b212b", (width - PANEL_WIDTH, 0, PANEL_WIDTH, height))

        # The map grows for every kind before any is drawn, so that all have the same scale.
        places = {kind: _places_of(frame, kind) for kind in filter(has_place, frame.world.kinds)}
        for points in places.values():
            self._grow_map(points)

        draw_grids(screen, self._grids_area, frame.world, self._font, COLORS)
        lines = self._heading(frame)
        for index, kind in enumerate(frame.world.kinds):
            color = COLORS[index % len(COLORS)]
            lines.append(("", color))
            lines.append((f"{kind.__name__} × {len(frame.world[kind]):,}", color))
            if kind in places:
                self._draw_dots(screen, frame, kind, places[kind], color)
            else:
                lines += [(line, "gray80") for line in _listing(frame, kind)]

        self._note_events(frame)
        lines.append(("", "gray60"))
        lines += [(text, "gray60") for _, text in self._recent_events]
        self._draw_lines(screen, lines)

    def _heading(self, frame: Frame) -> list[ColoredLine]:
        """Return the top of the side panel: the game, who we are, and a player's keys."""
        who = "watching" if frame.player is None else f"player {frame.player}"
        lines = [
            (f"{self._game_name}, tick {frame.world.tick}", "white"),
            (f"{who}, of {len(frame.world.players)} playing", "gray70"),
        ]
        if frame.player is not None:
            lines += [(f"{keys.label(frame)}: {name}", "gray70") for name, keys in self._axis_keys.items()]
            lines += [
                (f"{frame.key_label(key)}: {name}", "gray70") for name, key in self._button_keys.items()
            ]
            lines += [(f"mouse: {name}", "gray70") for name in self._angles]
        return lines

    def _note_events(self, frame: Frame) -> None:
        # An event's age is negative after a replay has gone back past it.
        events = [
            (time, text) for time, text in self._recent_events if 0 <= frame.time - time < EVENT_SECONDS
        ]
        events += [(frame.time, repr(event)) for event in frame.events]
        self._recent_events = events[-EVENTS_LISTED_MAX:]

    def _draw_lines(self, screen: pygame.Surface, lines: list[ColoredLine]) -> None:
        width, height = self.size
        for row, (line, color) in enumerate(lines[: height // LINE_HEIGHT]):
            label = self._font.render(printable(line[:LINE_CHARACTERS_MAX]), True, color)
            screen.blit(label, (width - PANEL_WIDTH + 12, 12 + row * LINE_HEIGHT))

    def _grow_map(self, points: Column) -> None:
        if len(points):
            self._low = np.minimum(self._low, points.min(axis=0))
            self._high = np.maximum(self._high, points.max(axis=0))

    def _to_pixels(self, points: Column) -> Column:
        """Return where points of the world are on the screen. The map is centred, and keeps its shape."""
        low = self._low
        high = self._high
        if not np.isfinite((low, high)).all():  # Nothing has been seen yet.
            low = np.zeros(2)
            high = np.zeros(2)
        area = np.array([self.size[0] - PANEL_WIDTH, self._map_height])
        scale = ((area - 2 * MARGIN) / np.maximum(high - low, 1.0)).min()
        pixels: Column = (points - (low + high) / 2) * scale + area / 2
        return pixels

    def _draw_dots(
        self, screen: pygame.Surface, frame: Frame, kind: type[Entity], points: Column, color: str
    ) -> None:
        """Draw a dot for each entity of a kind, with a ring round those that the player owns."""
        if len(points) == 0:
            return
        pixels = self._to_pixels(points)
        radius = _dot_radius(len(points))
        dot = pygame.Surface((2 * radius, 2 * radius))
        dot.set_colorkey("black")
        pygame.draw.circle(dot, color, (radius, radius), radius)
        corners = (pixels[:DOTS_MAX] - radius).tolist()
        screen.fblits([(dot, corner) for corner in corners])

        if frame.player is not None:
            is_own = frame.world[kind].owner == frame.player
            for x, y in pixels[is_own][:RINGS_MAX].tolist():
                self._own_dot = (x, y)
                pygame.draw.circle(screen, "white", (x, y), radius + 4, 2)


def has_place(kind: type[Entity]) -> bool:
    """Return whether a kind has numbers called `x` and `y` that every client may see."""
    for name in ("x", "y"):
        field = kind._fields.get(name)
        if not isinstance(field, Number) or field.refs or field.visible != "all":
            return False
    return True


def _places_of(frame: Frame, kind: type[Entity]) -> Column:
    """Return an array with a row of x and y for each entity."""
    table = frame.world[kind]
    return np.column_stack([table.x, table.y]).astype(float)


def _dot_radius(dots: int) -> int:
    if dots <= 100:
        return 6
    if dots <= 2000:
        return 3
    return 1


def _listing(frame: Frame, kind: type[Entity]) -> list[str]:
    """Return lines that give the fields of a kind's first few entities."""
    lines = []
    for entity in frame.world.all(kind)[:ENTITIES_LISTED_MAX]:
        fields = []
        for name in kind._fields:
            try:
                value = getattr(entity, name)
            except GameError:
                continue  # The field is hidden from this client.
            fields.append(f"{name} {_shorten(value)}")
        for start in range(0, len(fields), _FIELDS_PER_LINE):
            lines.append("  " + ", ".join(fields[start : start + _FIELDS_PER_LINE]))
    return lines


def _shorten(value: Any) -> str:
    """Return a few characters for a value: an array gives its shape, and an enum's member its name."""
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, np.ndarray):
        return "×".join(map(str, value.shape))
    return getattr(value, "name", brief(value))
