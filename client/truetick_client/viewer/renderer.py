"""Draws a recording with the game's view. The window and the saved pictures both draw through this."""

import logging

import pygame

from truetick.prediction.frame import Frame
from truetick.replay import Recording
from truetick.replay.playback import Playback
from truetick_client.app.live_view import make_view
from truetick_client.app.overlay import draw_ghosts
from truetick_client.app.view import call_game

log = logging.getLogger("truetick")

_WARM_UP_SECONDS = 1
_WARM_UP_FPS = 30


class ReplayRenderer:
    """A playback of some of a recording's ticks, and the view that draws its frames.

    The caller moves `playback`, and hands each frame that it gives to `draw`.
    """

    def __init__(self, recording: Recording, ticks: tuple[int, int], player: int | None) -> None:
        """`ticks` are the first and the last to play. With a `player`, show the world as they saw it."""
        self._recording = recording
        self.playback = Playback(recording, *ticks)
        self.playback.player = player
        self.game_name = recording._reader.header.game.name
        self.shows_ghosts = True  # On a player's view, rings show where the server had each entity.

        self.caveat = self._find_caveat()
        if self.caveat:
            log.info("playing %s", self.caveat)
        cache = self.playback.cache
        if not cache.exact and cache.rules is None and player is not None:
            log.info("only the rules know which entities a player saw, so all are shown")
        self.view = make_view(cache.rules, cache.schema, self.game_name)

    def _find_caveat(self) -> str | None:
        """Say what is played and why, unless it is an exact run of the rules that were recorded."""
        if not self.playback.cache.exact:
            if self._recording._loaded is None:
                return "the stored snapshots, because the rules are missing"
            return "the stored snapshots, because the rules have changed"
        if not self._recording._same_rules:
            return "changed rules, because no snapshots are stored"
        return None

    def start(self) -> None:
        """Start the view. Call it once, when the window is open."""
        call_game("the view's start", None, self.view.start)
        pygame.key.start_text_input()  # The view may have switched it off, but the viewer reads typed digits.

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        call_game("the view's draw", frame, self.view.draw, screen, frame)
        if frame.player is not None and self.shows_ghosts:
            call_game("the view's to_screen", frame, draw_ghosts, screen, self.view, self.playback.truth)

    def warm_up_to(self, screen: pygame.Surface, tick: int) -> Frame:
        """Play the second before that tick, so that the view's camera and effects are as they were.

        Return the last frame, which is left on the screen. The playback is left paused.
        """
        playback = self.playback
        first = playback.first
        last = playback.last
        speed = playback.speed

        # A playback pauses at the end of its range, so narrow the range to that second.
        warm_up_ticks = _WARM_UP_SECONDS * self._recording.tick_rate
        playback.first = max(self._recording.first_tick, tick - warm_up_ticks)
        playback.last = tick
        playback.go_to(playback.first)
        playback.paused = False
        playback.speed = 1.0
        frame = playback.advance(0.0)
        self.draw(screen, frame)
        while not playback.paused:
            frame = playback.advance(1 / _WARM_UP_FPS)
            self.draw(screen, frame)
        if pygame.mixer.get_init():
            pygame.mixer.stop()  # The whole second's sounds would otherwise play at once.

        playback.first = first
        playback.last = last
        playback.speed = speed
        if playback.cache.crash and playback.tick < tick:
            raise playback.cache.crash
        return frame
