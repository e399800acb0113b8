"""The "process" and "cpu" trials: the recorded ticks are simply run again, in a process that differs.

`check.py` starts one process with another hash seed, and one with the CPU's fast paths off. These trials
catch what the others do not know to look for, such as `id()` or arithmetic inside a library. They can tell
the first tick and field that differ, but not the line.
"""

from collections.abc import Iterator

from truetick.checking.finding import Finding
from truetick.checking.runs import Runs
from truetick.recording.reader import Reader
from truetick.replay.compare import Comparison, differences
from truetick.replay.moment import Moment
from truetick.replay.stored import stored_moments
from truetick.simulation.simulation import Simulation


def repeat(runs: Runs, run: Iterator[Simulation], cause: str) -> Iterator[Finding]:
    divergence = runs.first_divergence(run, runs.recorded_digests, runs.last_tick)
    if divergence is None:
        return
    # Digests tell the tick and the fields. To tell the entity takes the recorded world, which is exact only
    # in a keyframe, and the next keyframe may be of a later tick.
    comparison = Comparison(first=0, last=0, tick=divergence.tick, fields=divergence.fields)
    keyframe = _first_keyframe_from(runs.job.recording, divergence.tick)
    if keyframe is not None and divergence.moment is not None:
        on_keyframe = differences(keyframe, runs.moment(keyframe.tick)).differences
        comparison.differences = [one for one in on_keyframe if one.field in divergence.fields]
    finding = Finding(cause).with_difference(comparison)
    if cause == "cpu" and runs.has_cached:
        # The author cannot mend a library's arithmetic, and world.cached promises only machines of one sort.
        finding.cause = "cached cpu"
        finding.fails = False
    if keyframe is None or keyframe.tick != divergence.tick:
        finding.values = []  # They are not the values of the tick that the finding names.
    yield finding


def _first_keyframe_from(recording: str, tick: int) -> Moment | None:
    """The recorded world in the first keyframe that is on or after that tick."""
    with Reader.open(recording) as reader:
        start = reader.keyframe_before(tick)[1]
        for moment in stored_moments(reader, reader.schema, start, keyframes=True):
            is_keyframe = bool(moment._counters)  # A snapshot has none.
            if is_keyframe and moment.tick >= tick:
                return moment
    return None
