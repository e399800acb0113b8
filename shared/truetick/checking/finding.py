"""What the check found, and how it is put to the author."""

import linecache
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from truetick.replay.compare import Comparison
from truetick.replay.tables import plain
from truetick.text import printable

# For each cause: what is wrong, where {} is the culprit's name, and what to do.
CAUSES = {
    "crash": (
        "random play made the game raise {}",
        "Open it with `truetick debug`, or `truetick shrink` it.",
    ),
    "clock": ("{} reads the clock", "Use world.tick and world.dt."),
    "random": (
        "{} is random in a way that no recording holds",
        "Use world.random, or for a name an entity's id.",
    ),
    "stream": ("{} of a Generator may give other numbers under another numpy", "Use world.random."),
    "stopped": (
        "the trial of clocks, sets and math was cut short, because with other answers {}",
        "Mend that, and check again.",
    ),
    "set order": (
        "the order of {} differs from one process to the next",
        "Use sorted(...), a list or a dict.",
    ),
    "hash": (
        "{} differs from one process to the next",
        "Use zlib.crc32 of the text's bytes, or an entity's id.",
    ),
    "math": ("{} gives other last bits on other machines", "Use {instead}."),
    "sort": ("{} leaves ties in another order on other machines", 'Use np.argsort(..., kind="stable").'),
    "outside": (
        "{} changes as ticks run, and no keyframe holds it",
        "Keep it in a field. One-off state is a kind with one entity.",
    ),
    "prediction": ("a client cannot predict `control`: {}", "Move that part to `step`, or make it visible."),
    "process": (
        "a new process plays the same ticks differently{}",
        "Look for id(), a file, the environment, or a library that uses sets, clocks or random numbers.",
    ),
    "cpu": (
        "the same ticks play differently with the CPU's vector and FMA paths off{}",
        "Look for a library that does its own floating-point work, and use tt.math.",
    ),
    "restore": (
        "the same ticks play differently from a keyframe{}",
        "Look for state in a library or an unusual object, and keep it in a field.",
    ),
    "refused": (
        "random play had {} commands refused, so what they do is unchecked",
        "Play them in a test with tt.Run(record=...), and `truetick verify` that recording.",
    ),
    "mispredicted": (
        "{} is predicted, but clients get it wrong on most ticks",
        "Change it in `control`, from nothing but the owner's input.",
    ),
}


@dataclass
class Finding:
    cause: str
    culprit: str = ""
    instead: str = ""
    fails: bool = True  # Otherwise it is a risk that did no harm in this run.
    file: str | None = None
    line: int | None = None
    tick: int | None = None  # The first that differs.
    entity: int | None = None
    values: list[Any] = field(default_factory=list)
    traceback: str = ""
    field: str | None = None

    def at(self, difference: Comparison) -> "Finding":
        self.tick, self.field = difference.tick, next(iter(difference.fields), None)
        if difference.differences:
            self.field, self.entity, old, new = difference.differences[0]
            self.values = [plain(old), plain(new)]
        return self

    @property
    def problem(self) -> str:
        return CAUSES[self.cause][0].format(self.culprit)

    @property
    def advice(self) -> str:
        return CAUSES[self.cause][1].format(instead=self.instead)

    def describe(self) -> str:
        file = self.file and (
            os.path.relpath(self.file) if Path(self.file).is_relative_to(Path.cwd()) else self.file
        )
        lines = [f"{file}:{self.line}: " * bool(file) + "warning: " * (not self.fails) + self.problem]
        if self.traceback:
            lines += [f"  {line}" for line in self.traceback.splitlines()]
        elif self.file and self.line:
            lines.append(f"    {linecache.getline(self.file, self.line).strip()}")
        if self.field:
            values = " ({!r:.60} and {!r:.60})".format(*self.values) if self.values else ""
            entity = f" of entity {self.entity}" * bool(self.entity)
            lines.append(f"  The first difference is on tick {self.tick}, in {self.field}{entity}{values}.")
        elif self.tick is not None and not self.traceback:
            lines.append(f"  It first shows on tick {self.tick}.")
        elif not self.fails and self.cause not in ("mispredicted", "stopped", "refused"):
            lines.append("  That changed nothing in this run, and might in another.")
        return "\n".join(map(printable, [*lines, f"  {self.advice}"]))
