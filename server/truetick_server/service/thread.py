"""The service's own thread and event loop, on which nothing that it does can hold up a tick."""

import asyncio
import logging
import sys
import threading
import time
import traceback
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from truetick.errors import game_frames
from truetick.text import printable
from truetick_server.service.calls import ServiceCrash

log = logging.getLogger("truetick")

T = TypeVar("T")

# How long a thread that wants the interpreter lets another go on computing. Python's own 5 ms would make
# ticks late beside a busy service.
SWITCH_SECONDS = 0.0005


class ServiceThread:
    """The ticks' thread makes it and hands it work. It is a daemon, since the service may never return."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(_log_stray_error)
        self._is_closing = False
        self._asked_at: float | None = None  # When it was asked for a sign of life that it has yet to give.
        self._thread = threading.Thread(target=self._run, name="truetick-service", daemon=True)
        sys.setswitchinterval(min(sys.getswitchinterval(), SWITCH_SECONDS))
        self._thread.start()

    def _run(self) -> None:
        asyncio.set_event_loop(self._loop)
        while not self._is_closing:
            try:
                self._loop.run_forever()
            except (SystemExit, KeyboardInterrupt) as error:  # asyncio lets these two out of any task.
                _log_stray_error(self._loop, {"exception": error})
        self._loop.close()

    def soon(self, function: Callable[..., object], *arguments: object) -> None:
        """Have the thread call that, after all that it was handed before."""
        self._loop.call_soon_threadsafe(function, *arguments)

    async def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Have the thread run that, and wait for it without blocking."""
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, self._loop))

    def blocked_seconds(self) -> float:
        """For how long its loop has run nothing else. Each call asks it for a new sign of life."""
        asked_at = self._asked_at
        if asked_at is not None:
            return time.monotonic() - asked_at
        self._asked_at = time.monotonic()
        self.soon(self._show_life)
        return 0

    def _show_life(self) -> None:
        self._asked_at = None

    def place(self) -> str:
        """The line of the author's that the thread is on, with those that called it. It may be empty."""
        frame = sys._current_frames().get(self._thread.ident or 0)
        if frame is None:
            return ""
        stack = traceback.extract_stack(frame)
        machinery = (asyncio.__path__[0], threading.__file__)
        frames = [one for one in game_frames(stack) if not one.filename.startswith(machinery)]
        lines = "".join(traceback.format_list(frames)).splitlines()
        # As in a crash's report, the last line is a summary, which the text log leaves out.
        return "\n".join(map(printable, [*lines, "truetick: the service is here"]))

    def close(self) -> None:
        """The thread ends as soon as the service lets it."""

        def stop() -> None:
            self._is_closing = True
            self._loop.stop()

        self.soon(stop)


def _log_stray_error(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """For what a task or a callback that the service started by itself has raised."""
    error = context.get("exception")
    if error is None:
        log.error("the service: %s", printable(context["message"]))
        return
    crash = ServiceCrash(error, "a task of its own")
    log.error("%s", crash, extra={"traceback": crash.report()})
