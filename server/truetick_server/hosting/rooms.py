"""A server's rooms: opening, resuming, reloading and closing them."""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from truetick import text
from truetick.errors import GameCrash, GameError, TruetickError
from truetick.loading.rules import Rules
from truetick.protocol.messages import Close
from truetick.protocol.server.admission import Inherited
from truetick.protocol.server.events import Crashed, Ended
from truetick.recording.format import Header
from truetick.rules.setup import Setup
from truetick.simulation.carrying_over import carry_over_to_rules
from truetick.simulation.simulation import Simulation
from truetick.timing.clocks import utc_now
from truetick_server.denied import Denied
from truetick_server.hosting.lockstep_ticker import LockstepTicker
from truetick_server.hosting.parked import ParkedRooms
from truetick_server.hosting.room import Facilities, HostedRoom
from truetick_server.hosting.store_link import StoreLink
from truetick_server.hosting.ticker import Ticker
from truetick_server.recipe import MAIN, Recipe
from truetick_server.storage.claims import Claim
from truetick_server.storage.recovery import Back, Over, Parked, bring_all_back
from truetick_server.storage.resuming import start_afresh
from truetick_server.storage.standing import Standing

log = logging.getLogger("truetick")

FAILED_STARTS_RECORDED_MAX = 10  # After that they are only logged.
UNHEALTHY_SECONDS = 2  # Without a tick, on top of one tick's length.


