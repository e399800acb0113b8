"""Follows a server that has `--reload`. Code is read from the user's own files, never from the server."""

import logging
from collections.abc import Callable
from typing import TypeVar

from truetick.errors import GameCrash, TruetickError
from truetick.loading.reloading import complaint, reloaded
from truetick.loading.rules import Rules
from truetick.protocol.client.machine import misfit
from truetick.protocol.messages import Welcome

log = logging.getLogger("truetick")

T = TypeVar("T")


class LiveRules:
    """One serves all of a process's clients."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._source = rules.identity.source  # The server's, when we last looked at our files.

    def follow(self, welcome: Welcome) -> Rules | None:
        """Our rules, if they have the fields that the server now has."""
        is_new, self._source = welcome.game.source != self._source, welcome.game.source
        if is_new and self.rules.files and not self.rules.identity.built_in:
            attempt(self._reload, "the rules here did not load")
        if (difference := misfit(self.rules, welcome)) is None:
            return self.rules
        if is_new:
            log.warning(
                "going on without the rules, because %s. Get the new files, and join again", difference
            )
        return None

    def _reload(self) -> None:
        with reloaded(self.rules) as rules:
            self.rules = rules


def attempt(action: Callable[[], T], consequence: str) -> T | None:
    """A slip in the game's code is logged, and gives None."""
    try:
        return action()
    except (GameCrash, TruetickError) as error:
        line, extra = complaint(error)
        log.error("%s: %s", consequence, line, extra=extra)
        return None
