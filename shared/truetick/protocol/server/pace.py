"""How fast a room runs against real time, as its admin has asked. `dt` is the same at every speed."""

import math

from truetick.errors import TruetickError

SPEED_MIN, SPEED_MAX = 1 / 16, 8
STEPS_MAX = 100_000


class Pace:
    """Only takes requests. The authority acts on them when it next wakes."""

    def __init__(self) -> None:
        self.speed = 1.0
        self.haste = 1  # The speed, rounded up.
        self.paused = False
        self.steps = 0  # Ticks still to run while paused.
        self.changed = False

    @property
    def is_usual(self) -> bool:
        return not (self.changed or self.paused or self.speed != 1)

    def pause(self) -> None:
        self.paused, self.steps, self.changed = True, 0, True

    def resume(self) -> None:
        self.paused, self.steps, self.changed = False, 0, True

    def step(self, ticks: int = 1) -> None:
        """Pause, after that many more ticks."""
        if not 1 <= ticks <= STEPS_MAX - self.steps:
            raise TruetickError(f"a step is 1 to {STEPS_MAX:,} ticks, not {ticks}")
        self.paused, self.steps, self.changed = True, self.steps + ticks, True

    def set_speed(self, speed: float) -> None:
        if not SPEED_MIN <= speed <= SPEED_MAX:
            raise TruetickError(f"a speed is from {SPEED_MIN} to {SPEED_MAX}, not {speed}")
        self.speed, self.haste, self.changed = speed, math.ceil(speed), True


class PacedClock:
    """A client's clock, made to run at the server's speed. All its netcode keeps time by this."""

    def __init__(self) -> None:
        self.speed = 1.0
        self.paused = False  # The clock goes on all the same.
        self._offset = 0.0

    def at(self, now: float) -> float:
        return now * self.speed + self._offset

    def change(self, speed: float, paused: bool, now: float) -> bool:
        """Return whether that is news."""
        if not SPEED_MIN <= speed <= SPEED_MAX:
            raise ValueError("impossible speed")
        news = (speed, paused) != (self.speed, self.paused)
        self._offset += now * (self.speed - speed)
        self.speed, self.paused = speed, paused
        return news
