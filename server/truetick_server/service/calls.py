"""One call of one of a service's methods: held to a limit of time, and blamed for whatever it raises."""

import asyncio
import time
import traceback
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from truetick.errors import GameCrash
from truetick.text import printable

_SHOWN_CHARACTERS_MAX = 200


class ServiceCrash(GameCrash):
    """The service's code raised. It prints as a game's crash does, with the author's traceback."""

    def __str__(self) -> str:
        return f"the service raised {type(self.error).__name__} in {self.where}"

    @property
    def summary(self) -> str:
        """The end of the traceback, on one line."""
        line = "".join(traceback.format_exception_only(self.error)).strip()
        return printable(line[:_SHOWN_CHARACTERS_MAX])


class _Stopwatch:
    """How long one call has taken. It stands still while the call waits for any room."""

    def __init__(self) -> None:
        self._rooms_awaited = 0
        self._counted_seconds = 0.0
        self._counted_until = time.monotonic()

    def seconds(self) -> float:
        now = time.monotonic()
        if not self._rooms_awaited:
            self._counted_seconds += now - self._counted_until
        self._counted_until = now
        return self._counted_seconds

    def add_rooms_awaited(self, count: int) -> None:
        self.seconds()
        self._rooms_awaited += count


_stopwatch: ContextVar[_Stopwatch] = ContextVar("stopwatch")


@contextmanager
def waiting_for_a_room() -> Iterator[None]:
    """This block does not count against the call, since it is no fault of the service if a room is paused."""
    stopwatch = _stopwatch.get(_Stopwatch())
    stopwatch.add_rooms_awaited(1)
    try:
        yield
    finally:
        stopwatch.add_rooms_awaited(-1)


async def call(where: str, method: Callable[[], Awaitable[object]], seconds_max: float) -> None:
    """Raises ServiceCrash if the method raises anything at all, or is still waiting after that long."""
    stopwatch = _Stopwatch()

    async def run() -> BaseException | None:
        _stopwatch.set(stopwatch)
        try:
            await method()
        except BaseException as error:  # Left to asyncio, a `sys.exit` would end the whole loop.
            return error
        return None

    task = asyncio.create_task(run())
    try:
        await asyncio.wait([task], timeout=seconds_max)
        while not task.done() and stopwatch.seconds() < seconds_max:
            await asyncio.wait([task], timeout=max(seconds_max - stopwatch.seconds(), seconds_max / 100))
        is_late = not task.done()
    finally:
        task.cancel()
    # The next call must not begin while this one is still cleaning up, or a room's order would be lost.
    if is_late:
        await asyncio.wait([task])
    error = None if task.cancelled() else task.result()
    if is_late and (error is not None or task.cancelled()):
        late = TimeoutError(f"it had not returned after {seconds_max:g} s, which is its limit")
        error = late.with_traceback(error.__traceback__ if error else None)
    if error is not None:
        raise ServiceCrash(error, where)
