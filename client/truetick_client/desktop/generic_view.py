"""Draws and steers any game from its schema alone, so that rules can be tried before they have a view."""

import math
from typing import Any

import numpy as np
import pygame

from truetick.errors import GameError
from truetick.prediction.frame import Frame
from truetick.rules.inputs import Axis, Input, Press
from truetick.rules.schema import Schema
from truetick.text import brief, printable
from truetick.world.entity import Entity
from truetick.world.fields import Angle, Bool, Number
from truetick_client.app.view import View

COLORS = ("#6cb6ff", "#f69d50", "#8ddb8c", "#dcbdfb", "#f47067", "#6bd8d0", "#daaa3f", "#fc8dc7")
PANEL_WIDTH, MARGIN, LINE_HEIGHT = 300, 24, 18
ROWS_LISTED_MAX, EVENTS_LISTED_MAX, DOTS_MAX = 6, 5, 20_000
EVENT_SECONDS = 5

_ACROSS = ("left/right", (pygame.K_LEFT, pygame.K_a), (pygame.K_RIGHT, pygame.K_d))
_DOWN = ("up/down", (pygame.K_UP, pygame.K_w), (pygame.K_DOWN, pygame.K_s))
_OTHER_AXES = [("Q/E", (pygame.K_q,), (pygame.K_e,)), ("R/F", (pygame.K_r,), (pygame.K_f,))]
_BUTTONS = {"space": pygame.K_SPACE, "Z": pygame.K_z, "X": pygame.K_x, "C": pygame.K_c, "V": pygame.K_v}


class GenericView(View):
    """Kinds with `x` and `y` are dots on a map that grows to fit them. The rest are listed beside it."""

    size = (1000, 700)

    def __init__(self, schema: Schema, name: str) -> None:
        self._schema, self._name = schema, name
        self._bounds = np.array([[math.inf] * 2, [-math.inf] * 2])
        self._events: list[tuple[float, str]] = []
        self._own_spot: tuple[float, float] | None = None
        fields = schema.input._fields
        axes = [name for name, field in fields.items() if isinstance(field, Axis)]
        self._axes: dict[str, tuple[str, tuple[int, ...], tuple[int, ...]]]
        if len(axes) == 1:  # Nothing says which way a lone axis points, so both pairs of keys move it.
            self._axes = {axes[0]: ("arrows", _ACROSS[1] + _DOWN[1], _ACROSS[2] + _DOWN[2])}
        else:
            self._axes = dict(zip(axes, [_ACROSS, _DOWN, *_OTHER_AXES], strict=False))
        buttons = [name for name, field in fields.items() if isinstance(field, Bool)]
        self._buttons = dict(zip(buttons, _BUTTONS, strict=False))
        self._angles = [name for name, field in fields.items() if isinstance(field, Angle)]

    def start(self) -> None:
        self._font = pygame.font.Font(None, 21)

    def controls(self, frame: Frame) -> Input:
        values: dict[str, Any] = {
            name: any(map(frame.held, more)) - any(map(frame.held, less))
            for name, (_, less, more) in self._axes.items()
        }
        for name, key in self._buttons.items():
            is_press = isinstance(self._schema.input._fields[name], Press)
            values[name] = (frame.pressed if is_press else frame.held)(_BUTTONS[key])
        if self._own_spot:
            aim = math.atan2(frame.mouse[1] - self._own_spot[1], frame.mouse[0] - self._own_spot[0])
            values |= dict.fromkeys(self._angles, aim)
        return self._schema.input(**values)

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        screen.fill("#11151c")
        screen.fill("#1b212b", (self.size[0] - PANEL_WIDTH, 0, PANEL_WIDTH, self.size[1]))
        who = "watching" if frame.player is None else f"player {frame.player}"
        lines = [(f"{self._name}, tick {frame.world.tick}", "white")]
        lines.append((f"{who}, of {len(frame.world.players)} playing", "gray70"))
        if frame.player is not None:
            keys = {name: label for name, (label, _, _) in self._axes.items()} | self._buttons
            keys |= dict.fromkeys(self._angles, "mouse")
            lines += [(f"{label}: {name}", "gray70") for name, label in keys.items()]
        places = {kind: self._places(frame, kind) for kind in frame.world.kinds}
        for index, (kind, spots) in enumerate(places.items()):
            color = COLORS[index % len(COLORS)]
            lines += [("", color), (f"{kind.__name__} × {len(frame.world[kind]):,}", color)]
            if spots is None:
                lines += [(line, "gray80") for line in _listing(frame, kind)]
            elif len(spots):
                self._draw_dots(screen, spots, frame.world[kind].owner == (frame.player or -1), color)
        recent = [(time, event) for time, event in self._events if 0 <= frame.time - time < EVENT_SECONDS]
        self._events = [*recent, *((frame.time, repr(event)) for event in frame.events)][-EVENTS_LISTED_MAX:]
        lines += [("", "gray60"), *((event, "gray60") for _, event in self._events)]
        for row, (line, color) in enumerate(lines[: self.size[1] // LINE_HEIGHT]):
            label = self._font.render(printable(line[:80]), True, color)
            screen.blit(label, (self.size[0] - PANEL_WIDTH + 12, 12 + row * LINE_HEIGHT))

    def _places(self, frame: Frame, kind: type[Entity]) -> Any:
        """Each entity's x and y, if the kind has them. The map grows to hold them."""
        if not has_place(kind):
            return None
        spots = np.column_stack([frame.world[kind].x, frame.world[kind].y]).astype(float)
        if len(spots):
            low, high = self._bounds
            self._bounds = np.array([np.minimum(low, spots.min(0)), np.maximum(high, spots.max(0))])
        return spots

    def to_screen(self, x: float, y: float) -> tuple[float, float]:
        x, y = self._pixels(np.array([x, y])).tolist()
        return x, y

    def _pixels(self, spots: Any) -> Any:
        low, high = self._bounds if np.isfinite(self._bounds).all() else np.zeros((2, 2))
        room = np.array([self.size[0] - PANEL_WIDTH, self.size[1]])
        scale = ((room - 2 * MARGIN) / np.maximum(high - low, 1.0)).min()
        return (spots - (low + high) / 2) * scale + room / 2

    def _draw_dots(self, screen: pygame.Surface, spots: Any, own: Any, color: str) -> None:
        pixels = self._pixels(spots)
        radius = 6 if len(spots) <= 100 else 3 if len(spots) <= 2000 else 1
        dot = pygame.Surface((2 * radius, 2 * radius))
        dot.set_colorkey("black")
        pygame.draw.circle(dot, color, (radius, radius), radius)
        screen.fblits([(dot, spot) for spot in (pixels[:DOTS_MAX] - radius).tolist()])
        for x, y in pixels[own][:100].tolist():
            self._own_spot = (x, y)
            pygame.draw.circle(screen, "white", (x, y), radius + 4, 2)


def has_place(kind: type[Entity]) -> bool:
    fields = (kind._fields.get(name) for name in "xy")
    return all(isinstance(field, Number) and field.visible == "all" for field in fields)


def _listing(frame: Frame, kind: type[Entity]) -> list[str]:
    lines = []
    for entity in frame.world.all(kind)[:ROWS_LISTED_MAX]:
        values = []
        for name in kind._fields:
            try:
                value = getattr(entity, name)
            except GameError:
                continue  # Hidden from this client.
            values.append(f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {_short(value)}")
        lines += ["  " + ", ".join(values[at : at + 3]) for at in range(0, len(values), 3)]
    return lines


def _short(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return "×".join(map(str, value.shape))
    return getattr(value, "name", brief(value))
