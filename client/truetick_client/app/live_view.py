"""Makes the view for a game, and under `--reload` replaces it when its files are saved."""

import logging
from collections.abc import Callable
from pathlib import Path

import pygame

from truetick.errors import GameCrash, TruetickError
from truetick.loading.reloading import (
    POLL_SECONDS,
    FileWatch,
    afresh,
    companion_files,
    is_current,
    log_entry_for,
)
from truetick.loading.rules import Rules
from truetick.prediction.frame import Frame
from truetick.protocol.client.status import JoinedGame
from truetick.rules.inputs import Input
from truetick.rules.schema import Schema
from truetick.text import brief
from truetick_client.app.generic_view import GenericView
from truetick_client.app.reloading import attempt
from truetick_client.app.view import View, call_game, find_companion

log = logging.getLogger("truetick")

SIDE_PIXELS_MAX = 8192


def make_view(rules: Rules | None, schema: Schema, name: str, given: type[View] | View | None = None) -> View:
    """Return the `given` view, or the game's own, or else the generic one. The view is not yet started."""
    if given is not None:
        return given if isinstance(given, View) else call_game("the view", None, given)
    view_class = find_companion(rules, "view", View)
    if rules is None:
        log.info("drawing %s with the generic view; its own needs --game with rules that fit", name)
    if view_class is None:
        return GenericView(schema, name)
    return call_game("the view", None, view_class)


def check_size(size: tuple[int, int]) -> tuple[int, int]:
    """Return a view's `size`, or raise if its author wrote something that no window can have."""
    is_pair = isinstance(size, tuple | list) and len(size) == 2
    if not is_pair or not all(isinstance(side, int) and 0 < side <= SIDE_PIXELS_MAX for side in size):
        raise TruetickError(f"a view's size is two ints from 1 to {SIDE_PIXELS_MAX}, not {brief(size)}")
    return size[0], size[1]


class LiveView:
    """Holds the view that is in use, and calls it for the `FrameRunner`.

    If the server runs with `--reload`, a mistake in the view does not end the game: a file that fails to
    load leaves the old view running, and the generic view stands in for one that raises. Otherwise the
    view's exception goes on up, as a GameCrash.
    """

    def __init__(
        self,
        game: JoinedGame,
        given: type[View] | View | None = None,
        on_crash: Callable[[], object] = lambda: None,
    ) -> None:
        """`on_crash` is called when the view raises on a frame, so that the frame can be bookmarked."""
        self._on_crash = on_crash
        self._given = given
        self._rules = game.rules
        self._schema = game.schema
        self._game_name = game.welcome.game.name
        self._server_reloads = game.welcome.reloads
        self._watch = FileWatch(self._watched_files())
        self._polled_ns = 0
        self.view = make_view(self._rules, self._schema, self._game_name, given)

    def start(self) -> None:
        call_game("the view's start", None, self.view.start)

    def controls(self, frame: Frame) -> Input | None:
        try:
            return call_game("the view's controls", frame, lambda: self.view.controls(frame))
        except GameCrash as crash:
            self._on_crash()
            if not self._can_stand_in():
                raise
            self._stand_in_after(crash)
            return None

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        try:
            call_game("the view's draw", frame, lambda: self.view.draw(screen, frame))
        except GameCrash as crash:
            self._on_crash()
            if not self._can_stand_in():
                raise
            self._stand_in_after(crash)

    def reload_if_needed(self, frame: Frame, now_ns: int) -> None:
        """Load the view again if this frame comes from new rules, or if one of its files was saved."""
        if frame._schema is not self._schema:
            assert frame._schema is not None
            self._rules = frame._rules
            self._schema = frame._schema
            # The old view refers to the old rules' classes, so it cannot draw this frame.
            if not self._reload(if_it_fails="the generic view stands in"):
                self._use_generic_view()
        elif self._server_reloads and now_ns - self._polled_ns > POLL_SECONDS * 1e9:
            self._polled_ns = now_ns
            if self._watch.was_saved() and self._reload(if_it_fails="the old view runs on"):
                log.info("reloaded the view")

    def _can_stand_in(self) -> bool:
        return self._server_reloads and not isinstance(self.view, GenericView)

    def _stand_in_after(self, crash: GameCrash) -> None:
        line, extra = log_entry_for(crash)
        log.error("the generic view stands in until you save again: %s", line, extra=extra)
        self._use_generic_view()

    def _use_generic_view(self) -> None:
        self.view = GenericView(self._schema, self._game_name)
        self.view.start()

    def _watched_files(self) -> list[Path]:
        """Return the view's files, if they are the user's own and the server reloads."""
        rules = self._rules
        if not self._server_reloads or rules is None or not rules.files or rules.identity.built_in:
            return []
        return companion_files(rules, "view")

    def _reload(self, *, if_it_fails: str) -> bool:
        """Replace the view from its files, and return whether that worked. A failure is logged."""
        self._watch = FileWatch(self._watched_files())
        view = attempt(self._load_and_start, if_it_fails)
        if view is None:
            return False
        self.view = view
        return True

    def _load_and_start(self) -> View | None:
        with afresh(self._watched_files()):
            if self._watched_files() and self._rules and not is_current(self._rules):
                # The view would import newer rules than these frames have. It is loaded when theirs come.
                return None
            view = make_view(self._rules, self._schema, self._game_name, self._given)
            check_size(view.size)
            call_game("the view's start", None, view.start)
        return view
