"""What the engine draws over a game: key help on F1, measurements on F3, and the server's positions on F4."""

from collections import deque
from typing import NamedTuple

import pygame

from truetick.prediction.frame import Frame
from truetick.protocol.client.session import Vitals
from truetick.text import count, size
from truetick.world.fields import Float
from truetick.world.world import World
from truetick_client.app.view import View, call_game
from truetick_client.desktop.generic_view import has_place
from truetick_client.desktop.window import Window
from truetick_client.transport.admin import AdminKeys
from truetick_client.transport.link import Link

FRAMES_GRAPHED = 240
GHOSTS_MAX = 1000  # Of one kind.
REFRESH_NS = 500_000_000
NOTICE_NS = 2 * 10**9
KEYS = (
    ("F1", "these keys"),
    ("F2", "next way to pace frames"),
    ("F3", "measurements"),
    ("F4", "the server's positions"),
    ("F9", "bookmark this moment"),
    ("F11", "full screen"),
)
ADMIN_KEYS = (("F5", "pause or resume the server"), ("F6", "run one tick"), ("F7, F8", "slower, faster"))
_LINE, _PAD, _GRAPH_HEIGHT = 18, 10, 54
_GOOD, _FAIR, _BAD, _GHOST = "#6cf56b", "#ffd23f", "#ff5c7a", "#ff4fd8"

Lines = tuple[tuple[str, str], ...]


class Reading(NamedTuple):
    at_ns: int
    vitals: Vitals
    received_bytes: int
    sent_bytes: int


