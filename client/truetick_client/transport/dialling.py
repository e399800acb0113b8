"""Opens a connection to a server, or asks it one thing, and says plainly why not.

No proxy is used, and only a cluster's node, which has the password already, can send us to another host.
"""

import asyncio
import json
import ssl
import time
from contextlib import closing
from functools import partial
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidMessage, InvalidStatus, WebSocketException

from truetick.errors import TruetickError
from truetick.protocol.client.endings import Disconnected, Dropped, RoomParked
from truetick.protocol.client.events import Dial
from truetick.protocol.lobby import TOO_MANY_CODES_TEXT, WRONG_CODE_TEXT
from truetick.protocol.messages import PARKED_TEXT, SERVER_MESSAGE_BYTES_MAX
from truetick.windows import is_hang_up, keep_hang_ups_out_of_the_log, reason_of
from truetick_client.transport.address import Target
from truetick_client.transport.identity import Identity
from truetick_client.transport.localhost import LOCALHOST, connect_to_localhost, dial_localhost
from truetick_client.transport.progress import WatchedConnection

REQUEST_SECONDS_MAX = 10
ANSWER_BYTES_MAX = 2**22
MESSAGES_QUEUED_MAX = 4
REDIRECTS_MAX = 4
DEAD_NODE_SECONDS_MAX = 4  # For a cluster to find that a node has died, and stop sending us there.
_DEAD_NODE_WAIT_SECONDS = 0.5
_PLACES_HEADER = "Truetick-Places"
_NO_SUCH_PAGE = "no such page"  # What a server says of a path that it does not know.
_REFUSAL_BYTES_SHOWN = 200
_WORTH_TRYING_AGAIN = (
    HTTPStatus.TEMPORARY_REDIRECT,
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)


class _Connect(connect):
    """websockets' `connect`, but it raises for a redirect, so that we decide whether to follow."""

    def process_redirect(self, exc: Exception) -> Exception | str:
        return exc


async def dial(target: Target, order: Dial, identity: Identity | None = None) -> WatchedConnection:
    """Do as the machine has asked. Raises Dropped if it may be worth trying again, or else Disconnected."""
    if order.place is not None:
        try:
            target = _sent_to(target, order.place)
        except TruetickError as error:  # One bad place is no reason not to try the others.
            raise Dropped(str(error)) from None
    first_target = target
    give_up_at = time.monotonic() + DEAD_NODE_SECONDS_MAX
    redirects_left = REDIRECTS_MAX
    while True:
        try:
            return await _connect_as(identity, target, order)
        except (OSError, ValueError, WebSocketException) as error:
            # One who is reconnecting has the machine to try again. A newcomer has only this dial.
            was_sent_on = order.room is None and target is not first_target
            if was_sent_on and _is_dead(error) and time.monotonic() < give_up_at:
                await asyncio.sleep(_DEAD_NODE_WAIT_SECONDS)
                target = first_target
                redirects_left = REDIRECTS_MAX
                continue
            redirected = _redirected(target, error)
            if redirected is None or not redirects_left:
                failure = _failure(error, target, order.seconds_max)
                if isinstance(error, InvalidStatus):
                    failure._refusal = (error.response.status_code, _first_line(bytes(error.response.body)))
                raise failure from None
        target = redirected
        redirects_left -= 1


async def _connect_as(identity: Identity | None, target: Target, order: Dial) -> WatchedConnection:
    """A key is made for one server. If the server says that it has another id, dial once more."""
    if identity is None:
        return await _connect(target, order, {})
    try:
        return await _connect(target, order, identity.headers)
    except InvalidStatus as error:
        if not identity.learn_from(error.response.headers):
            raise
    return await _connect(target, order, identity.headers)


async def _connect(target: Target, order: Dial, headers: dict[str, str]) -> WatchedConnection:
    url = target.url
    if order.room is not None:  # Say that we are coming back, so that a closed room is not opened anew.
        url += "&back" if "?" in url else "?back"
        if order.seen_tick is not None:
            url += f"&seen={order.seen_tick}"
    keep_hang_ups_out_of_the_log()
    connect_to = partial(
        _Connect,
        url,
        additional_headers=target.headers | headers,
        compression=None,
        proxy=None,
        ping_interval=None,
        open_timeout=None,
        max_size=SERVER_MESSAGE_BYTES_MAX,
        max_queue=MESSAGES_QUEUED_MAX,
        create_connection=WatchedConnection,
    )
    async with asyncio.timeout(order.seconds_max):
        if urlsplit(url).hostname == LOCALHOST:
            connection = await dial_localhost(lambda address: connect_to(host=address))
        else:
            connection = await connect_to()
    assert isinstance(connection, WatchedConnection)
    return connection


def _is_dead(error: Exception) -> bool:
    """Whether the error is what a node that has been killed gives, directly or through a proxy."""
    if isinstance(error, InvalidStatus):
        return error.response.status_code == HTTPStatus.BAD_GATEWAY
    return isinstance(error, InvalidMessage | OSError) and not isinstance(error, ssl.SSLError)


