"""Finds the lines whose suspects really reach the world, by disturbing them a half at a time."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from truetick.checking.finding import Finding
from truetick.checking.probe import Probe
from truetick.checking.rewriting import install
from truetick.checking.runs import Parting, Runs, parting
from truetick.errors import GameCrash

FINDINGS_MAX = 8
_RISKS = ("math", "sort")  # These may do harm rarely, as when a distance is right on a threshold.


def disturb(runs: Runs) -> Iterator[Finding]:
    probe, calm = Probe(runs.job.files), []
    install(probe, runs.job.files)
    with suppress(GameCrash):  # With other random numbers it may raise, which random play has not reached.
        for simulation in runs.play():
            calm.append(simulation.digest())

    def run(sites: Collection[int], ticks: int) -> Parting | None:
        probe.begin(set(sites))
        return parting(runs, runs.play(), calm[: ticks + 1])

    def finding(site: int, *, fails: bool) -> Finding:
        (cause, suspect), (file, line) = met[site], probe.sites[site]
        return Finding(cause, suspect.name, suspect.instead, fails, file, line)

    met = dict(probe.met)
    left = list(met) if calm else []
    for _ in range(FINDINGS_MAX):
        if not left or (parted := run(left, len(calm))) is None:
            yield from (finding(site, fails=False) for site in left[:FINDINGS_MAX] if met[site][0] in _RISKS)
            return
        if run((), parted.tick):  # Something that the probe does not know differs by itself.
            return
        sites = list(left)
        while len(sites) > 1:
            half = sites[: len(sites) // 2]
            sites = half if run(half, parted.tick) else sites[len(half) :]
        left.remove(sites[0])
        if alone := run(sites, parted.tick):
            probe.begin(())
            yield finding(sites[0], fails=True).at(alone.against(runs.moment(alone.tick)))
