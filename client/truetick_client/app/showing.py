"""The view that a window shows, which under `--reload` is replaced when its files are saved."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from truetick.errors import GameCrash
from truetick.loading.reloading import POLL_SECONDS, FileWatch, afresh, companion_files, complaint, is_current
from truetick.loading.rules import Rules
from truetick.prediction.frame import Frame
from truetick.protocol.client.session import Session
from truetick.rules.inputs import Input
from truetick.rules.schema import Schema
from truetick_client.app.reloading import attempt
from truetick_client.app.view import View, call_game, find_companion
from truetick_client.desktop.generic_view import GenericView
from truetick_client.desktop.window import Window, check_size

log = logging.getLogger("truetick")

T = TypeVar("T")


def make_view(rules: Rules | None, schema: Schema, name: str) -> View:
    own = find_companion(rules, "view", View)
    if rules is None:
        log.info("drawing %s with the generic view; its own needs --game with rules that fit", name)
    return call_game("the view", None, own) if own else GenericView(schema, name)


class Showing:
    def __init__(self, session: Session) -> None:
        self._rules, self._schema, self._name = session.rules, session.schema, session.welcome.game.name
        self._reloads = session.welcome.reloads
        self._watch, self._polled_ns = FileWatch(self._files()), 0
        self.view = make_view(self._rules, self._schema, self._name)

    def controls(self, frame: Frame) -> Input | None:
        return self._call("the view's controls", frame, lambda: self.view.controls(frame))

    def draw(self, window: Window, frame: Frame) -> None:
        if frame._schema is not self._schema:
            assert frame._schema is not None
            self._rules, self._schema = frame._rules, frame._schema
            if not self._load("the generic view stands in"):
                self._stand_in()
        elif self._reloads and window.began_ns - self._polled_ns > POLL_SECONDS * 1e9:
            self._polled_ns = window.began_ns
            if self._watch.was_saved() and self._load("the old view runs on"):
                log.info("reloaded the view")
        window.resize(self.view.size)
        self._call("the view's draw", frame, lambda: self.view.draw(window.screen, frame))

    def _call(self, where: str, frame: Frame, method: Callable[[], T]) -> T | None:
        try:
            return call_game(where, frame, method)
        except GameCrash as crash:
            if not self._reloads or isinstance(self.view, GenericView):
                raise
            line, extra = complaint(crash)
            log.error("the generic view stands in until you save again: %s", line, extra=extra)
            self._stand_in()
            return None

    def _stand_in(self) -> None:
        self.view = GenericView(self._schema, self._name)
        self.view.start()

    def _files(self) -> list[Path]:
        rules = self._rules
        is_users = self._reloads and rules and rules.files and not rules.identity.built_in
        return companion_files(rules, "view") if rules and is_users else []

    def _load(self, consequence: str) -> bool:
        self._watch = FileWatch(self._files())
        view = attempt(self._started, consequence)
        self.view = view or self.view
        return view is not None

    def _started(self) -> View | None:
        with afresh(self._files()):
            if self._files() and self._rules and not is_current(self._rules):
                return None  # Frames of newer rules are on their way.
            view = make_view(self._rules, self._schema, self._name)
            check_size(view.size)
            call_game("the view's start", None, view.start)
        return view
