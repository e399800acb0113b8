"""What each path on the server's one port answers."""

import json
from http import HTTPStatus
from typing import TYPE_CHECKING
from urllib.parse import parse_qs

from websockets.http11 import Request, Response
from websockets.server import ServerProtocol

from truetick_server.stats import TICKS_KEPT

if TYPE_CHECKING:
    from truetick_server.server import Server


def answer(server: "Server", parser: ServerProtocol, request: Request) -> tuple[Response, bool]:
    """The response, and whether the client asks to spectate."""
    path, _, query_text = request.path.partition("?")
    query = parse_qs(query_text, keep_blank_values=True)
    if path in ("/", f"/rooms/{server.room.name}"):
        return parser.accept(request), "spectate" in query
    if path not in ("/healthz", "/stats"):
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
    response = parser.reject(HTTPStatus.OK, json.dumps(server.report(int(ticks))) + "\n")
    del response.headers["Content-Type"]
    response.headers["Content-Type"] = "application/json"
    return response
