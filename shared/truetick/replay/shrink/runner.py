"""Runs a case, to see whether it still fails in the same way."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple, Self

from truetick.errors import GameCrash
from truetick.loading.rules import Rules
from truetick.packing import unpack
from truetick.replay.condition import Condition, ExpressionError
from truetick.replay.moment import Moment
from truetick.replay.shrink.case import Case
from truetick.replay.shrink.failure import Failure, is_the_same_crash
from truetick.rules.game import SIGHT_HOOKS
from truetick.rules.setup import Setup
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation

# Returns the share of the allowed time that has been used. At 1, time is up.
TimeSpent = Callable[[], float]

_TICKS_PER_LOOK_AT_THE_TIME = 50


class TimeIsUp(Exception):
    """The time for shrinking ran out in the middle of a try."""


class Admission(NamedTuple):
    """What a server looks at between two ticks, to decide whether the game goes on and who may join it."""

    has_ended: bool
    is_open: bool
    players: Collection[int]
    players_max: int

    @classmethod
    def of(cls, simulation: Simulation) -> Self:
        state = simulation.state
        return cls(state.ended, state.open, state.players, simulation.rules.game.max_players)

    def allows(self, record: TickRecord) -> bool:
        """Whether a server could run this record next."""
        if self.has_ended:
            return False
        if not record.joins:
            return True
        staying = set(self.players) - set(record.leaves)
        return self.is_open and len(staying) + len(record.joins) <= self.players_max


class CaseRunner:
    """Runs cases under today's rules, to see whether each shows the one failure that is being shrunk.

    Any other failure does not count. Otherwise shrinking could trade the user's bug for a different one. Nor
    does a case count that no server would play, such as one with too many players, since no fix is meant to
    make that pass.
    """

    def __init__(
        self, rules: Rules, setup: Setup, failure: Failure, time_spent: TimeSpent, *, only_playable: bool
    ) -> None:
        """`only_playable` is False if the recording itself has a tick that `Admission` does not allow."""
        self.rules = rules
        self.setup = setup
        self._failure = failure
        self._time_spent = time_spent
        self._only_playable = only_playable

    def ticks_to_fail(self, case: Case) -> int | None:
        """Return how many ticks the case takes to fail. Raises `TimeIsUp`.

        Return None if it does not fail, fails in another way, or had failed before it began.
        """
        simulation = starting_world(case, self.rules, self.setup)
        records = self._records(case, simulation)
        if isinstance(self._failure, GameCrash):
            has_failed = _crashes(simulation, records, self._failure)
        else:
            has_failed = _comes_true(simulation, records, self._failure)
        if not has_failed:
            return None
        return simulation.tick - case.start

    def _records(self, case: Case, simulation: Simulation) -> Iterator[TickRecord]:
        """Yield the case's records for that simulation to run, for as long as a server would run them."""
        for done, record in enumerate(case.records()):
            if done % _TICKS_PER_LOOK_AT_THE_TIME == 0 and self._time_spent() >= 1:
                raise TimeIsUp
            if self._only_playable and not Admission.of(simulation).allows(record):
                return
            yield record


def starting_world(case: Case, rules: Rules, setup: Setup) -> Simulation:
    return Simulation.restore(rules, setup, unpack(case.saved))


def _comes_true(simulation: Simulation, records: Iterator[TickRecord], condition: Condition) -> bool:
    try:
        before = Moment._of(simulation, None)
        if condition.holds(before, before):
            return False
        for record in records:
            simulation.advance(record)
            moment = Moment._of(simulation, record)
            if condition.holds(moment, before):
                return True
            before = moment
    except (GameCrash, ExpressionError):  # The test of this case would fail, but for another reason.
        return False
    return False


def _crashes(simulation: Simulation, records: Iterator[TickRecord], original: GameCrash) -> bool:
    try:
        for record in records:
            simulation.advance(record)
            if original.where in SIGHT_HOOKS:  # A tick does not run these hooks by itself.
                simulation.check_sight()
    except GameCrash as crash:
        return is_the_same_crash(crash, original)
    return False
