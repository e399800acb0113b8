"""A server: puts the parts together on one port, and takes them apart in order."""

import asyncio
import errno
import gc
import importlib.util
import logging
import secrets
import time
from collections.abc import Coroutine
from contextlib import ExitStack
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Self

import numpy.ma  # noqa: F401  Otherwise the first `np.unique` would import it, and hold up a tick.

from truetick import __version__, text
from truetick.compiled import IS_COMPILED
from truetick.errors import TruetickError
from truetick.protocol.server.requests import Pause
from truetick.protocol.server.uploads import Quota
from truetick.simulation.simulation import Simulation
from truetick.timing.clocks import named_clock
from truetick.windows import reason_of
from truetick_server.connection import Connection, Services
from truetick_server.hosting.reloading import follow_rules
from truetick_server.hosting.room import Facilities
from truetick_server.hosting.rooms import Rooms
from truetick_server.hosting.saving import Saving
from truetick_server.hosting.watchdog import Watchdog
from truetick_server.http.address_limits import AddressLimits
from truetick_server.http.keys import Keys, server_id_from
from truetick_server.http.lobby import CodeDoor
from truetick_server.http.routes import Router
from truetick_server.observing.metrics import Metrics
from truetick_server.observing.profile import Stopwatch
from truetick_server.observing.repeats import WarningLimit
from truetick_server.observing.reports import ServerReport
from truetick_server.observing.slow_lines import log_slow_lines
from truetick_server.options import Options
from truetick_server.placement.directory import Directory, LocalDirectory
from truetick_server.placement.matchmaker import Matchmaker
from truetick_server.placement.shares import Shares
from truetick_server.recipe import MAIN, Recipe
from truetick_server.saves.opening import needs_store, open_store
from truetick_server.saves.place import parse_place
from truetick_server.saves.store import Store
from truetick_server.service.folder import service_folder
from truetick_server.service.host import ServiceHost
from truetick_server.storage.disk import Disk
from truetick_server.storage.folder import KEY_BYTES, Folder
from truetick_server.storage.retention import Retention
from truetick_server.storage.running import RunningNote
from truetick_server.transport.listener import Accepted, Listener
from truetick_server.transport.websocket import CLOSE_SECONDS_MAX, ServerWebSocket

if TYPE_CHECKING:  # It imports redis, which a server that stands alone does without.
    from truetick_server.placement.member import Member

log = logging.getLogger("truetick")


