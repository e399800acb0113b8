"""A room's connections, and the messages that wait to go out on them."""

from collections import deque
from collections.abc import Callable, Hashable
from typing import TypeAlias

from truetick.protocol.from_server import ByeMessage, RefusedMessage
from truetick.protocol.messages import Close
from truetick.protocol.server.peer import Peer, PeerState
from truetick.protocol.server.roster import Roster
from truetick.protocol.server.seat import Seat

# One message that waits: whom it is for; the bytes that others share, or a function that makes them; its own
# bytes; and why to hang up after it. It is a plain tuple, because there are tens of thousands a second.
Queued: TypeAlias = tuple[Peer, bytes | Callable[[], bytes], bytes, tuple[Close, str] | None]

_SEAT_IS_KEPT_AFTER = (Close.IDLE, Close.REPLACED)


class Connections:
    """Every open peer is in `peers`, and a closed one is in none of the groups and has no seat."""

    __slots__ = (
        "_roster",
        "joining",
        "outbox",
        "peers",
        "stepping",
        "watching",
    )

    def __init__(self, roster: Roster) -> None:
        self.peers: dict[Hashable, Peer] = {}  # By the shell's handle.
        # These three are sets that keep their order.
        self.joining: dict[Peer, None] = {}  # Those that wait for a seat.
        self.watching: dict[Peer, None] = {}  # Those that get snapshots: players and spectators.
        self.stepping: dict[Peer, None] = {}  # Those that get outcomes: the players in lockstep.
        self.outbox: deque[Queued] = deque()
        self._roster = roster

    @property
    def unwelcomed(self) -> int:
        """How many have connected, and are still to get a seat."""
        return len(self.peers) - self.admitted

    @property
    def admitted(self) -> int:
        """How many have a seat, or are spectators."""
        return len(self.watching) + len(self.stepping)

    def send(self, peer: Peer, data: bytes, close: tuple[Close, str] | None = None) -> None:
        peer.queued += 1
        self.outbox.append((peer, data, b"", close))

    def refuse_command(self, seat: Seat, peer: Peer | None, number: int, reason: str) -> None:
        """The seat remembers the refusal, to say it again if the connection drops before it arrives."""
        data = RefusedMessage(number, reason).encode()
        seat.refusals.append(data)
        if peer:
            self.send(peer, data)

    def close(self, peer: Peer, code: Close, reason: str) -> None:
        """Say goodbye, and have the shell hang up once that is sent."""
        if peer.state is not PeerState.CLOSED:
            self.remove(peer, keep_seat=code in _SEAT_IS_KEPT_AFTER)
            self.send(peer, ByeMessage(code, reason).encode(), (code, reason))

    def remove(self, peer: Peer, *, keep_seat: bool) -> None:
        peer.close()
        del self.peers[peer.handle]
        self.joining.pop(peer, None)
        self.watching.pop(peer, None)
        self.stepping.pop(peer, None)
        self._roster.unseat(peer, keep_seat=keep_seat)