class Rooms(Mapping[str, HostedRoom]):
    """The rooms that are open in this process, by name. From `start` on, each is on the ticker.

    A room that stops is closed, and the others go on. Only if it was `main`, and nothing could follow it, is
    the server told to stop.
    """

    def __init__(
        self,
        recipe: Recipe,
        facilities: Facilities,
        *,
        stop_server: Callable[[BaseException | None], None],
        resumes: bool,
        record_snapshots: bool,
        portable_timer: bool,
    ) -> None:
        """`resumes` says that the next process will bring back the rooms that are open when this one ends."""
        self.recipe = recipe
        self.disk = facilities.disk
        self.limits = facilities.limits
        self.key = facilities.key
        self.parked = ParkedRooms()
        self.ticker: Ticker | LockstepTicker
        if facilities.lockstep:
            self.ticker = LockstepTicker(facilities.clock, facilities.metrics, self._on_stopped, stop_server)
        else:
            self.ticker = Ticker(
                facilities.clock,
                facilities.metrics,
                recipe.setup().tick_rate,
                self._on_stopped,
                stop_server,
                portable=portable_timer,
            )
        self._facilities = facilities
        self._stop_server = stop_server
        self._resumes = resumes
        self.expects_restart = resumes  # Whether players are told to redial when the server stops.
        self._record_snapshots = record_snapshots
        self._rooms: dict[str, HostedRoom] = {}
        self._open_listeners: list[Callable[[HostedRoom], None]] = []
        self._close_listeners: list[Callable[[HostedRoom], None]] = []
        self._has_started = False
        self._opened = 0
        self._failed_starts = 0

    def __getitem__(self, name: str) -> HostedRoom:
        return self._rooms[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._rooms)

    def __len__(self) -> int:
        return len(self._rooms)

    @property
    def is_full(self) -> bool:
        return len(self._rooms) >= self._facilities.limits.rooms_max

    def are_ticking(self) -> bool:
        now_ns = self._facilities.clock.now_ns()
        return self.ticker.running and all(
            (now_ns - room.ticked_ns) / 1e9 < UNHEALTHY_SECONDS + 1 / room.tick_rate for room in self.values()
        )

    def on_each_open(self, listener: Callable[[HostedRoom], None]) -> None:
        """Have it called with each room that opens or resumes from now on."""
        self._open_listeners.append(listener)

    def on_each_close(self, listener: Callable[[HostedRoom], None]) -> None:
        """Have it called with each room that closes while the server runs."""
        self._close_listeners.append(listener)

    # Opening

    async def open_first(
        self, world: Simulation | None, parent: dict[str, Any] | None, owners: Mapping[int, bytes] | None
    ) -> None:
        """Open `main`, from that world if there is one, or else bring back the rooms that were open."""
        if self.disk and self._resumes and world is None:
            folder = self.disk.folder
            outcomes = bring_all_back(folder, self.recipe, self.limits.probation_seconds_max)
            await self._take_all_back(outcomes)
            is_there = MAIN in self or folder.code_for(MAIN) in self.parked.by_code
            if self._facilities.keeps_main and not is_there:
                self._open(MAIN, None, {})
            return
        if not self._facilities.keeps_main:
            if self.disk:
                start_afresh(self.disk.folder)
            return
        main = world or self._start_world(MAIN, {})
        if self.disk:
            start_afresh(self.disk.folder)
        header = self._new_header(MAIN, main.setup)
        if parent:
            header = replace(header, parent=parent, origin="branch")
        self._add(header, main, Inherited.VACANT, None, owners)

    async def _take_all_back(self, outcomes: Mapping[str, Back | Parked | Over]) -> None:
        """They wait for the store side by side. If one raises, no other is left to open later."""
        tasks = [asyncio.create_task(self.take_back(code, outcome)) for code, outcome in outcomes.items()]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    def start(self) -> None:
        """Begin to tick. Until now, however long the rooms took to open has not counted as lateness."""
        self._has_started = True
        if self.disk:
            self.disk.start()
        for room in self.values():
            self.ticker.add(room)
        self.ticker.start()

    def open(
        self, name: str, claim: Claim | None = None, chosen: Mapping[str, object] | None = None
    ) -> HostedRoom:
        """Open a new room for a player, with the settings that they chose. Raises Denied if it cannot."""
        if self.is_full:
            reason = f"the server has all the {len(self)} rooms that it may"
            raise Denied(HTTPStatus.SERVICE_UNAVAILABLE, "rooms_full", reason)
        if self._facilities.saving:
            self._facilities.saving.check_for_space()
        try:
            room = self._open(name, claim, chosen or {})
        except GameCrash as crash:
            self._facilities.metrics.crashes.inc()
            log.error("%s", crash, extra={"room": name, "traceback": crash.report()})
            raise Denied(HTTPStatus.INTERNAL_SERVER_ERROR, "crashed", str(crash)) from None
        except GameError as error:  # A setting that is within its own bounds can still be too large a size.
            log.error("no world can be made with the room's settings: %s", error, extra={"room": name})
            status = HTTPStatus.BAD_REQUEST if chosen else HTTPStatus.INTERNAL_SERVER_ERROR
            raise Denied(status, "bad_setting", f"no room can have these settings: {error}") from None
        if room.recording:
            room.log.info("opened, and recording to %s", room.recording.path)
        else:
            room.log.info("opened")
        return room

    async def take_back(
        self, code: str, outcome: Back | Parked | Over, claim: Claim | None = None
    ) -> Back | Parked | Over:
        """Act on what has become of the stored room with that code, and return how it now stands."""
        if isinstance(outcome, Back):
            outcome = await self._resume(outcome, claim)
        if isinstance(outcome, Parked):
            self.parked.add(code, outcome.standing, outcome.error, waits_for_store=outcome.waits_for_store)
        else:
            self.parked.discard(code)
        if isinstance(outcome, Over) and outcome.was_given_up:
            self._facilities.metrics.crashes.inc()
        return outcome

    async def _resume(self, back: Back, claim: Claim | None) -> Back | Parked:
        """Open a room that goes on from the end of its recording, as the next part of the same run."""
        resumed = back.resumed
        simulation = resumed.simulation
        old = resumed.header
        header = replace(
            self._new_header(old.room, simulation.setup),
            epoch=claim.epoch if claim else old.epoch,
            run=old.run,
            part=old.part,
            parent=old.parent,
            nonces=old.nonces,
            earlier_rules=old.earlier_rules,
            own_settings=old.own_settings,
        )
        link = None
        if self._facilities.saving and self.disk:
            try:
                link = await self._facilities.saving.for_resumed_room(header, back, self.disk.folder)
            except TruetickError as error:  # The rules are not to blame, so they may try again.
                standing = Standing(room=old.room, run=old.run, reason=str(error), since=time.time())
                return Parked(standing, error, waits_for_store=True)
        inherited = Inherited.EXPECTED if resumed.moved else Inherited.AWAY
        room = self._add(header, simulation, inherited, claim, resumed.owners, back.probation, link)
        players = text.count(len(old.nonces), "player")
        room.log.info("resumed on tick %d, with %s to come back", simulation.tick, players)
        if resumed.dropped:
            room.log.warning("it is back under earlier rules, and has lost %s", ", ".join(resumed.dropped))
        if resumed.lost_ticks:
            lost = text.count(resumed.lost_ticks, "tick")
            room.log.warning("%s after that are lost, because today's rules play them differently", lost)
        return back

    def _open(self, name: str, claim: Claim | None, chosen: Mapping[str, object]) -> HostedRoom:
        simulation = self._start_world(name, chosen)
        header = replace(
            self._new_header(name, simulation.setup),
            epoch=claim.epoch if claim else 1,
            own_settings=tuple(chosen),
        )
        return self._add(header, simulation, Inherited.AWAY, claim)

    def _start_world(self, name: str, chosen: Mapping[str, object]) -> Simulation:
        """If the game's `start` raises, that is recorded too, so that it can be debugged."""
        setup = self.recipe.setup(name, self._opened, chosen)
        try:
            with self._facilities.running.room(name, 0):
                return Simulation.start(self.recipe.rules, setup)
        except GameCrash as crash:
            self._failed_starts += 1
            if self.disk and self._failed_starts <= FAILED_STARTS_RECORDED_MAX:
                header = self.disk.with_rules_kept(self._new_header(name, setup), self.recipe.rules)
                log.info("recorded to %s", self.disk.record_failed_start(header, crash))
            raise

    def _new_header(self, name: str, setup: Setup) -> Header:
        rules = self.recipe.rules
        return Header(
            rules.identity,
            rules.schema.describe(),
            setup,
            name,
            utc_now(),
            self._record_snapshots,
            run=secrets.token_hex(4),
            nonce=secrets.randbits(63),
        )

    def _add(
        self,
        header: Header,
        simulation: Simulation,
        inherited: Inherited,
        claim: Claim | None,
        owners: Mapping[int, bytes] | None = None,
        probation: Standing | None = None,
        store_link: StoreLink | None = None,
    ) -> HostedRoom:
        room = HostedRoom(
            header, simulation, self._facilities, inherited, claim, owners, probation, store_link
        )
        self._opened += 1
        self._rooms[room.name] = room
        if self._has_started:
            self.ticker.add(room)
        for listener in self._open_listeners:
            listener(room)
        return room

    # Reloading

    def reload(self, rules: Rules) -> None:
        """Every room goes on under those rules, in a new part of its recording. If it raises, none does."""
        self._check_saving(rules)
        declared = rules.game._settings()
        settings = {name: value for name, value in self.recipe.settings.items() if name in declared}
        recipe = replace(self.recipe, rules=rules, settings=settings)
        recipe.setup()  # It raises if a setting or a rate no longer fits.
        worlds = {}
        for room in self.values():
            given = {*settings, *room.own_settings}
            with self._facilities.running.room(room.name, room.simulation.tick + 1):
                worlds[room] = carry_over_to_rules(rules, room.simulation, given, **recipe.rates)
        self.recipe = recipe
        for room, world in worlds.items():
            self.ticker.remove(room)
            room.reload(world)
            self.ticker.add(room)

    def _check_saving(self, rules: Rules) -> None:
        """Raise if a reload to those rules would leave something unsaved that they mean to be saved."""
        old = self.recipe.rules.schema
        if rules.schema.saved_kinds and not old.saved_kinds:
            raise TruetickError("the game's first saved kind needs a restart, to load each player's account")
        has_store = self._facilities.saving is not None
        if rules.schema.server_events and not (old.server_events or has_store):
            raise TruetickError("the game's first server event needs a restart, to open the store")

    # Closing

    def _on_stopped(self, room: HostedRoom, ending: Crashed | Ended) -> None:
        crash = ending.crash if isinstance(ending, Crashed) else None
        crashed_in = room.recording.path if room.recording else None
        is_held = isinstance(ending, Crashed) and ending.kept_connections
        parked = room.park(ending.crash) if isinstance(ending, Crashed) and ending.parked else None
        if is_held:
            self.ticker.remove(room)
            room.hold_after_crash()
            self.ticker.add(room)
        else:
            self.close(room)
        if crash:
            self._facilities.metrics.crashes.inc()

        # With other rooms open, or with --resume, the server stays up, and `main` reopens for a player.
        # With --no-main, it is a room like any other.
        nothing_follows = not self._rooms and not self._resumes and self._facilities.keeps_main
        if room.name == MAIN and (room.ticks == room.ticks_max or nothing_follows):
            self._stop_server(crash)
        elif isinstance(ending, Ended):
            room.log.info("%s", ending.reason)
        else:
            where = f"; its recording is {crashed_in}" if crashed_in else ""
            log.error("%s%s", crash, where, extra={"room": room.name, "traceback": ending.crash.report()})
            if is_held:
                room.log.warning("the game is paused just before that, and goes on when you save the rules")
        if parked and self.disk:
            self.parked.add(self.disk.folder.code_for(room.name), parked)

    def record_hang(self, name: str, crash: GameCrash) -> None:
        """End a room's recording with that crash, because the process is about to be ended for it.

        The watchdog's thread calls this, while the event loop's thread is stuck in that room's hook.
        """
        room = self._rooms.get(name)
        if self.disk and room and room.recording:
            room.recording.recorder.end(Close.CRASHED.name.lower(), crash)
            self.disk.write_soon()

    def close(self, room: HostedRoom, goodbye: tuple[Close, str] | None = None) -> None:
        """Unless there is another `goodbye`, clients are told that the server is stopping."""
        if goodbye is None and self.expects_restart:
            goodbye = (Close.RESTARTING, "the server is restarting")
        elif goodbye is None:
            goodbye = (Close.SHUTDOWN, "the server is shutting down")
        del self._rooms[room.name]
        room.close(*goodbye)
        self.ticker.remove(room)
        if self.ticker.running:
            for listener in self._close_listeners:
                listener(room)

    def close_all(self) -> None:
        """Stop ticking, say goodbye to everybody, and finish the recordings."""
        self.ticker.stop()
        for room in list(self.values()):
            self.close(room)
        if self.disk:
            self.disk.close()
