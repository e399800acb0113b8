"""Asks a server to pause, step or change speed: for `truetick admin`, and for keys in the window."""

from collections.abc import Set
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any
from urllib.parse import quote

from truetick.errors import TruetickError, decoding
from truetick.protocol.server.pace import SPEED_MAX, SPEED_MIN
from truetick_client.transport.address import Target
from truetick_client.transport.dialling import request


def ask(target: Target, action: str, value: object = None) -> dict[str, Any]:
    """The target's password is the admin token."""
    query = "" if value is None else f"?value={quote(str(value), errors='replace')}"
    pace = request(target, "POST", f"/admin/rooms/{quote(target.room)}/{action}{query}")
    with decoding(TruetickError, "the server's answer"):
        return {"tick": int(pace["tick"]), "paused": bool(pace["paused"]), "speed": float(pace["speed"])}


class AdminKeys:
    """F5 to F8. Requests go on a thread, one at a time, so that no frame waits for the server."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._thread = ThreadPoolExecutor(1)
        self._asked: Future[dict[str, Any]] | None = None
        self._speed = 1.0

    def read(self, pressed: Set[int | str], speed: float) -> str | None:
        """Call once a frame, with `frame.speed`. Returns why a request failed, once."""
        import pygame

        self._speed = speed or self._speed
        if (asked := self._asked) is not None:
            if not asked.done():
                return None
            self._asked = None
            if error := asked.exception():
                return str(error)
            self._speed = asked.result()["speed"]
        requests = {
            pygame.K_F5: ("pause" if speed else "resume", None),
            pygame.K_F6: ("step", 1),
            pygame.K_F7: ("speed", max(SPEED_MIN, self._speed / 2)),
            pygame.K_F8: ("speed", min(SPEED_MAX, self._speed * 2)),
        }
        if key := min(requests.keys() & pressed, default=None):
            self._asked = self._thread.submit(ask, self._target, *requests[key])
        return None
