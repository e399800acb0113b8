"""The rooms that this process knows to be parked, and what the operator is told of them."""

import logging
import time
import traceback
from collections.abc import Collection
from typing import Any

from truetick.errors import GameCrash, TruetickError
from truetick.text import for_a_shell, printable
from truetick_server.storage.standing import Standing

log = logging.getLogger("truetick")

GIVEN_UP_BY_ADMIN = "the admin asked for it"
GIVEN_UP_FOR_AGE = "it was parked for longer than parked_seconds_max"


class ParkedRooms:
    """Only the event loop's thread uses it. The folder has the last word, and this is what it last said.

    Each room is known by its `Folder.code_for`, since the name of one that cannot be read is unknown.
    """

    def __init__(self) -> None:
        self.by_code: dict[str, Standing] = {}
        self._waiting_for_store: set[str] = set()

    def add(
        self, code: str, standing: Standing, error: Exception | None = None, *, waits_for_store: bool = False
    ) -> None:
        """It is logged, with the traceback of that error, unless that was done already."""
        known = self.by_code.get(code)
        self.discard(code)
        self.by_code[code] = standing
        if waits_for_store:
            self._waiting_for_store.add(code)
        if known is not None and known.reason == standing.reason:
            return
        extra = {"room": standing.room}
        if isinstance(error, GameCrash):
            extra["traceback"] = error.report()
        elif error is not None and not isinstance(error, OSError | TruetickError):
            extra["traceback"] = "".join(traceback.format_exception(error))
        advice = _advice(standing, waits_for_store)
        log.error("PARKED, because %s. %s", printable(standing.reason), advice, extra=extra)

    def seconds_of(self, name: str) -> float:
        """For how long that room has been parked, or 0 if it is not known to be."""
        return next((time.time() - one.since for one in self.by_code.values() if one.room == name), 0)

    def discard(self, code: str) -> None:
        self.by_code.pop(code, None)
        self._waiting_for_store.discard(code)

    def waiting_for_store(self) -> list[str]:
        """The codes of those that are parked only because their saves could not be read."""
        return sorted(self._waiting_for_store)

    def given_up(self, code: str, standing: Standing, why: str) -> None:
        self.discard(code)
        log.warning("GIVEN UP, because %s", why, extra={"room": standing.room})

    def keep_only(self, codes: Collection[str]) -> None:
        self.by_code = {code: standing for code, standing in self.by_code.items() if code in codes}
        self._waiting_for_store &= self.by_code.keys()

    def stats(self) -> dict[str, Any]:
        """Its entry in `/stats`."""
        return {one.room: {"reason": one.reason, "since": one.since} for one in self.by_code.values()}


def _advice(standing: Standing, waits_for_store: bool) -> str:
    way_back = "Mend that" if waits_for_store else "Mend that and restart"
    if standing.version in standing.barred:
        way_back = "Deploy the old rules, or mended ones"
    # One that could not be read at all goes by a code, which the command does not take.
    name = for_a_shell(standing.room) if standing.run else "NAME"
    command = f"truetick admin give-up --room={name}"
    return f"Nothing was deleted. {way_back}, and it comes back. To end it instead, use `{command}`"
