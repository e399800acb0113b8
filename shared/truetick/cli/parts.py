"""A folder's recordings as chains of parts, for `info --all` and `verify --all`.

A room that runs for long, or is restarted, leaves several files. Each is a part, whose header names the tick
and digest that it goes on from. When another node takes a room over, the epoch goes up. The old node may have
run on for a while, so ticks of an earlier epoch can be replaced by those of a later one.
"""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from truetick.errors import RecordingError
from truetick.recording.format import SUFFIX, ChunkKind, Header
from truetick.recording.reader import Keyframe, Reader, Tick
from truetick.recording.summary import Summary, summarise

log = logging.getLogger("truetick")

# A server that is killed as it begins a file leaves one that cannot be opened. Up to this size, such a file
# is taken to have held nothing. A larger one has lost something.
_STUB_BYTES_MAX = 2**16
_CUT_ORIGINS = ("clip", "shrink")  # These keep the header of the part that they were cut from.


class Part(NamedTuple):
    """One file of a room's run, which has at least a keyframe that can be read."""

    path: Path
    header: Header


def summarise_tail(reader: Reader) -> Summary:
    """Summarise from the last keyframe on, which is enough to tell how a file ends."""
    _, offset = reader.last_keyframe
    return summarise(reader, offset)


def find_parts(folder: Path) -> tuple[list[Part], list[str]]:
    """Return the folder's parts, with each room's run in order, and why any large file cannot be read."""
    if not folder.is_dir():
        raise RecordingError(f"--all takes a folder, and {folder} is not one")
    parts = []
    faults = []
    for path in sorted(folder.glob(f"*{SUFFIX}")):
        try:
            with Reader.open(path) as reader:
                has_ticks = summarise_tail(reader).first_tick is not None
        except RecordingError as error:
            has_ticks = False
            if path.is_file() and path.stat().st_size > _STUB_BYTES_MAX:
                faults.append(str(error))
        if has_ticks:
            parts.append(Part(path, reader.header))
        else:
            log.warning("%s holds no tick that can be read", path)
    if not parts:
        raise RecordingError(f"there is no recording (*{SUFFIX}) in {folder}")
    parts.sort(key=lambda part: (part.header.room, part.header.run, part.header.epoch, part.header.part))
    return parts, faults


def replaced_after(part: Part, parts: list[Part]) -> int | None:
    """Return the tick from which a later epoch goes on, if any does. This part's later ticks do not count."""
    if not part.header.run:
        return None
    ticks = []
    for _, other in parts:
        if other.run == part.header.run and other.epoch > part.header.epoch and other.parent:
            tick = other.parent.get("tick")
            if isinstance(tick, int):
                ticks.append(tick)
    return min(ticks, default=None)


def breaks_in_the_chains(parts: list[Part]) -> list[str]:
    """Return a sentence for each part that does not go on exactly from the one before it."""
    faults = []
    for part in parts:
        parent = _parent_of(part, parts)
        if parent is not None:
            fault = _break_between(parent, part)
            if fault is not None:
                faults.append(fault)
    return faults


def _parent_of(part: Part, parts: list[Part]) -> Part | None:
    """Return the part before this one in its history, if the folder has any.

    The part's number alone does not tell, because a node that had lost the room may have begun a later one.
    """
    header = part.header
    if not header.parent or not header.run:
        return None
    for other in reversed(parts):
        same_run = other.header.run == header.run and other.header.room == header.room
        if same_run and other.header.part < header.part and other.header.epoch <= header.epoch:
            return other
    return None


def _break_between(earlier: Part, later: Part) -> str | None:
    """Say what is wrong, unless the earlier part has the tick and digest that the later one begins from."""
    if earlier.header.origin in _CUT_ORIGINS or later.header.origin in _CUT_ORIGINS:
        return None
    parent = later.header.parent or {}
    wanted_tick = parent.get("tick")
    if not isinstance(wanted_tick, int):
        return f"{later.path} names no tick that it goes on from"
    reached = 0
    with Reader.open(earlier.path) as reader:
        for tick, digest in _digests_near(reader, wanted_tick):
            if tick == wanted_tick:
                if digest == parent.get("digest"):
                    return None
                return f"{later.path} does not go on from {earlier.path}"
            reached = tick
    return f"ticks {reached + 1} to {wanted_tick} are lost, between {earlier.path} and {later.path}"


def _digests_near(reader: Reader, tick: int) -> Iterator[tuple[int, bytes]]:
    """Yield each tick and its digest, from the keyframe before that tick to the end of the file."""
    _, offset = reader.keyframe_before(tick)
    for item in reader.items([ChunkKind.SNAPSHOTS], offset):
        if isinstance(item, Keyframe):
            yield item.tick, item.digest
        elif isinstance(item, Tick) and item.digest:
            yield item.record.tick, item.digest
