"""What the author of a service sees: the class to subclass, and the rooms that its methods are given."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from truetick.errors import TruetickError
from truetick.protocol.server.accounts import Account
from truetick.text import brief
from truetick.world.message import Command

__all__ = ["Account", "Room", "Service", "equip"]


class Room:
    """One run of one room, as a service sees it. It stays good to read after the room has closed.

    Two are equal if they stand for the same run. A room that later opens under the same name is another.
    """

    def __init__(
        self,
        run: str,
        name: str,
        settings: Mapping[str, Any],
        private: bool,
        accounts: Callable[[], Mapping[int, Account]],
        send: Callable[[str, Command], Awaitable[None]],
    ) -> None:
        self.name = name
        self.settings: Mapping[str, Any] = MappingProxyType(dict(settings))
        self.private = private
        self._run = run
        self._accounts = accounts
        self._send = send

    def account(self, player: int) -> Account:
        """The account of a player who is in the room, or has just left. Otherwise raises TruetickError."""
        account = self._accounts().get(player)
        if account is None:
            raise TruetickError(f"room {self.name!r} knows no account of a player {brief(player)}")
        return account

    async def send(self, command: Command) -> None:
        """Return once the command has run. Raises TruetickError if it was refused or the room is gone."""
        await self._send(self._run, command)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Room) and (other.name, other._run) == (self.name, self._run)

    def __hash__(self) -> int:
        return hash((self.name, self._run))

    def __repr__(self) -> str:
        return f"Room({self.name!r})"


class Service:
    """Subclass this in NAME_service.py, beside your rules, for all that reaches outside the game.

    `truetick serve` makes one, and calls its methods on a thread and an event loop of their own. Nothing else
    loads it, so looking at a recording never pays a reward again.
    """

    folder: Path  # For your own files. It can be written to from `start` on, and lasts across restarts.
    __rooms: Mapping[str, Room] = MappingProxyType({})

    @property
    def rooms(self) -> tuple[Room, ...]:
        """The rooms that are open in this process now, oldest first."""
        return tuple(self.__rooms.values())

    async def start(self) -> None:
        """Called once, before any other method. If it raises, the server does not start."""

    async def stop(self) -> None:
        """Called last, unless the process is killed."""

    async def opened(self, room: Room) -> None:
        """A room has begun, or has come to this process."""

    async def event(self, room: Room, event: Any, key: str) -> None:
        """The rules have emitted an event that has `visible="server"`.

        Each room's events come in order, and each comes at least once. A repeat has the same `key`.
        """


def equip(service: Service, folder: Path, rooms: Mapping[str, Room]) -> None:
    """Give it what it needs from the server. This is no method, so that it takes no name from authors."""
    service.folder = folder
    vars(service)["_Service__rooms"] = rooms
