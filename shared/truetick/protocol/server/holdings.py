"""What a room and the store of saved progress say to each other. All of it is plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeAlias

from truetick import shapes
from truetick.protocol.server.accounts import Account, guest_account
from truetick.simulation.save_collector import ServerEvent
from truetick.simulation.stored_values import Stored

_NONCE_MAX = 2**64 - 1


class Progress(NamedTuple):
    """An account, and its saved values."""

    account: Account
    stored: Stored


def unknown_account(name: str) -> Account:
    """Stands for the account of a player of whom only a recording tells."""
    return replace(guest_account(), name=name)


class History(NamedTuple):
    """Names one stretch of a room's ticks. A tick that is lived again is in another.

    Both numbers are those of the recording's header. The epoch alone can repeat, after a full disk.
    """

    epoch: int
    nonce: int


@dataclass(frozen=True)
class Seating:
    """Who was in a room on the tick of its last save. The store keeps it for the room, and never reads it."""

    history: History
    accounts: Mapping[int, Account]  # By player.
    guests: Mapping[int, Stored]  # Guests trade too, so their values must go back when the others' do.
    departed: Mapping[int, Account]  # The latest players to leave, whom an event may still name.
    command_numbers: Mapping[int, int]  # By player, their last command whose effects may be in the store.

    def to_json(self) -> dict[str, Any]:
        return {
            "epoch": self.history.epoch,
            "nonce": self.history.nonce,
            "accounts": _accounts_to_json(self.accounts),
            "guests": list(self.guests.items()),
            "departed": _accounts_to_json(self.departed),
            "commands": list(self.command_numbers.items()),
        }

    @classmethod
    def from_json(cls, value: object) -> Self:
        """Raises Malformed."""
        keys = ("epoch", "nonce", "accounts", "guests", "departed", "commands")
        body = shapes.mapping(value, "a seating", *keys)
        epoch = shapes.integer(body["epoch"], "an epoch")
        nonce = shapes.integer(body["nonce"], "a nonce", 0, _NONCE_MAX)
        guests = {}
        for player, stored in _rows(body["guests"], "the guests", 2):
            guests[player] = shapes.mapping(stored, "a guest's values")
        accounts = _accounts_from_json(body["accounts"])
        departed = _accounts_from_json(body["departed"])
        command_numbers = {}
        for player, number in _rows(body["commands"], "the command numbers", 2):
            command_numbers[player] = shapes.integer(number, "a command's number")
        return cls(History(epoch, nonce), accounts, guests, departed, command_numbers)


def _accounts_to_json(accounts: Mapping[int, Account]) -> list[list[Any]]:
    return [[player, account.id, account.name, account.guest] for player, account in accounts.items()]


def _accounts_from_json(value: object) -> dict[int, Account]:
    accounts = {}
    for player, account_id, name, guest in _rows(value, "the accounts", 4):
        accounts[player] = Account(
            shapes.string(account_id, "an account's id"),
            shapes.string(name, "an account's name"),
            shapes.boolean(guest, "whether an account is a guest"),
        )
    return accounts


def _rows(value: object, what: str, length: int) -> list[tuple[Any, ...]]:
    """Check a list of lists, each of which has that length and begins with a player."""
    rows = [shapes.array(_as_tuple(row), what, length) for row in shapes.array(_as_tuple(value), what)]
    for row in rows:
        shapes.integer(row[0], f"a player among {what}", least=1)
    return rows


def _as_tuple(value: object) -> object:
    """JSON gives lists, where the checks in `shapes` expect tuples."""
    return tuple(value) if isinstance(value, list) else value


class Holdings(NamedTuple):
    """All that the store has of one room."""

    tick: int  # Of its last save. This is the stamp.
    seating: Seating | None  # None if it has never saved.
    accounts: Mapping[str, Progress]  # Those that are still the room's, by id.


class Change(NamedTuple):
    """What a save does to one account."""

    stored: Stored | None  # None leaves its values as they are.
    released: bool  # Whether other rooms may then have it.


class Result(NamedTuple):
    """A server event, with what the service will need to know of its room."""

    event: ServerEvent
    history: History
    settings: Mapping[str, Any]
    accounts: Mapping[int, Account]


# What a ledger asks of the store, which must do these things in the order in which they are asked.


class Claim(NamedTuple):
    """Get this account for the room, however long that takes. The answer goes to `Ledger.claimed`."""

    account: Account


class CancelClaim(NamedTuple):
    """Stop waiting for that account, and give no answer."""

    account_id: str


class Save(NamedTuple):
    """Store all of this or none. The answer goes to `Ledger.saved`, or else to `Ledger.lost`."""

    tick: int
    changes: Mapping[str, Change]  # By account id.
    seating: Seating | None  # None if it is as it was.
    results: list[Result]


class ReadAgain(NamedTuple):
    """Give no more answers to what was asked before, and tell `Ledger.adopt` what the store has."""

    reason: str


StoreRequest: TypeAlias = Claim | CancelClaim | Save | ReadAgain
