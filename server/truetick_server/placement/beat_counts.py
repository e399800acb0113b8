"""Each node counts its beats in a file on the shared volume, and reports the same count to Redis.

A beat is a node's regular report to Redis that it is alive. A node that is starting compares the counts in
the two places, to learn whether its Redis and its folder belong to the same cluster.
"""

import os
from contextlib import suppress

from truetick_server.storage.folder import Folder

_COUNT_BYTES = 8


class BeatCounts:
    """Writes this node's count of beats, and reads those of all the game's nodes.

    Each count is a file in `.truetick/nodes/`, named by the node's token, which is new for each process.
    `count` rises only after the file has, so the count in Redis is never ahead of the one on the volume.

    Any thread may call it, but only one at a time may call `advance`. After a `kill -9` the node's file
    stays but its count stops rising, and the next node to start deletes it.
    """

    def __init__(self, folder: Folder, token: str) -> None:
        self.count = 0
        game_code = folder.prefix.rstrip("-")
        self._home = folder.claims_path.with_name("nodes") / game_code
        self._token = token

    def advance(self) -> None:
        """Count one more beat."""
        self._home.mkdir(parents=True, exist_ok=True)
        # Overwrite it in place, so that a reader never finds it emptied, and a full disk is no obstacle.
        with open(self._home / self._token, "r+b", opener=_open_or_create) as file:
            file.write((self.count + 1).to_bytes(_COUNT_BYTES))
        self.count += 1

    def counts(self) -> dict[str, int]:
        """The count of every node that has a file, by its token."""
        counts = {}
        for path in self._home.glob("*"):
            with suppress(FileNotFoundError):
                counts[path.name] = int.from_bytes(path.read_bytes())
        return counts

    def forget(self, *tokens: str) -> None:
        """Delete those nodes' files. A node that is alive after all writes its file again."""
        for token in tokens:
            with suppress(OSError):
                (self._home / token).unlink()


def _open_or_create(name: str, flags: int) -> int:
    """An opener for `open`, which has no mode that both creates a file and overwrites it in place."""
    return os.open(name, flags | os.O_CREAT, 0o666)
