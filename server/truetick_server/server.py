"""A server process: one port, one room, and an orderly end."""

import asyncio
import errno
import gc
import os
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from truetick import __version__
from truetick.errors import TruetickError
from truetick.netcode.limits import Limits
from truetick.simulation.simulation import Simulation
from truetick.timing.clocks import named_clock
from truetick_server.connection import CLOSE_SECONDS_MAX, Connection
from truetick_server.room import Room
from truetick_server.ticker import Ticker

UNHEALTHY_SECONDS = 2  # Without a tick, on top of one tick's length.
_LISTEN_BACKLOG = 1024


@dataclass(frozen=True, kw_only=True)
class Options:
    host: str = "127.0.0.1"
    port: int = 8765
    record: Path | None = None
    record_snapshots: bool = True
    ticks: int | None = None
    clock: str | None = None
    portable_timer: bool = False
    paused: bool = False
    admin_token: str | None = field(default=None, repr=False)
    parent: dict[str, Any] | None = None  # The moment of another recording that this run goes on from.
    limits: Limits = field(default_factory=Limits)


class Server:
    """`async with Server(...) as server: await server.stopped`."""

    room: Room
    ticker: Ticker
    stopped: asyncio.Future[None]  # Raises GameCrash if the game did.

    def __init__(self, simulation: Simulation, options: Options) -> None:
        self.clock = named_clock(options.clock)
        self.limits, self.admin_token = options.limits, options.admin_token
        self.connections: set[Connection] = set()
        self._simulation, self._options = simulation, options

    async def __aenter__(self) -> Self:
        options, loop = self._options, asyncio.get_running_loop()
        self._listener = await self._listen()  # First, so that a busy port leaves no empty recording.
        try:
            self.room = Room(
                "main",
                self._simulation,
                self.clock,
                limits=self.limits,
                record=options.record,
                record_snapshots=options.record_snapshots,
                ticks=options.ticks,
                parent=options.parent,
            )
        except BaseException:
            self._listener.close()
            raise
        self.stopped = loop.create_future()
        gc.freeze()  # A full collection inside a tick would otherwise walk every module that is loaded.
        self.room.start_clock()
        if options.paused:
            self.room.authority.pace.pause()
        self._started_ns = self.clock.now_ns()
        self.ticker = Ticker(self.room, self.clock, self._on_stop, portable=options.portable_timer)
        try:
            await self._listener.start_serving()
        except OSError as error:  # uvloop finds some faults only now.
            await self.__aexit__()
            raise _listen_error(options.host, options.port, error) from error
        return self

    async def _listen(self) -> asyncio.Server:
        host, port = self._options.host, self._options.port
        try:
            return await asyncio.get_running_loop().create_server(
                lambda: Connection(self), host, port, backlog=_LISTEN_BACKLOG, start_serving=False
            )
        except (OSError, UnicodeError) as error:
            raise _listen_error(host, port, error) from error

    async def __aexit__(self, *_: object) -> None:
        self._listener.close()
        self.ticker.stop()
        self.room.close()
        give_up_ns = self.clock.now_ns() + CLOSE_SECONDS_MAX * 1e9
        while self.connections and self.clock.now_ns() < give_up_ns:
            await asyncio.sleep(0.005)
        for connection in list(self.connections):
            connection.abort()
        gc.unfreeze()

    @property
    def url(self) -> str:
        host, port = self._listener.sockets[0].getsockname()[:2]
        return f"ws://[{host}]:{port}" if ":" in host else f"ws://{host}:{port}"

    def stop(self) -> None:
        self.ticker.stop()

    def _on_stop(self, error: BaseException | None) -> None:
        if self.stopped.done():
            return
        if error is None:
            self.stopped.set_result(None)
        else:
            self.stopped.set_exception(error)

    def is_ticking(self) -> bool:
        idle_seconds = (self.clock.now_ns() - self.room.ticked_ns) / 1e9
        return not self.stopped.done() and idle_seconds < UNHEALTHY_SECONDS + 1 / self.room.setup.tick_rate

    def report(self, last_ticks: int) -> dict[str, Any]:
        return {
            "version": __version__,
            "uptime_seconds": (self.clock.now_ns() - self._started_ns) / 1e9,
            "cpu_seconds": time.process_time(),
            "clock": self.clock.name,
            "timer": self.ticker.alarm.name,
            "connections": len(self.connections),
            "rooms": {self.room.name: self.room.report(last_ticks)},
        }


def _listen_error(host: str, port: int, error: Exception) -> TruetickError:
    number = getattr(error, "errno", None) or 0
    if number == errno.EADDRINUSE:
        return TruetickError(f"port {port} on {host} is already in use: stop what has it, or choose a --port")
    cause = os.strerror(number) if number > 0 else getattr(error, "strerror", None) or error
    return TruetickError(f"cannot listen on {host}, port {port}: {cause}")
