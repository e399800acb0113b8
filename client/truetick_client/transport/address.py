"""Turns whatever somebody types for a server into a WebSocket URL, and what to say there."""

import re
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import SplitResult, quote, unquote, urlsplit

from truetick.errors import TruetickError
from truetick.names import check_room
from truetick.protocol.client.machine import RECONNECT_SECONDS
from truetick.text import brief

DEFAULT_PORT = 8765
_SCHEMES = {"ws": "ws", "http": "ws", "wss": "wss", "https": "wss"}
_ROUTE = re.compile(r"(/rooms/(?P<room>[^/]*)|/any|/)?$")  # The server's own part of a path.
_ONE_SLASH = re.compile(r"^(wss?|https?):/(?!/)")  # As in ws:/host.
_PORT_ALONE = re.compile(r":?[0-9]{1,5}")
_BARE_IPV6 = re.compile(r"[0-9a-fA-F]*(:[0-9a-fA-F]*){2,}")


def websocket_url(address: str, *, spectate: bool = False) -> str:
    """`localhost`, `host:port`, `http://...` and `ws://...` all name a server."""
    if not isinstance(address, str):
        raise TruetickError(f"a server's address is text, such as 'localhost:8765', not {brief(address)}")
    text = _ONE_SLASH.sub(r"\1://", address.strip())
    if _PORT_ALONE.fullmatch(text):
        text = f"localhost:{text.lstrip(':')}"
    elif _BARE_IPV6.fullmatch(text):
        text = f"[{text}]"
    has_scheme = "://" in text
    parts = _split(text if has_scheme else f"ws://{text}")
    if parts is None:
        if "@" in address:  # The message must not repeat it, since a password may stand before the @.
            raise TruetickError("a server's address holds no password: give that with --password")
        raise TruetickError(f"{address!r} is not a server's address. Write HOST, HOST:PORT or ws://...")

    # A whole URL with no port means the scheme's own, as behind a proxy. A bare host means ours.
    host_and_port = parts.netloc
    if not has_scheme and parts.port is None:
        host_and_port = f"{parts.netloc.rstrip(':')}:{DEFAULT_PORT}"
    query = [parts.query] if parts.query else []
    if spectate:
        query.append("spectate")
    url = f"{_SCHEMES[parts.scheme]}://{host_and_port}{_without_slash_after_room(parts.path) or '/'}"
    return f"{url}?{'&'.join(query)}" if query else url


def _without_slash_after_room(path: str) -> str:
    """People end a URL with a slash out of habit. The server would take it for part of the room's name."""
    return re.sub(r"(/rooms/[^/]+|/any)/$", r"\1", path)


def _split(url: str) -> SplitResult | None:
    """None unless it could be a server's."""
    try:
        parts = urlsplit(url)
        _ = parts.port  # Reading it raises if it is not a port's number.
    except ValueError:
        return None
    if parts.scheme not in _SCHEMES or not parts.hostname or parts.username or " " in parts.hostname:
        return None
    return parts


@dataclass(frozen=True)
class Target:
    """Where to dial: a server and a room as one URL, with the password, and for how long to reconnect."""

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
        """From the arguments of `connect`, or the flags of `play`."""
        if room is not None and any_room:
            raise TruetickError("name a room, or take any, but not both")
        target = cls(websocket_url(url, spectate=spectate), password, reconnect)
        if any_room:
            return target._at("/any")
        if room is not None:
            return target.in_room(room)
        return target

    @property
    def base(self) -> str:
        """The path that a proxy puts before the server's own."""
        return _ROUTE.sub("", urlsplit(self.url).path, count=1)

    @property
    def room(self) -> str:
        match = _ROUTE.search(urlsplit(self.url).path)
        if match and match["room"]:
            return unquote(match["room"])
        return "main"

    @property
    def headers(self) -> dict[str, str]:
        if not self.password:
            return {}
        return {"Authorization": f"Bearer {quote(self.password, errors='replace')}"}

    def in_room(self, room: str) -> Self:
        takes_any = urlsplit(self.url).path.endswith("/any")
        if room == self.room and not takes_any:
            return self
        return self._at(f"/rooms/{quote(check_room(room))}")

    def sent_to(self, place: str) -> Self:
        """The same request at a node of a cluster. `place` is `?node=NAME`, perhaps after another host."""
        ours = urlsplit(self.url)
        theirs = urlsplit(place)
        if theirs.netloc:
            if theirs.scheme not in ("wss", ours.scheme):
                raise TruetickError(f"{self.url} sends us on to {brief(place)}, which has no TLS")
            path = ours.path.removeprefix(self.base)
            ours = ours._replace(scheme=theirs.scheme, netloc=theirs.netloc, path=path)
        kept = [part for part in ours.query.split("&") if part and not part.startswith("node=")]
        return replace(self, url=ours._replace(query="&".join([*kept, theirs.query])).geturl())

    def with_slash(self) -> Self | None:
        """The same, with a slash after a proxy's path. None if there is one, or a route follows the path."""
        if urlsplit(self.url).path != self.base:
            return None
        return self._at("/")

    def _at(self, route: str) -> Self:
        return replace(self, url=urlsplit(self.url)._replace(path=self.base + route).geturl())
