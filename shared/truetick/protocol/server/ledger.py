"""One room's dealings with the store of saved progress: what to claim, what to save, and what to let go.

If players only trade, their total must be the same after any crash. Three rules see to that:

1. An account is in one room at a time. It is claimed before its player joins, and released only by the save
   that has what their `leave` wrote.
2. A save has all of a room's changes as of one tick, and is stored whole or not at all.
3. Whenever the world may differ from what was saved, the store wins: everybody's values are loaded again.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from truetick.protocol.server.accounts import Account
from truetick.protocol.server.holdings import (
    CancelClaim,
    Change,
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
from truetick.rules.schema import Schema
from truetick.simulation.save_collector import Batch
from truetick.simulation.stored_values import Stored, written_over

DEPARTED_REMEMBERED_MAX = 32  # Players who have left, and whose account a server event can still give.


class Ledger:
    """Knows whose accounts a room has, and what each had on the last tick that was taken for saving.

    It has no clock, database or connection. It asks for things through `ask`, which must only queue them, and
    is given the answers as calls. It outlasts a reload, in which the room gets a new machine.

    One save is with the store at a time. Batches merge behind it, so an outage costs little memory.
    """

    def __init__(self, ask: Callable[[StoreRequest], None], history: History, results_max: int) -> None:
        """Past `results_max` server events that wait for the store, it stops saving, and the store wins."""
        self.history = history  # The shell changes it on a reload.
        self.seats: dict[int, Progress] = {}  # By player.
        self.departed: dict[int, Account] = {}  # By player, the oldest first.
        self.command_numbers: dict[int, int] = {}  # By player, their last command that may have been saved.
        self.wanted: set[str] = set()  # Accounts of ours that another room waits for. The machine empties it.
        self.unreadable: dict[str, str] = {}  # Why each of these claims failed. The machine empties it too.
        # False only if no account is being got for a newcomer, or has been, or is wanted by another room.
        self.needs_minding = False
        self.must_load = False  # The world's values are not to be trusted until `seats` is loaded into it.
        self.is_lost = False  # Nothing is saved until the store has been read again.
        self._ask = ask
        self._results_max = results_max
        self._claiming: set[str] = set()
        self._claimed: dict[str, Stored] = {}  # Ours, with no player yet.

        # What is to be in the next save.
        self._tick = 0
        self._has_batch = False
        self._changes: dict[str, Change] = {}
        self._seating: Seating | None = None
        self._results: list[Result] = []
        self._seating_has_changed = True
        self._under_way: Save | None = None

        # After the store has won, its stamp still names a moment from before. An account that came back to us
        # then would look to a resume as if it had never been away, so none is claimed until the stamp moves.
        self._has_stamp = False
        self._stamp_is_stale = False
        self._fresh_batch_is_waiting = False
        self._fresh_batch_is_under_way = False

    # Joining

    def want(self, accounts: Iterable[Account]) -> None:
        """Get those accounts for newcomers, and give up any others that were got for newcomers."""
        by_id = {account.id: account for account in accounts}
        for account_id in sorted(self._claiming - by_id.keys()):
            self._claiming.remove(account_id)
            self._ask(CancelClaim(account_id))
        for account_id in sorted(self._claimed.keys() - by_id.keys()):
            del self._claimed[account_id]
            self._release(account_id)
        for account in by_id.values():
            if self._may_claim(account.id):
                self._claiming.add(account.id)
                self._ask(Claim(account))
        self.needs_minding = bool(self._claiming or self._claimed or self.wanted or self.unreadable)
        self._save_if_idle()

    def _may_claim(self, account_id: str) -> bool:
        if self.is_lost or self._stamp_is_stale or self._has(account_id) or account_id in self.unreadable:
            return False
        # One that we are releasing is still ours, so a claim would be answered with values from before.
        under_way = self._under_way.changes if self._under_way else {}
        return account_id not in self._changes and account_id not in under_way

    def _has(self, account_id: str) -> bool:
        is_for_a_newcomer = account_id in self._claiming or account_id in self._claimed
        return is_for_a_newcomer or self.player_of(account_id) is not None

    def player_of(self, account_id: str) -> int | None:
        return next((player for player, seat in self.seats.items() if seat.account.id == account_id), None)

    def values_for(self, account_id: str) -> Stored | None:
        """What a newcomer starts with, or None until the account is ours."""
        return self._claimed.get(account_id)

    def seat(self, player: int, account: Account) -> None:
        """The player joins on the coming tick. If anything of theirs is saved, `values_for` must have it."""
        self.seats[player] = Progress(account, self._claimed.pop(account.id, {}))
        self._seating_has_changed = True

    def accounts(self) -> dict[int, Account]:
        """Each player's account, with those who have just left."""
        return self.departed | {player: seat.account for player, seat in self.seats.items()}

    # Saving

    def add(self, batch: Batch, schema: Schema, settings: Mapping[str, Any]) -> None:
        """Save a batch, which must follow on from the last one, or else from a tick that loaded `seats`."""
        if not self.is_lost and len(self._results) + len(batch.events) > self._results_max:
            self.flush()
            self._read_again(f"more than {self._results_max} server events were waiting for the store")
        if self.is_lost:
            for player in batch.left:
                self._unseat(player)
            return
        if batch.events:
            accounts = self.accounts()
            self._results += [Result(event, self.history, settings, accounts) for event in batch.events]
        for player, values in batch.changed.items():
            self._change(player, values, schema, released=False)
        for player, values in batch.left.items():
            if schema.saved_kinds:
                self._change(player, values, schema, released=True)
            self._unseat(player)
        if batch:
            self._note_commands(batch.command_numbers)
        if self._seating_has_changed:
            self._seating_has_changed = False
            self._seating = self._seating_now()
        self._tick = batch.tick
        self._has_batch = True
        self._has_stamp = True
        self._fresh_batch_is_waiting = True
        self._save_if_idle()

    def _change(self, player: int, values: Stored, schema: Schema, *, released: bool) -> None:
        account, before = self.seats[player]
        stored = written_over(schema, before, values)
        self.seats[player] = Progress(account, stored)
        if account.guest:
            self._seating_has_changed = True
        else:
            self._changes[account.id] = Change(stored, released)

    def _note_commands(self, command_numbers: Mapping[int, int]) -> None:
        """Any command up to now may have caused what is being saved, so none of them may ever run again."""
        for player, number in command_numbers.items():
            if player in self.seats and number > self.command_numbers.get(player, 0):
                self.command_numbers[player] = number
                self._seating_has_changed = True

    def _unseat(self, player: int) -> None:
        self.command_numbers.pop(player, None)
        self._remember(player, self.seats.pop(player).account)

    def _remember(self, player: int, account: Account) -> None:
        self.departed[player] = account
        if len(self.departed) > DEPARTED_REMEMBERED_MAX:
            del self.departed[next(iter(self.departed))]
        self._seating_has_changed = True

    def _seating_now(self) -> Seating:
        accounts = {player: seat.account for player, seat in self.seats.items()}
        guests = {player: seat.stored for player, seat in self.seats.items() if seat.account.guest}
        return Seating(self.history, accounts, guests, dict(self.departed), dict(self.command_numbers))

    def _release(self, account_id: str) -> None:
        """Let an account go with the values that it had in the last batch."""
        if not self.is_lost:
            waiting = self._changes.get(account_id)
            self._changes[account_id] = Change(waiting.stored if waiting else None, released=True)

    def _save_if_idle(self) -> None:
        if self._under_way is None:
            self.flush()

    def flush(self) -> None:
        """Ask for a save of all that waits, even if another is under way."""
        if not (self._has_batch or self._changes):
            return
        self._under_way = Save(self._tick, self._changes, self._seating, self._results)
        self._fresh_batch_is_under_way = self._fresh_batch_is_waiting
        self._forget_unsaved()
        self._ask(self._under_way)

    def _forget_unsaved(self) -> None:
        self._has_batch = False
        self._fresh_batch_is_waiting = False
        self._changes = {}
        self._seating = None
        self._results = []

    def close(self) -> None:
        """The room has stopped. Ask for all that is left at once, since the process may be about to end."""
        self.want(())
        self.flush()

    # The store's answers

    def claimed(self, account_id: str, stored: Stored) -> None:
        self._claiming.remove(account_id)
        self._claimed[account_id] = stored

    def claim_failed(self, account_id: str, reason: str) -> None:
        """What the store has for that account is damaged."""
        self._claiming.remove(account_id)
        self.unreadable[account_id] = reason

    def saved(self) -> None:
        if self._fresh_batch_is_under_way:
            self._stamp_is_stale = False
        self._under_way = None
        self.flush()

    def asked_for(self, account_id: str) -> None:
        """Another room waits for that account. The store says so again and again until it is released."""
        if account_id in self._claiming:
            return  # The answer to our own claim is on its way.
        if self._has(account_id):
            self.wanted.add(account_id)
            self.needs_minding = True
        elif account_id not in self._changes and self._under_way is None:
            self._release(account_id)  # A claim was cancelled too late.
            self.flush()

    def lost(self) -> None:
        """An account has been taken from the room, which was silent for too long. No more can be saved."""
        if not self.is_lost:
            self._read_again("another room has taken an account while this one could not reach the store")

    def _read_again(self, reason: str) -> None:
        self.is_lost = True
        self._under_way = None
        self._forget_unsaved()
        self._claiming.clear()
        self._claimed.clear()
        self.wanted.clear()
        self._ask(ReadAgain(reason))

    # The store wins

    def adopt(self, holdings: Holdings, accounts: Mapping[int, Account], *, has_saved_kinds: bool) -> None:
        """Go on from what the store has. `accounts` says who the players are, as far as that is known.

        A player whose account is no longer the room's gets no entry in `seats`, and must leave.
        """
        seating = holdings.seating
        self._claimed = {account_id: held.stored for account_id, held in holdings.accounts.items()}
        self.needs_minding = True
        self.seats = {}
        if seating and not self.departed:
            self.departed = dict(seating.departed)
        for player, account in accounts.items():
            if account.guest and seating and player in seating.guests:
                is_the_same_guest = seating.accounts.get(player) == account
                self.seats[player] = Progress(account, seating.guests[player] if is_the_same_guest else {})
            elif account.guest or not has_saved_kinds:
                self.seats[player] = Progress(account, {})
            elif account.id in self._claimed:
                self.seat(player, account)
            else:
                self._remember(player, account)
        self.command_numbers = {}
        if seating:
            for player, then in seating.accounts.items():
                is_the_same = player in self.seats and self.seats[player].account.id == then.id
                if is_the_same and player in seating.command_numbers:
                    self.command_numbers[player] = seating.command_numbers[player]
        self._tick = holdings.tick
        self._has_stamp = seating is not None
        self.is_lost = False
        self.must_load = True

    def start_over(self, players: Collection[int]) -> None:
        """The world has those players, and may be from another moment or other rules. Release the rest."""
        for player in [player for player in self.seats if player not in players]:
            account = self.seats[player].account
            self._unseat(player)
            if not account.guest:
                self._release(account.id)
        self.must_load = True
        self._seating_has_changed = True
        self._stamp_is_stale = self._has_stamp
        self._fresh_batch_is_waiting = False
        self._fresh_batch_is_under_way = False
        self._save_if_idle()
