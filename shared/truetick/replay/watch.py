"""Follows one field of one entity through the hooks, and on one tick through the game's lines.

The game writes straight into numpy arrays, so a write cannot be intercepted. Instead the field is read again
and again, and a change is put down to whatever ran since the last read. To name the hook, it is read between
hooks. To name the line, it is read between lines, with `sys.settrace`, which is too slow for many ticks.
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from truetick.errors import GameCrash, TruetickError, game_file_test
from truetick.recording.rerun import setup_for
from truetick.replay.history import field_named
from truetick.replay.recording import Recording
from truetick.replay.stacks import Call, copy_stack
from truetick.simulation.simulation import Simulation
from truetick.world.keywords import is_saved
from truetick.world.state import State
from truetick.world.timer_field import Clock, timers_of
from truetick.world.world import World

LOAD = "load"  # It stands in for a hook's name where the engine put a player's saved values into the world.
WRITES_MAX = 1000  # Kept for one tick. Over: the latest replaces the last.
_ENTITIES_LISTED_MAX = 8  # In the error that asks which entity is meant.


class FieldValue(NamedTuple):
    """The watched field's value, and whose it is. One entity may take another's place as the game goes on."""

    id: int
    value: Any


class TickSample(NamedTuple):
    """The watched field as one tick left it."""

    tick: int
    after: FieldValue | None  # None while there is no such entity.
    hooks: list[str]  # Those that changed it on this tick.


class FieldWrite(NamedTuple):
    """One change to the watched field, and the code that made it. A spawn and a despawn count as changes."""

    hook: str
    file: str | None  # None if the engine did it, after the hook: wrapping, or despawning a leaver's things.
    line: int
    source: str
    before: FieldValue | None
    after: FieldValue | None
    visit: int  # How many times that line had begun on this tick, with this time.
    stack: list[Call]  # Innermost last, with the locals as they were just after the line.


class FieldWatch:
    """Runs ticks of a recording, and notes what changes one field. `why`, `trace` and `diff` use it.

    The entity is the one with that `id`, or the one that `owner` owns, or else the only one of its kind.
    Watching never changes the world, so the ticks come out as they do unwatched.
    """

    _state: State  # Of the simulation that is running now.

    def __init__(self, recording: Recording, field: str, id: int | None, owner: int | None) -> None:
        if id is not None and owner is not None:
            raise TruetickError("choose the entity with --id or with --owner, not both")
        self.kind, self.name = field_named(recording._rules.schema, field)
        self.is_timer = self.name in timers_of(self.kind)
        self.current: FieldValue | None = None  # As of the last read.
        self._recording = recording
        self._id = id
        self._owner = owner
        self._writes: list[FieldWrite] = []
        self._is_game_file = game_file_test()
        # The code that has been running since the last read.
        self._hook = LOAD
        self._frame: FrameType | None = None
        self._line = 0
        self._visits: Counter[tuple[str, int]] = Counter()  # Of each line of the game's, on this tick.
        self._last_grid: tuple[bytes, FieldValue] | None = None  # Its cells, and what was read from them.
        self._read_tick = 0  # The tick of the last read.

    def samples(self, first: int, last: int, start: int | None = None) -> Iterator[TickSample]:
        """Yield the field after each tick in that range, with the hooks that changed it.

        `start` is the offset of a cold keyframe before `first`, to run from.
        """
        # Begin a tick early, so as to be attached when the first tick's hooks run.
        for step, _ in self._recording._steps(first - 1, last, start=start):
            simulation = step.simulation
            if step.record is None or simulation.caller != self._call_hook:
                self._attach(simulation, self._call_hook)
            self._note_change(between_ticks=True)
            hooks = list(dict.fromkeys(write.hook for write in self._writes))
            self._writes = []
            if simulation.tick >= first:
                yield TickSample(simulation.tick, self.current, hooks)

    def writes(self, tick: int, *, quiet: bool = False) -> list[FieldWrite]:
        """Return each line of the game that changed the field on that tick, in order.

        On the tick of a recorded crash, those are the lines that ran before it.
        """
        if tick != 0 and tick == self._recording._tail.aborted_tick:
            with suppress(GameCrash):
                self._run_by_line(tick, quiet)
        else:
            self._recording._check_tick(tick)
            self._run_by_line(tick, quiet)
        return self._writes

    def keep_to_present_entity(self) -> None:
        """From now on, watch only the entity that was last read, and not one that takes its place."""
        if self.current is not None:
            self._id = self.current.id

    def _run_by_line(self, tick: int, quiet: bool) -> None:
        self._visits.clear()
        if tick == 0:
            self._start_by_line()
            return
        for step, _ in self._recording._steps(tick - 1, tick, quiet=quiet):
            if step.simulation.tick < tick:
                self._attach(step.simulation, self._call_hook_by_line)
            elif step.record is None:
                raise TruetickError(f"the recording begins on tick {tick}, and does not hold what led to it")
            self._note_change(between_ticks=True)

    def _start_by_line(self) -> None:
        def call_start(hook: Callable[..., object], world: World) -> object:
            self._watch(world._state)
            return self._call_hook_by_line(hook, world)

        rules = self._recording._rules
        Simulation.start(rules, setup_for(self._recording._reader, rules), call_start)
        self._note_change(between_ticks=True)

    def _attach(self, simulation: Simulation, caller: Callable[..., object]) -> None:
        """Have the simulation call its hooks through `caller` from now on."""
        simulation.caller = caller
        self._watch(simulation.state)

    def _watch(self, state: State) -> None:
        self._state = state
        self.current = self._read(between_ticks=True)
        self._read_tick = state.tick
        self._hook = LOAD
        self._writes = []

    def _read(self, *, between_ticks: bool) -> FieldValue | None:
        """Return the field as it stands, or None if there is no such entity.

        This reads the store's buffers, because asking for its columns would close the gaps that despawns
        left. Within a tick two entities may fit, as when a hook spawns a new ball before it despawns the old.
        """
        store = self._state.stores[self.kind]
        if self._id is not None:
            rows = store.find(np.array([self._id]))
        elif self._owner is not None:
            rows = store.owned_by(self._owner)
        else:
            rows = [row for row in range(store.count) if row not in store.dead]
        if not rows:
            return None
        if len(rows) > 1 and between_ticks:
            raise self._more_than_one(rows)
        entity_id = store.buffers["id"][rows[0]].item()
        if self.name in store.timers:
            return FieldValue(entity_id, store.timers[self.name][rows[0]])
        column = store.buffers[self.name]
        if column.ndim == 1:
            return FieldValue(entity_id, column.item(rows[0]))
        # Making lists of a grid is slow, so the last ones serve for as long as its cells stay the same.
        cells = column[rows[0]].tobytes()
        if self._last_grid is None or self._last_grid[0] != cells or self._last_grid[1].id != entity_id:
            self._last_grid = (cells, FieldValue(entity_id, column[rows[0]].tolist()))
        return self._last_grid[1]

    def _more_than_one(self, rows: Sequence[int]) -> TruetickError:
        buffers = self._state.stores[self.kind].buffers
        choices = []
        for row in rows[:_ENTITIES_LISTED_MAX]:
            choice = str(buffers["id"][row])
            if buffers["owner"][row]:
                choice += f" (owner {buffers['owner'][row]})"
            choices.append(choice)
        if len(rows) > _ENTITIES_LISTED_MAX:
            choices.append("...")
        flags = "--id or --owner" if self._owner is None else "--id"
        return TruetickError(
            f"there is more than one such {self.kind.__name__} on tick {self._state.tick}, "
            f"so choose with {flags}: {', '.join(choices)}"
        )

    def _note_change(self, *, between_ticks: bool = False) -> None:
        """Read the field, and if it has changed, put that down to the code that has just run."""
        if self.is_timer:
            self._count_down()
        now = self._read(between_ticks=between_ticks)
        hook = self._hook
        if between_ticks:
            self._hook = LOAD  # Nothing else comes before the first hook of a tick.
        # Compare the reprs, because NaN differs from itself.
        if now is self.current or repr(now) == repr(self.current):
            self.current = now
            return
        is_spawn = now is not None and (self.current is None or self.current.id != now.id)
        if is_spawn and is_saved(self.kind):  # The rules cannot spawn it, whichever hook ran last.
            hook = LOAD
        write = FieldWrite(hook, None, 0, "", self.current, now, 0, [])
        if self._frame is not None:
            stack = copy_stack(self._frame, self._line, self._is_game_file)
            file, line, _, source, _ = stack[-1]
            write = FieldWrite(hook, file, line, source, self.current, now, self._visits[file, line], stack)
        if len(self._writes) == WRITES_MAX:
            self._writes.pop()
        self._writes.append(write)
        self.current = now

    def _count_down(self) -> None:
        """Run the last value of a timer on to this tick. That time has passed is no hook's doing."""
        clock = self._state.clock
        if self.current is not None:
            end = Clock(self._read_tick, clock.tick_rate).end_after(self.current.value)
            self.current = self.current._replace(value=clock.seconds_until(end))
        self._read_tick = clock.tick

    def _call_hook(self, hook: Callable[..., object], *arguments: object) -> object:
        self._note_change()  # Any change so far belongs to the hook before this one.
        self._hook = self._state.hook
        return hook(*arguments)

    def _call_hook_by_line(self, hook: Callable[..., object], *arguments: object) -> object:
        self._note_change()
        self._hook = self._state.hook
        earlier_tracer = sys.gettrace()
        sys.settrace(self._trace)
        try:
            return hook(*arguments)
        finally:
            sys.settrace(earlier_tracer)
            self._set_place(None)

    def _trace(self, frame: FrameType, event: str, _: object) -> Any:
        """Python calls this before each line of the game's, and as its functions begin and return."""
        if not self._is_game_file(frame.f_code.co_filename):
            return None
        self._note_change()
        if event == "line":
            self._visits[frame.f_code.co_filename, frame.f_lineno] += 1
        # When a function returns, what runs next is the rest of the game's line that called it.
        running: FrameType | None = frame.f_back if event == "return" else frame
        while running is not None and not self._is_game_file(running.f_code.co_filename):
            running = running.f_back
        self._set_place(running)
        return self._trace

    def _set_place(self, running: FrameType | None) -> None:
        """Remember the line of the game that runs next. None means that the engine does."""
        self._frame = running
        self._line = 0 if running is None else running.f_lineno