class Overlay:
    def __init__(
        self, window: Window, link: Link, admin: AdminKeys | None = None, *, measuring: bool
    ) -> None:
        self._admin, self._keys = admin, KEYS + ADMIN_KEYS * bool(admin)
        self._notice: Lines = ()
        self._window, self._link = window, link
        self._shown = {pygame.K_F3} if measuring else set()
        self._font = pygame.font.Font(None, 20)
        self._frame_ms: deque[float] = deque(maxlen=FRAMES_GRAPHED)
        self._last_ns: int | None = None
        self._reading: Reading | None = None
        self._measurements: pygame.Surface | None = None
        self._notice_until_ns = 0

    def draw(self, view: View, frame: Frame) -> None:
        screen, pressed = self._window.screen, self._window.devices.pressed
        now_ns = self._window.began_ns  # As measured, not as smoothed.
        if self._last_ns is not None:
            self._frame_ms.append((now_ns - self._last_ns) / 1e6)
        self._last_ns = now_ns
        self._shown ^= {key for key in (pygame.K_F1, pygame.K_F3, pygame.K_F4) if key in pressed}
        if pygame.K_F2 in pressed:
            self._notify("pacing", self._window.pacer.in_effect)
        if pygame.K_F9 in pressed:
            self._notify("bookmark", f"tick {self._link.bookmark()}")
        if self._admin and (failure := self._admin.read(pressed, frame.speed)):
            self._notify("admin", failure)
        if self._reading is None or now_ns - self._reading.at_ns >= REFRESH_NS:
            self._measure(now_ns)
        if pygame.K_F4 in self._shown and (world := self._link.server_world()):
            call_game("the view's to_screen", frame, draw_ghosts, screen, view, world)
        top = _PAD
        if pygame.K_F3 in self._shown and self._measurements:
            box = screen.blit(self._measurements, (_PAD, top))
            self._draw_graph(screen, box.left + _PAD, top + self._measurements.height - _PAD)
            top += self._measurements.height + _PAD
        lines = self._notice if now_ns < self._notice_until_ns else ()
        if not frame.connected:
            self._draw_banner(screen, "connection lost: reconnecting" + "." * (now_ns // 400_000_000 % 4))
        elif frame.speed != 1:
            pace = f"at {frame.speed:g} × speed" if frame.speed else f"paused on tick {frame.world.tick}"
            lines += (("server", pace),)
        if lines := lines + (self._keys if pygame.K_F1 in self._shown else ()):
            screen.blit(self._panel(lines), (_PAD, top))

    def _draw_banner(self, screen: pygame.Surface, text: str) -> None:
        box = screen.fill(_BAD, (0, screen.height // 3, screen.width, 2 * _LINE))
        screen.blit(self._font.render(text, True, "black"), (box.centerx - 100, box.top + _PAD + 1))

    def _notify(self, label: str, text: str) -> None:
        self._notice, self._notice_until_ns = ((label, text),), self._window.began_ns + NOTICE_NS

    def _measure(self, now_ns: int) -> None:
        old, self._reading = self._reading, Reading(now_ns, *self._link.vitals())
        new, vitals = self._reading, self._reading.vitals
        if old is None:
            return
        seconds = (new.at_ns - old.at_ns) / 1e9
        frames = max(1, vitals.frames - old.vitals.frames)
        corrections = vitals.corrections - old.vitals.corrections
        down = size((new.received_bytes - old.received_bytes) / seconds).replace("bytes", "B")
        up = size((new.sent_bytes - old.sent_bytes) / seconds).replace("bytes", "B")
        lines = (
            ("frames", f"{frames / seconds:.1f} fps, worst {max(self._frame_ms):.1f} ms"),
            ("pacing", self._window.pacer.in_effect),
            ("ping", "unknown" if vitals.ping is None else f"{vitals.ping * 1000:.0f} ms"),
            ("jitter", f"±{vitals.jitter * 500:.0f} ms"),
            ("buffer", f"{vitals.buffered * 1000:.0f} ms, {count(vitals.starved_frames, 'frame')} starved"),
            ("predicting", f"{vitals.lead * 1000:.0f} ms ahead of the view" if vitals.lead else "nothing"),
            ("corrections", f"{corrections / seconds:.0f}/s, {vitals.corrections:,} in all"),
            ("bandwidth", f"{down}/s in, {up}/s out"),
            ("server tick", f"{vitals.tick_cost * 1000:.2f} ms"),
        )
        self._measurements = self._panel(lines, _GRAPH_HEIGHT + _PAD // 2)

    def _panel(self, lines: Lines, room_below: int = 0) -> pygame.Surface:
        panel = pygame.Surface(
            (FRAMES_GRAPHED + 70, len(lines) * _LINE + room_below + 2 * _PAD - 4), pygame.SRCALPHA
        )
        pygame.draw.rect(panel, (10, 12, 20, 225), panel.get_rect(), border_radius=6)
        pygame.draw.rect(panel, (90, 100, 130, 225), panel.get_rect(), 1, border_radius=6)
        for row, (label, value) in enumerate(lines):
            panel.blit(self._font.render(label, True, "#8f9bb8"), (_PAD, _PAD + row * _LINE))
            panel.blit(self._font.render(value, True, "white"), (_PAD + 92, _PAD + row * _LINE))
        return panel

    def _draw_graph(self, screen: pygame.Surface, left: int, bottom: int) -> None:
        """A bar for each frame. The line is the length that one should have."""
        wanted_ms, wanted = 1000 / self._window.pacer.cap_hz, _GRAPH_HEIGHT // 3
        for x, frame_ms in enumerate(self._frame_ms, start=left):
            share = frame_ms / wanted_ms
            height = min(_GRAPH_HEIGHT, max(1, round(share * wanted)))
            screen.fill(
                _GOOD if share < 1.1 else _FAIR if share < 1.6 else _BAD, (x, bottom - height, 1, height)
            )
        pygame.draw.line(screen, "white", (left, bottom - wanted), (left + FRAMES_GRAPHED, bottom - wanted))
        label = self._font.render(f"{wanted_ms:.1f}", True, "#8f9bb8")
        screen.blit(label, label.get_rect(midleft=(left + FRAMES_GRAPHED + 6, bottom - wanted)))


def draw_ghosts(screen: pygame.Surface, view: View, world: World) -> None:
    for kind in filter(has_place, world.kinds):
        if not isinstance(kind._fields["x"], Float):
            continue  # It is drawn where the server has it.
        table = world[kind]
        radius = 12 if len(table) < 100 else 3
        for x, y in zip(table.x[:GHOSTS_MAX].tolist(), table.y[:GHOSTS_MAX].tolist(), strict=True):
            pygame.draw.circle(screen, _GHOST, view.to_screen(x, y), radius, 1 + (radius > 3))
