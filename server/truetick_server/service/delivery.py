"""From the outbox to the service: each room's events in order, and each at least once.

A letter leaves the outbox only after the service has heard it, so a crash in between repeats it and cannot
lose it. Each room has a task of its own, so one whose event is slow or keeps failing holds up no other.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress

from truetick import text
from truetick.errors import TruetickError
from truetick.protocol.server.limits import Limits
from truetick_server.letters import Contents, read_letter
from truetick_server.observing.metrics import Metrics
from truetick_server.saves.store import Store
from truetick_server.saves.values import Letter
from truetick_server.service.calls import ServiceCrash

log = logging.getLogger("truetick")

ROOMS_AT_ONCE_MAX = 1024  # Whose events are being delivered. Over: the others wait in the outbox.
RETRY_SECONDS_MIN = 0.25  # After the first failure. It doubles with each further one.
RETRY_SECONDS_MAX = 60.0
_DOUBLINGS_MAX = 16
_LOOK_SECONDS = 1.0  # For letters of which the store gives no notice, such as those put back by another node.


class Delivery:
    """Runs on the service's loop. `hear` gives one letter to the service, and raises if that fails."""

    def __init__(
        self,
        store: Store,
        hear: Callable[[Letter, Contents], Awaitable[None]],
        limits: Limits,
        metrics: Metrics,
    ) -> None:
        self.news = asyncio.Event()  # Set when the outbox may have something to take.
        self._store = store
        self._hear = hear
        self._tries_max = limits.service_tries_max
        self._outcomes = metrics.service_events
        self._busy_runs: set[str] = set()
        self._resting_runs: set[str] = set()  # Those among them that wait to try a letter again.
        self._is_finishing = False

    def finish(self) -> None:
        """Have `run` return as soon as nothing is left but letters that wait for another try."""
        self._is_finishing = True
        self.news.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            tasks: dict[str, asyncio.Task[None]] = {}
            while True:
                self.news.clear()
                is_last_look = self._is_finishing and self._busy_runs == self._resting_runs
                taken = await self._take()
                if is_last_look and not taken:
                    break
                tasks = {run: task for run, task in tasks.items() if not task.done()}
                for run, letters in taken.items():
                    self._busy_runs.add(run)
                    tasks[run] = group.create_task(self._deliver_all(run, letters))
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LOOK_SECONDS):
                        await self.news.wait()
            for task in tasks.values():
                task.cancel()

    async def _take(self) -> dict[str, list[Letter]]:
        by_run: defaultdict[str, list[Letter]] = defaultdict(list)
        places = ROOMS_AT_ONCE_MAX - len(self._busy_runs)
        for letter in await self._store.take_letters(tuple(self._busy_runs)):
            if letter.run in by_run or len(by_run) < places:
                by_run[letter.run].append(letter)
        return by_run

    async def _deliver_all(self, run: str, letters: list[Letter]) -> None:
        """After a failure the rest are left, and the store gives them again, behind the one that failed."""
        for letter in letters:
            if not await self._deliver(letter):
                self._resting_runs.add(run)
                self.news.set()
                await asyncio.sleep(_retry_seconds(letter.tries + 1))
                self._resting_runs.remove(run)
                break
        self._busy_runs.remove(run)
        self.news.set()

    async def _deliver(self, letter: Letter) -> bool:
        """Return whether the room's next letter may follow."""
        contents = None
        try:
            contents = read_letter(letter.body)
            await self._hear(letter, contents)
        except (ServiceCrash, TruetickError) as error:
            return await self._note_failure(letter, contents, error)
        await self._store.finish_letter(letter.key)
        self._outcomes.labels("heard").inc()
        return True

    async def _note_failure(
        self, letter: Letter, contents: Contents | None, error: ServiceCrash | TruetickError
    ) -> bool:
        """Return whether the letter is now set aside."""
        tries = letter.tries + 1
        is_set_aside = tries >= self._tries_max
        cause = error.summary if isinstance(error, ServiceCrash) else text.printable(str(error))
        await self._store.fail_letter(letter.key, tries, cause, is_set_aside)
        self._outcomes.labels("set_aside" if is_set_aside else "failed").inc()

        extra = {}
        what = f"the event {text.printable(letter.key)}"
        if contents:
            extra["room"] = text.printable(contents.room_name)
            what += f", a {text.printable(contents.event_name)},"
        if isinstance(error, ServiceCrash) and (is_set_aside or tries == 1):
            extra["traceback"] = error.report()
        if is_set_aside:
            message = "%s is set aside after try %d: %s. `truetick admin retry` tries it again"
            log.error(message, what, tries, cause, extra=extra)
        else:
            message = "%s has failed on try %d of %d: %s"
            log.warning(message, what, tries, self._tries_max, cause, extra=extra)
        return is_set_aside


def _retry_seconds(tries: int) -> float:
    return min(RETRY_SECONDS_MIN * 2.0 ** min(tries - 1, _DOUBLINGS_MAX), RETRY_SECONDS_MAX)
