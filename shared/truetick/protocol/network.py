"""A made-up bad network. WebSocket is ordered and reliable, so it only ever delays."""

import math
import random
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from truetick.errors import TruetickError
from truetick.protocol.packet_loss import LossySender, LostPacket

LOSS_MAX = 0.5  # Past this, TCP hardly gets anything through.


@dataclass(frozen=True, kw_only=True)
class Network:
    """How bad a connection is. The default is a perfect one. Times are in seconds."""

    lag: float = 0.0  # The round trip. Each direction takes half.
    jitter: float = 0.0  # Each message takes up to this much more or less.
    stall: float = 0.0  # Now and then nothing arrives for this long, and then all of it in a burst.
    stall_every: float = 5.0  # On average.
    bytes_per_second: float = math.inf
    loss: float = 0.0  # The fraction of packets that are lost and sent again, in each direction.

    def __post_init__(self) -> None:
        delays_are_valid = all(0 <= delay < math.inf for delay in (self.lag, self.jitter, self.stall))
        if not (delays_are_valid and self.stall_every > 0 and self.bytes_per_second > 0):
            raise TruetickError(
                f"lag, jitter and stall must be finite and not negative, and the rest above 0: {self}"
            )
        if not 0 <= self.loss <= LOSS_MAX:
            raise TruetickError(
                f"loss is a fraction from 0 to {LOSS_MAX}, such as 0.02 for 2% of packets, not {self.loss}"
            )


def longest_delay(network: Network) -> float:
    """The seconds of silence that it can cause, which a client should not hold against the server."""
    return network.stall + network.lag + network.jitter


class Pipe:
    """One direction of a connection. Messages come out in the order in which they went in, each when due."""

    def __init__(self, network: Network, seed: int, stall_seed: int) -> None:
        """Give both directions one `stall_seed`, and they stall together."""
        self.network = network
        self.held_until_ns = 0  # Nothing comes out before then.
        self.size_bytes = 0
        self._jitter_dice = random.Random(seed)
        self._stall_dice = random.Random(stall_seed)
        self._sender = LossySender(seed)
        # Each message, after the time when it is due and before its lost packets, which it waits for too.
        self._queue: deque[tuple[int, bytes, Sequence[LostPacket]]] = deque()
        self._repaired_ns = 0  # When the lost packets of the messages that have come out had all arrived.
        self._busy_until_ns = 0  # A narrow link sends one message at a time.
        self._last_due_ns = 0
        self._next_stall_ns: float | None = None

    def put(self, data: bytes, now_ns: int) -> None:
        network = self.network
        sending_ns = round(len(data) * 1e9 / network.bytes_per_second)
        start_ns = max(self._busy_until_ns, now_ns)
        self._busy_until_ns = start_ns + sending_ns
        sent_ns = self._busy_until_ns
        lost: Sequence[LostPacket] = ()
        if network.loss or self._sender.is_recovering:
            round_trip_ns = round(network.lag * 1e9)
            sent_ns, lost = self._sender.send(len(data), start_ns, sent_ns, network.loss, round_trip_ns)
        delay = max(0.0, network.lag / 2 + self._jitter_dice.uniform(-network.jitter, network.jitter))
        due_ns = sent_ns + round(delay * 1e9)
        if network.stall:
            due_ns = self._after_any_stall(due_ns, now_ns)
        self._last_due_ns = max(self._last_due_ns, due_ns)  # No message overtakes another.
        self._queue.append((self._last_due_ns, data, lost))
        self.size_bytes += len(data)

    def _after_any_stall(self, due_ns: int, now_ns: int) -> int:
        """That time, or the end of the stall that it falls in."""
        stall_ns = self.network.stall * 1e9
        if self._next_stall_ns is None:
            self._next_stall_ns = now_ns + self._calm_ns()
        while self._next_stall_ns + stall_ns < due_ns:
            self._next_stall_ns = self._next_stall_ns + stall_ns + self._calm_ns()
        if due_ns >= self._next_stall_ns:
            return round(self._next_stall_ns + stall_ns)
        return due_ns

    def _calm_ns(self) -> float:
        """A random time between two stalls."""
        return self.network.stall_every * self._stall_dice.uniform(0.5e9, 1.5e9)

    @property
    def due_ns(self) -> float:
        """When the next message comes out. If part of it is lost, a later `put` can bring that forward."""
        if not self._queue:
            return math.inf
        due_ns, _, lost = self._queue[0]
        for packet in lost:
            due_ns = max(due_ns, packet.arrives_ns)
        return max(due_ns, self._repaired_ns, self.held_until_ns)

    def take(self) -> bytes:
        _, data, lost = self._queue.popleft()
        for packet in lost:
            self._repaired_ns = max(self._repaired_ns, packet.arrives_ns)
        self.size_bytes -= len(data)
        return data
