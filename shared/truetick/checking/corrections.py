"""Part of the "predict" trial: finds the lines of `step` that change what a client has predicted.

A client runs only `control`. Whatever `step` then does to a predicted number reaches the player a round trip
late, as a correction. That is right for being hit, and wrong for a wall. The two are told apart by what they
do to the move that `control` has just made: a wall *holds it back*, by about as much as it moved.

1. One run compares each predicted number before `control`, before `step` and after it.
2. Another traces `step` on a sample of the ticks on which it changed one, to find the lines.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from truetick.checking.finding import Finding
from truetick.checking.runs import Runs
from truetick.checking.tracing import changes_by_line, field_reader
from truetick.simulation.simulation import Simulation
from truetick.world.blend import shortest
from truetick.world.fields import Column, Float, Int, Rows
from truetick.world.rows import copy_rows, positions
from truetick.world.world import World

_TRACED_MAX = 24  # Of the corrections to one field that hold a move back, and as many of the others.
_HELD_BACK_MOVES = 2.001  # A wall puts a mover back by up to one move, and a bounce by up to two.
# A hit may look like that by chance. So this many of a line's corrections must, and this share of them.
_HELD_BACK_MIN = 3
_HELD_BACK_SHARE_MIN = 0.25


class _Label(NamedTuple):
    """One field of a predicted kind."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}.{self.name}"


class _Correction(NamedTuple):
    """What `step` did to one field of one entity, on one tick."""

    tick: int
    entity: int
    predicted: float
    actual: float
    is_held_back: bool


_ByLine = dict[tuple[str, int], list[_Correction]]  # By file and line, the corrections that it made.


class Corrections:
    """Notes the corrections of one run, at most one for each field on each tick, and then finds their lines.

    The trial calls its first three methods, in order, on every tick.
    """

    def __init__(self) -> None:
        self._before_control: dict[str, Rows] = {}  # By the name of each predicted kind.
        self._before_step: dict[str, Rows] = {}
        self._moved: set[_Label] = set()  # The fields that `control` has ever changed.
        self._floats: set[_Label] = set()
        self._noted: dict[_Label, list[_Correction]] = defaultdict(list)

    def before_control(self, simulation: Simulation) -> None:
        self._before_control = _predicted_tables(simulation)

    def before_step(self, simulation: Simulation) -> None:
        self._before_step = _predicted_tables(simulation)

    def after_step(self, simulation: Simulation) -> None:
        for kind_name, predicted in self._before_step.items():
            store = simulation.state.stores[simulation.state.stores.kinds_by_name[kind_name]]
            before = self._before_control[kind_name]
            actual = store.rows()
            # Only entities that are there at all three moments are compared, and a teleport is meant to jump.
            before_row = positions(before["id"], predicted["id"])
            actual_row = positions(actual["id"], predicted["id"])
            counts = (before_row >= 0) & (actual_row >= 0)
            if store.jumped:
                counts &= ~np.isin(predicted["id"], list(store.jumped))
            if store.kind._predicted == "owner":
                counts &= predicted["owner"] != 0
            rows = counts.nonzero()[0]
            before_row = before_row[rows]
            actual_row = actual_row[rows]
            for name, field in store.kind._fields.items():
                if not isinstance(field, Float | Int):
                    continue
                label = _Label(kind_name, name)
                ours = predicted[name][rows]
                theirs = actual[name][actual_row]
                if label not in self._moved and (before[name][before_row] != ours).any():
                    self._moved.add(label)
                if ours.tobytes() != theirs.tobytes():
                    ids = predicted["id"][rows]
                    self._note(simulation.tick, label, field, ids, before[name][before_row], ours, theirs)

    def _note(
        self,
        tick: int,
        label: _Label,
        field: Float | Int,
        ids: Column,
        before: Column,
        predicted: Column,
        actual: Column,
    ) -> None:
        move = predicted.astype(np.float64) - before
        correction = actual.astype(np.float64) - predicted
        is_corrected = correction != 0
        if isinstance(field, Float):
            self._floats.add(label)
            move = shortest(move, field.wrap)
            correction = shortest(correction, field.wrap)
            is_corrected = np.abs(correction) > field.precision
        is_against_the_move = np.sign(move) == -np.sign(correction)
        is_held_back = is_corrected & is_against_the_move
        is_held_back &= np.abs(correction) <= _HELD_BACK_MOVES * np.abs(move)
        chosen = is_held_back if is_held_back.any() else is_corrected
        if chosen.any():
            row = chosen.argmax()
            values = (column[row].item() for column in (ids, predicted, actual, is_held_back))
            self._noted[label].append(_Correction(tick, *values))

    def findings(self, runs: Runs, mostly_wrong: list[str]) -> Iterator[Finding]:
        """One for each line that corrects a field. `mostly_wrong` has the fields that get one in any case."""
        samples = {}
        for label, corrections in self._noted.items():
            held_back = [one for one in corrections if one.is_held_back]
            others = [one for one in corrections if not one.is_held_back]
            # A score or health that only `step` changes is late, but nothing is seen to go back.
            is_felt = label in self._moved and (label in self._floats or bool(held_back))
            if is_felt or str(label) in mostly_wrong:
                samples[label] = sorted(_spread(held_back) + _spread(others))
        lines = _trace(runs, samples)

        for field in mostly_wrong:
            finding = Finding("mispredicted", field, fails=False)
            for label, by_line in lines.items():
                if str(label) == field and by_line:
                    finding.file, finding.line = max(by_line, key=lambda line: len(by_line[line]))
            yield finding
        for label, by_line in lines.items():
            if str(label) not in mostly_wrong:
                yield from self._judge_lines(label, by_line)

    def _judge_lines(self, label: _Label, by_line: _ByLine) -> Iterator[Finding]:
        for (file, line), corrections in by_line.items():
            held_back = [one for one in corrections if one.is_held_back]
            if len(held_back) >= max(_HELD_BACK_MIN, _HELD_BACK_SHARE_MIN * len(corrections)):
                cause = "held back"
                example = held_back[0]
            elif label in self._floats:
                cause = "corrected"
                example = corrections[0]
            else:
                continue
            yield Finding(
                cause,
                str(label),
                fails=False,
                file=file,
                line=line,
                tick=example.tick,
                entity=example.entity,
                values=[example.predicted, example.actual],
                field=str(label),
                ticks=len(self._noted[label]),
            )


