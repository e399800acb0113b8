"""What a predictor needs to know of the inputs that were sent, and that the server has yet to apply."""

from collections.abc import Sequence

from truetick.rules.inputs import Codes, Input
from truetick.simulation.input_queue import PRESSES_QUEUED_MAX, InputQueue

SentInput = tuple[int, int, Codes]  # Its number, its tick, and its codes.

_PRESS_AHEAD_SECONDS_MAX = 2  # Of the newest snapshot. Over: a run does not go on to reach that press.


class PendingInputs:
    """Those of the sent inputs that a snapshot does not reflect."""

    def __init__(
        self, kind: type[Input], sent: Sequence[SentInput], applied_number: int, snapshot_tick: int
    ) -> None:
        self._kind = kind
        self._inputs = [(tick, codes) for number, tick, codes in sent if number > applied_number]
        self._snapshot_tick = snapshot_tick

    def ticks_for_the_late(self) -> int:
        """How many ticks after the snapshot it takes to use the inputs that are late."""
        if all(tick > self._snapshot_tick for tick, _ in self._inputs):
            return 0
        ticks = 1
        for place in self._kind._presses:  # Presses are given out one to a tick.
            ticks = max(ticks, sum(codes[place] for _, codes in self._inputs))
        return min(ticks, PRESSES_QUEUED_MAX)

    def tick_of_last_press(self, tick_rate: int) -> int:
        """The tick on which a run from the snapshot uses its last press.

        That is beyond the tick to predict if the client has just shortened its lead.
        """
        snapshot_tick = self._snapshot_tick
        if not any(_has_press(self._kind, codes) for _, codes in self._inputs):
            return snapshot_tick
        queue = InputQueue(self._kind)
        for input_tick, codes in self._inputs:
            queue.add(max(input_tick, snapshot_tick + 1), codes)
        last_press_tick = snapshot_tick
        tick: int | None = snapshot_tick + 1
        while tick is not None and tick <= snapshot_tick + _PRESS_AHEAD_SECONDS_MAX * tick_rate:
            codes = queue.take(tick)
            if _has_press(self._kind, codes):
                last_press_tick = tick
            next_tick = queue.next_change(codes)
            tick = None if next_tick is None else max(next_tick, tick + 1)
        return last_press_tick


def until_a_new_press(
    kind: type[Input], sent: Sequence[SentInput], used_number: int
) -> tuple[list[SentInput], int | None]:
    """The inputs before the first press that comes after that number, and the tick of that press."""
    before: list[SentInput] = []
    for number, tick, codes in sent:
        if number > used_number and _has_press(kind, codes):
            return before, tick
        before.append((number, tick, codes))
    return before, None


def _has_press(kind: type[Input], codes: Codes) -> bool:
    return any(codes[place] for place in kind._presses)
