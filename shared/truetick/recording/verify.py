"""Checks that rules reproduce a recording, bit for bit."""

from collections.abc import Callable
from dataclasses import dataclass, field

from truetick.errors import GameCrash
from truetick.recording.reader import Reader
from truetick.recording.rerun import rerun
from truetick.recording.summary import Summary
from truetick.simulation.rules import Rules
from truetick.simulation.simulation import digest_labels


@dataclass
class Verdict:
    summary: Summary = field(default_factory=Summary)
    ticks: int = 0  # That matched.
    first_bad_tick: int | None = None
    fields: list[str] = field(default_factory=list)
    crash: GameCrash | None = None

    @property
    def ok(self) -> bool:
        return self.first_bad_tick is None


def verify(reader: Reader, rules: Rules, progress: Callable[[int], object] | None = None) -> Verdict:
    """Stops at the first tick that differs or raises."""
    verdict = Verdict()
    try:
        for simulation, recorded, stepped in rerun(reader, rules, verdict.summary):
            if recorded is None:
                continue
            if (digest := simulation.digest()) != recorded:
                # One byte stands for each field, so one time in 256 a field that differs is not named.
                parts = zip(digest_labels(rules.schema), digest[8:], recorded[8:], strict=False)
                verdict.fields = [label for label, ours, theirs in parts if ours != theirs]
                verdict.first_bad_tick = simulation.tick
                break
            verdict.ticks += stepped
            if progress:
                progress(simulation.tick)
    except GameCrash as crash:
        verdict.crash, verdict.first_bad_tick = crash, crash.tick or 0
    return verdict
