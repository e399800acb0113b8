"""Any node answers any join: it has the room, or opens it, or sends the client on to the node that does."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from truetick_server.http.access import Denied, Elsewhere
from truetick_server.placement.directory import Node, Unreachable, Unsettled
from truetick_server.placement.member import Member

TRIES_MAX = 4


class Usher:
    def __init__(self, member: Member) -> None:
        self.member, self._directory, self._rooms = member, member.directory, member.rooms
        self._seating = asyncio.Lock()  # Or a crowd would each open a room.

    async def find(self, name: str, *, create: bool, here: bool = False) -> bool:
        """Return whether the room is open on this node. Raises Elsewhere if it is on another."""
        with _explained():
            for _ in range(TRIES_MAX):
                await self.member.settled(name)
                if name in self._rooms:
                    return True
                if (owner := await self._directory.place(name, "looking")) is None:
                    stored = await asyncio.to_thread(self.member.claims.find, name)
                    if not (stored or create):
                        return False
                    owner = await self._directory.place(
                        name, "orphaned" if stored else "here" if here else "new"
                    )
                self._send_on_to(owner)
                await self.member.open(name, create=create)
            if name not in self._rooms:
                raise Unsettled
        return True

    def _send_on_to(self, node: Node | None) -> None:
        """Unless that is this node."""
        if node is None:
            raise Denied(HTTPStatus.SERVICE_UNAVAILABLE, "rooms_full", "no node can take another room")
        if node.token != self._directory.token:
            raise Elsewhere(node.name, node.place)

    async def find_any(self, *, spectator: bool, sent_to: str | None) -> str | None:
        """The name of a room here, or None for a spectator to choose among them."""
        nodes = [] if sent_to == self._directory.name else await self._survey()
        async with self._seating:
            me = self.member.me()
            nodes = [me, *(node for node in nodes if node.token != me.token and node.accepts)]
            choices = [
                (-room["players"] if spectator else room["free_seats"], place, room["name"])
                for place, node in enumerate(nodes)
                for room in node.rooms
                if spectator or room["free_seats"]
            ]
            if choices:
                _, place, name = min(choices)
                self._send_on_to(nodes[place])
                return str(name)
            if spectator:
                return None
            self._send_on_to(min(nodes, key=lambda node: (not node.accepts, node.load)))
            await self.find(name := self._rooms.new_name(), create=True, here=True)
            return name

    async def _survey(self) -> list[Node]:
        """Without Redis, this node's own rooms can still be joined."""
        try:
            return await self._directory.survey()
        except Unreachable:
            return []

    async def listing(self) -> list[dict[str, Any]]:
        with _explained():
            others = [node for node in await self._directory.survey() if node.token != self._directory.token]
        rooms = {room["name"]: room for node in (*others, self.member.me()) for room in node.rooms}
        return [rooms[name] for name in sorted(rooms)]


@contextmanager
def _explained() -> Iterator[None]:
    """In words for a player, who is not told where Redis or the volume is."""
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
