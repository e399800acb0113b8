"""The statements that keep each account in one room at a time, and write a room's batch whole or not at all.

Whatever changes a room's accounts first locks that room's row, and looks there for the hold's nonce. Taking
an account from a dead room marks that row too. So a hold that is still in its row has all of its accounts.
"""

import asyncio
import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from truetick_server.saves.database import Database, packed
from truetick_server.saves.outbox import Outbox
from truetick_server.saves.presence import Presence
from truetick_server.saves.values import Hold, Letter, Loss, Opened, Row, Saved, SavesError, Stamp

ROOM_DAYS_MAX = 30  # Over, with no server hosting it: a room is forgotten, and its accounts are freed.
_FORGOTTEN_AT_ONCE_MAX = 100

Loop = asyncio.AbstractEventLoop
Tell = Callable[[Loop, Callable[[], None]], None]  # Has a function called on an event loop.


class NotYet(Exception):
    """Another room has what was asked for. The store asks again shortly."""


class _Mismatch(Exception):
    """Undoes a transaction in which some room or account was not as a batch expected."""


class Batch(NamedTuple):
    """One write, with its JSON made already."""

    hold: Hold
    number: int  # A hold's batches count from 1, which is how the store knows one that it has already.
    tick: int
    note: str | None
    changed: list[tuple[str, str]]  # Each account's id, and its values.
    released: list[str]
    letters: list[Letter]


