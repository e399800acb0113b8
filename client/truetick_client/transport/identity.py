"""What a client that has a profile tells one server of itself, each time that it dials."""

from urllib.parse import urlsplit

from websockets.datastructures import Headers

from truetick.protocol.keys import ASK_FOR_ID, KEY_HEADER, SERVER_HEADER, SERVER_ID, make_key


class Identity:
    """Asks for the server's id, and from then on gives the profile's key for that server."""

    def __init__(self, secret: bytes, first_url: str) -> None:
        """A cluster may send us on to other hosts. The key goes by the first, so that all see one account."""
        self._secret = secret
        self._server_id: str | None = None
        self._host = ""
        parts = urlsplit(first_url)
        if parts.scheme == "wss":
            self._host = _one_spelling(parts.hostname or "")

    @property
    def headers(self) -> dict[str, str]:
        if self._server_id is None:
            return {KEY_HEADER: ASK_FOR_ID}
        return {KEY_HEADER: make_key(self._secret, self._server_id, self._host)}

    def learn_from(self, refusal: Headers) -> bool:
        """Take the server's id from its answer. Return whether that is news, and so worth dialling again."""
        server_id = ",".join(refusal.get_all(SERVER_HEADER))
        if server_id == self._server_id or not SERVER_ID.fullmatch(server_id):
            return False
        self._server_id = server_id
        return True


def _one_spelling(host: str) -> str:
    """A host is the same with a dot at its end, and in the ASCII form of a name in another script."""
    try:
        return host.removesuffix(".").encode("idna").decode()
    except UnicodeError:  # It is no host's name, which dialling will say.
        return host
