"""Who may come in: the password or the login function, the admin token, and web pages' origins."""

import asyncio
import hashlib
import hmac
import importlib
import inspect
import logging
import re
import ssl
import traceback
import unicodedata
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from urllib.parse import unquote

from websockets.datastructures import Headers

from truetick.errors import TruetickError
from truetick.loading.rules import import_file, loading
from truetick.names import check_name

log = logging.getLogger("truetick")


class Denied(Exception):
    """An HTTP request gets this answer. `reason` is its label in the metrics."""

    def __init__(self, status: HTTPStatus, reason: str, text: str) -> None:
        super().__init__(text)
        self.status, self.reason = status, reason


class Elsewhere(Denied):
    """Another node of the cluster has the room."""

    def __init__(self, node: str, place: str) -> None:
        super().__init__(HTTPStatus.TEMPORARY_REDIRECT, "elsewhere", f"the room is on node {node}")
        self.place = self.location = place  # Without the request's own path and query, and with them.


@dataclass(frozen=True)
class Login:
    """What the function of `--auth` is given."""

    credential: str = field(repr=False)  # The client's --password, or "".
    room: str | None  # None for listing the rooms, or for joining any.
    spectator: bool
    address: str


@dataclass(frozen=True, kw_only=True)
class Access:
    password: str | None = field(default=None, repr=False)
    admin_token: str | None = field(default=None, repr=False)
    check: Callable[[Login], Awaitable[object]] | None = None
    origins: tuple[str, ...] = ()
    behind_proxy: bool = False

    @property
    def is_guarded(self) -> bool:
        return self.password is not None or self.check is not None

    def is_admin(self, credential: str) -> bool:
        return self.admin_token is not None and _same(credential, self.admin_token)

    def check_origin(self, headers: Headers) -> None:
        """A browser always sends one, and would otherwise let any page reach a server on loopback."""
        for origin in headers.get_all("Origin"):
            host = origin.partition("://")[2].lower()
            is_own = not self.origins and [host] == [value.lower() for value in headers.get_all("Host")]
            if not (is_own or "*" in self.origins or origin.lower() in self.origins):
                raise Denied(HTTPStatus.FORBIDDEN, "origin", "this origin is not allowed: see serve --origin")

    def address(self, headers: Headers, peer: str) -> str:
        """Behind a proxy, the address that the proxy added. A client can make up those before it."""
        forwarded = ",".join(headers.get_all("X-Forwarded-For")) if self.behind_proxy else ""
        return forwarded.rpartition(",")[2].strip()[:45] or peer

    def check_password(self, credential: str) -> None:
        if self.password is not None and not _same(credential, self.password):
            text = "wrong password" if credential else "this server needs a password: give --password"
            raise Denied(HTTPStatus.UNAUTHORIZED, "password", text)

    async def log_in(self, login: Login, seconds_max: float) -> str:
        """Return the name that the player must go by, or "" if they may choose."""
        assert self.check is not None
        try:
            answer = await asyncio.wait_for(self.check(login), seconds_max)
        except Exception as error:  # Not its message, which may quote the credential.
            place = traceback.extract_tb(error.__traceback__)[-1]
            log.error(
                "the --auth function failed with %s, at %s:%s",
                type(error).__name__,
                place.filename,
                place.lineno,
            )
            raise Denied(
                HTTPStatus.SERVICE_UNAVAILABLE, "login_failed", "the login service is not answering"
            ) from None
        try:
            name = "" if answer is None or isinstance(answer, bool) else check_name(answer)
        except TruetickError as error:
            log.error(
                "the --auth function must return True, None or a name, and gave a %s: %s",
                type(answer).__name__,
                error,
            )
            raise Denied(
                HTTPStatus.INTERNAL_SERVER_ERROR, "login_failed", "the login service is at fault"
            ) from None
        if answer is not True and not name:
            raise Denied(HTTPStatus.UNAUTHORIZED, "login", "the login was refused")
        return name


def credential_of(headers: Headers) -> str:
    """From `Authorization: Bearer`, with percent-escapes for what a header cannot hold."""
    scheme, _, value = ",".join(headers.get_all("Authorization")).partition(" ")
    return unquote(value.strip()) if scheme.lower() == "bearer" else ""


def _same(given: str, secret: str) -> bool:
    """In constant time, which hashing first extends to the length."""
    ours, theirs = (
        hashlib.sha256(unicodedata.normalize("NFC", text).encode(errors="replace"))
        for text in (given, secret)
    )
    return hmac.compare_digest(ours.digest(), theirs.digest())


def load_check(place: str) -> Callable[[Login], Awaitable[object]]:
    source, _, name = place.rpartition(":")
    if not source or not name.isidentifier():
        raise TruetickError(f"--auth takes FILE.py:FUNCTION or MODULE:FUNCTION, not {place!r}")
    if source.endswith(".py") and not Path(source).is_file():
        raise TruetickError(f"--auth: there is no file {source}")
    with loading(source):
        module = (
            import_file(Path(source).resolve()) if source.endswith(".py") else importlib.import_module(source)
        )
    if not inspect.iscoroutinefunction(function := getattr(module, name, None)):
        raise TruetickError(
            f"--auth: {source} must have `async def {name}(login)`, so that no tick waits for it"
        )
    return function


def clean_origin(origin: str) -> str:
    """As a browser would send it."""
    if origin != "*" and not re.fullmatch(
        r"[a-z][a-z0-9+.-]*://([^/\s\[]+|\[[0-9a-f:]+\](:\d+)?)/?", origin.lower()
    ):
        raise TruetickError(f"--origin takes the like of https://example.com, or *, not {origin!r}")
    return re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", origin.lower().rstrip("/"))


def tls_context(certificate: Path, key: Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        cause = (
            "they must be PEM, belong together, and have no passphrase"
            if isinstance(error, ssl.SSLError)
            else error.strerror
        )
        raise TruetickError(f"cannot use --tls-cert {certificate} and its key: {cause}") from error
    return context
