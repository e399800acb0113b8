"""Everything in a world, as the engine handles it. Game code sees it through `World`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from truetick.errors import GameError
from truetick.text import brief
from truetick.world.entity import Entity
from truetick.world.message import Event
from truetick.world.random import Random
from truetick.world.store import Store

EVENTS_PER_TICK_MAX = 10_000


@dataclass(frozen=True)
class Player:
    """An entry of `world.players`."""

    name: str
    connected: bool = True


class Emitted(NamedTuple):
    event: Event
    to: tuple[int, ...] | None  # None is everybody. (−id,) is whoever sees that entity.
    in_control: bool  # A client may have predicted it.


def about(to: tuple[int, ...] | None) -> int | None:
    """The entity that an event is about, if it goes to whoever sees that."""
    return -to[0] if to and to[0] < 0 else None


class Stores(dict[type[Entity], Store[Any]]):
    """Each kind's store, made when first asked for. A frame pays only for the kinds that it draws."""

    def __init__(self, kinds: Sequence[type[Entity]], make: Callable[[type[Entity]], Store[Any]]) -> None:
        self.kinds, self._make = kinds, make

    def __missing__(self, kind: type[Entity]) -> Store[Any]:
        if kind not in self.kinds:
            if not (isinstance(kind, type) and issubclass(kind, Entity)):
                raise GameError(f"Expected a kind of entity, which is a class, not {brief(kind)}.")
            if any(known.__name__ == kind.__name__ for known in self.kinds):
                raise GameError(
                    f"This {kind.__name__} is not the class that the game was loaded with. "
                    "Name the same rules file in --game, or in connect(game=...)."
                )
            raise GameError(f"{kind.__name__} is not in this game. Add it to the game's `entities`.")
        self[kind] = store = self._make(kind)
        return store


class State:
    def __init__(
        self,
        stores: Stores,
        *,
        tick: int,
        tick_rate: int,
        players: Mapping[int, Player],
        event_types: Sequence[type[Event]] = (),
        read_only: str | None = None,
    ) -> None:
        self.stores = stores
        self.tick = tick
        self.dt = 1 / tick_rate
        self.players = players  # Replaced, never changed, so that a change shows by identity.
        self.event_types = event_types
        self.read_only = read_only
        self.random: Random | None = None  # The server alone has one.
        self.seen_by: Callable[[int], State] | None = None  # Likewise.
        self.next_id = 1
        self.open = True
        self.ended = False
        self.kicked: dict[int, str] = {}  # They leave on the next tick.
        self.hook = ""
        self.first_new_id = 1  # Entities from this id on were spawned on this tick.
        self.emitted: list[Emitted] = []
        self.subjects: list[Entity] = []  # What those events are about.

    def begin_tick(self) -> None:
        self.tick += 1
        self.first_new_id = self.next_id
        self.emitted, self.subjects = [], []
        for store in self.stores.values():
            if store.ended:
                store.ended.clear()
                store.jumped.clear()

    def end_hook(self) -> None:
        for store in self.stores.values():
            if store.unchecked:
                store.end_hook()

    def check_writable(self, what: str) -> None:
        if self.read_only:
            raise GameError(f"{what} is not allowed: {self.read_only}.")
