"""Follows a server that has `--reload`. Code is read from the user's own files, never from the server."""

import logging
from collections.abc import Callable
from typing import TypeVar

from truetick.errors import GameCrash, TruetickError
from truetick.loading.reloading import log_entry_for, reloaded
from truetick.loading.rules import Rules
from truetick.protocol.client.fitting import misfit
from truetick.protocol.from_server import WelcomeMessage

log = logging.getLogger("truetick")

T = TypeVar("T")


class LiveRules:
    """The user's rules, loaded again whenever the server's have changed.

    One serves all of a process's clients, so that a crowd of bots loads each version once.
    """

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._servers_source = rules.identity.source  # The digest of its rules, when we last loaded ours.

    def follow(self, welcome: WelcomeMessage) -> Rules | None:
        """Return our rules, if they have the fields that the server now has."""
        has_changed = welcome.game.source != self._servers_source
        self._servers_source = welcome.game.source
        if has_changed and self.rules.files and not self.rules.identity.built_in:
            attempt(self._reload, "the rules here did not load")
        difference = misfit(self.rules, welcome)
        if difference is None:
            return self.rules
        if has_changed:
            log.warning(
                "going on without the rules, because %s. Get the new files, and join again", difference
            )
        return None

    def _reload(self) -> None:
        with reloaded(self.rules) as rules:
            self.rules = rules


def attempt(action: Callable[[], T], consequence: str) -> T | None:
    """Return the action's result. A slip in the game's code is logged after `consequence`, and gives None."""
    try:
        return action()
    except (GameCrash, TruetickError) as error:
        line, extra = log_entry_for(error)
        log.error("%s: %s", consequence, line, extra=extra)
        return None
