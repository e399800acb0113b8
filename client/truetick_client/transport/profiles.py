"""A player's profiles: a random secret for each, kept in the user's config folder."""

import hashlib
import logging
import os
import re
import secrets
import unicodedata
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from truetick.errors import TruetickError
from truetick.names import check_name
from truetick.text import brief
from truetick.windows import when_not_in_use
from truetick_client.transport.folders import profiles_folder

log = logging.getLogger("truetick")

PROFILE_CHARACTERS_MAX = 64
DEFAULT_PROFILE = "default"  # For a player who gives no name.
_SECRET_BYTES = 32
_SECRET_FILE_BYTES_MAX = 1024


class Profile:
    """One profile, which only one running client can have at a time. Any other is a guest.

    The system frees the lock when a program dies, so the one that is started in its place has the profile.
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str) or len(name) > PROFILE_CHARACTERS_MAX:
            raise TruetickError(
                f"a profile's name is text of at most {PROFILE_CHARACTERS_MAX} characters, not {brief(name)}"
            )
        self.name = unicodedata.normalize("NFC", name.strip()) or DEFAULT_PROFILE

    @contextmanager
    def taken(self, *, holds_progress: bool = False) -> Iterator[bytes | None]:
        """Give the secret, and keep the profile while the block lasts. With None, the player is a guest.

        If the profile `holds_progress`, being a guest is a warning, which Python shows in any program.
        """
        from filelock import FileLock, Timeout  # It is slow to import, and only a player needs it.

        path = profiles_folder() / _file_name(self.name)
        secret = None
        level = logging.WARNING if holds_progress else logging.INFO
        guest = "playing as a guest, with no saved progress" if holds_progress else "playing as a guest"
        with ExitStack() as held:
            try:
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                held.enter_context(FileLock(path.with_suffix(".lock"), blocking=False, thread_local=False))
                if not path.exists():
                    _write_new_secret(path)
                secret = _read_secret(path)
            except Timeout:
                log.log(level, "%s: another running client has the profile %r", guest, self.name)
            except (OSError, NotImplementedError) as error:  # The second is a file system without locks.
                log.log(level, "%s: no profile can be kept in %s: %s", guest, path.parent, error)
            except _Damaged:
                message = "%s: %s is damaged. Restore it, or delete it to begin a new account"
                log.warning(message, guest, path)
            if secret is None:
                held.close()
            yield secret


def profile_for(name: str, profile: str | None, *, spectate: bool) -> Profile | None:
    """From the arguments of `connect`, or the flags of `play`. A spectator leaves the profile to a player."""
    if spectate:
        return None
    return Profile(check_name(name) if profile is None else profile)


class _Damaged(Exception):
    """A profile's file holds no secret. It is left as it is, since it may be all that is left of one."""


def _file_name(profile: str) -> str:
    """The digest keeps names apart on any file system. The rest is so that a person can find the file."""
    readable = re.sub(r"[^a-z0-9]+", "", profile.lower()) or "profile"
    digest = hashlib.sha256(profile.encode(errors="surrogatepass")).hexdigest()[:16]
    return f"{readable}-{digest}.secret"


def _write_new_secret(path: Path) -> None:
    """Only its user may read it. It is whole on the disk before it has its name, and so before any use."""
    unfinished = path.with_suffix(".new")
    descriptor = os.open(unfinished, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    with open(descriptor, "w", encoding="ascii") as file:
        file.write(secrets.token_hex(_SECRET_BYTES) + "\n")
        file.flush()
        os.fsync(descriptor)
    when_not_in_use(os.replace, unfinished, path)


def _read_secret(path: Path) -> bytes:
    """People carry it to another machine by way of an editor, which may add a byte order mark or spaces."""
    with path.open("rb") as file:
        data = file.read(_SECRET_FILE_BYTES_MAX)
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    try:
        secret = bytes.fromhex(data.decode(encoding))
    except ValueError:
        raise _Damaged from None
    if len(secret) != _SECRET_BYTES:
        raise _Damaged
    return secret
