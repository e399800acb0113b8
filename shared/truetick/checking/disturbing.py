"""Finds the lines whose suspects really reach the world, by disturbing them a half at a time."""

import os
from collections.abc import Collection, Iterator

from truetick.checking.finding import Finding
from truetick.checking.probe import Probe
from truetick.checking.rewriting import install
from truetick.checking.runs import Parting, Runs, parting
from truetick.errors import GameCrash

FINDINGS_MAX = 8
WAYS = 12  # To disturb a clock, a set or a random draw. One other answer may lead to the same world by luck.
_OTHER_WAYS_TICKS = 300  # After a site is first met.
_VARIED = ("clock", "random", "stream", "set order", "hash")
_RISKS = ("math", "sort", "random", "stream")  # These may do harm rarely, as when a value is on a threshold.


def disturb(runs: Runs) -> Iterator[Finding]:
    probe, calm = Probe(runs.job.files, os.stat(runs.job.recording).st_mtime), []
    met_by: dict[int, int] = {}
    install(probe, runs.job.files)
    try:
        for simulation in runs.play(caller=probe.call_hook):
            calm.append(simulation.digest())
            if len(met_by) < len(probe.met):
                met_by = dict.fromkeys(probe.met, simulation.tick) | met_by
    except GameCrash as crash:
        yield Finding("stopped", str(crash), fails=False)

    def run(sites: Collection[int], way: int, ticks: int) -> Parting | None:
        probe.begin(set(sites), way)
        return parting(runs, runs.play(caller=probe.call_hook), calm[: ticks + 1])

    def first_parting(sites: list[int]) -> tuple[int, Parting] | None:
        varied = [met_by[site] for site in sites if met[site][0] in _VARIED]
        for way in range(WAYS if varied else 1):
            if parted := run(sites, way, max(varied) + _OTHER_WAYS_TICKS if way > 1 else len(calm)):
                return way, parted
        return None

    def finding(site: int, *, fails: bool) -> Finding:
        (cause, suspect), (file, line) = met[site], probe.sites[site]
        return Finding(cause, suspect.name, suspect.instead, fails, file, line)

    met, left = dict(probe.met), list(met_by)
    for _ in range(FINDINGS_MAX):
        if not left or (found := first_parting(left)) is None:
            risks = [site for site in left if met[site][0] in _RISKS]
            yield from (finding(site, fails=False) for site in risks[:FINDINGS_MAX])
            return
        way, parted = found
        if run((), 0, parted.tick):  # Something that the probe does not know differs by itself.
            return
        sites = list(left)
        while len(sites) > 1:
            half = sites[: len(sites) // 2]
            sites = half if run(half, way, parted.tick) else sites[len(half) :]
        left.remove(sites[0])
        if alone := run(sites, way, parted.tick):
            probe.begin((), 0)
            yield finding(sites[0], fails=True).at(alone.against(runs.moment(alone.tick, probe.call_hook)))
