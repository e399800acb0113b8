"""Notes whose code a server is running, in a way that outlives the process however it dies.

Each process has one file, `.truetick/running/GAME-RANDOM`, which it maps into memory and keeps locked. A
store to that memory needs no system call, and the system writes it out even after a `kill -9`. A note that
nobody has locked is therefore the last word of a process that has died.

A note is a head and then a slot for each thread that runs a room's code. Numbers are cells of eight bytes.

    head    the time of day when the process last showed that it is alive, in nanoseconds;
            then 1 while it is under a debugger
    slot    the tick plus one, or 0 when no room's code runs; 1 if the watchdog ended the process for it;
            the thread's id in the system; the hook that is running, by its place in `HOOKS`; the nanoseconds
            that the room's earlier calls of that hook took; the room's label; then where it hung, as text
    label   the room's name in UTF-8 and its run, each filled out with zeros; its epoch; then the tick from
            which this process has run it

After the slots, `faulthandler` writes the stack of a thread that a fatal signal was raised in.

The sentinel's process imports this module, so it imports nothing but the standard library and `locks`.
"""

import faulthandler
import mmap
import os
import struct
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from truetick_server.storage.locks import is_locked, try_lock

SLOTS_MAX = 63  # More than the threads that an event loop lends. Over: a thread's work is not noted.
NOTE_SECONDS_MAX = 7 * 86_400  # Since its process died. Over: the note is deleted, whatever it says.
# A note that names no room is kept this long. Where locks do not reach from one machine to another, its
# process may be alive, and would die if the file that it has mapped were deleted.
EMPTY_NOTE_SECONDS_MAX = 600

HOOKS = ("", "join", "leave", "command", "control", "step", "visible", "audience")

_STACK_BYTES_MAX = 2**17  # More than `faulthandler` writes for one thread.
_SLOT_BYTES = 512
_CELL_BYTES = 8
_LABEL_OFFSET = 5 * _CELL_BYTES
_LABEL = struct.Struct("=216s64sqq")
_PLACE_OFFSET = _LABEL_OFFSET + _LABEL.size
NOTE_BYTES = (1 + SLOTS_MAX) * _SLOT_BYTES
# The cells of a slot.
_TICK = 0
_HUNG = 1
_THREAD = 2
_HOOK = 3


class Folder(Protocol):
    """What this module needs of the recordings folder."""

    claims_path: Path
    prefix: str
    running: "RunningNote"


def label_for(room: str, run: str = "", epoch: int = 0, first_tick: int = 0) -> bytes:
    """What a slot says of a room. The room keeps this ready, so that a tick only copies it."""
    return _LABEL.pack(room.encode(), run.encode(), epoch, first_tick)


def _text_in(filled_out: bytes) -> str:
    return filled_out.rstrip(b"\0").decode(errors="replace")


class Slot:
    """Says whose code one thread is running. Only that thread calls `enter`, `at` and `leave`."""

    __slots__ = (
        "_cells",
        "_label",
        "_place",
        "hook_cells",
    )

    def __init__(self, memory: memoryview) -> None:
        self._cells = memory[:_LABEL_OFFSET].cast("q")
        self._label = memory[_LABEL_OFFSET:_PLACE_OFFSET]
        self._place = memory[_PLACE_OFFSET:]
        self.hook_cells = self._cells[_HOOK:]  # The hook and its nanoseconds, which a `HookMarker` sets.

    def enter(self, label: bytes, tick: int) -> None:
        """The room with that label is about to run that tick."""
        self._label[:] = label
        self._cells[_TICK] = tick + 1

    def at(self, tick: int) -> None:
        """The same room is about to run that tick."""
        self._cells[_TICK] = tick + 1

    def leave(self) -> None:
        self._cells[_TICK] = 0

    def take(self) -> None:
        """It belongs to the calling thread from here on."""
        self._cells[_THREAD] = threading.get_native_id()

    def mark_hung(self) -> None:
        """The process is about to be ended, because this room's code does not return."""
        self._cells[_HUNG] = 1

    def note_place(self, place: str) -> None:
        """The file and line at which it hung."""
        size_bytes = len(self._place)
        self._place[:] = place.encode(errors="replace")[-size_bytes:].ljust(size_bytes, b"\0")

    @property
    def is_busy(self) -> bool:
        return self._cells[_TICK] != 0

    @property
    def has_hung(self) -> bool:
        return self._cells[_HUNG] != 0

    @property
    def tick(self) -> int:
        return self._cells[_TICK] - 1

    @property
    def native_thread(self) -> int:
        return self._cells[_THREAD]

    @property
    def room(self) -> str:
        return _text_in(_LABEL.unpack(self._label)[0])

    def sighting(self, process: str, died_ns: int) -> "Sighting":
        room, run, epoch, first_tick = _LABEL.unpack(self._label)
        hook, hook_ns = self.hook_cells
        return Sighting(
            _text_in(room),
            self.tick,
            self.has_hung,
            process,
            died_ns,
            _text_in(run),
            epoch,
            first_tick,
            HOOKS[hook] if 0 <= hook < len(HOOKS) else "",
            hook_ns,
            _text_in(bytes(self._place)),
        )


