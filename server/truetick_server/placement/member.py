"""One node's part in a cluster: keeping its leases, finding rooms that have no owner, and draining."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import replace

from truetick import text
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.requests import TellPlaces
from truetick_server.denied import Denied
from truetick_server.hosting.rooms import Rooms
from truetick_server.observing.metrics import Metrics
from truetick_server.placement.beat_counts import BeatCounts
from truetick_server.placement.directory import Node, own_listing
from truetick_server.placement.leases import (
    BEAT_SECONDS,
    LEASE_SECONDS,
    Leases,
    NameTaken,
    Unreachable,
    Unsettled,
)
from truetick_server.placement.parked_claims import ParkedClaims
from truetick_server.placement.readiness import Readiness
from truetick_server.placement.same_cluster import check_same_cluster
from truetick_server.placement.stand_in import StandIn
from truetick_server.placement.transfers import Transfers

log = logging.getLogger("truetick")

SEARCH_EVERY_SECONDS = 5  # For rooms with no owner. A node's going starts a search at once.
DRAIN_SECONDS_MAX = 20  # Over: the rest are closed, for the other nodes to resume.
MOVES_AT_ONCE_MAX = 4  # Each room stands still until its new node has opened it, so none is left in a queue.
PLACES_TOLD_MAX = 8


class Member:
    """Keeps this node in its cluster. The server calls `enter`, runs the `jobs`, then `stop` and `leave`.

    Running rooms never wait for Redis. While it is down they play on, and no room is opened or taken over.
    """

    def __init__(self, leases: Leases, url: str, rooms: Rooms, metrics: Metrics, limits: Limits) -> None:
        """`url` is where clients reach this node, or empty behind a proxy."""
        assert rooms.disk is not None
        self.name = leases.name
        self.nodes: list[Node] = []  # The live ones, as of the last beat.
        self.connected = False  # Whether that beat got through.
        self.readiness = Readiness(rooms.recipe, rooms.disk.folder, leases, limits)
        self.transfers = Transfers(leases, rooms, rooms.disk, metrics, self._beat, self.readiness)
        self.stand_in = StandIn(leases, self.transfers.epochs)
        self._leases = leases
        self._url = url
        self._rooms = rooms
        self._folder = rooms.disk.folder
        self.parked = ParkedClaims(leases, self.transfers.claims, self._folder, rooms)
        self._beat_counts = BeatCounts(self._folder, leases.token)
        self._search_is_due = asyncio.Event()
        self._has_beaten = asyncio.Event()
        self._stopped = False  # On Python 3.11, a task that is cancelled inside redis-py may not notice.

    def this_node(self) -> Node:
        statuses = [room.machine.status() for room in self._rooms.values()]
        return Node(
            name=self.name,
            token=self._leases.token,
            url=self._url,
            beats=self._beat_counts.count,
            load=sum(1 + status.players + status.spectators for status in statuses),
            accepts=self.transfers.takes_rooms,
            rooms=own_listing(self._rooms),
        )

    def places(self) -> str:
        """Where a client may come back to: this node, and with no proxy the others too."""
        this_one_first = sorted(self.nodes, key=lambda node: node.name != self.name)
        count = PLACES_TOLD_MAX if self._url else 1
        return " ".join(node.place for node in this_one_first[:count])

    async def enter(self) -> None:
        """Join the cluster. Raises TruetickError if this node does not belong in it."""
        try:
            await check_same_cluster(
                self._leases, self._beat_counts, self._folder.path, proxied=not self._url
            )
            self._beat_counts.advance()
        except OSError as error:
            raise self._folder.unusable(error) from error
        await self.readiness.look()
        # A process of ours that was killed may still hold the name, until its lease runs out.
        give_up_at = time.monotonic() + LEASE_SECONDS + BEAT_SECONDS
        while True:
            try:
                await self._beat()
                return
            except NameTaken:
                if time.monotonic() > give_up_at:
                    raise
            await asyncio.sleep(BEAT_SECONDS / 2)

    async def _beat(self) -> None:
        before = self.nodes
        epochs_before = dict(self.transfers.epochs)
        owners = {name: room.machine.short_marks() for name, room in self._rooms.items()}
        this_node = replace(self.this_node(), owners=owners)
        self.nodes, lost = await self._leases.beat(this_node, self.transfers.epochs)
        gone = {node.token for node in before} - {node.token for node in self.nodes}
        if gone or not self.connected:
            self._search_is_due.set()
        self.connected = True
        if self._url and {node.url for node in before} != {node.url for node in self.nodes}:
            for room in self._rooms.values():
                room.machine.request(TellPlaces(self.places()))
        for name in lost:
            # The room may have come back to us, with a later epoch, while the beat was under way.
            if name in self._rooms and self._rooms[name].epoch == epochs_before.get(name):
                self._rooms[name].lose()

    def jobs(self) -> list[Coroutine[None, None, None]]:
        """What must run beside the ticks, until `stop`."""
        return [self._keep_leases(), self._count_beats(), self._find_orphans(), self._take_placed()]

    async def _keep_leases(self) -> None:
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
                self._has_beaten.set()
                if not was_connected:
                    log.info("Redis is back")

    async def _count_beats(self) -> None:
        """Count each on the volume. This is a job of its own, so that a slow volume costs no lease."""
        while not self._stopped:
            await self._has_beaten.wait()
            self._has_beaten.clear()
            with suppress(OSError):
                await asyncio.to_thread(self._beat_counts.advance)

    async def _become_ready(self) -> None:
        if self.readiness.obstacle is not None:
            await self.readiness.earn()
            with suppress(Unreachable):
                await self._beat()  # So that the next node to drain knows at once that this one takes rooms.

    async def _find_orphans(self) -> None:
        """Have each room that is on the volume, and that no live node has, placed on one."""
        await self._become_ready()
        while not self._stopped:
            with suppress(TimeoutError):
                async with asyncio.timeout(SEARCH_EVERY_SECONDS):
                    await self._search_is_due.wait()
            self._search_is_due.clear()
            try:
                stored = await asyncio.to_thread(self.transfers.claims.rooms)
                not_ours = [name for name in stored if name not in self.transfers.epochs]
                ownerless = await self._leases.ownerless(not_ours)
                self.parked.keep_only([*ownerless, *self.transfers.under_way])
                for name in ownerless:
                    await self._adopt(name)
            except Unsettled:
                await asyncio.sleep(BEAT_SECONDS / 2)
                self._search_is_due.set()
            except (OSError, Unreachable):  # The beats and the recorder tell the operator of these.
                pass

    async def _adopt(self, name: str) -> None:
        with suppress(Denied):  # It is logged, and there is no client to tell.
            owner = await self.parked.place(name)
            # A parked room that we take for ourselves does not come through the inbox.
            if owner is not None and owner.token == self._leases.token and self.parked.has(name):
                await self.transfers.open(name, create=False)

    async def _take_placed(self) -> None:
        """Resume the rooms that are placed on this node."""
        while not self._stopped:
            try:
                name = await self._leases.next_placed()
                if name is not None:
                    await self.transfers.open(name, create=False)
            except Denied:  # It is logged, and there is no client to tell.
                pass
            except Unreachable:
                await asyncio.sleep(BEAT_SECONDS)

    async def drain(self) -> None:
        """Hand every room to another node, for as long as there is one to take them."""
        transfers = self.transfers
        transfers.draining = True
        with suppress(TimeoutError, Unreachable):
            async with asyncio.timeout(DRAIN_SECONDS_MAX):
                await self._beat()
                while self._rooms or transfers.under_way:
                    if self._rooms and not any(node.accepts for node in self.nodes):
                        break
                    names = [*self._rooms, *transfers.under_way][:MOVES_AT_ONCE_MAX]
                    await asyncio.gather(*map(transfers.move_away, names))
                    await self._beat()
        if self._rooms:
            log.warning("%s could not be handed on, and can be resumed", text.count(len(self._rooms), "room"))

    def stop(self) -> None:
        self._stopped = True
        self.transfers.cancel()

    async def leave(self) -> None:
        with suppress(Unreachable):
            await self._leases.leave()
        self._beat_counts.forget(self._leases.token)
