"""The result of a whole check, and how it is put to the author."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from truetick.checking.finding import PLAYS, Finding
from truetick.checking.job import Play
from truetick.checking.reach import NeverRan, Reach, never_accepted, never_ran
from truetick.text import count

_SYMPTOMS = ("restore", "process", "cpu", "stopped")  # These show that something is wrong, but not the line.
_REFUSALS_WORTH_TELLING = 5
_STRETCHES_PRINTED_MAX = 20  # Over: the rest are only counted. `--json` has them all.
_REACH_ADVICE = (
    "To reach them, give the game a bot, or play that far yourself and check --from the recording."
)
_REACH_FURTHER_ADVICE = "To reach them, try more --seconds, or check --from a recording that gets there."


class Played(NamedTuple):
    """Who played, and from which tick to which."""

    play: Play
    first_tick: int
    last_tick: int

    def describe(self) -> str:
        if self.first_tick > 0:
            return f"ticks {self.first_tick:,} to {self.last_tick:,} of {PLAYS[self.play]}"
        return f"{count(self.last_tick, 'tick')} of {PLAYS[self.play]}"


@dataclass
class Report:
    """What was played, and what is worth telling the author."""

    plays: list[Played] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)
    # These two are measured only if the game passed. A line is the first of a statement.
    lines: int | None = None
    never_ran: list[NeverRan] | None = None
    recording: Path | None = None  # It is kept only if something failed.

    @property
    def ticks(self) -> int:
        """The length of the longest play."""
        return max(played.last_tick - played.first_tick for played in self.plays)

    @property
    def ok(self) -> bool:
        """Whether the game passed. It may still have warnings, and lines that never ran."""
        return not any(finding.fails for finding in self.findings)

    @property
    def is_complete(self) -> bool:
        """Whether it passed, and every line ran."""
        return self.never_ran == []

    @property
    def is_unjudged(self) -> bool:
        """Whether all that kept it from passing is that a trial was cut short."""
        return {finding.cause for finding in self.findings if finding.fails} == {"stopped"}

    def add_findings(self, findings: list[Finding]) -> None:
        self.findings = _worth_telling([finding for finding in findings if not finding.is_note])
        told = {(finding.file, finding.line) for finding in self.findings}
        for finding in findings:
            if finding.is_note and (finding.file, finding.line) not in told:
                told.add((finding.file, finding.line))
                self.notes.append(finding)

    def add_reach(self, reaches: Sequence[Reach]) -> None:
        """Take in what each of the plays reached."""
        self.lines = sum(len(statements) for statements in reaches[0].statements.values())
        self.never_ran = never_ran(reaches)
        refused = []
        play = self.plays[0].play
        for name, times in never_accepted(reaches).items():
            if times >= _REFUSALS_WORTH_TELLING:
                refused.append(Finding("refused", f"all {times} of its {name}", fails=False, play=play))
        self.findings = refused + self.findings

    def describe(self) -> str:
        paragraphs = [finding.describe() for finding in self.findings + self.notes]
        if self.never_ran:
            paragraphs.append(self._describe_never_ran(self.never_ran))
        if self.recording:
            paragraphs.append(f"The run is in {self.recording}")
        return "\n\n".join(paragraphs)

    def _describe_never_ran(self, stretches: list[NeverRan]) -> str:
        # The longest are the ones to keep, since they hide the most.
        longest = sorted(stretches, key=lambda stretch: -len(stretch.lines))[:_STRETCHES_PRINTED_MAX]
        lines = ["These lines never ran, so nothing is known of them:"]
        lines += [f"    {stretch.describe()}" for stretch in stretches if stretch in longest]
        if len(stretches) > len(longest):
            lines.append(f"    and {count(len(stretches) - len(longest), 'more place')}, which --json lists")
        is_only_random = [played.play for played in self.plays] == ["random"]
        lines.append(f"  {_REACH_ADVICE if is_only_random else _REACH_FURTHER_ADVICE}")
        return "\n".join(lines)

    def verdict(self) -> str:
        """The last line to print. It is empty if a fault was found, which speaks for itself."""
        if self.is_unjudged:
            return "no verdict: a trial could not finish"
        if not self.ok:
            return ""
        played = " and ".join(played.describe() for played in self.plays)
        passed = f"{played} came out the same in every trial"
        if not self.never_ran:
            return f"ok: {passed}, and every line ran"
        missed = sum(len(stretch.lines) for stretch in self.never_ran)
        return f"ok only in part: {missed:,} of {self.lines:,} lines never ran, though {passed}"


def _worth_telling(findings: list[Finding]) -> list[Finding]:
    """The faults and then the warnings, without those that only repeat another.

    One bad line often fails several trials, and the author needs only the finding that names it.
    """
    faults = [finding for finding in findings if finding.fails]
    warnings = [finding for finding in findings if not finding.fails]
    causes = [fault for fault in faults if fault.cause not in _SYMPTOMS]
    if any(fault.cause != "prediction" for fault in causes):
        # Whatever makes `control` unrepeatable also makes it unpredictable. So a fault of prediction is
        # news only if it has a line of its own.
        causes = [fault for fault in causes if fault.cause != "prediction" or fault.file]
    if not causes:
        # A trial that was cut short says the least, so it is told only if nothing else has failed.
        causes = sorted(faults, key=lambda fault: fault.cause == "stopped")[:1]

    first_of_each: dict[object, Finding] = {}
    for finding in findings:
        first_of_each.setdefault(finding.subject, finding)
    return [finding for finding in causes + warnings if first_of_each[finding.subject] is finding]
