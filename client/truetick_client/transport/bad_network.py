"""`--lag`, `--jitter`, `--stall` and `--loss`: a real socket, with made-up delays in both directions."""

import asyncio
import math
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress

from truetick.protocol.network import Network, Pipe
from truetick.timing.clocks import Clock

HELD_BYTES_MAX = 16 * 2**20  # Over: the sender waits, as it would on a real socket.
_FULL_POLL_SECONDS = 0.01


class DelayLine:
    """One direction. `run` takes messages from a source, and `get` gives each when its time has come.

    It is the rig's own `Pipe` on the real clock, so a bad network is the same here as in a test.
    """

    def __init__(self, pipe: Pipe, clock: Clock) -> None:
        self._pipe = pipe
        self._clock = clock
        self._changed = asyncio.Event()
        self._source_error: Exception | None = None

    async def run(self, source: Callable[[], Awaitable[bytes]]) -> None:
        """What `source` raises comes out of `get`, after the messages that came before it."""
        try:
            while True:
                while self._pipe.size_bytes > HELD_BYTES_MAX:
                    await asyncio.sleep(_FULL_POLL_SECONDS)
                data = await source()
                self._pipe.put(data, self._clock.now_ns())
                self._changed.set()
        except Exception as error:
            self._source_error = error
            self._changed.set()

    def take_all(self) -> list[bytes]:
        """Take the messages that are being held, without waiting for their time."""
        return self._pipe.take_all()

    async def get(self) -> bytes:
        while True:
            wait_ns = self._pipe.due_ns - self._clock.now_ns()
            if wait_ns <= 0:
                return self._pipe.take()
            is_empty = wait_ns == math.inf
            if is_empty and self._source_error is not None:
                raise self._source_error
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(None if is_empty else wait_ns / 1e9):
                    await self._changed.wait()


def delay_lines(network: Network, clock: Clock) -> tuple[DelayLine, DelayLine]:
    """One for each direction. They jitter apart, and stall together."""
    seed = random.getrandbits(32)
    return DelayLine(Pipe(network, seed + 1, seed), clock), DelayLine(Pipe(network, seed + 2, seed), clock)
