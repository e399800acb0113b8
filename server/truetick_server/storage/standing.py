"""How an open room stands with the versions of its rules: which is on probation, and which have failed.

Rules that differ from a room's last ones are on probation for a while. If the room fails meanwhile it is
parked: it keeps its pointer or claim, as any open room does, and only other rules may resume it. All of that
is in a note beside the pointer. A room that has only ever had one version has no note.
"""

import json
import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Self

from truetick import shapes
from truetick.errors import Malformed
from truetick.recording.writer import open_privately
from truetick.windows import when_not_in_use

VERSIONS_BARRED_MAX = 16  # For one room. Over: the oldest may try it again.
_SECONDS_MAX = 2**53


@dataclass(frozen=True, kw_only=True)
class Standing:
    """What the note says. Each version is a `Recipe.version`."""

    room: str  # Its name, or its code if nothing that holds the name can be read.
    run: str = ""  # So that the note is not taken for that of a later room with the same name.
    version: str = ""  # The last that took the room.
    probation_end_tick: int = 0  # A failure up to this tick is put down to that version.
    # Those that have failed. They stay barred until a probation is passed, or two could take turns for ever.
    barred: tuple[str, ...] = ()
    crashed_part: str = ""  # The file that ends in the crash that parked it, so that no other is blamed.
    reason: str = ""  # Why it is parked, or empty if it is not. It may hold a path, so players are not told.
    since: float = 0  # The time of day when it was parked, in seconds.

    def failed(self, reason: str) -> Self:
        """Parked, with its last version barred."""
        barred = (*self.barred, self.version)[-VERSIONS_BARRED_MAX:]
        return replace(self, barred=barred, reason=reason, since=time.time())

    def has_waited(self, seconds: float) -> bool:
        """Whether it has been parked that long. One that could not even be read waits on."""
        return bool(self.reason) and self.version in self.barred and time.time() - self.since > seconds


def note_beside(pointer: Path) -> Path:
    """Where the note is of the room with that pointer, or with that `part` in its claim."""
    return pointer.with_suffix(".standing")


def read_standing(pointer: Path) -> Standing | None:
    """None if there is no note, or it is damaged. Raises OSError if the disk fails."""
    try:
        note = json.loads(note_beside(pointer).read_bytes())
        shapes.mapping(note, "the note", *(member.name for member in fields(Standing)))
        if type(note["barred"]) is not list:
            raise Malformed("the barred versions must be an array")
        return Standing(
            room=shapes.string(note["room"], "the room"),
            run=shapes.string(note["run"], "the run"),
            version=shapes.string(note["version"], "the version"),
            probation_end_tick=shapes.integer(note["probation_end_tick"], "the end of the probation"),
            barred=tuple(shapes.string(version, "a version") for version in note["barred"]),
            crashed_part=shapes.string(note["crashed_part"], "the part"),
            reason=shapes.string(note["reason"], "the reason"),
            since=shapes.number(note["since"], "the time", 0, _SECONDS_MAX),
        )
    except (FileNotFoundError, ValueError):
        return None


def write_standing(pointer: Path, standing: Standing | None) -> None:
    """Replace the note in one step, or with None delete it. A full disk must not stop a room resuming."""
    path = note_beside(pointer)
    draft = path.with_suffix(".draft")
    with suppress(OSError):
        if standing is None:
            when_not_in_use(os.remove, path)
            return
        with open(draft, "w", encoding="utf-8", opener=open_privately) as file:
            json.dump(asdict(standing), file)
        when_not_in_use(os.replace, draft, path)
