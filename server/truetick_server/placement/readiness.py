"""Holds a starting node back until its rules have passed a trial on the cluster's open rooms.

A node that is held back is alive, and sends players on to the others. It takes no room, and `/readyz` says
why. So a rolling upgrade to bad rules stops at its first node.
"""

import asyncio
import logging
import time
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from truetick import text
from truetick.checking.against import Verdict, cautions
from truetick.checking.job import Job
from truetick.errors import TruetickError
from truetick.protocol.server.limits import Limits
from truetick_server.placement.leases import Leases, Unreachable
from truetick_server.recipe import Recipe
from truetick_server.storage.folder import Folder
from truetick_server.trial.rooms import OpenRoom, open_rooms
from truetick_server.trial.running import Trial
from truetick_server.trial.worker import Plan

log = logging.getLogger("truetick")

PLAY_SECONDS = 10  # Of game time, for each room: so much of its past is run again, and so much made up.
RETRY_SECONDS = 15  # After a trial that failed. The room may have ended since, or moved on.
_PLAYING_SHARE = 0.5  # Of the trial's time. The rest is for starting its process, and loading worlds.
_TRYING = "trying these rules on the open rooms"
_WAY_OUT = "Put the old rules back, or go on regardless with --limit trial_rooms_max=0"


class Readiness:
    """Decides when a node may take rooms. Call `look` before it joins its cluster, and then run `earn`."""

    def __init__(self, recipe: Recipe, folder: Folder, leases: Leases, limits: Limits) -> None:
        self.obstacle: str | None = None  # Why the node is held back. It is fit for anybody to read.
        self._recipe = recipe
        self._folder = folder
        self._leases = leases
        self._limits = limits

    async def look(self) -> None:
        """Hold the node back if there is a room to try. If not, it is ready from its first moment."""
        try:
            if await asyncio.to_thread(self._rooms_to_try, ()):
                self.obstacle = _TRYING
        except OSError as error:
            raise self._folder.unusable(error) from error

    async def earn(self) -> None:
        """Return once the rules have passed. While they fail, try again now and then."""
        logged = None
        while self.obstacle is not None:
            try:
                failure = await self._try_rooms()
            except (OSError, Unreachable, TruetickError) as error:
                obstacle = "the open rooms could not be tried"
                cause = f"{obstacle}: {error}"
            else:
                if failure is None:
                    self.obstacle = None
                    return
                obstacle = _in_public(failure)
                cause = failure.describe()
            self.obstacle = obstacle
            if obstacle != logged:
                log.error("not ready, and taking no rooms: %s. %s", cause, _WAY_OUT)
                logged = obstacle
            await asyncio.sleep(RETRY_SECONDS)

    def _rooms_to_try(self, running: Collection[str]) -> list[OpenRoom]:
        """Those that are running come first. A parked room has failed already, and has nothing to lose."""
        if self._limits.trial_rooms_max == 0:
            return []
        rooms = []
        for room, header in open_rooms(self._folder):
            if header is not None and not room.is_parked and not self._recipe.made(header):
                rooms.append(room)
        rooms.sort(key=lambda room: room.name not in running)
        return rooms[: self._limits.trial_rooms_max]

    async def _try_rooms(self) -> Verdict | None:
        """The verdict that holds this node back, if there is one."""
        running = {room["name"] for node in await self._leases.survey() for room in node.rooms}
        rooms = await asyncio.to_thread(self._rooms_to_try, running)
        if not rooms:
            log.info("ready: no open room has other rules any more")
            return None
        recipe = self._recipe
        seconds_max = self._limits.trial_seconds_max
        job = Job.of(recipe.rules, 0, PLAY_SECONDS, 0, dict(recipe.settings), self._folder.path)
        # A hang must show before the trial's time is up, even if hooks have no limit.
        tick_seconds_max = min(self._limits.hook_seconds_max or seconds_max, seconds_max / 4)
        room_seconds_max = seconds_max * _PLAYING_SHARE / len(rooms)
        trial = Trial(
            job, Plan(recipe.rules.identity.source, recipe.rates, room_seconds_max, tick_seconds_max)
        )
        timer = asyncio.get_running_loop().call_later(seconds_max, trial.stop)
        began = time.monotonic()
        try:
            verdicts = await asyncio.to_thread(_until_an_obstacle, trial, rooms, running)
        finally:
            timer.cancel()
            trial.stop()
        # Not in the thread, which goes on when the node is stopped, and would then log that it is ready.
        return _conclude(verdicts, rooms, running, time.monotonic() - began)


def _is_obstacle(verdict: Verdict, running: Collection[str]) -> bool:
    """A failure in made-up play counts only if a node is running that room.

    If its own rules are as bad, the room then stops there, and is not in the next trial. A room that nobody
    runs would never make way.
    """
    is_excused = verdict.in_made_up_play and verdict.room not in running
    return verdict.outcome == "failed" and not is_excused


def _until_an_obstacle(trial: Trial, rooms: list[OpenRoom], running: Collection[str]) -> list[Verdict]:
    """Run the trial until a room fails in a way that holds the node back."""
    verdicts = []
    with closing(trial.verdicts(rooms)) as coming:
        for verdict in coming:
            verdicts.append(verdict)
            if _is_obstacle(verdict, running):
                break
    return verdicts


def _conclude(
    verdicts: list[Verdict], rooms: list[OpenRoom], running: Collection[str], seconds: float
) -> Verdict | None:
    """Return the verdict that holds the node back, or else log that it is ready."""
    for verdict in verdicts:
        if _is_obstacle(verdict, running):
            return verdict
    if not verdicts:
        return Verdict(rooms[0].name, "unjudged", "trial_seconds_max ran out")
    if all(verdict.outcome == "unjudged" for verdict in verdicts):
        return verdicts[0]
    for verdict in verdicts:
        if verdict.outcome in ("failed", "unjudged"):
            log.warning("%s. That does not hold this node back", verdict.describe())
    passed = sum(verdict.outcome == "ok" for verdict in verdicts)
    for caution in cautions(verdicts):
        log.warning("%s", caution)
    log.info("ready: these rules played %d of %s, in %.1f s", passed, text.count(len(rooms), "room"), seconds)
    return None


def _in_public(verdict: Verdict) -> str:
    """For `/readyz`, which needs no password. A room's name or an error's text could give a secret away."""
    if verdict.outcome == "unjudged":
        return "the open rooms could not be tried"
    if verdict.file is None:
        return "these rules cannot go on with an open room"
    return f"these rules fail in an open room, at {text.printable(Path(verdict.file).name)}:{verdict.line}"
