"""Writes a recording as it goes, with no thread: for runs that have no deadline to keep."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from truetick.errors import GameCrash, TruetickError
from truetick.packing import compressor
from truetick.recording import format
from truetick.recording.recorder import Recorder, ending
from truetick.recording.tick_runner import TickRunner
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation


def open_privately(name: str, flags: int) -> int:
    """An opener for `open`. Only this user can read a file that it creates, as a recording holds secrets."""
    return os.open(name, flags, 0o600)


class NameTaken(TruetickError):
    """There is a file of that name already."""


class NewFile:
    """A recording that did not exist before. It is open only while it is being written to."""

    def __init__(self, path: str | os.PathLike[str], header: format.Header) -> None:
        self.path = Path(path)
        self._compressor = compressor()
        with suppress(OSError):  # If the folder cannot be made, writing fails and says why.
            self.path.parent.mkdir(parents=True, exist_ok=True)
        self._write("xb", [header.preamble()])

    def add(self, chunks: list[format.Chunk]) -> None:
        if chunks:
            self._write("ab", (format.seal(chunk, self._compressor) for chunk in chunks))

    def _write(self, mode: str, parts: Iterable[bytes]) -> None:
        try:
            with open(self.path, mode, opener=open_privately) as file:
                file.writelines(parts)
        except FileExistsError:
            raise NameTaken(f"{self.path} exists already: delete it, or choose another name") from None
        except OSError as error:
            raise TruetickError(f"cannot write {self.path}: {error.strerror}") from error


def failed_start(header: format.Header, crash: GameCrash) -> list[format.Chunk]:
    """The whole recording of a game whose `start` raised.

    There is no world to store, but the seed and the settings are enough to make `start` fail again.
    """
    headers = [format.Chunk(format.ChunkKind.HEADER, 0, 0, header.encode())] * format.HEADER_COPIES
    return [*headers, format.Chunk(format.ChunkKind.END, 0, 0, ending("crashed", crash))]


class Writer:
    """Runs and records a simulation that has no server around it. The file is whole once this is closed."""

    def __init__(self, path: str | os.PathLike[str], header: format.Header, simulation: Simulation) -> None:
        self.simulation = simulation
        self.file = NewFile(path, header)
        self.recorder = Recorder(header, simulation)
        self._runner = TickRunner(simulation, self.recorder)
        self._runner.take_snapshot()

    def advance(self, record: TickRecord, *, last: bool = False, look: bool = False) -> None:
        """Run one tick. If the game raises, the recording ends there.

        The `last` tick always gets a snapshot. With `look`, the game is also asked what each player sees.
        """
        try:
            if look:
                self._runner.run(record, force_snapshot=True, look=self.simulation.check_sight)
            else:
                self._runner.run(record, force_snapshot=last)
        except GameCrash as crash:
            self.close("crashed", crash)
            raise
        if record.tick % self.simulation.setup.tick_rate == 0:  # Once for each second of the game.
            self.file.add(self.recorder.drain())

    def finish(self, reason: str) -> None:
        """Close it, with a snapshot of the last tick if that has none."""
        if self._runner.is_ahead_of_snapshot:
            self._runner.take_snapshot()
        self.close(reason)

    def close(self, reason: str, crash: GameCrash | None = None) -> None:
        self.recorder.end(reason, crash)
        self.file.add(self.recorder.drain())
