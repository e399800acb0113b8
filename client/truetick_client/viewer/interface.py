"""What the viewer's keys and mouse do, and how its window is laid out."""

import os
from collections.abc import Sequence

import pygame

from truetick.prediction.frame import Frame
from truetick.replay import Recording
from truetick.timing.clocks import Clock
from truetick_client.desktop.keyboard import shortcut_code
from truetick_client.viewer.inspector import Inspector
from truetick_client.viewer.renderer import ReplayRenderer
from truetick_client.viewer.status_bar import BAR_HEIGHT, StatusBar
from truetick_client.viewer.style import PADDING, TextPainter

SPEED_MIN = 1 / 16
SPEED_MAX = 16
KEYS = (
    ("space", "pause or play"),
    ("left, right", "one tick; with shift, one second"),
    ("up, down", "faster, slower"),
    ("R", "play the other way"),
    ("G, or a digit", "go to a tick"),
    ("home, end", "go to either end"),
    ("page up, down", "previous or next join, leave, load, bookmark or crash"),
    ("E, L", "next event, next late tick; with shift, the previous"),
    ("click", "inspect an entity, or scrub on the timeline"),
    ("N, K", "inspect the next entity, or the next kind"),
    ("tab", "see as the next player saw"),
    ("F4", "the server's truth, as rings on a player's view"),
    ("I", "the players' inputs"),
    ("S", "save a picture"),
    ("F1, escape", "these keys; close a panel"),
)

_FORWARD = 1
_BACK = -1
# The sorts at which the page keys stop.
_MAJOR_MARKS = ("leave", "join", "load", "damage", "bookmark", "crash")
_TICK_DIGITS_MAX = 19


