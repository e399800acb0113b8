"""What each path on the server's one port answers."""

import hmac
import json
from http import HTTPStatus
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs

from websockets.http11 import Request, Response
from websockets.server import ServerProtocol

from truetick.errors import TruetickError
from truetick_server import admin
from truetick_server.stats import TICKS_KEPT

if TYPE_CHECKING:
    from truetick_server.server import Server


def answer(server: "Server", parser: ServerProtocol, request: Request) -> tuple[Response, bool]:
    """The response, and whether the client asks to spectate."""
    path, _, query_text = request.path.partition("?")
    query = parse_qs(query_text, keep_blank_values=True)
    if path in ("/", f"/rooms/{server.room.name}"):
        return parser.accept(request), "spectate" in query
    if path.startswith("/admin/"):
        response = _admin(server, parser, request, path, query.get("value", [None])[0])
    elif path not in ("/healthz", "/stats"):
        what = "room" if path.startswith("/rooms/") else "page"
        response = parser.reject(HTTPStatus.NOT_FOUND, f"no such {what}\n")
    elif request.method not in ("GET", "HEAD"):
        response = parser.reject(HTTPStatus.METHOD_NOT_ALLOWED, "use GET\n")
        response.headers["Allow"] = "GET, HEAD"
    elif path == "/healthz":
        healthy = server.is_ticking()
        status = HTTPStatus.OK if healthy else HTTPStatus.SERVICE_UNAVAILABLE
        response = parser.reject(status, "ok\n" if healthy else "not ticking\n")
    else:
        response = _stats(server, parser, query.get("ticks", [str(TICKS_KEPT)])[0])
    if request.method == "HEAD":
        response.body = b""
    return response, False


def _stats(server: "Server", parser: ServerProtocol, ticks: str) -> Response:
    if not (ticks.isascii() and ticks.isdigit() and len(ticks) < 10):
        return parser.reject(HTTPStatus.BAD_REQUEST, "ticks must be a whole number\n")
    return _json(parser, server.report(int(ticks)))


def _admin(
    server: "Server", parser: ServerProtocol, request: Request, path: str, value: str | None
) -> Response:
    if server.admin_token is None:
        return parser.reject(HTTPStatus.FORBIDDEN, "admin actions are off: the server has no --admin-token\n")
    given = ",".join(request.headers.get_all("Authorization")).encode(errors="replace")
    if not hmac.compare_digest(given, f"Bearer {server.admin_token}".encode()):
        response = parser.reject(HTTPStatus.UNAUTHORIZED, "wrong admin token\n")
        response.headers["WWW-Authenticate"] = "Bearer"
        return response
    room, _, action = path.removeprefix("/admin/rooms/").partition("/")
    if room != server.room.name or action not in admin.ACTIONS:
        return parser.reject(
            HTTPStatus.NOT_FOUND, f"no such {'action' if room == server.room.name else 'room'}\n"
        )
    if request.method != "POST":
        response = parser.reject(HTTPStatus.METHOD_NOT_ALLOWED, "use POST\n")
        response.headers["Allow"] = "POST"
        return response
    try:
        return _json(parser, admin.act(server.room, action, value))
    except TruetickError as error:
        return parser.reject(HTTPStatus.BAD_REQUEST, f"{error}\n")


def _json(parser: ServerProtocol, body: dict[str, Any]) -> Response:
    response = parser.reject(HTTPStatus.OK, json.dumps(body) + "\n")
    del response.headers["Content-Type"]
    response.headers["Content-Type"] = "application/json"
    return response
