"""What the check found, and how it is put to the author."""

import linecache
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from truetick.checking.job import Play
from truetick.replay.compare import Comparison
from truetick.replay.tables import plain
from truetick.text import brief, count, printable


class _Wording(NamedTuple):
    """What the author is told about one cause."""

    problem: str  # {} stands for the culprit, and {play} for who was playing.
    advice: str  # {instead} stands for what to use in its place.


PLAYS: dict[Play, str] = {"random": "random play", "bot": "play with the bot", "recording": "recorded play"}

_REBUILD_ADVICE = "Copy all that matters into fields on each tick, and have `build` start from them."

CAUSES = {
    "crash": _Wording(
        "{play} made the game raise {}",
        "Open it with `truetick debug`, or `truetick shrink` it. {instead}",
    ),
    "clock": _Wording("{} reads the clock", "Use world.tick and world.dt."),
    "random": _Wording(
        "{} is random in a way that no recording holds",
        "Use world.random, or for a name an entity's id.",
    ),
    "stream": _Wording("{} of a Generator may give other numbers under another numpy", "Use world.random."),
    "stopped": _Wording("the trial of {}", "What it looks for is unchecked. Mend that, and check again."),
    "write": _Wording(
        "a hook {}, and would do so again in every replay",
        'The check has stopped it. Emit an event with visible="server", and let a service act on that.',
    ),
    "log": _Wording(
        "a hook's logging {}, and would do so again in every replay",
        "Log to the terminal, and send the server's output where you want it.",
    ),
    "bot": _Wording("the bot failed, so the check went on without it: {}", "Mend the bot, and check again."),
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
        "the check had {} commands refused, so what they do is unchecked",
        "Give the game a bot that sends them, or play them yourself and check --from that recording.",
    ),
    "mispredicted": _Wording(
        "{} is predicted, but clients get it wrong on most ticks",
        "Change it in `control`, from nothing but the owner's input.",
    ),
    "held back": _Wording(
        "{} is predicted, but `step` undoes its move now and then, so the player is pulled back",
        "Clients do not run `step`. Move this to `control`, as for any wall or limit.",
    ),
    "corrected": _Wording(
        "`step` changes {} now and then, which a client cannot predict",
        "That is right for a hit. If the player alone causes it, move it to `control`.",
    ),
    "unseen": _Wording("clients mispredict `control` now and then, because {}", "{instead}"),
}
# These warnings are about a line that has done no harm yet, and might one day.
RISKY_CAUSES = ("math", "sort", "random", "stream")


def short_path(file: str) -> str:
    """A file's path as the author would type it."""
    if Path(file).is_relative_to(Path.cwd()):
        return os.path.relpath(file)
    return file


def _shortened(value: object) -> object:
    if isinstance(value, float):
        return round(value, 3)
    return value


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
    play: Play = "random"  # Who was playing. The tick and the entity are those of that play.
    ticks: int | None = None  # For a wrong prediction: on how many ticks the field was seen to be wrong.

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
    def is_note(self) -> bool:
        """Whether it is less than a warning: many games do this on purpose."""
        return self.cause == "corrected"

    @property
    def problem(self) -> str:
        return CAUSES[self.cause].problem.format(self.culprit, play=PLAYS[self.play])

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
        if self.is_note:
            heading = f"note: {heading}"
        elif not self.fails:
            heading = f"warning: {heading}"
        if self.file:
            heading = f"{short_path(self.file)}:{self.line}: {heading}"
        return heading

    def _effect(self) -> str | None:
        """A sentence on what this did to the world, if there is anything to say."""
        if self.ticks is not None:
            client, server = (brief(_shortened(value)) for value in self.values)
            return (
                f"{self.field} is wrong on {count(self.ticks, 'tick')} of {PLAYS[self.play]}. On tick "
                f"{self.tick}, entity {self.entity} has {client} on the client and {server} on the server."
            )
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
        if not self.fails and self.cause in RISKY_CAUSES:
            return "That changed nothing in this run, and might in another."
        return None