class Server:
    """Use it as `async with Server(...) as server: await server.stopped`.

    Each part is given only the few others that it needs. The routes see the server itself as a `Health`.
    """

    rooms: Rooms
    stopped: asyncio.Future[None]  # Raises GameCrash if the game did in `main`, and that was the only room.
    _services: Services
    _watchdog: Watchdog

    def __init__(
        self,
        recipe: Recipe,
        options: Options,
        world: Simulation | None = None,
        parent: dict[str, Any] | None = None,
        owners: dict[int, bytes] | None = None,
    ) -> None:
        """`world` is for `main`. From a recording, it has a `parent` moment, and its seats have `owners`."""
        self.options = options
        self.clock = named_clock(options.clock)
        self.metrics = Metrics()
        self.connections: set[Connection] = set()
        self.store: Store | None = None  # Only a game that needs one has one.
        self.asked_to_stop = asyncio.Event()  # Once it is set, a slow service's `start` is not waited for.
        self._recipe = recipe
        self._first_world = world
        self._first_parent = parent
        self._first_owners = owners
        self._stopwatch = Stopwatch(self.clock, profiling=options.profile)
        self._member: Member | None = None
        self._service: ServiceHost | None = None
        self._jobs: list[asyncio.Task[None]] = []
        self._to_close = ExitStack()  # What must last for as long as any room's code can run.

    # Starting

    async def __aenter__(self) -> Self:
        options = self.options
        self._check_recipe()
        self.stopped = asyncio.get_running_loop().create_future()
        self._listener = self._take_port()  # First, so that a busy port leaves no empty recording.
        try:
            self.rooms = await self._make_rooms()
            self._watchdog.on_fatal = self.rooms.record_hang
            try:
                await self._start_service()
                directory = await self._open_directory()
            except BaseException:
                self.rooms.close_all()
                raise
        except BaseException:
            self._to_close.close()
            await self._listener.close()
            await self._close_service()
            await self._close_store()
            raise
        matchmaker = Matchmaker(self.rooms, directory, Shares(self.rooms, options.limits, self.clock))
        code_door = CodeDoor(matchmaker, options.limits, self.clock)
        self._services = Services(
            clock=self.clock,
            limits=options.limits,
            access=options.access,
            address_limits=AddressLimits(options.limits),
            router=Router(options.access, self._make_keys(), options.limits, matchmaker, code_door, self),
            ticker=self.rooms.ticker,
            metrics=self.metrics,
            connections=self.connections,
        )
        self._start_ticking()
        try:
            self._listener.start(self._new_socket)
        except OSError as error:  # Another process that had only taken the port has begun to listen.
            await self.__aexit__()
            raise _listen_error(options.host, options.port, error) from error
        return self

    def _make_keys(self) -> Keys:
        limits = self.options.limits
        if self.store:
            return Keys(self.store.server_id, limits, self.clock.now_ns, self._takes_no_new_row)
        return Keys(server_id_from(self.rooms.key), limits, self.clock.now_ns)

    async def _takes_no_new_row(self, account_id: str) -> bool:
        """A game that has a store only for its outbox keeps no accounts there."""
        assert self.store is not None
        return not self.rooms.recipe.rules.schema.saved_kinds or await self.store.has_account(account_id)

    def _check_recipe(self) -> None:
        self._recipe.setup()  # It raises if a setting or a rate does not fit the game.
        rules = self._recipe.rules
        if self.options.reload and (rules.identity.built_in or not rules.files):
            raise TruetickError("--reload watches a rules file of your own. `truetick new NAME` writes one")
        if (self.options.lockstep or 0) > rules.game.max_players:
            raise TruetickError(
                f"--lockstep {self.options.lockstep} would wait for ever: "
                f"{rules.identity.name} takes {text.count(rules.game.max_players, 'player')} at most"
            )

    def _take_port(self) -> Listener:
        options = self.options
        try:
            return Listener(options.host, options.port, options.tls, options.limits.handshake_seconds_max)
        except (OSError, UnicodeError) as error:
            raise _listen_error(options.host, options.port, error) from error

    def _new_socket(self, address: str) -> Accepted | None:
        connection = Connection(self._services)
        if not connection.on_accepted(address):
            return None
        websocket = ServerWebSocket(connection, self.rooms.ticker, self.clock.now_ns, self.options.limits)
        return Accepted(websocket, connection.on_lost)

    async def _make_rooms(self) -> Rooms:
        options = self.options
        disk = self._open_disk()
        try:
            key = disk.folder.key() if disk else secrets.token_bytes(KEY_BYTES)
            self.store = await self._open_store(key)
        except BaseException:
            if disk:
                disk.close()
            raise
        facilities = Facilities(
            clock=self.clock,
            limits=options.limits,
            key=key,
            has_logins=options.access.check is not None,
            disk=disk,
            frames_quota=Quota(options.retention.frames_bytes_per_hour(options.limits)),
            saving=Saving(self.store, options.limits, key) if self.store else None,
            running=self._start_watchdog(disk.folder if disk else None),
            reloads=options.reload,
            keeps_main=options.keeps_main,
            lockstep=options.lockstep,
            metrics=self.metrics,
            stopwatch=self._stopwatch,
            warnings=WarningLimit(),
        )
        return Rooms(
            self._recipe,
            facilities,
            stop_server=self.stop,
            resumes=options.resume,
            record_snapshots=options.record_snapshots,
            portable_timer=options.portable_timer,
        )

    def _start_watchdog(self, folder: Folder | None) -> RunningNote:
        """Return the note that it watches, in which the rooms say whose code is running."""
        note = folder.running if folder else RunningNote()
        try:
            note.store(folder)
        except OSError as error:
            log.warning("if a room kills the server, the next start cannot tell which: %s", error)
        self._to_close.callback(note.close)
        self._watchdog = Watchdog(note, self.options.limits.hook_seconds_max, self.options.log_format)
        self._watchdog.has_service = self.has_service
        self._to_close.callback(self._watchdog.close)
        return note

    def _open_disk(self) -> Disk | None:
        options = self.options
        if options.record is None:
            return None
        folder = Folder(options.record, self._recipe.rules.identity.name, shared=bool(options.cluster))
        looks_after_folder = options.resume or options.retention != Retention()
        if looks_after_folder and not (folder.holds_lock or options.cluster):
            folder.close()
            raise TruetickError(
                f"another server is using {folder.path}, so this one cannot --resume or --keep there"
            )
        return Disk(folder, options.retention, options.limits)

    async def _open_store(self, folder_key: bytes) -> Store | None:
        rules = self._recipe.rules
        place = parse_place(self.options.saves)  # Nonsense is refused even if the game has no use for it.
        # A world from a recording is in the past, so it must not overwrite what its players have today.
        if self._first_parent is not None or not needs_store(rules):
            return None
        return await open_store(
            place,
            rules.identity.name,
            in_cluster=self.options.cluster is not None,
            first_server_id=server_id_from(folder_key),
        )

    async def _start_service(self) -> None:
        """A server that goes on from a recording has none, or it would act on the same results again."""
        rules = self._recipe.rules
        options = self.options
        if self._first_world is None:
            folder = service_folder(rules.identity.name, parse_place(options.saves), options.record)
            self._service = ServiceHost(folder, self.store, options.limits, self.metrics)
            await self._service.start(rules, self.asked_to_stop)

    def has_service(self) -> bool:
        return self._service is not None and self._service.has_thread

    async def _close_service(self) -> None:
        if self._service:
            await self._service.close()

    async def _open_directory(self) -> Directory:
        """Alone, a server opens its first rooms itself. In a cluster, they are placed on it."""
        options = self.options
        if options.cluster is None:
            await self.rooms.open_first(self._first_world, self._first_parent, self._first_owners)
            if MAIN in self.rooms:  # It may be parked, or not wanted.
                self.rooms[MAIN].ticks_max = options.ticks
            self._first_world = None  # So that it is freed if `main` closes.
            local = LocalDirectory(self.rooms)
            self.run_beside(local.give_up_old_rooms())
            if self.store:
                self.run_beside(local.resume_when_store_is_back(self.store))
            return local
        if importlib.util.find_spec("redis") is None:
            raise TruetickError("--cluster needs the extra `cluster`. Run: pip install redis")
        from truetick_server.cluster import join_cluster

        self._member, directory = await join_cluster(
            options.cluster,
            self.url,
            self.rooms,
            self.metrics,
            options.limits,
            behind_proxy=options.access.behind_proxy,
        )
        self._watchdog.on_held_up = self._member.stand_in.extend
        return directory

    def _start_ticking(self) -> None:
        gc.freeze()  # A full collection inside a tick would otherwise walk every module that is loaded.
        self._started_ns = self.clock.now_ns()
        if self.options.paused:
            for room in self.rooms.values():
                room.machine.request(Pause())
        self.rooms.start()
        if self.store:
            self.run_beside(self.store.watch())
        if self.options.profile:
            self.run_beside(log_slow_lines())
        if self.options.reload:
            self.run_beside(follow_rules(self.rooms))
        if self._service:
            for job in self._service.attach(self.rooms, self.stop, reloads=self.options.reload):
                self.run_beside(job)
        if self._member:
            for job in self._member.jobs():
                self.run_beside(job)

    def run_beside(self, job: Coroutine[None, None, None]) -> None:
        """Run a job beside the ticks, until the server stops. If the job ends first, the server stops."""

        def on_done(task: asyncio.Task[None]) -> None:
            if not task.cancelled():
                self.stop(task.exception())

        task = asyncio.create_task(job)
        task.add_done_callback(on_done)
        self._jobs.append(task)

    @property
    def url(self) -> str:
        host, port = self._listener.address
        if ":" in host:
            host = f"[{host}]"
        scheme = "wss" if self.options.tls else "ws"
        return f"{scheme}://{host}:{port}"

    # Stopping

    def stop(self, error: BaseException | None = None) -> None:
        """Run no more ticks, and have `stopped` return, or raise that error."""
        self.rooms.ticker.stop()
        if self.stopped.done():
            return
        if error is None:
            self.stopped.set_result(None)
        else:
            self.stopped.set_exception(error)

    async def drain(self) -> None:
        """Stop, but in a cluster first hand the rooms on."""
        if self._member and self.is_running:
            await self._member.drain()
        self.stop()

    async def __aexit__(self, *_: object) -> None:
        self._listener.stop()
        for job in self._jobs:
            job.cancel()
        if self._member:
            self._member.stop()
        for line in self._stopwatch.report(self.clock.now_ns(), final=True):
            log.info("%s", line)
        with self._to_close:
            self.rooms.close_all()
        await self._listener.close()
        await self._close_service()
        await self._close_store()  # Before leaving, so that the next node finds each room's last batch.
        if self._member:
            await self._member.leave()
        # Give clients a moment to read their goodbyes and hang up.
        give_up_ns = self.clock.now_ns() + CLOSE_SECONDS_MAX * 1e9
        while self.connections and self.clock.now_ns() < give_up_ns:
            await asyncio.sleep(0.005)
        for connection in list(self.connections):
            connection.abort()
        gc.unfreeze()

    async def _close_store(self) -> None:
        if self.store:
            await self.store.close()

    # Its health, for the routes

    @property
    def is_running(self) -> bool:
        return self.rooms.ticker.running

    @property
    def connection_count(self) -> int:
        return len(self.connections)

    def is_ticking(self) -> bool:
        return self.rooms.are_ticking()

    def why_not_ready(self) -> str | None:
        is_draining = self._member is not None and self._member.transfers.draining
        if is_draining or not self.is_ticking():
            return "stopping"
        return self._member.readiness.obstacle if self._member else None

    async def retry_events(self) -> int:
        return await self.store.retry_letters() if self.store else 0

    def metrics_text(self) -> str:
        disk = self.rooms.disk
        report = ServerReport(
            rooms=[room.report() for room in self.rooms.values()],
            parked_rooms=len(self.rooms.parked.by_code),
            connections=len(self.connections),
            disk_free_bytes=disk.free_bytes if disk else 0,
            disk_is_low=disk is not None and disk.is_low,
            directory_is_up=self._member.connected if self._member else None,
            saves=self.store.report() if self.store else None,
        )
        return self.metrics.text(report)

    def _load(self) -> dict[str, float]:
        """`truetick bots` works out from two of these how many rooms one core holds."""
        in_play = [room for room in self.rooms.values() if room.simulation.state.players]
        empty = [room for room in self.rooms.values() if not room.simulation.state.players]
        return {
            "empty_rooms": len(empty),
            "empty_seconds": sum(room.spent_ns for room in empty) / 1e9,
            "rooms": len(in_play),
            "played_seconds": sum(room.ticks / room.tick_rate for room in in_play),
            # Spinning only fills time that is to spare, so it takes none from more rooms.
            "busy_seconds": max(0, time.process_time() - self.rooms.ticker.spun_ns / 1e9),
        }

    def stats(self, last_ticks: int) -> dict[str, Any]:
        rooms = {name: room.report().stats() for name, room in self.rooms.items()}
        if MAIN in rooms:
            rooms[MAIN] |= self.metrics.main_ticks.report(last_ticks)
        return {
            "version": __version__,
            "uptime_seconds": (self.clock.now_ns() - self._started_ns) / 1e9,
            "cpu_seconds": time.process_time(),
            "load": self._load(),
            "compiled": IS_COMPILED,
            "clock": self.clock.name,
            "timer": self.rooms.ticker.timer_name,
            "connections": len(self.connections),
            "node": self._member.name if self._member else None,
            "all_rooms": self.metrics.all_ticks.report(last_ticks),
            "rooms": rooms,
            "saves": asdict(self.store.report()) if self.store else None,
            "parked": self.rooms.parked.stats(),
        }


def _listen_error(host: str, port: int, error: Exception) -> TruetickError:
    if getattr(error, "errno", None) == errno.EADDRINUSE:
        return TruetickError(f"port {port} on {host} is already in use: stop what has it, or choose a --port")
    if getattr(error, "errno", None) == errno.EADDRNOTAVAIL:
        cause = "that is not an address of this machine. 0.0.0.0 stands for all of them"
    elif isinstance(error, OSError):
        cause = reason_of(error)
    else:
        cause = str(error)
    return TruetickError(f"cannot listen on {host}, port {port}: {cause}")
