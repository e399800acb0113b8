"""What the engine draws over a game: key help, measurements, the server's positions, and an invitation."""

from collections import deque
from collections.abc import Sequence, Set
from typing import NamedTuple

import pygame

from truetick.prediction.frame import Frame
from truetick.protocol.client.downlink import Download
from truetick.protocol.client.status import JoinedGame, Vitals
from truetick.text import count, size
from truetick.timing.pacing import ASSUMED_REFRESH_HZ, Pacer
from truetick.world.fields import Float
from truetick.world.world import World
from truetick_client.app.admin_keys import AdminKeys
from truetick_client.app.generic_view import has_place
from truetick_client.app.invitation import Invitation
from truetick_client.app.panels import LABEL_COLOR, PADDING, blank_panel
from truetick_client.app.text.font import Font
from truetick_client.app.view import View, call_game
from truetick_client.transport.link import Link

Line = tuple[str, str]  # A label, and the text beside it.

FRAMES_GRAPHED = 240
GHOSTS_MAX = 1000  # Of one kind. Over: the rest are not drawn.
SAMPLE_EVERY_NS = 500_000_000
NOTICE_NS = 2 * 10**9
WARNING_NS = 10 * 10**9  # Longer, since the player pressed no key and is not looking for it.
KEYS = (
    ("F1", "these keys"),
    ("F2", "next way to pace frames"),
    ("F3", "measurements"),
    ("F4", "the server's positions"),
    ("F9", "bookmark this moment"),
    ("F11", "full screen"),
)
ADMIN_KEYS = (
    ("F5", "pause or resume the server"),
    ("F6", "run one tick"),
    ("F7, F8", "slower, faster"),
)

_BANNER_DOT_NS = 400_000_000  # The banner gains a dot this often, to show that the program is alive.
_DOWNLOAD_SHOWN_BYTES_MIN = 100_000  # Over a game, a bar for each smaller snapshot would only flicker.
_CROWD_ENTITIES_MIN = 100  # A kind with this many gets small ghosts.

# Sizes, in pixels.
_LINE_HEIGHT = 18
_LABEL_WIDTH = 92
_PANEL_WIDTH = FRAMES_GRAPHED + 70
_GRAPH_HEIGHT = 54
_BAR_HEIGHT = 8

_GOOD_COLOR = "#6cf56b"
_FAIR_COLOR = "#ffd23f"
_BAD_COLOR = "#ff5c7a"
_GHOST_COLOR = "#ff4fd8"


class VitalsSample(NamedTuple):
    """A connection's running totals at one time. The difference between two samples gives rates."""

    at_ns: int
    vitals: Vitals
    received_bytes: int
    sent_bytes: int


