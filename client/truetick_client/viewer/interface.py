"""What the viewer's keys and mouse do."""

import os
from collections.abc import Sequence

import pygame

from truetick.prediction.frame import Frame
from truetick.replay import Recording
from truetick.replay.mispredictions import Misprediction
from truetick.replay.screens import describe_misprediction
from truetick.timing.clocks import Clock
from truetick_client.desktop.keyboard import shortcut_code
from truetick_client.viewer.inspector import ChosenEntity, Inspector
from truetick_client.viewer.layout import Layout
from truetick_client.viewer.list_panel import ListPanel, Row, Rows
from truetick_client.viewer.panels import Panels
from truetick_client.viewer.renderer import ReplayRenderer
from truetick_client.viewer.stage import Stage
from truetick_client.viewer.status_bar import StatusBar
from truetick_client.viewer.style import BACKGROUND, PADDING, TextPainter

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
    ("click", "an entity to inspect it, a field for why it is so, the timeline or plot to go there"),
    ("N, K, J", "inspect the next entity, the next kind, or the next field"),
    ("W", "why the chosen field is so"),
    ("F, F3", "find an expression; find it again"),
    ("tab", "see as the next player saw"),
    ("B", "next bookmark that has a player's real frames"),
    ("P", "next wrong prediction in those frames"),
    ("V, F4", "the server's world beside those frames; as rings on a player's view"),
    ("S", "save a picture"),
    ("F1, escape", "these keys; let go of the entity and the question"),
)

_FORWARD = 1
_BACK = -1
# The sorts at which the page keys stop.
_MAJOR_MARKS = ("leave", "join", "load", "damage", "bookmark", "crash")
_TICK_DIGITS_MAX = 19


