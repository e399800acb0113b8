"""Asks a server to pause, step or change speed: for `truetick admin`, and for keys in the window."""

import json
from collections.abc import Set
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import quote, urlsplit

from truetick.errors import TruetickError
from truetick.netcode.pace import SPEED_MAX, SPEED_MIN

ANSWER_SECONDS_MAX = 5
ANSWER_BYTES_MAX = 4096


def ask(url: str, token: str, action: str, value: object = None) -> dict[str, Any]:
    """No proxy is used and no redirect followed, so the token goes to that server alone."""
    parts = urlsplit(url)
    room = parts.path.removeprefix("/rooms/") if parts.path.startswith("/rooms/") else "main"
    query = "" if value is None else f"?value={quote(str(value), errors='replace')}"
    connect = HTTPSConnection if parts.scheme == "wss" else HTTPConnection
    try:
        with closing(connect(parts.netloc, timeout=ANSWER_SECONDS_MAX)) as connection:
            headers = {"Authorization": f"Bearer {token}"}
            connection.request("POST", f"/admin/rooms/{quote(room)}/{action}{query}", headers=headers)
            response = connection.getresponse()
            text = response.read(ANSWER_BYTES_MAX).decode(errors="replace")
        if response.status != 200:
            raise TruetickError(text.partition("\n")[0][:200] or f"{url} answered HTTP {response.status}")
        pace = json.loads(text)
        return {"tick": int(pace["tick"]), "paused": bool(pace["paused"]), "speed": float(pace["speed"])}
    except OSError as error:
        raise TruetickError(f"cannot reach {url}: {error.strerror or error}") from None
    except (HTTPException, LookupError, TypeError, ValueError):
        raise TruetickError(f"{url} is not a truetick server") from None


class AdminKeys:
    """F5 to F8. Requests go on a thread, one at a time, so that no frame waits for the server."""

    def __init__(self, url: str, token: str) -> None:
        self._url, self._token = url, token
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
            self._asked = self._thread.submit(ask, self._url, self._token, *requests[key])
        return None
