"""Finds the rooms that are open in a folder, whether one server or a cluster records there."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from truetick.errors import RecordingError
from truetick.recording.format import Header
from truetick.recording.reader import Reader
from truetick_server.storage.folder import Folder
from truetick_server.storage.standing import read_standing


class OpenRoom(NamedTuple):
    """A room that a server would try to resume. It is plain data, which can be sent to the worker."""

    name: str  # Its part's, if that cannot be read.
    part: str  # The file name of its latest.
    is_parked: bool = False
    barred: Sequence[str] = ()  # If it is parked, the versions of the rules that may not resume it.


class Found(NamedTuple):
    """An open room, and the header of its latest part if that can be read."""

    room: OpenRoom
    header: Header | None


def open_rooms(folder: Folder) -> Iterator[Found]:
    """Each open room of the folder's game. Raises OSError if the folder may not be read."""
    for name in _names_in(folder.claims_path.parent):
        if name.startswith(folder.prefix) and name.endswith(".room"):
            with suppress(FileNotFoundError):  # The room has just ended.
                yield _room_at(folder, folder.claims_path.parent / name)
    for name in _names_in(folder.claims_path):
        if name.startswith(folder.prefix):
            yield from _claimed_room(folder, folder.claims_path / name)


def _claimed_room(folder: Folder, home: Path) -> Iterator[Found]:
    """The room with that home, if it has a part. A node may rename the claim just as we look into it."""
    looked_in: list[str] = []
    while (claims := _names_in(home)) != looked_in:
        looked_in = claims
        for claim in claims:
            with suppress(FileNotFoundError, NotADirectoryError):
                yield _room_at(folder, home / claim / "part")
                return


def _names_in(path: Path) -> list[str]:
    """Unlike `glob`, this does not take a folder that we may not read for an empty one."""
    try:
        return sorted(os.listdir(path))
    except (FileNotFoundError, NotADirectoryError):
        return []


def _room_at(folder: Folder, pointer: Path) -> Found:
    part = folder.named_by(pointer)
    try:
        with Reader.open(part) as reader:
            header = reader.header
    except RecordingError:
        return Found(OpenRoom(part.name, part.name), None)
    standing = read_standing(pointer)
    if standing is not None and standing.run == header.run and standing.reason:
        return Found(OpenRoom(header.room, part.name, is_parked=True, barred=standing.barred), header)
    return Found(OpenRoom(header.room, part.name), header)
