"""Finds state outside the world: runs from keyframes, and then looks for the line that keeps it."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from types import FrameType
from typing import Any

from truetick.checking.finding import Finding
from truetick.checking.runs import Runs, parting
from truetick.simulation.outside import Outside

FINDINGS_MAX = 3


def restore(runs: Runs) -> Iterator[Finding]:
    ends = [keyframe.tick for keyframe in runs.keyframes[1:]] + [len(runs.records)]
    for keyframe, end in list(zip(runs.keyframes, ends, strict=True)):
        if parted := parting(runs, runs.play(start=keyframe), runs.recorded[: end + 1]):
            break
    else:
        return
    if parting(runs, runs.play(), runs.recorded[: parted.tick + 1]):
        return  # It differs from the start as well, so keyframes are not to blame.
    difference = parted.against(runs.moment(parted.tick))
    for label, place in list(_writers(runs, keyframe.tick).items())[:FINDINGS_MAX]:
        yield Finding("outside", label, file=place[0], line=place[1]).at(difference)
    yield Finding("restore").at(difference)


def _writers(runs: Runs, last: int) -> dict[str, tuple[str | None, int | None]]:
    """Each thing outside the world that has changed by that tick, and the first line to change it."""
    first_calls = _Watcher(runs, last, {}).calls
    return _Watcher(runs, last, first_calls).lines


class _Watcher:
    """Looks after every hook, and in the calls that it is told of after every line."""

    def __init__(self, runs: Runs, last: int, traced: dict[str, int]) -> None:
        self.calls: dict[str, int] = {}
        self.lines: dict[str, tuple[str | None, int | None]] = dict.fromkeys(traced, (None, None))
        self._rules, self._files, self._traced = runs.job.fresh_rules(), runs.job.files, traced
        self._outside: Outside | None = None
        self._count = 0
        self._place: tuple[str | None, int | None] = (None, None)
        deque(islice(runs.play(self._rules, caller=self._call), last + 1), maxlen=0)

    def _call(self, hook: Callable[..., object], *arguments: object) -> None:
        self._outside = self._outside or Outside(self._rules, getattr(hook, "__self__", None))
        self._count += 1
        sys.settrace(self._trace if self._count in self._traced.values() else None)
        try:
            hook(*arguments)
        finally:
            sys.settrace(None)
            for label in () if self._traced else self._outside.changed():
                self.calls.setdefault(label, self._count)

    def _trace(self, frame: FrameType, event: str, _: object) -> Any:
        waiting = [
            label for label, call in self._traced.items() if call == self._count and not self.lines[label][0]
        ]
        if frame.f_code.co_filename not in self._files or not waiting or self._outside is None:
            return None
        for label in set(waiting).intersection(self._outside.changed()):
            self.lines[label] = self._place
        running = frame.f_back if event == "return" and frame.f_back else frame
        if running.f_code.co_filename in self._files:
            self._place = (running.f_code.co_filename, running.f_lineno)
        return self._trace
