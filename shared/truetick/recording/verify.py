"""Checks that rules reproduce a recording, bit for bit."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from truetick.errors import GameCrash
from truetick.loading.rules import Rules
from truetick.recording.reader import Reader
from truetick.recording.rerun import rerun
from truetick.recording.summary import Summary
from truetick.simulation.outside import Outside
from truetick.simulation.simulation import fields_that_differ

_SECOND_LOOKS = 20  # Stretches, spread over the recording.
_SECOND_LOOK_TICKS = 300


@dataclass
class Verdict:
    summary: Summary = field(default_factory=Summary)
    ticks: int = 0  # That matched.
    first_bad_tick: int | None = None
    fields: list[str] = field(default_factory=list)
    crash: GameCrash | None = None
    outside: list[str] = field(default_factory=list)  # State outside the world that changed meanwhile.
    after_seeking: bool = False  # It matches when played straight through, and only then.

    @property
    def ok(self) -> bool:
        return self.first_bad_tick is None


def verify(reader: Reader, rules: Rules, progress: Callable[[int], object] | None = None) -> Verdict:
    """Stops at the first tick that differs or raises."""
    verdict, outside = Verdict(), Outside(rules)
    try:
        for simulation, recorded, record in rerun(reader, rules, verdict.summary):
            if record is None:
                outside = Outside(rules, simulation.game)
            if recorded is None:
                continue
            if (digest := simulation.digest()) != recorded:
                verdict.fields = fields_that_differ(rules.schema, digest, recorded)
                verdict.first_bad_tick = simulation.tick
                break
            verdict.ticks += record is not None
            if progress:
                progress(simulation.tick)
    except GameCrash as crash:
        verdict.crash, verdict.first_bad_tick = crash, crash.tick or 0
    verdict.outside = outside.changed()
    if verdict.ok and verdict.outside:
        _seek_about(reader, rules, verdict)
    return verdict


def _seek_about(reader: Reader, rules: Rules, verdict: Verdict) -> None:
    """What changed outside the world may be a harmless cache. If it is, a second run matches too."""
    offsets = reader.index.offsets
    for offset in offsets[:: len(offsets) // _SECOND_LOOKS + 1]:
        with suppress(GameCrash):  # As the recorded run may have, on its last tick.
            for simulation, recorded, _ in islice(
                rerun(reader, rules, Summary(), offset), _SECOND_LOOK_TICKS
            ):
                if recorded is not None and (digest := simulation.digest()) != recorded:
                    verdict.fields = fields_that_differ(rules.schema, digest, recorded)
                    verdict.first_bad_tick, verdict.after_seeking = simulation.tick, True
                    return
