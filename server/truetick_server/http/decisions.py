"""What can come of a request: a page, or entry to a room."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from websockets.http11 import Request

from truetick.protocol.keys import SERVER_HEADER
from truetick.protocol.server.admission import Admission
from truetick_server.denied import Denied, Elsewhere
from truetick_server.hosting.room import HostedRoom
from truetick_server.http.keys import NeedsKey

PLACES_HEADER = "Truetick-Places"


@dataclass(frozen=True)
class Page:
    """An answer, after which the connection closes. It is plain text unless the headers say otherwise."""

    body: str
    status: HTTPStatus = HTTPStatus.OK
    headers: Mapping[str, str] = field(default_factory=dict)
    head_only: bool = False  # The request was a HEAD.


@dataclass(frozen=True)
class Entry:
    """The connection is to open, with those headers, and go to that room."""

    room: HostedRoom
    admission: Admission
    headers: Mapping[str, str]


class WrongMethod(Denied):
    """The path exists, but not for the request's method."""

    def __init__(self, allowed: tuple[str, ...]) -> None:
        super().__init__(HTTPStatus.METHOD_NOT_ALLOWED, "bad_request", f"use {' or '.join(allowed)}")
        self.allowed = allowed


def bad_request(text: str) -> Denied:
    return Denied(HTTPStatus.BAD_REQUEST, "bad_request", text)


def json_page(body: dict[str, Any]) -> Page:
    return Page(json.dumps(body) + "\n", headers={"Content-Type": "application/json"})


def refusal(denied: Denied, request: Request) -> Page:
    headers = {}
    if isinstance(denied, Elsewhere):
        headers["Location"] = _same_request_at(denied.place, request)
        headers[PLACES_HEADER] = denied.place
    elif isinstance(denied, WrongMethod):
        headers["Allow"] = ", ".join(denied.allowed)
    elif denied.status == HTTPStatus.UNAUTHORIZED:
        headers["WWW-Authenticate"] = "Bearer"
    if isinstance(denied, NeedsKey):
        headers[SERVER_HEADER] = denied.server_id
    return Page(f"{denied}\n", denied.status, headers)


def _same_request_at(place: str, request: Request) -> str:
    """Behind a proxy a node has no address of its own, so only the query changes."""
    address, _, node = place.partition("?")
    path, _, query = request.path.partition("?")
    kept = [part for part in query.split("&") if part and not part.startswith("node=")]
    base = address + path if address else ""
    return quote(f"{base}?{'&'.join([*kept, node])}", safe="%/:?&=[]")
