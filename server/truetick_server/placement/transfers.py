"""Rooms coming to this node of a cluster, and leaving it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any, NamedTuple

from truetick.errors import TruetickError
from truetick.names import is_private_room
from truetick.protocol.messages import PARKED_TEXT, Close
from truetick_server.denied import Denied, RoomIsParked
from truetick_server.hosting.room import HostedRoom
from truetick_server.hosting.rooms import Rooms
from truetick_server.observing.metrics import Metrics
from truetick_server.placement.leases import LEASE_SECONDS, Leases, Unreachable
from truetick_server.placement.readiness import Readiness
from truetick_server.storage.claims import Claims
from truetick_server.storage.disk import CLOSE_SECONDS_MAX, Disk
from truetick_server.storage.recovery import Back, Parked, bring_back

log = logging.getLogger("truetick")

RETRY_SECONDS = 5  # Before trying again a room that we could not resume.
_POLL_SECONDS = 0.005


class _Failure(NamedTuple):
    """Why a room could not be opened here, remembered so that each client does not make us try again."""

    until: float
    reason: str


class Transfers:
    """Opens the rooms that are placed here, and lets go of those that close.

    A room is opened only once we have both its lease in Redis and its claim on the volume, and the lease is
    kept until all of its recording is written. Each opening or closing is a task of its own, so that a client
    that goes away cannot leave one half done.
    """

    def __init__(
        self,
        leases: Leases,
        rooms: Rooms,
        disk: Disk,
        metrics: Metrics,
        beat: Callable[[], Awaitable[None]],
        readiness: Readiness,
    ) -> None:
        """`beat` tells Redis at once how this node stands."""
        self.claims = Claims(disk.folder)
        self.epochs: dict[str, int] = {}  # Of the rooms whose leases we renew.
        self.under_way: dict[str, asyncio.Task[None]] = {}  # By room: its opening or closing.
        self.draining = False  # If so, no more rooms are taken.
        self._leases = leases
        self._rooms = rooms
        self._disk = disk
        self._moves = metrics.moves
        self._beat = beat
        self._readiness = readiness
        self._failures: dict[str, _Failure] = {}
        rooms.on_each_close(lambda room: self._begin(room.name, self._let_go(room)))

    @property
    def takes_rooms(self) -> bool:
        return self._readiness.obstacle is None and not self.draining and not self._rooms.is_full

    async def settled(self, name: str) -> None:
        """Wait until that room is neither opening nor closing."""
        if name in self.under_way:
            await asyncio.shield(self.under_way[name])

    def _begin(self, name: str, work: Coroutine[Any, Any, None]) -> None:
        def on_done(task: asyncio.Task[None]) -> None:
            if self.under_way.get(name) is task:
                del self.under_way[name]
            error = None if task.cancelled() else task.exception()
            if error is not None and not isinstance(error, Denied | Unreachable):
                log.error("%r", error, extra={"room": name})

        task = asyncio.create_task(work)
        task.add_done_callback(on_done)
        self.under_way[name] = task

    def cancel(self) -> None:
        self.draining = True
        for task in self.under_way.values():
            task.cancel()

    # Coming

    async def open(self, name: str, *, create: bool, chosen: Mapping[str, object] | None = None) -> None:
        """Redis has placed the room here. Whether that came to anything shows in the server's rooms."""
        if name not in self._rooms and name not in self.under_way:
            self._begin(name, self._open(name, create, chosen))
        await self.settled(name)

    async def _open(self, name: str, create: bool, chosen: Mapping[str, object] | None) -> None:
        now = time.monotonic()
        self._failures = {room: failure for room, failure in self._failures.items() if failure.until > now}
        try:
            if not self.takes_rooms:
                await self._beat()  # So that it is not placed here again.
                return
            if name in self._failures:
                raise Denied(HTTPStatus.SERVICE_UNAVAILABLE, "unfit", self._failures[name].reason)
            owner = await self._leases.place(name, "looking")
            if owner and owner.token == self._leases.token:
                await self._claim_and_open(name, create, chosen)
        except Unreachable:
            raise
        except (OSError, TruetickError) as error:
            log.error("%s", error, extra={"room": name})
            reason = f"node {self._leases.name} cannot open this room, and its log says why"
            self._failures[name] = _Failure(time.monotonic() + RETRY_SECONDS, reason)
            raise Denied(HTTPStatus.SERVICE_UNAVAILABLE, "unfit", reason) from None
        finally:
            if name not in self._rooms:
                self.epochs.pop(name, None)
                await self._leases.release(name)

    async def _claim_and_open(self, name: str, create: bool, chosen: Mapping[str, object] | None) -> None:
        claim = await asyncio.to_thread(self.claims.take, name, create=create)
        if claim is None:
            return
        self.epochs[name] = claim.epoch
        folder = self._disk.folder
        probation_seconds = self._rooms.limits.probation_seconds_max
        recipe = self._rooms.recipe
        outcome = await asyncio.to_thread(bring_back, folder, claim.pointer, name, recipe, probation_seconds)
        outcome = await self._rooms.take_back(folder.code_for(name), outcome, claim)
        if isinstance(outcome, Parked):
            if outcome.error is not None:
                self._failures[name] = _Failure(time.monotonic() + RETRY_SECONDS, PARKED_TEXT)
            raise RoomIsParked
        if isinstance(outcome, Back):
            self._moves.labels("in").inc()
        else:
            try:
                if create:
                    self._rooms.open(name, claim, chosen)
            finally:
                if name not in self._rooms:
                    await asyncio.to_thread(claim.give_up)
        if name in self._rooms:
            await self._leases.opened(name, claim.epoch)
            if chosen and not is_private_room(name):
                await self._beat()  # So that the next to ask any node for those settings finds this room.

    # Leaving

    async def _let_go(self, room: HostedRoom) -> None:
        assert room.recording is not None
        files = room.recording.files
        give_up_at = time.monotonic() + CLOSE_SECONDS_MAX
        self._disk.write_soon()
        while not files.finished and time.monotonic() < give_up_at:
            await asyncio.sleep(_POLL_SECONDS)
        if room.store_link and room.store_link.closed:
            # Under other rules, the next node could not work the last save out from the recording.
            await asyncio.wait([room.store_link.closed], timeout=max(0, give_up_at - time.monotonic()))
        self.epochs.pop(room.name, None)
        if files.is_lost or not files.resumable:
            self._moves.labels("lost").inc(1 if files.is_lost else 0)
            await self._leases.release(room.name)
            return
        node = await self._leases.hand_on(room.name)
        if node is not None:
            self._moves.labels("out").inc()
            room.log.info("handed to node %s on tick %d", node.name, room.machine.status().tick)

    async def move_away(self, name: str) -> None:
        """Close the room for another node to resume, and wait until that has it open."""
        if name in self._rooms:
            self._rooms.close(self._rooms[name], (Close.MOVED, "the room has moved to another node"))
        with suppress(Denied):
            await self.settled(name)
        give_up_at = time.monotonic() + LEASE_SECONDS
        while name not in self._rooms and time.monotonic() < give_up_at:
            owner = await self._leases.place(name, "looking")
            if owner is None or owner.epoch:
                return
            await asyncio.sleep(2 * _POLL_SECONDS)
