"""`--keep`: deletes the oldest recordings that a server made, past a size or an age."""

import logging
import math
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from truetick import text
from truetick.errors import TruetickError
from truetick.recording.format import OUR_NAMES
from truetick_server.storage.folder import Folder
from truetick_server.storage.locks import delete_unless_in_use

log = logging.getLogger("truetick")

_BYTES = {"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 2**10, "mib": 2**20, "gib": 2**30, "tib": 2**40}
_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
_PARTS_KEPT = 4  # At the least, for each room, since only whole parts can go.


@dataclass(frozen=True)
class Keep:
    size_bytes: float = math.inf
    seconds: float = math.inf

    @classmethod
    def parse(cls, amounts: Sequence[str]) -> Self:
        bounds: dict[str, float] = {}
        for amount in amounts:
            match = re.fullmatch(r"\s*(\d{1,15}(?:\.\d+)?)\s*([a-z]+)\s*", amount.lower(), re.ASCII)
            number, unit = (float(match[1]), match[2]) if match else (0, "")
            if not number or unit not in _BYTES | _SECONDS:
                raise TruetickError(
                    f"--keep takes a size such as 10GB, or an age such as 30min, 12h or 7d, not {amount!r}"
                )
            if (bound := "size_bytes" if unit in _BYTES else "seconds") in bounds:
                raise TruetickError("--keep takes one size and one age at most")
            bounds[bound] = number * (_BYTES | _SECONDS)[unit]
        return cls(**bounds)

    def part_is_full(self, size_bytes: int, seconds: float, rooms: int) -> bool:
        return size_bytes * rooms * _PARTS_KEPT >= self.size_bytes or seconds * _PARTS_KEPT >= self.seconds


def prune(folder: Folder, keep: Keep) -> None:
    """Never a part that is being written or that a room would resume from, nor a file that a person named."""
    files = []
    with suppress(OSError), os.scandir(folder.path) as entries:
        for entry in entries:
            with suppress(OSError):
                if OUR_NAMES.fullmatch(entry.name) and entry.is_file(follow_symlinks=False):
                    files.append((entry.stat().st_mtime, entry.name, entry.stat().st_size))
    needed, total_bytes = set(folder.latest_parts(of_any_game=True)), sum(size for _, _, size in files)
    deleted, freed_bytes = 0, 0
    for changed, name, size_bytes in sorted(files):
        if total_bytes - freed_bytes <= keep.size_bytes and time.time() - changed <= keep.seconds:
            break
        if (path := Path(folder.path, name)) not in needed and delete_unless_in_use(path):
            deleted, freed_bytes = deleted + 1, freed_bytes + size_bytes
    if deleted:
        log.info("--keep deleted %s of %s", text.count(deleted, "old recording"), text.size(freed_bytes))
