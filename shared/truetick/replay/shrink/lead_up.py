"""Runs a recording up to its failure, and keeps enough to start again from any tick shortly before it."""

from collections import deque
from itertools import islice
from typing import NamedTuple

from truetick.errors import GameCrash, TruetickError
from truetick.packing import pack
from truetick.recording.format import PREAMBLE
from truetick.recording.rerun import rerun
from truetick.recording.summary import Summary
from truetick.replay.condition import Condition
from truetick.replay.moment import Moment
from truetick.replay.recording import Recording
from truetick.replay.shrink.case import Case, CaseRunner, Failure, case_from
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation

LOOK_BACK_SECONDS = 120  # Of game time before the failure, unless a start is given.
LEAD_UP_BYTES_MAX = 2**28  # Of saved worlds. Over: the look back is shorter.
_SAVE_INTERVAL_SECONDS = 3
_SAVES_MIN = 2  # The latest save may be just before the failure, so the one before it is always kept too.


class _SavedWorld(NamedTuple):
    """The world after one tick, packed."""

    tick: int
    packed: bytes


class LeadUp:
    """The ticks that lead to a failure under today's rules. Making one runs the recording that far.

    It holds a saved world for every few seconds, and every tick record from the earliest of those to the
    failure. The recording's own keyframes would not do, since the rules may have changed. A world is saved
    only while it is cold, so that running on from it gives the same ticks again. If the user chose a `first`
    tick, the only save is the one that leads to that.
    """

    def __init__(self, recording: Recording, condition: Condition | None, first: int | None) -> None:
        """The failure is that `condition` comes true, or with no condition that the game raises."""
        self._recording = recording
        self._first = first
        self.has_cached = False  # Whether `world.cached` held something after any tick.
        self._look_back_ticks = LOOK_BACK_SECONDS * recording.tick_rate
        self._saves: deque[_SavedWorld] = deque()
        self._saved_bytes = 0
        self._records: deque[TickRecord] = deque()  # From just after the first save.

        failure = self._run(condition)
        if failure is None:
            if condition is None:
                advice = "it does not raise. Say what is wrong with --find"
            else:
                condition.check_ever_evaluated()
                advice = "the expression never holds"
            raise TruetickError(f"there is nothing to shrink in {recording.path}: {advice}")
        if not self._records or self._records[-1].tick <= (first or 0):
            raise TruetickError(
                f"{recording.path} has failed already on the first tick, so there is nothing to shrink"
            )
        self.failure = failure
        self.earliest_tick = max(self._saves[0].tick, first or 0)  # The earliest that a case can start from.
        self.failed_tick = self._records[-1].tick

    def case_at(self, runner: CaseRunner, start: int) -> Case:
        """Return the case that starts from the world after that tick, and runs to the failure."""
        save = self._save_before(start)
        simulation = runner.restore(save.packed)
        records = islice(self._records, save.tick - self._saves[0].tick, None)
        for record in islice(records, start - save.tick):
            simulation.advance(record)
        return case_from(simulation, list(records))

    def cold_tick_before(self, tick: int) -> int:
        """Return the last tick up to that one after which nothing is known to be cached."""
        return self._save_before(tick).tick

    def _save_before(self, tick: int) -> _SavedWorld:
        return next(save for save in reversed(self._saves) if save.tick <= tick)

    def _run(self, condition: Condition | None) -> Failure | None:
        """Run until the failure, and return it. Return None if the recording ends first."""
        recording = self._recording
        start = self._start_offset(condition)
        before = None
        begun: list[TickRecord] = []
        try:
            for step in rerun(recording._reader, recording._rules, Summary(), start, begun):
                simulation = step.simulation
                if recording._progress:
                    recording._progress(simulation.tick)
                if step.record is None:  # The run has begun again at a keyframe, as it does after damage.
                    self._forget()
                elif self._saves:
                    self._records.append(step.record)
                if condition is not None and simulation.tick >= (self._first or 0):
                    moment = Moment._of(simulation, step.record)
                    if condition.holds(moment, before or moment):
                        return condition
                    before = moment
                if not simulation.cache.is_cold:
                    self.has_cached = True
                elif self._is_time_to_save(simulation.tick):
                    self._save(simulation)
        except GameCrash as crash:
            if condition is not None:
                raise
            if self._saves:
                self._records.extend(begun)  # The record of the tick that raised.
            return crash
        return None

    def _start_offset(self, condition: Condition | None) -> int:
        """Return where in the file to begin. That is the start, unless the failure is known to be later."""
        recording = self._recording
        if self._first is not None:
            tick = self._first
        elif condition is None and recording._tail.aborted_tick and recording._same_rules:
            tick = recording.last_tick - self._look_back_ticks
        else:
            return PREAMBLE.size
        _, offset = recording._reader.cold_keyframe_before(tick)
        return offset

    def _forget(self) -> None:
        self._saves.clear()
        self._saved_bytes = 0
        self._records.clear()

    def _is_time_to_save(self, tick: int) -> bool:
        if not self._saves:
            return True
        return self._first is None and tick % (_SAVE_INTERVAL_SECONDS * self._recording.tick_rate) == 0

    def _save(self, simulation: Simulation) -> None:
        """Save the world, and drop the saves and records that are now too old or too many."""
        saves = self._saves
        packed = pack(simulation.save())
        saves.append(_SavedWorld(simulation.tick, packed))
        self._saved_bytes += len(packed)
        while len(saves) > _SAVES_MIN:
            oldest_is_needed = saves[1].tick > simulation.tick - self._look_back_ticks
            if oldest_is_needed and self._saved_bytes <= LEAD_UP_BYTES_MAX:
                break
            self._saved_bytes -= len(saves.popleft().packed)
        while self._records and self._records[0].tick <= saves[0].tick:
            self._records.popleft()
