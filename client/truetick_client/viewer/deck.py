"""The viewer's keys and mouse, and the bar under the game."""

import itertools
import os

import pygame

from truetick.prediction.frame import Frame
from truetick.replay import Recording
from truetick.text import clock_time
from truetick.timing.clocks import Clock
from truetick_client.viewer import timeline
from truetick_client.viewer.inspector import Inspector
from truetick_client.viewer.stage import Stage
from truetick_client.viewer.style import BAR, DIM, PAD, WARNING, WHITE, Pen

BAR_HEIGHT, WIDTH_MIN = 78, 800
SPEED_MIN, SPEED_MAX = 1 / 16, 16
NOTICE_NS = 3 * 10**9
KEYS = (
    ("space", "pause or play"),
    ("left, right", "one tick; with shift, one second"),
    ("up, down", "faster, slower"),
    ("R", "play the other way"),
    ("G, or a digit", "go to a tick"),
    ("home, end", "go to either end"),
    ("page up, down", "previous or next join, leave, bookmark or crash"),
    ("E, L", "next event, next late tick; with shift, the previous"),
    ("click", "inspect an entity, or scrub on the timeline"),
    ("N, K", "inspect the next entity, or the next kind"),
    ("tab", "see as the next player saw"),
    ("F4", "the server's truth, as rings on a player's view"),
    ("I", "the players' inputs"),
    ("S", "save a picture"),
    ("F1, escape", "these keys; close a panel"),
)
_HINT = "space pause    arrows step    R reverse    G go to    click inspect    tab player    F1 all keys"
_WAYS = {pygame.K_LEFT: -1, pygame.K_RIGHT: 1, pygame.K_PAGEUP: -1, pygame.K_PAGEDOWN: 1}
_SEARCHES = {
    pygame.K_PAGEUP: timeline.LANDMARKS,
    pygame.K_PAGEDOWN: timeline.LANDMARKS,
    pygame.K_e: ("event",),
    pygame.K_l: ("late",),
}