class ViewerInterface:
    """All that is in the viewer's window: the game's picture, the panels, and the status bar.

    On each frame, the loop gives the events to `handle`, advances the playback, and calls `draw`.
    """

    def __init__(
        self, recording: Recording, renderer: ReplayRenderer, size: tuple[int, int], clock: Clock
    ) -> None:
        self._recording = recording
        self._renderer = renderer
        self._playback = renderer.playback
        self.layout = Layout.of(size)
        text = TextPainter()
        self.inspector = Inspector()
        self.stage = Stage(self.layout.stage, renderer, self.inspector, text)
        self.panels = Panels(recording, self._playback, self.inspector, self.layout, text, clock)
        self._status_bar = StatusBar(recording, renderer, self.layout.status_bar, text, clock)
        self.seek_bar = self._status_bar.seek_bar
        self._keys_panel = ListPanel(self.layout.stage.union(self.layout.players), text, names_width=130)

        self._typed_tick: str | None = None  # The digits so far, while the user types a tick to go to.
        self._shows_keys = False
        self._scrubbing = False  # Whether the user is dragging along the seek bar.
        self._opens_find_box = False
        self._asks_why = False  # On the next frame, when the playback has got to where it was sent.

    @property
    def is_working(self) -> bool:
        """Whether later frames will show more, even if nothing moves."""
        return self.seek_bar.scanning or self.panels.is_working

    def handle(self, events: Sequence[pygame.Event], seconds: float) -> None:
        """Act on one frame's events from pygame. `seconds` have passed since the last frame."""
        find_box = self.panels.find_box
        is_typing = find_box.is_open
        if is_typing:
            find_box.read_events(events, seconds)
            if find_box.entered:
                self.panels.expression = find_box.entered
                self.panels.questions.ask_find(find_box.entered)
        for event in events:
            if event.type != pygame.KEYDOWN:
                self._handle_mouse(event)
            elif not is_typing:
                self._handle_key(event)
        if self._opens_find_box:  # Only now, or the key that opened it would be typed into it.
            self._opens_find_box = False
            find_box.open(self.panels.expression)
        elif is_typing and not find_box.is_open:
            pygame.key.start_text_input()  # The box has switched it off, but the viewer reads typed digits.

    def _handle_mouse(self, event: pygame.Event) -> None:
        if event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            self._click(event.pos)
        elif event.type in (pygame.MOUSEBUTTONUP, pygame.WINDOWFOCUSLOST):
            self._scrubbing = False
        elif event.type == pygame.MOUSEWHEEL:
            panel = self._list_at(pygame.mouse.get_pos())
            if panel is None:
                self._playback.pause_at(self._playback.tick - event.y)
            else:
                panel.scroll(event.y)
        if self._scrubbing and event.type in (pygame.MOUSEBUTTONDOWN, pygame.MOUSEMOTION):
            self._playback.pause_at(self.seek_bar.tick_at(event.pos[0]))

    def _list_at(self, place: tuple[int, int]) -> ListPanel | None:
        lists = (self._keys_panel, *self.panels.lists) if self._shows_keys else self.panels.lists
        return next((panel for panel in lists if panel.box.collidepoint(place)), None)

    def _click(self, place: tuple[int, int]) -> None:
        # The seek bar is thin, so a click that is near it counts.
        self._scrubbing = self.seek_bar.box.inflate(2 * PADDING, 16).collidepoint(place)
        panel = self._list_at(place)
        screen = self._playback.screen
        if self.layout.find.collidepoint(place):
            self._opens_find_box = not self.panels.find_box.is_open
            return
        self.panels.find_box.close()
        if panel is not None:
            panel.click(place)
        elif self.panels.plot.box.collidepoint(place):
            self._playback.pause_at(self.panels.plot.tick_at(place[0]))
        elif screen is not None and self.stage.banner.collidepoint(place):
            self._show_misprediction(screen.first_misprediction())
        else:
            self.stage.pick(place)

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
                self._playback.pause_at(int(typed))
        elif key == pygame.K_BACKSPACE:
            self._typed_tick = typed[:-1]
        else:
            self._typed_tick = (typed + digit)[:_TICK_DIGITS_MAX]

    def _handle_playback_key(self, key: int, shift: bool) -> None:
        """Act on the keys that move through the recording."""
        playback = self._playback
        step_ticks = self._recording.tick_rate if shift else 1
        direction = _BACK if shift else _FORWARD
        match key:
            case pygame.K_SPACE:
                self._pause_or_play()
            case pygame.K_LEFT:
                self._playback.pause_at(playback.tick - step_ticks)
            case pygame.K_RIGHT:
                self._playback.pause_at(playback.tick + step_ticks)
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
                self._playback.pause_at(playback.first)
            case pygame.K_END:
                self._playback.pause_at(playback.last)
            case pygame.K_PAGEUP:
                self._go_to_mark(_MAJOR_MARKS, _BACK)
            case pygame.K_PAGEDOWN:
                self._go_to_mark(_MAJOR_MARKS, _FORWARD)
            case pygame.K_e:
                self._go_to_mark(["event"], direction)
            case pygame.K_l:
                self._go_to_mark(["late"], direction)
            case pygame.K_b:
                self._go_to_real_frames(direction)
            case pygame.K_p:
                self._go_to_misprediction(direction)

    def _handle_display_key(self, key: int, shift: bool) -> None:
        """Act on the keys that change what is shown of the present tick."""
        direction = _BACK if shift else _FORWARD
        match key:
            case pygame.K_n:
                self.inspector.choose_next_entity(self._playback.moment.world, direction)
            case pygame.K_k:
                self.inspector.choose_next_kind(self._playback.moment.world, direction)
            case pygame.K_TAB:
                self._see_as_next_player(direction)
            case pygame.K_F4:
                self._renderer.shows_ghosts = not self._renderer.shows_ghosts
            case pygame.K_v:
                self.stage.shows_truth_beside = not self.stage.shows_truth_beside
            case pygame.K_j:
                self.inspector.choose_next_field(direction)
            case pygame.K_w:
                self._asks_why = True
            case pygame.K_f | pygame.K_SLASH:
                self._opens_find_box = True
            case pygame.K_F3 if self.panels.expression:
                self.panels.questions.ask_find(self.panels.expression)
            case pygame.K_s:
                self._save(self.stage.canvas)
            case pygame.K_F1 | pygame.K_h:
                self._shows_keys = not self._shows_keys
            case pygame.K_ESCAPE if self._shows_keys:
                self._shows_keys = False
            case pygame.K_ESCAPE:
                self.inspector.choose(None)
                self.panels.questions.cancel()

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
        self._playback.pause_at(tick)

    def _go_to_real_frames(self, direction: int) -> None:
        playback = self._playback
        places = [
            place
            for place in self._recording._reader.uploads
            if playback.first <= place.tick <= playback.last
        ]
        if not places or playback.screens is None:
            self._status_bar.notify("no bookmark here has a player's frames")
            return
        here = (playback.tick, playback.player or 0)
        keys = sorted(((place.tick, place.player) for place in places), reverse=direction == _BACK)
        further = [key for key in keys if key != here and (key > here) == (direction == _FORWARD)]
        tick, playback.player = (further or keys)[0]
        playback.pause_at(tick)

    def _go_to_misprediction(self, direction: int) -> None:
        screen = self._playback.screen
        if screen is None:
            self._status_bar.notify("wrong predictions are known only in a player's real frames: press B")
            return
        in_order = screen.mispredictions[::direction]
        further = [wrong for wrong in in_order if (wrong.tick - self._playback.tick) * direction > 0]
        self._show_misprediction(next(iter(further or in_order), None))

    def _show_misprediction(self, wrong: Misprediction | None) -> None:
        if wrong is not None:
            self._playback.pause_at(wrong.tick)
            self.inspector.choose(ChosenEntity(wrong.kind, wrong.id), wrong.field)
            self._status_bar.notify(describe_misprediction(wrong))
            self._asks_why = True

    def _see_as_next_player(self, direction: int) -> None:
        playback = self._playback
        choices = [None, *playback.truth.players]  # None shows the server's own world.
        index = choices.index(playback.player) if playback.player in choices else 0
        playback.player = choices[(index + direction) % len(choices)]

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        if self._asks_why:
            self._asks_why = False
            self.panels.ask_why(self.inspector.field)
        screen.fill(BACKGROUND)
        self.stage.draw(screen, frame)
        self.panels.draw(screen, frame)
        if self._shows_keys:
            self._keys_panel.draw(screen, "keys", Rows.of([Row(*key) for key in KEYS]))
        self._status_bar.draw(screen, self._typed_tick)
        # Last, since an answer may move the playhead, and all that is drawn must be of one tick.
        self.panels.work()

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
