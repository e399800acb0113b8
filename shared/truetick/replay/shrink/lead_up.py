"""Runs a recording up to its failure, and makes a case of all that led there."""

import enum
from dataclasses import dataclass, field, replace

from truetick.errors import GameCrash, TruetickError
from truetick.recording.format import PREAMBLE
from truetick.recording.rerun import rerun
from truetick.recording.summary import Summary
from truetick.replay.condition import Condition
from truetick.replay.moment import Moment
from truetick.replay.recording import Recording
from truetick.replay.shrink.case import Action, Case, actions_of, case_from
from truetick.replay.shrink.failure import Failure
from truetick.replay.shrink.runner import Admission
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation

ACTIONS_MAX = 1_000_000  # Inputs, commands and the like. Over: the earlier half is forgotten.


class LateStart(enum.Enum):
    """Why a case starts from a saved world, and not from a new game. Each value follows "because"."""

    CHOSEN = "--from asked for that"
    LATER_PART = "the recording begins there"
    DAMAGE = "the ticks before it are lost to damage"
    TOO_LONG = "the recording has too many inputs to keep them all"


@dataclass
class _Span:
    """A world that a case could start from, and the actions since, with offsets that count from tick 0."""

    opening: Case
    late_start: LateStart
    actions: list[Action] = field(default_factory=list)


class LeadUp:
    """The run that leads to a failure under today's rules. Making one runs the recording that far.

    Its `case` starts as early as it can, because the cause of a failure may lie anywhere before it. If the
    user chose a `first` tick, it starts there. A starting world is always cold, which means that nothing is
    in `world.cached`, so that running on from it gives the same ticks again.
    """

    def __init__(self, recording: Recording, condition: Condition | None, first: int | None) -> None:
        """The failure is that `condition` comes true, or with no condition that the game raises."""
        self._recording = recording
        self._first = first
        self._spans: list[_Span] = []  # At most two, so that forgetting the earlier leaves the later.
        self._admission: Admission | None = None
        self.failed_tick = 0  # While it runs, this is the last tick that has begun.
        self.is_playable = True  # Whether a server would have run every tick under today's rules.

        failure = self._run(condition)
        if failure is None:
            if condition is None:
                advice = "it does not raise. Say what is wrong with --find"
            else:
                condition.check_ever_evaluated()
                advice = "the expression never holds"
            raise TruetickError(f"there is nothing to shrink in {recording.path}: {advice}")
        if not self._spans or self.failed_tick <= max(self._spans[0].opening.start, first or 0):
            raise TruetickError(
                f"{recording.path} has failed already on the first tick, so there is nothing to shrink"
            )
        self.failure = failure
        self.late_start = self._spans[0].late_start  # It applies only if the case starts after tick 0.
        self.case = self._whole_case()

    def _whole_case(self) -> Case:
        opening = self._spans[0].opening
        actions = list(opening.actions)
        for span in self._spans:
            actions += [action._replace(offset=action.offset - opening.start) for action in span.actions]
        self._spans.clear()
        return replace(opening, actions=tuple(actions), ticks=self.failed_tick - opening.start)

    def _run(self, condition: Condition | None) -> Failure | None:
        """Run until the failure, and return it. Return None if the recording ends first."""
        recording = self._recording
        start = PREAMBLE.size
        if self._first is not None:
            _, start = recording._reader.cold_keyframe_before(self._first)
        before = None
        begun: list[TickRecord] = []
        try:
            for step in rerun(recording._reader, recording._rules, Summary(), start, begun):
                simulation = step.simulation
                if recording._progress:
                    recording._progress(simulation.tick)
                if step.record is None:
                    self._begin_again(simulation)
                else:
                    self._add_record(step.record)
                    self._open_span_if_due(simulation)
                self._admission = Admission.of(simulation)
                if condition is not None and simulation.tick >= (self._first or 0):
                    moment = Moment._of(simulation, step.record)
                    if condition.holds(moment, before or moment):
                        return condition
                    before = moment
        except GameCrash as crash:
            if condition is not None:
                raise
            if begun:
                self._add_record(begun[0])  # The record of the tick that raised.
            return crash
        return None

    def _begin_again(self, simulation: Simulation) -> None:
        """The run has begun at a keyframe, as it does at first and after damage."""
        if simulation.tick == self._recording.first_tick:
            reason = LateStart.LATER_PART
        elif simulation.tick <= (self._first or 0):
            reason = LateStart.CHOSEN
        else:
            reason = LateStart.DAMAGE
        self._spans = [_Span(case_from(simulation), reason)]
        self.failed_tick = simulation.tick

    def _add_record(self, record: TickRecord) -> None:
        self._spans[-1].actions.extend(actions_of(record))
        self.failed_tick = record.tick
        if self._admission is not None and not self._admission.allows(record):
            self.is_playable = False

    def _open_span_if_due(self, simulation: Simulation) -> None:
        if not simulation.cache.is_cold:
            return
        if simulation.tick <= (self._first or 0):
            self._spans = [_Span(case_from(simulation), LateStart.CHOSEN)]
        elif len(self._spans[-1].actions) > ACTIONS_MAX // 2:
            self._spans = [self._spans[-1], _Span(case_from(simulation), LateStart.TOO_LONG)]
