"""Each node counts its beats in a file on the volume, to show whether Redis and the folder belong together.

A node in Redis whose count is not here has another folder, even if it is a copy. A count that grows here,
of a node that is not in Redis, is from another cluster, which would take our rooms for orphans.
"""

import os
from contextlib import suppress

from truetick_server.storage.folder import Folder


class Presence:
    def __init__(self, folder: Folder, token: str) -> None:
        self.count = 0  # It is on the volume before Redis is told.
        self._home, self._token = folder.claims.with_name("nodes") / folder.prefix.rstrip("-"), token

    def advance(self) -> None:
        self._home.mkdir(parents=True, exist_ok=True)
        # In place, so that a reader never finds it empty and a full disk still has room.
        with open(self._home / self._token, "r+b", opener=_creating) as file:
            file.write((self.count + 1).to_bytes(8))
        self.count += 1

    def counts(self) -> dict[str, int]:
        """By each node's token."""
        counts = {}
        for path in self._home.glob("*"):
            with suppress(FileNotFoundError):
                counts[path.name] = int.from_bytes(path.read_bytes())
        return counts

    def forget(self, *tokens: str) -> None:
        """A node that is alive after all writes its file again."""
        for token in tokens:
            with suppress(OSError):
                (self._home / token).unlink()


def _creating(name: str, flags: int) -> int:
    return os.open(name, flags | os.O_CREAT, 0o666)
