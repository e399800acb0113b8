"""Part of the "predict" trial: finds where `control` uses an entity that a client lacks, or has only roughly.

A client is not sent the entities that `visible` hides, and gets rounded floats for those that it does not
predict. Neither raises, so a hidden or rounded wall shows only as a wrong prediction, and only at the wall.

The trial hands over a prediction that was made with every entity there, and exact. It is made again from what
a client really has. If the two differ, each shortfall is tried alone to name the guilty one, and both runs
are traced to find the line at which they part.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from truetick.checking.differences import differences
from truetick.checking.finding import Finding
from truetick.checking.tracing import Change, changes_by_line, field_reader
from truetick.prediction.control_run import ControlRun
from truetick.replay.tables import plain
from truetick.rules.schema import Schema
from truetick.simulation.sending import HiddenIds, without
from truetick.world.blend import floats_of, shortest
from truetick.world.entity import Entity
from truetick.world.fields import Rows
from truetick.world.rows import positions, take

# Any rounding moves a result a little, and now and then tips a comparison. To be worth a warning, it must put
# a float out by this many times its own precision, on this many ticks.
_FELT_PRECISIONS = 16
_ROUNDED_TICKS_MIN = 3


class _Shortfall(NamedTuple):
    """One way in which a client's world is less than the server's."""

    kind: type[Entity]
    field: str | None  # The Float that is rounded, or None if entities are hidden.


class _Error(NamedTuple):
    """A value that a client predicts wrongly."""

    kind: type[Entity]
    field: str
    entity: int
    values: list[object]  # The client's, and the right one.


class Unseen:
    """Counts the wrong predictions of one run that each shortfall causes, and finds a line for the first."""

    def __init__(self, schema: Schema, files: Collection[str]) -> None:
        self._kinds = schema.entities
        self._files = files
        self._findings: dict[_Shortfall, Finding] = {}
        self._ticks = Counter[_Shortfall]()

    def compare(
        self,
        exact: ControlRun,
        hidden: HiddenIds,
        new_run: Callable[[list[Rows]], ControlRun],
        step: Callable[[ControlRun], None],
    ) -> None:
        """`new_run` makes another run like `exact` from other tables, and `step` runs its tick."""
        tables = [update.rows for update in exact.base.tables]

        def run_with(shortfalls: list[_Shortfall]) -> ControlRun:
            return new_run(self._tables_with(shortfalls, tables, hidden, exact.player))

        def error_with(shortfalls: list[_Shortfall]) -> _Error | None:
            run = run_with(shortfalls)
            step(run)
            return self._first_error(run, exact)

        shortfalls = list(self._shortfalls(exact, tables, hidden))
        if not shortfalls or error_with(shortfalls) is None:
            return
        for shortfall in shortfalls:
            error = error_with([shortfall])
            if error is None:
                continue
            self._ticks[shortfall] += 1
            if shortfall not in self._findings:
                finding = _finding(shortfall, error, exact.tick)
                on_server = self._changes(run_with([]), step, error)
                on_client = self._changes(run_with([shortfall]), step, error)
                _blame_line(finding, on_server, on_client)
                self._findings[shortfall] = finding
            return

    def findings(self) -> Iterator[Finding]:
        for shortfall, finding in self._findings.items():
            finding.ticks = self._ticks[shortfall]
            if shortfall.field is None or finding.ticks >= _ROUNDED_TICKS_MIN:
                yield finding

    def _shortfalls(self, exact: ControlRun, tables: list[Rows], hidden: HiddenIds) -> Iterator[_Shortfall]:
        """Those that could matter on this tick."""
        for kind, rows in zip(self._kinds, tables, strict=True):
            if kind not in exact._stores:  # `control` did not use this kind.
                continue
            if kind in hidden:
                yield _Shortfall(kind, None)
            if not kind._predicted:  # Another player's entity is wrong anyway, as their input is not known.
                yield from (_Shortfall(kind, name) for name in floats_of(kind, rows))

    def _tables_with(
        self, shortfalls: list[_Shortfall], tables: list[Rows], hidden: HiddenIds, player: int
    ) -> list[Rows]:
        tables = list(tables)
        for kind, name in shortfalls:
            index = self._kinds.index(kind)
            rows = tables[index]
            if name is None:
                tables[index] = without(rows, hidden[kind], player)
            else:
                precision = kind._floats[name].precision
                tables[index] = {**rows, name: np.rint(rows[name] / precision) * precision}
        return tables

    def _first_error(self, run: ControlRun, exact: ControlRun) -> _Error | None:
        for kind in self._kinds:
            if not kind._predicted:
                continue
            right = exact.predicted_rows(kind)
            predicted = run.predicted_rows(kind)
            right_row = positions(right["id"], predicted["id"])
            predicted = take(predicted, (right_row >= 0).nonzero()[0])
            right = take(right, right_row[right_row >= 0])
            for name, differs in differences(predicted, right):
                field = kind._floats.get(name)
                if field is not None:
                    error = np.abs(shortest(predicted[name] - right[name], field.wrap))
                    differs = error > _FELT_PRECISIONS * field.precision
                if np.count_nonzero(differs):
                    row = differs.argmax()
                    values = [plain(predicted[name][row]), plain(right[name][row])]
                    return _Error(kind, name, predicted["id"][row].item(), values)
        return None

    def _changes(self, run: ControlRun, step: Callable[[ControlRun], None], error: _Error) -> list[Change]:
        read = field_reader(run._stores[error.kind], error.entity, error.field)
        with changes_by_line(self._files, read) as changes:
            step(run)
        return changes


def _finding(shortfall: _Shortfall, error: _Error, tick: int) -> Finding:
    kind_name = shortfall.kind.__name__
    if shortfall.field is None:
        culprit = f"it uses a {kind_name} that `visible` hides from them"
        advice = f"Let `visible` show each {kind_name} before the player can touch it."
    else:
        label = f"{kind_name}.{shortfall.field}"
        culprit = f"they get {label} rounded to {shortfall.kind._floats[shortfall.field].precision:g}"
        advice = f"Keep {label} at round values, or give it a finer precision."
    return Finding(
        "unseen",
        culprit,
        advice,
        fails=False,
        tick=tick,
        entity=error.entity,
        values=error.values,
        field=f"{error.kind.__name__}.{error.field}",
    )


def _blame_line(finding: Finding, on_server: list[Change], on_client: list[Change]) -> None:
    """Put in the finding the first write that the two runs do not share."""
    for server_change, client_change in zip_longest(on_server, on_client):
        if server_change != client_change:
            change = server_change or client_change
            finding.file = change.file
            finding.line = change.line
            return
