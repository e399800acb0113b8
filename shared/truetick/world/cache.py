"""What `world.cached` keeps from tick to tick: the only state of a game that no keyframe holds.

A library such as pymunk remembers more than the fields say, so a world that is restored with a new copy of it
goes on a little differently. A replay can therefore start only from a world that is *cold*: one that has
nothing cached. To keep such worlds near, the simulation *drops* the cache on fixed ticks, live and in replay.
"""

import sys
import weakref
from collections.abc import Callable
from types import MethodType
from typing import Any

from truetick.errors import GameError
from truetick.text import brief

DROP_SECONDS = 30  # This is part of the recording format, because a replay must drop on the same ticks.
BUILDS_MAX = 64  # Over: an error.

Build = Callable[[Any], Any]


class Cache:
    """The result of each `build` that a simulation's hooks have asked for since the last drop.

    It refers to each `build` weakly. One that then dies was made for a single call, which is the author's
    mistake: its result could never be found again.
    """

    # The compiled module reaches these by their places.
    __slots__ = (
        "dropped_tick",
        "values",
    )

    def __init__(self) -> None:
        self.values: dict[weakref.ref[Any], Any] = {}
        self.dropped_tick: int | None = None  # The last tick after which something was dropped.

    @property
    def is_cold(self) -> bool:
        """Whether nothing is kept, so that a saved world holds all that the next tick depends on."""
        return not self.values

    @property
    def was_used(self) -> bool:
        """Whether anything has ever been kept."""
        return bool(self.values) or self.dropped_tick is not None

    def drop(self, tick: int) -> None:
        """Forget everything. Call it only between ticks."""
        if self.values:
            self.values = {}
            self.dropped_tick = tick

    def get(self, build: Build, world: object, *, in_hook: bool) -> Any:
        """Return what is kept for `build`, or else call it. Only `World.cached` may call this.

        Outside a hook a new result is not kept, because a replay would not build it at that moment.
        """
        key = _key_for(build)
        if key in self.values:
            return self.values[key]
        if not in_hook:
            return build(world)
        self._check_new(build)
        value = build(world)
        self.values[key] = value
        return value

    def _check_new(self, build: Build) -> None:
        caller = sys._getframe(3).f_code  # Past this method, `get` and `World.cached`.
        is_local = getattr(build, "__qualname__", "").startswith(f"{caller.co_qualname}.<locals>.")
        if is_local or any(key() is None for key in self.values):
            raise GameError(
                "world.cached was given a `build` that is a new function each time, such as a lambda in a "
                "hook, so nothing would be kept. Pass a class or function from the top level of the file."
            )
        if len(self.values) >= BUILDS_MAX:
            raise GameError(
                f"world.cached keeps the results of at most {BUILDS_MAX} builds. "
                "Is `build` a new function each time? Pass the same one on every tick."
            )


def _key_for(build: Build) -> weakref.ref[Any]:
    if callable(build):
        try:
            # `self.method` is a new object each time, but its two halves are not.
            key = weakref.WeakMethod(build) if isinstance(build, MethodType) else weakref.ref(build)
            hash(key)
            return key
        except TypeError:
            pass
    raise GameError(
        f"world.cached takes a class or function, which it calls with the world, not {brief(build)}."
    )