class Overlay:
    """The function keys, and the panels that they show.

    The `FrameRunner` calls `update` and then `draw` on each frame, after the view has drawn. Measuring goes
    on while the panel of F3 is hidden, so that it has figures as soon as it is shown.
    """

    def __init__(
        self,
        link: Link,
        admin_keys: AdminKeys | None = None,
        *,
        measuring: bool,
        addresses: Sequence[str] = (),
    ) -> None:
        """`addresses` are those that a host can tell their friends."""
        self._link = link
        self._admin_keys = admin_keys
        self._shows_keys = False
        self._shows_measurements = measuring
        self._shows_ghosts = False
        self._invitation = Invitation(addresses)
        self._notice: Line = ("", "")
        self._notice_until_ns = 0
        self._warnings: list[Line] = []
        self._warnings_until_ns = 0
        self._began_ns = 0  # When this frame began.
        self._has_updated = False
        self._pacer: Pacer | None = None
        self._frame_lengths_ms: deque[float] = deque(maxlen=FRAMES_GRAPHED)
        self._sample: VitalsSample | None = None
        self._measurements_panel: pygame.Surface | None = None

    def start(self) -> None:
        self._font = Font(None, 20)
        self._invitation.start()

    def update(self, frame: Frame, pressed: Set[int | str], began_ns: int, pacer: Pacer | None) -> None:
        """Act on this frame's keys, and measure. `began_ns` is unsmoothed, so that uneven frames show."""
        if self._has_updated:
            self._frame_lengths_ms.append((began_ns - self._began_ns) / 1e6)
        self._began_ns = began_ns
        if not self._has_updated:
            self._warn_on_arrival()
        self._has_updated = True
        self._pacer = pacer
        self._read_keys(frame, pressed)
        self._invitation.update(frame, pressed, began_ns)
        if self._sample is None or began_ns - self._sample.at_ns >= SAMPLE_EVERY_NS:
            self._take_sample()

    def _warn_on_arrival(self) -> None:
        assert self._link.game is not None
        if self._link.goes_unsaved:
            self._warnings.append(("guest", "your progress is not saved"))
        if has_other_rules(self._link.game):
            self._warnings.append(("out of date?", "the host has another version"))
        self._warnings_until_ns = self._began_ns + WARNING_NS

    def _read_keys(self, frame: Frame, pressed: Set[int | str]) -> None:
        if pygame.K_F1 in pressed:
            self._shows_keys = not self._shows_keys
        if pygame.K_F2 in pressed:  # The window has changed the pacing already.
            self._notify("pacing", self._describe_pacing())
        if pygame.K_F3 in pressed:
            self._shows_measurements = not self._shows_measurements
        if pygame.K_F4 in pressed:
            self._shows_ghosts = not self._shows_ghosts
        if pygame.K_F9 in pressed:
            tick = self._link.bookmark()
            self._notify("bookmark", f"tick {tick}")
        if self._admin_keys is not None:
            failure = self._admin_keys.read(pressed, None if self._is_in_lockstep() else frame.speed)
            if failure:
                self._notify("admin", failure)

    def _is_in_lockstep(self) -> bool:
        game = self._link.game
        return game is not None and game.welcome.lockstep

    def _notify(self, label: str, text: str) -> None:
        self._notice = (label, text)
        self._notice_until_ns = self._began_ns + NOTICE_NS

    def _describe_pacing(self) -> str:
        if self._pacer is None:
            return "the program's own"
        return self._pacer.in_effect

    def _take_sample(self) -> None:
        """Sample the connection, and render the panel of F3 from this sample and the one before."""
        old = self._sample
        self._sample = VitalsSample(self._began_ns, *self._link.vitals())
        if old is not None:
            lines = self._measurements(old, self._sample)
            self._measurements_panel = self._render_panel(lines, space_below=_GRAPH_HEIGHT + PADDING // 2)

    def _measurements(self, old: VitalsSample, new: VitalsSample) -> list[Line]:
        vitals = new.vitals
        seconds = (new.at_ns - old.at_ns) / 1e9
        frames = max(1, vitals.frames - old.vitals.frames)
        corrections = vitals.corrections - old.vitals.corrections
        received = _byte_rate(new.received_bytes - old.received_bytes, seconds)
        sent = _byte_rate(new.sent_bytes - old.sent_bytes, seconds)
        jitter_either_way = vitals.jitter / 2
        ping = "unknown"
        if vitals.ping is not None:
            ping = f"{vitals.ping * 1000:.0f} ms"
        predicting = "nothing"
        if vitals.lead:
            predicting = f"{vitals.lead * 1000:.0f} ms ahead of the view"
        return [
            ("frames", f"{frames / seconds:.1f} fps, worst {max(self._frame_lengths_ms):.1f} ms"),
            ("pacing", self._describe_pacing()),
            ("ping", ping),
            ("jitter", f"±{jitter_either_way * 1000:.0f} ms"),
            ("buffer", f"{vitals.buffered * 1000:.0f} ms, {count(vitals.starved_frames, 'frame')} starved"),
            ("predicting", predicting),
            ("corrections", f"{corrections / seconds:.0f}/s, {vitals.corrections:,} in all"),
            ("bandwidth", f"{received} in, {sent} out"),
            ("server tick", f"{vitals.tick_cost * 1000:.2f} ms"),
        ]

    def draw(self, screen: pygame.Surface, view: View, frame: Frame) -> None:
        if self._shows_ghosts:
            server_world = self._link.server_world()
            if server_world is not None:
                call_game("the view's to_screen", frame, draw_ghosts, screen, view, server_world)

        top = PADDING
        panel = self._measurements_panel
        if self._shows_measurements and panel is not None:
            box = screen.blit(panel, (PADDING, top))
            self._draw_graph(screen, left=box.left + PADDING, bottom=top + panel.height - PADDING)
            top += panel.height + PADDING

        download = self._link.machine.downlink.download
        if download is not None and download.size_bytes >= _DOWNLOAD_SHOWN_BYTES_MIN:
            self._draw_download(screen, download)
        elif not frame.connected:
            self._draw_reconnecting(screen)
        lines = self._messages(frame)
        if lines:
            screen.blit(self._render_panel(lines), (PADDING, top))
        self._invitation.draw(screen, frame)

    def draw_before_first_frame(self, screen: pygame.Surface) -> None:
        """Show how much of the world has arrived, if it is taking a while."""
        download = self._link.machine.downlink.download
        if download is not None:
            screen.fill("black")
            self._draw_download(screen, download)

    def _draw_download(self, screen: pygame.Surface, download: Download) -> None:
        amount = f"{size(download.arrived_bytes)} of {size(download.size_bytes)}"
        panel = self._render_panel([("loading", amount)], space_below=_BAR_HEIGHT + PADDING // 2)
        bar = pygame.Rect(PADDING, 0, panel.width - 2 * PADDING, _BAR_HEIGHT)
        bar.bottom = panel.height - PADDING
        panel.fill(LABEL_COLOR, bar)
        bar.width = bar.width * download.arrived_bytes // download.size_bytes
        panel.fill(_GOOD_COLOR, bar)
        screen.blit(panel, panel.get_rect(center=screen.get_rect().center))

    def _messages(self, frame: Frame) -> list[Line]:
        """Return the lines under the measurements: a notice, the pace, a slow link and the key help."""
        lines = []
        if self._began_ns < self._warnings_until_ns:
            lines += self._warnings
        if self._began_ns < self._notice_until_ns:
            lines.append(self._notice)
        if frame.connected and self._is_in_lockstep():
            lines.append(("server", f"in lockstep, on tick {frame.world.tick:,}"))
        elif frame.connected and frame.speed == 0:
            lines.append(("server", f"paused on tick {frame.world.tick}"))
        elif frame.connected and frame.speed != 1:
            lines.append(("server", f"at {frame.speed:g} × speed"))
        slow_rate = self._link.machine.downlink.slow_rate
        if frame.connected and slow_rate is not None:
            rate = f"{slow_rate:.0f}" if slow_rate >= 2 else f"{slow_rate:.1g}"
            lines.append(("slow link", f"{rate} snapshots a second"))
        if self._shows_keys:
            lines += KEYS
            if self._invitation.has_something_to_tell(frame):
                lines.append(("F10", "hide or show how friends join"))
            if self._admin_keys is not None:
                lines += ADMIN_KEYS
        return lines

    def _draw_reconnecting(self, screen: pygame.Surface) -> None:
        dots = "." * (self._began_ns // _BANNER_DOT_NS % 4)
        text = self._font.render(f"connection lost: reconnecting{dots}", True, "black")
        box = screen.fill(_BAD_COLOR, (0, screen.height // 3, screen.width, 2 * _LINE_HEIGHT))
        screen.blit(text, (box.centerx - 100, box.top + PADDING + 1))

    def _render_panel(self, lines: Sequence[Line], space_below: int = 0) -> pygame.Surface:
        height = len(lines) * _LINE_HEIGHT + space_below + 2 * PADDING - 4
        panel = blank_panel(_PANEL_WIDTH, height)
        for row, (label, text) in enumerate(lines):
            y = PADDING + row * _LINE_HEIGHT
            panel.blit(self._font.render(label, True, LABEL_COLOR), (PADDING, y))
            panel.blit(self._font.render(text, True, "white"), (PADDING + _LABEL_WIDTH, y))
        return panel

    def _draw_graph(self, screen: pygame.Surface, left: int, bottom: int) -> None:
        """Draw a bar for the length of each recent frame, and a line at the length that one should have."""
        wanted_hz = ASSUMED_REFRESH_HZ if self._pacer is None else self._pacer.cap_hz
        wanted_ms = 1000 / wanted_hz
        wanted_height = _GRAPH_HEIGHT // 3
        for x, length_ms in enumerate(self._frame_lengths_ms, start=left):
            ratio = length_ms / wanted_ms
            if ratio < 1.1:
                color = _GOOD_COLOR
            elif ratio < 1.6:
                color = _FAIR_COLOR
            else:
                color = _BAD_COLOR
            height = min(_GRAPH_HEIGHT, max(1, round(ratio * wanted_height)))
            screen.fill(color, (x, bottom - height, 1, height))

        line_y = bottom - wanted_height
        right = left + FRAMES_GRAPHED
        pygame.draw.line(screen, "white", (left, line_y), (right, line_y))
        label = self._font.render(f"{wanted_ms:.1f}", True, LABEL_COLOR)
        screen.blit(label, label.get_rect(midleft=(right + 6, line_y)))


def has_other_rules(game: JoinedGame) -> bool:
    """Whether the server's rules differ from ours, though not so much that it has refused us."""
    return game.rules is not None and game.rules.identity.source != game.welcome.game.source


def _byte_rate(size_bytes: int, seconds: float) -> str:
    return size(size_bytes / seconds).replace("bytes", "B") + "/s"


def draw_ghosts(screen: pygame.Surface, view: View, server_world: World) -> None:
    """Draw a ghost for each entity: a ring where the server has it, to compare with where it is drawn."""
    for kind in filter(has_place, server_world.kinds):
        if not isinstance(kind._fields["x"], Float):
            continue  # Whole numbers are not blended, so these are drawn where the server has them.
        table = server_world[kind]
        if len(table) < _CROWD_ENTITIES_MIN:
            radius = 12
            line_width = 2
        else:
            radius = 3
            line_width = 1
        for x, y in zip(table.x[:GHOSTS_MAX].tolist(), table.y[:GHOSTS_MAX].tolist(), strict=True):
            pygame.draw.circle(screen, _GHOST_COLOR, view.to_screen(x, y), radius, line_width)
