"""Checks that rules reproduce a recording, bit for bit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

from truetick.errors import GameCrash
from truetick.loading.rules import Rules
from truetick.recording.hung import recorded_hang
from truetick.recording.reader import Reader
from truetick.recording.rerun import check_rules_fit, rerun
from truetick.recording.summary import Summary
from truetick.simulation.outside import Outside
from truetick.simulation.simulation import fields_that_differ

_SEEKS_MAX = 20  # Keyframes, spread over the recording, from which it may be run a second time.
_TICKS_PER_SEEK = 300


@dataclass
class Verdict:
    """What `verify` found: how far the rules reproduce a recording, and what differs where they stop."""

    summary: Summary = field(default_factory=Summary)  # Of as much as was read.
    ticks: int = 0  # How many matched.
    first_bad_tick: int | None = None
    fields: list[str] = field(default_factory=list)  # Those that differ on that tick.
    crash: GameCrash | None = None
    outside: list[str] = field(default_factory=list)  # State outside the world that changed meanwhile.
    has_cached: bool = False  # Whether the game had used `world.cached` by the tick that differs.
    after_seeking: bool = False  # Whether it matches when played straight through, and only then.

    @property
    def ok(self) -> bool:
        return self.first_bad_tick is None


def verify(reader: Reader, rules: Rules, progress: Callable[[int], object] | None = None) -> Verdict:
    """Run a recording again, up to the first tick that differs or raises. `progress` is told each tick.

    Raises TruetickError if the rules have other fields, because the recorded digests then say nothing.
    """
    check_rules_fit(reader, rules, same_fields=True)
    verdict = Verdict()
    outside = Outside(rules)
    try:
        for step in rerun(reader, rules, verdict.summary):
            simulation, recorded, record = step.simulation, step.digest, step.record
            if record is None:  # This is a new simulation, so there is a new `self` to watch.
                outside = Outside(rules, simulation.game)
            if recorded is None:
                continue
            digest = simulation.digest()
            if digest != recorded:
                verdict.fields = fields_that_differ(rules.schema, digest, recorded)
                verdict.first_bad_tick = simulation.tick
                verdict.has_cached = simulation.cache.was_used
                break
            if record is not None:
                verdict.ticks += 1
            if progress:
                progress(simulation.state.tick)
    except GameCrash as crash:
        verdict.crash = crash
        verdict.first_bad_tick = crash.tick or 0
    end = verdict.summary.end
    if verdict.ok and end is not None and end.hung:
        verdict.crash = GameCrash(recorded_hang(end, has_tick=False), end.hook or "the engine", end.tick)
        verdict.first_bad_tick = end.tick
    verdict.outside = outside.changed()
    if verdict.ok and verdict.outside:
        _verify_after_seeking(reader, rules, verdict)
    return verdict


def _verify_after_seeking(reader: Reader, rules: Rules, verdict: Verdict) -> None:
    """Run a stretch from each of several keyframes, and put the first difference in the verdict.

    What changed outside the world may be a harmless cache. If it is, these runs match too.
    """
    offsets = reader.index.offsets
    stride = len(offsets) // _SEEKS_MAX + 1
    for offset in offsets[::stride]:
        steps = islice(rerun(reader, rules, Summary(), offset), _TICKS_PER_SEEK)
        try:
            for step in steps:
                simulation, recorded = step.simulation, step.digest
                if recorded is None:
                    continue
                digest = simulation.digest()
                if digest != recorded:
                    verdict.fields = fields_that_differ(rules.schema, digest, recorded)
                    verdict.first_bad_tick = simulation.tick
                    verdict.after_seeking = True
                    return
        except GameCrash:  # The recorded run may have raised too, on its last tick.
            continue
