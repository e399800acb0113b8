"""The store's thread: does the jobs in order, beats, and tries again for as long as the database is away."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from truetick.text import count, printable
from truetick_server.saves import tables
from truetick_server.saves.database import Database, Unavailable
from truetick_server.saves.holds import Holds, NotYet
from truetick_server.saves.jobs import Job, Jobs, answer, fail_as_closed, tell
from truetick_server.saves.outbox import Outbox
from truetick_server.saves.presence import BEAT_SECONDS, Presence
from truetick_server.saves.values import SavesError

log = logging.getLogger("truetick")

RETRY_SECONDS = 0.5
_WANTED_SECONDS = 0.25  # How often it looks for accounts that a room on another server is waiting for.
_WAITING_SECONDS = 0.05  # How often a claim that waits for such a room looks again.
_TIDY_SECONDS = 600


@dataclass
class _Chore:
    """Something that the thread does at intervals."""

    do: Callable[[], None]
    interval_seconds: float
    due_seconds: float = 0


class Worker:
    """All that touches the database happens in `run`, on a thread of its own.

    A job stays in the queue until it is known to be done. So after any failure the thread just connects
    again and goes on, and each job is written so that doing it twice does no harm.
    """

    server_id: bytes

    def __init__(self, database: Database, game: str) -> None:
        self.jobs = Jobs()
        self._database = database
        self._game = game
        self._presence = Presence(database)
        self.outbox = Outbox(database, game, self._presence)
        self.holds = Holds(database, game, self._presence, self.outbox, tell)
        self.on_letters: Callable[[], None] | None = None  # Set if this server delivers letters.
        self.trouble: str | None = None  # Why the database is away, if it is.
        self.outages = 0
        self._down_since_seconds = 0.0
        self._failed_seconds = 0.0  # The latest time.
        self._is_connected = False
        self._given_up = threading.Event()
        self._waiting: list[Job] = []  # For another room to let go.
        self._look_again_seconds = 0.0
        self._beat = _Chore(self._keep_alive, BEAT_SECONDS)
        self._chores = [
            self._beat,
            _Chore(self.holds.look_for_wanted, _WANTED_SECONDS),
            _Chore(self._tidy, _TIDY_SECONDS),
        ]

    def run(self, first_server_id: bytes, opened: asyncio.Future[None], ended: asyncio.Future[None]) -> None:
        outcome: Exception | None = None
        news = opened
        try:
            self._open(first_server_id)
            answer([opened], [None])
            news = ended
            self._serve()
        except Exception as error:
            outcome = error
        self._database.disconnect()
        answer([news], [outcome])
        self.give_up()

    def give_up(self) -> None:
        """Fail all that is not yet done. Any thread may call it, even while this one hangs."""
        self.jobs.close()
        self._given_up.set()
        for job in self.undone():
            tell(job.future.get_loop(), partial(fail_as_closed, job.future))

    def undone(self) -> list[Job]:
        return self._waiting + self.jobs.all()

    # Connecting

    def _open(self, first_server_id: bytes) -> None:
        database = self._database
        try:
            database.connect(first=True)
            is_new = tables.make_tables(database, first_server_id)
            self.server_id = tables.read_server_id(database)
            database.accept()
            self._keep_alive()
            self._warn_if_renamed()
        except Unavailable as error:
            raise SavesError(f"cannot use {database.name} for the saves: {printable(str(error))}") from None
        log.info("saving to %s%s", database.name, ", which had no saves yet" if is_new else "")
        self._is_connected = True

    def _warn_if_renamed(self) -> None:
        """Saves go by the name of the rules file, so renaming it would silently start everybody afresh."""
        ours = self._database.run(
            "SELECT 1 FROM truetick_accounts WHERE game = :game LIMIT 1", game=self._game
        )
        if ours.rows:
            return
        for (other,) in self._database.run("SELECT game FROM truetick_accounts LIMIT 1").rows:
            message = "the saves have progress for the game %s, and none yet for %s"
            log.warning(message, printable(str(other)), self._game)

    def _reconnect(self) -> None:
        self._database.connect(first=False)
        if tables.read_server_id(self._database) != self.server_id:
            raise Unavailable("other saves have been put in their place. Restart the server to use those")
        self._database.accept()
        self._is_connected = True
        self._beat.due_seconds = 0

    def _note_outage(self, error: Exception) -> None:
        self._database.disconnect()
        self._is_connected = False
        self._presence.note_outage()
        self._failed_seconds = time.monotonic()
        if self.trouble is None:
            self.outages += 1
            self._down_since_seconds = time.monotonic()
            message = "cannot save to %s: %s. Rooms play on and will catch up, but joins wait"
            log.error(message, self._database.name, printable(str(error)))
        self.trouble = printable(str(error))
        # Joins that have given up must not pile up in a long outage.
        self.jobs.remove([job for job in self.jobs.all() if job.is_dropped])

    def _note_if_recovered(self) -> None:
        """A full disk may still take a beat, or even a few saves, so one success does not end an outage."""
        if self.trouble is None:
            return
        is_behind = any(job.asked_seconds <= self._failed_seconds for job in self.jobs.all())
        if not (is_behind or self._database.is_nearly_full()):
            self.trouble = None
            seconds = round(time.monotonic() - self._down_since_seconds)
            log.info("saving to %s again, after %s", self._database.name, count(seconds, "second"))

    # Working

    def _serve(self) -> None:
        while not self._given_up.is_set():
            try:
                if not self._is_connected:
                    self._reconnect()
                self._do_chores()
                group = self.jobs.wait(self._next_chore_seconds())
                if group:
                    self._do(group)
                elif self.jobs.is_closed:
                    break
                self._note_if_recovered()
            except (Unavailable, SavesError) as error:
                self._note_outage(error)
                if self.jobs.is_closed and not any(job.is_write for job in self.undone()):
                    return
                self._given_up.wait(RETRY_SECONDS)
        if self._is_connected:
            with suppress(Unavailable):  # The others then take this server for dead a little later.
                self._presence.leave()

    def _next_chore_seconds(self) -> float:
        due = [chore.due_seconds for chore in self._chores]
        if self._waiting:
            due.append(self._look_again_seconds)
        return min(due)

    def _do_chores(self) -> None:
        for chore in self._chores:
            if time.monotonic() >= chore.due_seconds:
                chore.do()
                chore.due_seconds = time.monotonic() + chore.interval_seconds
        if self._waiting and time.monotonic() >= self._look_again_seconds:
            self._look_again()

    def _look_again(self) -> None:
        """Try each waiting job once. They do not go back in the queue, where they could starve the rest."""
        for job in list(self._waiting):
            if self._try([job]):
                self._waiting.remove(job)
            if time.monotonic() >= self._beat.due_seconds + BEAT_SECONDS:
                self._keep_alive()
                self._beat.due_seconds = time.monotonic()
        self._look_again_seconds = time.monotonic() + _WAITING_SECONDS

    def _do(self, group: list[Job]) -> None:
        held_up = [job for job in group if self._is_behind_opening(job)]
        ready = [job for job in group if job not in held_up]
        if ready and not self._try(ready):
            held_up += ready
        if held_up and not self._waiting:
            self._look_again_seconds = time.monotonic() + _WAITING_SECONDS
        self._waiting += held_up
        self.jobs.remove(group)
        if any(job.is_write and not job.may_linger for job in ready):
            self._look_again_seconds = 0  # It may have released an account that a claim here waits for.

    def _is_behind_opening(self, job: Job) -> bool:
        for earlier in self._waiting:
            if earlier is job:
                break
            if earlier.is_opening and earlier.hold is job.hold:
                return True
        return False

    def _try(self, group: list[Job]) -> bool:
        """Do the jobs and answer them, or return False if they must wait. One that can wait comes alone."""
        first = group[0]
        if first.is_dropped:
            return True
        if self._is_behind_opening(first):
            return False
        try:
            answers = first.step([job.argument for job in group])
        except NotYet:
            if first.hold is not None and not first.hold.is_closed:
                return False
            answers = [None]
        except Unavailable:
            raise
        except Exception as error:
            if len(group) > 1:  # Whatever is wrong with one job must not fail the others.
                for job in group:
                    self._try([job])
                return True
            answers = [error]
        answer([job.future for job in group], answers)
        return True

    def _keep_alive(self) -> None:
        self._presence.beat()
        self.holds.look_for_losses()
        self.outbox.count()
        if self.on_letters and self.outbox.waiting:
            self.outbox.adopt()
            self.on_letters()

    def _tidy(self) -> None:
        self._presence.forget_the_dead()
        self.holds.forget_old_rooms()

    def deliver_letters(self, on_letters: Callable[[], None]) -> None:
        self.on_letters = on_letters
        self._beat.due_seconds = 0
