"""A made-up bad network. WebSocket is ordered and reliable, so it only ever delays."""

import math
import random
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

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


class _Message(NamedTuple):
    """One that is on its way."""

    due_ns: int
    data: bytes
    lost: Sequence[LostPacket]  # It waits for these too.
    crossing_ns: int  # From the arrival of its first byte to that of its last.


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
        self._queue: deque[_Message] = deque()
        # When the first message in the queue can begin to cross. A stall puts that off, and so all that was
        # held up still comes no faster than the link can carry it.
        self._crossing_from_ns = 0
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
        self._queue.append(_Message(self._last_due_ns, data, lost, sending_ns))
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
        message = self._queue[0]
        due_ns = self._crossed_ns(message)
        for packet in message.lost:
            due_ns = max(due_ns, packet.arrives_ns)
        return max(due_ns, self._repaired_ns, self.held_until_ns)

    def _crossed_ns(self, first: _Message) -> int:
        return max(first.due_ns, self._crossing_from_ns + first.crossing_ns)

    def take_all(self) -> list[bytes]:
        """Take every message, due or not."""
        return [self.take() for _ in range(len(self._queue))]

    def hold(self, now_ns: int, until_ns: int) -> None:
        """Let nothing through until then. A message that has partly arrived goes on from where it was."""
        self._crossing_from_ns = until_ns - self._time_crossing_ns(now_ns)
        self.held_until_ns = until_ns

    def _time_crossing_ns(self, now_ns: int) -> int:
        """For how long the bytes of the first message have been arriving, not counting a stall."""
        if not self._queue:
            return 0
        message = self._queue[0]
        left_ns = self._crossed_ns(message) - max(now_ns, self.held_until_ns)
        return min(max(message.crossing_ns - left_ns, 0), message.crossing_ns)

    def part_arrived(self, now_ns: int) -> tuple[int, int]:
        """How many bytes of the next message have arrived, and how many it has. Both are 0 for none."""
        crossing_for_ns = self._time_crossing_ns(now_ns)
        if not crossing_for_ns:
            return 0, 0
        message = self._queue[0]
        return len(message.data) * crossing_for_ns // message.crossing_ns, len(message.data)

    def take(self) -> bytes:
        message = self._queue.popleft()
        self._crossing_from_ns = max(self._crossed_ns(message), self.held_until_ns)
        for packet in message.lost:
            self._repaired_ns = max(self._repaired_ns, packet.arrives_ns)
        self.size_bytes -= len(message.data)
        return message.data