class Deck:
    def __init__(self, recording: Recording, stage: Stage, screen: pygame.Surface, clock: Clock) -> None:
        self._recording, self._stage, self._playback, self._clock = recording, stage, stage.playback, clock
        self._pen = Pen()
        self._above = pygame.Rect(0, 0, screen.width, screen.height - BAR_HEIGHT)
        self.picture = pygame.Rect((0, 0), stage.view.size).move_to(midtop=self._above.midtop)
        strip = pygame.Rect(PAD, self._above.bottom + 30, screen.width - 2 * PAD, timeline.HEIGHT)
        self.timeline = timeline.Timeline(
            recording, (self._playback.first, self._playback.last), strip, clock
        )
        self.inspector = Inspector(stage.view, self._pen)
        self._typed: str | None = None
        self._helping = self._scrubbing = self._saving = False
        self._notice, self._notice_until_ns = "", 0

    def handle(self, event: pygame.Event, frame: Frame) -> None:
        if event.type == pygame.KEYDOWN:
            digit = event.unicode if event.unicode.isascii() and event.unicode.isdigit() else ""
            if self._typed is not None or digit:
                self._type(event.key, digit)
            else:
                self._press(event.key, -1 if event.mod & pygame.KMOD_SHIFT else 1)
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == 1:
            self._scrubbing = self.timeline.box.inflate(2 * PAD, 16).collidepoint(event.pos)
            if self.picture.collidepoint(event.pos):
                self.inspector.pick(frame, (event.pos[0] - self.picture.left, event.pos[1]))
        elif event.type in (pygame.MOUSEBUTTONUP, pygame.WINDOWFOCUSLOST):
            self._scrubbing = False
        elif event.type == pygame.MOUSEWHEEL:
            self._go_to(self._playback.tick - event.y)
        if self._scrubbing and event.type in (pygame.MOUSEBUTTONDOWN, pygame.MOUSEMOTION):
            self._go_to(self.timeline.tick_at(event.pos[0]))

    def _go_to(self, tick: int) -> None:
        self._playback.paused = True
        self._playback.go_to(tick)

    def _type(self, key: int, digit: str) -> None:
        typed = self._typed or ""
        self._typed = typed[:-1] if key == pygame.K_BACKSPACE else (typed + digit)[:19]
        if key in (pygame.K_RETURN, pygame.K_KP_ENTER, pygame.K_ESCAPE):
            self._typed = None
            if typed and key != pygame.K_ESCAPE:
                self._go_to(int(typed))

    def _press(self, key: int, way: int) -> None:
        """`way` is −1 with shift."""
        playback, inspector = self._playback, self.inspector
        if key == pygame.K_SPACE:
            if playback.paused and playback.tick == (playback.last if playback.speed > 0 else playback.first):
                playback.go_to(playback.first if playback.speed > 0 else playback.last)
            playback.paused, playback.fraction = not playback.paused, 0.0
        elif key in (pygame.K_LEFT, pygame.K_RIGHT):
            self._go_to(playback.tick + _WAYS[key] * (1 if way > 0 else self._recording.tick_rate))
        elif key in (pygame.K_UP, pygame.K_DOWN):
            speed = playback.speed * (2 if key == pygame.K_UP else 0.5)
            playback.speed = min(max(abs(speed), SPEED_MIN), SPEED_MAX) * (1 if speed > 0 else -1)
        elif key == pygame.K_r:
            playback.speed, playback.paused = -playback.speed, False
        elif key in (pygame.K_HOME, pygame.K_END):
            self._go_to(playback.first if key == pygame.K_HOME else playback.last)
        elif key in _SEARCHES:
            mark = self.timeline.next_mark(playback.tick, _WAYS.get(key, way), _SEARCHES[key])
            none = "still looking for marks" if self.timeline.scanning else "there are no more"
            tick, notice = mark or (playback.tick, none)
            self._notify(notice)
            self._go_to(tick)
        elif key in (pygame.K_n, pygame.K_k):
            inspector.cycle(playback.truth, way, by_kind=key == pygame.K_k)
        elif key == pygame.K_TAB:
            ring = [None, *playback.truth.players]
            place = ring.index(playback.player) if playback.player in ring else 0
            playback.player = ring[(place + way) % len(ring)]
        elif key == pygame.K_ESCAPE and self._helping:
            self._helping = False
        elif key == pygame.K_ESCAPE:
            inspector.chosen = None
        self._typed = "" if key == pygame.K_g else None
        self._saving |= key == pygame.K_s
        self._helping ^= key in (pygame.K_F1, pygame.K_h)
        self._stage.ghosts ^= key == pygame.K_F4
        inspector.shows_inputs ^= key == pygame.K_i

    def _notify(self, text: str) -> None:
        self._notice, self._notice_until_ns = text, self._clock.now_ns() + NOTICE_NS

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        picture, above = screen.subsurface(self.picture), screen.subsurface(self._above)
        if self.picture != self._above:
            above.fill("black")
        self._stage.draw(picture, frame)
        if self._saving:
            self._save(picture)
        self.inspector.draw(picture, frame, self._playback)
        if self._helping:
            self._pen.panel(above, "keys", KEYS, center=self._above.center)
        self._draw_bar(screen, frame)

    def _save(self, picture: pygame.Surface) -> None:
        self._saving, stem = False, f"tick-{self._playback.tick}"
        names = (f"{stem}{f'-{number}' * (number > 1)}.png" for number in itertools.count(1))
        name = next(name for name in names if not os.path.lexists(name))
        try:
            pygame.image.save(picture, name)
        except (OSError, pygame.error) as error:
            return self._notify(f"cannot save {name}: {error}")
        self._notify(f"saved {name}")

    def _draw_bar(self, screen: pygame.Surface, frame: Frame) -> None:
        playback, pen, top = self._playback, self._pen, self._above.bottom
        screen.fill(BAR, (0, top, screen.width, BAR_HEIGHT))
        self.timeline.scan()
        self.timeline.draw(screen, playback.tick)
        size = abs(playback.speed)
        speed = f"{size:g}" if size >= 1 else f"1/{1 / size:g}"
        state = "paused" if playback.paused else "backwards" if playback.speed < 0 else "playing"
        when = clock_time(playback.tick / self._recording.tick_rate)
        status = f"{state}   {speed}×     tick {playback.tick} of {playback.last}     {when}"
        if frame.player is not None:
            name = playback.truth.players[frame.player].name
            status += f"     as {name} saw it, {playback.delay_seconds * 1000:.0f} ms behind"
            status += ", hiding no entity" * (playback.reel.rules is None)
        left = pen.write(screen, status, WHITE, midleft=(PAD, top + 15)).right
        self.timeline.draw_legend(screen, pen, screen.width - PAD, top + 15, left + PAD)
        message = self._message()
        pen.write(screen, message or _HINT, WARNING if message else DIM, midleft=(PAD, top + 65))

    def _message(self) -> str | None:
        playback, end = self._playback, self._recording._tail.end
        if self._typed is not None:
            return f"go to tick: {self._typed}_"
        if self._clock.now_ns() < self._notice_until_ns:
            return self._notice
        if (crash := playback.reel.crash) and playback.tick + 1 == crash.tick:
            return f"with these rules, {crash}"
        if end and end.error and playback.tick + 1 >= end.tick:
            return f"tick {end.tick} raised in {end.hook}, where `truetick debug` stops: {end.error}"
        if playback.moment.matches is False:
            return "this is not what was recorded: run `truetick verify`"
        return self._stage.caveat and f"showing {self._stage.caveat}.    F1 lists the keys"
