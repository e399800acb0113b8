"""The one recorded tick. A live room, `tt.Run`, `clip`, `shrink` and `check` all record through this."""

from collections.abc import Callable
from typing import NamedTuple

from truetick.codec.collector import ChangeCollector, Changes
from truetick.codec.section import SectionEncoder, public_layouts
from truetick.compiled import twinned
from truetick.recording.recorder import Recorder
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation


class TakenSnapshot(NamedTuple):
    """What has changed since the last snapshot, and the encoded delta of the fields that are public."""

    changes: Changes
    section: bytes


def ignore_lap(stage: str) -> None:
    """Stands in for a stopwatch's `lap`, where nobody is timing the tick."""


class TickRunner:
    """Runs a simulation's ticks, records each, and takes a snapshot when one is due.

    A tick's record is stored before the tick runs, and its digest after. A tick that raises or hangs is
    therefore in the recording with no digest, and a replay runs into the same fault.

    Call `take_snapshot` once before the first tick. That is the first baseline, and the first keyframe.
    """

    __slots__ = (
        "_collector",
        "_lap",
        "_looks_every_tick",
        "_recorder",
        "_simulation",
        "encoder",
        "snapshot_tick",
    )

    def __init__(
        self,
        simulation: Simulation,
        recorder: Recorder | None,
        *,
        interest_sets: bool = False,
        looks_every_tick: bool = False,
        lap: Callable[[str], None] = ignore_lap,
    ) -> None:
        """`interest_sets` keeps what is needed to send each client only the entities that it sees.

        `looks_every_tick` is for lockstep, where players are shown each tick, and not only the snapshots.
        `lap` is told the name of each stage of the work as it ends.
        """
        layouts = public_layouts(simulation.schema, simulation.setup.settings)
        self.encoder = SectionEncoder(layouts, for_interest_sets=interest_sets)
        self.snapshot_tick = simulation.tick  # Of the last snapshot.
        self._simulation = simulation
        self._recorder = recorder
        self._collector = ChangeCollector(simulation)
        self._lap = lap
        self._looks_every_tick = looks_every_tick

    @twinned(ignore_lap=ignore_lap)
    def run(
        self, record: TickRecord, force_snapshot: bool = False, look: Callable[[], None] | None = None
    ) -> TakenSnapshot | None:
        """Run one tick, and return its snapshot if it has one. Raises GameCrash if the game does.

        `look` asks the game who sees what. It is called before a snapshot, while the tick is still
        unfinished, so that a fault in `visible` is recorded as a fault of this tick.
        """
        simulation = self._simulation
        recorder = self._recorder
        lap = self._lap
        if recorder:
            recorder.before_tick(record)
        lap("inputs")
        simulation.advance(record)
        # A player who is kicked is about to lose their connection, and must get this tick's events first.
        snapshot_due = (
            force_snapshot or bool(simulation.state.kicked) or simulation.setup.is_snapshot_tick(record.tick)
        )
        if look and (snapshot_due or self._looks_every_tick):
            look()
        lap("checking")
        if recorder:
            recorder.after_tick()
            lap("recording")
        self._collector.note_tick(last=snapshot_due)
        if snapshot_due:
            return self.take_snapshot()
        return None

    @property
    def is_ahead_of_snapshot(self) -> bool:
        """Whether a tick has begun since the last snapshot."""
        return self._simulation.tick > self.snapshot_tick

    @twinned(TakenSnapshot=TakenSnapshot)
    def take_snapshot(self) -> TakenSnapshot:
        """Encode and record the world as it stands. Use the result before the next tick changes its rows."""
        changes = self._collector.collect()
        self.snapshot_tick = changes.tick
        section = self.encoder.encode(changes.tick, changes.updates)
        self._lap("encoding")
        if self._recorder:
            self._recorder.snapshot(changes, self.encoder, section)
            self._lap("recording")
        return TakenSnapshot(changes, section)
