"""The "predict" trial: finds where a client's `control` could not do what the server's does.

A client is not sent the server's secrets, or those of other players. So on each tick, just before the server
runs `control`, the trial runs it for every player on only what that player would be sent. If it raises, that
is a fault.

The players also take turns to be compared. Their `control` is run once more with nothing hidden, and if the
results differ it has used a secret, which is a fault too.

Last, that player's prediction is compared with the world at the end of the tick. A field that is wrong on
most ticks gets a warning. Two more files find one that is wrong only now and then: `corrections.py` where
`step` changes it, and `unseen.py` where `control` uses an entity that is hidden or rounded.
"""

import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from truetick.checking.corrections import Corrections
from truetick.checking.differences import differences
from truetick.checking.finding import Finding
from truetick.checking.playing import stopped_by
from truetick.checking.runs import Runs, trials_own_work
from truetick.checking.unseen import Unseen
from truetick.codec.snapshot import Snapshot
from truetick.errors import GameCrash, game_frames
from truetick.loading.rules import Rules
from truetick.prediction.control_run import ControlRun
from truetick.prediction.predictor import Predictor
from truetick.prediction.spawns import PROVISIONAL_ID
from truetick.replay.tables import plain
from truetick.rules.game import Game
from truetick.simulation.sending import HiddenIds, hidden_ids, sent_fields, sent_settings
from truetick.simulation.simulation import Simulation
from truetick.world.blend import Update
from truetick.world.entity import Entity
from truetick.world.fields import Column, Field, Rows
from truetick.world.rows import copy_rows
from truetick.world.store import Store
from truetick.world.timer_field import with_seconds

_MISPREDICTED_SHARE = 0.5
_SAMPLES_MIN = 100  # A field with fewer samples is judged as if it had this many, and the rest were right.


def predict(runs: Runs) -> Iterator[Finding]:
    rules = runs.job.fresh_rules()
    if not Predictor.is_needed(rules):
        return
    try:
        clients = _Clients(rules, runs)
        for simulation in runs.play(rules):
            clients.after_tick(simulation)
        yield from clients.corrections.findings(runs, list(clients.mispredicted_fields()))
        yield from clients.unseen.findings()
    except _Found as found:
        yield found.finding
    except GameCrash as crash:
        # The extra calls may have upset some state outside the world, which the "restore" trial then names.
        yield stopped_by(crash, "prediction")


class _Found(BaseException):
    """Carries a fault out of a hook. It is no Exception, so the engine does not take it for a crash."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


class _AllSeeingRun(ControlRun):
    """A run of `control` that may read every player's owner-only fields."""

    def _make_store(self, kind: type[Entity]) -> Store[Any]:
        rows = self.base.tables[self._kinds.index(kind)].rows
        return Store(kind, copy_rows(rows))


class _StrictStore(Store[Any]):
    """The store of a `_StrictRun`."""

    def lend(self, name: str, row: int | None = None) -> Column:
        if row is None and name in self.kind._fields and self.fields[name].visible == "owner":
            self.cells[name].check_column()
        return super().lend(name, row)


class _StrictRun(ControlRun):
    """A run of `control` that raises on using a whole owner-only column, and so shows the line that does.

    A real client allows that, and has defaults in the rows of other players.
    """

    def _make_store(self, kind: type[Entity]) -> Store[Any]:
        rows = self.base.tables[self._kinds.index(kind)].rows
        return _StrictStore(kind, copy_rows(rows), viewer=self.player)