def _predicted_tables(simulation: Simulation) -> dict[str, Rows]:
    stores = [store for store in simulation.stores if store.kind._predicted]
    return {store.kind.__name__: copy_rows(store.rows()) for store in stores}


def _spread(corrections: list[_Correction]) -> list[_Correction]:
    """As many as are traced, from all through the run."""
    return corrections[:: len(corrections) // _TRACED_MAX + 1]


def _trace(runs: Runs, samples: dict[_Label, list[_Correction]]) -> dict[_Label, _ByLine]:
    """Run the ticks again, and find the line that made each of those corrections."""
    lines: dict[_Label, _ByLine] = {label: defaultdict(list) for label in samples}
    by_tick = defaultdict(list)
    for label, corrections in samples.items():
        for correction in corrections:
            by_tick[correction.tick].append((label, correction))
    if not by_tick:
        return lines

    def call_hook(hook: Callable[..., object], world: World, *arguments: object) -> object:
        state = world._state
        if state.hook != "step" or state.tick not in by_tick:
            return hook(world, *arguments)
        readers = []
        for label, correction in by_tick[state.tick]:
            store = state.stores[state.stores.kinds_by_name[label.kind]]
            readers.append(field_reader(store, correction.entity, label.name))
        with changes_by_line(runs.job.files, lambda: [read() for read in readers]) as changes:
            result = hook(world, *arguments)
        for index, (label, correction) in enumerate(by_tick[state.tick]):
            for change in changes:
                if change.value[index] != correction.predicted:
                    lines[label][change.file, change.line].append(correction)
                    break
        return result

    last_tick = max(by_tick)
    for simulation in runs.play(caller=call_hook):
        if simulation.tick == last_tick:
            break
    return lines