class Holds:
    """This server's holds on one game's rooms.

    Only the store's thread uses it. Each method may be repeated after a commit whose answer was lost.
    """

    def __init__(self, database: Database, game: str, presence: Presence, outbox: Outbox, tell: Tell) -> None:
        self._database = database
        self._game = game
        self._presence = presence
        self._outbox = outbox
        self._tell = tell
        self._open: dict[str, Hold] = {}  # By run.
        self._loops: dict[Hold, Loop] = {}  # Where each of those is told its news.

    # Opening and closing

    def open(self, hold: Hold, loop: Loop) -> Opened | None:
        if hold.lost:
            return None
        is_new = hold not in self._loops
        with self._database.transaction():
            if is_new:
                self._take_room(hold)
            if not self._lock_room(hold):
                return None
            [(epoch, nonce, tick, note)] = self._database.run(
                "SELECT stamp_epoch, stamp_nonce, stamp_tick, note FROM truetick_rooms WHERE run = :run",
                run=hold.run,
            ).rows
            accounts = self._database.run(
                "SELECT id, saved, name FROM truetick_accounts WHERE run = :run", run=hold.run
            ).rows
        if is_new:
            if hold.run in self._open:
                self._lose(self._open[hold.run], Loss.FENCED)
            self._open[hold.run] = hold
            self._loops[hold] = loop
        stamp = None if tick is None else Stamp(epoch, nonce, tick)
        rows = [
            Row(account_id, _read_saved(saved), name=name) for account_id, saved, name in sorted(accounts)
        ]
        return Opened(stamp, _read_json(note or "null", "the room's note"), rows)

    def _take_room(self, hold: Hold) -> None:
        database = self._database
        fence = {"run": hold.run, "epoch": hold.epoch, "nonce": hold.nonce, "server": self._presence.id}
        database.run(
            f"""INSERT INTO truetick_rooms (run, game, server, epoch, nonce, used_at)
            VALUES (:run, :game, :server, :epoch, :nonce, {database.now})
            ON CONFLICT (run) DO UPDATE SET used_at = excluded.used_at""",  # The update locks the row.
            game=self._game,
            **fence,
        )
        [(epoch, server)] = database.run(
            "SELECT epoch, server FROM truetick_rooms WHERE run = :run", run=hold.run
        ).rows
        # A lower epoch is right if the latest recordings were lost, but not while their server plays on.
        if epoch > hold.epoch and server in self._presence.living():
            raise NotYet
        database.run(
            """UPDATE truetick_rooms
            SET server = :server, epoch = :epoch, nonce = :nonce, batch = 0, robbed = 0
            WHERE run = :run""",
            **fence,
        )

    def close(self, hold: Hold, for_good: bool) -> None:
        database = self._database
        with database.transaction():
            is_ours = database.run(
                f"""UPDATE truetick_rooms SET server = NULL, used_at = {database.now}
                WHERE run = :run AND nonce = :nonce""",
                run=hold.run,
                nonce=hold.nonce,
            ).changed
            if is_ours and for_good:
                self._forget_room(hold.run)
        self._drop(hold)

    def _forget_room(self, run: str) -> None:
        self._database.run("UPDATE truetick_accounts SET run = NULL, wanted = 0 WHERE run = :run", run=run)
        self._database.run("DELETE FROM truetick_rooms WHERE run = :run", run=run)

    def forget_old_rooms(self) -> None:
        """It forgets only so many at a time, so that no write waits for long."""
        database = self._database
        with database.transaction():
            old = database.run(
                f"""SELECT run FROM truetick_rooms WHERE game = :game AND {database.now} - used_at > :age
                AND (server IS NULL OR server NOT IN (SELECT id FROM truetick_servers))
                LIMIT {_FORGOTTEN_AT_ONCE_MAX} {database.for_update}""",
                game=self._game,
                age=ROOM_DAYS_MAX * 86_400,
            )
            for (run,) in old.rows:
                self._forget_room(run)

    # Claiming

    def has_account(self, account_id: str) -> bool:
        found = self._database.run(
            "SELECT 1 FROM truetick_accounts WHERE game = :game AND id = :id", game=self._game, id=account_id
        )
        return bool(found.rows)

    def claim(self, hold: Hold, account_id: str, name: str) -> Saved | None:
        if hold not in self._loops:
            return None
        database = self._database
        account = {"game": self._game, "id": account_id}
        this_account = "game = :game AND id = :id"
        self._ask_holder(hold, account_id)
        with database.transaction():
            if not self._lock_room(hold):
                return None
            database.run(
                """INSERT INTO truetick_accounts (game, id, name) VALUES (:game, :id, :name)
                ON CONFLICT (id, game) DO UPDATE SET name = excluded.name""",  # The update locks the row.
                name=name,
                **account,
            )
            [(holder, text)] = database.run(
                f"SELECT run, saved FROM truetick_accounts WHERE {this_account}", **account
            ).rows
            saved = _read_saved(text)  # If it raises, nothing is changed.
            if holder != hold.run:
                if holder is not None:
                    self._rob(holder)
                database.run(
                    f"UPDATE truetick_accounts SET run = :run, wanted = 0 WHERE {this_account}",
                    run=hold.run,
                    **account,
                )
        return saved

    def _ask_holder(self, hold: Hold, account_id: str) -> None:
        """If a live room has the account, ask it to let go, and raise NotYet. Asking again only reads."""
        found = self._database.run(
            """SELECT run, wanted, server FROM truetick_accounts JOIN truetick_rooms USING (run, game)
            WHERE game = :game AND id = :id AND run <> :run""",
            game=self._game,
            id=account_id,
            run=hold.run,
        )
        for holder, wanted, server in found.rows:
            if server not in self._presence.living():
                return
            if not wanted:
                self._database.run(
                    "UPDATE truetick_accounts SET wanted = 1 WHERE game = :game AND id = :id AND run = :run",
                    game=self._game,
                    id=account_id,
                    run=holder,
                )
                self._tell_wanted(holder, account_id)
            raise NotYet

    def _rob(self, run: str) -> None:
        """Mark a dead room as having lost an account. It may have been resumed since we last looked."""
        database = self._database
        found = database.run(
            f"SELECT server FROM truetick_rooms WHERE run = :run {database.for_update}", run=run
        )
        if any(server in self._presence.living() for (server,) in found.rows):
            raise NotYet
        database.run("UPDATE truetick_rooms SET robbed = 1 WHERE run = :run", run=run)

    def look_for_wanted(self) -> None:
        if self._open:
            found = self._database.run("SELECT run, id FROM truetick_accounts WHERE wanted = 1")
            for run, account_id in found.rows:
                self._tell_wanted(run, account_id)

    def _tell_wanted(self, run: str, account_id: str) -> None:
        hold = self._open.get(run)
        if hold is not None:
            self._tell(self._loops[hold], partial(hold.on_wanted, account_id))

    # Writing

    def write(self, batches: Sequence[Batch]) -> list[bool]:
        """Return whether each was taken. They are of different holds, and share a transaction if they can."""
        if all(batch.hold in self._loops for batch in batches):
            try:
                self._write_together(batches)
                return [True] * len(batches)
            except _Mismatch:
                pass
        if len(batches) > 1:
            return [self.write([batch])[0] for batch in batches]
        return [self._was_written(batches[0])]

    def _write_together(self, batches: Sequence[Batch]) -> None:
        stamps = []
        changed = []
        released = []
        letters = []
        for batch in batches:
            run = batch.hold.run
            stamps.append((run, batch.hold.nonce, batch.number, batch.tick, batch.note))
            changed += [(account_id, run, saved) for account_id, saved in batch.changed]
            released += [(account_id, run) for account_id in batch.released]
            letters += batch.letters
        with self._database.transaction():
            if self._stamp(stamps) != len(stamps):
                raise _Mismatch
            if changed and self._store(changed) != len(changed):
                raise _Mismatch
            if released:
                self._release(released)
            if letters:
                self._outbox.add(letters)

    def _stamp(self, rows: Sequence[Sequence[object]]) -> int:
        # A batch holds only what changed since the one before. So it must not be taken by a database that
        # has lost that one, as a backup or a replica may have.
        given = self._database.given(run="TEXT", nonce="TEXT", batch="BIGINT", tick="BIGINT", note="TEXT")
        return self._database.run(
            f"""UPDATE truetick_rooms AS room SET
                batch = given.batch, stamp_epoch = room.epoch, stamp_nonce = room.nonce,
                stamp_tick = given.tick, note = coalesce(given.note, room.note),
                used_at = {self._database.now}
            FROM {given}
            WHERE room.run = given.run AND room.nonce = given.nonce AND room.robbed = 0
                AND room.batch = given.batch - 1""",
            rows=packed(rows),
        ).changed

    def _store(self, rows: Sequence[Sequence[object]]) -> int:
        given = self._database.given(id="TEXT", run="TEXT", saved="TEXT")
        return self._database.run(
            f"""UPDATE truetick_accounts AS account SET saved = given.saved FROM {given}
            WHERE account.id = given.id AND account.game = :game AND account.run = given.run""",
            game=self._game,
            rows=packed(rows),
        ).changed

    def _release(self, rows: Sequence[Sequence[object]]) -> None:
        given = self._database.given(id="TEXT", run="TEXT")
        self._database.run(
            f"""UPDATE truetick_accounts AS account SET run = NULL, wanted = 0 FROM {given}
            WHERE account.id = given.id AND account.game = :game AND account.run = given.run""",
            game=self._game,
            rows=packed(rows),
        )

    def _was_written(self, batch: Batch) -> bool:
        """A batch did not fit. Either it is there from an earlier try, or its hold is lost."""
        hold = batch.hold
        found = self._database.run(
            "SELECT 1 FROM truetick_rooms WHERE run = :run AND nonce = :nonce AND batch >= :batch",
            run=hold.run,
            nonce=hold.nonce,
            batch=batch.number,
        )
        if found.rows:
            return True
        if hold in self._loops and self._lock_room(hold):
            self._lose(hold, Loss.ROBBED)
        return False

    # Losing a hold

    def look_for_losses(self) -> None:
        """Find the holds that were lost while they had nothing to write."""
        if not self._open:
            return
        given = self._database.given(run="TEXT", nonce="TEXT")
        found = self._database.run(
            f"""SELECT given.run FROM {given} LEFT JOIN truetick_rooms AS room ON room.run = given.run
            WHERE room.run IS NULL OR room.nonce <> given.nonce OR room.robbed = 1""",
            rows=packed([(hold.run, hold.nonce) for hold in self._open.values()]),
        )
        for (run,) in found.rows:
            self._lock_room(self._open[run])

    def _lock_room(self, hold: Hold) -> bool:
        """Return whether the room is still the hold's. If it is not, the hold is lost."""
        found = self._database.run(
            f"SELECT epoch, nonce, robbed FROM truetick_rooms WHERE run = :run {self._database.for_update}",
            run=hold.run,
        )
        loss = Loss.ROBBED  # A database that was put back to an earlier time has no row, or an older one.
        for epoch, nonce, robbed in found.rows:
            if nonce == hold.nonce and not robbed:
                return True
            if nonce != hold.nonce and epoch >= hold.epoch:
                loss = Loss.FENCED
        self._lose(hold, loss)
        return False

    def _lose(self, hold: Hold, loss: Loss) -> None:
        hold.lost = loss
        self._tell(self._loops[hold], hold.on_lost)
        self._drop(hold)

    def _drop(self, hold: Hold) -> None:
        if self._loops.pop(hold, None) is not None:
            del self._open[hold.run]


def _read_json(text: Any, what: str) -> Any:
    """People edit these tables by hand, so what they hold is checked."""
    try:
        return json.loads(text)
    except (ValueError, TypeError, RecursionError):
        raise SavesError(f"{what} in the saves is not JSON") from None


def _read_saved(text: Any) -> Saved:
    saved = _read_json(text, "an account's progress")
    if not isinstance(saved, dict):
        raise SavesError("an account's progress in the saves is not a JSON object")
    return saved