class _Clients:
    """Plays the part of every player's client, beside one run of the server. It raises _Found on a fault."""

    def __init__(self, rules: Rules, runs: Runs) -> None:
        self.corrections = Corrections()
        self.unseen = Unseen(rules.schema, runs.job.files)
        self._rules = rules
        self._predicted_kinds = [kind for kind in rules.schema.entities if kind._predicted]
        self._simulation: Simulation  # It is set before the first tick, by `after_tick`.
        self._turn: int | None = None  # The player who is to be compared on this tick.
        self._hidden: HiddenIds = {}  # From that player.
        self._prediction: ControlRun | None = None  # Of this tick, by that player.
        # For each field, such as "Ship.x": on how many ticks it was predicted, and on how many wrongly.
        self._ticks_predicted: Counter[str] = Counter()
        self._ticks_wrong: Counter[str] = Counter()

        settings = sent_settings(rules.game, runs.setup)
        try:
            self._client_game = rules.game._create(settings)
        except Exception as error:
            raise _Found(_finding_for(error, tick=0)) from None

    def after_tick(self, simulation: Simulation) -> None:
        """Score the prediction of the tick that has just run, and watch the hooks of the next."""
        self._simulation = simulation
        simulation.caller = self._call_hook
        self.corrections.after_step(simulation)
        if self._prediction is not None:
            self._score(self._prediction)
            self._prediction = None
        players = list(simulation.state.players)
        if players:
            self._turn = players[simulation.tick % len(players)]
            self._hidden = hidden_ids(simulation, self._turn)

    def _score(self, prediction: ControlRun) -> None:
        for kind in self._predicted_kinds:
            predicted = prediction.predicted_rows(kind)
            for name, differs in differences(predicted, self._simulation.state.stores[kind].rows()):
                label = f"{kind.__name__}.{name}"
                if kind._columns[name].refs and _names_a_spawn(kind._columns[name], predicted[name]):
                    continue  # It differs only until the server gives that entity its real id.
                if len(differs):
                    self._ticks_predicted[label] += 1
                if np.count_nonzero(differs):
                    self._ticks_wrong[label] += 1

    def mispredicted_fields(self) -> Iterator[str]:
        """The fields that were predicted wrongly on most ticks, in the order of their declaration."""
        for kind in self._predicted_kinds:
            for name in kind._columns:
                label = f"{kind.__name__}.{name}"
                samples = max(self._ticks_predicted[label], _SAMPLES_MIN)
                if self._ticks_wrong[label] > _MISPREDICTED_SHARE * samples:
                    yield label

    def _call_hook(self, hook: Callable[..., object], *arguments: object) -> object:
        state = self._simulation.state
        with trials_own_work():
            if state.hook == "control":
                self.corrections.before_control(self._simulation)
                self._predict_tick()
            elif state.hook == "step":
                self.corrections.before_step(self._simulation)
        return hook(*arguments)

    def _predict_tick(self) -> None:
        """Run `control` as each client would, on the world that the server's is about to get."""
        simulation = self._simulation
        tables = [store.rows() for store in simulation.stores]
        kinds = self._rules.schema.entities
        for player in simulation.state.players:
            sent = [sent_fields(kind, rows, player) for kind, rows in zip(kinds, tables, strict=True)]
            prediction = self._run_control(ControlRun, self._client_game, sent, player)
            if player == self._turn:
                self._prediction = prediction
                self._compare(prediction, tables)

    def _compare(self, prediction: ControlRun, tables: list[Rows]) -> None:
        """Compare a prediction with one that knows more, and with one that knows less."""
        player = prediction.player
        all_seeing = self._run_control(_AllSeeingRun, self._simulation.game, tables, player)
        for kind in self._predicted_kinds:
            finding = _first_difference(kind, prediction, all_seeing)
            if finding is not None:
                self._blame(finding, prediction)
                raise _Found(finding)
        new_run = partial(self._new_run, ControlRun, self._client_game, player)
        self.unseen.compare(prediction, self._hidden, new_run, self._step)

    def _run_control(
        self, run_class: type[ControlRun], game: Game, tables: list[Rows], player: int
    ) -> ControlRun:
        """Run this tick's `control` for one player, on a copy of those tables."""
        run = self._new_run(run_class, game, player, tables)
        self._step(run)
        return run

    def _new_run(
        self, run_class: type[ControlRun], game: Game, player: int, tables: list[Rows]
    ) -> ControlRun:
        simulation = self._simulation
        base = Snapshot(simulation.tick - 1, [Update(rows) for rows in tables], simulation.state.players)
        return run_class(self._rules, game, simulation.setup.tick_rate, player, base)

    def _step(self, run: ControlRun) -> None:
        try:
            run.step(self._simulation.inputs._codes[run.player], keep_before=False)
        except GameCrash as crash:
            raise _Found(_finding_for(crash.error, self._simulation.tick)) from None

    def _blame(self, finding: Finding, prediction: ControlRun) -> None:
        """Put in the finding the line that read a secret, if a strict run of the same tick shows one."""
        finding.culprit = "with what it is sent, it gets another result"
        tables = [update.rows for update in prediction.base.tables]
        try:
            self._run_control(_StrictRun, self._client_game, tables, prediction.player)
        except _Found as found:
            finding.culprit = found.finding.culprit
            finding.file = found.finding.file
            finding.line = found.finding.line


def _first_difference(kind: type[Entity], prediction: ControlRun, all_seeing: ControlRun) -> Finding | None:
    """A finding for the first value of that kind on which the two runs disagree, if there is one."""
    clock = all_seeing._state.clock
    predicted = with_seconds(kind, prediction.predicted_rows(kind), clock)
    actual = with_seconds(kind, all_seeing.predicted_rows(kind), clock)
    if all(column.tobytes() == actual[name].tobytes() for name, column in predicted.items()):
        return None  # The usual case, which is much quicker to tell in this way.
    finding = Finding("prediction", tick=all_seeing.tick)
    if not np.array_equal(predicted["id"], actual["id"]):
        finding.field = f"{kind.__name__}.id"
        finding.values = [predicted["id"].tolist(), actual["id"].tolist()]
        return finding
    for name, differs in differences(predicted, actual):
        if np.count_nonzero(differs):
            row = differs.argmax()
            finding.field = f"{kind.__name__}.{name}"
            finding.entity = predicted["id"][row].item()
            finding.values = [plain(predicted[name][row]), plain(actual[name][row])]
            return finding
    return None


def _names_a_spawn(field: Field[Any], column: Column) -> bool:
    """Whether any Ref in a predicted column has the provisional id of something that `control` spawned."""
    ids = [0]
    for stored in column.tolist():
        field.read(stored, lambda _, entity_id: ids.append(entity_id))
    return max(ids) >= PROVISIONAL_ID


def _finding_for(error: BaseException, tick: int) -> Finding:
    """A finding for an exception that only a client gets."""
    if "visible=" in str(error):
        # This is the engine's own message about a hidden field. Its first sentence says all that is needed.
        culprit = str(error).partition(". ")[0].rstrip(".")
    else:
        culprit = f"it raises {error!r}"
    finding = Finding("prediction", culprit, tick=tick)
    frames = game_frames(traceback.extract_tb(error.__traceback__))
    if frames:
        finding.file = frames[-1].filename
        finding.line = frames[-1].lineno
    return finding
