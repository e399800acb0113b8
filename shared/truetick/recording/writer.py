"""Writes a recording as it goes, with no thread: for runs that have no deadline to keep."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from truetick.codec.collector import ChangeCollector
from truetick.codec.section import SectionEncoder, public_layouts
from truetick.errors import GameCrash, TruetickError
from truetick.packing import compressor
from truetick.recording import format
from truetick.recording.recorder import Recorder, ending
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation


class NewFile:
    """A recording that did not exist before. It is open only while it is being written to."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._compressor = compressor()
        with suppress(OSError):  # Writing will say why.
            self.path.parent.mkdir(parents=True, exist_ok=True)
        self._write("xb", [format.PREAMBLE.pack(format.MAGIC, format.VERSION)])

    def add(self, chunks: list[format.Chunk]) -> None:
        if chunks:
            self._write("ab", (format.seal(chunk, self._compressor) for chunk in chunks))

    def _write(self, mode: str, parts: Iterable[bytes]) -> None:
        try:
            with self.path.open(mode) as file:
                file.writelines(parts)
        except FileExistsError:
            raise TruetickError(f"{self.path} exists already: delete it, or choose another name") from None
        except OSError as error:
            raise TruetickError(f"cannot write {self.path}: {error.strerror}") from error


def failed_start(header: format.Header, crash: GameCrash) -> list[format.Chunk]:
    """There is no world to store, but the seed and the settings are enough to make `start` fail again."""
    headers = [format.Chunk(format.Kind.HEADER, 0, 0, header.encode())] * format.HEADER_COPIES
    return [*headers, format.Chunk(format.Kind.END, 0, 0, ending("crashed", crash))]


class Writer:
    """Records a simulation that has no server around it."""

    def __init__(self, path: str | os.PathLike[str], header: format.Header, simulation: Simulation) -> None:
        self.simulation, self.file = simulation, NewFile(path)
        self.recorder = Recorder(header, simulation)
        self._collector = ChangeCollector(simulation)
        self._public = SectionEncoder(public_layouts(simulation.schema, simulation.setup.settings))
        self._snapshot()

    def advance(self, record: TickRecord, *, last: bool = False, look: bool = False) -> None:
        """If the game raises, the recording ends there. With `look`, that goes for `visible` too."""
        simulation, recorder = self.simulation, self.recorder
        recorder.before_tick(record)
        try:
            simulation.advance(record)
            if look:
                simulation.look()
        except GameCrash as crash:
            self.close("crashed", crash)
            raise
        recorder.after_tick()
        due = last or simulation.setup.is_snapshot_tick(record.tick)
        self._collector.note_tick(last=due)
        if due:
            self._snapshot()
        if record.tick % simulation.setup.tick_rate == 0:
            self.file.add(recorder.drain())

    def _snapshot(self) -> None:
        collected = self._collector.collect()
        self.recorder.snapshot(
            collected, self._public, self._public.encode(collected.tick, collected.updates)
        )

    def finish(self, reason: str) -> None:
        """Close it, with a snapshot of the last tick if that has none."""
        if not self.simulation.setup.is_snapshot_tick(self.simulation.tick):
            self._snapshot()
        self.close(reason)

    def close(self, reason: str, crash: GameCrash | None = None) -> None:
        self.recorder.end(reason, crash)
        self.file.add(self.recorder.drain())
