"""One node's part in a cluster: keeping its leases, taking rooms over, and handing them on."""

import asyncio
import json
import logging
import time
from collections.abc import Coroutine
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from truetick import text
from truetick.errors import TruetickError
from truetick.protocol.messages import Close
from truetick.recording.resume import Resumed
from truetick_server.hosting.room import Room
from truetick_server.hosting.rooms import Rooms
from truetick_server.http.access import Denied
from truetick_server.observing.metrics import Metrics
from truetick_server.observing.reports import listing_of
from truetick_server.placement.admission import check_belonging
from truetick_server.placement.directory import (
    BEAT_SECONDS,
    LEASE_SECONDS,
    Directory,
    NameTaken,
    Node,
    Unreachable,
    Unsettled,
)
from truetick_server.placement.presence import Presence
from truetick_server.storage.claims import Claim, Claims
from truetick_server.storage.disk import CLOSE_SECONDS_MAX
from truetick_server.storage.resuming import last_state

log = logging.getLogger("truetick")

SEARCH_EVERY_SECONDS = 5  # For rooms with no owner. A node's going starts a search at once.
RETRY_SECONDS = 5  # Before trying again a room that we could not resume.
DRAIN_SECONDS_MAX = 20  # Over: the rest are closed, for the other nodes to resume.
MOVES_AT_ONCE_MAX = 4  # Each room stands still until its new node has opened it, so none is left in a queue.
PLACES_TOLD_MAX = 8
_POLL_SECONDS = 0.005


