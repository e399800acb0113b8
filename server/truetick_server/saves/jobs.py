"""The queue between the event loops, which ask, and the store's thread, which answers."""

import asyncio
import itertools
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from truetick_server.saves.values import Hold, SavesError

# A batch that nobody waits for stays this long, so that many rooms share one transaction and one flush.
LINGER_SECONDS = 0.1
GROUP_MAX = 200  # Over: the other jobs go in the next transaction.


@dataclass(eq=False, kw_only=True)
class Job:
    """One thing that the store was asked."""

    # Neighbours in the queue that have the same step are done in one call, which takes a list of their
    # arguments and returns a list of their answers.
    step: Callable[[list[Any]], list[Any]]
    argument: Any = None
    hold: Hold | None = None
    is_write: bool = False  # Progress is lost if this is never done.
    is_opening: bool = False  # While it waits, so do its hold's other jobs.
    may_drop: bool = False  # It need not be done once its future is cancelled.
    may_linger: bool = False
    future: asyncio.Future[Any] = field(default_factory=lambda: asyncio.get_running_loop().create_future())
    asked_seconds: float = field(default_factory=time.monotonic)

    @property
    def is_dropped(self) -> bool:
        return self.may_drop and self.future.cancelled()


class Jobs:
    """The jobs that are not yet done, oldest first. Any thread may add one; only the store's takes them."""

    def __init__(self) -> None:
        self._queue: deque[Job] = deque()
        self._urgent = 0  # How many of those may not linger.
        self._changed = threading.Condition()
        self.is_closed = False

    def add(self, job: Job) -> None:
        with self._changed:
            if self.is_closed:
                fail_as_closed(job.future)
                return
            self._queue.append(job)
            self._urgent += not job.may_linger
            if len(self._queue) == 1 or not job.may_linger:
                self._changed.notify()

    def close(self) -> None:
        """Refuse new jobs, and let none linger."""
        with self._changed:
            self.is_closed = True
            self._changed.notify()

    def wait(self, until_seconds: float) -> list[Job]:
        """The next jobs that can be done in one call, or none if that time comes first. They stay queued."""
        with self._changed:
            while not (self._urgent or self.is_closed):
                now_seconds = time.monotonic()
                due_seconds = self._queue[0].asked_seconds + LINGER_SECONDS if self._queue else float("inf")
                if now_seconds >= due_seconds:
                    break
                if now_seconds >= until_seconds:
                    return []
                self._changed.wait(min(due_seconds, until_seconds) - now_seconds)
            return self._first_group()

    def _first_group(self) -> list[Job]:
        group: list[Job] = []
        holds = set()
        for job in itertools.islice(self._queue, GROUP_MAX):
            if job.step != self._queue[0].step or job.hold in holds:
                break
            group.append(job)
            if job.hold is not None:
                holds.add(job.hold)
        return group

    def remove(self, jobs: list[Job]) -> None:
        with self._changed:
            for job in jobs:
                self._queue.remove(job)
                self._urgent -= not job.may_linger

    def all(self) -> list[Job]:
        with self._changed:
            return list(self._queue)


def tell(loop: asyncio.AbstractEventLoop, callback: Callable[[], None]) -> None:
    """Have a function called on an event loop, from any thread."""
    with suppress(RuntimeError):  # The loop has closed, so nobody is listening.
        loop.call_soon_threadsafe(callback)


def answer(futures: list[asyncio.Future[Any]], answers: list[Any]) -> None:
    """Settle futures from any thread, with one wake-up for each loop. An exception makes one raise."""
    by_loop: dict[asyncio.AbstractEventLoop, list[tuple[asyncio.Future[Any], Any]]] = {}
    for future, value in zip(futures, answers, strict=True):
        by_loop.setdefault(future.get_loop(), []).append((future, value))
    for loop, pairs in by_loop.items():
        tell(loop, partial(_settle, pairs))


def _settle(pairs: list[tuple[asyncio.Future[Any], Any]]) -> None:
    for future, value in pairs:
        if future.done():
            continue
        if isinstance(value, Exception):
            future.set_exception(value)
        else:
            future.set_result(value)


def fail_as_closed(future: asyncio.Future[Any]) -> None:
    """Call it on the future's own loop."""
    if not future.done():
        future.set_exception(SavesError("the saves are closed, because the server is stopping"))
        future.exception()  # This keeps asyncio from logging it if nobody was waiting.
