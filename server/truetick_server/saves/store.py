"""The store, as the rest of the server sees it."""

import asyncio
import json
import logging
import secrets
import threading
import time
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, Self

from truetick.text import count, printable
from truetick_server.observing.reports import SavesReport
from truetick_server.saves.database import Database
from truetick_server.saves.holds import Batch
from truetick_server.saves.jobs import Job, tell
from truetick_server.saves.place import Place, SqliteFile
from truetick_server.saves.values import Hold, Letter, Opened, Row, Saved, SavesError
from truetick_server.saves.worker import Worker

log = logging.getLogger("truetick")

CLOSE_SECONDS_MAX = 10  # Over: the server stops without the batches that it could not write.
_SERVER_ID_BYTES = 16

# NaN is not JSON. One in a single row would make a leaderboard's query fail for all of them.
_to_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode


class Store:
    """One game's saves and outbox, in SQLite or PostgreSQL. Make it with `Store.open`.

    A call only queues its work for the store's thread, and returns a future of the caller's event loop. The
    work is done in the order of the calls. While the database is away nothing fails: the futures wait.
    """

    def __init__(self, database: Database, game: str) -> None:
        self._name = database.name
        self._worker = Worker(database, game)
        self._holds = self._worker.holds
        self._outbox = self._worker.outbox
        self._ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @classmethod
    async def open(cls, place: Place, game: str, first_server_id: bytes | None = None) -> Self:
        """Raises SavesError if it cannot be used now. A store that is new keeps `first_server_id`."""
        store = cls(_database_at(place), game)
        opened: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        arguments = (first_server_id or secrets.token_bytes(_SERVER_ID_BYTES), opened, store._ended)
        threading.Thread(target=store._worker.run, args=arguments, name="truetick-saves", daemon=True).start()
        try:
            await opened
        except BaseException:
            store._worker.give_up()
            raise
        return store

    async def close(self) -> None:
        """Finish what has been asked, if that can be done in time, and let go of the database."""
        self._worker.jobs.close()
        await asyncio.wait([self._ended], timeout=CLOSE_SECONDS_MAX)
        unsaved = {job.hold for job in self._worker.undone() if job.is_write}
        self._worker.give_up()
        if unsaved:
            rooms = count(len(unsaved), "room")
            log.error("stopping without the latest progress of %s: %s did not take it", rooms, self._name)

    async def watch(self) -> None:
        """Returns when the store has closed. It raises if a bug has ended the store's thread."""
        await asyncio.shield(self._ended)

    @property
    def server_id(self) -> bytes:
        """What players' keys are made for. Every server that shares the store has the same."""
        return self._worker.server_id

    @property
    def is_up(self) -> bool:
        return self._worker.trouble is None

    def report(self) -> SavesReport:
        asked = [job.asked_seconds for job in self._worker.undone() if job.is_write]
        return SavesReport(
            is_up=self.is_up,
            outages=self._worker.outages,
            lag_seconds=time.monotonic() - min(asked) if asked else 0,
            letters_waiting=self._outbox.waiting,
            letters_set_aside=self._outbox.set_aside,
        )

    # Rooms

    def open_room(self, hold: Hold) -> asyncio.Future[Opened | None]:
        """Take the run from whichever hold had it, and answer what is stored of it, or None if this is lost.

        It waits while a live server hosts the run at a higher epoch. For a hold that is open, it only reads.
        """
        work = partial(self._holds.open, hold, asyncio.get_running_loop())
        return self._ask(work, hold=hold, is_opening=True, may_drop=True)

    def has_account(self, account_id: str) -> asyncio.Future[bool]:
        return self._ask(partial(self._holds.has_account, account_id), may_drop=True)

    def claim(self, hold: Hold, account_id: str, name: str) -> asyncio.Future[Saved | None]:
        """Answer the account's progress once it is this room's, or None if the hold is lost or closed.

        If a live room has it, that room's `on_wanted` is called until it lets go. Cancel to stop waiting.
        """
        return self._ask(partial(self._holds.claim, hold, account_id, name), hold=hold, may_drop=True)

    def write(
        self, hold: Hold, tick: int, rows: Sequence[Row], note: object = None, letters: Sequence[Letter] = ()
    ) -> asyncio.Future[bool]:
        """Write all of it and answer True, or none of it and answer False, when the hold is lost.

        Ask for a room's next write only once this one is answered, so that an outage fills no queue.
        """
        batch = Batch(
            hold=hold,
            number=hold.batches + 1,
            tick=tick,
            note=None if note is None else _to_json(note),
            changed=[(row.account_id, _to_json(row.saved)) for row in rows if row.saved is not None],
            released=[row.account_id for row in rows if row.released],
            letters=[letter._replace(run=hold.run) for letter in letters],
        )
        hold.batches = batch.number
        is_awaited = bool(batch.released or batch.letters)
        job = Job(step=self._write, argument=batch, hold=hold, is_write=True, may_linger=not is_awaited)
        self._worker.jobs.add(job)
        return job.future

    def _write(self, batches: list[Batch]) -> list[bool]:
        answers = self._holds.write(batches)
        if self._worker.on_letters and any(batch.letters for batch in batches):
            self._worker.on_letters()
        return answers

    def close_room(self, hold: Hold, for_good: bool) -> asyncio.Future[None]:
        """Let any room claim its accounts. Unless it is for good, a resume finds those that nobody did."""
        hold.is_closed = True
        return self._ask(partial(self._holds.close, hold, for_good), hold=hold)

    # The outbox

    def watch_letters(self, callback: Callable[[], None]) -> None:
        """Have this called on the running loop when there may be letters, also those of dead servers."""
        on_letters = partial(tell, asyncio.get_running_loop(), callback)
        self._ask(partial(self._worker.deliver_letters, on_letters))

    @property
    def letters_unheard(self) -> int:
        """How many wait for the service, as of the last beat. It is 0 if this server has no service."""
        return self._outbox.waiting if self._worker.on_letters else 0

    def take_letters(
        self, busy_runs: Collection[str] = (), count_max: int = 20
    ) -> asyncio.Future[list[Letter]]:
        """The oldest that are ours to deliver, in order, and at most so many of each run. They stay there."""
        return self._ask(partial(self._outbox.take, frozenset(busy_runs), count_max), may_drop=True)

    def finish_letter(self, key: str) -> asyncio.Future[None]:
        job = Job(step=self._finish, argument=key)
        self._worker.jobs.add(job)
        return job.future

    def _finish(self, keys: list[str]) -> list[None]:
        self._outbox.finish(keys)
        return [None] * len(keys)

    def fail_letter(self, key: str, tries: int, error: str, set_aside: bool) -> asyncio.Future[None]:
        """One that is set aside is kept, but is not taken and holds up no other."""
        return self._ask(partial(self._outbox.fail, key, tries, printable(error), set_aside))

    def retry_letters(self) -> asyncio.Future[int]:
        """Put back all that were set aside, and answer how many."""
        return self._ask(self._outbox.retry)

    def trim_letters(self, count_max: int) -> asyncio.Future[int]:
        """Keep the newest so many that wait, and as many that are set aside. Answer how many went."""
        return self._ask(partial(self._outbox.trim, count_max))

    def _ask(self, work: Callable[[], object], **traits: Any) -> asyncio.Future[Any]:
        job = Job(step=lambda _: [work()], **traits)
        self._worker.jobs.add(job)
        return job.future


def _database_at(place: Place) -> Database:
    # Each is imported only now, so that a game with no saves loads neither.
    if isinstance(place, SqliteFile):
        from truetick_server.saves.sqlite import Sqlite

        return Sqlite(place.path)
    try:
        from truetick_server.saves.postgres import Postgres
    except ImportError as error:  # psycopg also raises this if it finds no libpq.
        advice = 'Run: pip install "psycopg[binary]"'
        raise SavesError(f"--saves with a URL needs the extra `postgres`. {advice}") from error
    return Postgres(place.conninfo)
