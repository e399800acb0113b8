"""Draws a recording with the game's view. The window and the saved pictures both draw through this."""

import logging
from collections.abc import Callable
from functools import partial
from heapq import nsmallest
from typing import NamedTuple

import pygame

from truetick.errors import GameCrash, TruetickError
from truetick.loading.modules import forget_files
from truetick.loading.reloading import companion_files
from truetick.loading.rules import find_rules_file, import_file, loading, only_subclass
from truetick.prediction.frame import Frame
from truetick.replay import Recording
from truetick.replay.field_match import listed
from truetick.replay.playback import Playback
from truetick.replay.screens import describe_screen
from truetick.text import printable
from truetick_client.app.generic_view import GenericView
from truetick_client.app.live_view import make_view
from truetick_client.app.overlay import draw_ghosts
from truetick_client.app.view import View, call_game
from truetick_client.viewer.player_rows import connection_facts

log = logging.getLogger("truetick")

_WARM_UP_SECONDS = 1
_WARM_UP_FPS = 30
_SCREENS_LOGGED_MAX = 3  # Those of the bookmarks that are nearest to the playhead.


class Showing(NamedTuple):
    """The command line's choices of what to show."""

    player: int | None = None  # As this player saw it.
    rerun_from: int | None = None  # The tick from which today's rules run on the recorded inputs.
    as_recorded: bool = False
    game: str | None = None  # Today's rules. With `as_recorded`, their view stands in if the kept one fails.


class ReplayRenderer:
    """A playback of some of a recording's ticks, and the view that draws its frames.

    The caller moves `playback`, and hands each frame that it gives to `draw`.
    """

    def __init__(self, recording: Recording, ticks: tuple[int, int], showing: Showing) -> None:
        """`ticks` are the first and the last to play. Call `start` before drawing."""
        self._recording = recording
        self._showing = showing
        self.playback = Playback(recording, *ticks, rerun_from=showing.rerun_from)
        self.playback.player = showing.player
        self.game_name = recording._reader.header.game.name
        self.shows_ghosts = True  # On a player's view, rings show where the server had each entity.

        cache = self.playback.cache
        if cache.rules is None and showing.player is not None:
            log.info("only the rules know which entities a player saw, so all are shown")
        self._make_view: Callable[[], View] = partial(make_view, cache.rules, cache.schema, self.game_name)
        # The copy of a view has its code, but not its pictures or sounds.
        self._stand_ins: list[Callable[[], View]] = []
        if showing.as_recorded:
            self._stand_ins = [self._todays_view, partial(GenericView, cache.schema, self.game_name)]
        self.view = self._with_stand_ins(lambda: self._make_view())

    def _todays_view(self) -> View:
        """It imports the rules by name, and so gets the kept ones, which are imported already."""
        rules = self._recording._rules
        rules_file = find_rules_file(self._showing.game or "")
        if rules_file is None:
            raise TruetickError("name the rules file with --game, to use the view beside it")
        path = rules_file.with_name(f"{rules_file.stem}_view.py")
        forget_files(companion_files(rules, "view"))
        with loading(path.name):
            return only_subclass(import_file(path), View)()

    def _with_stand_ins(self, get_view: Callable[[], View]) -> View:
        while True:
            try:
                return get_view()
            except (GameCrash, TruetickError) as error:
                if not self._stand_ins:
                    raise
                reason = error.error if isinstance(error, GameCrash) else error
                log.warning("%s", printable(f"trying another view for the recorded rules: {reason}"))
                self._make_view = self._stand_ins.pop(0)

    def start(self) -> None:
        """Start the view. Call it once, when the window is open."""
        first_choice = self._make_view
        self.view = self._with_stand_ins(
            lambda: _started(self.view if self._make_view is first_choice else self._make_view())
        )

    def another_view(self) -> View:
        """Return a second view like the first, started."""
        return _started(self._make_view())

    def caveat(self) -> str | None:
        """Say what is shown at the playhead and why, unless it is exactly what was recorded."""
        recording = self._recording
        moment = self.playback.moment
        made_up = recording._match.describe()
        if self._showing.rerun_from is not None:
            if moment._differs:
                return f"today's rules, which now differ from the recording in {listed(moment._not_recorded)}"
            return "today's rules, which match the recording on this tick"
        if recording._loaded is None:
            return "the stored snapshots, because the rules are missing"
        if moment.rounded:
            if recording._same_rules:
                return "the stored snapshots, because the rules are not deterministic: run `truetick verify`"
            caveat = "the stored snapshots, because the rules have changed and do not reproduce this tick"
            return f"{caveat}; {made_up}" if made_up else caveat
        if moment._differs:
            return "what the rules make now, which is not what was recorded: no snapshots are stored"
        return made_up and f"today's fields: {made_up}"

    def log_what_is_shown(self) -> None:
        """Say in the log what a picture of this tick does not, for whoever cannot see the window."""
        playback = self.playback
        caveat = self.caveat()
        if caveat:
            log.info("%s", printable(f"playing {caveat}"))
        player = playback.player
        if player is None or playback.screens is None:
            return
        if playback.drawn is None:
            log.info(
                "on tick %d this is a reconstruction, and not what player %d's screen showed",
                playback.tick,
                player,
            )
        else:
            log.info("on tick %d this is what player %d's screen really showed", playback.tick, player)
        for fact in connection_facts(playback, player):
            log.info("  %s: %s", fact.name, fact.text)
        places = [place for place in self._recording._reader.uploads if place.player == player]
        nearest = nsmallest(_SCREENS_LOGGED_MAX, places, key=lambda one: abs(one.tick - playback.tick))
        lines = [line for place in sorted(nearest) for line in describe_screen(playback.screens.of(place))]
        for line in dict.fromkeys(lines):  # Spans that overlap tell of the same predictions.
            log.info("%s", printable(line))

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


def _started(view: View) -> View:
    call_game("the view's start", None, view.start)
    pygame.key.start_text_input()  # The view may have switched it off, but the viewer reads typed digits.
    return view
