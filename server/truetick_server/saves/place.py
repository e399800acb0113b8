"""Reads `--saves`: a SQLite file, or a PostgreSQL database, in the ways that people write them.

The text may hold a password, so no message here repeats any of it but a URL's scheme.
"""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

from truetick.text import without_quotes
from truetick_server.saves.values import SavesError

DEFAULT_SAVES = "saves.sqlite"
URL_EXAMPLE = "postgresql://USER:PASSWORD@HOST:5432/DATABASE"

# Hosting services hand out `postgres://`, SQLAlchemy adds a driver's name, and Java puts `jdbc:` in front.
_POSTGRES_URL = re.compile(r"(?:jdbc:)?(?:postgres(?:ql)?|pgsql|psql)(?:\+\w+)?://(.*)", re.I | re.S)
_POSTGRES_KEYWORDS = re.compile(r"(?:^|[\s;])(?:host|hostaddr|dbname|user|password|service)\s*=", re.I)
# As in SQLAlchemy, a relative path follows three slashes, and so an absolute one has four.
_SQLITE_URL = re.compile(r"sqlite3?:(?:///?)?(.*)", re.I | re.S)
_FILE_URL = re.compile(r"file:(?://)?(?:/(?=[A-Za-z]:))?(.*)", re.I | re.S)
_OTHER_URL = re.compile(r"([A-Za-z][A-Za-z0-9+]{1,20})://")
_MISTYPED_URL = re.compile(
    r"^postgres(?:ql)?(?::|//)|://|(?<!^[A-Za-z]):.*@|^[\w.-]+:\d+(?:/|$)", re.I | re.S
)
_QUERY = re.compile(r"\?[a-z_]+=")
_HOST = r"(?:\[[\w:.%]+\]|[\w.%-]*)(?::\d{1,5})?"
_HOSTS_AND_DATABASE = re.compile(rf"{_HOST}(?:,{_HOST})*(?:/[^:]*)?")
_LONE_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


@dataclass(frozen=True)
class SqliteFile:
    """The saves are in this file."""

    path: Path  # Absolute, so that it holds even if the game changes the working folder.


@dataclass(frozen=True)
class PostgresAddress:
    """The saves are in this database."""

    conninfo: str = field(repr=False)  # As libpq reads it. It may hold a password.


Place = SqliteFile | PostgresAddress


def parse_place(typed: str) -> Place:
    text = without_quotes(typed)
    if match := _POSTGRES_URL.fullmatch(text):
        return PostgresAddress(_clean_url(match[1]))
    if _POSTGRES_KEYWORDS.search(text):
        return PostgresAddress(text)
    if match := _SQLITE_URL.fullmatch(text):
        return _file(match[1])
    if match := _FILE_URL.fullmatch(text):
        return _file(unquote(match[1]))
    if match := _OTHER_URL.match(text):
        raise SavesError(f"--saves takes a SQLite file or a postgresql:// URL, not {match[1]}://")
    if _MISTYPED_URL.search(text):
        raise unreadable_url()
    return _file(text)


def unreadable_url() -> SavesError:
    return SavesError(f"--saves is neither a file's name nor a URL that can be read. Write {URL_EXAMPLE}")


def _file(text: str) -> SqliteFile:
    if text in ("", ":memory:") or "\0" in text:
        raise SavesError(f"--saves needs the name of a file, such as {DEFAULT_SAVES}")
    return SqliteFile(Path(os.path.realpath(os.path.expanduser(text))))


def _clean_url(after_scheme: str) -> str:
    """Escape the user and the password.

    People paste passwords that have `@`, `/` or `#` in them. libpq would take a part of one for the host, and
    then print that part in its error.
    """
    query_match = _QUERY.search(after_scheme)
    query_start = query_match.start() if query_match else len(after_scheme)
    login, at_sign, address = after_scheme[:query_start].rpartition("@")
    if not _HOSTS_AND_DATABASE.fullmatch(address):
        raise unreadable_url()
    user, colon, password = login.partition(":")
    query = after_scheme[query_start:].replace("@", "%40")
    if query and "/" not in address:
        address += "/"
    return f"postgresql://{_escaped(user)}{colon}{_escaped(password)}{at_sign}{address}{query}"


def _escaped(text: str) -> str:
    """What is escaped already stays as it is."""
    return quote(_LONE_PERCENT.sub("%25", text), safe="%", errors="surrogateescape")
