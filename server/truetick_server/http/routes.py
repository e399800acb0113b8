"""What each path on the server's one port answers."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from typing import Any, NamedTuple, Protocol
from urllib.parse import parse_qs, unquote

from websockets.http11 import Request

from truetick.errors import TruetickError
from truetick.names import check_any_room, check_room, is_private_room
from truetick.protocol.keys import KEY_HEADER
from truetick.protocol.lobby import CODE_PATH, PRIVATE_PATH
from truetick.protocol.server.admission import Admission
from truetick.protocol.server.limits import Limits
from truetick_server.denied import Denied
from truetick_server.hosting.room import HostedRoom
from truetick_server.http import admin, lobby, sending
from truetick_server.http.access import Access, Login, credential_of
from truetick_server.http.decisions import PLACES_HEADER, Entry, Page, WrongMethod, bad_request, json_page
from truetick_server.http.keys import Keys
from truetick_server.networks import networks_of
from truetick_server.observing.metrics import CONTENT_TYPE
from truetick_server.observing.stats import TICKS_KEPT
from truetick_server.placement.matchmaker import Matchmaker
from truetick_server.recipe import MAIN

_LOGIN_SHARE_OF_HANDSHAKE = 0.8  # So that a login function that hangs is answered for, and not just cut off.
_TICKS_DIGITS_MAX = 9


class Health(Protocol):
    """What the routes need to know of the server as a whole."""

    @property
    def is_running(self) -> bool: ...
    @property
    def connection_count(self) -> int: ...
    def is_ticking(self) -> bool: ...
    def why_not_ready(self) -> str | None: ...
    def metrics_text(self) -> str: ...
    async def retry_events(self) -> int: ...
    def stats(self, last_ticks: int) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Asked:
    """One request, taken apart."""

    method: str
    path: str
    query: dict[str, list[str]]
    credential: str = field(repr=False)
    address: str
    wish: lobby.Wish
    key: str | None = field(repr=False)  # A profile's, if the client has one.

    @property
    def spectator(self) -> bool:
        return "spectate" in self.query

    @property
    def seen_tick(self) -> int | None:
        """The tick of the newest snapshot that a spectator had before its connection dropped."""
        if not (self.spectator and "back" in self.query and "seen" in self.query):
            return None
        text = self.query["seen"][-1]
        if not re.fullmatch(r"[0-9]{1,19}", text):
            raise bad_request("seen must be the number of a tick")
        return int(text)


class PageRoute(NamedTuple):
    """A path that answers GET and HEAD."""

    answer: Callable[[Asked], Awaitable[Page]]
    guarded: bool = False  # It needs the password or a login, as it holds rooms' names.


class Router:
    """Decides each request. It writes to no socket, and says no by raising Denied."""

    def __init__(
        self,
        access: Access,
        keys: Keys,
        limits: Limits,
        matchmaker: Matchmaker,
        code_door: lobby.CodeDoor,
        health: Health,
    ) -> None:
        self._access = access
        self._keys = keys
        self._limits = limits
        self._matchmaker = matchmaker
        self._code_door = code_door
        self._health = health
        self._pages = {
            "/healthz": PageRoute(self._healthz),
            "/readyz": PageRoute(self._readyz),
            "/metrics": PageRoute(self._metrics),
            "/stats": PageRoute(self._stats, guarded=True),
            "/rooms": PageRoute(self._rooms, guarded=True),
        }

    async def decide(
        self, request: Request, address: str, can_enter: Callable[[], bool]
    ) -> Page | Entry | None:
        """None is for a request to play that the transport cannot accept. No room is opened for that."""
        path, _, query = request.path.partition("?")
        credential = credential_of(request.headers)
        keys = request.headers.get_all(KEY_HEADER)
        key = ",".join(keys) if keys else None
        wish = lobby.wish_of(path, request.headers)
        asked = Asked(
            request.method, path, parse_qs(query, keep_blank_values=True), credential, address, wish, key
        )
        self._access.check_origin(request.headers)
        if path == "/":
            return await self._enter(asked, MAIN, can_enter)
        if path == "/any" or path in lobby.PATHS:
            return await self._enter(asked, None, can_enter)
        if path.startswith("/rooms/"):
            return await self._enter(asked, _room_name(path.removeprefix("/rooms/")), can_enter)
        if path.startswith("/admin/"):
            return await self._admin(asked)
        if path not in self._pages:
            raise Denied(HTTPStatus.NOT_FOUND, "no_page", "no such page")
        route = self._pages[path]
        if route.guarded:
            await self._log_in(asked, None)
        _require_method(asked, "GET", "HEAD")
        return replace(await route.answer(asked), head_only=asked.method == "HEAD")

    async def _log_in(self, asked: Asked, room: str | None) -> Admission | None:
        """Return who the login function says they are, or None if it does not say."""
        if self._access.is_admin(asked.credential):
            return None
        self._access.check_password(asked.credential)
        login = Login(asked.credential, room, asked.spectator, asked.address)
        return await self._access.log_in(
            login, self._limits.handshake_seconds_max * _LOGIN_SHARE_OF_HANDSHAKE
        )

    # Playing and watching

    async def _identify(self, asked: Asked, room: str | None) -> Admission:
        """The key comes first, so that a client which must dial again does not use up a one-time login."""
        account = self._keys.account_of(None if asked.spectator else asked.key)
        who = await self._log_in(asked, room) or Admission(account=account)
        networks = networks_of(asked.address)
        # One who has a seat is not made to wait for the saves, which may be down.
        if self._keys.is_limited(who.account, networks) and not self._matchmaker.held_here(who):
            await self._keys.count_if_new(who.account, networks)
        return who

    async def _enter(self, asked: Asked, name: str | None, can_enter: Callable[[], bool]) -> Entry | None:
        """With no name, the path says how to choose the room."""
        seen_tick = asked.seen_tick
        who = await self._identify(asked, name)
        if not can_enter():
            return None
        self._require_running()
        if self._health.connection_count > self._limits.connections_max:  # It got in as a probe.
            raise Denied(HTTPStatus.SERVICE_UNAVAILABLE, "server_full", "the server is full")
        is_back = "back" in asked.query  # One who is reconnecting must not open their closed room anew.
        networks = networks_of(asked.address)
        if asked.path == CODE_PATH:
            room = await self._code_door.room_for(asked.wish.code, networks, is_back=is_back)
        elif name is None and is_back:
            room = None
        elif name is None:
            room = await self._choose_room(asked, who, networks)
        elif asked.spectator or is_back:
            room = await self._matchmaker.find(name)
        else:
            room = await self._matchmaker.find_or_open(name, networks)
        self._require_running()  # It may have stopped meanwhile, and then the client should try again.
        if room is None and is_back:
            raise Denied(HTTPStatus.GONE, "no_room", "the room has closed")
        room = _existing(room)
        admission = replace(
            who,
            spectator=asked.spectator,
            admin=self._access.is_admin(asked.credential),
            seen_tick=seen_tick,
            code=self._matchmaker.code_of(room),
            networks=networks,
            no_new_seat="" if asked.spectator else self._matchmaker.ask_for_seat(room, networks),
        )
        places = self._matchmaker.places()
        return Entry(room, admission, {} if places is None else {PLACES_HEADER: places})

    async def _choose_room(
        self, asked: Asked, who: Admission, networks: tuple[str, ...]
    ) -> HostedRoom | None:
        """A new private room, or a match."""
        matchmaker = self._matchmaker
        chosen = matchmaker.checked(asked.wish.settings)
        sent_to = asked.query.get("node", [None])[-1]
        if asked.path == PRIVATE_PATH:
            if asked.spectator:
                raise bad_request("a spectator opens no room")
            return await matchmaker.open_private(who, networks, chosen, sent_to=sent_to)
        held = None if asked.spectator else await matchmaker.find_held(who, sent_to)
        return held or await matchmaker.find_any(networks, chosen, spectator=asked.spectator, sent_to=sent_to)

    def _require_running(self) -> None:
        if not self._health.is_running:
            raise Denied(HTTPStatus.SERVICE_UNAVAILABLE, "stopping", "the server is stopping")

    # Pages

    async def _healthz(self, asked: Asked) -> Page:
        if self._health.is_ticking():
            return Page("ok\n")
        return Page("not ticking\n", HTTPStatus.SERVICE_UNAVAILABLE)

    async def _readyz(self, asked: Asked) -> Page:
        obstacle = self._health.why_not_ready()
        if obstacle is None:
            return Page("ok\n")
        return Page(f"{obstacle}\n", HTTPStatus.SERVICE_UNAVAILABLE)

    async def _metrics(self, asked: Asked) -> Page:
        return Page(self._health.metrics_text(), headers={"Content-Type": CONTENT_TYPE})

    async def _stats(self, asked: Asked) -> Page:
        ticks = asked.query.get("ticks", [str(TICKS_KEPT)])[0]
        if not (ticks.isascii() and ticks.isdigit() and len(ticks) <= _TICKS_DIGITS_MAX):
            raise bad_request("ticks must be a whole number")
        stats = self._health.stats(int(ticks))
        if not self._access.is_admin(asked.credential):  # Any player may read this page.
            for part in ("rooms", "parked"):
                stats[part] = {name: one for name, one in stats[part].items() if not is_private_room(name)}
        return json_page(stats)

    async def _rooms(self, asked: Asked) -> Page:
        return json_page({"rooms": await self._matchmaker.listing()})

    async def _admin(self, asked: Asked) -> Page:
        """POST /admin/rooms/NAME/ACTION, perhaps with a `value`, or POST /admin/retry."""
        self._access.check_admin(asked.credential)
        seconds_max = self._limits.handshake_seconds_max * _LOGIN_SHARE_OF_HANDSHAKE
        if asked.path == "/admin/retry":
            _require_method(asked, "POST")
            return json_page(await sending.retry(self._health.retry_events, seconds_max))
        name, _, action = asked.path.removeprefix("/admin/rooms/").partition("/")
        if action not in (*admin.ACTIONS, admin.GIVE_UP, sending.SEND):
            raise Denied(HTTPStatus.NOT_FOUND, "no_page", "no such action")
        _require_method(asked, "POST")
        if action == admin.GIVE_UP:
            if not await self._matchmaker.give_up(_room_name(name, check_any_room)):
                raise Denied(HTTPStatus.NOT_FOUND, "no_room", "no room of that name is parked")
            return json_page({"given_up": True})
        room = _existing(await self._matchmaker.find(_room_name(name, check_any_room)))
        if action == sending.SEND:
            command = asked.query.get("command", [""])[-1]
            return json_page(await sending.send(room, command, asked.query.get("value", []), seconds_max))
        try:
            return json_page(admin.act(room, action, asked.query.get("value", [None])[0]))
        except TruetickError as error:
            raise bad_request(str(error)) from None


def _require_method(asked: Asked, *allowed: str) -> None:
    if asked.method not in allowed:
        raise WrongMethod(allowed)


def _room_name(quoted: str, check: Callable[[str], str] = check_room) -> str:
    try:
        return check(unquote(quoted))
    except TruetickError as error:
        raise bad_request(str(error)) from None


def _existing(room: HostedRoom | None) -> HostedRoom:
    if room is None:
        raise Denied(HTTPStatus.NOT_FOUND, "no_room", "there is no such room")
    return room
