"""Where each tick's time goes: to name the cause of an overrun, and for `serve --profile`."""

from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from truetick.timing.clocks import Clock

REPORT_EVERY_NS = 5 * 10**9


class Stopwatch:
    """One for all of a server's rooms, which tick in turn."""

    def __init__(self, clock: Clock, *, profiling: bool) -> None:
        self.profiling = profiling
        self._now_ns = clock.now_ns
        self._start_ns = self._since_ns = clock.now_ns()
        self._laps: list[tuple[str, int]] = []  # Of this tick. They are added up only if somebody asks.
        self._totals: dict[str, int] = defaultdict(int)
        self._worst: dict[str, int] = defaultdict(int)
        self._ticks = 0

    def start(self, now_ns: int) -> None:
        self._start_ns, self._laps = now_ns, []

    def lap(self, part: str) -> None:
        """The time since the last lap went on that part."""
        self._laps.append((part, self._now_ns()))

    def call_hook(self, hook: Callable[..., object], world: Any, *arguments: object) -> object:
        self._laps.append(("checking", self._now_ns()))
        try:
            return hook(world, *arguments)
        finally:
            self._laps.append((world._state.hook, self._now_ns()))

    def _parts(self) -> dict[str, int]:
        parts: dict[str, int] = defaultdict(int)
        for (_, began_ns), (part, ended_ns) in pairwise([("", self._start_ns), *self._laps]):
            parts[part] += ended_ns - began_ns
        return parts

    def largest(self) -> tuple[str, int]:
        return max(self._parts().items(), key=lambda item: item[1], default=("nothing", 0))

    def end_tick(self) -> None:
        self._ticks += 1
        for part, spent_ns in self._parts().items():
            self.add(part, spent_ns)

    def add(self, part: str, spent_ns: int) -> None:
        self._totals[part] += spent_ns
        self._worst[part] = max(self._worst[part], spent_ns)

    def report(self, now_ns: int, *, final: bool = False) -> list[str]:
        """A line for each part, the largest first, when a report is due."""
        if not self._ticks or (now_ns - self._since_ns < REPORT_EVERY_NS and not final):
            return []
        lines = [f"profile of {self._ticks:,} ticks   µs a tick   worst µs   % of a core"]
        for part, spent_ns in sorted(self._totals.items(), key=lambda item: -item[1]):
            mean, worst = spent_ns / self._ticks / 1e3, self._worst[part] / 1e3
            share = 100 * spent_ns / (now_ns - self._since_ns)
            lines.append(f"  {part:<18}{mean:12,.0f}{worst:11,.0f}{share:14.1f}")
        self._totals.clear()
        self._worst.clear()
        self._since_ns, self._ticks = now_ns, 0
        return lines
