"""Everything in a world, as the engine handles it. Game code sees it through `World`."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from truetick.compiled import twinned
from truetick.errors import GameError
from truetick.text import brief
from truetick.world.cache import Cache
from truetick.world.entity import Entity
from truetick.world.message import Event
from truetick.world.random import Random
from truetick.world.store import Store
from truetick.world.timer_field import Clock

EVENTS_PER_TICK_MAX = 10_000


@dataclass(frozen=True)
class Player:
    """An entry of `world.players`."""

    name: str
    connected: bool = True
    """False while their connection is lost and their seat is being held for them."""


class Emitted(NamedTuple):
    """An event that a hook emitted on this tick, and who is to get it."""

    event: Event
    # None for everybody, a tuple of players, or what `whoever_sees` returns. Digests and keyframes hold this
    # value as it is, so its form is part of the recording format.
    to: tuple[int, ...] | None
    in_control: bool  # `control` emitted it, so a client may have predicted it and shown it already.


def whoever_sees(entity_id: int) -> tuple[int]:
    """Return the `Emitted.to` of an event about an entity. The id is negated, which no player's is."""
    return (-entity_id,)


def subject_of(to: tuple[int, ...] | None) -> int | None:
    """Undo `whoever_sees`: return the id of the entity that an event is about, or None for any other."""
    if to and to[0] < 0:
        return -to[0]
    return None


class Stores(dict[type[Entity], Store[Any]]):
    """Each kind's store, which `make` builds when it is first asked for.

    A frame therefore pays only for the kinds that it draws. Asking for anything that is not one of `kinds`
    raises a GameError that names the likely mistake.
    """

    state: "weakref.ref[State] | None" = None  # The one that they belong to, unless that is read-only.

    def __init__(self, kinds: Sequence[type[Entity]], make: Callable[[type[Entity]], Store[Any]]) -> None:
        self.kinds = kinds
        self.clock = Clock()  # For timers. The `State` keeps it on its own tick.
        self._make = make

    @cached_property
    def kinds_by_name(self) -> dict[str, type[Entity]]:
        return {kind.__name__: kind for kind in self.kinds}

    def __missing__(self, kind: type[Entity]) -> Store[Any]:
        if kind not in self.kinds:
            raise self._unknown_kind(kind)
        store = self._make(kind)
        for cells in store.timers.values():
            cells.clock = self.clock
        if store.lookup:
            store.lookup.stores = self
        if self.state is not None:
            store.state = self.state
        self[kind] = store
        return store

    def _unknown_kind(self, kind: object) -> GameError:
        if not (isinstance(kind, type) and issubclass(kind, Entity)):
            return GameError(f"Expected a kind of entity, which is a class, not {brief(kind)}.")
        if any(known.__name__ == kind.__name__ for known in self.kinds):
            return GameError(
                f"This {kind.__name__} is not the class that the game was loaded with. "
                "Name the same rules file in --game, or in connect(game=...)."
            )
        return GameError(f"{kind.__name__} is not in this game. Add it to the game's `entities`.")


class State:
    """The data behind a `World`, kept apart so that the engine can reach what game code must not.

    A simulation keeps one for the whole game, and calls `begin_tick` and `end_hook` as it runs the hooks.
    Prediction makes its own. Frames, `visible` and `world.seen_by` get short-lived ones that are read-only.
    """

    __slots__ = (
        "__weakref__",
        "cache",
        "clock",
        "dt",
        "emitted",
        "ended",
        "event_types",
        "first_new_id",
        "hook",
        "interruption",
        "kicked",
        "next_id",
        "open",
        "players",
        "random",
        "read_only",
        "seen_by",
        "stores",
        "subjects",
        "tick",
    )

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
        self.clock = stores.clock
        self.clock.tick = tick
        self.clock.tick_rate = tick_rate
        self.dt = 1 / tick_rate
        # This is replaced and never changed in place, so comparing with `is` shows whether it has changed.
        self.players = players
        self.event_types = event_types
        self.read_only = read_only  # The reason why nothing may change, for error messages, or None.
        if not read_only:  # A List or a Dict asks which hook is running. A strong link would make a cycle.
            stores.state = weakref.ref(self)
            for store in stores.values():
                store.state = stores.state

        # Only a simulation has these three. Clients have neither the seed nor the past.
        self.random: Random | None = None
        self.seen_by: Callable[[int], State] | None = None
        self.cache: Cache | None = None

        self.next_id = 1
        self.open = True
        self.ended = False
        self.kicked: dict[int, str] = {}  # Each kicked player's reason. They leave on the next tick.

        # These describe the current tick.
        self.hook = ""  # The name of the hook that is running, if one is.
        # A server's watchdog puts its error here, so that the hook fails even if it catches that.
        self.interruption: BaseException | None = None
        self.first_new_id = 1  # Entities from this id on were spawned on this tick.
        self.emitted: list[Emitted] = []
        self.subjects: list[Entity] = []  # The entities that those events are about.

    @twinned()
    def begin_tick(self) -> None:
        """Go on to the next tick, and forget what the last one spawned, despawned and emitted."""
        self.tick += 1
        self.first_new_id = self.next_id
        self.emitted = []
        self.subjects = []
        for store in self.stores.values():
            if store.ended:  # A teleport adds to both, so if this is empty then `jumped` is too.
                store.ended.clear()
                store.jumped.clear()
            # A test may have fetched a column of seconds between two ticks, and those hold only for the last.
            if store.needs_end_hook and store.timers:
                store.end_hook()
        self.clock.tick = self.tick

    @twinned()
    def end_hook(self) -> None:
        """Check what the hook wrote in place. Raises GameError if some field does not accept it."""
        for store in self.stores.values():
            if store.needs_end_hook:
                store.end_hook()

    def check_writable(self, what: str) -> None:
        """Raise if this state is read-only. `what` names the action that game code tried."""
        if self.read_only:
            raise GameError(f"{what} is not allowed: {self.read_only}.")
