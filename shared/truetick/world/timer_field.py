"""The `Timer` field, which game code reads and writes as seconds left.

Its column does not hold those seconds, which would change on every tick and have to be sent in every
snapshot. It holds each timer's end: the moment at which it runs out. That changes only when the timer is set,
and a `Clock` turns it into the seconds left. A timer that was never set, or was stopped, has the end 0.

A moment is a whole number of steps since tick 0. Whole numbers gather no rounding error, so half a second at
60 ticks a second is exactly 30 ticks.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from truetick import shapes
from truetick.errors import GameError
from truetick.world.fields import Column, Field, Float, Number, Rows, Visible, check_finite
from truetick.world.renaming import Was
from truetick.world.values import INT_MAX

TIMER_SECONDS_MAX = 10**9  # About 31 years. At any tick rate, a float still holds that many steps exactly.
STEPS_PER_TICK = 1000  # So a whole number of milliseconds is a whole number of steps, at any tick rate.
# No game gets this far, but a file or a server can name such a tick, and its steps must fit in an int64.
_TICK_MAX = 2**52

_TIMER_NAMES = "__truetick_timers__"  # An ordinary name might be one that an author's class has already.
_ANY_FLOAT = Float()


class Timer(Number[float]):
    """Seconds left, counting down to 0 by itself. Set it to start it. It is for entities only.

    if inputs[ship.owner].fire and not ship.reload:
        ship.reload = 0.5
    """

    dtype = np.dtype(np.int64)

    def __init__(self, *, visible: Visible = "all", was: Was = None) -> None:
        super().__init__(0, visible, was)

    def clean(self, value: Any) -> float:
        """Return the seconds. Less than 0 counts as 0, so that `ship.reload -= 1` needs no check."""
        try:
            seconds = _ANY_FLOAT.clean(value)
        except GameError:
            seconds = math.inf
        if seconds > TIMER_SECONDS_MAX or isinstance(value, bool | np.bool_):
            raise self.wrong(f"a number of seconds, at most {TIMER_SECONDS_MAX:,}", value)
        return max(seconds, 0.0)

    def clean_column(self, values: Any) -> Column:
        """Return a new column of seconds."""
        if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "iuf":
            seconds = values.astype(np.float64)
            self.tidy(seconds)
            return seconds
        return np.fromiter(map(self.clean, values), np.float64, len(values))

    def tidy(self, column: Column) -> None:
        """Check a column of seconds that game code has had, or a column of ends from a file."""
        if not len(column):
            return
        if column.dtype == self.dtype:
            if column.min() < 0:
                raise self.wrong("an end of 0 or more", column.min().item())
            return
        check_finite(self, column)
        self.clean(column.max().item())
        column[column < 0] = 0.0

    def end_from_plain(self, plain: Any) -> int:
        """Return an end that came from a socket. Raises Malformed if it is not one."""
        return shapes.integer(plain, self.label, 0, INT_MAX)


def declare_timers(kind: type, fields: Mapping[str, Field[Any]]) -> None:
    """Note which of a kind's fields are timers, so that no tick or frame has to look."""
    setattr(kind, _TIMER_NAMES, tuple(name for name, field in fields.items() if isinstance(field, Timer)))


def timers_of(kind: type) -> tuple[str, ...]:
    """Return the names of a kind's Timer fields."""
    return getattr(kind, _TIMER_NAMES, ())


@dataclass(slots=True)
class Clock:
    """The tick that a world is on. It converts between the ends of that world's timers and their seconds."""

    tick: int = 0
    tick_rate: int = 1

    def _now(self) -> int:
        return min(self.tick, _TICK_MAX) * STEPS_PER_TICK

    def seconds_until(self, end: int) -> float:
        steps = end - self._now()
        if steps <= 0:
            return 0.0
        return min(steps / (self.tick_rate * STEPS_PER_TICK), float(TIMER_SECONDS_MAX))

    def end_after(self, seconds: float) -> int:
        steps = round(seconds * (self.tick_rate * STEPS_PER_TICK))
        if steps == 0:
            return 0
        return self._now() + steps

    def seconds_column(self, ends: Column) -> Column:
        """Do `seconds_until` for a whole column."""
        now = self._now()
        steps = np.maximum(ends, now) - now
        seconds: Column = np.minimum(steps / (self.tick_rate * STEPS_PER_TICK), TIMER_SECONDS_MAX)
        return seconds

    def end_column(self, seconds: Column) -> Column:
        """Do `end_after` for a whole column."""
        steps = np.rint(seconds * (self.tick_rate * STEPS_PER_TICK)).astype(np.int64)
        return np.where(steps == 0, 0, self._now() + steps)


def with_seconds(kind: type, rows: Rows, clock: Clock) -> Rows:
    """Return the rows with each timer as its seconds left, for showing to people."""
    seconds = {name: clock.seconds_column(rows[name]) for name in timers_of(kind) if name in rows}
    return rows | seconds


def run_on(kind: type, rows: Rows, ticks: float | Column) -> Rows:
    """Return the rows with timers that read as they will in that many ticks: one number, or one for each row.

    A world has one tick, but a frame mixes rows from several moments, most of which lie between two ticks.
    This makes each row's timers read as of its own moment. The number may be negative.
    """
    names = timers_of(kind)
    if not names:
        return rows
    steps = np.rint(np.clip(ticks, -float(_TICK_MAX), float(_TICK_MAX)) * STEPS_PER_TICK).astype(np.int64)
    return rows | {name: rows[name] - steps for name in names if name in rows}
