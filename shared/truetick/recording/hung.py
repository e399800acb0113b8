"""Keeps a replay from running a hook that hung when it was recorded."""

from collections.abc import Callable
from typing import Any

from truetick.errors import Hung
from truetick.recording.reader import End


class Killed(Hung):
    """A replay raises it in place of a hook that killed its process when it was recorded."""


class SkippingCaller:
    """Stands in as a simulation's `caller` on that tick, and raises `Hung` in place of that hook.

    The hooks before it run as usual, so every tool sees the tick as one on which the game raised. Edited
    rules are not tried either, because nothing here could stop them if they still hung.
    """

    def __init__(self, caller: Callable[..., object], end: End) -> None:
        self._caller = caller
        self._end = end

    def __call__(self, hook: Callable[..., object], world: Any, *arguments: object) -> object:
        end = self._end
        # Somebody who has asked to step through the hook is there to stop it.
        debugs = getattr(self._caller, "debugs", None)
        if world._state.hook != end.hook or (debugs and debugs(end.hook)):
            return self._caller(hook, world, *arguments)
        raise recorded_hang(end)


def recorded_hang(end: End, *, has_tick: bool = True) -> Hung:
    """The error that a replay raises in place of the hook that hung."""
    name, _, message = (end.error or "").partition(": ")
    error = Killed(message) if name == Killed.__name__ else Hung(message)
    if not has_tick:
        error.add_note("That was when it was recorded. The server died before it had written that tick.")
        return error
    error.add_note(
        "That was when it was recorded, so a replay does not run it. To step through it, use "
        f"`truetick debug` with --tick {end.tick} --hook {end.hook}"
    )
    return error
