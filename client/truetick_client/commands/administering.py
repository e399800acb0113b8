"""`truetick admin`: carries out one action, and words what came of it."""

from collections.abc import Sequence
from typing import Any

from truetick import text
from truetick.errors import TruetickError
from truetick_client.transport.address import Target
from truetick_client.transport.admin import change_pace, give_up, retry_events, send_command


def act(target: Target, action: str, values: Sequence[str]) -> tuple[dict[str, Any], str]:
    """Return the outcome twice: for `--json`, and as a line for a person."""
    if action == "send":
        return _send(target, values)
    if action == "give-up":
        if values:
            raise TruetickError("give-up takes no value. Name the room with --room")
        give_up(target)
        return {"given_up": True}, "given up"
    if action == "retry":
        if values:
            raise TruetickError("retry takes no value. It is for all the events that are set aside")
        events = retry_events(target)
        return {"events": events}, f"{text.count(events, 'event')} will be tried again"
    if len(values) > 1:
        raise TruetickError(f"{action} takes one value at most")
    pace = change_pace(target, action, *values)
    state = "paused on" if pace.paused else "running from"
    return pace._asdict(), f"{state} tick {pace.tick}, at speed {pace.speed:g}"


def _send(target: Target, values: Sequence[str]) -> tuple[dict[str, Any], str]:
    if not values:
        raise TruetickError("name a command, and its values: truetick admin send Gift xp=5")
    tick = send_command(target, values[0], values[1:])
    if tick is None:
        return {
            "tick": None
        }, "the room is paused or busy. The command waits, and the log will say how it went"
    return {"tick": tick}, f"ran on tick {tick}"
