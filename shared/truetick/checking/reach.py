"""Measures how far play reached: which lines of the rules ran, and which commands the game accepted.

The trials can judge only code that runs, so the report says what did not. coverage.py finds the lines.
"""

import ast
import linecache
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from truetick.checking.finding import short_path
from truetick.checking.runs import Runs
from truetick.simulation.record import SERVER
from truetick.simulation.simulation import Simulation
from truetick.text import printable

# No play could run these. coverage.py leaves out `if TYPE_CHECKING:` and `# pragma: no cover` by itself.
_NOT_RULES = r"""if __name__ == ["']__main__["']:"""


@dataclass
class Reach:
    """What one play reached. It travels from the worker as JSON."""

    # By file, the first line of each statement, and of each that never ran.
    statements: dict[str, list[int]] = field(default_factory=dict)
    missed: dict[str, list[int]] = field(default_factory=dict)
    # By the name of the command, how many were sent and how many accepted.
    sent: dict[str, int] = field(default_factory=dict)
    accepted: dict[str, int] = field(default_factory=dict)


class NeverRan(NamedTuple):
    """Statements of one function that follow each other, and of which none ran."""

    file: str
    function: str  # Such as "Tag.step". It is empty at the top of a file.
    lines: list[int]  # The first of each statement.

    def describe(self) -> str:
        where = f"{short_path(self.file)}:{self.lines[0]}"
        if len(self.lines) > 1:
            where += f"-{self.lines[-1]}"
        if self.function:
            where += f", in {self.function}"
        return printable(f"{where}: {linecache.getline(self.file, self.lines[0]).strip():.70}")


@contextmanager
def measured_run(runs: Runs, reach: Reach) -> Iterator[Iterator[Simulation]]:
    """Gives a run of the recording. When the block ends, `reach` has what that run reached."""
    import coverage  # It is slow to import, and only one of the check's processes needs it.

    files = runs.job.files
    patterns = [re.sub(r"[][*]", "?", file) for file in files]  # A path may have a pattern's own characters.
    meter = coverage.Coverage(data_file=None, config_file=False, include=patterns)
    meter.exclude(_NOT_RULES)
    with meter.collect():
        yield _counting_commands(runs, reach)
    for file in files:
        _, statements, _, missed, _ = meter.analysis2(file)
        reach.statements[file] = statements
        reach.missed[file] = missed


def _counting_commands(runs: Runs, reach: Reach) -> Iterator[Simulation]:
    for simulation in runs.play():
        record = runs.records.get(simulation.tick)
        if record is not None:
            refused = {(refusal.player, refusal.number) for refusal in simulation.refusals}
            for player, number, command_type, _ in record.commands:
                name = simulation.schema.commands[command_type].__name__
                has_run = player == SERVER or player in simulation.state.players
                reach.sent[name] = reach.sent.get(name, 0) + 1
                if has_run and (player, number) not in refused:
                    reach.accepted[name] = reach.accepted.get(name, 0) + 1
            if simulation.setup.is_snapshot_tick(simulation.tick):
                simulation.check_sight()  # As in play, so that the lines of `visible` count.
        yield simulation


def never_accepted(reaches: Sequence[Reach]) -> Counter[str]:
    """How many were sent of each command that the game accepted in no play."""
    sent = Counter[str]()
    for reach in reaches:
        sent.update(reach.sent)
    for reach in reaches:
        for name in reach.accepted:
            del sent[name]
    return sent


def never_ran(reaches: Sequence[Reach]) -> list[NeverRan]:
    """The statements that ran in no play, in the order of the files."""
    stretches: list[NeverRan] = []
    for file, statements in reaches[0].statements.items():
        missed = set.intersection(*(set(reach.missed[file]) for reach in reaches))
        if not missed:
            continue
        functions = _functions_by_line(file)
        stretch = None
        for line in statements:
            function = functions.get(line, "")
            if line not in missed:
                stretch = None
            elif stretch is not None and stretch.function == function:
                stretch.lines.append(line)
            else:
                stretch = NeverRan(file, function, [line])
                stretches.append(stretch)
    return stretches


def _functions_by_line(file: str) -> dict[int, str]:
    """For each line in the body of a class or of a function that is not inside another, its full name."""
    names = {}

    def visit(node: ast.AST, prefix: str) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.FunctionDef | ast.ClassDef):
                for line in range(child.body[0].lineno, (child.end_lineno or 0) + 1):
                    names[line] = prefix + child.name
            if isinstance(child, ast.ClassDef):
                visit(child, f"{prefix}{child.name}.")

    with open(file, "rb") as source:
        visit(ast.parse(source.read()), "")
    return names
