"""A cluster's parked rooms. They have no owner, so each node reads of them on the volume."""

import asyncio
from typing import NamedTuple

from truetick_server.denied import RoomIsParked
from truetick_server.hosting.parked import GIVEN_UP_BY_ADMIN, GIVEN_UP_FOR_AGE
from truetick_server.hosting.rooms import Rooms
from truetick_server.placement.directory import Node
from truetick_server.placement.leases import Leases
from truetick_server.storage.claims import Claim, Claims
from truetick_server.storage.folder import Folder
from truetick_server.storage.standing import Standing, read_standing


class _Found(NamedTuple):
    """A parked room on the volume."""

    claim: Claim
    standing: Standing


class ParkedClaims:
    """Sees that a parked room goes only to a node whose rules have not failed on it.

    The directory knows nothing of rules, so such a node takes the room for itself.
    """

    def __init__(self, leases: Leases, claims: Claims, folder: Folder, rooms: Rooms) -> None:
        self._leases = leases
        self._claims = claims
        self._folder = folder
        self._rooms = rooms

    async def place(self, name: str) -> Node | None:
        """Give an owner to a stored room that has none. Raises RoomIsParked if it must wait for one."""
        found = await asyncio.to_thread(self._find, name)
        if found is None:
            return await self._leases.place(name, "orphaned")
        self._rooms.parked.add(self._folder.code_for(name), found.standing)
        if self._rooms.recipe.version not in found.standing.barred:
            return await self._leases.place(name, "here")
        if found.standing.has_waited(self._rooms.limits.parked_seconds_max):
            await self._give_up(name, found, GIVEN_UP_FOR_AGE)
        raise RoomIsParked

    async def give_up(self, name: str) -> bool:
        """End the room if it is parked, and return whether it was."""
        if await self._leases.place(name, "looking") is not None:
            return False
        found = await asyncio.to_thread(self._find, name, even_if_not_noted=True)
        if found is None:
            return False
        await self._give_up(name, found, GIVEN_UP_BY_ADMIN)
        return True

    def has(self, name: str) -> bool:
        return self._folder.code_for(name) in self._rooms.parked.by_code

    def keep_only(self, names: list[str]) -> None:
        """Any other room has been resumed or given up by some node."""
        self._rooms.parked.keep_only({self._folder.code_for(name) for name in names})

    async def _give_up(self, name: str, found: _Found, why: str) -> None:
        await asyncio.to_thread(found.claim.give_up)
        self._rooms.parked.given_up(self._folder.code_for(name), found.standing, why)

    def _find(self, name: str, *, even_if_not_noted: bool = False) -> _Found | None:
        claim = self._claims.find(name)
        if claim is None:
            return None
        standing = read_standing(claim.pointer)
        if standing is not None and standing.reason:
            return _Found(claim, standing)
        # A fault of the disk or the engine leaves no note, so that every node tries the room.
        known = self._rooms.parked.by_code.get(self._folder.code_for(name))
        return _Found(claim, known) if known and even_if_not_noted else None
