"""Finds where a client's prediction parted from the server's world, by watching it being drawn again."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from truetick.prediction.control_run import ControlRun
from truetick.prediction.spawns import PROVISIONAL_ID
from truetick.replay.moment import Moment
from truetick.replay.moment_cache import MomentCache
from truetick.replay.tables import plain
from truetick.rules.inputs import Codes
from truetick.world.blend import shortest
from truetick.world.entity import Entity
from truetick.world.fields import Column, Rows
from truetick.world.rows import positions
from truetick.world.timer_field import Clock, with_seconds

Kind = type[Entity]


class Misprediction(NamedTuple):
    """The first tick of one prediction on which a field was not what the server had."""

    tick: int
    kind: Kind
    id: int
    field: str
    predicted: Any
    true: Any
    input_was_late: bool  # If not, the server ran the same inputs, so the cause is in the rules.
    was_corrected: bool = False  # Whether a float went wrong with it or after it, so that something moved.

    @property
    def label(self) -> str:
        return f"{self.kind.__name__}.{self.field}"


class MispredictionFinder:
    """Compares each tick that one player's client predicts with the same tick of the recording.

    Only the fields that `control` changes count. The others are not predicted at all, but only carried along.
    """

    def __init__(self, truth: MomentCache, last_tick: int) -> None:
        self._truth = truth
        self._last_tick = last_tick
        self._kinds = [kind for kind in truth.schema.entities if kind._predicted]
        self._controlled: set[tuple[Kind, str]] = set()
        self._by_run: list[dict[tuple[Kind, str], Misprediction]] = []  # For each, the first in each field.
        self._run: ControlRun | None = None
        self._before: dict[Kind, Rows] = {}
        self._input_was_late = False

    def on_step(self, run: ControlRun, codes: Codes) -> None:
        kinds = self._truth.schema.entities
        if run is not self._run:
            self._run = run
            self._by_run.append({})
            self._before = {kind: run.base.tables[kinds.index(kind)].rows for kind in self._kinds}
            self._input_was_late = False
        predicted = {kind: run.predicted_rows(kind) for kind in self._kinds}
        for kind, rows in predicted.items():
            self._controlled.update(
                (kind, name) for name, _, _ in _differences(kind, rows, self._before[kind], exactly=True)
            )
        self._before = predicted

        if run.tick > self._last_tick:
            return
        moment, _ = self._truth.around(run.tick)
        if moment.tick != run.tick:
            return
        self._input_was_late |= moment._codes.get(run.player) != codes
        for kind, rows in predicted.items():
            self._compare(kind, rows, moment)

    def _compare(self, kind: Kind, rows: Rows, moment: Moment) -> None:
        found = self._by_run[-1]
        true_rows = moment._snapshot.tables[moment._schema.entities.index(kind)].rows
        for name, row, true_row in _differences(kind, rows, true_rows, exactly=False):
            if (kind, name) not in found:
                predicted = with_seconds(kind, rows, Clock(moment.tick, moment._tick_rate))[name][row]
                true = moment._shown_rows(kind)[name][true_row]
                found[kind, name] = Misprediction(
                    moment.tick,
                    kind,
                    int(rows["id"][row]),
                    name,
                    plain(predicted),
                    plain(true),
                    self._input_was_late,
                )

    def found(self) -> list[Misprediction]:
        """What first went wrong in each prediction, in order of tick. Several that agree count as one."""
        firsts: dict[tuple[int, int, str], Misprediction] = {}
        for by_field in self._by_run:
            wrong = [one for key, one in by_field.items() if key in self._controlled]
            if wrong:
                was_corrected = any(one.field in one.kind._floats for one in wrong)
                first = wrong[0]._replace(was_corrected=was_corrected)
                firsts.setdefault((first.tick, first.id, first.field), first)
        return sorted(firsts.values(), key=lambda one: one.tick)


def _differences(kind: Kind, rows: Rows, others: Rows, *, exactly: bool) -> Iterator[tuple[str, int, int]]:
    """Yield each field that differs for an entity that both have, with the first such entity's two rows.

    Unless it is `exactly`, a float may be off by its precision, which no player could see.
    """
    other_rows = positions(others["id"], rows["id"])
    shared = (other_rows >= 0).nonzero()[0]
    other_rows = other_rows[shared]
    if not len(shared):
        return
    for name, field in kind._fields.items():
        if name not in rows or field.visible == "server":
            continue
        if field.visible == "owner" and kind._predicted == "all":  # A client has only some of those values.
            continue
        ours = rows[name][shared]
        theirs = others[name][other_rows]
        if ours.tobytes() == theirs.tobytes():
            continue
        differs: Column
        if name in kind._floats and not exactly:
            differs = np.abs(shortest(ours - theirs, kind._floats[name].wrap)) > kind._floats[name].precision
        elif ours.dtype == object:
            differs = np.array(
                [
                    field.to_plain(one) != field.to_plain(other)
                    for one, other in zip(ours, theirs, strict=True)
                ]
            )
        else:
            differs = (ours != theirs).reshape(len(shared), -1).any(axis=1)
            if field.refs:  # What the client has spawned has another id on the server.
                differs &= ours < PROVISIONAL_ID
        if differs.any():
            first = differs.argmax()
            yield name, int(shared[first]), int(other_rows[first])
