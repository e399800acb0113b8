"""The world as game code and views see it: checks their arguments, and passes the work to `State`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import numpy as np

from truetick.compiled import quicken_reads, twinned
from truetick.errors import GameError, UnknownNameError
from truetick.text import brief, suggest
from truetick.world.column_store import ANYONE, K
from truetick.world.entity import Entity
from truetick.world.fields import Column
from truetick.world.keywords import is_server_only
from truetick.world.message import Event
from truetick.world.random import Random
from truetick.world.state import EVENTS_PER_TICK_MAX, Emitted, Player, State, whoever_sees
from truetick.world.table import Table
from truetick.world.values import INT_MAX

REASON_CHARACTERS_MAX = 200  # Over: the reason for a kick or a refusal is cut short.

# The default of `emit`'s `about`. If it were None, then `about=world.get(...)` would send a secret to
# everybody whenever the lookup found nothing.
_NOT_GIVEN: Any = ...

_INTEGERS = (int, np.integer)

T = TypeVar("T")


class World:
    """All the state of one game: its entities, its players, the tick and the random numbers.

    Each hook is given the world, and changes it. A view reads one as `frame.world`, and cannot change it.
    Only what is in the world is sent to players and recorded, so keep all of your game's state in entities.
    """

    __slots__ = ("_state",)
    _state: State

    def __init__(self, state: State) -> None:
        object.__setattr__(self, "_state", state)

    def __repr__(self) -> str:
        return f"<world on tick {self._state.tick}, of {', '.join(kind.__name__ for kind in self.kinds)}>"

    def __reduce__(self) -> NoReturn:
        raise GameError(
            "A world cannot be copied or pickled. That of a frame or of run.visible_to never changes, so "
            "keep it as it is. To try what would happen, use run.fork()."
        )

    @property
    @twinned()
    def tick(self) -> int:
        """The number of this tick. It is 0 in `start`, and then counts up from 1."""
        return self._state.tick

    @property
    @twinned()
    def dt(self) -> float:
        """The length of a tick in seconds. It never varies."""
        return self._state.dt

    @property
    def players(self) -> Mapping[int, Player]:
        """Each player's `name` and whether they are `connected`, by id, in order of joining.

        Ids start from 1 and are never reused. Spectators are not players.
        """
        return MappingProxyType(self._state.players)

    @property
    def kinds(self) -> tuple[type[Entity], ...]:
        """The game's entity classes, in the order of `Game.entities`."""
        return tuple(self._state.stores.kinds)

    @property
    def random(self) -> Random:
        """Random numbers that come out the same in a replay: `world.random.uniform(0, 800)`.

        They are not available in `control`, `visible` or a view. Draw them in another hook, such as `step`.
        """
        state = self._state
        if state.random is None or state.hook == "control":
            raise GameError(
                "world.random is not available in `control`, `visible` or a view, which do not have "
                "the seed. Draw the number in `step`, and keep it in a field."
            )
        return state.random

    @property
    def open(self) -> bool:
        """Whether newcomers may join. Set it to False to turn them away, say once a match has begun."""
        return self._state.open

    @open.setter
    def open(self, value: bool) -> None:
        self._state.check_writable("Setting world.open")
        self._state.open = bool(value)

    @twinned(Table=Table)
    def __getitem__(self, kind: type[K]) -> Table[K]:
        """Return the table of every entity of that kind, to loop over or to use as numpy columns."""
        return Table(self._state.stores[kind])

    @twinned()
    def all(self, kind: type[K], *, owner: int | None = ANYONE) -> list[K]:
        """Return a list of the entities of that kind, or just those that `owner` owns, in order of id.

        `owner=None`, which is a spectator's `frame.player`, owns nothing.
        """
        return list(self._state.stores[kind].entities(owner))

    @twinned(ANYONE=ANYONE)
    def one(self, kind: type[K], *, owner: int | None = ANYONE) -> K:
        """Return the only entity of that kind, or the only one that `owner` owns.

        Raises GameError unless there is exactly one. Where there may be none or several, use `all`.
        """
        found: list[K] = self._state.stores[kind].entities(owner)
        if len(found) != 1:
            arguments = self._state.stores[kind].kind.__name__
            if owner != ANYONE:
                arguments += f", owner={owner}"
            raise GameError(
                f"world.one({arguments}) found {len(found)} entities, not exactly one. "
                f"Where there may be none or several, use world.all({arguments})."
            )
        return found[0]

    def get(self, kind: type[K], id: int) -> K | None:
        """Return the entity of that kind with that id, or None if there is none, as after a despawn."""
        store = self._state.stores[kind]
        if not isinstance(id, _INTEGERS):
            raise GameError(f"world.get takes an entity's id, not {brief(id)}.")
        entity: K | None = store.get(int(id))
        return entity

    def spawn(self, kind: type[K], /, **fields: Any) -> K:
        """Make an entity at once, and return it: `world.spawn(Ship, owner=player, x=10)`.

        Fields that you leave out get their defaults, and with no `owner` it belongs to nobody.
        """
        state = self._state
        store = state.stores[kind]
        for name in store.kind._containers:
            # A generator may itself spawn, so it has to run before this entity is given its id and its row.
            if isinstance(fields.get(name), Iterator):
                fields[name] = store.fields[name].clean(fields[name])
        entity: K = store.spawn(state.next_id, fields)
        state.next_id += 1
        return entity

    def spawn_many(self, kind: type[Entity], count: int, /, **columns: Any) -> Column:
        """Make `count` entities at once, and return an array of their ids.

        Give a field one value for them all, or a list or array with a value for each.
        """
        state = self._state
        if not isinstance(count, _INTEGERS) or count < 0:
            raise GameError(f"world.spawn_many takes a count of 0 or more, not {brief(count)}.")
        ids = state.stores[kind].spawn_many(state.next_id, int(count), columns)
        state.next_id += int(count)
        return ids

    def despawn(self, what: Entity | int | Iterable[Entity | int] | Column) -> None:
        """Remove an entity, an id, or several of either, at once. What is already gone is passed over.

        It is safe in a loop over a table. To remove the rows of a mask, pass `table.id[mask]`.
        """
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
        if not len(ids):
            return
        if ids.dtype == object and any(item is None for item in ids):
            raise GameError(
                "world.despawn takes entities or their ids, not None. A Ref reads None once its entity is "
                "gone, so leave those out: world.despawn([entity for entity in entities if entity])."
            )
        if ids.dtype.kind not in "iu":  # These are numpy's codes for signed and unsigned integers.
            raise GameError(f"world.despawn takes entities or their ids, not {brief(what)}.")
        # An id does not say which kind it belongs to, so each store looks for its own.
        for kind in self.kinds:
            store = self._state.stores[kind]
            store.despawn(store.find(ids))

    def teleport(self, entity: Entity, /, **fields: Any) -> None:
        """Set an entity's fields so that players see it jump: `world.teleport(ship, x=0, y=0)`.

        Clients draw smooth motion between snapshots. After a plain assignment, a ship that respawns would
        be seen to glide across the screen.
        """
        if not isinstance(entity, Entity):
            raise GameError(f"world.teleport takes an entity, not {brief(entity)}.")
        entity._store.teleport(entity, fields)

    def emit(
        self, event: Event, to: int | Iterable[int] | None = None, *, about: Entity = _NOT_GIVEN
    ) -> None:
        """Tell views that something happened, such as a goal or an explosion: `world.emit(Goal(y=120))`.

        The event goes to everybody, unless you give `to`, a player or a list of them, or `about`, an entity.
        With `about`, it goes to the players who can see that entity. Its class must be in `Game.events`.

        An event that is declared with `visible="server"` goes to the game's service, and to no player.
        """
        state = self._state
        state.check_writable("world.emit")
        if type(event) not in state.event_types:
            if isinstance(event, Event):
                raise GameError(f"{type(event).__name__} is not in this game. Add it to the game's `events`.")
            raise GameError(f"world.emit takes an instance of an Event, not {brief(event)}.")
        if len(state.emitted) >= EVENTS_PER_TICK_MAX:
            raise GameError(f"A tick can emit at most {EVENTS_PER_TICK_MAX:,} events.")
        recipients: tuple[int, ...] | None = None
        if is_server_only(type(event)):
            _check_server_event(event, state.hook, is_addressed=to is not None or about is not _NOT_GIVEN)
            recipients = ()
        elif about is not _NOT_GIVEN:
            if not isinstance(about, Entity):
                raise GameError(f"world.emit takes an entity as `about`, not {brief(about)}.")
            if to is not None:
                raise GameError("world.emit takes either `to` some players, or `about` an entity.")
            recipients = whoever_sees(about.id)
            state.subjects.append(about)
        elif to is not None:
            recipients = _sorted_players(to)
        state.emitted.append(Emitted(event, recipients, state.hook == "control"))

    def seen_by(self, player: int) -> "World":
        """Return the world as that player saw it when they chose this tick's input.

        A player's screen is always a little behind the server, so they aim at where a target was. Judge
        their shot in this world, and it hits what they saw it hit. This is called lag compensation.

        The result is read-only, and has only the kinds declared with `rewind=True`, and what they ride. To
        change an entity that you find there, fetch the live one with `world.get(Kind, seen.id)`. It is not
        available in `control`.
        """
        state = self._state
        if state.seen_by is None or state.hook == "control":
            raise GameError(
                "world.seen_by is not available in `control` or in a view, because clients do not keep the "
                "past. Note the shot in a field, and work out what it hit in `step`."
            )
        return World(state.seen_by(player))

    def cached(self, build: Callable[["World"], T]) -> T:
        """Return `build(world)`, kept from tick to tick: `physics = world.cached(Physics)`.

        It is for a library with state of its own, such as a pymunk space. The engine drops the result every
        30 seconds, and when a room is resumed or reloaded. So keep the fields in step with it, and have
        `build` make it again from them. Pass the same class or function each time.
        """
        state = self._state
        if state.cache is None or state.hook == "control":
            raise GameError(
                "world.cached is not available in `control`, `visible`, `audience` or a view, which have "
                "only the fields. Use it in `step`, and copy what they need into a field."
            )
        result: T = state.cache.get(build, self, in_hook=bool(state.hook))
        return result

    def kick(self, player: int, reason: str = "kicked") -> None:
        """Disconnect a player after this tick, and tell them the reason. `leave` runs on the next tick."""
        self._state.check_writable("world.kick")
        if player not in self._state.players:
            raise GameError(f"world.kick: there is no player {brief(player)}.")
        self._state.kicked.setdefault(int(player), clean_reason(reason))

    def end(self) -> None:
        """End the game, and close its room, when this tick is over."""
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


quicken_reads(World)


def _check_server_event(event: Event, hook: str, *, is_addressed: bool) -> None:
    name = type(event).__name__
    if is_addressed:
        raise GameError(f"{name} goes to the server and to no player, so it takes neither `to` nor `about`.")
    if hook in ("start", "control"):
        reason = "which is no part of a tick" if hook == "start" else "which clients run too"
        raise GameError(f"{name} goes to the server, so `{hook}`, {reason}, cannot emit it. Use `step`.")


def _sorted_players(to: int | Iterable[int]) -> tuple[int, ...]:
    """Check the `to` of an event, and return its players in ascending order, once each."""
    given = list(to) if isinstance(to, Iterable) else [to]
    for player in given:
        if not (isinstance(player, _INTEGERS) and 0 <= player <= INT_MAX):
            raise GameError(f"world.emit sends `to` players' ids, not {brief(to)}.")
    return tuple(sorted(set(map(int, given))))


def clean_reason(reason: object) -> str:
    """Return a game's words for a player as text that can be sent: short, and valid in UTF-8."""
    return str(reason)[:REASON_CHARACTERS_MAX].encode(errors="replace").decode()
