"""Finds state outside the world, by doing to it what a keyframe does: putting it back as it began."""

import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from types import FrameType
from typing import Any

from truetick.checking.finding import Finding
from truetick.checking.runs import Parting, Runs, parting
from truetick.errors import GameCrash
from truetick.loading.rules import Rules
from truetick.simulation.outside import Outside
from truetick.simulation.simulation import Simulation

PLACES_TRIED_MAX = 16
_VALUES_PER_TICK = 1000  # Where the rules hold more, they are looked at only every few ticks.


def restore(runs: Runs) -> Iterator[Finding]:
    changes = _changes(runs)
    if changes is None:
        return  # It differs from the start as well, which another trial will explain.
    for label, ticks in islice(changes.items(), PLACES_TRIED_MAX):
        for tick in sorted({ticks[0], ticks[len(ticks) // 3], ticks[len(ticks) * 2 // 3]}):
            if parted := _forget(runs, label, tick):
                file, line = _Writer(runs, label, ticks[0]).place
                yield Finding("outside", label, file=file, line=line).at(
                    parted.against(runs.moment(parted.tick))
                )
                break
    ends = [keyframe.tick for keyframe in runs.keyframes[1:]] + [len(runs.records)]
    for keyframe, end in zip(runs.keyframes, ends, strict=True):
        if parted := parting(runs, runs.play(start=keyframe), runs.recorded[: end + 1]):
            yield Finding("restore").at(parted.against(runs.moment(parted.tick)))
            return


class _Run:
    """Freshly loaded rules, and a note of all that is outside their world before `start` runs."""

    def __init__(self, runs: Runs) -> None:
        self.rules: Rules = runs.job.fresh_rules()
        self.outside: Outside | None = None
        self.ticks = runs.play(self.rules, caller=self.call)

    def call(self, hook: Callable[..., object], *arguments: object) -> None:
        self.outside = self.outside or Outside(self.rules, getattr(hook, "__self__", None))
        hook(*arguments)


def _changes(runs: Runs) -> dict[str, list[int]] | None:
    """The ticks after which each place was found changed. None if the run leaves the recording."""
    run, changes, before = _Run(runs), defaultdict(list), None

    def watched() -> Iterator[Simulation]:
        nonlocal before
        for simulation in run.ticks:
            assert run.outside is not None
            if simulation.tick % (run.outside.cost // _VALUES_PER_TICK + 1) == 0:
                before, now = before or run.outside._before, run.outside.prints()
                for label in (label for label, value in now.items() if before.get(label) != value):
                    changes[label].append(simulation.tick)
                before = now
            yield simulation

    return None if parting(runs, watched(), runs.recorded) else changes


def _forget(runs: Runs, label: str, tick: int) -> Parting | None:
    """Run to that tick, put one place back as it is in a new process, and go on."""
    unused = runs.job.fresh_rules()
    first = Outside(unused, unused.game._create(runs.setup.settings)).places().get(label)
    run = _Run(runs)
    deque(islice(run.ticks, tick + 1), maxlen=0)
    assert run.outside is not None
    if place := run.outside.places().get(label):
        place.set(first.value if first else {} if place.name == "__dict__" else None)
    return parting(runs, run.ticks, runs.recorded)


class _Writer(_Run):
    """Finds the first line that changes a place."""

    def __init__(self, runs: Runs, label: str, tick: int) -> None:
        super().__init__(runs)
        self.place: tuple[str | None, int | None] = (None, None)
        self._running: tuple[str | None, int | None] = (None, None)
        self._files, self._label, self._tick = runs.job.files, label, tick
        with suppress(GameCrash):
            deque(islice(self.ticks, tick + 1), maxlen=0)

    def call(self, hook: Callable[..., object], *arguments: Any) -> None:
        self.outside = self.outside or Outside(self.rules, getattr(hook, "__self__", None))
        near = arguments[0].tick >= self._tick - self.outside.cost // _VALUES_PER_TICK
        sys.settrace(self._trace if near else None)
        try:
            hook(*arguments)
        finally:
            sys.settrace(None)

    def _trace(self, frame: FrameType, event: str, _: object) -> Any:
        if frame.f_code.co_filename not in self._files or self.place[0] or self.outside is None:
            return None
        if self.outside.has_changed(self._label):
            self.place = self._running
        running = frame.f_back if event == "return" and frame.f_back else frame
        if running.f_code.co_filename in self._files:
            self._running = (running.f_code.co_filename, running.f_lineno)
        return self._trace
