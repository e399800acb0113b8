"""Turns whatever somebody types for a server into a WebSocket URL."""

from urllib.parse import urlsplit

from truetick.errors import TruetickError

DEFAULT_PORT = 8765
_SCHEMES = {"ws": "ws", "http": "ws", "wss": "wss", "https": "wss"}


def websocket_url(address: str, *, spectate: bool = False) -> str:
    """`localhost`, `host:port`, `http://...` and `ws://...` all name a server."""
    text = address.strip()
    bare = "://" not in text
    try:
        parts = urlsplit(f"ws://{text}" if bare else text)
        port = parts.port
        if parts.scheme not in _SCHEMES or not parts.hostname or parts.username or " " in parts.hostname:
            raise ValueError
    except ValueError:
        raise TruetickError(
            f"{address!r} is not a server's address. Write HOST, HOST:PORT or ws://..."
        ) from None
    place = f"{parts.netloc.rstrip(':')}:{DEFAULT_PORT}" if bare and port is None else parts.netloc
    query = "&".join(filter(None, [parts.query, "spectate" * spectate]))
    return f"{_SCHEMES[parts.scheme]}://{place}{parts.path or '/'}{'?' * bool(query)}{query}"
