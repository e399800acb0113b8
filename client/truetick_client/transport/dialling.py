"""Opens a connection to a server, or asks it one thing, and says plainly why not.

No proxy is used, and no redirect is followed but that of a cluster's node, which has the password already.
"""

import json
import os
import ssl
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidMessage, InvalidStatus, WebSocketException

from truetick.errors import TruetickError
from truetick.protocol.client.machine import Disconnected, Dropped
from truetick.protocol.messages import SERVER_MESSAGE_BYTES_MAX
from truetick_client.transport.address import Target

CONNECT_SECONDS_MAX = 10
ANSWER_BYTES_MAX = 2**22
MESSAGES_QUEUED_MAX = 4
HOPS_MAX = 4
PLACES_MAX = 8
_PLACES = "Truetick-Places"
_PASSING = (307, 429, 502, 503, 504)


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception | str:
        return exc


async def dial(
    target: Target, seconds_max: float = CONNECT_SECONDS_MAX, *, back: bool = False, hops: int = HOPS_MAX
) -> ClientConnection:
    """Raises Dropped if it may be worth trying again. One who comes `back` opens no room."""
    passing, seconds = True, min(seconds_max, CONNECT_SECONDS_MAX)
    try:
        return await _Connect(
            target.url + ("&back" if "?" in target.url else "?back") * back,
            additional_headers=target.headers,
            compression=None,
            proxy=None,
            ping_interval=None,
            open_timeout=seconds,
            max_size=SERVER_MESSAGE_BYTES_MAX,
            max_queue=MESSAGES_QUEUED_MAX,
        )
    except TimeoutError:
        cause = f"no answer in {seconds:.0f} seconds"
    except InvalidStatus as error:
        if error.response.status_code == 307 and hops and (place := error.response.headers.get_all(_PLACES)):
            return await dial(_sent_to(target, place[0]), seconds_max, back=back, hops=hops - 1)
        passing = error.response.status_code in _PASSING
        cause = _refusal(error.response.status_code, bytes(error.response.body))
    except InvalidMessage:
        cause = f"it hung up, or is not a truetick server. {_tls_advice(target)}"
    except OSError as error:
        passing, cause = not isinstance(error, ssl.SSLCertVerificationError), _why(error, target)
    except (UnicodeError, ValueError, WebSocketException) as error:
        passing, cause = False, f"it is not a truetick server ({error})"
    raise (Dropped if passing else Disconnected)(f"cannot connect to {target.url}: {cause}")


def places(target: Target, socket: ClientConnection, news: str = "") -> list[Target]:
    """In a cluster: the node that this socket leads to, and then others that would send us there."""
    told = " ".join(socket.response.headers.get_all(_PLACES)) if socket.response else ""
    found = []
    for place in (news or told).split()[:PLACES_MAX]:
        with suppress(TruetickError):
            found.append(_sent_to(target, place))
    return found


def _sent_to(target: Target, place: str) -> Target:
    try:
        return target.sent_to(place)
    except ValueError:
        raise Disconnected(f"{target.url} sends us on to something that is not an address") from None


def request(target: Target, method: str, path: str, hops: int = HOPS_MAX) -> Any:
    """The JSON that the server answers."""
    parts = urlsplit(target.url)
    opening = HTTPSConnection if parts.scheme == "wss" else HTTPConnection
    try:
        with closing(opening(parts.netloc, timeout=CONNECT_SECONDS_MAX)) as connection:
            query = f"{'&' if '?' in path else '?'}{parts.query}" * bool(parts.query)
            connection.request(method, target.base + path + query, headers=target.headers)
            response = connection.getresponse()
            body = response.read(ANSWER_BYTES_MAX)
        if response.status == 307 and hops and (place := response.getheader(_PLACES)):
            return request(_sent_to(target, place), method, path, hops - 1)
        if response.status != 200:
            raise TruetickError(_refusal(response.status, body))
        return json.loads(body)
    except OSError as error:
        raise TruetickError(f"cannot reach {target.url}: {_why(error, target)}") from None
    except (HTTPException, RecursionError, ValueError):
        raise TruetickError(f"{target.url} is not a truetick server") from None


def _refusal(status: int, body: bytes) -> str:
    said = body[:200].decode(errors="replace").partition("\n")[0].strip()
    return f"it answered HTTP {status}" if not said or said.startswith("<") else f"{said} (HTTP {status})"


def _tls_advice(target: Target) -> str:
    return "If it has no TLS, write ws://" if target.url.startswith("wss") else "If it has TLS, write wss://"


def _why(error: OSError, target: Target) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted: {error.verify_message}. SSL_CERT_FILE names one to trust"
    if isinstance(error, ConnectionResetError):
        return f"it hung up. {_tls_advice(target)}"
    if isinstance(error, ssl.SSLError):
        return "TLS failed. If the server has none, write ws://"
    # With several addresses to try, asyncio joins their errors into one that has no number.
    if isinstance(error, ConnectionRefusedError) or "Connect call failed" in str(error):
        return "connection refused. Is the server running?"
    return (
        os.strerror(error.errno)
        if type(error) is OSError and error.errno
        else str(error) or type(error).__name__
    )
