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
from typing import cast
from urllib.parse import unquote

from websockets.datastructures import Headers

from truetick.errors import TruetickError
from truetick.loading.rules import import_file, loading
from truetick.names import check_name
from truetick.protocol.server.accounts import ID_CHARACTERS_MAX, Account, login_id
from truetick.protocol.server.admission import Admission
from truetick_server.denied import Denied

log = logging.getLogger("truetick")

_ADDRESS_CHARACTERS_MAX = 45  # The longest way to write an IPv6 address.
_WITH_PORT = re.compile(r"\[(?P<bracketed>[^\]]+)\](:\d+)?|(?P<plain>[^:]+):\d+")
# A scheme, and then a host with perhaps a port. An IPv6 address stands in brackets.
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://([^/\s\[]+|\[[0-9a-f:]+\](:\d+)?)/?")


@dataclass(frozen=True)
class Login:
    """What the function of `--auth` is given."""

    credential: str = field(repr=False)  # The client's --password, or "".
    room: str | None  # None for listing the rooms, or for joining any.
    spectator: bool
    address: str


@dataclass(frozen=True, kw_only=True)
class Access:
    """The operator's rules for who may come in. Each check raises Denied, and none logs a secret."""

    password: str | None = field(default=None, repr=False)
    admin_token: str | None = field(default=None, repr=False)
    check: Callable[[Login], Awaitable[object]] | None = None  # The function of `--auth`.
    origins: tuple[str, ...] = ()
    behind_proxy: bool = False

    @property
    def is_guarded(self) -> bool:
        return self.password is not None or self.check is not None

    def is_admin(self, credential: str) -> bool:
        return self.admin_token is not None and _same(credential, self.admin_token)

    def check_admin(self, credential: str) -> None:
        if self.admin_token is None:
            raise Denied(
                HTTPStatus.FORBIDDEN, "admin", "admin actions are off: the server has no --admin-token"
            )
        if not self.is_admin(credential):
            raise Denied(HTTPStatus.UNAUTHORIZED, "admin", "wrong admin token")

    def check_origin(self, headers: Headers) -> None:
        """A browser always sends one, and would otherwise let any page reach a server on loopback."""
        own_hosts = [value.lower() for value in headers.get_all("Host")]
        for origin in headers.get_all("Origin"):
            if self.origins:
                is_allowed = "*" in self.origins or origin.lower() in self.origins
            else:
                is_allowed = own_hosts == [origin.partition("://")[2].lower()]
            if not is_allowed:
                raise Denied(HTTPStatus.FORBIDDEN, "origin", "this origin is not allowed: see serve --origin")

    def address(self, headers: Headers, proxy_address: str) -> str:
        """Behind a proxy: the last address in its header. A client can make up those before it."""
        forwarded = ",".join(headers.get_all("X-Forwarded-For"))
        last = forwarded.rpartition(",")[2].strip()
        with_port = _WITH_PORT.fullmatch(last)
        if with_port:  # Each connection has another port, so with it no limit by address would ever apply.
            last = with_port["bracketed"] or with_port["plain"]
        return last[:_ADDRESS_CHARACTERS_MAX] or proxy_address

    def check_password(self, credential: str) -> None:
        if self.password is not None and not _same(credential, self.password):
            text = "wrong password" if credential else "this server needs a password: give --password"
            raise Denied(HTTPStatus.UNAUTHORIZED, "password", text)

    async def log_in(self, login: Login, seconds_max: float) -> Admission | None:
        """Ask the login function, if any. Return who it says they are, or None if it only lets them in."""
        if self.check is None:
            return None
        try:
            answer = await asyncio.wait_for(self.check(login), seconds_max)
        except Exception as error:
            # Only the place is logged, since the error's message may quote the credential.
            place = traceback.extract_tb(error.__traceback__)[-1]
            message = "the --auth function failed with %s, at %s:%s"
            log.error(message, type(error).__name__, place.filename, place.lineno)
            text = "the login service is not answering"
            raise Denied(HTTPStatus.SERVICE_UNAVAILABLE, "login_failed", text) from None
        if answer is True:
            return None
        try:
            if isinstance(answer, Account):
                return _admit_account(answer)
            name = "" if answer is None or answer is False else check_name(answer)
        except TruetickError as error:
            if isinstance(answer, Account | str):
                what = "name" if isinstance(answer, str) else "Account"
                log.error("the --auth function gave a bad %s: %s", what, error)
            else:
                message = "the --auth function must return True, None, a name or an Account, not %s"
                log.error(message, type(answer).__name__)
            text = "the login service is at fault"
            raise Denied(HTTPStatus.INTERNAL_SERVER_ERROR, "login_failed", text) from None
        if not name:
            raise Denied(HTTPStatus.UNAUTHORIZED, "login", "the login was refused")
        # The id is the name exactly as it was spelt, since two spellings may be tidied into one name.
        return Admission(login=name, account=Account(login_id(cast(str, answer)), name), many_seats=True)


