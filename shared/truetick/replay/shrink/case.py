"""A saved world with what players do to it, and the test of whether that still fails in the same way."""

import traceback
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from truetick.errors import GameCrash, game_frames
from truetick.loading.rules import Rules
from truetick.packing import pack, unpack
from truetick.replay.condition import Condition
from truetick.replay.moment import Moment
from truetick.rules.game import SIGHT_HOOKS
from truetick.rules.setup import Setup
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation

# What went wrong: an expression came true, or the game raised.
Failure = Condition | GameCrash

FIRST_OFFSET = 1  # The offset of the first tick after the saved world.
_ACTION_FIELDS = tuple(name for name in TickRecord._fields if name != "tick")


class Action(NamedTuple):
    """One entry of a tick record, such as one join or one change of input. Each can be dropped by itself."""

    offset: int  # How many ticks after the saved world it happens.
    record_field: str  # The field of `TickRecord` that holds it, such as "joins" or "inputs".
    entry: Any  # As that field holds it.

    @property
    def player(self) -> int:
        if self.record_field == "leaves":
            return int(self.entry)
        return int(self.entry[0])


@dataclass(frozen=True)
class Case:
    """A short run that stands alone: a saved world, and what the players do in the ticks after it.

    Nobody holds an input in the saved world. What they held is among the first tick's actions, so that it can
    be dropped like any other.
    """

    saved: bytes
    start: int  # The tick of the saved world.
    present: tuple[int, ...]  # The players in the saved world.
    actions: tuple[Action, ...]  # In order of offset.
    ticks: int  # How many to run.

    @property
    def last_tick(self) -> int:
        return self.start + self.ticks

    @property
    def players(self) -> list[int]:
        """Everybody who takes part, whether present from the start or joining later."""
        joining = [action.player for action in self.actions if action.record_field == "joins"]
        return [*self.present, *joining]

    def records(self) -> Iterator[TickRecord]:
        """Put the actions together again, and yield a tick record for each tick."""
        fields_by_offset: dict[int, dict[str, tuple[Any, ...]]] = defaultdict(dict)
        for offset, name, entry in self.actions:
            fields = fields_by_offset[offset]
            fields[name] = (*fields.get(name, ()), entry)
        for offset in range(FIRST_OFFSET, self.ticks + 1):
            yield TickRecord(self.start + offset, **fields_by_offset.get(offset, {}))


def case_from(simulation: Simulation, records: list[TickRecord]) -> Case:
    """Make a case of the simulation as it stands, and the tick records that come next."""
    saved = simulation.save()
    neutral = simulation.schema.input._neutral
    actions = []
    for player, codes in saved["inputs"]:
        if codes != neutral:
            actions.append(Action(FIRST_OFFSET, "inputs", (player, codes)))
    for delay in saved["delays"]:
        actions.append(Action(FIRST_OFFSET, "delays", delay))
    saved["inputs"] = [(player, neutral) for player, _ in saved["inputs"]]
    saved["delays"] = []

    for offset, record in enumerate(records, start=FIRST_OFFSET):
        for name in _ACTION_FIELDS:
            for entry in getattr(record, name):
                actions.append(Action(offset, name, entry))
    present = tuple(simulation.state.players)
    return Case(pack(saved), simulation.tick, present, tuple(actions), len(records))


class CaseRunner:
    """Runs cases under today's rules, to see whether each shows the one failure that is being shrunk.

    Any other failure does not count. Otherwise shrinking could trade the user's bug for a different one.
    """

    def __init__(self, rules: Rules, setup: Setup, failure: Failure) -> None:
        self.rules = rules
        self.setup = setup
        self._failure = failure

    def restore(self, saved: bytes) -> Simulation:
        return Simulation.restore(self.rules, self.setup, unpack(saved))

    def ticks_to_fail(self, case: Case) -> int | None:
        """Return how many ticks the case takes to fail.

        Return None if it does not fail, fails in another way, or had failed before it began.
        """
        if isinstance(self._failure, Condition):
            return self._ticks_until_true(case, self._failure)
        return self._ticks_until_crash(case, self._failure)

    def _ticks_until_true(self, case: Case, condition: Condition) -> int | None:
        simulation = self.restore(case.saved)
        before = Moment._of(simulation, None)
        if condition.holds(before, before):
            return None
        for offset, record in enumerate(case.records(), start=FIRST_OFFSET):
            try:
                simulation.advance(record)
            except GameCrash:
                return None
            moment = Moment._of(simulation, record)
            if condition.holds(moment, before):
                return offset
            before = moment
        return None

    def _ticks_until_crash(self, case: Case, original: GameCrash) -> int | None:
        simulation = self.restore(case.saved)
        for offset, record in enumerate(case.records(), start=FIRST_OFFSET):
            try:
                simulation.advance(record)
                if original.where in SIGHT_HOOKS:  # A tick does not run these hooks by itself.
                    simulation.check_sight()
            except GameCrash as crash:
                if _signature(crash) == _signature(original):
                    return offset
                return None
        return None


def _signature(crash: GameCrash) -> tuple[object, ...]:
    """Return what two crashes share if they are the same bug: the type, the hook and the game's line."""
    frames = game_frames(traceback.extract_tb(crash.error.__traceback__))
    if not frames:  # The engine found the fault after the hook had returned.
        return type(crash.error), crash.where
    return type(crash.error), crash.where, frames[-1].filename, frames[-1].lineno
