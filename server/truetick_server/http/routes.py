"""What each path on the server's one port answers."""

import json
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import parse_qs, quote, unquote

from websockets.http11 import Request, Response
from websockets.server import ServerProtocol

from truetick.errors import TruetickError
from truetick.names import check_room
from truetick_server.hosting.room import MAIN, Room
from truetick_server.http import admin
from truetick_server.http.access import Denied, Elsewhere, Login, credential_of
from truetick_server.observing.metrics import CONTENT_TYPE
from truetick_server.observing.reports import listing_of
from truetick_server.observing.stats import TICKS_KEPT

if TYPE_CHECKING:
    from truetick_server.server import Server

_PAGES = ("/healthz", "/readyz", "/metrics", "/stats", "/rooms")
_GUARDED_PAGES = ("/stats", "/rooms")  # They hold rooms' names.


class Entry(NamedTuple):
    room: Room
    spectator: bool
    admin: bool


class Route:
    """One request. Making it raises Denied for all that can be told at once."""

    def __init__(self, server: "Server", request: Request, address: str) -> None:
        self._server, self._request = server, request
        self._path, _, query = request.path.partition("?")
        self._query = parse_qs(query, keep_blank_values=True)
        self._credential, access = credential_of(request.headers), server.access
        self._is_game = self._path in ("/", "/any") or self._path.startswith("/rooms/")
        self._room = MAIN if self._path == "/" else None
        self._listing: list[dict[str, Any]] = []
        self.login: Login | None = None  # For the login function, if it must be asked first.
        access.check_origin(request.headers)
        if self._path.startswith("/rooms/"):
            self._room = _room_name(self._path.removeprefix("/rooms/"))
        if (self._is_game or self._path in _GUARDED_PAGES) and not access.is_admin(self._credential):
            access.check_password(self._credential)
            if access.check is not None:
                self.login = Login(self._credential, self._room, "spectate" in self._query, address)

    @property
    def is_for_cluster(self) -> bool:
        about_rooms = self._is_game or self._path == "/rooms" or self._path.startswith("/admin/")
        return about_rooms and self._server.usher is not None

    async def ask_cluster(self, parser: ServerProtocol) -> None:
        """Call `answer` straight afterwards, while the room that this found is still here."""
        usher, spectator = self._server.usher, "spectate" in self._query
        assert usher is not None
        try:
            if self._path == "/rooms":
                self._listing = await usher.listing()
            elif not self._is_game:
                await usher.find(self._admin_request()[0], create=False)
            elif parser.accept(self._request).status_code != HTTPStatus.SWITCHING_PROTOCOLS:
                return
            elif self._room is None:
                self._room = await usher.find_any(
                    spectator=spectator, sent_to=self._query.get("node", [None])[-1]
                )
            else:
                await usher.find(self._room, create=not spectator and "back" not in self._query)
        except Elsewhere as elsewhere:
            base, _, node = elsewhere.place.partition("?")
            kept = [
                part
                for part in self._request.path.partition("?")[2].split("&")
                if part and part[:5] != "node="
            ]
            elsewhere.location = quote(
                f"{base and base + self._path}?{'&'.join([*kept, node])}", safe="%/:?&=[]"
            )
            raise

    def answer(self, parser: ServerProtocol) -> tuple[Response, Entry | None]:
        if self._is_game:
            if (response := parser.accept(self._request)).status_code != HTTPStatus.SWITCHING_PROTOCOLS:
                return response, None
            rooms, spectator = self._server.rooms, "spectate" in self._query
            if not self._server.ticker.running:
                raise Denied(HTTPStatus.SERVICE_UNAVAILABLE, "stopping", "the server is stopping")
            if len(self._server.connections) > self._server.limits.connections_max:
                raise Denied(HTTPStatus.SERVICE_UNAVAILABLE, "server_full", "the server is full")
            if "back" in self._query and self._room not in rooms:
                raise Denied(HTTPStatus.GONE, "no_room", "the room has closed")
            room = (rooms.to_watch if spectator else rooms.to_join)(self._room)
            if self._server.usher:
                response.headers["Truetick-Places"] = self._server.usher.member.places()
            return response, Entry(room, spectator, self._server.access.is_admin(self._credential))
        if self._path.startswith("/admin/"):
            return _typed(parser, self._admin()), None
        if self._path not in _PAGES:
            raise Denied(HTTPStatus.NOT_FOUND, "no_page", "no such page")
        self._allow("GET", "HEAD")
        response = self._page(parser)
        if self._request.method == "HEAD":
            response.body = b""
        return response, None

    def _allow(self, *methods: str) -> None:
        if self._request.method not in methods:
            raise Denied(HTTPStatus.METHOD_NOT_ALLOWED, "bad_request", f"use {' or '.join(methods)}")

    def _page(self, parser: ServerProtocol) -> Response:
        server = self._server
        if self._path == "/healthz":
            healthy = server.is_ticking()
            status = HTTPStatus.OK if healthy else HTTPStatus.SERVICE_UNAVAILABLE
            return parser.reject(status, "ok\n" if healthy else "not ticking\n")
        if self._path == "/readyz":
            ready = server.is_ticking() and not (server.usher and server.usher.member.draining)
            return parser.reject(
                HTTPStatus.OK if ready else HTTPStatus.SERVICE_UNAVAILABLE, "ok\n" if ready else "stopping\n"
            )
        if self._path == "/metrics":
            return _typed(parser, server.metrics.text(), CONTENT_TYPE)
        if self._path == "/rooms":
            return _typed(
                parser, {"rooms": self._listing or [listing_of(room) for room in server.rooms.values()]}
            )
        ticks = self._query.get("ticks", [str(TICKS_KEPT)])[0]
        if not (ticks.isascii() and ticks.isdigit() and len(ticks) < 10):
            raise Denied(HTTPStatus.BAD_REQUEST, "bad_request", "ticks must be a whole number")
        return _typed(parser, server.report(int(ticks)))

    def _admin_request(self) -> tuple[str, str]:
        """The room and the action."""
        server = self._server
        if server.access.admin_token is None:
            raise Denied(
                HTTPStatus.FORBIDDEN, "admin", "admin actions are off: the server has no --admin-token"
            )
        if not server.access.is_admin(self._credential):
            raise Denied(HTTPStatus.UNAUTHORIZED, "admin", "wrong admin token")
        name, _, action = self._path.removeprefix("/admin/rooms/").partition("/")
        if action not in admin.ACTIONS:
            raise Denied(HTTPStatus.NOT_FOUND, "no_page", "no such action")
        self._allow("POST")
        return _room_name(name), action

    def _admin(self) -> dict[str, Any]:
        name, action = self._admin_request()
        try:
            return admin.act(self._server.rooms.to_watch(name), action, self._query.get("value", [None])[0])
        except TruetickError as error:
            raise Denied(HTTPStatus.BAD_REQUEST, "bad_request", str(error)) from None


def _room_name(quoted: str) -> str:
    try:
        return check_room(unquote(quoted))
    except TruetickError as error:
        raise Denied(HTTPStatus.BAD_REQUEST, "bad_request", str(error)) from None


def refusal(parser: ServerProtocol, denied: Denied) -> Response:
    response = parser.reject(denied.status, f"{denied}\n")
    if denied.status == HTTPStatus.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = "Bearer"
    elif isinstance(denied, Elsewhere):
        response.headers.update({"Location": denied.location, "Truetick-Places": denied.place})
    elif denied.status == HTTPStatus.METHOD_NOT_ALLOWED:
        response.headers["Allow"] = str(denied).removeprefix("use ").replace(" or", ",")
    return response


def _typed(parser: ServerProtocol, body: str | dict[str, Any], kind: str = "application/json") -> Response:
    response = parser.reject(HTTPStatus.OK, body if isinstance(body, str) else json.dumps(body) + "\n")
    del response.headers["Content-Type"]
    response.headers["Content-Type"] = kind
    return response
