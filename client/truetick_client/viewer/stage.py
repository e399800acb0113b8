"""A playhead and the game's view of it. The window and the saved pictures both draw through this."""

import logging

import pygame

from truetick.prediction.frame import Frame
from truetick.replay import Recording
from truetick.replay.playback import Playback
from truetick_client.app.showing import make_view
from truetick_client.app.view import call_game
from truetick_client.desktop.overlay import draw_ghosts

log = logging.getLogger("truetick")

_WARM_UP_SECONDS, _WARM_UP_FPS = 1, 30


class Stage:
    def __init__(self, recording: Recording, ticks: tuple[int, int], player: int | None) -> None:
        self.playback = playback = Playback(recording, *ticks)
        playback.player = player
        self.name, reel = recording._reader.header.game.name, playback.reel
        self.caveat = ""
        if not reel.exact:
            why = "the rules are missing" if recording._loaded is None else "the rules have changed"
            self.caveat = f"the stored snapshots, because {why}"
            log.info("playing %s", self.caveat)
            if reel.rules is None and player is not None:
                log.info("only the rules know which entities a player saw, so all are shown")
        elif not recording._same_rules:
            self.caveat = "changed rules, because no snapshots are stored"
            log.info("playing %s", self.caveat)
        self.view = make_view(reel.rules, reel.schema, self.name)
        self.ghosts = True
        self._recording = recording

    def start(self) -> None:
        call_game("the view's start", None, self.view.start)

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        call_game("the view's draw", frame, self.view.draw, screen, frame)
        if frame.player is not None and self.ghosts:
            call_game("the view's to_screen", frame, draw_ghosts, screen, self.view, self.playback.truth)

    def arrive_at(self, screen: pygame.Surface, tick: int) -> Frame:
        """Play the second before that tick, so that the view's camera and effects are as they were."""
        playback, rate = self.playback, self._recording.tick_rate
        first, last, speed = playback.first, playback.last, playback.speed
        playback.first, playback.last = max(self._recording.first_tick, tick - _WARM_UP_SECONDS * rate), tick
        playback.go_to(playback.first)
        playback.paused, playback.speed, seconds = False, 1.0, 0.0
        while not playback.paused:
            self.draw(screen, frame := playback.advance(seconds))
            seconds = 1 / _WARM_UP_FPS
        if pygame.mixer.get_init():
            pygame.mixer.stop()
        playback.first, playback.last, playback.speed = first, last, speed
        if playback.reel.crash and playback.tick < tick:
            raise playback.reel.crash
        return frame
