"""The recordings folder: what its files are called, and what a server remembers there between runs.

    *.ttr               the parts of recordings
    recorded-rules/     each version of the rules that they ran: see loading/kept.py in the core
    .truetick/
        lock            locked by the server that looks after the folder
        key             the secret behind the tokens that let a player reconnect
        GAME-ROOM.room  a pointer: it holds the file name of an open room's latest part
        GAME-ROOM.standing  which rules are on probation in that room, or have failed: see standing.py
        rooms/          in a cluster, claims take the place of pointers: see claims.py
        nodes/          in a cluster, a file for each node: see placement/beat_counts.py
        running/        a note for each process, of whose code it is running: see running.py

GAME and ROOM are hashes. Clients choose the names of rooms and players, so neither is ever part of a path.
"""

import errno
import os
import re
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from io import FileIO
from pathlib import Path

from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest

from truetick.errors import TruetickError
from truetick.recording.format import OUR_NAMES, SUFFIX, Header
from truetick.recording.writer import open_privately
from truetick.windows import reason_of, when_not_in_use
from truetick_server.storage.locks import mark_in_use, try_lock
from truetick_server.storage.running import RunningNote
from truetick_server.storage.standing import write_standing

KEY_BYTES = 32
# How patiently a node waits for another, which has created the key's file, to write the key into it.
_KEY_READS_MAX = 20
_KEY_READ_EVERY_SECONDS = 0.05
# A thread that lists a large folder must leave the interpreter's lock to the ticks for most of the time.
_NAMES_BETWEEN_RESTS = 50
_REST_SECONDS = 0.0002


