"""Runs the game's own `control` ahead of the server, so that the player's moves show at once.

Say that the newest snapshot is of tick 100, and an input sent now will reach the server in time for tick 109.

Prediction: the client runs `control` on that snapshot for ticks 101 to 109, with the inputs that it has sent
for them, and draws the player's entities as they are on 109. It runs one more tick as each comes due.

Reconciliation: the snapshot of tick 103 arrives, and has what the client could not know, such as a push from
another player. The client starts a new run from 103 and replays its inputs up to 109. Usually both runs agree
on that tick. Where they differ, the new run is right, and the difference is a correction to smooth away.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from truetick import shapes
from truetick.codec.snapshot import Snapshot, TimedEvent
from truetick.loading.rules import Rules
from truetick.prediction.control_run import ControlRun
from truetick.prediction.events import PredictedEvents
from truetick.prediction.owner_changes import OwnerChanges
from truetick.prediction.pending_inputs import PendingInputs, SentInput, until_a_new_press
from truetick.prediction.riding import Changes, Riding
from truetick.prediction.scene import RowsByKind, Scene
from truetick.prediction.smoothing import NO_ROW, Smoother
from truetick.prediction.spawns import PROVISIONAL_ID, IdRanges, Placeholders, match_spawns
from truetick.rules.inputs import Codes
from truetick.simulation.hooks import create_game
from truetick.simulation.input_queue import InputQueue
from truetick.world.blend import MARK_TICK, with_own
from truetick.world.entity import Entity
from truetick.world.fields import Rows
from truetick.world.message import Event
from truetick.world.riding import NO_IDS, Picture, kept
from truetick.world.rows import in_id_order, positions
from truetick.world.state import subject_of
from truetick.world.timer_field import run_on

Kind = type[Entity]


def _are_alike(old: Rows, new: Rows) -> bool:
    """Whether the two have the same values, and only entities that the server has spawned."""
    if len(old["id"]) and old["id"][-1] >= PROVISIONAL_ID:
        return False
    return all(column.tobytes() == new[name].tobytes() for name, column in old.items())


class Predictor:
    """Predicts one player's entities, and reconciles them with each snapshot.

    The client gives it every snapshot. For each frame it calls `advance` and then `overlay`. Snapshots only
    wait until the next frame, so however many arrive between two frames, there is one reconciliation.
    """

    def __init__(self, rules: Rules, settings: Mapping[str, Any], tick_rate: int, player: int) -> None:
        self.corrections = 0  # How many snapshots moved something from where it was predicted.
        self.renamed: dict[int, int] = {}  # For each id that changed on this frame: the new, and the old.
        self.is_drawn = False  # Whether the last frame showed the prediction.
        # A replay sets this, to be told of each tick that is predicted and of the input that it used.
        self.on_step: Callable[[ControlRun, Codes], None] | None = None
        self._rules = rules
        self._tick_rate = tick_rate
        self._player = player
        self._game = create_game(rules.game, settings)

        # The prediction as it stands.
        self._run: ControlRun | None = None
        self._run_is_inherited = False  # From an earlier connection, whose inputs had other numbers.
        # If the run began on this frame: with how many of the inputs sent, and how far it went with those.
        self._run_start: tuple[int, int] | None = None
        self._fraction = 1.0  # How much of the run's last tick is to be drawn.
        self._inputs = InputQueue(rules.schema.input)
        self._base_number = 0  # The number of the last input before those that the queue counts from 1.
        self._queued_number = 0  # The number of the last input that the queue was given.
        self._events = PredictedEvents(tick_rate)
        self._placeholders = Placeholders()

        # What the server has said since that run began. For the ids, None means that they are not known.
        self._new_snapshot: Snapshot | None = None
        self._applied_number = 0  # The number of the last input that the new snapshot reflects.
        self._server_teleports: set[int] | None = set()
        self._server_spawns: IdRanges | None = []  # Only those of `control`.

        predicted_kinds = [kind for kind in rules.schema.entities if kind._predicted]
        self._smoothers = {kind: Smoother(kind) for kind in predicted_kinds}
        self._owner_changes = {
            kind: OwnerChanges(kind) for kind in predicted_kinds if kind._predicted == "owner"
        }
        self._riding = Riding(rules.schema.entities, tick_rate)
        self._newly_teleported: set[int] = set()  # In the prediction, since the last frame.
        self._drawn_tick = 0  # How far the last frame predicted.

    @staticmethod
    def is_needed(rules: Rules) -> bool:
        """Whether the game declares any kind as predicted."""
        return any(kind._predicted for kind in rules.schema.entities)

    def add_snapshot(self, snapshot: Snapshot, applied_input: int, spawned: IdRanges, *, sync: bool) -> None:
        """Keep a snapshot for the next frame to reconcile with.

        `applied_input` is the number of the last input that it reflects. `spawned` are the ids that the
        server's `control` has given out since the snapshot before.
        """
        # A sync does not tell what happened before it. And while no frames are drawn, nothing empties these
        # collections, so after a second of that they are given up.
        if sync or (self._run is not None and snapshot.tick - self._run.base.tick > self._tick_rate):
            self._server_teleports = None
            self._server_spawns = None
        if self._server_spawns is not None:
            self._server_spawns += spawned
        if self._server_teleports is not None:
            for kind, update in zip(self._rules.schema.entities, snapshot.tables, strict=True):
                # `ends` has what teleported, and also what despawned, which does no harm here.
                if kind._predicted and update.ends:
                    self._server_teleports.update(update.ends["id"].tolist())
        for kind, changes in self._owner_changes.items():
            ends = snapshot.tables[self._rules.schema.entities.index(kind)].ends
            if sync:
                changes.note_gap(snapshot.tick)
            elif ends:
                changes.note_teleports(ends["id"], ends[MARK_TICK])
        self._new_snapshot = snapshot
        self._applied_number = applied_input

    def take_over(self, earlier: "Predictor") -> None:
        """Take on the events that an earlier connection has shown, so that the server's copies are not."""
        self._events = earlier._events

    def take_over_spawns(self, earlier: "Predictor") -> None:
        """Likewise for what it has spawned. The server's ids must still mean what they did then."""
        self._run = earlier._run
        self._run_is_inherited = True
        self.is_drawn = earlier.is_drawn
        self._placeholders = earlier._placeholders

    def stand_still(self, scene: Scene) -> None:
        """Call this in place of `advance` while nothing is predicted, as in a pause or at the end.

        The server's copies of the events that were shown before then must still be kept from showing, and
        its copies of the spawns must not seem new.
        """
        self.renamed = {}
        self._run_start = None
        if self._new_snapshot is not None:
            self._events.reconcile(scene, self._new_snapshot.tick, [])
            if self.is_drawn and self._run is not None:
                self._hand_over_spawns(self._run, self._new_snapshot, scene)
        self.is_drawn = False
        self._riding.forget()

    def _hand_over_spawns(self, run: ControlRun, snapshot: Snapshot, scene: Scene) -> None:
        """Note which of the snapshot's entities, now drawn as they are, the run had spawned."""
        self._use_the_servers_presses(run, run.tick + self._tick_rate // 2)
        kinds = self._rules.schema.entities
        unconfirmed = self._placeholders.take_unconfirmed()
        self.renamed |= self._placeholders.match(unconfirmed, run.base, scene, kinds, self._server_spawns)
        for kind in self._smoothers:
            old = run.predicted_rows(kind)
            new = snapshot.tables[kinds.index(kind)].rows
            self.renamed.update(match_spawns(kind, old, new, self._server_spawns).renamed(old, new))

    # Predicting and reconciling

    def advance(
        self, tick: int, fraction: float, seconds: float, sent: Sequence[SentInput], scene: Scene
    ) -> list[Event]:
        """Predict up to `tick`, of which `fraction` is to be drawn. Return the events to show now.

        `seconds` have passed since the last frame. `sent` has the last input that the server applied, and
        each one since.
        """
        self.renamed = {}
        self._run_start = None
        self._fraction = fraction
        self._newly_teleported = set()
        self._drawn_tick = self._run.tick if self._run else 0
        for smoother in self._smoothers.values():
            smoother.decay(seconds)
        for changes in self._owner_changes.values():
            changes.smoother.decay(seconds)
        events = []
        if self._new_snapshot is not None:
            events = self._reconcile(self._new_snapshot, tick, sent, scene)
            self._new_snapshot = None
            self._server_teleports = set()
            self._server_spawns = []
        if not self.is_drawn:  # The last frame had only the server's ids, so none of them has changed.
            self.renamed = {}
        self.is_drawn = True
        assert self._run is not None
        return events + self._events.show(self._run_to(self._run, tick, sent))

    def _reconcile(
        self, snapshot: Snapshot, tick: int, sent: Sequence[SentInput], scene: Scene
    ) -> list[Event]:
        """Replace the run with one that starts from `snapshot`. Return the events that this turns up."""
        old_run = self._run
        if old_run is None:
            self._start_run(snapshot, sent)
            self._run_start = (len(sent), snapshot.tick)
            return self._events.reconcile(scene, snapshot.tick, [])

        # The old run has used each late input already, and the new one uses it only after the snapshot. If
        # they were compared before then, what that input spawns or emits would seem to be gone, and then new.
        input_type = self._rules.schema.input
        pending = PendingInputs(input_type, sent, self._applied_number, snapshot.tick)
        earliest_tick = snapshot.tick + pending.ticks_for_the_late()
        tick = max(tick, earliest_tick)

        # With little lag or slow frames, a snapshot can overtake the prediction. Unless it is more than half
        # a second ahead, the old run catches up, so that the two runs have a tick in common.
        events = []
        is_inherited = self._run_is_inherited
        if not is_inherited and snapshot.tick - old_run.tick <= self._tick_rate // 2:
            events = self._events.show(self._run_to(old_run, earliest_tick, sent))
        last_tick = old_run.tick + self._tick_rate // 2
        if old_run.tick <= tick:  # Beyond that, the two runs could not be compared.
            last_tick = min(last_tick, tick)
        self._use_the_servers_presses(old_run, last_tick)

        # Spawns are paired by their order, so until then the new run uses just the presses that the old did.
        pairing_tick = tick
        if not is_inherited and input_type._presses:
            used_number = max(self._base_number + self._inputs.applied_number, self._applied_number)
            sent, new_press_tick = until_a_new_press(input_type, sent, used_number)
            pending = PendingInputs(input_type, sent, self._applied_number, snapshot.tick)
            earliest_tick = max(earliest_tick, pending.tick_of_last_press(self._tick_rate))
            tick = max(tick, earliest_tick)
            pairing_tick = tick
            if new_press_tick is not None:  # Leave that tick to be run, so that it shows on this frame.
                pairing_tick = max(earliest_tick, min(tick, new_press_tick - 1))

        new_run = self._start_run(snapshot, sent)
        unconfirmed = self._placeholders.take_unconfirmed()
        # The runs are compared on the old one's last tick. After a long stall there is no such tick.
        are_comparable = not is_inherited and earliest_tick <= old_run.tick <= tick
        replayed_events = self._run_to(new_run, old_run.tick if are_comparable else pairing_tick, sent)
        self._run_start = (len(sent), new_run.tick)

        kinds = self._rules.schema.entities
        self.renamed |= self._placeholders.match(unconfirmed, old_run.base, scene, kinds, self._server_spawns)
        self._correct(old_run, new_run, are_comparable)
        if self._riding.kinds:
            self._correct_riders(old_run, new_run, are_comparable)
        return events + self._events.reconcile(scene, snapshot.tick, replayed_events)

    def _use_the_servers_presses(self, run: ControlRun, last_tick: int) -> None:
        """Step a run that is about to be dropped until it has used each press that the server has.

        Otherwise the server would have more spawns than the run, and which are the same would be a guess.
        The events of these ticks are left for the server's copies to show.
        """
        last_number = self._applied_number - self._base_number
        if self._run_is_inherited or not self._inputs.has_unused_press(last_number):
            return
        has_spawns = any((run.predicted_rows(kind)["id"] >= PROVISIONAL_ID).any() for kind in self._smoothers)
        if has_spawns or self._placeholders.has_unconfirmed():
            while run.tick < last_tick and self._inputs.has_unused_press(last_number):
                self._run_to(run, run.tick + 1, [])

    def _start_run(self, snapshot: Snapshot, sent: Sequence[SentInput]) -> ControlRun:
        """Begin a run at that snapshot, with the input that the server was holding then."""
        self._run = ControlRun(self._rules, self._game, self._tick_rate, self._player, snapshot)
        self._run.whole_kinds = self._riding.kinds
        self._run_is_inherited = False
        self._inputs = InputQueue(self._rules.schema.input)
        self._base_number = self._applied_number
        self._queued_number = self._applied_number
        for number, _, codes in sent:
            if number <= self._applied_number:
                self._inputs.hold(codes)
        return self._run

    def _run_to(self, run: ControlRun, tick: int, sent: Sequence[SentInput]) -> list[TimedEvent]:
        """Step a run until it reaches `tick`. Return the events that it emits for this player.

        Inputs go through the same kind of queue as on the server. So one that has missed its tick is
        predicted to take effect late, just as it will there.
        """
        events: list[TimedEvent] = []
        # Even if no tick is due, since `sent` loses an input soon after the server has applied it.
        for number, input_tick, codes in sent:
            if number > self._queued_number:
                self._inputs.add(max(input_tick, run.tick + 1), codes)
                self._queued_number = number
        while run.tick < tick:
            next_tick = run.tick + 1
            taken = self._inputs.take(next_tick)
            unpredicted = run.step(taken, keep_before=next_tick == tick)
            if self.on_step:
                self.on_step(run, taken)
            self._placeholders.add(next_tick, unpredicted)
            if run.teleported:
                self._note_predicted_teleports(run)
            for event, to, _ in run.emitted:
                if to is None or self._player in to or subject_of(to):
                    events.append(TimedEvent(next_tick, event, in_control=True))
        return events

    def _note_predicted_teleports(self, run: ControlRun) -> None:
        """What has just teleported must land on the spot, and not glide there for an earlier error."""
        if run.tick > self._drawn_tick:
            for kind in self._riding.kinds:
                self._newly_teleported |= run.jumped_ids(kind)
        for kind, smoother in self._smoothers.items():
            ids = np.array(list(run.jumped_ids(kind)), np.int64)
            if len(ids):
                smoother.forget(ids)
                if kind in self._owner_changes:
                    self._owner_changes[kind].note_teleports(ids, np.full(len(ids), run.tick))

    def _correct(self, old_run: ControlRun, new_run: ControlRun, are_comparable: bool) -> None:
        """Give the smoothers the differences between two runs, and note the spawns whose ids changed."""
        anything_moved = False
        for kind, smoother in self._smoothers.items():
            old = old_run.predicted_rows(kind)
            new = new_run.predicted_rows(kind)
            if not smoother.has_errors and _are_alike(old, new):
                continue  # As usual, the prediction was right, so there is nothing to smooth or to match.
            # For each new row, the old row of the same entity: found by id, or else by matching spawns.
            old_row = positions(old["id"], new["id"])
            matches = match_spawns(kind, old, new, self._server_spawns)
            old_row[np.isin(old_row, matches.old_rows)] = NO_ROW
            old_row[matches.new_rows] = matches.old_rows
            self.renamed.update(matches.renamed(old, new))

            # An entity that has teleported, or may have, must jump and not glide.
            if not are_comparable or self._server_teleports is None:
                old_row[:] = NO_ROW
            else:
                teleported = self._server_teleports | old_run.teleported | new_run.teleported
                if teleported:
                    old_row[np.isin(new["id"], list(teleported))] = NO_ROW
            if smoother.correct(old, new, old_row):
                anything_moved = True
        if anything_moved:
            self.corrections += 1

    def _correct_riders(self, old_run: ControlRun, new_run: ControlRun, are_comparable: bool) -> None:
        if self._server_teleports is None:
            self._riding.forget()
            return
        self._newly_teleported |= (self._server_teleports | new_run.teleported) - old_run.teleported
        if are_comparable:
            self._riding.correct(old_run.all_rows, new_run.all_rows, self.renamed)

    # Saving, so that frames can be drawn again

    @property
    def has_just_reconciled(self) -> bool:
        """Whether the last frame began a new run. Only then can `save` and `checksum` be called."""
        return self._run_start is not None

    @property
    def held_frames(self) -> int:
        """What `save` gave will do only if the next frame leaves this as it was."""
        return sum(changes.held_frames for changes in self._owner_changes.values())

    def checksum(self) -> float:
        assert self._run is not None
        return self._run.checksum()

    def save(self) -> dict[str, Any]:
        """The run itself is not saved, but only what it takes to make it again."""
        assert self._run is not None
        assert self._run_start is not None
        schema = self._rules.schema
        return {
            "run": (self._applied_number, *self._run_start, self._run.tick),
            "events": self._events.save(schema),
            "placeholders": self._placeholders.save(schema.entities),
            "smoothers": [smoother.save() for smoother in self._smoothers.values()],
            "owners": [changes.save() for changes in self._owner_changes.values()],
            "riding": self._riding.save(),
        }

    def restore(
        self,
        plain: object,
        snapshot: Snapshot,
        sent: Sequence[SentInput],
        settings: Mapping[str, Any],
        furthest_tick: int,
    ) -> None:
        """Make a new predictor like one that was saved with that newest snapshot and those inputs."""
        saved = shapes.mapping(
            plain, "a prediction", "run", "events", "placeholders", "smoothers", "owners", "riding"
        )
        applied_number, sent_count, first_tick, last_tick = shapes.array(saved["run"], "a run", 4)
        self._applied_number = shapes.integer(applied_number, "the count of inputs")
        sent_first = list(sent)[: shapes.integer(sent_count, "the count of a run's inputs")]
        run = self._start_run(snapshot, sent_first)
        self._run_to(run, shapes.integer(first_tick, "a run's tick", most=furthest_tick), sent_first)
        self._run_to(run, shapes.integer(last_tick, "a run's tick", most=furthest_tick), sent)
        self.is_drawn = True

        schema = self._rules.schema
        self._events.restore(saved["events"], schema.for_clients)
        self._placeholders.restore(saved["placeholders"], schema.entities, settings)
        smoothers = shapes.array(saved["smoothers"], "the smoothers", len(self._smoothers))
        for smoother, part in zip(self._smoothers.values(), smoothers, strict=True):
            smoother.restore(part)
        owners = shapes.array(saved["owners"], "the changes of owner", len(self._owner_changes))
        for changes, part in zip(self._owner_changes.values(), owners, strict=True):
            changes.restore(part)
        self._riding.restore(saved["riding"])

    # Drawing

    def overlay(self, blended: RowsByKind, view_tick: int, view_fraction: float, scene: Scene) -> RowsByKind:
        """The rows to draw: the `blended` past of `view_tick`, with the prediction laid over it.

        A kind is put together only if the view asks for it. That may be frames later, through
        `Frame.previous`, so the functions here use nothing that later frames change.
        """
        assert self._run is not None
        run = self._run
        if self._riding.kinds:  # Riding asks for some kinds several times.
            blended = kept(blended)
        placeholders = self._placeholders.showing(view_tick)
        predicted = {}
        for kind, smoother in self._smoothers.items():
            ahead = smoother.apply(run.between(kind, self._fraction))
            predicted[kind] = run_on(kind, ahead, run.tick - view_tick)
        living_ids = {kind: run.living_ids(kind) for kind in self._owner_changes}

        def combine(kind: Kind) -> Rows:
            if kind._predicted == "all":
                return predicted[kind]
            rows = blended(kind)
            if kind in predicted:
                rows = with_own(rows, predicted[kind], self._player, living_ids[kind])
            if kind in placeholders:
                rows = in_id_order([rows, *placeholders[kind]])
            return rows

        rows = kept(combine)
        for kind, changes in self._owner_changes.items():
            rows = changes.smooth(rows, predicted[kind]["id"], view_tick)

        riding = self._riding
        if not riding.kinds:
            return rows
        ahead_ids = np.concatenate([NO_IDS, *(own["id"] for own in predicted.values())])
        picture = Picture(kept(rows), blended, riding.ahead(run, self._fraction), ahead_ids)
        lead_ticks = run.tick + self._fraction - view_tick - view_fraction
        teleported = scene.teleported(riding.kinds, riding.tick, view_tick)
        news = Changes(teleported, self._newly_teleported, self.renamed)
        return riding.draw(picture, view_tick, view_fraction, lead_ticks, news)
