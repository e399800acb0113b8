"""Finds in a folder the rooms that were open, and the last state of each."""

import logging
from contextlib import suppress
from pathlib import Path

from truetick import text
from truetick.errors import RecordingError, TruetickError
from truetick.recording.format import SHUTDOWN
from truetick.recording.reader import Reader
from truetick.recording.resume import Over, Resumed, resume
from truetick.recording.summary import summarise
from truetick_server.options import Recipe
from truetick_server.storage.folder import Folder

log = logging.getLogger("truetick")


def last_state(folder: Folder, latest: Path, recipe: Recipe) -> Resumed | None:
    """Raises TruetickError if the rules cannot hold it."""
    for part in folder.with_earlier(latest):
        try:
            with Reader.open(part) as reader:
                return resume(reader, recipe.rules, recipe.settings, **recipe.rates)
        except RecordingError as error:
            log.warning("%s; trying the part before it, if there is one", error)
        except Over as why:
            log.warning("not resuming %s: %s", part, why)
            break
        except TruetickError as error:
            raise TruetickError(f"cannot resume {part}: {error}. Put the rules back") from error
    return None


def open_rooms(folder: Folder, recipe: Recipe) -> list[Resumed]:
    """Every room is read before any is written, so that a refusal changes nothing."""
    try:
        states = {part: last_state(folder, part, recipe) for part in folder.latest_parts()}
    except TruetickError as error:
        advice = "or start afresh with --no-resume; or add --from to that, to keep what still fits"
        raise TruetickError(f"{error}; {advice}") from error
    if not states:
        game = recipe.rules.identity.name
        log.info("no room of %r was open in %s, so there is nothing to resume", game, folder.path)
    folder.forget_all([part for part, state in states.items() if state is None])
    return list(filter(None, states.values()))


def start_afresh(folder: Folder) -> None:
    parts, unfinished = folder.latest_parts() if folder.is_ours else [], []
    for part in parts:
        with suppress(RecordingError), Reader.open(part) as reader:
            end = summarise(reader, reader.last_keyframe[1]).end
            unfinished += [part] * (end is None or end.reason != SHUTDOWN)
    if unfinished:
        log.warning(
            "with no --resume, %s left open will not go on. --from still can, as from %s",
            text.count(len(unfinished), "room"),
            unfinished[0],
        )
    folder.forget_all(parts)