class Folder:
    """One server's access to the recordings folder, for one game.

    Any number of servers may add recordings to a folder. Only the one that holds its lock, for which
    `holds_lock` is true, changes the pointers. The nodes of a cluster pass `shared`, and none takes the lock.

    Any thread may create parts and read pointers. `key`, `remember` and `forget` are for one
    thread at a time: the event loop's while the server starts, and the disk's writer thread after that.

    After a `kill -9` the system releases the lock, and each open room's pointer is still there for
    `--resume` to find. A pointer is replaced in one rename, so it never holds half of a name.
    """

    def __init__(self, path: Path, game: str, *, shared: bool = False, read_only: bool = False) -> None:
        """With `read_only`, nothing is created or locked. Such a folder is only for looking at."""
        self.path = path
        self._state = path / ".truetick"
        self.claims_path = self._state / "rooms"
        # This game's pointers and claims begin with the prefix, so several games can share a folder.
        self.prefix = f"{xxh3_64_hexdigest(game.encode(errors='replace'))}-"
        self.running = RunningNote()
        self.deletions = 0  # How often we have found the whole folder deleted, and made it again.
        self._restoring = threading.Lock()
        self._shared = shared
        self._key: bytes | None = None  # Once it has been asked for.
        if read_only:
            self.holds_lock = False
            return
        try:
            self._state.mkdir(parents=True, exist_ok=True)
            self._lock = FileIO(self._state / "lock", "a")
        except OSError as error:
            raise self.unusable(error) from error
        self.holds_lock = not shared and try_lock(self._lock.fileno())

    def unusable(self, error: OSError) -> TruetickError:
        """The error that tells the user why this folder cannot be recorded to."""
        cause = reason_of(error)
        if isinstance(error, FileExistsError | NotADirectoryError):
            cause = "it is not a folder"
        advice = "Choose a folder with --record"
        if not self._shared:  # A cluster cannot do without recordings.
            advice += ", or use --no-record"
        return TruetickError(f"cannot record to {self.path}: {cause}. {advice}")

    def close(self) -> None:
        """Release the lock."""
        self._lock.close()

    # The key

    def key(self) -> bytes:
        """The secret behind reconnection tokens. It is stored so that tokens outlive a restart."""
        if self._key is None:
            self._key = self._read_or_make_key()
        return self._key

    def _read_or_make_key(self) -> bytes:
        path = self._state / "key"
        with suppress(OSError):
            stored = path.read_bytes()
            if len(stored) == KEY_BYTES:
                return stored
        new_key = secrets.token_bytes(KEY_BYTES)
        if self._shared:
            return self._agree_on_key(path, new_key)
        # If it cannot be stored, the only harm is that players count as new ones after a restart.
        with suppress(OSError):
            self._replace_if_ours(path, new_key)
        return new_key

    def _agree_on_key(self, path: Path, proposed: bytes) -> bytes:
        """The key of whichever node creates the file first, since several may be starting at once."""
        try:
            with suppress(FileExistsError):
                _write_new(path, proposed)
            for _ in range(_KEY_READS_MAX):
                stored = path.read_bytes()
                if len(stored) == KEY_BYTES:
                    return stored
                time.sleep(_KEY_READ_EVERY_SECONDS)
        except OSError as error:
            raise self.unusable(error) from error
        raise TruetickError(f"{path} is damaged: delete it, and start every node again")

    def _replace_if_ours(self, path: Path, data: bytes) -> None:
        """Replace a file in one step, so that a reader finds either all of the old or all of the new."""
        if not self.holds_lock:
            return
        draft = self._state / "new"
        with open(draft, "wb", opener=open_privately) as file:
            file.write(data)
        when_not_in_use(os.replace, draft, path)

    # Parts

    def name_for(self, header: Header) -> Path:
        """The path that `create` tries first for the part with that header."""
        game = re.sub(r"[^\w.-]", "_", header.game.name)
        room = "main" if header.room == "main" else "room"
        started = datetime.fromisoformat(header.started)
        return self.path / f"{game}-{room}-{started:%Y%m%d-%H%M%S}-{header.run}-{header.part}{SUFFIX}"

    def create(self, header: Header) -> tuple[Path, FileIO]:
        """Create the file for a part. If its name is taken it gets a number, so nothing is overwritten."""
        self.restore_if_deleted()
        wanted = self.name_for(header)
        path = wanted
        number = 1
        while True:
            try:
                file = FileIO(path, "x", opener=open_privately)
            except FileExistsError:
                number += 1
                path = wanted.with_stem(f"{wanted.stem}-{number}")
            else:
                mark_in_use(file.fileno())
                return path, file

    def restore_if_deleted(self) -> None:
        """If somebody has deleted the whole folder, make it again, with the lock and the key that we had."""
        with self._restoring:
            if not self._was_deleted():
                return
            self._state.mkdir(parents=True, exist_ok=True)
            lock = FileIO(self._state / "lock", "a")
            self._lock.close()
            self._lock = lock
            self.holds_lock = self.holds_lock and try_lock(lock.fileno())
            self.deletions += 1
            if self._key is None:
                return
            if self._shared:
                with suppress(FileExistsError):  # Another node has put it back.
                    _write_new(self._state / "key", self._key)
            else:
                self._replace_if_ours(self._state / "key", self._key)

    def _was_deleted(self) -> bool:
        if not self._shared:
            return not self._state.is_dir()
        # A cluster's folder also vanishes when its volume comes unmounted, and must not be made again then.
        # The file that we hold open tells the two apart, since only deleting takes away its last name.
        try:
            return os.fstat(self._lock.fileno()).st_nlink == 0
        except OSError as error:
            return error.errno == errno.ESTALE  # What NFS says of a file that another machine has deleted.

    def with_earlier(self, part: Path) -> Iterator[Path]:
        """Yield that part, and then the earlier parts of the same run, the latest first."""
        yield part
        given = OUR_NAMES.fullmatch(part.name)
        if given is None:
            return
        earlier = []
        for path in self._files_named_with(f"-{given['run']}-"):
            other = OUR_NAMES.fullmatch(path.name)
            if other is not None and int(other["part"]) < int(given["part"]):
                earlier.append((int(other["part"]), path))
        for _, path in sorted(earlier, reverse=True):
            yield path

    def _files_named_with(self, piece: str) -> list[Path]:
        """The files with that in their names. It rests often, since a node looks while other rooms tick."""
        paths = []
        with suppress(FileNotFoundError), os.scandir(self.path) as entries:
            for count, entry in enumerate(entries, start=1):
                if piece in entry.name:
                    paths.append(self.path / entry.name)
                if count % _NAMES_BETWEEN_RESTS == 0:
                    time.sleep(_REST_SECONDS)
        return paths

    # Pointers

    def code_for(self, room: str) -> str:
        """What stands for that room of this game in a path."""
        return self.prefix + xxh3_128_hexdigest(room.encode())

    def pointer_for(self, code: str) -> Path:
        return self._state / f"{code}.room"

    def named_by(self, pointer: Path) -> Path:
        """The part that a pointer names. Only the file name is used, so it is looked for in this folder."""
        name = pointer.read_bytes().decode(errors="replace")
        return self.path / Path(name).name

    def remember(self, room: str, part: Path) -> None:
        """Make that the part that the room resumes from."""
        self._replace_if_ours(self.pointer_for(self.code_for(room)), part.name.encode())

    def forget(self, room: str, part: Path) -> None:
        """Delete the room's pointer if it still names that part. If not, a newer room has the same name."""
        pointer = self.pointer_for(self.code_for(room))
        with suppress(OSError):
            if self.named_by(pointer) == part:
                self.drop(pointer)

    def drop(self, pointer: Path) -> None:
        """Delete a pointer and its note, so that no server resumes that room."""
        if not self.holds_lock:
            return
        with suppress(OSError):
            when_not_in_use(os.remove, pointer)
            write_standing(pointer, None)

    def pointers(self) -> list[Path]:
        """Those of this game's rooms that have not ended, outside a cluster."""
        return sorted(self._state.glob(f"{self.prefix}*.room"))

    def latest_parts(self, *, of_any_game: bool = False) -> list[Path]:
        """The latest part of each room that has not ended. `of_any_game` takes in a cluster's rooms too."""
        if of_any_game:
            pointers = sorted(self._state.glob("*.room"))
            pointers.extend(self.claims_path.glob("*/*/part"))
        else:
            pointers = self.pointers()
        parts = []
        for pointer in pointers:
            with suppress(OSError):
                parts.append(self.named_by(pointer))
        return parts


def _write_new(path: Path, data: bytes) -> None:
    """Raises FileExistsError if there is such a file."""
    with open(path, "xb", opener=open_privately) as file:
        file.write(data)
