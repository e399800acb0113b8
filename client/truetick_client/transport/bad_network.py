"""`--lag`, `--jitter` and `--stall`: a real socket, with made-up delays in both directions."""

import asyncio
import math
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress

from truetick.protocol.network import Network, Pipe
from truetick.timing.clocks import Clock

HELD_BYTES_MAX = 16 * 2**20  # Over: the sender waits, as it would on a real socket.


class DelayLine:
    """One direction. `run` takes messages from `source`, and `get` gives each when its time has come."""

    def __init__(self, pipe: Pipe, clock: Clock) -> None:
        self._pipe, self._clock = pipe, clock
        self._changed = asyncio.Event()
        self._end: BaseException | None = None

    async def run(self, source: Callable[[], Awaitable[bytes]]) -> None:
        """What `source` raises comes out of `get`, after the messages that came before it."""
        try:
            while True:
                while self._pipe.size_bytes > HELD_BYTES_MAX:
                    await asyncio.sleep(0.01)
                data = await source()
                self._pipe.put(data, self._clock.now_ns())
                self._changed.set()
        except Exception as error:
            self._end = error
            self._changed.set()

    async def get(self) -> bytes:
        while (wait_ns := self._pipe.due_ns - self._clock.now_ns()) > 0:
            if wait_ns == math.inf and self._end is not None:
                raise self._end
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(None if wait_ns == math.inf else wait_ns / 1e9):
                    await self._changed.wait()
        return self._pipe.take()


def delay_lines(network: Network, clock: Clock) -> tuple[DelayLine, DelayLine]:
    seed = random.getrandbits(32)
    return DelayLine(Pipe(network, seed + 1, seed), clock), DelayLine(Pipe(network, seed + 2, seed), clock)