class ViewerInterface:
    """All that is in the viewer's window: the game's picture, panels over it, and the status bar below.

    On each frame, the loop gives every event to `handle`, advances the playback, and calls `draw`.
    """

    def __init__(
        self, recording: Recording, renderer: ReplayRenderer, screen: pygame.Surface, clock: Clock
    ) -> None:
        self._tick_rate = recording.tick_rate
        self._renderer = renderer
        self._playback = renderer.playback
        self._text = TextPainter()

        # The window is wider than the game's picture if the status bar needs it to be.
        self._game_area = pygame.Rect(0, 0, screen.width, screen.height - BAR_HEIGHT)
        self.picture_box = pygame.Rect((0, 0), renderer.view.size).move_to(midtop=self._game_area.midtop)
        bar_box = pygame.Rect(0, self._game_area.bottom, screen.width, BAR_HEIGHT)
        self._status_bar = StatusBar(recording, renderer, bar_box, self._text, clock)
        self.seek_bar = self._status_bar.seek_bar
        self.inspector = Inspector(renderer.view, self._text)

        self._typed_tick: str | None = None  # The digits so far, while the user types a tick to go to.
        self._shows_keys = False
        self._scrubbing = False  # Whether the user is dragging along the seek bar.
        self._saves_next_picture = False

    def handle(self, event: pygame.Event, frame: Frame) -> None:
        """Act on one of pygame's events. `frame` is the one that is on the screen."""
        if event.type == pygame.KEYDOWN:
            self._handle_key(event)
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            self._click(event.pos, frame)
        elif event.type in (pygame.MOUSEBUTTONUP, pygame.WINDOWFOCUSLOST):
            self._scrubbing = False
        elif event.type == pygame.MOUSEWHEEL:
            self._pause_at(self._playback.tick - event.y)
        if self._scrubbing and event.type in (pygame.MOUSEBUTTONDOWN, pygame.MOUSEMOTION):
            self._pause_at(self.seek_bar.tick_at(event.pos[0]))

    def _click(self, place: tuple[int, int], frame: Frame) -> None:
        # The seek bar is thin, so a click that is near it counts.
        self._scrubbing = self.seek_bar.box.inflate(2 * PADDING, 16).collidepoint(place)
        if self.picture_box.collidepoint(place):
            x, y = place
            self.inspector.pick(frame, (x - self.picture_box.left, y))

    def _handle_key(self, event: pygame.Event) -> None:
        if event.unicode.isascii() and event.unicode.isdigit():
            self._type_tick(event.key, digit=event.unicode)
        elif self._typed_tick is not None:
            self._type_tick(event.key, digit="")
        else:
            shift = bool(event.mod & pygame.KMOD_SHIFT)
            key = shortcut_code(event)
            self._handle_playback_key(key, shift)
            self._handle_display_key(key, shift)

    def _type_tick(self, key: int, digit: str) -> None:
        typed = self._typed_tick or ""
        if key == pygame.K_ESCAPE:
            self._typed_tick = None
        elif key in (pygame.K_RETURN, pygame.K_KP_ENTER):
            self._typed_tick = None
            if typed:
                self._pause_at(int(typed))
        elif key == pygame.K_BACKSPACE:
            self._typed_tick = typed[:-1]
        else:
            self._typed_tick = (typed + digit)[:_TICK_DIGITS_MAX]

    def _handle_playback_key(self, key: int, shift: bool) -> None:
        """Act on the keys that move through the recording."""
        playback = self._playback
        step_ticks = self._tick_rate if shift else 1
        direction = _BACK if shift else _FORWARD
        match key:
            case pygame.K_SPACE:
                self._pause_or_play()
            case pygame.K_LEFT:
                self._pause_at(playback.tick - step_ticks)
            case pygame.K_RIGHT:
                self._pause_at(playback.tick + step_ticks)
            case pygame.K_UP:
                self._multiply_speed(2)
            case pygame.K_DOWN:
                self._multiply_speed(0.5)
            case pygame.K_r:
                playback.speed = -playback.speed
                playback.paused = False
            case pygame.K_g:
                self._typed_tick = ""
            case pygame.K_HOME:
                self._pause_at(playback.first)
            case pygame.K_END:
                self._pause_at(playback.last)
            case pygame.K_PAGEUP:
                self._go_to_mark(_MAJOR_MARKS, _BACK)
            case pygame.K_PAGEDOWN:
                self._go_to_mark(_MAJOR_MARKS, _FORWARD)
            case pygame.K_e:
                self._go_to_mark(["event"], direction)
            case pygame.K_l:
                self._go_to_mark(["late"], direction)

    def _handle_display_key(self, key: int, shift: bool) -> None:
        """Act on the keys that change what is shown of the present tick."""
        direction = _BACK if shift else _FORWARD
        match key:
            case pygame.K_n:
                self.inspector.choose_next_entity(self._playback.truth, direction)
            case pygame.K_k:
                self.inspector.choose_next_kind(self._playback.truth, direction)
            case pygame.K_TAB:
                self._see_as_next_player(direction)
            case pygame.K_F4:
                self._renderer.shows_ghosts = not self._renderer.shows_ghosts
            case pygame.K_i:
                self.inspector.shows_inputs = not self.inspector.shows_inputs
            case pygame.K_s:
                self._saves_next_picture = True
            case pygame.K_F1 | pygame.K_h:
                self._shows_keys = not self._shows_keys
            case pygame.K_ESCAPE if self._shows_keys:
                self._shows_keys = False
            case pygame.K_ESCAPE:
                self.inspector.chosen = None

    def _pause_at(self, tick: int) -> None:
        self._playback.paused = True
        self._playback.go_to(tick)

    def _pause_or_play(self) -> None:
        """Pause, or play on. A playback that has run to its end starts again from the other end."""
        playback = self._playback
        if playback.paused:
            if playback.speed > 0 and playback.tick == playback.last:
                playback.go_to(playback.first)
            elif playback.speed < 0 and playback.tick == playback.first:
                playback.go_to(playback.last)
        playback.paused = not playback.paused
        playback.fraction = 0.0

    def _multiply_speed(self, factor: float) -> None:
        speed = min(max(abs(self._playback.speed) * factor, SPEED_MIN), SPEED_MAX)
        if self._playback.speed < 0:
            speed = -speed
        self._playback.speed = speed

    def _go_to_mark(self, sorts: Sequence[str], direction: int) -> None:
        tick = self._playback.tick
        mark = self.seek_bar.next_mark(tick, direction, sorts)
        if mark is not None:
            self._status_bar.notify(mark.what)
            tick = mark.tick
        elif self.seek_bar.scanning:
            self._status_bar.notify("still looking for marks")
        else:
            self._status_bar.notify("there are no more")
        self._pause_at(tick)

    def _see_as_next_player(self, direction: int) -> None:
        playback = self._playback
        choices = [None, *playback.truth.players]  # None shows the server's own world.
        index = choices.index(playback.player) if playback.player in choices else 0
        playback.player = choices[(index + direction) % len(choices)]

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        picture = screen.subsurface(self.picture_box)
        game_area = screen.subsurface(self._game_area)
        if self.picture_box != self._game_area:
            game_area.fill("black")
        self._renderer.draw(picture, frame)
        if self._saves_next_picture:  # It is saved now, before any panel covers it.
            self._saves_next_picture = False
            self._save(picture)
        self.inspector.draw(picture, frame, self._playback)
        if self._shows_keys:
            self._text.panel(game_area, "keys", KEYS, center=self._game_area.center)
        self._status_bar.draw(screen, frame, self._typed_tick)

    def _save(self, picture: pygame.Surface) -> None:
        name = _unused_file_name(f"tick-{self._playback.tick}")
        try:
            pygame.image.save(picture, name)
        except (OSError, pygame.error) as error:
            self._status_bar.notify(f"cannot save {name}: {error}")
        else:
            self._status_bar.notify(f"saved {name}")


def _unused_file_name(stem: str) -> str:
    """Return STEM.png, or if that exists STEM-2.png, and so on."""
    name = f"{stem}.png"
    number = 1
    while os.path.lexists(name):
        number += 1
        name = f"{stem}-{number}.png"
    return name