class Member:
    def __init__(self, directory: Directory, url: str, rooms: Rooms, metrics: Metrics) -> None:
        assert rooms.disk is not None
        self.directory, self.rooms, self.claims = directory, rooms, Claims(rooms.disk.folder)
        self.nodes: list[Node] = []  # As of the last beat.
        self.draining = self.connected = False
        self.changing: dict[str, asyncio.Task[None]] = {}  # Rooms that are opening or closing.
        self._url, self._presence = url, Presence(rooms.disk.folder, directory.token)
        self._folder, self._moves = rooms.disk.folder, metrics.moves
        self._epochs: dict[str, int] = {}  # Of the rooms whose leases we renew.
        self._unfit: dict[str, tuple[float, str]] = {}  # Until when, and why.
        self._search, self._beaten = asyncio.Event(), asyncio.Event()
        self._stopped = False  # On Python 3.11, a task that is cancelled inside redis-py may not notice.

    def me(self) -> Node:
        listing = [listing_of(room) for room in self.rooms.values()]
        load = sum(1 + room["players"] + room["spectators"] for room in listing)
        accepts = not self.draining and not self.rooms.is_full
        name, token = self.directory.name, self.directory.token
        return Node(name, token, self._url, self._presence.count, load, accepts, listing=json.dumps(listing))

    def places(self) -> str:
        """Where a client may come back to: here, and with no proxy the other nodes too."""
        nodes = sorted(self.nodes, key=lambda node: node.name != self.directory.name)
        return " ".join(node.place for node in nodes[: PLACES_TOLD_MAX if self._url else 1])

    async def enter(self) -> None:
        """Raises if this node does not belong. One that was killed may still hold its name for a moment."""
        try:
            await check_belonging(self.directory, self._presence, self._folder.path, proxied=not self._url)
            self._presence.advance()
        except OSError as error:
            raise self._folder.unusable(error) from error
        give_up = time.monotonic() + LEASE_SECONDS + BEAT_SECONDS
        while True:
            try:
                return await self._beat()
            except NameTaken:
                if time.monotonic() > give_up:
                    raise
            await asyncio.sleep(BEAT_SECONDS / 2)

    async def _beat(self) -> None:
        before, epochs = self.nodes, dict(self._epochs)
        self.nodes, lost = await self.directory.beat(self.me(), self._epochs)
        if not self.connected or {node.token for node in before} - {node.token for node in self.nodes}:
            self._search.set()
        self.connected = True
        if self._url and {node.url for node in before} != {node.url for node in self.nodes}:
            for each in self.rooms.values():
                each.authority.tell_places(self.places())
        for name in lost:
            if (room := self.rooms.get(name)) and room.header.epoch == epochs.get(name):
                room.lose()

    async def keep_leases(self) -> None:
        while not self._stopped:
            await asyncio.sleep(BEAT_SECONDS)
            was_connected = self.connected
            try:
                await self._beat()
            except Unreachable as error:
                self.connected = False
                if was_connected:
                    log.warning("%s. Running rooms play on, and new ones are refused", error)
            else:
                self._beaten.set()
                if not was_connected:
                    log.info("Redis is back")

    async def count_beats(self) -> None:
        """Apart from them, so that a slow volume costs no lease."""
        while not self._stopped:
            await self._beaten.wait()
            self._beaten.clear()
            with suppress(OSError):
                await asyncio.to_thread(self._presence.advance)

    async def find_orphans(self) -> None:
        while not self._stopped:
            with suppress(TimeoutError):
                async with asyncio.timeout(SEARCH_EVERY_SECONDS):
                    await self._search.wait()
            self._search.clear()
            try:
                stored = await asyncio.to_thread(self.claims.rooms)
                for name in await self.directory.ownerless(
                    [name for name in stored if name not in self._epochs]
                ):
                    await self.directory.place(name, "orphaned")
            except Unsettled:
                await asyncio.sleep(BEAT_SECONDS / 2)
                self._search.set()
            except (OSError, Unreachable):  # The beats and the recorder tell of these.
                pass

    async def take_placed(self) -> None:
        while not self._stopped:
            try:
                if (name := await self.directory.next_placed()) is not None:
                    await self.open(name, create=False)
            except Denied:
                pass
            except Unreachable:
                await asyncio.sleep(BEAT_SECONDS)

    # Opening

    async def open(self, name: str, *, create: bool) -> None:
        """The directory has placed it here. Whether that came to anything shows in `rooms`."""
        if name not in self.rooms and name not in self.changing:
            self._change(name, self._open(name, create))
        await self.settled(name)

    async def settled(self, name: str) -> None:
        """A client that goes away must not leave a room half open."""
        if name in self.changing:
            await asyncio.shield(self.changing[name])

    def _change(self, name: str, work: Coroutine[Any, Any, None]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            if self.changing.get(name) is task:
                del self.changing[name]
            if not task.cancelled() and not isinstance(
                error := task.exception(), Denied | Unreachable | None
            ):
                log.error("%r", error, extra={"room": name})

        self.changing[name] = task = asyncio.create_task(work)
        task.add_done_callback(done)

    async def _open(self, name: str, create: bool) -> None:
        self._unfit = {room: entry for room, entry in self._unfit.items() if entry[0] > time.monotonic()}
        try:
            if self.draining or self.rooms.is_full:
                return await self._beat()  # So that it is not placed here again.
            if name in self._unfit:
                raise Denied(HTTPStatus.SERVICE_UNAVAILABLE, "unfit", self._unfit[name][1])
            owner = await self.directory.place(name, "looking")
            if owner and owner.token == self.directory.token:
                await self._claim(name, create)
        except (OSError, TruetickError) as error:
            if isinstance(error, Unreachable):
                raise
            log.error("%s", error, extra={"room": name})
            reason = f"node {self.directory.name} cannot open this room, and its log says why"
            self._unfit[name] = (time.monotonic() + RETRY_SECONDS, reason)
            raise Denied(HTTPStatus.SERVICE_UNAVAILABLE, "unfit", reason) from None
        finally:
            if name not in self.rooms:
                self._epochs.pop(name, None)
                await self.directory.release(name)

    async def _claim(self, name: str, create: bool) -> None:
        if (claim := await asyncio.to_thread(self.claims.take, name, create=create)) is None:
            return
        self._epochs[name] = claim.epoch
        resumed = await asyncio.to_thread(self._read, claim)
        if resumed is not None:
            self.rooms.go_on(resumed, claim)
            self._moves.labels("in").inc()
        else:
            try:
                if create:
                    self.rooms.open(name, claim)
            finally:
                if name not in self.rooms:
                    await asyncio.to_thread(claim.give_up)
        if name in self.rooms:
            await self.directory.opened(name, claim.epoch)

    def _read(self, claim: Claim) -> Resumed | None:
        part = claim.latest_part()
        return None if part is None else last_state(self._folder, part, self.rooms.recipe)

    # Closing

    def on_close(self, room: Room) -> None:
        self._change(room.name, self._let_go(room))

    async def _let_go(self, room: Room) -> None:
        """The lease is kept until all of the recording is on the volume."""
        tape, give_up = room.tape, time.monotonic() + CLOSE_SECONDS_MAX
        assert tape is not None
        assert self.rooms.disk is not None
        self.rooms.disk.hurry()
        while not tape.finished and time.monotonic() < give_up:
            await asyncio.sleep(_POLL_SECONDS)
        self._epochs.pop(room.name, None)
        if tape.is_lost or not tape.resumable:
            self._moves.labels("lost").inc(tape.is_lost)
            await self.directory.release(room.name)
        elif node := await self.directory.hand_on(room.name):
            self._moves.labels("out").inc()
            room.log.info("handed to node %s on tick %d", node.name, room.authority.simulation.tick)

    async def drain(self) -> None:
        """Hand every room to another node, for as long as there is one."""
        self.draining = True
        with suppress(TimeoutError, Unreachable):
            async with asyncio.timeout(DRAIN_SECONDS_MAX):
                await self._beat()
                while self.rooms or self.changing:
                    if self.rooms and not any(node.accepts for node in self.nodes):
                        break
                    names = [*self.rooms, *self.changing][:MOVES_AT_ONCE_MAX]
                    await asyncio.gather(*map(self._move, names))
                    await self._beat()
        if self.rooms:
            log.warning("%s could not be handed on, and can be resumed", text.count(len(self.rooms), "room"))

    async def _move(self, name: str) -> None:
        if room := self.rooms.get(name):
            self.rooms.close(room, (Close.MOVED, "the room has moved to another node"))
        with suppress(Denied):
            await self.settled(name)
        give_up = time.monotonic() + LEASE_SECONDS
        while name not in self.rooms and time.monotonic() < give_up:
            if (owner := await self.directory.place(name, "looking")) is None or owner.epoch:
                return
            await asyncio.sleep(2 * _POLL_SECONDS)

    def stop(self) -> None:
        self._stopped = self.draining = True
        for task in self.changing.values():
            task.cancel()

    async def leave(self) -> None:
        with suppress(Unreachable):
            await self.directory.leave()
        self._presence.forget(self.directory.token)
