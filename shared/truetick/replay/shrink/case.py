"""A starting world with what players do to it, and the ways to take things out of that. No tick runs here."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from truetick.packing import pack
from truetick.rules.inputs import Codes
from truetick.simulation.record import SERVER, TickRecord
from truetick.simulation.simulation import Simulation

FIRST_OFFSET = 1  # The offset of the first tick after the starting world.
# The fields of `TickRecord`, in the order in which they take effect within a tick.
_ACTION_FIELDS = ("leaves", "links", "joins", "loads", "inputs", "delays", "commands")
# Each of these sets something that holds until the player's next one of the same field.
_HELD_FIELDS = ("inputs", "delays", "links")


class Action(NamedTuple):
    """One entry of a tick record, such as one join or one change of input. Each can be dropped by itself."""

    offset: int  # How many ticks after the starting world it happens.
    record_field: str  # The field of `TickRecord` that holds it, such as "joins" or "inputs".
    entry: Any  # As that field holds it.

    @property
    def player(self) -> int:
        if self.record_field == "leaves":
            return int(self.entry)
        return int(self.entry[0])


@dataclass(frozen=True)
class Case:
    """A run that stands alone: a starting world, and what the players do in the ticks after it.

    Nobody holds an input in the starting world. What they held is among the first tick's actions, so that it
    can be dropped like any other.
    """

    saved: bytes  # The starting world, packed.
    start: int  # Its tick. At 0 it is a new game, which a test makes again with the `start` hook.
    present: tuple[int, ...]  # The players in it.
    actions: tuple[Action, ...]  # In order of offset.
    ticks: int  # How many to run.

    @property
    def last_tick(self) -> int:
        return self.start + self.ticks

    @property
    def joining(self) -> list[int]:
        return [action.player for action in self.actions if action.record_field == "joins"]

    @property
    def players(self) -> list[int]:
        """Everybody who takes part, whether present from the start or joining later."""
        return [*self.present, *self.joining]

    def records(self) -> Iterator[TickRecord]:
        """Put the actions together again, and yield a tick record for each tick."""
        place = 0
        for offset in range(FIRST_OFFSET, self.ticks + 1):
            fields: dict[str, tuple[Any, ...]] = defaultdict(tuple)
            while place < len(self.actions) and self.actions[place].offset == offset:
                action = self.actions[place]
                fields[action.record_field] += (action.entry,)
                place += 1
            yield TickRecord(self.start + offset, **fields)


def case_from(simulation: Simulation) -> Case:
    """Make a case of no ticks, which starts from the simulation as it stands."""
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
    return Case(pack(saved), simulation.tick, tuple(simulation.state.players), tuple(actions), 0)


def actions_of(record: TickRecord) -> Iterator[Action]:
    """Yield what is in a tick record, with offsets that count from tick 0."""
    for name in _ACTION_FIELDS:
        for entry in getattr(record, name):
            yield Action(record.tick, name, entry)


def without_ticks(case: Case, first: int, count: int) -> Case:
    """Cut out that many ticks from the offset `first` on, so that all the later ones come sooner.

    The commands in those ticks go. The other actions move to the tick after the cut, so the same players are
    there as before, and hold the same inputs.
    """
    stop = first + count
    joined = {action.player for action in _between(case, first, stop, "joins")}
    left = {action.player for action in _between(case, first, stop + 1, "leaves")}
    passed_through = joined & left
    actions = []
    for action in case.actions:
        if action.offset < first:
            actions.append(action)
        elif action.player in passed_through:
            continue
        elif action.offset >= stop:
            actions.append(action._replace(offset=action.offset - count))
        elif action.record_field != "commands":
            actions.append(action._replace(offset=first))
    return replace(case, actions=tuple(actions), ticks=case.ticks - count)


def _between(case: Case, first: int, stop: int, record_field: str) -> Iterator[Action]:
    for action in case.actions:
        if action.record_field == record_field and first <= action.offset < stop:
            yield action


def tidied(case: Case, neutral: Codes) -> Case:
    """Return the same run, without the actions that have no effect. `neutral` is the input at rest.

    Those are the actions of players who are not there, those that come after the last tick, and those that
    set an input to what it is already.
    """
    in_time = [action for action in case.actions if action.offset <= case.ticks]
    in_time.sort(key=lambda action: (action.offset, _ACTION_FIELDS.index(action.record_field)))
    playing = {SERVER, *case.present}
    held_inputs: dict[int, Codes] = {}
    actions = []
    for action in _without_replaced(in_time):
        player = action.player
        if action.record_field == "joins":
            playing.add(player)
        elif player not in playing:
            continue
        elif action.record_field == "leaves":
            playing.remove(player)
        elif action.record_field == "inputs":
            _player, codes = action.entry
            if codes == held_inputs.get(player, neutral):
                continue
            held_inputs[player] = codes
        actions.append(action)
    return replace(case, actions=tuple(actions))


def _without_replaced(actions: Iterable[Action]) -> Iterable[Action]:
    """Where one tick sets the same thing twice, such as one player's input, keep only the last."""
    kept: dict[object, Action] = {}
    for place, action in enumerate(actions):
        if action.record_field in _HELD_FIELDS:
            kept[action.offset, action.record_field, action.player] = action
        else:
            kept[place] = action
    return kept.values()
