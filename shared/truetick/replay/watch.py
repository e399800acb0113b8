"""Follows one field of one entity through the hooks, and on one tick through the game's lines."""

import linecache
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from truetick.errors import GameCrash, TruetickError, game_file_test
from truetick.replay.recording import Recording
from truetick.simulation.simulation import Simulation

WRITES_MAX = 1000  # Kept for one tick. Over: the latest replaces the last.
_LISTED_MAX = 8


class Reading(NamedTuple):
    id: int
    value: Any


class Sample(NamedTuple):
    tick: int
    reading: Reading | None  # None while there is no such entity.
    hooks: list[str]  # Those that changed it on this tick.


class Write(NamedTuple):
    hook: str
    file: str | None  # None if the engine did it, after the hook: wrapping, or despawning a leaver's things.
    line: int
    source: str
    before: Reading | None
    after: Reading | None


class FieldWatch:
    def __init__(self, recording: Recording, field: str, id: int | None, owner: int | None) -> None:
        self._recording, self._id, self._owner = recording, id, owner
        self.kind, self.name = recording._field(field)
        self._simulation: Simulation
        self._reading: Reading | None = None
        self._writes: list[Write] = []
        self._hook = ""
        self._place: tuple[str | None, int] = (None, 0)
        self._is_the_games = game_file_test()

    def samples(self, first: int, last: int) -> Iterator[Sample]:
        """One for each tick."""
        for (simulation, _, record), _ in self._recording._steps(first - 1, last):
            if record is None or simulation.caller != self._call:
                self._attach(simulation, self._call)
            self._check(between_ticks=True)
            hooks, self._writes = list(dict.fromkeys(write.hook for write in self._writes)), []
            if simulation.tick >= first:
                yield Sample(simulation.tick, self._reading, hooks)

    def writes(self, tick: int, *, quiet: bool = False) -> list[Write]:
        """Each line of the game that changed the field on that tick, in order."""
        if tick != self._recording._tail.aborted_tick or not tick:
            self._recording._check_tick(tick)
            return self._writes_of(tick, quiet)
        with suppress(GameCrash):
            self._writes_of(tick, quiet)
        return self._writes

    def _writes_of(self, tick: int, quiet: bool) -> list[Write]:
        for (simulation, _, record), _ in self._recording._steps(tick - 1, tick, quiet=quiet):
            if simulation.tick < tick:
                self._attach(simulation, self._call_by_line)
            elif record is None:
                raise TruetickError(f"the recording begins on tick {tick}, and does not hold what led to it")
            self._check(between_ticks=True)
        return self._writes

    @property
    def reading(self) -> Reading | None:
        return self._reading

    def _attach(self, simulation: Simulation, caller: Callable[..., object]) -> None:
        self._simulation, simulation.caller = simulation, caller
        self._reading, self._writes = self._read(between_ticks=True), []

    def _read(self, *, between_ticks: bool) -> Reading | None:
        """Changes nothing, not even by closing the gaps that despawns left."""
        store = self._simulation.state.stores[self.kind]
        if self._id is not None:
            rows = store.find(np.array([self._id]))
        elif self._owner is not None:
            rows = store.owned_by(self._owner)
        else:
            rows = [row for row in range(store.count) if row not in store.dead]
        if len(rows) > 1 and between_ticks:
            ids, owners = (store.buffers[name][rows[:_LISTED_MAX]].tolist() for name in ("id", "owner"))
            listed = ", ".join(
                f"{one}{f' (owner {owner})' * bool(owner)}" for one, owner in zip(ids, owners, strict=True)
            )
            listed += ", ..." * (len(rows) > _LISTED_MAX)
            raise TruetickError(
                f"there is more than one such {self.kind.__name__} on tick {self._simulation.tick}, "
                f"so choose with --id{' or --owner' * (self._owner is None)}: {listed}"
            )
        if not rows:
            return None
        return Reading(store.buffers["id"][rows[0]].item(), store.buffers[self.name][rows[:1]].tolist()[0])

    def _check(self, *, between_ticks: bool = False) -> None:
        reading = self._read(between_ticks=between_ticks)
        if repr(reading) != repr(self._reading):  # By repr, because NaN differs from itself.
            file, line = self._place
            source = linecache.getline(file, line).strip() if file else ""
            self._writes[WRITES_MAX - 1 :] = [Write(self._hook, file, line, source, self._reading, reading)]
            self._reading = reading

    def _call(self, hook: Callable[..., object], *arguments: object) -> object:
        self._check()
        self._hook = self._simulation.state.hook
        return hook(*arguments)

    def _call_by_line(self, hook: Callable[..., object], *arguments: object) -> object:
        self._check()
        self._hook, tracer = self._simulation.state.hook, sys.gettrace()
        sys.settrace(self._trace)
        try:
            return hook(*arguments)
        finally:
            sys.settrace(tracer)
            self._place = (None, 0)

    def _trace(self, frame: FrameType, event: str, _: object) -> Any:
        if not self._is_the_games(frame.f_code.co_filename):
            return None
        self._check()
        running: FrameType | None = frame.f_back if event == "return" else frame
        while running and not self._is_the_games(running.f_code.co_filename):
            running = running.f_back
        self._place = (running.f_code.co_filename, running.f_lineno) if running else (None, 0)
        return self._trace
