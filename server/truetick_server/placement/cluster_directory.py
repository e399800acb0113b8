"""The directory of a cluster. Redis says who has which room, and the shared volume has the last word."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from truetick.protocol.server.owners import ShortMarks
from truetick_server.denied import Denied, Elsewhere
from truetick_server.hosting.rooms import Rooms
from truetick_server.placement.directory import Node
from truetick_server.placement.leases import Leases, Unreachable, Unsettled
from truetick_server.placement.member import Member
from truetick_server.storage.claims import Claims
from truetick_server.storage.stored_seats import StoredSeats

TRIES_MAX = 4  # To open a room whose owner keeps changing. Over: the client is told to try again.


class ClusterDirectory:
    """The `Directory` through which any node can answer any join."""

    def __init__(self, member: Member, leases: Leases, rooms: Rooms) -> None:
        assert rooms.disk is not None
        self._member = member
        self._leases = leases
        self._rooms = rooms
        # Not the member's, since only one thread may list with each.
        self._claims = Claims(rooms.disk.folder)
        self._stored_seats = StoredSeats()

    def this_node(self) -> Node:
        return self._member.this_node()

    def places(self) -> str:
        return self._member.places()

    async def other_nodes(self) -> list[Node]:
        try:
            return await self._survey_others()
        except Unreachable:
            return []  # This node's own rooms can still be joined.

    async def _survey_others(self) -> list[Node]:
        return [node for node in await self._leases.survey() if node.token != self._leases.token]

    async def listing(self) -> list[dict[str, Any]]:
        """A room that is moving may be listed by two nodes. If one is this node, its word counts."""
        with _explained():
            others = await self._survey_others()
        by_name = {}
        for node in [*others, self.this_node()]:
            for room in node.rooms:
                by_name[room["name"]] = room | {"node": node.name}
        return [by_name[name] for name in sorted(by_name)]

    async def seats_elsewhere(self) -> dict[str, ShortMarks]:
        """Each node tells of its own rooms. Of any other room, only its recording can tell."""
        try:
            others = await self._survey_others()
        except Unreachable:
            return {}
        told = {name: marks for node in others for name, marks in node.owners.items()}
        listed = {room["name"] for node in others for room in node.rooms}  # An older node gives no marks.
        running = {*self._rooms, *told, *listed}

        def not_running() -> list[str]:
            return [name for name in self._claims.rooms() if name not in running]

        return told | await self._stored_seats.read(not_running, self._claims.latest_part)

    async def bring_here(
        self,
        name: str,
        *,
        create: bool,
        prefer_here: bool = False,
        chosen: Mapping[str, object] | None = None,
    ) -> None:
        transfers = self._member.transfers
        with _explained():
            for _ in range(TRIES_MAX):
                await transfers.settled(name)
                if name in self._rooms:
                    return
                owner = await self._leases.place(name, "looking")
                if owner is None:
                    is_stored = await asyncio.to_thread(transfers.claims.find, name) is not None
                    if is_stored:
                        owner = await self._member.parked.place(name)
                    elif create:
                        owner = await self._leases.place(name, "here" if prefer_here else "new")
                    else:
                        return
                if owner is None:
                    raise Denied(
                        HTTPStatus.SERVICE_UNAVAILABLE, "rooms_full", "no node can take another room"
                    )
                if owner.token != self._leases.token:
                    raise Elsewhere(owner.name, owner.place)
                await transfers.open(name, create=create, chosen=chosen)
            if name not in self._rooms:
                raise Unsettled

    async def give_up(self, name: str) -> bool:
        with _explained():
            await self._member.transfers.settled(name)
            return await self._member.parked.give_up(name)


@contextmanager
def _explained() -> Iterator[None]:
    """Put a fault of the cluster in words for a player, who is not told where Redis or the volume is."""
    try:
        yield
    except Unreachable:
        text = (
            "the cluster's directory, Redis, is down: running rooms play on, but none can be found or opened"
        )
        raise Denied(HTTPStatus.SERVICE_UNAVAILABLE, "directory_down", text) from None
    except Unsettled:
        text = "this room is changing nodes: try again in a moment"
        raise Denied(HTTPStatus.SERVICE_UNAVAILABLE, "unsettled", text) from None
    except OSError:
        raise Denied(
            HTTPStatus.SERVICE_UNAVAILABLE, "volume", "the cluster's volume cannot be read"
        ) from None
