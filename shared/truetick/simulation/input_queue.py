"""One player's inputs, from their arrival until their tick."""

from collections import deque

from truetick.rules.inputs import Codes, Input, zeroed
from truetick.world.rewind import DELAY_STEPS_PER_TICK

PRESSES_QUEUED_MAX = 8  # For each Press field. Over: more are ignored.
_PRESS_NUMBERS_MAX = 64  # Likewise. Over: the oldest count as used, for `applied_number`.


class InputQueue:
    """Turns inputs, however they arrive, into exactly one for each tick, so saving them up gains nothing.

    The server keeps one for each player. A predicting client runs the inputs that it has sent through one
    too, so that it expects on each tick just what the server will use.
    """

    __slots__ = (
        "_added",
        "_held",
        "_kind",
        "_press_numbers",
        "_presses",
        "_presses_max",
        "_seen_steps",
        "_taken_number",
        "_waiting",
        "applied_number",
        "delay_steps",
        "heard_tick",
    )

    def __init__(self, kind: type[Input], presses_max: int = PRESSES_QUEUED_MAX) -> None:
        # Of the last input to have had all its effect. They are numbered from 1 as they arrive.
        self.applied_number = 0
        self.delay_steps = 0  # How far behind the player's view was, for the last input taken.
        self.heard_tick = 0  # When it took effect.
        self._kind = kind
        self._presses_max = presses_max
        # The tick, codes, number and moment seen of each input that is still to take effect. Their ticks
        # ascend, so the server's limit on how far ahead an input may be also bounds this queue.
        self._waiting: list[tuple[int, Codes, int, int]] = []
        self._added = 0
        self._taken_number = 0
        # By a Press field's place, the numbers of the latest inputs that pressed it.
        self._press_numbers = {place: deque[int](maxlen=_PRESS_NUMBERS_MAX) for place in kind._presses}
        self._seen_steps = 0
        self._held = kind._neutral
        self._presses = dict.fromkeys(kind._presses, 0)  # By a Press field's place, how many are unused.

    def hold(self, codes: Codes) -> None:
        """Start from an input that is already in effect."""
        self._held = codes

    def add(self, tick: int, codes: Codes, seen_steps: int = 0) -> None:
        """Queue an input for that tick. It replaces any meant for then or later, but keeps their presses.

        `seen_steps` is the moment of the game that the player was looking at, in fractions of a tick.
        """
        waiting = self._waiting
        self._added += 1
        for place in self._presses:
            if codes[place]:
                self._press_numbers[place].append(self._added)
        while waiting and waiting[-1][0] >= tick:
            replaced = waiting.pop()[1]
            if self._presses:
                codes = self._with_presses_of(replaced, codes)
        if seen_steps > self._seen_steps:  # A view never runs backwards.
            self._seen_steps = seen_steps
        waiting.append((tick, codes, self._added, self._seen_steps))

    def _with_presses_of(self, replaced: Codes, codes: Codes) -> Codes:
        merged = list(codes)
        for place in self._presses:
            merged[place] += replaced[place]
        return tuple(merged)

    def take(self, tick: int) -> Codes:
        """The input for this tick. Presses that came together are given out one to a tick."""
        waiting = self._waiting
        presses = self._presses
        while waiting and waiting[0][0] <= tick:
            _, self._held, self._taken_number, seen_steps = waiting.pop(0)
            self.delay_steps = tick * DELAY_STEPS_PER_TICK - seen_steps
            self.heard_tick = tick
            for place in presses:
                presses[place] = min(presses[place] + self._held[place], self._presses_max)
        if not presses:
            self.applied_number = self._taken_number
            return self._held
        are_any_left = False
        codes = list(self._held)
        for place, unused in presses.items():
            codes[place] = min(unused, 1)
            presses[place] -= codes[place]
            are_any_left |= unused > 1
        self.applied_number = self._last_number_used_up() if are_any_left else self._taken_number
        return tuple(codes)

    def _last_number_used_up(self) -> int:
        """The input before the first whose press still waits, so that the client goes on predicting that.

        It is never before one whose press was used, which the client would then predict a second time.
        """
        last_number = self._taken_number
        last_used_number = 0
        for place, unused in self._presses.items():
            taken = [number for number in self._press_numbers[place] if number <= self._taken_number]
            if 0 < unused <= len(taken):
                last_number = min(last_number, taken[-unused] - 1)
            if unused < len(taken):
                last_used_number = max(last_used_number, taken[-unused - 1])
        return max(last_number, last_used_number, self.applied_number)

    def has_unused_press(self, last_number: int) -> bool:
        """Whether an input up to that number has a press that is still to be given out."""
        for numbers in self._press_numbers.values():
            if any(self.applied_number < number <= last_number for number in numbers):
                return True
        return False

    def next_change(self, taken: Codes) -> int | None:
        """The first tick whose input may differ from the one just `taken`, if nothing more arrives.

        0 stands for the very next tick, and None for never.
        """
        for place, unused in self._presses.items():
            if unused or taken[place]:
                return 0
        if self._waiting:
            return self._waiting[0][0]
        return None

    def lapse(self) -> None:
        """The player has gone silent, so let go of their axes and buttons."""
        self._held = zeroed(self._held, self._kind._lapsing)

    def reset(self) -> None:
        """The connection has dropped. Let go of everything; the next one numbers its inputs from 1 again."""
        self._waiting.clear()
        self._presses = dict.fromkeys(self._presses, 0)
        self._held = zeroed(self._held, self._kind._lapsing + self._kind._presses)
        self._added = 0
        self._taken_number = 0
        for numbers in self._press_numbers.values():
            numbers.clear()
        self._seen_steps = 0
        self.applied_number = 0
