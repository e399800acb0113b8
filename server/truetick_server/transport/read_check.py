"""Finds out whether a client that says nothing is still reading."""

import asyncio
from collections.abc import Callable

from truetick_server.transport.handler import Transport

SLOWEST_BYTES_PER_SECOND = 5000  # A client is given time to read, at this rate, all that is ahead of a ping.
_LOOKS_PER_LIMIT = 4


class ReadCheck:
    """Pings a client now and then, and calls `on_idle` if no answer comes.

    A full send buffer would show the same, but the kernel and a proxy can swallow hours of a small game.
    It counts its own looks and not the clock, so a server that was held up does not blame the client.
    """

    def __init__(
        self,
        transport: Transport,
        idle_seconds: float,
        is_needed: Callable[[], bool],
        on_idle: Callable[[], None],
    ) -> None:
        self._transport = transport
        self._idle_seconds = idle_seconds
        self._is_needed = is_needed
        self._on_idle = on_idle
        self._pinged_at_bytes = 0  # How much had been sent before the last ping.
        self._seconds_left = idle_seconds
        self._look()

    def _look(self) -> None:
        transport = self._transport
        step_seconds = self._idle_seconds / _LOOKS_PER_LIMIT
        self._timer = asyncio.get_running_loop().call_later(step_seconds, self._look)
        if not self._is_needed():
            return
        if transport.awaits_pong:
            self._seconds_left -= step_seconds
            if self._seconds_left <= 0:
                self.cancel()
                self._on_idle()
            return
        unread_bytes = transport.sent_bytes - self._pinged_at_bytes  # At most, as the last one was answered.
        self._seconds_left = self._idle_seconds + unread_bytes / SLOWEST_BYTES_PER_SECOND
        self._pinged_at_bytes = transport.sent_bytes
        transport.ping()

    def cancel(self) -> None:
        self._timer.cancel()
