"""Marks in the running note which hook a room is in, and how much time that hook has had so far."""

from collections.abc import Callable
from typing import Any

from truetick.compiled import twinned
from truetick_server.storage.running import HOOKS, Slot

_NUMBERS = {name: number for number, name in enumerate(HOOKS)}


def call_hook(hook: Callable[..., object], world: Any, arguments: tuple[object, ...]) -> object:
    """In the stack of a process that has died, a frame of this name shows that the game's code was running.

    The method of the same name leaves one, but its compiled twin would not, so that calls this.
    """
    return hook(world, *arguments)


class HookMarker:
    """A server calls one room's hooks through `call_hook`, on the thread that has the slot."""

    __slots__ = (
        "_add_lap",
        "_cells",
        "_now_ns",
        "_spent_ns",
    )

    def __init__(
        self,
        slot: Slot,
        now_ns: Callable[[], int],
        add_lap: Callable[[tuple[str, int]], None] = lambda lap: None,
    ) -> None:
        """`add_lap` is a stopwatch's. Each hook is a stage, and the time before it counts as "checking"."""
        self._cells = slot.hook_cells
        self._now_ns = now_ns
        self._add_lap = add_lap
        self._spent_ns = [0] * len(HOOKS)

    @twinned(call_hook=call_hook, HOOK_NUMBERS=_NUMBERS)
    def call_hook(self, hook: Callable[..., object], world: Any, *arguments: object) -> object:
        name = world._state.hook
        number = _NUMBERS[name]
        cells = self._cells
        began_ns = self._now_ns()
        self._add_lap(("checking", began_ns))
        cells[1] = self._spent_ns[number]
        cells[0] = number
        try:
            return hook(world, *arguments)
        finally:
            cells[0] = 0
            ended_ns = self._now_ns()
            self._spent_ns[number] += ended_ns - began_ns
            self._add_lap((name, ended_ns))
