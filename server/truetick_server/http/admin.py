"""What the holder of the admin token may do to a room."""

from typing import Any

from truetick.errors import TruetickError
from truetick.text import brief
from truetick_server.hosting.room import Room

ACTIONS = ("pause", "resume", "step", "speed")


def act(room: Room, action: str, value: str | None) -> dict[str, Any]:
    """Return the pace that will hold, and the tick from which it will."""
    pace = room.authority.pace
    if value is not None and action in ("pause", "resume"):
        raise TruetickError(f"{action} takes no value")
    try:
        if action == "step":
            pace.step(1 if value is None else int(value))
        elif action == "speed":
            over, slash, under = (value or "").partition("/")
            pace.set_speed(float(over) / (float(under) if slash else 1))
        else:
            (pace.pause if action == "pause" else pace.resume)()
    except (ValueError, ZeroDivisionError):
        wanted = "a whole number of ticks" if action == "step" else "a number such as 0.25"
        raise TruetickError(f"{action} takes {wanted}, not {brief(value or '')}") from None
    tick = room.authority.simulation.tick + pace.steps
    room.log.info(
        "admin: %s tick %d, at speed %g", "paused on" if pace.paused else "running from", tick, pace.speed
    )
    return {"tick": tick, "paused": pace.paused, "speed": pace.speed}
