"""How fast a room runs against real time, as its admin has asked."""

from truetick.errors import TruetickError
from truetick.protocol.messages import SPEED_MAX, SPEED_MIN
from truetick.protocol.server.requests import PaceRequest, Pause, Resume, SetSpeed, Step

STEPS_MAX = 100_000


class Pace:
    """Holds what was asked for. The room acts on it when its timer next runs out, and then calls `settle`."""

    __slots__ = (
        "changed",
        "has_clock",
        "is_usual",
        "paused",
        "speed",
        "steps_left",
    )

    def __init__(self, *, has_clock: bool) -> None:
        self.has_clock = has_clock  # False in lockstep, where the agents set the pace.
        self.speed = 1.0
        self.paused = False
        self.steps_left = 0  # Ticks still to run while paused.
        self.changed = False  # Since the room last acted on it.
        self.is_usual = has_clock  # Running at speed 1, with no change to act on.

    @property
    def may_tick(self) -> bool:
        return not self.paused or self.steps_left > 0

    def request(self, request: PaceRequest) -> None:
        """Raises TruetickError, and changes nothing, if a value is out of range."""
        match request:
            case Pause():
                self.paused = True
                self.steps_left = 0
            case Resume():
                self.paused = False
                self.steps_left = 0
            case Step(ticks):
                if not 1 <= ticks <= STEPS_MAX - self.steps_left:
                    raise TruetickError(f"a step is 1 to {STEPS_MAX:,} ticks, not {ticks}")
                self.paused = True
                self.steps_left += ticks
            case SetSpeed(speed):
                if not self.has_clock:
                    raise TruetickError("a room in lockstep has no speed to set: it runs as its agents step")
                if not SPEED_MIN <= speed <= SPEED_MAX:
                    raise TruetickError(f"a speed is from {SPEED_MIN} to {SPEED_MAX}, not {speed}")
                self.speed = speed
        self.unsettle()

    def unsettle(self) -> None:
        """Have the room restart its schedule at this pace, and tell its clients."""
        self.changed = True
        self.is_usual = False

    def settle(self) -> None:
        self.changed = False
        self.is_usual = self.has_clock and self.speed == 1 and not self.paused
