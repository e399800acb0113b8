"""Where the viewer's moments come from: the game as it happened, or its inputs under today's rules."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, Protocol

from truetick.errors import GameCrash, RecordingError, TruetickError
from truetick.loading.rules import Rules
from truetick.packing import pack, unpack
from truetick.recording.rerun import rerun, setup_for
from truetick.recording.summary import Summary
from truetick.replay.moment import Moment, RecordedEvent
from truetick.replay.recording import Recording
from truetick.replay.stored import stored_moments
from truetick.simulation.adapting import Adapter, converted
from truetick.simulation.simulation import Simulation
from truetick.world.blend import Update

SAVED_WORLDS_BYTES_MAX = 2**28  # Of a rerun. Over: every other one is dropped, and seeking takes longer.


class MomentSource(Protocol):
    """Moments in order of tick. They can be read only forwards, from certain ticks."""

    rules: Rules | None  # Today's, if the moments have their classes, so that their view can draw them.

    def start_before(self, tick: int) -> int:
        """Return the last tick up to that one from which moments can be read."""

    def moments_from(self, start: int) -> Iterator[Moment]:
        """Yield the moments from such a tick to the end."""


class AsItHappened:
    """The recorded game. Where today's rules reproduce it, they run, and each tick has an exact moment.

    From a tick on which they do not, the stored snapshots stand in, which are fewer and rounded. The rules
    are tried again at the next keyframe. A recording with no snapshots is run by whatever rules there are.
    """

    def __init__(self, recording: Recording) -> None:
        reader = recording._reader
        if recording._loaded is None and not reader.header.snapshots:
            raise RecordingError(f"{reader.name} has no snapshot stream: name its rules file with --game")
        self.rules = recording._loaded
        self._recording = recording
        self._reader = reader
        self._adapter: Adapter | None = None
        if self.rules is None:
            return
        self._adapter = Adapter(
            reader.schema, reader.header.setup, self.rules.schema, setup_for(reader, self.rules)
        )
        if self._adapter.fields_differ and reader.header.snapshots:
            try:
                next(self._stored_from(recording.last_tick), None)
            except RecordingError:
                raise
            except TruetickError:  # The recorded values do not fit today's fields.
                self.rules = None
                self._adapter = None

    def start_before(self, tick: int) -> int:
        if self.rules is None:
            return self._reader.keyframe_before(tick)[0]
        return self._reader.cold_keyframe_before(tick)[0]

    def moments_from(self, start: int) -> Iterator[Moment]:
        if self.rules is None:
            yield from self._stored_from(start)
        elif not self._reader.header.snapshots:
            yield from self._run_from(start)
        else:
            yield from self._exact_where_they_can_be(start)

    def _exact_where_they_can_be(self, start: int) -> Iterator[Moment]:
        reached = start - 1
        while reached < self._recording.last_tick:
            with suppress(GameCrash):
                for moment in self._run_from(start):
                    if moment._differs:
                        break
                    if moment.tick > reached:
                        reached = moment.tick
                        yield moment
                else:
                    return
            for moment in self._stored_from(max(reached, start)):
                if moment.tick > reached:
                    reached = moment.tick
                    yield moment
                    if (
                        reached > start
                        and self._is_keyframe(reached)
                        and self.start_before(reached) == reached
                    ):
                        break
            else:
                return
            start = reached

    def _is_keyframe(self, tick: int) -> bool:
        ticks = self._reader.index.ticks
        return bool(ticks) and ticks[bisect_right(ticks, tick) - 1] == tick

    def _run_from(self, start: int) -> Iterator[Moment]:
        recording = self._recording
        _, offset = self._reader.keyframe_before(start)
        # With changed rules it is no news that they differ, and the viewer says what it shows instead.
        quiet = not recording._same_rules
        for step, digest in recording._steps(start, recording.last_tick, start=offset, quiet=quiet):
            yield recording._moment(step, digest)

    def _stored_from(self, tick: int) -> Iterator[Moment]:
        _, offset = self._reader.keyframe_before(tick)
        adapter = self._adapter
        if adapter is None:
            return stored_moments(self._reader, self._reader.schema, offset)
        moments = stored_moments(self._reader, adapter.old_schema, offset)
        if not adapter.fields_differ:
            return moments
        return (self._with_todays_fields(moment, adapter) for moment in moments)

    def _with_todays_fields(self, old: Moment, adapter: Adapter) -> Moment:
        assert self.rules is not None
        schema = self.rules.schema
        names = [kind.__name__ for kind in old._schema.entities]
        old_tables = dict(zip(names, old._snapshot.tables, strict=True))
        tables = []
        for kind in schema.entities:
            update = old_tables.get(kind.__name__, Update({}))
            try:
                tables.append(adapter.update(kind, update, old.tick))
            except (
                TruetickError
            ):  # What was despawned may be out of bounds. Without it, only blending suffers.
                tables.append(adapter.update(kind, Update(update.rows), old.tick))
        event_types = {event_type.__name__: event_type for event_type in schema.events}
        events = [
            RecordedEvent(tick, converted(event, event_types[type(event).__name__]), to)
            for tick, event, to in old._events
            if type(event).__name__ in event_types
        ]
        codes = {player: adapter.codes(held) for player, held in old._codes.items()}
        snapshot = old._snapshot._replace(tables=tables)
        moment = Moment(schema, old._tick_rate, snapshot, events, codes, old._delays)
        moment.rounded = True
        return moment


class _SavedWorld(NamedTuple):
    tick: int
    packed: bytes


class Rerun:
    """What today's rules make of the recorded inputs, from one tick on.

    The recorded keyframes are of no use once the two games have parted. So it saves worlds of its own, on the
    keyframes' ticks, and a tick that it has not reached yet takes running all those before it.
    """

    def __init__(self, recording: Recording, first: int) -> None:
        self.rules: Rules | None = recording._rules
        self._recording = recording
        self._first, _ = recording._reader.cold_keyframe_before(first)
        self._keyframe_ticks = set(recording._reader.index.ticks)
        self._saved: list[_SavedWorld] = []

    def start_before(self, tick: int) -> int:
        return max((saved.tick for saved in self._saved if saved.tick <= tick), default=self._first)

    def moments_from(self, start: int) -> Iterator[Moment]:
        recording = self._recording
        reader = recording._reader
        rules = recording._rules
        simulation = None
        for saved in self._saved:
            if saved.tick == start:
                simulation = Simulation.restore(rules, setup_for(reader, rules), unpack(saved.packed))
                yield Moment._of(simulation, None)
        _, offset = reader.keyframe_before(start)
        for step in rerun(reader, rules, Summary(), offset, simulation=simulation):
            if step.simulation.tick > recording.last_tick:
                return
            self._save_if_due(step.simulation)
            yield recording._moment(step, step.simulation.digest())

    def _save_if_due(self, simulation: Simulation) -> None:
        tick = simulation.tick
        last_saved = self._saved[-1].tick if self._saved else self._first
        if tick > last_saved and tick in self._keyframe_ticks and simulation.cache.is_cold:
            self._saved.append(_SavedWorld(tick, pack(simulation.save())))
            if sum(len(saved.packed) for saved in self._saved) > SAVED_WORLDS_BYTES_MAX:
                del self._saved[-2::-2]
