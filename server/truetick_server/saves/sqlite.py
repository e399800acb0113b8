"""The saves in a SQLite file. Several servers may share one, if they are on one machine."""

import math
import os
import shutil
import sqlite3
import time
from contextlib import suppress
from pathlib import Path, PurePath

from truetick.text import printable
from truetick.windows import reason_of
from truetick_server.saves.database import Database, Result, Unavailable
from truetick_server.saves.values import SavesError

LOCK_SECONDS_MAX = 2  # Over: the file counts as unavailable, until whoever has locked it lets go.
_VERSION_MIN = (3, 33)  # The first that has UPDATE ... FROM.
_OWNER_ONLY = 0o600
_LOG_BYTES_KEPT = 8 * 2**20  # A long backup makes the write-ahead log grow. It is then cut back to this.
# Connecting again empties the write-ahead log, so even a full disk then has as much room as the log took.
_FULL_BYTES = _LOG_BYTES_KEPT
_RETRY_SECONDS = 0.02


class Sqlite(Database):
    """A transaction locks the whole file, so there is no need to lock rows."""

    now = "((julianday('now') - 2440587.5) * 86400.0)"  # That Julian day began the year 1970.
    for_update = ""
    counter = "INTEGER PRIMARY KEY"
    tables = "SELECT name FROM sqlite_master WHERE type = 'table'"
    _begin = "BEGIN IMMEDIATE"
    _item = "json_extract(value, '$[{}]')"
    _each = "json_each(:rows)"

    _connection: sqlite3.Connection
    _file: os.stat_result  # Of the file that is open.

    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < _VERSION_MIN:
            raise SavesError(f"saves need SQLite 3.33 or newer, and this Python has {sqlite3.sqlite_version}")
        self.name = printable(str(path))
        self._path = path

    def connect(self, *, first: bool) -> None:
        try:
            if first:
                self._make_file()
            self._file = self._path.stat()
            self._connection = sqlite3.connect(
                f"{uri_of(self._path)}?mode=rw",  # It must not make a new file if ours has gone.
                uri=True,
                timeout=LOCK_SECONDS_MAX,
                isolation_level=None,
            )
        except OSError as error:
            raise Unavailable(reason_of(error)) from error
        except sqlite3.DatabaseError as error:
            raise Unavailable(str(error)) from error
        tables = [name for (name,) in self.run(self.tables).rows]
        if tables and "truetick_meta" not in tables:
            raise SavesError(f"{self.name} is another program's database. Give --saves another file")

    def _make_file(self) -> None:
        """SQLite would let every user read a file that it made. Its side files get this one's mode."""
        if not self._path.parent.exists():
            self._path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            if not self._path.exists():
                os.close(os.open(self._path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, _OWNER_ONLY))
        if not self._path.is_file():
            example = printable(str(self._path / "saves.sqlite")) if self._path.is_dir() else "saves.sqlite"
            raise SavesError(f"{self.name} is not a file. Give --saves one, such as {example}")
        if self._path.stat().st_size == 1:  # SQLite would take that for an empty database, and overwrite it.
            raise Unavailable("file is not a database")

    def disconnect(self) -> None:
        if hasattr(self, "_connection"):
            with suppress(sqlite3.Error):
                self._connection.close()

    def run(self, statement: str, **parameters: object) -> Result:
        try:
            cursor = self._connection.execute(statement, parameters)
            return Result(cursor.fetchall(), cursor.rowcount)
        except (sqlite3.DataError, sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise  # These are about the statement, so trying it again would not help.
        except sqlite3.DatabaseError as error:
            raise Unavailable(self._cause_of(error)) from error

    def _cause_of(self, error: sqlite3.DatabaseError) -> str:
        """When there is no room for a side file, SQLite says only "disk I/O error"."""
        if "I/O" in str(error) and self.is_nearly_full():
            return "the disk is full"
        return str(error)

    def is_nearly_full(self) -> bool:
        try:
            return shutil.disk_usage(self._path.parent).free < _FULL_BYTES
        except OSError:
            return False

    def lock_for_setup(self) -> None:
        """The transaction has locked the file already."""

    def accept(self) -> None:
        # With a write-ahead log, somebody who reads the file for a leaderboard or a backup holds up no write.
        # SQLite does not wait for a lock when it makes this change, so two servers that start together retry.
        give_up_seconds = time.monotonic() + LOCK_SECONDS_MAX
        while True:
            try:
                self.run("PRAGMA journal_mode = WAL")
                break
            except Unavailable:
                if time.monotonic() > give_up_seconds:
                    raise
                time.sleep(_RETRY_SECONDS)
        self.run("PRAGMA synchronous = FULL")  # A result that the service has heard must survive a power cut.
        self.run(f"PRAGMA journal_size_limit = {_LOG_BYTES_KEPT}")

    def check_in_place(self) -> None:
        try:
            is_in_place = os.path.samestat(self._file, self._path.stat())
        except OSError:
            is_in_place = False
        if not is_in_place:
            raise Unavailable("the file has been moved, replaced or deleted")

    def seconds_up(self) -> float:
        return math.inf


def uri_of(path: PurePath) -> str:
    """SQLite refuses a URI that names a host, so that of a Windows share goes into the URI's path."""
    uri = path.as_uri()
    if uri.startswith("file:///"):
        return uri
    return uri.replace("file://", "file:////", 1)
