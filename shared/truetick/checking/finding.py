"""What the check found, and how it is put to the author."""

import linecache
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from truetick.replay.compare import Comparison
from truetick.replay.tables import plain
from truetick.text import printable


class _Wording(NamedTuple):
    """What the author is told about one cause."""

    problem: str  # {} stands for the culprit.
    advice: str  # {instead} stands for what to use in its place.


_REBUILD_ADVICE = "Copy all that matters into fields on each tick, and have `build` start from them."

CAUSES = {
    "crash": _Wording(
        "random play made the game raise {}",
        "Open it with `truetick debug`, or `truetick shrink` it. {instead}",
    ),
    "clock": _Wording("{} reads the clock", "Use world.tick and world.dt."),
    "random": _Wording(
        "{} is random in a way that no recording holds",
        "Use world.random, or for a name an entity's id.",
    ),
    "stream": _Wording("{} of a Generator may give other numbers under another numpy", "Use world.random."),
    "stopped": _Wording(
        "the trial of clocks, sets and math was cut short, because with other answers {}",
        "Mend that, and check again.",
    ),
    "set order": _Wording(
        "the order of {} differs from one process to the next",
        "Use sorted(...), a list or a dict.",
    ),
    "hash": _Wording(
        "{} differs from one process to the next",
        "Use zlib.crc32 of the text's bytes, or an entity's id.",
    ),
    "math": _Wording("{} gives other last bits on other machines", "Use {instead}."),
    "sort": _Wording(
        "{} leaves ties in another order on other machines", 'Use np.argsort(..., kind="stable").'
    ),
    "outside": _Wording(
        "{} changes as ticks run, and no keyframe holds it",
        "Keep it in a field. One-off state is a kind with one entity.",
    ),
    "prediction": _Wording(
        "a client cannot predict `control`: {}", "Move that part to `step`, or make it visible."
    ),
    "process": _Wording(
        "a new process plays the same ticks differently{}",
        "Look for id(), a file, the environment, or a library that uses sets, clocks or random numbers.",
    ),
    "cpu": _Wording(
        "the same ticks play differently with the CPU's vector and FMA paths off{}",
        "Look for a library that does its own floating-point work, and use tt.math.",
    ),
    "cached cpu": _Wording(
        "the same ticks play differently with the CPU's vector and FMA paths off{}",
        "If the library in world.cached is the cause, replay on the sort of machine that recorded.",
    ),
    "restore": _Wording(
        "the same ticks play differently from a keyframe{}",
        "Look for state in a library or an unusual object, and keep it in a field.",
    ),
    "rebuild crash": _Wording(
        "once what world.cached holds has been dropped, the game raises {}", _REBUILD_ADVICE
    ),
    "rebuild jump": _Wording("{} jumps when what world.cached holds is dropped", _REBUILD_ADVICE),
    "rebuild stall": _Wording("{} loses its motion when what world.cached holds is dropped", _REBUILD_ADVICE),
    "refused": _Wording(
        "random play had {} commands refused, so what they do is unchecked",
        "Play them in a test with tt.Run(record=...), and `truetick verify` that recording.",
    ),
    "mispredicted": _Wording(
        "{} is predicted, but clients get it wrong on most ticks",
        "Change it in `control`, from nothing but the owner's input.",
    ),
}
# These warnings are about the run as a whole. Any other is about a line that might do harm one day.
_GENERAL_WARNINGS = ("mispredicted", "stopped", "refused")


@dataclass
class Finding:
    """One fault or warning. A trial makes it, and fills in as much as it can tell.

    It travels from the worker as JSON, and `truetick check --json` prints these fields by these names.
    """

    cause: str  # A key of CAUSES.
    culprit: str = ""  # What is to blame, such as "math.sin".
    instead: str = ""  # What to use in its place.
    fails: bool = True  # Otherwise it is only a warning.
    file: str | None = None
    line: int | None = None
    tick: int | None = None  # The first that differs.
    entity: int | None = None  # The id of the first that differs.
    values: list[Any] = field(default_factory=list)  # The two values that it had, if they are known.
    traceback: str = ""
    field: str | None = None  # The first that differs, such as "Ship.x".

    def with_difference(self, comparison: Comparison) -> Self:
        """Fill in where two runs first differ, and return this finding."""
        self.tick = comparison.tick
        if comparison.differences:
            self.field, self.entity, old, new = comparison.differences[0]
            self.values = [plain(old), plain(new)]
        elif comparison.fields:
            self.field = comparison.fields[0]
        return self

    @property
    def subject(self) -> object:
        """What this is about. Two findings with equal subjects say the same thing."""
        return self.cause, self.culprit, self.file, self.line

    @property
    def problem(self) -> str:
        return CAUSES[self.cause].problem.format(self.culprit)

    @property
    def advice(self) -> str:
        return CAUSES[self.cause].advice.format(instead=self.instead).rstrip()

    def describe(self) -> str:
        """The paragraph to print: the problem, the code, what came of it, and what to do."""
        lines = [self._heading()]
        if self.traceback:
            lines += [f"  {line}" for line in self.traceback.splitlines()]
        elif self.file and self.line:
            lines.append(f"    {linecache.getline(self.file, self.line).strip()}")
        effect = self._effect()
        if effect:
            lines.append(f"  {effect}")
        lines.append(f"  {self.advice}")
        return "\n".join(printable(line) for line in lines)

    def _heading(self) -> str:
        heading = self.problem
        if not self.fails:
            heading = f"warning: {heading}"
        if self.file:
            file = self.file
            if Path(file).is_relative_to(Path.cwd()):
                file = os.path.relpath(file)
            heading = f"{file}:{self.line}: {heading}"
        return heading

    def _effect(self) -> str | None:
        """A sentence on what this did to the world, if there is anything to say."""
        if self.field:
            where = self.field
            if self.entity:
                where += f" of entity {self.entity}"
            if self.values:
                one, other = self.values
                where += f" ({one!r:.60} and {other!r:.60})"
            return f"The first difference is on tick {self.tick}, in {where}."
        if self.tick is not None and not self.traceback:
            return f"It first shows on tick {self.tick}."
        if not self.fails and self.cause not in _GENERAL_WARNINGS:
            return "That changed nothing in this run, and might in another."
        return None
