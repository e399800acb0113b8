"""A frame: all that a view needs to draw once, and to decide the player's controls."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from truetick.codec.snapshot import Snapshot
from truetick.errors import GameError
from truetick.loading.rules import Rules
from truetick.prediction.buttons import AXES, POSITIONS, check_key, us_label
from truetick.prediction.spawns import PROVISIONAL_ID
from truetick.rules.schema import Schema
from truetick.text import suggest
from truetick.world.column_store import K
from truetick.world.containers.dict_value import DictValue
from truetick.world.containers.list_value import ListValue
from truetick.world.entity import Entity
from truetick.world.message import Command, Event, in_world
from truetick.world.ref_cells import WorldLookup
from truetick.world.rows import positions
from truetick.world.world import World

DT_SECONDS_MAX = 0.1
_NO_ID = 0


class Refused(NamedTuple):
    """A command that you sent and the game refused, with the reason that the game gave."""

    command: Command
    reason: str


class Settings(dict[str, Any]):
    """The settings that clients may see. `settings["speed"]` and `settings.speed` are the same."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"The game has no setting {name!r} that clients may see.")
        return self[name]


@dataclass(frozen=True, kw_only=True)
class Frame:
    """The game at one moment, ready to draw, and the state of the player's keys, mouse and gamepad.

    The engine makes a new one for each picture, at whatever rate the screen runs, and hands it to your view
    or bot. Draw `world` just as it is: movement is already smooth, and the player's own predicted entities
    already answer their keys. For sounds and effects, use `events`, `spawned`, `despawned` and `changed`,
    which tell what has happened since the last frame.

    Attributes:
        world: The entities and players, as in the rules, but read-only.
        player: The id of the player whose picture this is, or None for a spectator.
        settings: The game's settings, of those that clients may see.
        code: The code with which others can join this room, or None if it is not private.
        dt: Seconds since the last frame, at most 0.1. Use it for cameras and animations.
        time: The game time that is drawn, in seconds.
        speed: How fast the game runs against real time: usually 1, and 0 while it is paused.
        connected: False while the client reconnects. The world then stands as it last was.
        events: The events that happen on this frame. Each comes in one frame only.
        events_lost: Whether some events were dropped because this client was too far behind.
        refusals: The commands that the game has refused since the last frame.
        commands_lost: How many more did not run, but were sent too long ago for `refusals` to name them.
        mouse: Where the pointer is, in the coordinates of the view's `size`.
        pygame_events: The window's events since the last frame, for such things as typing text.
    """

    world: World
    player: int | None
    settings: Settings
    dt: float
    time: float
    code: str | None = field(default=None, repr=False)
    speed: float = 1.0
    connected: bool = True
    events: Sequence[Event] = ()
    events_lost: bool = False
    refusals: Sequence[Refused] = ()
    commands_lost: int = 0
    mouse: tuple[float, float] = (0, 0)
    pygame_events: Sequence[Any] = ()
    _rules: Rules | None = None
    _schema: Schema | None = None
    _previous: World | None = None  # The world of the last frame.
    # Recent snapshots, for their lists of what was really spawned and despawned. It is None if the game
    # hides no entities, because then nothing comes or goes in any other way.
    _recent_snapshots: Sequence[Snapshot] | None = None
    # For each predicted spawn whose id changed on this frame: its new id, and its old one.
    _renamed: Mapping[int, int] = field(default_factory=dict)
    # It changes when the room is restarted or moved, after which an id may be another entity's.
    _world_key: object = None
    _axes: Mapping[str, float] = field(default_factory=dict)
    _key_labels: Mapping[str, str] = field(default_factory=dict)
    _held: Set[int | str] = frozenset()
    _pressed: Set[int | str] = frozenset()
    _send: Callable[[Command], None] | None = None
    _leave: Callable[[], None] | None = None

    def held(self, key: int | str) -> bool:
        """Whether a key is down, or was at any time since the last frame.

        A key is a position such as "key_w", which is where a US keyboard has its W, on any layout. It can
        also be a pygame code such as `pygame.K_m`, or a button such as "mouse_left" or "pad_a".
        """
        return self.pressed(key) or key in self._held

    def pressed(self, key: int | str) -> bool:
        """Whether a key went down since the last frame. This is true once for each press."""
        check_key(key)
        return key in self._pressed

    def key_label(self, position: str) -> str:
        """What the player's keyboard has in a position: "key_w" gives "W", or "Z" on a French layout."""
        if position not in POSITIONS:
            raise GameError(f"The keyboard has no position {position!r}. {suggest(str(position), POSITIONS)}")
        return self._key_labels.get(position) or us_label(position)

    def axis(self, name: str) -> float:
        """A gamepad's stick, from −1 to 1, or trigger, from 0 to 1. At rest, or with no gamepad, it is 0."""
        if name not in AXES:
            raise GameError(f"A gamepad has no axis {name!r}. {suggest(name, AXES)}")
        return self._axes.get(name, 0.0)

    def send(self, command: Command) -> None:
        """Send a command to the game. For a spectator, and in a replay, nothing happens."""
        if not isinstance(command, Command):
            raise GameError("frame.send takes an instance of one of the game's commands.")
        if self._send:
            self._send(command)

    def leave(self) -> None:
        """Leave the game after this frame: `play` returns. Where no window is playing, nothing happens."""
        if self._leave:
            self._leave()

    def previous(self, entity: K) -> K | None:
        """The same entity as the last frame had it, or None if it was not there."""
        if self._previous is None:
            return None
        id_before = _with_ids_given_away(self._renamed).get(entity.id, entity.id)
        return self._previous.get(type(entity), id_before)

    def changed(self, entity: Entity, field: str) -> bool:
        """Whether a field differs from the last frame. A new entity has not changed."""
        value = getattr(entity, field)
        before = self.previous(entity)
        if before is None:
            return False
        return self._differs(value, getattr(before, field))

    def _differs(self, value: Any, value_before: Any) -> bool:
        if isinstance(value, ListValue):
            return len(value) != len(value_before) or any(map(self._differs, value, value_before))
        if isinstance(value, DictValue):
            has_other_keys = value.keys() != value_before.keys()
            return has_other_keys or any(self._differs(value[key], value_before[key]) for key in value)
        if isinstance(value, Entity):  # A predicted spawn is the same entity when its id has changed.
            return value_before is None or self.previous(value) != value_before
        if isinstance(value, np.ndarray):
            return not np.array_equal(value, value_before)
        return bool(value != value_before)

    def spawned(self, kind: type[K]) -> list[K]:
        """The entities that were spawned since the last frame. In the first frame there are none."""
        return self._appeared(kind, by_sight=False)

    def entered(self, kind: type[K]) -> list[K]:
        """The entities that existed already, and have come into the player's sight since the last frame."""
        return self._appeared(kind, by_sight=True)

    def despawned(self, kind: type[K]) -> list[K]:
        """The entities that were despawned since the last frame, as they last were."""
        return self._disappeared(kind, by_sight=False)

    def left(self, kind: type[K]) -> list[K]:
        """The entities that have only gone out of sight since the last frame, as they last were."""
        return self._disappeared(kind, by_sight=True)

    def _appeared(self, kind: type[K], *, by_sight: bool) -> list[K]:
        entities = _only_in(self.world, self._previous, kind, self._renamed)
        return self._with_cause(entities, "born", by_sight)

    def _disappeared(self, kind: type[K], *, by_sight: bool) -> list[K]:
        new_ids = {old: new for new, old in self._renamed.items()}
        entities = _only_in(self._previous, self.world, kind, new_ids)
        return self._with_cause(entities, "died", by_sight)

    def _with_cause(self, entities: list[K], listed_in: str, by_sight: bool) -> list[K]:
        """Of entities that came or went, either those that did so by sight alone, or all the others.

        `listed_in` names the field of a snapshot that has the real spawns, or the real despawns.
        """
        if self._recent_snapshots is None or not entities:
            return [] if by_sight else entities
        listed_ids: set[int] = set()
        for snapshot in self._recent_snapshots:
            listed_ids.update(getattr(snapshot, listed_in))
        # What the client predicts comes and goes before any snapshot lists it.
        predicted_owner = self.player if entities[0]._predicted else None
        chosen = []
        for entity in entities:
            is_real = (
                entity.id in listed_ids or entity.id >= PROVISIONAL_ID or entity.owner == predicted_owner
            )
            if is_real != by_sight:
                chosen.append(entity)
        return chosen


