"""One instance of the author's service, from its `start` to its `stop`. All of it runs on its loop."""

import asyncio
import logging
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from truetick.errors import TruetickError
from truetick.loading.reloading import afresh, is_current
from truetick.loading.rules import Rules, only_subclass
from truetick.protocol.server.accounts import Account
from truetick.protocol.server.limits import Limits
from truetick.rules.game import Game
from truetick.simulation.stored_values import message_from
from truetick.world.message import Command
from truetick_server.letters import Contents
from truetick_server.observing.metrics import Metrics
from truetick_server.saves.store import Store
from truetick_server.saves.values import Letter
from truetick_server.service.api import Room, Service, equip
from truetick_server.service.calls import ServiceCrash, call
from truetick_server.service.delivery import Delivery
from truetick_server.service.finding import import_service, service_files

log = logging.getLogger("truetick")


@dataclass(frozen=True, kw_only=True)
class Surroundings:
    """What lasts from one session to the next, when the service is reloaded."""

    folder: Path
    store: Store | None  # None for a game that has no server event and saves nothing.
    limits: Limits
    metrics: Metrics
    send: Callable[[str, Command], Awaitable[None]]  # To the room of that run.
    rooms: dict[str, Room] = field(default_factory=dict)  # By run. Only the service's thread changes it.


class Session:
    """Calls the service's methods in the promised order: `start`, a room's `opened`, its events, `stop`."""

    _service: Service

    def __init__(self, rules: Rules, surroundings: Surroundings, *, is_reload: bool) -> None:
        """Import the service, which raises if its file does. `--auth` may have imported that already."""
        with afresh(service_files(rules) if is_reload else []):
            self._class = import_service(rules)
            self._event_types = _as_imported(rules).schema.server_events
        self.name = self._class.__name__
        if self._event_types and self._class.event is Service.event:
            message = "%s has no `async def event(self, room, event, key)`, so server events are thrown away"
            log.warning(message, self.name)
        self._around = surroundings
        self._openings: dict[str, asyncio.Task[None]] = {}  # By run, until `opened` has returned.
        self._delivery: Delivery | None = None
        self._delivering: asyncio.Task[None] | None = None

    async def start(self) -> None:
        folder = self._around.folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise TruetickError(f"cannot make the service's folder, {folder}: {error.strerror}") from None

        async def make_and_start() -> None:
            self._service = self._class.__new__(self._class)
            equip(self._service, folder, self._around.rooms)  # First, so that an `__init__` has them too.
            self._service.__init__()  # type: ignore[misc]
            await self._service.start()

        try:
            await call(f"{self.name}.start", make_and_start, self._around.limits.service_seconds_max)
        except ServiceCrash:
            await self._cancel_other_tasks()
            raise

    def begin(self, on_bug: Callable[[BaseException], None]) -> None:
        """Tell it of the rooms that are open, and from now on of events. `on_bug` is for the engine's own."""
        around = self._around
        for run, room in around.rooms.items():
            self.announce(run, room)
        if around.store is None:
            return

        def on_done(task: asyncio.Task[None]) -> None:
            error = None if task.cancelled() else task.exception()
            if error:
                on_bug(error)

        self._delivery = Delivery(around.store, self._hear, around.limits, around.metrics)
        self._delivering = asyncio.create_task(self._delivery.run())
        self._delivering.add_done_callback(on_done)

    def look_at_outbox(self) -> None:
        if self._delivery:
            self._delivery.news.set()

    def announce(self, run: str, room: Room) -> None:
        """Call `opened`, beside whatever else the service is doing."""

        async def open_room() -> None:
            seconds_max = self._around.limits.service_seconds_max
            try:
                await call(f"{self.name}.opened", lambda: self._service.opened(room), seconds_max)
            except ServiceCrash as crash:
                log.error("%s", crash, extra={"room": room.name, "traceback": crash.report()})
            if self._openings.get(run) is asyncio.current_task():  # The room may have gone and come back.
                del self._openings[run]

        self._openings[run] = asyncio.create_task(open_room())

    async def _hear(self, letter: Letter, contents: Contents) -> None:
        if letter.run in self._openings:
            await asyncio.wait([self._openings[letter.run]])
        event = message_from(self._event_types, contents.event_name, contents.values)

        def accounts() -> dict[int, Account]:
            """The service may keep this room, and ask about somebody who joins later."""
            open_room = self._around.rooms.get(letter.run)
            return {**(open_room._accounts() if open_room else {}), **contents.accounts}

        send = self._around.send
        room = Room(letter.run, contents.room_name, contents.settings, contents.private, accounts, send)
        seconds_max = self._around.limits.service_seconds_max
        await call(f"{self.name}.event", lambda: self._service.event(room, event, letter.key), seconds_max)

    async def stop(self) -> None:
        """Give it a moment for the events that wait, call its `stop`, and cancel what it has left running."""
        seconds_max = self._around.limits.service_stop_seconds_max
        if self._delivery and self._delivering:
            self._delivery.finish()
            _, unfinished = await asyncio.wait([self._delivering], timeout=seconds_max)
            if unfinished:
                log.warning("the service is stopping before it has heard every event. The outbox keeps them")
                self._delivering.cancel()
                await asyncio.wait([self._delivering])
        for opening in self._openings.values():
            opening.cancel()
        try:
            await call(f"{self.name}.stop", lambda: self._service.stop(), seconds_max)
        except ServiceCrash as crash:
            log.error("%s", crash, extra={"traceback": crash.report()})
        await self._cancel_other_tasks()

    async def _cancel_other_tasks(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        with suppress(ValueError):  # There are none.
            await asyncio.wait(others, timeout=self._around.limits.service_stop_seconds_max)


def _as_imported(rules: Rules) -> Rules:
    """The rules whose classes `import NAME` gives now. A reload that changed nothing makes new ones too."""
    if rules.module is None or is_current(rules) or rules.module.__name__ not in sys.modules:
        return rules
    module = sys.modules[rules.module.__name__]
    return Rules.of(only_subclass(module, Game), module)
