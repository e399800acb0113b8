"""What SQLite and PostgreSQL have in common, so that one set of statements serves both."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple


class Unavailable(Exception):
    """The database did not do what was asked, but may later: it is down, hung, locked, full or damaged.

    If this comes from a commit, nobody knows whether the commit happened.
    """


class Result(NamedTuple):
    """What a statement gave."""

    rows: list[Any]
    changed: int  # How many rows it inserted, updated or deleted.


class Database(ABC):
    """One connection, which can be made again. Only the store's thread uses it.

    A statement names its parameters as `:name`. Values are only ever passed as parameters. What is formatted
    into a statement is the fixed pieces of SQL below, in which the two databases differ.
    """

    name: str  # For the log. It never holds a password.
    now: str  # The database's clock in seconds, which all servers thus share.
    for_update: str  # Ends a SELECT, to keep others from changing its rows until the commit.
    counter: str  # The type of a primary key that numbers the rows in the order of their insertion.
    tables: str  # A query of the names of the tables that are there.
    _begin: str
    _item: str  # The item with the index {} of the JSON list `value`.
    _each: str  # A table whose column `value` has each item of the JSON list `:rows`, and `key` its index.

    @abstractmethod
    def connect(self, *, first: bool) -> None:
        """Only the first time may it make a new file."""

    @abstractmethod
    def disconnect(self) -> None:
        """It never raises, and may be called twice."""

    @abstractmethod
    def run(self, statement: str, **parameters: object) -> Result:
        """Run a statement. Outside `transaction`, it is committed at once."""

    @abstractmethod
    def lock_for_setup(self) -> None:
        """Keep any other server from making the tables until this transaction ends."""

    @abstractmethod
    def accept(self) -> None:
        """The tables have proved to be ours, so the database may now be changed to suit us."""

    @abstractmethod
    def check_in_place(self) -> None:
        """Raise Unavailable if what is written from now on would be lost with no error."""

    @abstractmethod
    def seconds_up(self) -> float:
        """For how long other servers have been able to reach it, as far as it knows."""

    def is_nearly_full(self) -> bool:
        """Whether its disk is known to have next to no room. That of a database elsewhere cannot be seen."""
        return False

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.run(self._begin)
        try:
            yield
        except Unavailable:
            raise  # The connection is closed next, which undoes the transaction.
        except BaseException:
            self.run("ROLLBACK")
            raise
        self.run("COMMIT")

    def given(self, **types: str) -> str:
        """SQL for a table called `given` with these columns and `place`, read from the parameter `:rows`.

        One statement can thus write any number of rows. That matters here, because after each call into the
        database this thread must wait for Python's lock, which a busy tick keeps for milliseconds.
        """
        columns = []
        for index, (name, sql_type) in enumerate(types.items()):
            columns.append(f"CAST({self._item.format(index)} AS {sql_type}) AS {name}")
        return f"(SELECT {', '.join(columns)}, key AS place FROM {self._each}) AS given"


def packed(rows: Sequence[Sequence[object]]) -> str:
    """The parameter `:rows` of `Database.given`."""
    return json.dumps(rows, ensure_ascii=False)
