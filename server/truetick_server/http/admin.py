"""What the holder of the admin token may do to a room."""

from typing import Any

from truetick.errors import TruetickError
from truetick.protocol.server.requests import PaceRequest, Pause, Resume, SetSpeed, Step
from truetick.text import brief
from truetick_server.hosting.room import HostedRoom

ACTIONS = ("pause", "resume", "step", "speed")
GIVE_UP = "give-up"  # The one action that is for a parked room.


def act(room: HostedRoom, action: str, value: str | None) -> dict[str, Any]:
    """Return the pace that will hold, and from which tick. Raises TruetickError for a bad value."""
    room.machine.request(_request(action, value))
    status = room.machine.status()
    tick = status.tick + status.steps_left
    state = "paused on" if status.paused else "running from"
    room.log.info("admin: %s tick %d, at speed %g", state, tick, status.speed)
    return {"tick": tick, "paused": status.paused, "speed": status.speed}


def _request(action: str, value: str | None) -> PaceRequest:
    if action == "step":
        return Step(1 if value is None else _ticks(value))
    if action == "speed":
        return SetSpeed(_speed(value or ""))
    if value is not None:
        raise TruetickError(f"{action} takes no value")
    return Pause() if action == "pause" else Resume()


def _ticks(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise TruetickError(f"step takes a whole number of ticks, not {brief(text)}") from None


def _speed(text: str) -> float:
    """A number, or a fraction such as 1/4."""
    numerator, slash, denominator = text.partition("/")
    try:
        if slash:
            return float(numerator) / float(denominator)
        return float(numerator)
    except (ValueError, ZeroDivisionError):
        raise TruetickError(f"speed takes a number such as 0.25, not {brief(text)}") from None
