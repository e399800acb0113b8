"""The "disturb" trial: finds the lines where a clock, a set, chance or inexact math reaches the world.

A suspect is a function or operator whose answer can differ between runs or machines, and a site is one place
in the game's code that uses one. Using a suspect is no fault in itself: a clock that is read for a log does
no harm. So the trial asks whether another answer would change the world.

1. `rewriting.py` loads the game with every site passing through the probe.
2. In a baseline run, the probe gives each suspect a repeatable answer, and notes the sites that it meets.
3. Then all those sites are disturbed: they give other answers. If the world stays the same, none is guilty.
4. If it differs, half of them are disturbed, then half of the guilty half, and so on until one is left.
5. That site is reported and left alone from then on, and the search starts again for another.
"""

import os
from collections.abc import Collection, Iterator

from truetick.checking.finding import RISKY_CAUSES, Finding
from truetick.checking.playing import stopped_by
from truetick.checking.probe import Probe, Use
from truetick.checking.rewriting import install
from truetick.checking.runs import Divergence, Runs
from truetick.errors import GameCrash

FINDINGS_MAX = 8
_TRIAL = "clocks, sets and math"
# One other answer may lead to the same world by luck. So these causes are disturbed in several ways, which
# are numbered from 0. A nudged result or a reversed tie has only one.
WAYS = 12
_CAUSES_WITH_MANY_WAYS = ("clock", "random", "stream", "set order", "hash")
_WAYS_RUN_IN_FULL = 2
_OTHER_WAYS_TICKS = 300  # To save time, the other ways stop this long after the last site was first met.


def disturb(runs: Runs) -> Iterator[Finding]:
    probe = Probe(runs.job.files, now=os.stat(runs.job.recording).st_mtime)
    install(probe, runs.job.files)
    search = _Search(runs, probe)
    yield from search.run_baseline()
    yield from search.find_guilty_sites()


class _Search:
    """The baseline run, and the disturbed runs that are compared with it. Sites go by their numbers."""

    def __init__(self, runs: Runs, probe: Probe) -> None:
        self._runs = runs
        self._probe = probe
        self._baseline: dict[int, bytes] = {}  # The digest of each tick.
        self._first_met: dict[int, int] = {}  # For each site, the tick on which the baseline first met it.
        self._uses: dict[int, Use] = {}  # What each site of the baseline used.

    def run_baseline(self) -> Iterator[Finding]:
        """Run with nothing disturbed. Even then the answers are the probe's, so the game may raise."""
        probe = self._probe
        try:
            for simulation in self._runs.play(caller=probe.call_hook):
                self._baseline[simulation.tick] = simulation.digest()
                if len(self._first_met) < len(probe.met):
                    for site in probe.met:
                        self._first_met.setdefault(site, simulation.tick)
        except GameCrash as crash:
            yield stopped_by(crash, _TRIAL)
        self._uses = dict(probe.met)  # A copy, because later runs go on adding to the probe's.

    def find_guilty_sites(self) -> Iterator[Finding]:
        sites = list(self._first_met)
        for _ in range(FINDINGS_MAX):
            found = self._way_that_diverges(sites)
            if found is None:
                # These may do harm only rarely, as on a threshold. So even a harmless use gets a warning.
                risky = [site for site in sites if self._uses[site].cause in RISKY_CAUSES]
                for site in risky[:FINDINGS_MAX]:
                    yield self._finding(site, fails=False)
                return
            way, tick = found
            if self._run((), 0, tick) is not None:
                # The cause is not one that the probe knows, so no site can be told from another.
                yield Finding("stopped", f"{_TRIAL} was cut short, because two runs of it differ", tick=tick)
                return
            site = self._bisect(sites, way, tick)
            sites.remove(site)
            # Bisecting ends on some site even if only several together change the world, so try it alone.
            divergence = self._run([site], way, tick)
            if divergence is not None:
                self._probe.begin((), 0)
                expected = self._runs.moment(divergence.tick, self._probe.call_hook)
                yield self._finding(site, fails=True).with_difference(divergence.compared_with(expected))

    def _run(self, disturbed: Collection[int], way: int, last_tick: int) -> Divergence | None:
        """Run up to `last_tick` with those sites disturbed. Return where it leaves the baseline."""
        self._probe.begin(set(disturbed), way)
        run = self._runs.play(caller=self._probe.call_hook)
        return self._runs.first_divergence(run, self._baseline, min(last_tick, max(self._baseline)))

    def _way_that_diverges(self, sites: list[int]) -> tuple[int, int] | None:
        """The first way of disturbing all those sites that changes the world, and the tick where it does."""
        if not sites or not self._baseline:
            return None
        varied = [site for site in sites if self._uses[site].cause in _CAUSES_WITH_MANY_WAYS]
        ways = WAYS if varied else 1
        for way in range(ways):
            if way < _WAYS_RUN_IN_FULL:
                last_tick = self._runs.last_tick
            else:
                last_tick = max(self._first_met[site] for site in varied) + _OTHER_WAYS_TICKS
            divergence = self._run(sites, way, last_tick)
            if divergence is not None:
                return way, divergence.tick
        return None

    def _bisect(self, sites: list[int], way: int, last_tick: int) -> int:
        """Narrow down sites that together change the world by `last_tick`, to one."""
        while len(sites) > 1:
            middle = len(sites) // 2
            first_half_is_guilty = self._run(sites[:middle], way, last_tick) is not None
            sites = sites[:middle] if first_half_is_guilty else sites[middle:]
        return sites[0]

    def _finding(self, site: int, *, fails: bool) -> Finding:
        cause, suspect = self._uses[site]
        file, line = self._probe.sites[site]
        return Finding(cause, suspect.name, suspect.instead, fails, file, line)
