"""A server process: one port, its rooms, and an orderly end."""

import asyncio
import errno
import gc
import logging
import os
import time
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, Self

import numpy.ma  # noqa: F401  Or `np.unique` would import it, and hold up a tick.

from truetick import __version__
from truetick.errors import GameCrash, TruetickError
from truetick.simulation.simulation import Simulation
from truetick.timing.clocks import named_clock
from truetick_server.hosting.reloading import follow_rules
from truetick_server.hosting.room import MAIN, Room
from truetick_server.hosting.rooms import Rooms
from truetick_server.hosting.ticker import Ticker
from truetick_server.http.address_limits import Doorman
from truetick_server.observing.metrics import Metrics
from truetick_server.observing.reports import report_on
from truetick_server.options import Options, Recipe
from truetick_server.placement import join_cluster
from truetick_server.transport.connection import CLOSE_SECONDS_MAX, Connection

if TYPE_CHECKING:
    from truetick_server.placement.matchmaker import Usher

log = logging.getLogger("truetick")

UNHEALTHY_SECONDS = 2  # Without a tick, on top of one tick's length.
_LISTEN_BACKLOG = 1024


class Server:
    """`async with Server(...) as server: await server.stopped`."""

    rooms: Rooms
    ticker: Ticker
    stopped: asyncio.Future[None]  # Raises GameCrash if the game did in `main`, and that was the only room.

    def __init__(
        self,
        recipe: Recipe,
        options: Options,
        world: Simulation | None = None,
        parent: dict[str, Any] | None = None,
    ) -> None:
        """`world` is for `main`, and `parent` the moment of a recording that it goes on from."""
        self.clock = named_clock(options.clock)
        self.options, self.limits, self.access = options, options.limits, options.access
        self.connections: set[Connection] = set()
        self.doorman, self.metrics = Doorman(options.limits), Metrics(self)
        self._recipe, self._first = recipe, (world, parent)
        self.usher: Usher | None = None  # In a cluster.
        self._jobs: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> Self:
        options, tick_rate, rules = self.options, self._recipe.setup().tick_rate, self._recipe.rules
        if options.reload and (rules.identity.built_in or not rules.files):
            raise TruetickError("--reload watches a rules file of your own. `truetick new NAME` writes one")
        self.stopped = asyncio.get_running_loop().create_future()
        self._listener = await self._listen()  # First, so that a busy port leaves no empty recording.
        try:
            self.rooms = Rooms(self._recipe, options, self.clock, self.metrics)
            if options.cluster:
                self.usher = await join_cluster(options, self.url, self.rooms, self.metrics)
            else:
                self.rooms.begin(*self._first)
                self.rooms[MAIN].ticks_max = options.ticks
        except BaseException:
            self._listener.close()
            if hasattr(self, "rooms"):
                self.rooms.close_all()
            raise
        self._first = (None, None)
        gc.freeze()  # A full collection inside a tick would otherwise walk every module that is loaded.
        if self.rooms.disk:
            self.rooms.disk.start()
        self.ticker = Ticker(self.clock, tick_rate, self._on_end, self.stop, portable=options.portable_timer)
        self._started_ns = self.clock.now_ns()
        self.rooms.on_open, self.rooms.on_close = self.ticker.add, self._on_close
        for room in self.rooms.values():
            self.ticker.add(room)
            if options.paused:
                room.authority.pace.pause()
        self.ticker.start()
        if options.reload:
            self.run_beside(follow_rules(self.rooms))
        if self.usher:
            member = self.usher.member
            for job in (member.keep_leases, member.count_beats, member.find_orphans, member.take_placed):
                self.run_beside(job())
        try:
            await self._listener.start_serving()
        except OSError as error:  # uvloop finds some faults only now.
            await self.__aexit__()
            raise _listen_error(options.host, options.port, error) from error
        return self

    def run_beside(self, job: Coroutine[None, None, None]) -> None:
        """Beside the ticks, until the server stops. If it raises, the server stops."""
        self._jobs.append(task := asyncio.create_task(job))
        task.add_done_callback(lambda _: None if task.cancelled() else self.stop(task.exception()))

    async def _listen(self) -> asyncio.Server:
        host, port, tls = self.options.host, self.options.port, self.options.tls
        try:
            return await asyncio.get_running_loop().create_server(
                lambda: Connection(self),
                host,
                port,
                backlog=_LISTEN_BACKLOG,
                start_serving=False,
                ssl=tls,
                ssl_handshake_timeout=self.limits.handshake_seconds_max if tls else None,
            )
        except (OSError, UnicodeError) as error:
            raise _listen_error(host, port, error) from error

    async def __aexit__(self, *_: object) -> None:
        self._listener.close()
        self.ticker.stop()
        for job in self._jobs:
            job.cancel()
        if self.usher:
            self.usher.member.stop()
        for line in self.metrics.stopwatch.report(self.clock.now_ns(), final=True):
            log.info("%s", line)
        self.rooms.close_all()
        if self.usher:
            await self.usher.member.leave()
        give_up_ns = self.clock.now_ns() + CLOSE_SECONDS_MAX * 1e9
        while self.connections and self.clock.now_ns() < give_up_ns:
            await asyncio.sleep(0.005)
        for connection in list(self.connections):
            connection.abort()
        gc.unfreeze()

    @property
    def url(self) -> str:
        host, port = self._listener.sockets[0].getsockname()[:2]
        return f"ws{'s' * bool(self.options.tls)}://{f'[{host}]' if ':' in host else host}:{port}"

    def stop(self, error: BaseException | None = None) -> None:
        self.ticker.stop()
        if not self.stopped.done():
            (self.stopped.set_result if error is None else self.stopped.set_exception)(error)  # type: ignore[arg-type]

    async def drain(self) -> None:
        """Stop, but in a cluster first hand the rooms on."""
        if self.usher and self.ticker.running:
            await self.usher.member.drain()
        self.stop()

    def _on_close(self, room: Room) -> None:
        self.ticker.remove(room)
        if self.usher and self.ticker.running:
            self.usher.member.on_close(room)

    def _on_end(self, room: Room, crash: GameCrash | None) -> None:
        """With one room and no --resume, the process ends too. Otherwise `main` reopens for a player."""
        held = room.authority.awaits_successor
        (self.rooms.hold if held else self.rooms.close)(room)
        self.metrics.crashes.inc(crash is not None)
        if room.name == MAIN and (room.ticks == room.ticks_max or not (self.rooms or self.options.resume)):
            self.stop(crash)
        elif crash is not None:
            kept = f"; its recording is {room.tape.path}" if room.tape else ""
            log.error("%s%s", crash, kept, extra={"room": room.name, "traceback": crash.report()})
            if held:
                room.log.warning("the game is paused just before that, and goes on when you save the rules")
        else:
            room.log.info("%s", room.authority.stopped)

    def is_ticking(self) -> bool:
        now_ns = self.clock.now_ns()
        return self.ticker.running and all(
            (now_ns - room.ticked_ns) / 1e9 < UNHEALTHY_SECONDS + 1 / room.setup.tick_rate
            for room in self.rooms.values()
        )

    def report(self, last_ticks: int) -> dict[str, Any]:
        rooms = {name: report_on(room) for name, room in self.rooms.items()}
        if MAIN in rooms:
            rooms[MAIN] |= self.metrics.main_ticks.report(last_ticks)
        return {
            "version": __version__,
            "uptime_seconds": (self.clock.now_ns() - self._started_ns) / 1e9,
            "cpu_seconds": time.process_time(),
            "clock": self.clock.name,
            "timer": self.ticker.alarm.name,
            "connections": len(self.connections),
            "node": self.usher and self.usher.member.directory.name,
            "all_rooms": self.metrics.all_ticks.report(last_ticks),
            "rooms": rooms,
        }


def _listen_error(host: str, port: int, error: Exception) -> TruetickError:
    number = getattr(error, "errno", None) or 0
    if number == errno.EADDRINUSE:
        return TruetickError(f"port {port} on {host} is already in use: stop what has it, or choose a --port")
    cause = os.strerror(number) if number > 0 else getattr(error, "strerror", None) or error
    return TruetickError(f"cannot listen on {host}, port {port}: {cause}")
