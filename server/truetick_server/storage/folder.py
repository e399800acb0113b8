"""The recordings folder. Any server may add files to it, and the one that holds its lock also looks after it.

Its `.truetick/` has that lock, the key for reconnection tokens, and for each open room a file that names
its latest part. No room's or player's name is ever part of a path.
"""

import itertools
import os
import re
import secrets
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from io import FileIO
from pathlib import Path

from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest

from truetick.errors import TruetickError
from truetick.recording.format import OUR_NAMES, SUFFIX, Header
from truetick_server.storage.locks import mark_in_use, try_lock

KEY_BYTES = 32


def _private(name: str, flags: int) -> int:
    return os.open(name, flags, 0o600)


class Folder:
    def __init__(self, path: Path, game: str, *, shared: bool = False) -> None:
        """The nodes of a cluster share one, take no lock, and keep `claims` in place of those files."""
        self.path, self._state = path, path / ".truetick"
        self.claims, self._shared = self._state / "rooms", shared
        self.prefix = f"{xxh3_64_hexdigest(game.encode(errors='replace'))}-"
        try:
            self._state.mkdir(parents=True, exist_ok=True)
            self._lock = FileIO(self._state / "lock", "a")
        except OSError as error:
            raise self.unusable(error) from error
        self.is_ours = not shared and try_lock(self._lock.fileno())

    def unusable(self, error: OSError) -> TruetickError:
        cause = (
            "it is not a folder"
            if isinstance(error, FileExistsError | NotADirectoryError)
            else error.strerror
        )
        return TruetickError(
            f"cannot record to {self.path}: {cause}. Choose a folder with --record, or use --no-record"
        )

    def close(self) -> None:
        self._lock.close()

    def key(self) -> bytes:
        """The same for every server that has had this folder."""
        path = self._state / "key"
        with suppress(OSError):
            if len(key := path.read_bytes()) == KEY_BYTES:
                return key
        key = secrets.token_bytes(KEY_BYTES)
        if self._shared:
            return self._first_key(path, key)
        with suppress(OSError):  # Then players who come back after a restart are taken for new ones.
            self._replace(path, key)
        return key

    def _first_key(self, path: Path, ours: bytes) -> bytes:
        """Of all the nodes that are starting, whichever gets there first."""
        try:
            with suppress(FileExistsError), open(path, "xb", opener=_private) as file:
                file.write(ours)
            for _ in range(20):
                if len(key := path.read_bytes()) == KEY_BYTES:
                    return key
                time.sleep(0.05)
        except OSError as error:
            raise self.unusable(error) from error
        raise TruetickError(f"{path} is damaged: delete it, and start every node again")

    def _replace(self, path: Path, data: bytes) -> None:
        if self.is_ours:
            new = self._state / "new"
            with open(new, "wb", opener=_private) as file:
                file.write(data)
            os.replace(new, path)

    def name_for(self, header: Header) -> Path:
        game, started = re.sub(r"[^\w.-]", "_", header.game.name), datetime.fromisoformat(header.started)
        room = "main" if header.room == "main" else "room"
        return self.path / f"{game}-{room}-{started:%Y%m%d-%H%M%S}-{header.run}-{header.part}{SUFFIX}"

    def create(self, header: Header) -> tuple[Path, FileIO]:
        """A new file. One that exists is never opened for writing."""
        wanted = self.name_for(header)
        for number in itertools.count(1):
            path = wanted.with_stem(f"{wanted.stem}-{number}") if number > 1 else wanted
            with suppress(FileExistsError):
                mark_in_use((file := FileIO(path, "x")).fileno())
                return path, file
        raise AssertionError("unreachable")

    def code_for(self, room: str) -> str:
        return self.prefix + xxh3_128_hexdigest(room.encode())

    def _pointer(self, room: str) -> Path:
        return self._state / f"{self.code_for(room)}.room"

    def remember(self, room: str, part: Path) -> None:
        self._replace(self._pointer(room), part.name.encode())

    def forget(self, room: str, part: Path) -> None:
        """Unless another room has taken that name since."""
        with suppress(OSError):
            if self.is_ours and self.named_by(pointer := self._pointer(room)) == part:
                pointer.unlink()

    def forget_all(self, parts: Collection[Path]) -> None:
        for pointer in self._state.glob(f"{self.prefix}*.room") if self.is_ours and parts else ():
            with suppress(OSError):
                if self.named_by(pointer) in parts:
                    pointer.unlink()

    def latest_parts(self, *, of_any_game: bool = False) -> list[Path]:
        """One for each room that has not ended."""
        parts = []
        pointers = sorted(self._state.glob(f"{'' if of_any_game else self.prefix}*.room"))
        for pointer in [*pointers, *self.claims.glob("*/*/part")] if of_any_game else pointers:
            with suppress(OSError):
                parts.append(self.named_by(pointer))
        return parts

    def with_earlier(self, part: Path) -> Iterator[Path]:
        """That part, and then those before it in its run, the latest first."""
        yield part
        if ours := OUR_NAMES.fullmatch(part.name):
            named = ((OUR_NAMES.fullmatch(path.name), path) for path in self.path.glob(f"*-{ours['run']}-*"))
            parts = sorted(((int(match["part"]), path) for match, path in named if match), reverse=True)
            yield from (path for number, path in parts if number < int(ours["part"]))

    def named_by(self, pointer: Path) -> Path:
        return self.path / Path(pointer.read_bytes().decode(errors="replace")).name
