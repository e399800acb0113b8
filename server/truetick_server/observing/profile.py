"""Measures where each tick's time goes, to name the cause of an overrun and for `serve --profile`."""

from collections import defaultdict

from truetick.compiled import twinned
from truetick.timing.clocks import Clock

REPORT_EVERY_NS = 5 * 10**9


class Stopwatch:
    """Divides the time of a tick among named stages, such as the game's hooks and the encoding.

    A server's rooms tick in turn on the event loop's thread, so they share one. A room calls `start` as its
    tick begins, and `lap` as each stage ends. That happens on every tick, so a lap only notes the time. The
    laps are added up when a tick overruns, or if the server is `profiling`.
    """

    __slots__ = (
        "_laps",
        "_now_ns",
        "_reported_ns",
        "_start_ns",
        "_ticks",
        "_total_ns",
        "_worst_ns",
        "add_lap",
        "profiling",
    )

    def __init__(self, clock: Clock, *, profiling: bool) -> None:
        self.profiling = profiling
        self._now_ns = clock.now_ns
        # The current tick.
        self._start_ns = clock.now_ns()
        self._laps: list[tuple[str, int]] = []  # The name of each stage, and when it ended.
        self.add_lap = self._laps.append  # For whoever has read the clock already.
        # The ticks since the last report.
        self._reported_ns = self._start_ns
        self._ticks = 0
        self._total_ns: dict[str, int] = defaultdict(int)
        self._worst_ns: dict[str, int] = defaultdict(int)

    def start(self, now_ns: int) -> None:
        """Begin to time a tick."""
        self._start_ns = now_ns
        self._laps.clear()

    @twinned()
    def lap(self, stage: str) -> None:
        """Put the time since the last lap down to the stage with that name."""
        self._laps.append((stage, self._now_ns()))

    def largest(self) -> tuple[str, int]:
        """The stage that took longest in this tick, and its nanoseconds."""
        spent_ns = self._spent_ns_by_stage()
        if not spent_ns:
            return "nothing", 0
        longest = max(spent_ns, key=lambda stage: spent_ns[stage])
        return longest, spent_ns[longest]

    def end_tick(self) -> None:
        """Count this tick in the next report."""
        self._ticks += 1
        for stage, spent_ns in self._spent_ns_by_stage().items():
            self.add(stage, spent_ns)

    def add(self, stage: str, spent_ns: int) -> None:
        """Count time in the next report. Work between ticks, such as sending, is given here directly."""
        self._total_ns[stage] += spent_ns
        self._worst_ns[stage] = max(self._worst_ns[stage], spent_ns)

    def report(self, now_ns: int, *, final: bool = False) -> list[str]:
        """The lines of a table of the stages, the costliest first, or none if no report is due."""
        elapsed_ns = now_ns - self._reported_ns
        is_due = final or elapsed_ns >= REPORT_EVERY_NS
        if not self._ticks or not is_due:
            return []
        lines = [f"profile of {self._ticks:,} ticks   µs a tick   worst µs   % of a core"]
        for stage in sorted(self._total_ns, key=lambda stage: self._total_ns[stage], reverse=True):
            total_ns = self._total_ns[stage]
            mean_us = total_ns / self._ticks / 1e3
            worst_us = self._worst_ns[stage] / 1e3
            percent = 100 * total_ns / elapsed_ns
            lines.append(f"  {stage:<18}{mean_us:12,.0f}{worst_us:11,.0f}{percent:14.1f}")
        self._total_ns.clear()
        self._worst_ns.clear()
        self._reported_ns = now_ns
        self._ticks = 0
        return lines

    def _spent_ns_by_stage(self) -> dict[str, int]:
        """Add up this tick's laps. A stage may have had several."""
        spent_ns: dict[str, int] = defaultdict(int)
        began_ns = self._start_ns
        for stage, ended_ns in self._laps:
            spent_ns[stage] += ended_ns - began_ns
            began_ns = ended_ns
        return spent_ns
