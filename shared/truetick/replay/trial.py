"""For `shrink`: a saved world with what players do to it, and whether that still fails in the same way."""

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


class Act(NamedTuple):
    """One entry of a tick record."""

    offset: int  # From 1, the first tick after the saved world.
    part: str
    entry: Any

    @property
    def player(self) -> int:
        return int(self.entry if self.part == "leaves" else self.entry[0])


@dataclass(frozen=True)
class Case:
    saved: bytes  # Nobody holds an input in it: what they held is among the acts.
    start: int
    present: tuple[int, ...]  # The players in it.
    acts: tuple[Act, ...]
    ticks: int

    @property
    def players(self) -> list[int]:
        return [*self.present, *(act.player for act in self.acts if act.part == "joins")]

    def records(self) -> Iterator[TickRecord]:
        parts: dict[int, dict[str, tuple[Any, ...]]] = defaultdict(dict)
        for offset, part, entry in self.acts:
            parts[offset][part] = (*parts[offset].get(part, ()), entry)
        return (TickRecord(self.start + n, **parts.get(n, {})) for n in range(1, self.ticks + 1))


def case_from(simulation: Simulation, records: list[TickRecord]) -> Case:
    saved, neutral = simulation.save(), simulation.schema.input._neutral
    acts = [Act(1, "inputs", held) for held in saved["inputs"] if held[1] != neutral]
    acts += [Act(1, "delays", delay) for delay in saved["delays"]]
    for offset, record in enumerate(records, start=1):
        acts += [Act(offset, part, entry) for part in record._fields[1:] for entry in getattr(record, part)]
    saved |= {"inputs": [(player, neutral) for player, _ in saved["inputs"]], "delays": []}
    return Case(pack(saved), simulation.tick, tuple(simulation.state.players), tuple(acts), len(records))


def signature(crash: GameCrash) -> tuple[object, ...]:
    """Two crashes are the same bug if the same line raised the same type."""
    frames = game_frames(traceback.extract_tb(crash.error.__traceback__))
    return (type(crash.error), crash.where, *((frames[-1].filename, frames[-1].lineno) if frames else ()))


class Judge:
    def __init__(self, rules: Rules, setup: Setup, failure: Condition | GameCrash) -> None:
        self.rules, self.setup, self.failure = rules, setup, failure

    def restore(self, saved: bytes) -> Simulation:
        return Simulation.restore(self.rules, self.setup, unpack(saved))

    def ticks_to_fail(self, case: Case) -> int | None:
        """None if it does not fail, fails otherwise, or had failed before it began."""
        simulation, failure = self.restore(case.saved), self.failure
        before = Moment._of(simulation, None)
        if isinstance(failure, Condition) and failure.holds(before, before):
            return None
        for offset, record in enumerate(case.records(), start=1):
            try:
                simulation.advance(record)
                if isinstance(failure, GameCrash) and failure.where in SIGHT_HOOKS:
                    simulation.look()
            except GameCrash as crash:
                same = isinstance(failure, GameCrash) and signature(crash) == signature(failure)
                return offset if same else None
            if isinstance(failure, Condition):
                if failure.holds(moment := Moment._of(simulation, record), before):
                    return offset
                before = moment
        return None
