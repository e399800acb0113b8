"""The bar under the game: a line of status, the seek bar, and a line for messages."""

import pygame

from truetick.replay import Recording
from truetick.text import clock_time
from truetick.timing.clocks import Clock
from truetick_client.viewer import seek_bar
from truetick_client.viewer.renderer import ReplayRenderer
from truetick_client.viewer.style import BACKGROUND, DIM, PADDING, WARNING, WHITE, TextPainter

BAR_HEIGHT = 78
NOTICE_NS = 3 * 10**9

# From the top of the bar, in pixels.
_STATUS_MIDDLE = 15
_SEEK_BAR_TOP = 30
_MESSAGE_MIDDLE = 65

_HINT = "space pause    arrows step    F find    W why    tab player    B bookmark    F1 all keys"


class StatusBar:
    """Tells the user where the playback is. The `ViewerInterface` draws it; it never moves the playback."""

    def __init__(
        self,
        recording: Recording,
        renderer: ReplayRenderer,
        box: pygame.Rect,
        text: TextPainter,
        clock: Clock,
    ) -> None:
        self._recording = recording
        self._playback = renderer.playback
        self._renderer = renderer
        self._box = box
        self._text = text
        self._clock = clock
        self._notice = ""
        self._notice_until_ns = 0
        strip = pygame.Rect(PADDING, box.top + _SEEK_BAR_TOP, box.width - 2 * PADDING, seek_bar.HEIGHT)
        self.seek_bar = seek_bar.SeekBar(recording, (self._playback.first, self._playback.last), strip, clock)

    def notify(self, notice: str) -> None:
        """Show a message for a few seconds."""
        self._notice = notice
        self._notice_until_ns = self._clock.now_ns() + NOTICE_NS

    def draw(self, screen: pygame.Surface, typed_tick: str | None) -> None:
        """`typed_tick` has the digits so far, while the user is typing a tick to go to."""
        screen.fill(BACKGROUND, self._box)
        self.seek_bar.scan()
        real = self._playback.screen
        real_ticks = (real.span.frames[0].tick, real.span.frames[-1].tick) if real else None
        self.seek_bar.draw(screen, self._playback.tick, real_ticks)

        y = self._box.top + _STATUS_MIDDLE
        status = self._text.write(screen, self._status(), WHITE, midleft=(PADDING, y))
        self.seek_bar.draw_legend(
            screen, self._text, left=status.right + PADDING, right=self._box.right - PADDING, y=y
        )

        y = self._box.top + _MESSAGE_MIDDLE
        message = self._message(typed_tick)
        if message:
            self._text.write(screen, message, WARNING, midleft=(PADDING, y))
        else:
            self._text.write(screen, _HINT, DIM, midleft=(PADDING, y))

    def _status(self) -> str:
        playback = self._playback
        if playback.paused:
            state = "paused"
        elif playback.speed < 0:
            state = "backwards"
        else:
            state = "playing"
        speed = _format_speed(abs(playback.speed))
        when = clock_time(playback.tick / self._recording.tick_rate)
        return f"{state}   {speed}×     tick {playback.tick} of {playback.last}     {when}"

    def _message(self, typed_tick: str | None) -> str | None:
        """Return the most pressing thing that there is to say, if there is any."""
        if typed_tick is not None:
            return f"go to tick: {typed_tick}_"
        if self._clock.now_ns() < self._notice_until_ns:
            return self._notice

        next_tick = self._playback.tick + 1
        crash = self._playback.cache.crash
        if crash is not None and next_tick == crash.tick:
            return f"with these rules, {crash}"
        end = self._recording._tail.end
        if end is not None and end.error and next_tick >= end.tick:
            return f"tick {end.tick} raised in {end.hook}, where `truetick debug` stops: {end.error}"

        caveat = self._renderer.caveat()
        return caveat and f"showing {caveat}"


def _format_speed(speed: float) -> str:
    if speed >= 1:
        return f"{speed:g}"
    return f"1/{1 / speed:g}"
