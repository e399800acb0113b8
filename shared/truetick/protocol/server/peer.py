"""One connection, as the authority sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from truetick.codec.interest import InterestSet
from truetick.protocol.messages import Close
from truetick.protocol.server.seat import Seat


@dataclass(eq=False, slots=True)
class Peer:
    handle: Any  # The shell's own object for it.
    spectator: bool
    login: str = ""  # The name that the login service gave.
    sees_all: bool = False  # A spectator with the admin token.
    view: InterestSet | None = None  # The last that it was sent, where the game hides entities.
    returning: bool = False  # To the seat of its token.
    congested: bool = False  # The shell sets this while its send buffer is over the limit.
    queued: int = 0  # Its messages in the outbox.
    closed: bool = False
    greeted: bool = False
    epoch: int = 0  # After a reload: all that it sends is passed over, until a hello that names this.
    name: str = ""
    player: int | None = None
    seat: Seat | None = None

    seen_tick: int | None = None  # The newest snapshot that it reports. A spectator need never report.
    sent_tick: int = 0  # The newest snapshot that it was sent.
    in_step: bool = False  # Whether it has the last snapshot, and so can take a delta.
    synced_tick: int | None = None
    private_rows: bytes | None = None  # As last sent.
    input_tick: int = 0  # The least early input since the last snapshot.
    early_ns: int = 0
    bookmarked_ns: int | None = None


# One message, for a single write: whom it is for, the bytes that others share or a function that makes them,
# its own bytes, and why to hang up after it. A plain tuple, because there are tens of thousands a second.
Outgoing: TypeAlias = tuple[Peer, bytes | Callable[[], bytes], bytes, tuple[Close, str] | None]