class NoteMemory:
    """The bytes of a note, seen as its head and its slots."""

    def __init__(self, data: mmap.mmap | bytearray) -> None:
        memory = memoryview(data)
        self._head = memory[: 2 * _CELL_BYTES].cast("q")
        starts = range(_SLOT_BYTES, NOTE_BYTES, _SLOT_BYTES)
        self.has_crashed_in_hook = b" in call_hook\n" in data[NOTE_BYTES:]
        self.slots = [Slot(memory[start : start + _SLOT_BYTES]) for start in starts]

    @property
    def alive_ns(self) -> int:
        return self._head[0]

    def show_life(self) -> None:
        self._head[0] = time.time_ns()

    @property
    def is_debugged(self) -> bool:
        return self._head[1] != 0

    @is_debugged.setter
    def is_debugged(self, value: bool) -> None:
        self._head[1] = value


class RunningNote:
    """This process's note. Any thread may call `room`, and the watchdog looks at every slot that is in use.

    It is only in memory until a server calls `store`, so a tool that reads a folder changes nothing there.
    """

    def __init__(self) -> None:
        self.path: Path | None = None  # Set only while it is in the recordings folder.
        self.file: IO[bytes] | None = None
        self._catches_signals = False
        self._use(bytearray(NOTE_BYTES))

    def _use(self, data: mmap.mmap | bytearray) -> None:
        self.memory = NoteMemory(data)
        self.memory.show_life()
        self.slots_by_thread: dict[int, Slot] = {}  # By `threading.get_ident`.
        self._free = self.memory.slots[::-1]

    def store(self, folder: Folder | None) -> None:
        """Move it into that folder, or with None into a temporary file. Call it before any slot is taken.

        Raises OSError if the file cannot be made, and the note then stays in memory.
        """
        path = None
        if folder is not None:
            _home(folder).mkdir(exist_ok=True)
            if sys.platform == "win32":
                sightings(folder)  # To delete the spent notes, which even an orderly stop leaves there.
            path = _home(folder) / f"{folder.prefix}{os.urandom(8).hex()}"
        file: IO[bytes] = path.open("x+b", buffering=0) if path else tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        try:
            # Windows lets nobody else read the byte that is locked, so the lock is on one past the end.
            # Real zeros are written, because a store to a hole in a file kills the process on a full disk.
            if file.write(bytes(NOTE_BYTES)) != NOTE_BYTES:
                raise OSError("the disk is full")
            try_lock(file.fileno())
            self._use(mmap.mmap(file.fileno(), NOTE_BYTES))
        except OSError:
            file.close()
            if path:
                path.unlink(missing_ok=True)
            raise
        self.path = path
        self.file = file
        # Whoever has enabled it already wants the stack elsewhere. Windows also reports harmless exceptions.
        self._catches_signals = bool(path) and sys.platform != "win32" and not faulthandler.is_enabled()
        if self._catches_signals:
            faulthandler.enable(file, all_threads=False)

    def close(self) -> None:
        """The process is stopping in order, so there is nothing to tell. The slots stay safe to write to."""
        for slot in self.memory.slots:
            slot.leave()
        if self._catches_signals:
            faulthandler.disable()
        if self.file is not None:
            self.file.close()
        if self.path is not None:
            with suppress(OSError):  # Windows deletes no mapped file, so a later server does that.
                self.path.unlink()

    def slot(self) -> Slot:
        """The calling thread's slot, which it keeps."""
        thread = threading.get_ident()
        slot = self.slots_by_thread.get(thread)
        if slot is None:
            try:
                slot = self._free.pop()
            except IndexError:
                return Slot(memoryview(bytearray(_SLOT_BYTES)))
            self.slots_by_thread[thread] = slot
        slot.take()
        return slot

    @contextmanager
    def room(self, name: str, tick: int) -> Iterator[Slot]:
        """Within this block, the calling thread runs that room's code. Tell the slot's `at` of each tick."""
        slot = self.slot()
        slot.enter(label_for(name), tick)
        try:
            yield slot
        finally:
            slot.leave()


