"""What the store is given, and what it answers."""

import enum
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from truetick.errors import TruetickError

# One account's progress, as JSON: the values by the names of their kind and their field.
Saved = dict[str, dict[str, Any]]

_NONCE_BYTES = 8


class SavesError(TruetickError):
    """The store cannot be opened, is closed, or holds a value that is damaged."""


class Loss(enum.Enum):
    """Why a hold is lost."""

    FENCED = "another server has opened the room"
    ROBBED = "the store no longer has the room's accounts as the room left them"


@dataclass(eq=False)
class Hold:
    """One hosting of one run: the right to write that room's accounts.

    The store keeps the nonce of the hold that opened a run last, and refuses every other. So a server that
    was frozen, and wakes after its room has moved, can write nothing. A hold that is lost stays lost.
    """

    run: str
    epoch: int
    on_wanted: Callable[[str], None]  # Another room waits for the account with this id.
    on_lost: Callable[[], None]
    nonce: str = field(default_factory=lambda: secrets.token_hex(_NONCE_BYTES), init=False)
    # Only the store changes these.
    lost: Loss | None = field(default=None, init=False)
    batches: int = field(default=0, init=False)  # How many writes have been asked for.
    is_closed: bool = field(default=False, init=False)

    def key(self, tick: int, index: int) -> str:
        """The key of a tick's server event. It differs if the tick is lived again, under another hold."""
        return f"{self.run}-{self.epoch}-{self.nonce}-{tick}-{index}"


class Stamp(NamedTuple):
    """Which hold wrote a room's last batch, and as of which tick."""

    epoch: int
    nonce: str
    tick: int


class Row(NamedTuple):
    """One account of a room."""

    account_id: str
    saved: Saved | None  # In a write, None leaves the values as they are.
    released: bool = False  # In a write: the room lets the account go.
    name: str = ""  # When a room opens: the player's latest name.


class Opened(NamedTuple):
    """What the store has of a run. It has no stamp or note for one that it has never been written."""

    stamp: Stamp | None
    note: Any  # The room's own JSON, from the last write that had one.
    rows: list[Row]  # The accounts that are still the room's.


class Letter(NamedTuple):
    """A server event in the outbox, on its way to the service."""

    key: str
    body: str
    run: str = ""  # The store fills in these two.
    tries: int = 0
