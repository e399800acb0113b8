"""Makes a failing case smaller, by trying simpler ones and keeping each that still fails.

This is delta debugging. Each pass proposes one sort of simplification, large steps before small ones, and the
passes repeat until a whole round of them gains nothing.

No pass changes the starting world. A later one would make a shorter case, but the bug may have spoilt it
already, and then no fix could make the test pass. To save time, the passes move the actions forward instead.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import replace
from typing import Any

from truetick.replay.shrink.case import FIRST_OFFSET, Action, Case, tidied, without_ticks
from truetick.replay.shrink.runner import CaseRunner
from truetick.rules.schema import Schema
from truetick.rules.setup import Setup
from truetick.simulation.stored_values import loads_for
from truetick.world.ref_field import Ref

_SPAWNS_PER_ACTION_MAX = 4  # Over: an action that a later command's Ref counts on is not dropped.


class Reducer:
    """Holds the smallest `case` so far, which always fails in the original way.

    Each pass is a generator of candidates. One is tried before the next is asked for, so `self.case` may have
    got smaller at any `yield`, and a pass must read it afresh after each. Any try may raise `TimeIsUp`.
    """

    def __init__(self, runner: CaseRunner, case: Case) -> None:
        self._runner = runner
        self._neutral = runner.rules.schema.input._neutral
        self.case = tidied(case, self._neutral)

    def try_endings(self, whole: Case) -> None:
        """Keep the shortest ending of `whole` that fails by itself, if one does.

        Most causes are recent, and a short try is cheap. So this tries the last tick alone, and then
        about twice as many each time.
        """
        for kept in reversed(list(_halves(whole.ticks))):
            ending = without_ticks(whole, FIRST_OFFSET, whole.ticks - kept)
            if self._keep_if_it_fails(_with_time_to_spare(ending, whole.ticks)):
                return

    def run(self) -> None:
        """Shrink `case` as far as it will go."""
        passes = [
            self._far_fewer_ticks,
            self._fewer_players,
            self._unused_inputs,
            self._idle_players,
            self._fewer_ticks_and_actions,
            self._cleared_refs,
            self._fewer_spawns,
            self._shorter_waits,
            self._neutral_inputs,
            self._default_loads,
        ]
        before_the_round = None
        while self.case != before_the_round:
            before_the_round = self.case
            self.try_endings(self.case)
            for candidates in passes:
                for candidate in candidates():
                    self._keep_if_it_fails(candidate)

    def _keep_if_it_fails(self, candidate: Case) -> bool:
        candidate = tidied(candidate, self._neutral)
        if candidate == self.case:
            return False
        ticks = self._runner.ticks_to_fail(candidate)
        if ticks is None:
            return False
        # It may have failed sooner, and then the rest is not needed.
        self.case = tidied(replace(candidate, ticks=ticks), self._neutral)
        return True

    def _with_actions(self, actions: Iterable[Action]) -> Case:
        return replace(self.case, actions=tuple(actions))

    def _far_fewer_ticks(self) -> Iterator[Case]:
        """This comes first, because every later try costs less for each tick that has gone."""
        yield from self._fewer_ticks(pieces=2)
        yield from self._fewer_ticks(pieces=4)

    def _fewer_players(self) -> Iterator[Case]:
        """Have some players never join. Those who are in the starting world have to stay."""
        for size in _halves(len(self.case.joining)):
            for stretch in _stretches(lambda: self.case.joining, size):
                dropped = set(self.case.joining[stretch])
                yield self._with_actions(one for one in self.case.actions if one.player not in dropped)

    def _unused_inputs(self) -> Iterator[Case]:
        """Have nobody ever touch one axis or button. A mouse alone can make most of a recording's actions."""
        for field_place in range(len(self._neutral)):
            yield self._with_actions(self._let_go(action, field_place) for action in self.case.actions)

    def _idle_players(self) -> Iterator[Case]:
        """Have one player at a time hold no input at all."""
        for player in self.case.players:
            actions = self.case.actions
            yield self._with_actions(
                one for one in actions if one.player != player or one.record_field != "inputs"
            )

    def _fewer_ticks_and_actions(self) -> Iterator[Case]:
        """Drop each half of the ticks and of the actions, then each quarter of both, and so on."""
        pieces = 1
        while True:
            if pieces > 1:
                yield from self._fewer_ticks(pieces)
            size = _piece_size(len(self._droppable_places()), pieces)
            for stretch in _stretches(self._droppable_places, size):
                dropped = set(self._droppable_places()[stretch])
                actions = enumerate(self.case.actions)
                yield self._with_actions(action for place, action in actions if place not in dropped)
            if size == 1:
                return
            pieces *= 2

    def _fewer_ticks(self, pieces: int) -> Iterator[Case]:
        size = _piece_size(self.case.ticks, pieces)
        for stretch in _stretches(lambda: range(self.case.ticks - 1), size):  # The last tick is the failure.
            case = self.case
            count = min(size, case.ticks - 1 - stretch.start)
            shorter = without_ticks(case, FIRST_OFFSET + stretch.start, count)
            yield _with_time_to_spare(shorter, case.ticks)

    def _droppable_places(self) -> list[int]:
        """The places of all the actions but the joins, since a join takes all that its player does."""
        return [place for place, action in enumerate(self.case.actions) if action.record_field != "joins"]

    def _cleared_refs(self) -> Iterator[Case]:
        """Have one Ref of one command at a time name nothing. So any that is left leads to an entity."""
        for place, value_place in self._refs():
            actions = list(self.case.actions)
            if (place, value_place) in self._refs():
                actions[place] = _with_id(actions[place], value_place, 0)
                yield self._with_actions(actions)

    def _fewer_spawns(self) -> Iterator[Case]:
        """Drop one action at a time, and lower the ids in later commands in case it had spawned something."""
        for dropped in reversed(range(len(self.case.actions))):
            for spawns in range(1, _SPAWNS_PER_ACTION_MAX + 1):
                later_refs = [(place, value_place) for place, value_place in self._refs() if place > dropped]
                if not later_refs:
                    break
                actions = list(self.case.actions)
                for place, value_place in later_refs:
                    _player, _number, _command_type, values = actions[place].entry
                    lowered = max(0, values[value_place] - spawns)
                    actions[place] = _with_id(actions[place], value_place, lowered)
                del actions[dropped]
                yield self._with_actions(actions)

    def _refs(self) -> list[tuple[int, int]]:
        """For each Ref that is set in a command, the action's place and the Ref's place among its values."""
        commands = self._runner.rules.schema.commands
        refs = []
        for place, action in enumerate(self.case.actions):
            if action.record_field == "commands":
                _player, _number, command_type, values = action.entry
                for value_place, field in enumerate(commands[command_type]._fields.values()):
                    if isinstance(field, Ref) and values[value_place]:
                        refs.append((place, value_place))
        return refs

    def _shorter_waits(self) -> Iterator[Case]:
        """Shorten the wait before each action, by bringing it and all the later ones forward."""
        for place in range(len(self.case.actions)):
            for ticks in _halves(self._wait_ticks(place)):
                case = self.case
                if ticks <= self._wait_ticks(place):
                    sooner = [one._replace(offset=one.offset - ticks) for one in case.actions[place:]]
                    # It is a gain only if the failure comes sooner too, so allow it one tick less.
                    yield replace(case, actions=(*case.actions[:place], *sooner), ticks=case.ticks - 1)

    def _wait_ticks(self, place: int) -> int:
        """Return how much sooner the action at that place could come without overtaking the one before it."""
        actions = self.case.actions
        if place >= len(actions):
            return 0
        if place == 0:
            return actions[place].offset - FIRST_OFFSET
        return actions[place].offset - actions[place - 1].offset

    def _neutral_inputs(self) -> Iterator[Case]:
        """Let go of one axis or button of one input at a time."""
        for place in range(len(self.case.actions)):
            for field_place in range(len(self._neutral)):
                actions = list(self.case.actions)
                if place >= len(actions):
                    return
                actions[place] = self._let_go(actions[place], field_place)
                yield self._with_actions(actions)

    def _let_go(self, action: Action, field_place: int) -> Action:
        """Return the action with that field at rest, if it is an input."""
        if action.record_field != "inputs":
            return action
        player, codes = action.entry
        simpler = list(codes)
        simpler[field_place] = self._neutral[field_place]
        return action._replace(entry=(player, tuple(simpler)))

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
                    yield self._with_actions(actions)