def _admit_account(account: Account) -> Admission:
    """Raises TruetickError if it is not a good one. The message never has the id, since it is logged."""
    name = check_name(account.name)
    if account.guest:
        return Admission(login=name)
    given: object = account.id
    if type(given) is int:  # Most tables of users are numbered.
        given = str(given)
    if not (isinstance(given, str) and 0 < len(given) <= ID_CHARACTERS_MAX and given.isprintable()):
        raise TruetickError(f"an id is a whole number, or 1 to {ID_CHARACTERS_MAX} printable characters")
    return Admission(login=name, account=Account(login_id(given), name))


def credential_of(headers: Headers) -> str:
    """From `Authorization: Bearer`, with percent-escapes for what a header cannot hold."""
    scheme, _, value = ",".join(headers.get_all("Authorization")).partition(" ")
    if scheme.lower() != "bearer":
        return ""
    return unquote(value.strip())


def _same(given: str, secret: str) -> bool:
    """Compare in constant time. Hashing both first keeps the secret's length from showing too."""
    return hmac.compare_digest(_hashed(given), _hashed(secret))


def _hashed(text: str) -> bytes:
    return hashlib.sha256(unicodedata.normalize("NFC", text).encode(errors="replace")).digest()


def load_check(place: str) -> Callable[[Login], Awaitable[object]]:
    """Import the function that `--auth` names."""
    source, _, name = place.rpartition(":")
    if not source or not name.isidentifier():
        raise TruetickError(f"--auth takes FILE.py:FUNCTION or MODULE:FUNCTION, not {place!r}")
    is_file = source.endswith(".py")
    if is_file and not Path(source).is_file():
        raise TruetickError(f"--auth: there is no file {source}")
    with loading(source):
        module = import_file(Path(source).resolve()) if is_file else importlib.import_module(source)
    function = getattr(module, name, None)
    if not inspect.iscoroutinefunction(function):
        raise TruetickError(
            f"--auth: {source} must have `async def {name}(login)`, so that no tick waits for it"
        )
    return function


def clean_origin(origin: str) -> str:
    """Return it as a browser would send it: in lower case, with no slash and no default port."""
    if origin != "*" and not _ORIGIN.fullmatch(origin.lower()):
        raise TruetickError(f"--origin takes the like of https://example.com, or *, not {origin!r}")
    origin = origin.lower().rstrip("/")
    if origin.startswith("http://"):
        return origin.removesuffix(":80")
    if origin.startswith("https://"):
        return origin.removesuffix(":443")
    return origin


def tls_context(certificate: Path, key: Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")  # Or OpenSSL would wait for one to be typed.
    except OSError as error:
        cause = error.strerror
        if isinstance(error, ssl.SSLError):
            cause = "they must be PEM, belong together, and have no passphrase"
        raise TruetickError(f"cannot use --tls-cert {certificate} and its key: {cause}") from error
    return context
