"""Reads the last state of a room that was open when its server stopped. recovery.py decides its fate.

Nothing here changes a recording. `start_afresh` deletes pointers, so a server calls it as it starts, before
the disk's threads do. The rest only reads, and any thread may call it.
"""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from truetick import text
from truetick.errors import RecordingError, TruetickError
from truetick.recording.format import SHUTDOWN
from truetick.recording.reader import Reader
from truetick.recording.resume import NothingToResume, Resumed, resume
from truetick.recording.summary import summarise
from truetick_server.recipe import Recipe
from truetick_server.storage.folder import Folder
from truetick_server.storage.hook_marks import HookMarker
from truetick_server.storage.running import label_for

log = logging.getLogger("truetick")

Result = TypeVar("Result")


def read_latest(folder: Folder, latest: Path, read: Callable[[Path, Reader], Result]) -> Result | None:
    """What `read` makes of the latest part that is not damaged, or None if every part has been deleted.

    Raises RecordingError if all that are left are damaged. A disk that fails raises OSError, since an
    earlier part would lose play that is not lost at all.
    """
    damage = None
    for part in folder.with_earlier(latest):
        try:
            with Reader.open(part) as reader:
                return read(part, reader)
        except RecordingError as error:
            cause = error.__cause__
            if not isinstance(cause, OSError):
                damage = damage or error
            elif not isinstance(cause, FileNotFoundError):
                raise cause from None
            log.warning("%s; trying the part before it, if there is one", error)
    if damage is not None:
        raise damage
    return None


def last_state(folder: Folder, latest: Path, recipe: Recipe, *, after_crash: bool = False) -> Resumed | None:
    """A room as its latest readable part left it, or None if the room is over.

    Raises as `read_latest` does, or TruetickError if the recorded world does not fit the recipe's rules.
    """

    def read(part: Path, reader: Reader) -> Resumed | None:
        header = reader.header
        slot = folder.running.slot()
        keyframe_tick, _ = reader.last_keyframe
        label = label_for(header.room, header.run, header.epoch + 1, keyframe_tick)
        try:
            return resume(
                reader,
                recipe.rules,
                recipe.settings,
                **recipe.rates,
                after_crash=after_crash,
                on_tick=lambda tick: slot.enter(label, tick),
                caller=HookMarker(slot, time.perf_counter_ns).call_hook,
            )
        except NothingToResume as why:
            log.warning("not resuming %s: %s", part, why)
            return None
        except RecordingError:
            raise
        except TruetickError as error:
            cause = str(error).removesuffix(".")
            raise TruetickError(f"cannot resume {part}: {cause}. Put the rules back") from error
        finally:
            slot.leave()

    return read_latest(folder, latest, read)


def start_afresh(folder: Folder) -> None:
    """Delete the pointers of this game's open rooms, with a warning if any was not shut down on purpose."""
    if not folder.holds_lock:
        return
    parts = folder.latest_parts()
    interrupted = [part for part in parts if _was_interrupted(part)]
    if interrupted:
        log.warning(
            "with no --resume, %s left open will not go on. --from still can, as from %s",
            text.count(len(interrupted), "room"),
            interrupted[0],
        )
    for pointer in folder.pointers():
        folder.drop(pointer)


def _was_interrupted(part: Path) -> bool:
    """Whether a part can be read, and ends in anything other than an orderly shutdown."""
    try:
        with Reader.open(part) as reader:
            _, keyframe_offset = reader.last_keyframe
            end = summarise(reader, keyframe_offset).end
    except RecordingError:
        return False
    return end is None or end.reason != SHUTDOWN
