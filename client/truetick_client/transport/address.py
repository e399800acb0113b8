"""Turns whatever somebody types for a server into a WebSocket URL, and what to say there."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import SplitResult, quote, unquote, urlsplit

from truetick.errors import TruetickError
from truetick.names import check_any_room, check_room
from truetick.protocol import lobby
from truetick.protocol.client.machine import RECONNECT_SECONDS
from truetick.text import brief

DEFAULT_PORT = 8765
_SCHEMES = {"ws": "ws", "http": "ws", "wss": "wss", "https": "wss"}
_LOBBY_PATHS = (lobby.PRIVATE_PATH, lobby.CODE_PATH, lobby.MATCH_PATH)
# The server's own part of a path.
_ROUTE = re.compile(rf"(/rooms/(?P<room>[^/]*)|/any|{'|'.join(_LOBBY_PATHS)}|/)?$")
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
    code: str | None = field(default=None, repr=False)  # Of a private room.
    settings: str | None = None  # Those that the room is to have, encoded for their header.

    @classmethod
    def of(
        cls,
        url: str,
        *,
        spectate: bool = False,
        room: str | None = None,
        any_room: bool = False,
        private: bool = False,
        code: str | None = None,
        settings: Mapping[str, object] | None = None,
        password: str | None = None,
        reconnect: float = RECONNECT_SECONDS,
    ) -> Self:
        """From the arguments of `connect`, or the flags of `play`."""
        target = cls(websocket_url(url, spectate=spectate), password, reconnect)
        header = None if settings is None or settings == {} else lobby.encode_settings(settings)
        if room is not None and any_room:
            raise TruetickError("name a room, or take any, but not both")
        is_named = room is not None or target._route.startswith("/rooms/")
        takes_any = any_room or (room is None and target._route == "/any")
        if private + (code is not None) + (is_named or takes_any) > 1:
            raise TruetickError("choose just one: name a room, take any, open a private one, or give a code")
        if header and not (private or takes_any):
            raise TruetickError("settings go with --private or --any-room: in a program, private or any_room")
        if private and spectate:
            raise TruetickError("a spectator opens no room. To watch a private room, give its code")
        if private:
            return replace(target._at(lobby.PRIVATE_PATH), settings=header)
        if code is not None:
            return target.with_code(code)
        if header:
            return replace(target._at(lobby.MATCH_PATH), settings=header)
        if any_room:
            return target._at("/any")
        if room is not None:
            return target.in_room(check_room(room))
        return target

    @property
    def base(self) -> str:
        """The path that a proxy puts before the server's own."""
        return _ROUTE.sub("", urlsplit(self.url).path, count=1)

    @property
    def _route(self) -> str:
        return urlsplit(self.url).path.removeprefix(self.base)

    @property
    def is_for_lobby(self) -> bool:
        """Whether it has a path that a server from before private rooms does not know."""
        return self._route in _LOBBY_PATHS

    @property
    def room(self) -> str:
        match = _ROUTE.search(urlsplit(self.url).path)
        if match and match["room"]:
            return unquote(match["room"])
        return "main"

    @property
    def headers(self) -> dict[str, str]:
        headers = {}
        if self.password:
            headers["Authorization"] = f"Bearer {quote(self.password, errors='replace')}"
        if self.code is not None:
            headers[lobby.CODE_HEADER] = quote(self.code, errors="replace")
        if self.settings is not None:
            headers[lobby.SETTINGS_HEADER] = self.settings
        return headers

    def in_room(self, room: str) -> Self:
        """A private room's name serves for admin actions. To play there, use `with_code`."""
        takes_any = self._route == "/any" or self.is_for_lobby
        if room == self.room and not takes_any:
            return self
        return self._at(f"/rooms/{quote(check_any_room(room))}")

    def with_code(self, code: str) -> Self:
        """Only the server knows what a code looks like, so it is the one to refuse a wrong one."""
        if not isinstance(code, str):
            raise TruetickError(f"a room's code is text, such as 'K7QF2M', not {type(code).__name__}")
        return replace(self._at(lobby.CODE_PATH), code=lobby.tidy_code(code)[: lobby.CODE_CHARACTERS_MAX])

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
        url = urlsplit(self.url)._replace(path=self.base + route).geturl()
        return replace(self, url=url, code=None, settings=None)
