"""The world as game code and views see it."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from truetick.errors import GameError, UnknownNameError
from truetick.text import brief, suggest
from truetick.world.entity import Entity
from truetick.world.fields import Column
from truetick.world.message import Event
from truetick.world.random import Random
from truetick.world.state import EVENTS_PER_TICK_MAX, Emitted, Player, State
from truetick.world.store import ANYONE, K
from truetick.world.table import Table

REASON_CHARACTERS_MAX = 200
_NOTHING: Any = ...  # Not None, or a lookup that found no entity would send a secret to everybody.


class World:
    """All the state of one game. Hooks change it; views only read it."""

    __slots__ = ("_state",)
    _state: State

    def __init__(self, state: State) -> None:
        object.__setattr__(self, "_state", state)

    @property
    def tick(self) -> int:
        return self._state.tick

    @property
    def dt(self) -> float:
        """The length of a tick in seconds. It never varies."""
        return self._state.dt

    @property
    def players(self) -> Mapping[int, Player]:
        """Each player's `name` and whether `connected`, by id, in order of joining."""
        return MappingProxyType(self._state.players)

    @property
    def kinds(self) -> tuple[type[Entity], ...]:
        return tuple(self._state.stores.kinds)

    @property
    def random(self) -> Random:
        state = self._state
        if state.random is None or state.hook == "control":
            raise GameError(
                "world.random is not available in `control`, `visible` or a view, which do not have "
                "the seed. Draw the number in `step`, and keep it in a field."
            )
        return state.random

    @property
    def open(self) -> bool:
        """Whether newcomers may join."""
        return self._state.open

    @open.setter
    def open(self, value: bool) -> None:
        self._state.check_writable("Setting world.open")
        self._state.open = bool(value)

    def __getitem__(self, kind: type[K]) -> Table[K]:
        return Table(self._state.stores[kind])

    def all(self, kind: type[K], *, owner: int | None = ANYONE) -> list[K]:
        """`owner=None`, which is a spectator's `frame.player`, owns nothing."""
        return list(self._state.stores[kind].entities(owner))

    def one(self, kind: type[K], *, owner: int | None = ANYONE) -> K:
        found: list[K] = self._state.stores[kind].entities(owner)
        if len(found) != 1:
            name = self._state.stores[kind].kind.__name__
            call = name if owner == ANYONE else f"{name}, owner={owner}"
            raise GameError(
                f"world.one({call}) found {len(found)} entities, not exactly one. "
                f"Where there may be none or several, use world.all({call})."
            )
        return found[0]

    def get(self, kind: type[K], id: int) -> K | None:
        store = self._state.stores[kind]
        if not isinstance(id, int | np.integer):
            raise GameError(f"world.get takes an entity's id, not {brief(id)}.")
        entity: K | None = store.handles.get(int(id))
        if entity is None and (rows := store.find(np.array([id]))):
            entity = store.entity(rows[0])
        return entity

    def spawn(self, kind: type[K], /, **fields: Any) -> K:
        state = self._state
        entity: K = state.stores[kind].spawn(state.next_id, fields)
        state.next_id += 1
        return entity

    def spawn_many(self, kind: type[Entity], count: int, /, **columns: Any) -> Column:
        """Spawn `count` entities and return their ids. Each column is one value, or a list or array."""
        state = self._state
        if not isinstance(count, int | np.integer) or count < 0:
            raise GameError(f"world.spawn_many takes a count of 0 or more, not {brief(count)}.")
        ids = state.stores[kind].spawn_many(state.next_id, int(count), columns)
        state.next_id += int(count)
        return ids

    def despawn(self, what: Entity | int | Iterable[Entity | int] | Column) -> None:
        """Remove an entity, an id, or several of either. What is already gone is passed over."""
        self._state.check_writable("world.despawn")
        if isinstance(what, Entity):
            if what.alive:
                what._store.despawn([what._row])
            return
        if isinstance(what, Iterable) and not isinstance(what, np.ndarray):
            what = [item.id if isinstance(item, Entity) else item for item in what]
        ids = np.ravel(np.asarray(what))
        if ids.dtype == bool:
            raise GameError("world.despawn takes ids, not a boolean mask. Pass table.id[mask].")
        if len(ids) and ids.dtype.kind not in "iu":
            raise GameError(f"world.despawn takes entities or their ids, not {brief(what)}.")
        for kind in self.kinds if len(ids) else ():
            store = self._state.stores[kind]
            store.despawn(store.find(ids))

    def teleport(self, entity: Entity, /, **fields: Any) -> None:
        """Set fields, and tell clients not to blend across the jump."""
        if not isinstance(entity, Entity):
            raise GameError(f"world.teleport takes an entity, not {brief(entity)}.")
        entity._store.teleport(entity, fields)

    def emit(self, event: Event, to: int | Iterable[int] | None = None, *, about: Entity = _NOTHING) -> None:
        """Send an event to everybody, to one player or several, or to whoever sees the entity `about`."""
        state = self._state
        state.check_writable("world.emit")
        if type(event) not in state.event_types:
            if isinstance(event, Event):
                raise GameError(f"{type(event).__name__} is not in this game. Add it to the game's `events`.")
            raise GameError(f"world.emit takes an instance of an Event, not {brief(event)}.")
        if len(state.emitted) >= EVENTS_PER_TICK_MAX:
            raise GameError(f"A tick can emit at most {EVENTS_PER_TICK_MAX:,} events.")
        players: tuple[int, ...] | None = None
        if about is not _NOTHING:
            if not isinstance(about, Entity):
                raise GameError(f"world.emit takes an entity as `about`, not {brief(about)}.")
            if to is not None:
                raise GameError("world.emit takes either `to` some players, or `about` an entity.")
            players = (-about.id,)
            state.subjects.append(about)
        if to is not None:
            given = list(to) if isinstance(to, Iterable) else [to]
            if not all(isinstance(player, int | np.integer) and 0 <= player < 2**63 for player in given):
                raise GameError(f"world.emit sends `to` players' ids, not {brief(to)}.")
            players = tuple(sorted(set(map(int, given))))
        state.emitted.append(Emitted(event, players, state.hook == "control"))

    def seen_by(self, player: int) -> "World":
        """The kinds marked `rewind=True`, read-only, as that player saw them for this tick's input."""
        state = self._state
        if state.seen_by is None or state.hook == "control":
            raise GameError(
                "world.seen_by is not available in `control` or in a view, because clients do not keep the "
                "past. Note the shot in a field, and work out what it hit in `step`."
            )
        return World(state.seen_by(player))

    def kick(self, player: int, reason: str = "kicked") -> None:
        """Disconnect a player, who is told the reason. `leave` runs on the next tick."""
        self._state.check_writable("world.kick")
        if player not in self._state.players:
            raise GameError(f"world.kick: there is no player {brief(player)}.")
        self._state.kicked.setdefault(int(player), clean_reason(reason))

    def end(self) -> None:
        """Close the room when this tick is over."""
        self._state.check_writable("world.end")
        self._state.ended = True

    if not TYPE_CHECKING:  # Hidden, so that a type checker still reports a misspelt name.

        def __getattr__(self, name):
            public = [known for known in dir(World) if not known.startswith("_")]
            raise UnknownNameError(f"The world has no {name!r}. {suggest(name, public)}")

        def __setattr__(self, name, value):
            if name != "open":
                raise GameError(f"world.{name} cannot be set. Keep state in a field of an entity.")
            object.__setattr__(self, name, value)


def clean_reason(reason: object) -> str:
    """A game's words for a player, cut to what can be sent."""
    return str(reason)[:REASON_CHARACTERS_MAX].encode(errors="replace").decode()
