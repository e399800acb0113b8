"""Part of the guard in `writes.py`: stops a hook from changing an SQLite database that is in a file.

SQLite can ask an *authorizer* about each thing that a statement would do. A connection cannot take one at the
moment when Python tells of it, so a profile function sets it just before each call of `execute`.
"""

import sys
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

# These numbers are those of SQLite's authorizer: https://sqlite.org/c3ref/c_alter_table.html
_ALLOW = 0
_DENY = 1
_SKIP = 2
# The answer that stops each action. Skipping lets the game go on to its other writes, but stops no DELETE.
_INSERT = 18
_UPDATE = 23
_DELETE = 9
_DROP_TABLE = 11
_ALTER_TABLE = 26
_SQL_WRITES = {_INSERT: _SKIP, _UPDATE: _SKIP, _DELETE: _DENY, _DROP_TABLE: _DENY, _ALTER_TABLE: _DENY}


class SqliteWatch:
    """The guard tells it of each new connection. It asks the guard about each write, and leaves reads be."""

    def __init__(self, stops: Callable[[str], bool]) -> None:
        """`stops` is told what is about to be done, and says whether a hook is doing it."""
        self.connecting_to = ""  # The database that the latest call of `sqlite3.connect` named.
        self._stops = stops
        self._databases: dict[int, str] = {}  # The file of each connection that has one, by its id.

    def watch(self, connection: object) -> None:
        name = self.connecting_to
        if name == "" or ":memory:" in name or "mode=memory" in name:
            self._databases.pop(id(connection), None)  # One that was closed may have had this id.
            return
        self._databases[id(connection)] = name
        sys.setprofile(self._profile)  # This slows the process, so it is kept for games that have a database.

    def _profile(self, _frame: FrameType, event: str, function: Any) -> None:
        if event != "c_call" or not function.__name__.startswith("execute"):
            return
        holder = function.__self__  # A connection, or a cursor of one.
        connection = getattr(holder, "connection", holder)
        name = self._databases.get(id(connection))
        if name is not None and hasattr(connection, "set_authorizer"):
            # SQLite asks only as it compiles a statement. Setting this again makes it forget those it has.
            connection.set_authorizer(partial(self._authorize, name))

    def _authorize(self, name: str, action: int, table: str, _: object, database: str, __: object) -> int:
        # Making a table writes to one of SQLite's own. It is let through, as doing it again changes nothing.
        if action not in _SQL_WRITES or table.startswith("sqlite_") or database == "temp":
            return _ALLOW
        if self._stops(f"writes to the database {name}"):
            return _SQL_WRITES[action]
        return _ALLOW
