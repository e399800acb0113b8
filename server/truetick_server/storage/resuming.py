"""Finds in a folder the rooms that were open when their server stopped, and the last state of each.

Nothing here changes a recording. `resumable_rooms` and `start_afresh` delete pointers, so a server calls
them as it starts, before the disk's threads do. `last_state` only reads, and any thread may call it.
"""

import logging
from pathlib import Path

from truetick import text
from truetick.errors import RecordingError, TruetickError
from truetick.recording.format import SHUTDOWN
from truetick.recording.reader import Reader
from truetick.recording.resume import NothingToResume, Resumed, resume
from truetick.recording.summary import summarise
from truetick_server.recipe import Recipe
from truetick_server.storage.folder import Folder

log = logging.getLogger("truetick")


def last_state(folder: Folder, latest: Path, recipe: Recipe) -> Resumed | None:
    """A room as its latest readable part left it, or None if the room is over or no part can be read.

    Raises TruetickError if the recorded world does not fit the recipe's rules.
    """
    for part in folder.with_earlier(latest):
        try:
            with (
                Reader.open(part) as reader,
                folder.running.room(reader.header.room, reader.last_keyframe[0] + 1) as slot,
            ):
                return resume(reader, recipe.rules, recipe.settings, on_tick=slot.at, **recipe.rates)
        except RecordingError as error:
            log.warning("%s; trying the part before it, if there is one", error)
        except NothingToResume as why:
            log.warning("not resuming %s: %s", part, why)
            return None
        except TruetickError as error:
            raise TruetickError(f"cannot resume {part}: {error}. Put the rules back") from error
    return None


def resumable_rooms(folder: Folder, recipe: Recipe) -> list[Resumed]:
    """The last state of each room that can go on. The pointers of the other rooms are deleted.

    Every room is read before anything is deleted, so if one does not fit the rules, the folder is unchanged.
    """
    try:
        states = {part: last_state(folder, part, recipe) for part in folder.latest_parts()}
    except TruetickError as error:
        advice = "or start afresh with --no-resume; or add --from to that, to keep what still fits"
        raise TruetickError(f"{error}; {advice}") from error
    if not states:
        game = recipe.rules.identity.name
        log.info("no room of %r was open in %s, so there is nothing to resume", game, folder.path)
    folder.forget_all([part for part, state in states.items() if state is None])
    return [state for state in states.values() if state is not None]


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
    folder.forget_all(parts)


def _was_interrupted(part: Path) -> bool:
    """Whether a part can be read, and ends in anything other than an orderly shutdown."""
    try:
        with Reader.open(part) as reader:
            _, keyframe_offset = reader.last_keyframe
            end = summarise(reader, keyframe_offset).end
    except RecordingError:
        return False
    return end is None or end.reason != SHUTDOWN