class Sighting(NamedTuple):
    """A room whose code was running when a process died.

    Unless it `hung`, that is only a suspicion: a `kill -9` from outside can land in any room's tick.
    """

    room: str
    tick: int
    hung: bool  # The watchdog ended the process because of this room.
    process: str  # Differs for each process, so that one death is not counted twice.
    died_ns: int  # The time of day when that process was last known to be well, by its own clock.
    run: str
    epoch: int
    first_tick: int  # From which that process had run the room.
    hook: str  # Empty if it was the engine's part of the tick that was running.
    hook_ns: int  # What the room's earlier calls of that hook had taken, in that process.
    place: str = ""  # The file and line at which it hung, if they are known.
    crashed: bool = False  # A fatal signal, such as a segmentation fault, was raised inside the hook.


def sightings(folder: Folder) -> list[Sighting]:
    """What the notes of this game's dead processes say, the oldest first. It also deletes spent notes.

    A process that is alive is among them only if it is about to be ended for a hang. This waits for the disk.
    """
    found = []
    for path in _home(folder).glob(f"{folder.prefix}*"):
        note = None if path == folder.running.path else _read_if_dead(path)
        if note is None:
            continue
        busy = [slot for slot in note.slots if slot.is_busy]
        seconds_max = NOTE_SECONDS_MAX if busy else EMPTY_NOTE_SECONDS_MAX
        with suppress(OSError):
            # A process that has only just made its note has not yet put the time in it.
            alive_ns = note.alive_ns or path.stat().st_mtime_ns
            if time.time_ns() - alive_ns > seconds_max * 10**9:
                path.unlink()
                continue
        # Other threads stand still wherever they are while one hangs, so a verdict clears their rooms.
        for slot in [slot for slot in busy if slot.has_hung] or busy:
            sighting = slot.sighting(path.name, note.alive_ns)
            found.append(sighting._replace(crashed=note.has_crashed_in_hook and len(busy) == 1))
    return sorted(found, key=lambda sighting: sighting.died_ns)


def forget(folder: Folder, sighting: Sighting) -> None:
    """Strike a sighting out, so that no server is told of it again."""
    with suppress(OSError), (_home(folder) / sighting.process).open("r+b", buffering=0) as file:
        note = NoteMemory(bytearray(file.read(NOTE_BYTES).ljust(NOTE_BYTES, b"\0")))
        for number, slot in enumerate(note.slots, start=1):
            if slot.room == sighting.room or sighting.hung:
                file.seek(number * _SLOT_BYTES + _TICK * _CELL_BYTES)
                file.write(bytes(_CELL_BYTES))


def _home(folder: Folder) -> Path:
    return folder.claims_path.with_name("running")


def _read_if_dead(path: Path) -> NoteMemory | None:
    with suppress(OSError), path.open("rb", buffering=0) as file:
        file.seek(NOTE_BYTES)
        is_alive = is_locked(file.fileno())
        file.seek(0)
        size_bytes = NOTE_BYTES if is_alive else NOTE_BYTES + _STACK_BYTES_MAX  # Windows locks the next byte.
        note = NoteMemory(bytearray(file.read(size_bytes).ljust(NOTE_BYTES, b"\0")))
        if not is_alive or any(slot.is_busy and slot.has_hung for slot in note.slots):
            return note
    return None