def default_loads(schema: Schema, setup: Setup) -> dict[int, tuple[Any, ...]]:
    """Return the values that a new player is loaded with, by the index of each saved kind."""
    return {kind_index: values for _, kind_index, values in loads_for(schema, setup.settings, 0, {})}


def _with_id(command: Action, value_place: int, entity_id: int) -> Action:
    player, number, command_type, values = command.entry
    changed = list(values)
    changed[value_place] = entity_id
    return command._replace(entry=(player, number, command_type, tuple(changed)))


def _with_time_to_spare(shorter: Case, ticks_before: int) -> Case:
    """Let a case that has had ticks cut out run up to twice as long, as long as that is still a gain.

    The failure may now come later after the actions, as when it waits for the next full second.
    """
    ticks = min(2 * shorter.ticks, ticks_before - 1)
    return replace(shorter, ticks=max(shorter.ticks, ticks))


def _piece_size(total: int, pieces: int) -> int:
    return max(1, math.ceil(total / pieces))


def _halves(size: int) -> Iterator[int]:
    """Yield the size, then half of it rounded up, and so on down to 1."""
    while size > 1:
        yield size
        size = (size + 1) // 2
    if size == 1:
        yield size


def _stretches(current_items: Callable[[], Sized], size: int) -> Iterator[slice]:
    """Yield each stretch of that size to drop from a list.

    The list gets shorter whenever a stretch really is dropped, so it is fetched again each time.
    """
    start = 0
    while start < len(current_items()):
        length_before = len(current_items())
        yield slice(start, start + size)
        # If the stretch was dropped, the next one has moved up into its place.
        if len(current_items()) == length_before:
            start += size
