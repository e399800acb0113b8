"""Makes a failing case smaller, by trying simpler ones and keeping each that still fails.

This is delta debugging. Each pass proposes one sort of simplification, large steps before small ones, and the
passes repeat until a whole round of them gains nothing.
"""

from collections.abc import Callable, Iterator, Sized
from dataclasses import replace
from typing import Any

from truetick.errors import GameCrash
from truetick.replay.shrink.case import FIRST_OFFSET, Action, Case, CaseRunner, case_from
from truetick.rules.schema import Schema
from truetick.rules.setup import Setup
from truetick.simulation.stored_values import loads_for

# Returns the share of the allowed time that has been used. At 1, time is up.
TimeSpent = Callable[[], float]


class Reducer:
    """Holds the smallest `case` so far, which always fails in the original way.

    Each pass is a generator of candidates. `run` tries one before it asks for the next, so `self.case` may
    have got smaller at any `yield`, and a pass must read it afresh after each.
    """

    def __init__(self, runner: CaseRunner, case: Case, time_spent: TimeSpent) -> None:
        self.case = case
        self._runner = runner
        self._time_spent = time_spent

    def run(self, *, keep_start: bool) -> bool:
        """Shrink `case`. Return True if it got as far as it can, and False if time ran out."""
        passes = [
            self._fewer_players,
            self._fewer_actions,
            self._later_start,
            self._shorter_waits,
            self._neutral_inputs,
            self._default_loads,
        ]
        if keep_start:
            passes.remove(self._later_start)
        before_the_round = None
        while self.case != before_the_round:
            before_the_round = self.case
            for candidates in passes:
                for candidate in candidates():
                    if self._time_spent() >= 1:
                        return False
                    self._keep_if_it_fails(candidate)
        return True

    def _keep_if_it_fails(self, candidate: Case) -> None:
        ticks = self._runner.ticks_to_fail(candidate)
        if ticks is not None:  # It may have failed sooner, and then the rest is not needed.
            actions = tuple(action for action in candidate.actions if action.offset <= ticks)
            self.case = replace(candidate, actions=actions, ticks=ticks)

    def _fewer_players(self) -> Iterator[Case]:
        """Take some players out of the saved world, and drop all that they do."""
        for stretch in _stretches(lambda: self.case.players):
            case = self.case
            dropped = set(case.players[stretch])
            simulation = self._runner.restore(case.saved)
            try:
                for player in sorted(dropped & set(case.present)):
                    simulation.remove(player)
            except GameCrash:  # The game's `leave` raised, so these players have to stay.
                continue
            actions = tuple(action for action in case.actions if action.player not in dropped)
            yield replace(case_from(simulation, []), actions=actions, ticks=case.ticks)

    def _fewer_actions(self) -> Iterator[Case]:
        for stretch in _stretches(lambda: self.case.actions):
            actions = self.case.actions
            yield replace(self.case, actions=actions[: stretch.start] + actions[stretch.stop :])

    def _later_start(self) -> Iterator[Case]:
        """Let the world run on untouched for a while, and start from there."""
        for skipped in _halves(self.case.ticks - 1):
            case = self.case
            if skipped >= case.ticks:
                continue
            simulation = self._runner.restore(case.saved)
            try:
                for record in replace(case, actions=(), ticks=skipped).records():
                    simulation.advance(record)
            except GameCrash:
                continue
            later = replace(case_from(simulation, []), ticks=case.ticks - skipped)
            # First try the actions on the same ticks of the game as before.
            yield replace(later, actions=_brought_forward(case.actions, 0, skipped))
            if self.case is case:  # That did not fail, so try them as long after the start as before.
                yield replace(later, actions=case.actions)

    def _shorter_waits(self) -> Iterator[Case]:
        """Shorten the wait before each action, by bringing it and all the later ones forward."""
        for place in range(len(self.case.actions)):
            actions = self.case.actions
            if place >= len(actions):
                return
            wait_ticks = actions[place].offset - _earliest_offset(actions, place)
            for ticks in _halves(wait_ticks):
                case = self.case
                if place < len(case.actions) and ticks < case.ticks:
                    # It is a gain only if the failure comes sooner too, so allow it one tick less.
                    sooner = _brought_forward(case.actions, place, ticks)
                    yield replace(case, actions=sooner, ticks=case.ticks - 1)

    def _neutral_inputs(self) -> Iterator[Case]:
        """Let go of one axis or button of one input at a time."""
        neutral = self._runner.rules.schema.input._neutral
        for place in range(len(self.case.actions)):
            for field_place, neutral_code in enumerate(neutral):
                actions = list(self.case.actions)
                if place >= len(actions) or actions[place].record_field != "inputs":
                    break
                player, codes = actions[place].entry
                if codes[field_place] != neutral_code:
                    simpler = list(codes)
                    simpler[field_place] = neutral_code
                    actions[place] = actions[place]._replace(entry=(player, tuple(simpler)))
                    yield replace(self.case, actions=tuple(actions))

    def _default_loads(self) -> Iterator[Case]:
        """Put one field of one load back to its default at a time."""
        defaults = default_loads(self._runner.rules.schema, self._runner.setup)
        for place in range(len(self.case.actions)):
            for field_place in range(max(map(len, defaults.values()), default=0)):
                actions = list(self.case.actions)
                if place >= len(actions) or actions[place].record_field != "loads":
                    break
                player, kind_index, values = actions[place].entry
                if field_place < len(values) and values[field_place] != defaults[kind_index][field_place]:
                    simpler = list(values)
                    simpler[field_place] = defaults[kind_index][field_place]
                    actions[place] = actions[place]._replace(entry=(player, kind_index, tuple(simpler)))
                    yield replace(self.case, actions=tuple(actions))


def default_loads(schema: Schema, setup: Setup) -> dict[int, tuple[Any, ...]]:
    """Return the values that a new player is loaded with, by the index of each saved kind."""
    return {kind_index: values for _, kind_index, values in loads_for(schema, setup.settings, 0, {})}


def _earliest_offset(actions: tuple[Action, ...], place: int) -> int:
    """Return how early the action at that place could come without overtaking the one before it."""
    if place == 0:
        return FIRST_OFFSET
    return actions[place - 1].offset


def _brought_forward(actions: tuple[Action, ...], place: int, ticks: int) -> tuple[Action, ...]:
    """Return the actions with those from `place` on coming that much sooner, though still in order."""
    earliest = _earliest_offset(actions, place)
    moved = [action._replace(offset=max(earliest, action.offset - ticks)) for action in actions[place:]]
    return (*actions[:place], *moved)


def _halves(size: int) -> Iterator[int]:
    """Yield the size, then half of it rounded up, and so on down to 1."""
    while size > 1:
        yield size
        size = (size + 1) // 2
    if size == 1:
        yield size


def _stretches(current_items: Callable[[], Sized]) -> Iterator[slice]:
    """Yield stretches to drop from a list: all of it, then each half, then each quarter, and so on.

    The list gets shorter whenever a stretch really is dropped, so it is fetched again each time.
    """
    for size in _halves(len(current_items())):
        start = 0
        while start < len(current_items()):
            length_before = len(current_items())
            yield slice(start, start + size)
            # If the stretch was dropped, the next one has moved up into its place.
            if len(current_items()) == length_before:
                start += size
