"""A server's rooms: opening, resuming, choosing among and closing them."""

import logging
import secrets
from collections.abc import Callable
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from truetick import text
from truetick.errors import GameCrash, TruetickError
from truetick.loading.rules import Rules
from truetick.protocol.messages import Close
from truetick.recording.format import Header
from truetick.recording.resume import Resumed
from truetick.rules.setup import Setup
from truetick.simulation.carrying_over import under
from truetick.simulation.simulation import Simulation
from truetick.timing.clocks import Clock, utc_now
from truetick_server.hosting.room import MAIN, Room
from truetick_server.http.access import Denied
from truetick_server.observing.metrics import Metrics
from truetick_server.options import Options, Recipe
from truetick_server.storage.claims import Claim
from truetick_server.storage.disk import Disk
from truetick_server.storage.folder import KEY_BYTES, Folder
from truetick_server.storage.keeping import Keep
from truetick_server.storage.resuming import open_rooms, start_afresh

log = logging.getLogger("truetick")

FAILED_STARTS_RECORDED_MAX = 10  # After that they are only logged.


class Rooms(dict[str, Room]):
    """By name. `on_open` and `on_close` are called with each room that comes or goes."""

    def __init__(self, recipe: Recipe, options: Options, clock: Clock, metrics: Metrics) -> None:
        self.on_open: Callable[[Room], None] = lambda room: None
        self.on_close = self.on_open
        self.disk: Disk | None = None
        self.recipe, self._options, self._clock, self._metrics = recipe, options, clock, metrics
        self.key = secrets.token_bytes(KEY_BYTES)
        self._opened = self._failed_starts = 0
        if options.record is not None:
            folder = Folder(options.record, recipe.rules.identity.name, shared=bool(options.cluster))
            if not (folder.is_ours or options.cluster) and (options.resume or options.keep != Keep()):
                folder.close()
                raise TruetickError(
                    f"another server is using {folder.path}, so this one cannot --resume or --keep there"
                )
            self.disk, self.key = Disk(folder, options.keep, options.limits), folder.key()

    def begin(self, world: Simulation | None, parent: dict[str, Any] | None) -> None:
        """Open `main`, from that world if there is one, or else bring back the rooms that were open."""
        if self.disk and self._options.resume and world is None:
            for resumed in open_rooms(self.disk.folder, self.recipe):
                self.go_on(resumed)
        else:
            main = world or self._start(MAIN)
            if self.disk:
                start_afresh(self.disk.folder)
            header = self._header(MAIN, main.setup)
            self._add(
                replace(header, parent=parent, origin="branch") if parent else header, main, vacant=True
            )
        if MAIN not in self:
            self._open(MAIN)

    def _header(self, name: str, setup: Setup) -> Header:
        rules, snapshots = self.recipe.rules, self._options.record_snapshots
        run, nonce = secrets.token_hex(4), secrets.randbits(63)
        return Header(
            rules.identity, rules.schema.describe(), setup, name, utc_now(), snapshots, run=run, nonce=nonce
        )

    def _start(self, name: str) -> Simulation:
        setup = self.recipe.setup(name, self._opened)
        try:
            return Simulation.start(self.recipe.rules, setup)
        except GameCrash as crash:
            self._failed_starts += 1
            if self.disk and self._failed_starts <= FAILED_STARTS_RECORDED_MAX:
                log.info("recorded to %s", self.disk.record_failed_start(self._header(name, setup), crash))
            raise

    def _add(
        self, header: Header, simulation: Simulation, claim: Claim | None = None, *, vacant: bool = False
    ) -> Room:
        self._opened += 1
        self[header.room] = room = Room(
            header,
            simulation,
            self._clock,
            limits=self._options.limits,
            key=self.key,
            disk=self.disk,
            metrics=self._metrics,
            vacant=vacant,
            claim=claim,
            reloads=self._options.reload,
        )
        self.on_open(room)
        return room

    def _open(self, name: str, claim: Claim | None = None) -> Room:
        simulation = self._start(name)
        header = replace(self._header(name, simulation.setup), epoch=claim.epoch if claim else 1)
        return self._add(header, simulation, claim)

    def go_on(self, resumed: Resumed, claim: Claim | None = None) -> None:
        simulation, old, lost_ticks, moved = resumed
        chain = {name: getattr(old, name) for name in ("run", "part", "parent", "retries", "nonces")}
        epoch = claim.epoch if claim else old.epoch
        room = self._add(
            replace(self._header(old.room, simulation.setup), epoch=epoch, **chain), simulation, claim
        )
        if moved:
            room.authority.roster.expect(simulation.state.players)
        players = text.count(len(old.nonces), "player")
        room.log.info("resumed on tick %d, with %s to come back", simulation.tick, players)
        if lost_ticks:
            lost = text.count(lost_ticks, "tick")
            room.log.warning("%s after that are lost, because today's rules play them differently", lost)

    def reload(self, rules: Rules) -> None:
        """Every room goes on under those rules, in a new part of its recording. If it raises, none does."""
        settings = {
            name: value for name, value in self.recipe.settings.items() if name in rules.game._settings()
        }
        recipe = replace(self.recipe, rules=rules, settings=settings)
        recipe.setup()
        worlds = {
            room: under(rules, room.authority.simulation, settings, **recipe.rates) for room in self.values()
        }
        self.recipe = recipe
        for old, world in worlds.items():
            self._replace(old, old.authority.simulation, world)

    def hold(self, crashed: Room) -> None:
        """Take it back to its last snapshot, and pause it there until the next `reload`."""
        world = crashed.world_last_sent()
        self._replace(crashed, world, world)

    def _replace(self, old: Room, past: Simulation, world: Simulation) -> None:
        header = replace(
            old.next_part(past),
            game=world.rules.identity,
            schema=world.schema.describe(),
            setup=world.setup,
            epoch=old.header.epoch + 1,
        )
        old.give_way()
        self.on_close(old)
        self._add(header, world).succeed(old)

    def to_join(self, name: str | None) -> Room:
        """By name, or with None the fullest that has a seat. Either way a new one is opened if need be."""
        if name is None:
            if fullest := min(
                (room for room in self.values() if room.authority.free_seats), key=_free_seats, default=None
            ):
                return fullest
            name = self.new_name()
        return self.get(name) or self.open(name)

    def new_name(self) -> str:
        if not self.recipe.rules.game.max_players:
            raise Denied(HTTPStatus.CONFLICT, "no_seat", "this game has no seats; you can still --spectate")
        return f"room-{secrets.token_hex(5)}"

    @property
    def is_full(self) -> bool:
        return len(self) >= self._options.limits.rooms_max

    def open(self, name: str, claim: Claim | None = None) -> Room:
        if self.is_full:
            raise Denied(
                HTTPStatus.SERVICE_UNAVAILABLE,
                "rooms_full",
                f"the server has all the {len(self)} rooms that it may",
            )
        try:
            room = self._open(name, claim)
        except GameCrash as crash:
            self._metrics.crashes.inc()
            log.error("%s", crash, extra={"room": name, "traceback": crash.report()})
            raise Denied(HTTPStatus.INTERNAL_SERVER_ERROR, "crashed", str(crash)) from None
        room.log.info("opened%s", f", and recording to {room.tape.path}" if room.tape else "")
        return room

    def to_watch(self, name: str | None) -> Room:
        """A spectator opens no room."""
        room = (
            max(self.values(), key=lambda one: len(one.authority.players), default=None)
            if name is None
            else self.get(name)
        )
        if room is None:
            raise Denied(HTTPStatus.NOT_FOUND, "no_room", "there is no such room")
        return room

    def close(self, room: Room, why: tuple[Close, str] | None = None) -> None:
        del self[room.name]
        if why is None and self._options.resume:
            why = Close.RESTARTING, "the server is restarting"
        room.close(*why or (Close.SHUTDOWN, "the server is shutting down"))
        self.on_close(room)

    def close_all(self) -> None:
        for room in list(self.values()):
            self.close(room)
        if self.disk:
            self.disk.close()


def _free_seats(room: Room) -> int:
    return room.authority.free_seats