def _only_in(
    world: World | None, other: World | None, kind: type[K], ids_in_other: Mapping[int, int]
) -> list[K]:
    """The entities of `world` that `other` lacks. `ids_in_other` maps the ids that differ between the two."""
    if world is None or other is None:
        return []
    ids = world[kind].id
    if ids_in_other:
        ids_in_other = _with_ids_given_away(ids_in_other)
        ids = np.array([ids_in_other.get(one, one) for one in ids.tolist()], np.int64)
    rows = (positions(other[kind].id, ids) < 0).nonzero()[0]
    return [world._state.stores[kind].entity(row) for row in rows.tolist()]


def _with_ids_given_away(ids_in_other: Mapping[int, int]) -> Mapping[int, int]:
    """Where an id is another entity's in the other frame, map it to one that no entity has."""
    return dict.fromkeys(ids_in_other.values(), _NO_ID) | dict(ids_in_other)


def events_in(world: World, events: list[Event], renamed: Mapping[int, int]) -> list[Event]:
    """A frame's events, with their Refs leading to that frame's entities. `renamed` is the frame's too."""
    if not events:
        return events
    find = WorldLookup(world._state.stores)
    new_ids = {old: new for new, old in renamed.items()}

    def lookup(kind_name: str, entity_id: int) -> Entity | None:
        # An event that was predicted just before a spawn's id changed still has the old one.
        return find(kind_name, entity_id) or find(kind_name, new_ids.get(entity_id, _NO_ID))

    return [in_world(event, lookup) for event in events]


def frame_dt(seconds: float) -> float:
    """A frame's `dt`, limited so that a hitch does not throw a view's camera or particles across the map."""
    return min(max(seconds, 0.0), DT_SECONDS_MAX)
