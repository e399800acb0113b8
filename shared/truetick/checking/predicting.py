"""Holds each client's `control`, which sees only what that client is sent, against the server's."""

import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from truetick.checking.finding import Finding
from truetick.checking.runs import Runs
from truetick.codec.snapshot import Snapshot
from truetick.errors import GameCrash, game_frames
from truetick.loading.rules import Rules
from truetick.prediction.control_run import ControlRun
from truetick.prediction.predictor import Predictor
from truetick.replay.tables import plain
from truetick.simulation.simulation import Simulation
from truetick.world.blend import Update
from truetick.world.entity import Entity
from truetick.world.fields import Rows
from truetick.world.store import Store, positions

_MISPREDICTED_SHARE = 0.5
_SAMPLES_MIN = 100


class _Found(BaseException):
    """Goes past the engine, which catches what a game raises."""


class _AllSeeing(ControlRun):
    def _open(self, kind: type[Entity]) -> Store[Any]:
        rows = self.base.tables[self._kinds.index(kind)].rows
        return Store(kind, {name: column.copy() for name, column in rows.items()})


def predict(runs: Runs) -> Iterator[Finding]:
    rules = runs.job.fresh_rules()
    if not Predictor.is_needed(rules):
        return
    try:
        clients = _Clients(rules, runs)
        for simulation in runs.play(rules):
            clients.after_tick(simulation)
    except _Found as found:
        yield found.args[0]
    except GameCrash:
        return  # The extra calls have upset some state outside the world, which another trial names.
    else:
        for label, wrong in clients.wrong.items():
            if wrong > _MISPREDICTED_SHARE * max(clients.samples[label], _SAMPLES_MIN):
                yield Finding("mispredicted", label, fails=False)


class _Clients:
    def __init__(self, rules: Rules, runs: Runs) -> None:
        self.wrong: Counter[str] = Counter()
        self.samples: Counter[str] = Counter()
        self._rules, self._kinds = rules, rules.schema.entities
        self._predicted = [kind for kind in self._kinds if kind._predicted]
        self._simulation: Simulation
        self._guess: ControlRun | None = None
        declared = rules.game._settings()
        visible = {
            name: value for name, value in runs.setup.settings.items() if declared[name].visible == "all"
        }
        try:
            self._game = rules.game._create(visible)
        except Exception as error:
            raise _Found(_raised(error, 0)) from None

    def after_tick(self, simulation: Simulation) -> None:
        self._simulation, simulation.caller = simulation, self._call
        if self._guess:
            for kind in self._predicted:
                for name, unlike in _unlike(self._guess.own(kind), simulation.state.stores[kind].rows()):
                    self.samples[f"{kind.__name__}.{name}"] += bool(len(unlike))
                    self.wrong[f"{kind.__name__}.{name}"] += bool(unlike.any())
        self._guess = None

    def _call(self, hook: Callable[..., object], *arguments: object) -> None:
        state = self._simulation.state
        if state.hook == "control" and state.players:
            tables = [store.rows() for store in self._simulation.stores]
            guesses = [
                self._run(ControlRun, self._game, self._sent(tables, player), player)
                for player in state.players
            ]
            self._guess = guesses[state.tick % len(guesses)]  # Each takes its turn to be compared.
            player = self._guess._player
            self._compare(self._guess, self._run(_AllSeeing, self._simulation.game, tables, player))
        hook(*arguments)

    def _sent(self, tables: list[Rows], player: int) -> list[Rows]:
        """Without the server's fields, and with defaults for those of other owners. Nothing is rounded."""
        sent = []
        for kind, rows in zip(self._kinds, tables, strict=True):
            seen = {name: rows[name] for name, field in kind._columns.items() if field.visible != "server"}
            for name, field in kind._fields.items():
                if field.visible == "owner":
                    seen[name] = np.empty_like(rows[name])
                    seen[name].fill(field.default)
                    np.copyto(seen[name].T, rows[name].T, where=rows["owner"] == player)
            sent.append(seen)
        return sent

    def _run(self, sort: type[ControlRun], game: Any, tables: list[Rows], player: int) -> ControlRun:
        simulation, state = self._simulation, self._simulation.state
        base = Snapshot(state.tick - 1, list(map(Update, tables)), state.players)
        run = sort(self._rules, game, simulation.setup.tick_rate, player, base)
        try:
            run.step(simulation.inputs._codes[player], keep_before=False)
        except GameCrash as crash:
            raise _Found(_raised(crash.error, state.tick)) from None
        return run

    def _compare(self, guess: ControlRun, truth: ControlRun) -> None:
        for kind in self._predicted:
            ours, theirs = guess.own(kind), truth.own(kind)
            label, entity, values = f"{kind.__name__}.id", None, [ours["id"].tolist(), theirs["id"].tolist()]
            for name, unlike in _unlike(ours, theirs) if values[0] == values[1] else ():
                if unlike.any():
                    row = unlike.argmax()
                    label, entity = f"{kind.__name__}.{name}", ours["id"][row].item()
                    values = [plain(ours[name][row]), plain(theirs[name][row])]
                    break
            if values[0] != values[1]:
                finding = Finding("prediction", tick=truth.tick, entity=entity, values=values, field=label)
                self._blame(finding, guess)
                raise _Found(finding)

    def _blame(self, finding: Finding, guess: ControlRun) -> None:
        """Run it again where a column of other owners' secrets raises, as in a view."""

        class Strict(ControlRun):
            def _open(self, kind: type[Entity]) -> Store[Any]:
                store = super()._open(kind)
                lend = store.lend

                def checked(name: str, row: int | None = None) -> Any:
                    if row is None and name in kind._fields and kind._fields[name].visible == "owner":
                        store.cells[name].check_column()
                    return lend(name, row)

                store.lend = checked  # type: ignore[method-assign]
                return store

        finding.culprit = "with what it is sent, it gets another result"
        try:
            self._run(Strict, self._game, [update.rows for update in guess.base.tables], guess._player)
        except _Found as found:
            raised = found.args[0]
            finding.culprit, finding.file, finding.line = raised.culprit, raised.file, raised.line


def _unlike(guessed: Rows, rows: Rows) -> Iterator[tuple[str, Any]]:
    """For each field, which of the guessed entities that are still there have another value."""
    at = positions(rows["id"], guessed["id"])
    for name, column in guessed.items():
        yield name, (column[at >= 0] != rows[name][at[at >= 0]]).any(axis=tuple(range(1, column.ndim)))


def _raised(error: BaseException, tick: int) -> Finding:
    frames = game_frames(traceback.extract_tb(error.__traceback__))
    said = str(error).partition(". ")[0].rstrip(".") if "visible=" in str(error) else f"it raises {error!r}"
    file, line = (frames[-1].filename, frames[-1].lineno) if frames else (None, None)
    return Finding("prediction", said, file=file, line=line, tick=tick)
