"""Which node of a cluster may write each room's recording.

A room is a folder in `.truetick/rooms/` with one folder inside, named for the epoch. Taking a room over is
renaming that, which only one node can do, and which leaves the old owner nowhere to write.
"""

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from truetick_server.storage.folder import Folder


class Claim:
    def __init__(self, folder: Folder, path: Path) -> None:
        self._folder, self.path = folder, path
        self.epoch = int(path.name.partition("-")[0])

    def is_lost(self) -> bool:
        """A volume that does not answer has not said so."""
        try:
            os.stat(self.path)
        except OSError as error:
            return isinstance(error, FileNotFoundError)
        return False

    def latest_part(self) -> Path | None:
        try:
            return self._folder.named_by(self.path / "part")
        except FileNotFoundError:
            return None

    def remember(self, part: Path) -> None:
        (self.path / "new").write_bytes(part.name.encode())
        os.replace(self.path / "new", self.path / "part")

    def give_up(self) -> None:
        """The room is over, unless another node has it by now."""
        with suppress(OSError):
            os.rename(self.path, litter := self._folder.claims / f".{self.path.name}")
            shutil.rmtree(litter)
            self.path.parent.rmdir()


class Claims:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._names: dict[Path, str] = {}

    def find(self, room: str) -> Claim | None:
        return self._in(self._folder.claims / self._folder.code_for(room))

    def _in(self, home: Path) -> Claim | None:
        with suppress(FileNotFoundError):
            for name in os.listdir(home):
                if name.partition("-")[0].isdecimal():
                    return Claim(self._folder, home / name)
        return None

    def rooms(self) -> list[str]:
        """All of this game's that have not ended."""
        known, names = self._names, {}
        for home in self._folder.claims.glob(f"{self._folder.prefix}*"):
            if home in known:
                names[home] = known[home]
            elif claim := self._in(home):
                with suppress(FileNotFoundError):
                    names[home] = (claim.path / "name").read_bytes().decode(errors="replace")
        self._names = names
        return list(names.values())

    def take(self, room: str, *, create: bool) -> Claim | None:
        """With the next epoch. None if there is no such room, or another node was quicker."""
        home, old = self._folder.claims / self._folder.code_for(room), self.find(room)
        name = f"{old.epoch + 1 if old else 1}-{secrets.token_hex(8)}"
        if old:
            with suppress(FileNotFoundError):
                os.rename(old.path, home / name)
                return Claim(self._folder, home / name)
        elif create:
            (draft := self._folder.claims / f".{name}" / name).mkdir(parents=True)
            try:
                (draft / "name").write_bytes(room.encode())
                with suppress(OSError):  # Windows renames nothing onto an empty folder.
                    home.rmdir()
                os.rename(draft.parent, home)
                return Claim(self._folder, home / name)
            except OSError:
                shutil.rmtree(draft.parent, ignore_errors=True)
                if self.find(room) is None:
                    raise
        return None
