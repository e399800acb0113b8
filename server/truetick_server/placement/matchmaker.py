"""Chooses the room for each client. The same code serves one server and a cluster."""

import asyncio
import secrets
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from truetick.errors import TruetickError
from truetick.names import is_private_room
from truetick.protocol.server.admission import Admission
from truetick.protocol.server.owners import is_among
from truetick_server.denied import Denied, Elsewhere, RoomIsParked
from truetick_server.hosting.room import HostedRoom
from truetick_server.hosting.rooms import Rooms
from truetick_server.placement.chosen_settings import checked_choice
from truetick_server.placement.codes import Codes, new_code
from truetick_server.placement.directory import Directory, Node
from truetick_server.placement.shares import Shares

# Over: a parked room's players are matched into other rooms, or they could not play until it is mended.
PARKED_SEAT_SECONDS_MAX = 600


class Matchmaker:
    """Finds a room in this process, opens one, or raises Elsewhere to send the client to another node.

    The room that it returns is open, and stays so until the caller next awaits.
    """

    def __init__(self, rooms: Rooms, directory: Directory, shares: Shares) -> None:
        self._rooms = rooms
        self._directory = directory
        self._shares = shares
        self._codes = Codes(rooms.key)
        self._choosing = asyncio.Lock()  # Or a crowd that came at once would each open a room.
        rooms.on_each_close(lambda room: shares.forget(room.name))

    async def find(self, name: str) -> HostedRoom | None:
        """The room of that name, or None if there is none."""
        await self._directory.bring_here(name, create=False)
        return self._rooms.get(name)

    async def find_or_open(
        self,
        name: str,
        networks: tuple[str, ...],
        *,
        prefer_here: bool = False,
        chosen: Mapping[str, object] | None = None,
    ) -> HostedRoom | None:
        """The room of that name, which is opened if need be, unless that address has had its share."""
        if name in self._rooms:
            return self._rooms[name]
        refusal = self._shares.why_no_seat(networks, name)
        if refusal:
            room = await self.find(name)  # It may be another node's, or be waiting to be resumed.
            if room is None:
                raise Denied(HTTPStatus.TOO_MANY_REQUESTS, "address_share", refusal)
            return room
        self._shares.note_request(networks, name)
        try:
            await self._directory.bring_here(name, create=True, prefer_here=prefer_here, chosen=chosen)
        except Denied:
            self._shares.forget(name)
            raise
        return self._rooms.get(name)

    def ask_for_seat(self, room: HostedRoom, networks: tuple[str, ...]) -> str:
        """Return why that address may not have a new seat there, or "" if it may."""
        refusal = self._shares.why_no_seat(networks, room.name)
        if not refusal:
            self._shares.note_request(networks, room.name)
        return refusal

    def held_here(self, who: Admission, *, private_only: bool = False) -> HostedRoom | None:
        """The room of this process in which that account has a seat to come back to, if any."""
        rooms = [room for room in self._rooms.values() if not private_only or is_private_room(room.name)]
        return next((room for room in rooms if room.machine.has_seat_for(who)), None)

    async def find_held(
        self, who: Admission, sent_to: str | None, *, private_only: bool = False
    ) -> HostedRoom | None:
        """Likewise anywhere. A player who leaves the choice of room to us goes there before all else."""
        if who.account.guest or who.many_seats:
            return None
        if self.held_here(who, private_only=private_only) is None:
            for name, marks in (await self._directory.seats_elsewhere()).items():
                is_wanted = not private_only or is_private_room(name)
                if is_wanted and is_among(who.account, marks, self._rooms.key):
                    await self._follow(name, sent_to)
        return self.held_here(who, private_only=private_only)

    async def _follow(self, name: str, sent_to: str | None) -> None:
        """Have the room that holds a player's seat open here, or raise what that player should be told."""
        try:
            await self.find(name)
        except Elsewhere:
            # A node that takes no rooms may be draining, and have handed this one on just now.
            if not self._was_sent_here(sent_to) or not self._directory.this_node().accepts:
                raise
        except RoomIsParked:
            if self._rooms.parked.seconds_of(name) < PARKED_SEAT_SECONDS_MAX:
                raise

    def _was_sent_here(self, sent_to: str | None) -> bool:
        """The node that a client was sent to does not send it on, or two could pass it back and forth."""
        return sent_to is not None and sent_to == self._directory.this_node().name

    async def _other_nodes(self, sent_to: str | None) -> list[Node]:
        return [] if self._was_sent_here(sent_to) else await self._directory.other_nodes()

    async def find_any(
        self, networks: tuple[str, ...], chosen: Mapping[str, object], *, spectator: bool, sent_to: str | None
    ) -> HostedRoom | None:
        """For a player, the fullest room that has a seat, or else a new one on the least loaded node.

        For a spectator, the room with the most players, or None. Either way it is a public room that has
        those settings. `sent_to` is the node that another has chosen for this client.
        """
        others = await self._other_nodes(sent_to)
        async with self._choosing:
            here = self._directory.this_node()
            nodes = [here, *(node for node in others if node.accepts)]  # So that this one wins a tie.
            best = _best_room(nodes, chosen, spectator=spectator)
            if best is not None:
                node, name = best
                _send_on_unless(node, here)
                if spectator:  # A listing counts held seats too. Here we know who is really playing.
                    rooms = [self._rooms[room["name"]] for room in here.rooms if _has_settings(room, chosen)]
                    return max(rooms, key=lambda room: room.machine.status().connected_players)
                return self._rooms[name]
            if spectator:
                return None
            _send_on_unless(_least_loaded(nodes), here)
            self._require_seats()
            name = f"room-{secrets.token_hex(5)}"
            return await self.find_or_open(name, networks, prefer_here=True, chosen=chosen)

    async def open_private(
        self, who: Admission, networks: tuple[str, ...], chosen: Mapping[str, object], *, sent_to: str | None
    ) -> HostedRoom | None:
        """A new private room with those settings, on the least loaded node.

        A player whose program was started again gets back the private room that holds their seat, unless they
        now want other settings. A seat in a public room does not count, since they asked to be in private.
        """
        held = await self.find_held(who, sent_to, private_only=True)
        if held and chosen.items() <= held.simulation.setup.settings.items():
            return held
        self._require_seats()
        others = await self._other_nodes(sent_to)
        async with self._choosing:
            here = self._directory.this_node()
            _send_on_unless(_least_loaded([here, *others]), here)
            return await self.find_or_open(
                await self._unused_private_name(), networks, prefer_here=True, chosen=chosen
            )

    async def _unused_private_name(self) -> str:
        """There are a million codes for each room of a full server, so the first try nearly always does."""
        while True:
            name = self._codes.name_for(new_code())
            with suppress(Elsewhere, RoomIsParked):
                if await self.find(name) is None:
                    return name

    async def find_by_code(self, code: str) -> HostedRoom | None:
        return await self.find(self._codes.name_for(code))

    def code_of(self, room: HostedRoom) -> str | None:
        """None for a public room."""
        return self._codes.code_of(room.name) if is_private_room(room.name) else None

    def checked(self, settings: Mapping[str, object]) -> dict[str, Any]:
        """Return a player's settings as the other methods take them. Raises Denied unless all are allowed."""
        try:
            return checked_choice(self._rooms.recipe.rules.game, settings)
        except TruetickError as error:
            raise Denied(HTTPStatus.BAD_REQUEST, "bad_setting", str(error)) from None

    def _require_seats(self) -> None:
        if not self._rooms.recipe.rules.game.max_players:
            raise Denied(HTTPStatus.CONFLICT, "no_seat", "this game has no seats; you can still --spectate")

    async def give_up(self, name: str) -> bool:
        """End the room if it is parked, and return whether it was."""
        return await self._directory.give_up(name)

    async def listing(self) -> list[dict[str, Any]]:
        return await self._directory.listing()

    def places(self) -> str | None:
        return self._directory.places()


def _least_loaded(nodes: list[Node]) -> Node:
    return min(nodes, key=lambda node: (not node.accepts, node.load))


def _has_settings(listed: dict[str, Any], wanted: Mapping[str, object]) -> bool:
    settings = listed.get("settings", {})
    return all(settings.get(name) == value for name, value in wanted.items())


def _best_room(
    nodes: list[Node], wanted: Mapping[str, object], *, spectator: bool
) -> tuple[Node, str] | None:
    """Of rooms that are as good, the first."""
    fitting = [(node, room) for node in nodes for room in node.rooms if _has_settings(room, wanted)]
    choices = [(node, room) for node, room in fitting if spectator or room["free_seats"]]
    if not choices:
        return None
    if spectator:
        node, room = max(choices, key=lambda choice: choice[1]["players"])
    else:
        node, room = min(choices, key=lambda choice: choice[1]["free_seats"])
    return node, room["name"]


def _send_on_unless(chosen: Node, here: Node) -> None:
    if chosen is not here:
        raise Elsewhere(chosen.name, chosen.place)