def _redirected(target: Target, error: Exception) -> Target | None:
    """Where to dial instead, if the error is a redirect that we follow."""
    if not isinstance(error, InvalidStatus):
        return None
    status = error.response.status_code
    places = error.response.headers.get_all(_PLACES_HEADER)
    if status == HTTPStatus.TEMPORARY_REDIRECT and places:
        return _sent_to(target, places[0])
    if status in (HTTPStatus.MOVED_PERMANENTLY, HTTPStatus.PERMANENT_REDIRECT):
        # A proxy that serves us under /game/ answers /game so. We never go by its `Location`.
        return target.with_slash()
    return None


def _failure(error: Exception, target: Target, seconds_max: float) -> Disconnected:
    may_pass = True
    if isinstance(error, TimeoutError):
        cause = f"no answer in {seconds_max:.0f} seconds"
    elif isinstance(error, InvalidStatus):
        may_pass = error.response.status_code in _WORTH_TRYING_AGAIN
        body = bytes(error.response.body)
        line = _first_line(body)
        if line.startswith((WRONG_CODE_TEXT, TOO_MANY_CODES_TEXT)):
            return Dropped(line) if may_pass else Disconnected(line)
        cause = _refusal(error.response.status_code, body)
        if target.is_for_lobby and cause.startswith(_NO_SUCH_PAGE):
            cause = "the server's truetick is too old for private rooms, codes and rooms' settings"
    elif isinstance(error, InvalidMessage):
        cause = f"it hung up, or is not a truetick server. {_tls_advice(target)}"
    elif isinstance(error, OSError):
        may_pass = not isinstance(error, ssl.SSLCertVerificationError)
        cause = _explain(error, target)
    else:
        may_pass = False
        cause = f"it is not a truetick server ({error})"
    reason = f"cannot connect to {target.url}: {cause}"
    if may_pass and PARKED_TEXT in cause:
        return RoomParked(reason)
    return Dropped(reason) if may_pass else Disconnected(reason)


def places_told(connection: ClientConnection) -> str:
    """In a cluster: the node that this connection leads to, and then others that would send us there."""
    if connection.response is None:
        return ""
    return " ".join(connection.response.headers.get_all(_PLACES_HEADER))


def _sent_to(target: Target, place: str) -> Target:
    try:
        return target.sent_to(place)
    except ValueError:
        raise Disconnected(f"{target.url} sends us on to something that is not an address") from None


def request(target: Target, method: str, path: str, redirects_left: int = REDIRECTS_MAX) -> Any:
    """Make one HTTP request of the server, and return the JSON that it answers. Its shape is not checked."""
    parts = urlsplit(target.url)
    connection_type = HTTPSConnection if parts.scheme == "wss" else HTTPConnection
    whole_path = target.base + path
    if parts.query:
        whole_path += ("&" if "?" in path else "?") + parts.query
    try:
        with closing(connection_type(parts.netloc, timeout=REQUEST_SECONDS_MAX)) as connection:
            if parts.hostname == LOCALHOST:
                connect_to_localhost(connection)
            connection.request(method, whole_path, headers=target.headers)
            response = connection.getresponse()
            body = response.read(ANSWER_BYTES_MAX)
        if response.status == HTTPStatus.OK:
            return json.loads(body)
    except OSError as error:
        raise TruetickError(f"cannot reach {target.url}: {_explain(error, target)}") from None
    except (HTTPException, RecursionError, ValueError):
        raise TruetickError(f"{target.url} is not a truetick server") from None
    place = response.getheader(_PLACES_HEADER)
    if response.status == HTTPStatus.TEMPORARY_REDIRECT and place and redirects_left:
        return request(_sent_to(target, place), method, path, redirects_left - 1)
    raise TruetickError(_refusal(response.status, body))


def _refusal(status: int, body: bytes) -> str:
    """Our own server gives its reason in one line. A proxy's page of HTML is not worth showing."""
    first_line = _first_line(body)
    if not first_line or first_line.startswith("<"):
        return f"it answered HTTP {status}"
    return f"{first_line} (HTTP {status})"


def _first_line(body: bytes) -> str:
    return body[:_REFUSAL_BYTES_SHOWN].decode(errors="replace").partition("\n")[0].strip()


def _tls_advice(target: Target) -> str:
    if target.url.startswith("wss"):
        return "If it has no TLS, write ws://"
    return "If it has TLS, write wss://"


def _explain(error: OSError, target: Target) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted: {error.verify_message}. SSL_CERT_FILE names one to trust"
    if is_hang_up(error) and not isinstance(error, ConnectionRefusedError):
        return f"it hung up. {_tls_advice(target)}"
    if isinstance(error, ssl.SSLError):
        return "TLS failed. If the server has none, write ws://"
    # With several addresses to try, asyncio joins their errors into one that has no number.
    if isinstance(error, ConnectionRefusedError) or "Connect call failed" in str(error):
        return "connection refused. Is the server running?"
    return reason_of(error)
