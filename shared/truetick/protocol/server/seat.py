"""One player's inputs and commands on the server, from their arrival until their tick."""

from collections import deque
from typing import Any

from truetick.protocol.server.limits import Limits
from truetick.rules.inputs import Codes, Input, zeroed
from truetick.world.rewind import DELAY_STEPS_PER_TICK


class Seat:
    """However inputs arrive, each tick takes exactly one, so saving them up gains nothing."""

    __slots__ = (
        *("applied", "applied_number", "command_number", "commands", "delay_steps", "heard_tick", "refusals"),
        *("_held", "_kind", "_limits", "_presses", "_queue", "_received", "_saw_steps"),
    )

    def __init__(self, kind: type[Input], limits: Limits) -> None:
        self.applied = kind._neutral  # What the simulation has.
        self.applied_number = 0  # Inputs are numbered from 1 as they arrive.
        self.delay_steps = 0  # How far behind the player's view was, for the input that holds.
        self.heard_tick = 0  # When an input last took effect.
        self.commands: deque[tuple[int, int, tuple[Any, ...]]] = deque()
        self.command_number = 0
        self.refusals: deque[bytes] = deque(maxlen=limits.commands_queued_max)  # To say again after a drop.
        self._kind, self._limits = kind, limits
        # Stamps ascend, so the lead limit bounds it.
        self._queue: deque[tuple[int, Codes, int, int]] = deque()
        self._received = self._saw_steps = 0
        self._held = kind._neutral
        self._presses = dict.fromkeys(kind._presses, 0)

    def hold(self, codes: Codes) -> None:
        self._held = codes

    def add(self, stamp: int, codes: Codes, saw_steps: int = 0) -> None:
        """Queue an input. It replaces any meant for that tick or later, but keeps their presses."""
        queue = self._queue
        while queue and queue[-1][0] >= stamp:
            replaced = queue.pop()[1]
            if self._presses:
                pairs = enumerate(zip(codes, replaced, strict=True))
                codes = tuple(new + old if place in self._presses else new for place, (new, old) in pairs)
        self._received += 1
        if saw_steps > self._saw_steps:  # A view never runs backwards.
            self._saw_steps = saw_steps
        queue.append((stamp, codes, self._received, self._saw_steps))

    def take(self, tick: int) -> Codes:
        """The input for this tick."""
        queue, presses = self._queue, self._presses
        while queue and queue[0][0] <= tick:
            _, self._held, self.applied_number, saw_steps = queue.popleft()
            self.delay_steps = tick * DELAY_STEPS_PER_TICK - saw_steps
            self.heard_tick = tick
            for place in presses:
                presses[place] = min(presses[place] + self._held[place], self._limits.presses_queued_max)
        if not presses:
            return self._held
        codes = list(self._held)
        for place, waiting in presses.items():
            codes[place] = min(waiting, 1)
            presses[place] -= codes[place]
        return tuple(codes)

    def lapse(self) -> None:
        self._held = zeroed(self._held, self._kind._lapsing)

    def unplug(self) -> None:
        """The connection has dropped. The next one numbers its inputs anew."""
        self._queue.clear()
        self._presses = dict.fromkeys(self._presses, 0)
        self._held = zeroed(self._held, self._kind._lapsing + self._kind._presses)
        self._received = self.applied_number = self._saw_steps = 0

    def next_tick(self) -> int | None:
        """The first that may differ from the last with nothing more arriving. 0 is the very next."""
        presses = self._presses
        if self.commands or (presses and any(n or self.applied[place] for place, n in presses.items())):
            return 0
        return self._queue[0][0] if self._queue else None
