"""What a matchmaker needs to know of where rooms are, and the answer for a server that stands alone."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from truetick.names import is_private_room
from truetick.protocol.server.owners import ShortMarks
from truetick_server.denied import RoomIsParked
from truetick_server.hosting.parked import GIVEN_UP_BY_ADMIN, GIVEN_UP_FOR_AGE
from truetick_server.hosting.rooms import Rooms
from truetick_server.observing.reports import listing_of
from truetick_server.placement.chosen_settings import open_to_players
from truetick_server.saves.store import Store
from truetick_server.storage.recovery import Over, bring_back
from truetick_server.storage.stored_seats import StoredSeats

_AGE_CHECK_SECONDS = 1
STORE_RETRY_SECONDS = 3


@dataclass(frozen=True, kw_only=True)
class Node:
    """A server process, as a directory knows it. A server that stands alone is one node with no name."""

    name: str = ""
    token: str = ""  # New for each process.
    url: str = ""  # Empty behind a proxy.
    beats: int = 0  # How often it has renewed its leases, as counted on the shared volume.
    load: int = 0  # Its rooms, players and spectators together.
    accepts: bool = True  # Whether it takes another room.
    epoch: int = 0  # Of the room that was asked about. 0 until that is open.
    rooms: list[dict[str, Any]] = field(default_factory=list)  # The public ones, as `/rooms` lists them.
    owners: dict[str, ShortMarks] = field(default_factory=dict)  # Whose the seats are, by room.

    @property
    def place(self) -> str:
        """Where to send a client, relative to where it is."""
        return f"{self.url}?node={self.name}"


class Directory(Protocol):
    """Knows which node has which room. Its methods raise Denied for what a client should be told."""

    def this_node(self) -> Node: ...

    async def other_nodes(self) -> list[Node]:
        """Those that could be joined. If they cannot be found out, there are none."""

    async def listing(self) -> list[dict[str, Any]]:
        """Every public room on every node."""

    async def seats_elsewhere(self) -> dict[str, ShortMarks]:
        """Whose the seats are, by room, in those that are on other nodes, between nodes, or parked."""

    async def bring_here(
        self,
        name: str,
        *,
        create: bool,
        prefer_here: bool = False,
        chosen: Mapping[str, object] | None = None,
    ) -> None:
        """See that the room is open in this process, or raise Elsewhere if it is another node's.

        If there is no such room, it is opened only with `create`, and then with the `chosen` settings.
        """

    async def give_up(self, name: str) -> bool:
        """End the room if it is parked, and return whether it was."""

    def places(self) -> str | None:
        """Where a client may come back to, or None if there is only the address that it came by."""


def own_listing(rooms: Rooms) -> list[dict[str, Any]]:
    """This process's public rooms. Every match is made from such a listing, so none finds a private room."""
    shown = open_to_players(rooms.recipe.rules.game)
    listing = []
    for name, room in rooms.items():
        if is_private_room(name):
            continue
        entry = listing_of(name, room.machine.status())
        if shown:
            entry["settings"] = {setting: room.simulation.setup.settings[setting] for setting in shown}
        listing.append(entry)
    return listing


class LocalDirectory:
    """The `Directory` of a server that stands alone: every room is here, or nowhere."""

    def __init__(self, rooms: Rooms) -> None:
        self._rooms = rooms
        self._trying_again = asyncio.Lock()  # A room must not be given up while it is being brought back.
        self._stored_seats = StoredSeats()

    def this_node(self) -> Node:
        return Node(rooms=own_listing(self._rooms))

    async def other_nodes(self) -> list[Node]:
        return []

    async def listing(self) -> list[dict[str, Any]]:
        return own_listing(self._rooms)

    async def seats_elsewhere(self) -> dict[str, ShortMarks]:
        parked = self._rooms.parked.by_code
        if not parked or self._rooms.disk is None:
            return {}
        folder = self._rooms.disk.folder
        pointers = {standing.room: folder.pointer_for(code) for code, standing in parked.items()}
        return await self._stored_seats.read(pointers.keys, lambda name: folder.named_by(pointers[name]))

    async def bring_here(
        self,
        name: str,
        *,
        create: bool,
        prefer_here: bool = False,
        chosen: Mapping[str, object] | None = None,
    ) -> None:
        if name in self._rooms:
            return
        if self._parked_code(name) is not None:
            raise RoomIsParked
        if create:
            self._rooms.open(name, chosen=chosen)

    async def give_up(self, name: str) -> bool:
        async with self._trying_again:
            code = self._parked_code(name)
            if code is not None:
                self._give_up(code, GIVEN_UP_BY_ADMIN)
        return code is not None

    async def give_up_old_rooms(self) -> None:
        """Hold parked rooms to their limit, until this is cancelled."""
        while True:
            await asyncio.sleep(_AGE_CHECK_SECONDS)
            for code, standing in list(self._rooms.parked.by_code.items()):
                if standing.has_waited(self._rooms.limits.parked_seconds_max):
                    self._give_up(code, GIVEN_UP_FOR_AGE)

    async def resume_when_store_is_back(self, store: Store) -> None:
        """Try again the rooms that were parked for want of the store, until this is cancelled."""
        rooms = self._rooms
        while True:
            await asyncio.sleep(STORE_RETRY_SECONDS)
            for code in rooms.parked.waiting_for_store():
                async with self._trying_again:
                    if store.is_up and code in rooms.parked.by_code and not rooms.is_full:
                        await self._try_again(code)

    async def _try_again(self, code: str) -> None:
        rooms = self._rooms
        assert rooms.disk is not None
        folder = rooms.disk.folder
        pointer = folder.pointer_for(code)
        name = rooms.parked.by_code[code].room
        recipe = rooms.recipe
        probation_seconds = rooms.limits.probation_seconds_max
        outcome = await asyncio.to_thread(bring_back, folder, pointer, name, recipe, probation_seconds)
        if isinstance(outcome, Over):
            folder.drop(pointer)
        elif rooms.recipe is not recipe:
            return  # The rules were reloaded meanwhile. The next try has the new ones.
        await rooms.take_back(code, outcome)

    def _parked_code(self, name: str) -> str | None:
        if self._rooms.disk is None:
            return None
        code = self._rooms.disk.folder.code_for(name)
        return code if code in self._rooms.parked.by_code else None

    def _give_up(self, code: str, why: str) -> None:
        assert self._rooms.disk is not None
        folder = self._rooms.disk.folder
        folder.drop(folder.pointer_for(code))
        self._rooms.parked.given_up(code, self._rooms.parked.by_code[code], why)

    def places(self) -> None:
        return None
