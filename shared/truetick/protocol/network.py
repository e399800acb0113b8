"""A made-up bad network. WebSocket is ordered and reliable, so it only ever delays."""

import math
import random
from collections import deque
from dataclasses import dataclass

from truetick.errors import TruetickError


@dataclass(frozen=True, kw_only=True)
class Network:
    """How bad a connection is. The default is a perfect one. Times are in seconds."""

    lag: float = 0.0  # The round trip. Each direction takes half.
    jitter: float = 0.0  # Each message takes up to this much more or less.
    stall: float = 0.0  # Now and then nothing arrives for this long, and then all of it in a burst.
    stall_every: float = 5.0  # On average.
    bytes_per_second: float = math.inf

    def __post_init__(self) -> None:
        delays_are_valid = all(0 <= delay < math.inf for delay in (self.lag, self.jitter, self.stall))
        if not (delays_are_valid and self.stall_every > 0 and self.bytes_per_second > 0):
            raise TruetickError(
                f"lag, jitter and stall must be finite and not negative, and the rest above 0: {self}"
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
        self._queue: deque[tuple[int, bytes]] = deque()  # Each message, after the time when it is due.
        self._busy_until_ns = 0  # A narrow link sends one message at a time.
        self._last_due_ns = 0
        self._next_stall_ns: float | None = None

    def put(self, data: bytes, now_ns: int) -> None:
        network = self.network
        sending_ns = round(len(data) * 1e9 / network.bytes_per_second)
        self._busy_until_ns = max(self._busy_until_ns, now_ns) + sending_ns
        delay = max(0.0, network.lag / 2 + self._jitter_dice.uniform(-network.jitter, network.jitter))
        due_ns = self._busy_until_ns + round(delay * 1e9)
        if network.stall:
            due_ns = self._after_any_stall(due_ns, now_ns)
        self._last_due_ns = max(self._last_due_ns, due_ns)  # No message overtakes another.
        self._queue.append((self._last_due_ns, data))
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
        """When the next message comes out."""
        if not self._queue:
            return math.inf
        return max(self._queue[0][0], self.held_until_ns)

    def take(self) -> bytes:
        data = self._queue.popleft()[1]
        self.size_bytes -= len(data)
        return data
