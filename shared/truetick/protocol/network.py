"""A made-up bad network. WebSocket is ordered and reliable, so it only ever delays."""

import math
import random
from collections import deque
from dataclasses import dataclass

from truetick.errors import TruetickError


@dataclass(frozen=True, kw_only=True)
class Network:
    """Times are in seconds."""

    lag: float = 0.0  # The round trip. Each direction takes half.
    jitter: float = 0.0  # Each message takes up to this much more or less.
    stall: float = 0.0  # Now and then nothing arrives for this long, and then all of it in a burst.
    stall_every: float = 5.0  # On average.
    bytes_per_second: float = math.inf

    def __post_init__(self) -> None:
        times = (self.lag, self.jitter, self.stall)
        if not (all(0 <= time < math.inf for time in times) and self.stall_every > 0 < self.bytes_per_second):
            raise TruetickError(
                f"lag, jitter and stall must be finite and not negative, and the rest above 0: {self}"
            )


class Pipe:
    """One direction of a connection."""

    def __init__(self, network: Network, seed: int, stall_seed: int) -> None:
        """Give both directions one `stall_seed`, and they stall together."""
        self.network = network
        self.held_until_ns = 0
        self.size_bytes = 0
        self._jitter, self._stalls = random.Random(seed), random.Random(stall_seed)
        self._queue: deque[tuple[int, bytes]] = deque()
        self._sent_by_ns = self._last_due_ns = 0
        self._stall_at_ns: float | None = None

    def put(self, data: bytes, now_ns: int) -> None:
        network = self.network
        self._sent_by_ns = max(self._sent_by_ns, now_ns) + round(len(data) * 1e9 / network.bytes_per_second)
        delay = max(0.0, network.lag / 2 + self._jitter.uniform(-network.jitter, network.jitter))
        due_ns = self._sent_by_ns + round(delay * 1e9)
        if network.stall:
            if self._stall_at_ns is None:
                self._stall_at_ns = now_ns + self._calm_ns()
            while (over_ns := self._stall_at_ns + network.stall * 1e9) < due_ns:
                self._stall_at_ns = over_ns + self._calm_ns()
            due_ns = round(over_ns) if due_ns >= self._stall_at_ns else due_ns
        self._last_due_ns = max(self._last_due_ns, due_ns)
        self._queue.append((self._last_due_ns, data))
        self.size_bytes += len(data)

    def _calm_ns(self) -> float:
        return self.network.stall_every * self._stalls.uniform(0.5e9, 1.5e9)

    @property
    def due_ns(self) -> float:
        """When the next message comes out."""
        return max(self._queue[0][0], self.held_until_ns) if self._queue else math.inf

    def take(self) -> bytes:
        data = self._queue.popleft()[1]
        self.size_bytes -= len(data)
        return data
