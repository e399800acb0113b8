"""Turns whatever somebody types for a server into a WebSocket URL, and what to say there."""

import re
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import quote, unquote, urlsplit

from truetick.errors import TruetickError
from truetick.names import check_room
from truetick.text import brief

DEFAULT_PORT = 8765
RECONNECT_SECONDS = 60
_ROUTE = re.compile(r"(/rooms/(?P<room>[^/]*)|/any|/)?$")
_SCHEMES = {"ws": "ws", "http": "ws", "wss": "wss", "https": "wss"}


def websocket_url(address: str, *, spectate: bool = False) -> str:
    """`localhost`, `host:port`, `http://...` and `ws://...` all name a server."""
    if not isinstance(address, str):
        raise TruetickError(f"a server's address is text, such as 'localhost:8765', not {brief(address)}")
    text = re.sub(r"^(wss?|https?):/(?!/)", r"\1://", address.strip())
    if re.fullmatch(r":?[0-9]{1,5}", text):  # A port alone.
        text = f"localhost:{text.lstrip(':')}"
    elif re.fullmatch(r"[0-9a-fA-F]*(:[0-9a-fA-F]*){2,}", text):
        text = f"[{text}]"
    bare = "://" not in text
    try:
        parts = urlsplit(f"ws://{text}" if bare else text)
        port = parts.port
        if parts.scheme not in _SCHEMES or not parts.hostname or parts.username or " " in parts.hostname:
            raise ValueError
    except ValueError:
        if "@" in address:  # Not to be repeated, for what may stand before it.
            raise TruetickError("a server's address holds no password: give that with --password") from None
        raise TruetickError(
            f"{address!r} is not a server's address. Write HOST, HOST:PORT or ws://..."
        ) from None
    place = f"{parts.netloc.rstrip(':')}:{DEFAULT_PORT}" if bare and port is None else parts.netloc
    query = "&".join(filter(None, [parts.query, "spectate" * spectate]))
    return f"{_SCHEMES[parts.scheme]}://{place}{parts.path or '/'}{'?' * bool(query)}{query}"


@dataclass(frozen=True)
class Target:
    url: str
    password: str | None = field(default=None, repr=False)
    reconnect_seconds: float = RECONNECT_SECONDS

    @classmethod
    def of(
        cls,
        url: str,
        *,
        spectate: bool = False,
        room: str | None = None,
        any_room: bool = False,
        password: str | None = None,
        reconnect: float = RECONNECT_SECONDS,
    ) -> Self:
        if room is not None and any_room:
            raise TruetickError("name a room, or take any, but not both")
        target = cls(websocket_url(url, spectate=spectate), password, reconnect)
        return target._at("/any") if any_room else target if room is None else target.in_room(room)

    @property
    def base(self) -> str:
        """The path that a proxy puts before the server's own."""
        return _ROUTE.sub("", urlsplit(self.url).path, count=1)

    @property
    def room(self) -> str:
        match = _ROUTE.search(urlsplit(self.url).path)
        return unquote(match["room"]) if match and match["room"] else "main"

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {quote(self.password, errors='replace')}"} if self.password else {}

    def in_room(self, room: str) -> Self:
        return (
            self
            if room == self.room and not self.url.partition("?")[0].endswith("/any")
            else self._at(f"/rooms/{quote(check_room(room))}")
        )

    def sent_to(self, place: str) -> Self:
        """The same request at a node of a cluster: `?node=NAME`, perhaps after another host."""
        ours, theirs = urlsplit(self.url), urlsplit(place)
        if theirs.netloc:
            if theirs.scheme not in ("wss", ours.scheme):
                raise TruetickError(f"{self.url} sends us on to {brief(place)}, which has no TLS")
            ours = ours._replace(
                scheme=theirs.scheme, netloc=theirs.netloc, path=ours.path.removeprefix(self.base)
            )
        kept = [part for part in ours.query.split("&") if part and not part.startswith("node=")]
        return replace(self, url=ours._replace(query="&".join([*kept, theirs.query])).geturl())

    def _at(self, route: str) -> Self:
        return replace(self, url=urlsplit(self.url)._replace(path=self.base + route).geturl())
