"""Decides what becomes of a room that was open: it goes on, it is parked, or it is over.

One server and a cluster both ask `bring_back`. It says that a room is over only on evidence, and any error
parks the room instead.
"""

import logging
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from truetick.errors import GameCrash, RecordingError, TruetickError
from truetick.recording.format import Header
from truetick.recording.reader import End, Reader
from truetick.recording.resume import Resumed
from truetick.recording.summary import summarise
from truetick.shapes import COUNT_MAX
from truetick.text import printable
from truetick_server.recipe import Recipe
from truetick_server.storage import deaths
from truetick_server.storage.folder import Folder
from truetick_server.storage.resuming import last_state, read_latest
from truetick_server.storage.standing import Standing, read_standing, write_standing

log = logging.getLogger("truetick")


class Back(NamedTuple):
    """The room can go on."""

    resumed: Resumed
    probation: Standing | None  # None unless its rules are on probation.
    part: Path  # Its latest recording.


class Parked(NamedTuple):
    """These rules cannot run the room. The way back to it must be kept."""

    standing: Standing
    error: Exception | None = None  # What has just stopped it from resuming, if anything has.
    waits_for_store: bool = False  # Nothing is wrong with the room, so it is worth trying again.


class Over(NamedTuple):
    """The room has ended, so its pointer or claim may go."""

    was_given_up: bool = False  # It was ended just now, for what it did to its last process.


class _Ending(NamedTuple):
    """How a room's latest readable part stands."""

    part: Path
    header: Header
    keyframe_tick: int
    end: End | None
    whole_bytes: int  # Its size, without any last chunk that was cut short.


def bring_back(
    folder: Folder, pointer: Path, name: str, recipe: Recipe, probation_seconds: float
) -> Back | Parked | Over:
    """Only the room's owner may call it. It waits for the disk, and runs the game's code.

    `name` is what to call the room if its recording cannot be read.
    """
    recovery = _Recovery(folder, pointer, name, recipe, probation_seconds)
    try:
        outcome = recovery.run()
        if isinstance(outcome, Over):  # In a cluster, a fresh room may be opened under the same claim.
            write_standing(pointer, None)
        return outcome
    except RecordingError as error:
        # Other rules would fare no better, but a copy of the file may, so every start tries it again.
        reason = f"its recording cannot be read: {error}"
        return Parked(Standing(room=recovery.standing.room, reason=reason, since=time.time()), error)
    except (GameCrash, TruetickError) as error:
        standing = replace(recovery.standing, version=recipe.version).failed(str(error))
        write_standing(pointer, standing)
        return Parked(standing, error)
    except Exception as error:  # Neither the rules nor the recording are to blame, so nothing is barred.
        blame = "the disk failed" if isinstance(error, OSError) else "of a bug in truetick"
        return Parked(
            Standing(room=recovery.standing.room, reason=f"{blame}: {error!r}", since=time.time()), error
        )


def bring_all_back(
    folder: Folder, recipe: Recipe, probation_seconds: float
) -> dict[str, Back | Parked | Over]:
    """For a server that stands alone: what becomes of each room, by its code. It drops those that are over.

    If the rules fit no room at all, it raises TruetickError and leaves the folder as it was.
    """
    pointers = folder.pointers()
    if not pointers:
        game = recipe.rules.identity.name
        log.info("no room of %r was open in %s, so there is nothing to resume", game, folder.path)
    notes_before = {}
    outcomes = {}
    for pointer in pointers:
        with suppress(OSError):
            notes_before[pointer] = read_standing(pointer)
        outcomes[pointer] = bring_back(folder, pointer, pointer.stem, recipe, probation_seconds)
    errors = [outcome.error for outcome in outcomes.values() if isinstance(outcome, Parked)]
    misfits = [error for error in errors if type(error) is TruetickError]
    if misfits and len(misfits) == sum(not isinstance(outcome, Over) for outcome in outcomes.values()):
        for pointer, note in notes_before.items():
            write_standing(pointer, note)
        advice = "or start afresh with --no-resume; or add --from to that, to keep what still fits"
        raise TruetickError(f"{misfits[0]}; {advice}") from misfits[0]
    for pointer, outcome in outcomes.items():
        if isinstance(outcome, Over):
            folder.drop(pointer)
    return {pointer.stem: outcome for pointer, outcome in outcomes.items()}


