"""Runs a game's service beside a server's rooms, and carries all that crosses between their two threads."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from pathlib import Path

from truetick.errors import GameCrash, TruetickError
from truetick.loading.reloading import POLL_SECONDS, FileWatch, log_entry_for
from truetick.loading.rules import Rules
from truetick.names import is_private_room
from truetick.protocol.server.limits import Limits
from truetick.simulation.stored_values import UnfitSave, message_from, message_values
from truetick.text import brief
from truetick.world.message import Command
from truetick_server.hosting.room import HostedRoom
from truetick_server.hosting.rooms import Rooms
from truetick_server.observing.metrics import Metrics
from truetick_server.saves.store import Store
from truetick_server.service.api import Room
from truetick_server.service.backlog import bound_outbox
from truetick_server.service.calls import waiting_for_a_room
from truetick_server.service.finding import SUFFIX, has_service, service_files
from truetick_server.service.session import Session, Surroundings
from truetick_server.service.thread import ServiceThread

log = logging.getLogger("truetick")

_GONE = "the room has closed, or has moved to another node"
_LOOK_SECONDS = 0.5  # Between two looks at whether the service's loop is blocked.
_GRACE_SECONDS = 0.5  # On top of a limit, so that the service's own loop can report first that it was passed.
_STEPS_OF_STOPPING = 2  # The last events, and then `stop`. Each may take `service_stop_seconds_max`.


class ServiceHost:
    """The server drives it from the ticks' thread. A game that has no service gets no thread.

    Only the ticks' thread touches a room, and only the service's thread touches the session.
    """

    _rooms: Rooms
    _stop_server: Callable[[BaseException], None]

    def __init__(self, folder: Path, store: Store | None, limits: Limits, metrics: Metrics) -> None:
        self._loop = asyncio.get_running_loop()
        self._around = Surroundings(
            folder=folder, store=store, limits=limits, metrics=metrics, send=self._send
        )
        self._limits = limits
        self._thread: ServiceThread | None = None
        self._hosted: dict[str, HostedRoom] = {}  # By run.
        self._views: dict[str, Room] = {}  # Likewise.
        self._session: Session | None = None
        self._has_begun = False  # Whether the session is being told of rooms and events.
        self._is_closed = False

    @property
    def has_thread(self) -> bool:
        return self._thread is not None

    # On the ticks' thread

    async def start(self, rules: Rules, asked_to_stop: asyncio.Event) -> None:
        """Before any room opens. Raises if the game has a service that cannot be imported or started."""
        if has_service(rules):
            starting = asyncio.create_task(self._start(rules, is_reload=False))
            stopping = asyncio.create_task(asked_to_stop.wait())
            await asyncio.wait([starting, stopping], return_when=asyncio.FIRST_COMPLETED)
            stopping.cancel()
            if starting.cancel():
                raise TruetickError("the server was told to stop while its service was starting")
            starting.result()
        elif rules.schema.server_events:
            wanted = rules.companion_path(SUFFIX).name if rules.files else "NAME_service.py"
            message = (
                "the game has server events, but no subclass of truetick_server.Service in %s to hear them"
            )
            log.warning(message, wanted)

    async def _start(self, rules: Rules, *, is_reload: bool) -> None:
        if self._thread is None:
            self._thread = ServiceThread()
            if self._around.store:
                self._thread.soon(self._watch_letters, self._around.store)
        seconds_max = self._limits.service_seconds_max
        try:
            async with asyncio.timeout(seconds_max + self._stop_seconds_max):
                await self._thread.run(self._replace_session(rules, is_reload))
        except TimeoutError:
            log.error("the service is blocked", extra={"traceback": self._thread.place()})
            raise TruetickError(f"the service has not started in {seconds_max:g} s") from None

    @property
    def _stop_seconds_max(self) -> float:
        return _STEPS_OF_STOPPING * self._limits.service_stop_seconds_max + _GRACE_SECONDS

    def attach(
        self, rooms: Rooms, stop_server: Callable[[BaseException], None], *, reloads: bool
    ) -> list[Coroutine[None, None, None]]:
        """Tell the service of the rooms that are open, and from now on of others. Return the jobs to run."""
        self._rooms = rooms
        self._stop_server = stop_server
        rooms.on_each_open(self._on_opened)
        rooms.on_each_close(self._on_closed)
        self._begin()
        jobs = []
        if self._thread or reloads:
            jobs.append(self._look_after())
        if reloads:
            jobs.append(self._follow_files(FileWatch(service_files(rooms.recipe.rules))))
        around = self._around
        if around.store:
            jobs.append(bound_outbox(around.store, around.limits, around.metrics, lambda: self.has_thread))
        return jobs

    def _begin(self) -> None:
        if self._thread:
            self._hosted = {room.run: room for room in self._rooms.values()}
            self._views = {run: self._view_of(room) for run, room in self._hosted.items()}
            self._thread.soon(self._begin_session, self._views.copy())

    def _view_of(self, room: HostedRoom) -> Room:
        settings = room.simulation.setup.settings
        return Room(room.run, room.name, settings, is_private_room(room.name), room.accounts, self._send)

    def _on_opened(self, room: HostedRoom) -> None:
        if self._thread:
            self._hosted[room.run] = room
            self._views[room.run] = self._view_of(room)
            self._thread.soon(self._add_room, room.run, self._views[room.run])

    def _on_closed(self, room: HostedRoom) -> None:
        if self._thread and self._hosted.pop(room.run, None):
            # The service may keep its view for ever, and that must not keep the room's world in memory.
            self._views.pop(room.run)._accounts = room.accounts().copy
            self._thread.soon(self._around.rooms.pop, room.run, None)

    async def _look_after(self) -> None:
        """Say when the service is blocked. Runs until it is cancelled."""
        while self._thread is None:  # A reload may bring one.
            await asyncio.sleep(_LOOK_SECONDS)
        has_warned = False
        while True:
            seconds = self._thread.blocked_seconds()
            self._around.metrics.service_blocked_seconds = seconds
            is_too_long = seconds > self._limits.service_seconds_max
            if is_too_long and not has_warned:
                message = (
                    "the service has been blocked for %.0f s, and hears nothing meanwhile. Rooms play on"
                )
                log.warning(message, seconds, extra={"traceback": self._thread.place()})
            has_warned = is_too_long
            await asyncio.sleep(_LOOK_SECONDS)

    async def _follow_files(self, watch: FileWatch) -> None:
        """`--reload`: start it anew when it is saved, or the rules are. Runs until it is cancelled."""
        rules = self._rooms.recipe.rules
        while True:
            await asyncio.sleep(POLL_SECONDS)
            if not watch.was_saved() and rules is self._rooms.recipe.rules:
                continue
            rules = self._rooms.recipe.rules
            watch = FileWatch(service_files(rules))
            try:
                if has_service(rules):
                    await self._start(rules, is_reload=True)
                    self._begin()
                elif self._thread:
                    await self._thread.run(self._stop_session())
            except (GameCrash, TruetickError) as error:
                line, extra = log_entry_for(error)
                outcome = "the old service runs on" if self._session else "events wait for a service"
                log.error("%s, because %s", outcome, line, extra=extra)

    async def close(self) -> None:
        """After the rooms have closed, and before the store does. A service that hangs is left behind."""
        self._hosted.clear()
        if self._thread is None or self._is_closed:
            return
        self._thread.soon(self._around.rooms.clear)
        try:
            async with asyncio.timeout(self._stop_seconds_max):
                await self._thread.run(self._stop_session())
        except TimeoutError:
            message = "the service has not stopped in %g s, so the server stops without it"
            log.error(message, self._stop_seconds_max, extra={"traceback": self._thread.place()})
        finally:
            self._is_closed = True
            self._thread.close()

    async def _run_command(self, run: str, command: Command) -> None:
        room = self._hosted.get(run)
        if room is None:
            raise TruetickError(_GONE)
        schema = room.simulation.schema
        name = type(command).__name__
        if type(command) not in schema.commands:  # After a reload, the service may hold other rules' classes.
            try:
                command = message_from(schema.commands, name, message_values(command))
            except UnfitSave as error:
                raise _mistake(f"send takes one of the game's `commands`, but {error}") from None
        if type(command) not in schema.server_commands:
            raise _mistake(f'send takes a command that has sent_by="server", and {name} is for players')
        await room.send_command(command)

    # On the service's thread

    async def _send(self, run: str, command: Command) -> None:
        if not isinstance(command, Command):
            raise _mistake(f"send takes a command, such as Gift(xp=5), not {brief(command)}")
        if self._is_closed:
            raise TruetickError(_GONE)
        with waiting_for_a_room():
            running = asyncio.run_coroutine_threadsafe(self._run_command(run, command), self._loop)
            await asyncio.wrap_future(running)

    def _watch_letters(self, store: Store) -> None:
        def on_news() -> None:
            if self._session:
                self._session.look_at_outbox()

        store.watch_letters(on_news)

    async def _replace_session(self, rules: Rules, is_reload: bool) -> None:
        """The old one stops only once the new one is imported, so a slip in the file leaves it running."""
        session = Session(rules, self._around, is_reload=is_reload)
        await self._stop_session()
        await session.start()
        self._session = session
        log.info("started the service %s, whose folder is %s", session.name, self._around.folder)

    async def _stop_session(self) -> None:
        session = self._session
        self._has_begun = False
        if session:
            self._session = None
            await session.stop()

    def _begin_session(self, rooms: dict[str, Room]) -> None:
        def on_bug(error: BaseException) -> None:
            self._loop.call_soon_threadsafe(self._stop_server, error)

        self._around.rooms.clear()
        self._around.rooms.update(rooms)
        if self._session:
            self._has_begun = True
            self._session.begin(on_bug)

    def _add_room(self, run: str, room: Room) -> None:
        self._around.rooms[run] = room
        if self._session and self._has_begun:
            self._session.announce(run, room)


def _mistake(text: str) -> TruetickError:
    """A service expects this error from a room that has closed, and passes over it. So it is logged too."""
    log.error("the service's room.%s", text)
    return TruetickError(text)
