"""`--keep`: deletes the oldest recordings that a server made, past a size or an age."""

import math
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from truetick.errors import TruetickError
from truetick.protocol.server.limits import Limits
from truetick.recording.format import OUR_NAMES
from truetick_server.storage.folder import Folder
from truetick_server.storage.locks import delete_unless_in_use

_AMOUNT = re.compile(r"\s*(?P<number>\d{1,15}(?:\.\d+)?)\s*(?P<unit>[a-z]+)\s*", re.ASCII)
_BYTES = {"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 2**10, "mib": 2**20, "gib": 2**30, "tib": 2**40}
_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
# Only whole parts can be deleted, so parts are cut short enough that this many of each room's fit the bounds.
_PARTS_KEPT_MIN = 4
FRAMES_SHARE_PER_HOUR = 1 / 20  # Of the size that is kept.


@dataclass(frozen=True)
class Retention:
    """The bounds that `--keep` sets: on the recordings' total size, and on each part's age.

    The default keeps everything. It is a plain value, which any thread may use.
    """

    size_bytes: float = math.inf
    seconds: float = math.inf

    @classmethod
    def parse(cls, amounts: Sequence[str]) -> Self:
        """Read the flag's values, such as `["10GB", "7d"]`."""
        bounds: dict[str, float] = {}
        for amount in amounts:
            field, value = _parse_amount(amount)
            if field in bounds:
                raise TruetickError("--keep takes one size and one age at most")
            bounds[field] = value
        return cls(**bounds)

    def frames_bytes_per_hour(self, limits: Limits) -> float:
        """Players decide how many frames come with bookmarks, so those must not crowd recordings out."""
        return min(limits.server_frames_bytes_per_hour_max, self.size_bytes * FRAMES_SHARE_PER_HOUR)

    def part_is_full(self, size_bytes: int, seconds: float, rooms: int) -> bool:
        """Whether a part of that size and length should end, when that many rooms are recording."""
        too_large = size_bytes * rooms * _PARTS_KEPT_MIN >= self.size_bytes
        too_long = seconds * _PARTS_KEPT_MIN >= self.seconds
        return too_large or too_long


def _parse_amount(amount: str) -> tuple[str, float]:
    """The name of the field of `Retention` that an amount sets, and its value."""
    match = _AMOUNT.fullmatch(amount.lower())
    if match is not None:
        number = float(match["number"])
        unit = match["unit"]
        if number > 0 and unit in _BYTES:
            return "size_bytes", number * _BYTES[unit]
        if number > 0 and unit in _SECONDS:
            return "seconds", number * _SECONDS[unit]
    raise TruetickError(
        f"--keep takes a size such as 10GB, or an age such as 30min, 12h or 7d, not {amount!r}"
    )


class _StoredPart(NamedTuple):
    """A part's file, as the folder listed it. These sort with the oldest first."""

    modified_seconds: float
    name: str
    size_bytes: int


def prune(folder: Folder, retention: Retention) -> tuple[int, int]:
    """Delete parts, the oldest first, until the rest are within the bounds. Return how many, and their size.

    It never deletes a part that is being written, one that a room would resume from, or a file that a
    person has renamed. It runs in the process of pruner.py, and is safe to kill at any point.
    """
    parts = _list_parts(folder)
    needed = set(folder.latest_parts(of_any_game=True))
    total_bytes = sum(part.size_bytes for part in parts)
    deleted = 0
    freed_bytes = 0
    for part in sorted(parts):
        rest_fit = total_bytes - freed_bytes <= retention.size_bytes
        if rest_fit and time.time() - part.modified_seconds <= retention.seconds:
            break
        path = Path(folder.path, part.name)
        if path not in needed and delete_unless_in_use(path):
            deleted += 1
            freed_bytes += part.size_bytes
    return deleted, freed_bytes


def _list_parts(folder: Folder) -> list[_StoredPart]:
    """The files in the folder that still have the name that a server gave them."""
    parts = []
    with suppress(OSError), os.scandir(folder.path) as entries:
        for entry in entries:
            with suppress(OSError):
                if OUR_NAMES.fullmatch(entry.name) and entry.is_file(follow_symlinks=False):
                    status = entry.stat()
                    parts.append(_StoredPart(status.st_mtime, entry.name, status.st_size))
    return parts