class _Recovery:
    """One attempt to bring one room back. `standing` is as much as is known so far, even if it raises."""

    def __init__(
        self, folder: Folder, pointer: Path, name: str, recipe: Recipe, probation_seconds: float
    ) -> None:
        self.standing = Standing(room=name)
        self._folder = folder
        self._pointer = pointer
        self._recipe = recipe
        self._probation_seconds = probation_seconds

    def run(self) -> Back | Parked | Over:
        self.standing = read_standing(self._pointer) or self.standing
        ending = self._read_ending()
        if ending is None:
            return Over()
        header = ending.header
        if self.standing.run != header.run or self.standing.room != header.room:
            self.standing = Standing(room=header.room, run=header.run)
        over = self._judge_last_run(ending)
        if over is not None:
            return over
        if self._recipe.version in self.standing.barred:
            return self._stay_parked()
        return self._resume(ending)

    def _read_ending(self) -> _Ending | None:
        try:
            latest = self._folder.named_by(self._pointer)
        except FileNotFoundError:  # A claim names no part until the first has been written.
            return None

        def read(part: Path, reader: Reader) -> _Ending:
            keyframe_tick, offset = reader.last_keyframe
            summary = summarise(reader, offset)
            whole_bytes = reader.size_bytes - summary.cut_bytes
            return _Ending(part, reader.header, keyframe_tick, summary.end, whole_bytes)

        return read_latest(self._folder, latest, read)

    def _judge_last_run(self, ending: _Ending) -> Over | None:
        """If the room has failed, it is parked if that was on probation, and otherwise it is over."""
        standing = self.standing
        end = ending.end
        fault = None
        if end is not None and end.error and ending.part.name != standing.crashed_part:
            # The server that ran it did not live to deal with this crash.
            fault = deaths.Fault(end.tick, f"it crashed on tick {end.tick}, with {printable(end.error)}")
            standing = replace(standing, crashed_part=ending.part.name)
        fault = fault or deaths.judge(self._folder, ending.header)
        is_given_up = fault is not None and not 0 < fault.tick <= standing.probation_end_tick
        death = fault.last_death if fault else None
        # A death in the next epoch came while other rules ran these ticks again, if the room is on probation.
        if fault and death and end is None and (is_given_up or death.epoch == ending.header.epoch):
            standing = replace(standing, crashed_part=ending.part.name)
            with suppress(OSError):  # A full disk must not save the room.
                deaths.close_recording(ending.part, ending.whole_bytes, death, fault.text)
        if fault is not None and is_given_up:
            log.error("GIVEN UP, because %s: see %s", fault.text, ending.part, extra={"room": standing.room})
            return Over(was_given_up=True)
        if fault is not None:
            self._note(standing.failed(fault.text))
            deaths.acquit(self._folder, standing.room)
        elif not standing.reason and 0 < standing.probation_end_tick < ending.keyframe_tick:
            self._note(replace(standing, probation_end_tick=0, barred=()))
        return None

    def _stay_parked(self) -> Parked:
        if not self.standing.reason:
            # Other rules have had it since. They have not failed, so they may take it again.
            reason = "it came to rules that have failed on it before"
            self._note(replace(self.standing, version=self._recipe.version, reason=reason, since=time.time()))
        return Parked(self.standing)

    def _resume(self, ending: _Ending) -> Back | Over:
        recipe = self._recipe
        standing = self.standing
        is_new_version = standing.version not in ("", recipe.version)
        if is_new_version or standing.reason or not recipe.made(ending.header):
            if standing.version != recipe.version:
                deaths.acquit(self._folder, standing.room)
            # This is noted before the rules run at all, because they may kill the process straight away.
            self._note(replace(standing, version=recipe.version, probation_end_tick=COUNT_MAX, reason=""))
        resumed = last_state(self._folder, ending.part, recipe, after_crash=True)
        if resumed is None:
            return Over()
        simulation = resumed.simulation
        if self.standing.probation_end_tick == COUNT_MAX:
            end_tick = simulation.tick + round(self._probation_seconds * simulation.setup.tick_rate)
            self._note(replace(self.standing, probation_end_tick=min(end_tick, COUNT_MAX - 1)))
        is_on_probation = simulation.tick < self.standing.probation_end_tick
        return Back(resumed, self.standing if is_on_probation else None, ending.part)

    def _note(self, standing: Standing) -> None:
        self.standing = standing
        write_standing(self._pointer, standing)
