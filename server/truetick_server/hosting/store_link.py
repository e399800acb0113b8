"""Carries a room's requests to the store of saved progress, and the store's answers back."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any, TypeVar

from truetick.errors import Malformed, TruetickError
from truetick.names import is_private_room
from truetick.protocol.server.accounts import Account
from truetick.protocol.server.holdings import (
    CancelClaim,
    Claim,
    History,
    Holdings,
    Progress,
    ReadAgain,
    Result,
    Save,
    Seating,
    StoreRequest,
)
from truetick.protocol.server.ledger import Ledger
from truetick.protocol.server.limits import Limits
from truetick.recording.format import Header
from truetick.rules.schema import Schema
from truetick_server.letters import letter_body
from truetick_server.saves.store import Store
from truetick_server.saves.values import Hold, Letter, Loss, Opened, Row

log = logging.getLogger("truetick")

Answer = TypeVar("Answer")


class StoreLink:
    """One room's hold on the store, and its ledger. It makes no decisions, and never waits on a tick's time.

    Call `open` for a new room. For one that resumes, call `read`, and give the result to the ledger.
    """

    def __init__(self, store: Store, header: Header, limits: Limits) -> None:
        self.ledger = Ledger(self._ask, History(header.epoch, header.nonce), limits.unsaved_events_max)
        # Called with the reason if the room can never save again, as when another process has it.
        self.on_cut_off: Callable[[str], None] = lambda reason: None
        self.closed: asyncio.Future[None] | None = None  # Done once the store has all that the room did.
        self._schema: Schema | None = None  # None until it has its room, and its ledger knows the players.
        self._store = store
        self._room = header.room
        self._run = header.run
        self._log = logging.LoggerAdapter(log, {"room": header.room})
        self._claims: dict[str, asyncio.Future[Any]] = {}
        self._rereading: asyncio.Future[Any] | None = None
        self._hold = self._new_hold()

    def _new_hold(self) -> Hold:
        def on_wanted(account_id: str) -> None:
            if self._is_current(hold) and self._schema:
                self.ledger.asked_for(account_id)

        def on_lost() -> None:
            if self._is_current(hold) and self._schema:
                self._on_lost()

        hold = Hold(self._run, self.ledger.history.epoch, on_wanted=on_wanted, on_lost=on_lost)
        return hold

    def _on_lost(self) -> None:
        if self._hold.lost is Loss.FENCED:
            self.on_cut_off(Loss.FENCED.value)
        else:
            self.ledger.lost()

    def _is_current(self, hold: Hold) -> bool:
        return hold is self._hold and self.closed is None

    def _then(
        self,
        asked: asyncio.Future[Answer],
        take: Callable[[Answer], None],
        on_error: Callable[[str], None] = lambda reason: None,
    ) -> None:
        """Pass the answer on, unless the hold has been replaced or closed by then."""
        hold = self._hold

        def on_done(_: object) -> None:
            if asked.cancelled():
                return
            error = asked.exception()
            if isinstance(error, TruetickError):
                self._log.error("%s", error)
                if self._is_current(hold):
                    on_error(str(error))
            elif error is not None:
                raise error  # Our own bug: the event loop logs it, and the server goes on.
            elif self._is_current(hold):
                take(asked.result())

        asked.add_done_callback(on_done)

    # Opening and closing

    def open(self) -> None:
        """The store has nothing of a new room, so there is no need to wait for its answer."""
        self._then(self._store.open_room(self._hold), lambda opened: None)

    def serve(self, history: History, schema: Schema) -> None:
        """The room is about to start a machine, as it opens or reloads."""
        self.ledger.history = history
        self._schema = schema

    async def read(self) -> Holdings:
        """Take the room over in the store, or if that was done already only look."""
        opened = await self._store.open_room(self._hold)
        if opened is None and self._hold.lost is Loss.ROBBED:  # The store has refused a catch-up.
            self._hold = self._new_hold()
            opened = await self._store.open_room(self._hold)
        if opened is None:
            raise TruetickError(f"another server has the saves of the room {self._room}")
        return self._holdings(opened)

    def _holdings(self, opened: Opened) -> Holdings:
        accounts = {
            row.account_id: Progress(
                Account(row.account_id, row.name), {} if row.saved is None else row.saved
            )
            for row in opened.rows
        }
        if opened.stamp is None or opened.note is None:
            return Holdings(0, None, accounts)
        try:
            return Holdings(opened.stamp.tick, Seating.from_json(opened.note), accounts)
        except Malformed as error:
            self._log.warning("the store's note of who was in the room is damaged: %s", error)
            return Holdings(0, None, accounts)

    def close(self, *, for_good: bool) -> asyncio.Future[None]:
        """Unless it is for good, the room keeps its accounts for a resume, or until they join elsewhere."""
        if self.closed is None:
            self.ledger.close()
            if self._rereading:
                self._rereading.cancel()  # It may be waiting for the server that has the room now.
            self.closed = self._store.close_room(self._hold, for_good)
            self._then(self.closed, lambda _: None)
        return self.closed

    # The ledger's requests

    def _ask(self, request: StoreRequest) -> None:
        match request:
            case Claim(account):
                self._claim(account)
            case CancelClaim(account_id):
                self._claims.pop(account_id).cancel()
            case Save():
                self._then(self.write(request), self._on_written)
            case ReadAgain(reason):
                self._read_again(reason)

    def _claim(self, account: Account) -> None:
        def on_answer(stored: dict[str, Any] | None) -> None:
            # A claim may be cancelled after it is done, and before this is called. None means a lost hold.
            if self._claims.get(account.id) is claim and stored is not None:
                del self._claims[account.id]
                self.ledger.claimed(account.id, stored)

        def on_error(reason: str) -> None:
            if self._claims.get(account.id) is claim:
                del self._claims[account.id]
                self.ledger.claim_failed(account.id, reason)

        claim = self._store.claim(self._hold, account.id, account.name)
        self._claims[account.id] = claim
        self._then(claim, on_answer, on_error)

    def write(self, save: Save) -> asyncio.Future[bool]:
        rows = [Row(account_id, *change) for account_id, change in save.changes.items()]
        note = save.seating.to_json() if save.seating else None
        return self._store.write(self._hold, save.tick, rows, note, list(map(self._letter, save.results)))

    def _on_written(self, is_stored: bool) -> None:
        if is_stored:
            self.ledger.saved()
        else:
            self._on_lost()

    def _letter(self, result: Result) -> Letter:
        event = result.event
        key = f"{self._run}-{result.history.epoch}-{result.history.nonce:x}-{event.tick}-{event.index}"
        private = is_private_room(self._room)
        body = letter_body(event.name, event.values, self._room, result.settings, private, result.accounts)
        return Letter(key, body)

    def _read_again(self, reason: str) -> None:
        self._log.warning("%s, so its players' saved values will go back to what is stored", reason)
        for claim in self._claims.values():
            claim.cancel()
        self._claims.clear()
        self._hold = self._new_hold()
        self._rereading = self._store.open_room(self._hold)
        self._then(self._rereading, self._on_read_again, self.on_cut_off)

    def _on_read_again(self, opened: Opened | None) -> None:
        if opened is not None and self._schema:
            accounts = {player: seat.account for player, seat in self.ledger.seats.items()}
            self.ledger.adopt(
                self._holdings(opened), accounts, has_saved_kinds=bool(self._schema.saved_kinds)
            )
