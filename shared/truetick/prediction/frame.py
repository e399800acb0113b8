"""A frame: all that a view needs to draw once, and to decide the player's controls."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from truetick.codec.snapshot import Snapshot
from truetick.errors import GameError
from truetick.loading.rules import Rules
from truetick.prediction.twins import PROVISIONAL_ID
from truetick.rules.schema import Schema
from truetick.text import suggest
from truetick.world.entity import Entity
from truetick.world.message import Command, Event
from truetick.world.store import K, positions
from truetick.world.world import World

DT_SECONDS_MAX = 0.1
# In SDL's order.
AXES = ("left_x", "left_y", "right_x", "right_y", "left_trigger", "right_trigger")
MOUSE_BUTTONS = ("mouse_left", "mouse_middle", "mouse_right")
PAD_BUTTONS = tuple(
    f"pad_{name}"
    for name in [
        "a",
        "b",
        "x",
        "y",
        "back",
        "guide",
        "start",
        "left_stick",
        "right_stick",
        "lb",
        "rb",
        "up",
        "down",
        "left",
        "right",
    ]
)


class Refused(NamedTuple):
    """A command to which the server said no."""

    command: Command
    reason: str


class Settings(dict[str, Any]):
    """The settings that clients may see, by name or as attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"The game has no setting {name!r} that clients may see.")
        return self[name]


@dataclass(frozen=True, kw_only=True)
class Frame:
    world: World  # Read-only, blended and predicted.
    player: int | None  # None for a spectator.
    settings: Settings
    dt: float  # Seconds since the last frame, at most DT_SECONDS_MAX.
    time: float  # The game time that is drawn, in seconds.
    speed: float = 1.0  # Of the game against real time. 0 while it is paused.
    connected: bool = True  # False while reconnecting, when the world stands as it last was.
    events: Sequence[Event] = ()  # Each comes in one frame only.
    events_lost: bool = False  # Whether some were dropped while this client was too far behind.
    refusals: Sequence[Refused] = ()
    mouse: tuple[float, float] = (0, 0)  # In the coordinates of the view's `size`.
    pygame_events: Sequence[Any] = ()
    _rules: Rules | None = None
    _schema: Schema | None = None
    _previous: World | None = None
    _fates: Sequence[Snapshot] | None = None  # Of late, if entities may come and go by sight alone.
    # New id to old, as predicted spawns get theirs.
    _renamed: Mapping[int, int] = field(default_factory=dict)
    _axes: Mapping[str, float] = field(default_factory=dict)
    _held: Set[int | str] = frozenset()
    _pressed: Set[int | str] = frozenset()
    _send: Callable[[Command], None] | None = None

    def held(self, key: int | str) -> bool:
        """Whether a key is down, or was at any time since the last frame."""
        return self.pressed(key) or key in self._held

    def pressed(self, key: int | str) -> bool:
        """Whether a key went down since the last frame."""
        if isinstance(key, str) and key not in MOUSE_BUTTONS + PAD_BUTTONS:
            advice = suggest(key, MOUSE_BUTTONS + PAD_BUTTONS)
            raise GameError(
                f"There is no button {key!r}. For the keyboard, use pygame.K_a and so on. {advice}"
            )
        return key in self._pressed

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

    def previous(self, entity: K) -> K | None:
        """The same entity as the last frame had it, if it was there."""
        before = self._renamed.get(entity.id, entity.id)
        return self._previous.get(type(entity), before) if self._previous else None

    def changed(self, entity: Entity, field: str) -> bool:
        """Whether a field differs from the last frame. A new entity has not changed."""
        now, before = getattr(entity, field), self.previous(entity)
        if before is None:
            return False
        then = getattr(before, field)
        return not np.array_equal(now, then) if isinstance(now, np.ndarray) else bool(now != then)

    def spawned(self, kind: type[K]) -> list[K]:
        """The entities that were spawned since the last frame. In the first frame, none."""
        return self._came(kind, by_sight=False)

    def entered(self, kind: type[K]) -> list[K]:
        """Those that existed already, and have come into sight."""
        return self._came(kind, by_sight=True)

    def despawned(self, kind: type[K]) -> list[K]:
        """The entities that were despawned since the last frame, as they last were."""
        return self._went(kind, by_sight=False)

    def left(self, kind: type[K]) -> list[K]:
        """Those that have only gone out of sight, likewise."""
        return self._went(kind, by_sight=True)

    def _came(self, kind: type[K], *, by_sight: bool) -> list[K]:
        return self._sorted_out(_only_in(self.world, self._previous, kind, self._renamed), "born", by_sight)

    def _went(self, kind: type[K], *, by_sight: bool) -> list[K]:
        renamed = {old: new for new, old in self._renamed.items()}
        return self._sorted_out(_only_in(self._previous, self.world, kind, renamed), "died", by_sight)

    def _sorted_out(self, entities: list[K], fate: str, by_sight: bool) -> list[K]:
        if self._fates is None or not entities:
            return [] if by_sight else entities
        fated = {entity for snapshot in self._fates for entity in getattr(snapshot, fate)}
        foreseen = self.player if entities[0]._predicted else None  # Their own, ahead of the server's word.
        return [
            entity
            for entity in entities
            if by_sight != (entity.id in fated or entity.id >= PROVISIONAL_ID or entity.owner == foreseen)
        ]


def _only_in(world: World | None, other: World | None, kind: type[K], there: Mapping[int, int]) -> list[K]:
    """`there` gives the id that an entity has in the other world, where that differs."""
    if world is None or other is None:
        return []
    ids = world[kind].id
    if there:
        ids = np.array([there.get(one, one) for one in ids.tolist()], np.int64)
    rows = (positions(other[kind].id, ids) < 0).nonzero()[0]
    return [world._state.stores[kind].entity(row) for row in rows.tolist()]


def frame_dt(seconds: float) -> float:
    return min(max(seconds, 0.0), DT_SECONDS_MAX)
