"""`serve --reload`: when the rules are saved, every room goes on under them, or else none does."""

import asyncio
import logging
from collections.abc import Coroutine

from truetick.errors import GameCrash, TruetickError
from truetick.loading.reloading import POLL_SECONDS, FileWatch, log_entry_for, reloaded, watch_rules
from truetick_server.hosting.rooms import Rooms

log = logging.getLogger("truetick")


def follow_rules(rooms: Rooms) -> Coroutine[None, None, None]:
    """Give a job that runs until it is cancelled.

    It watches from now, and not from its first step, which comes after the server has said that it serves.
    """
    return _follow(rooms, watch_rules(rooms.recipe.rules))


async def _follow(rooms: Rooms, watch: FileWatch) -> None:
    while True:
        await asyncio.sleep(POLL_SECONDS)
        if watch.was_saved():
            watch = _reload(rooms, watch)


def _reload(rooms: Rooms, old_watch: FileWatch) -> FileWatch:
    """Load the rules again, and give them to the rooms. Return what to watch from now on."""
    old = rooms.recipe.rules
    is_held = any(room.awaits_mending for room in rooms.values())
    # Both are made before the load, so that a save during it is not missed.
    watch = watch_rules(old)
    watch_with_folder = watch_rules(old, old.files[0].parent)
    try:
        with reloaded(old) as rules:
            if watch.is_stale():
                # The digest may not be of the code that was loaded. The old watch will ask for another try.
                return old_watch
            if rules.identity == old.identity and not is_held:
                log.info("%s is the same as the rules that are running", rules.files[0].name)
                return watch
            watch = watch_rules(rules)
            rooms.reload(rules)
    except (GameCrash, TruetickError) as error:
        line, extra = log_entry_for(error)
        outcome = "the game stays paused" if is_held else "the old rules run on"
        log.error("%s, because %s", outcome, line, extra=extra)
        if isinstance(error, GameCrash):
            if "world.one(" in str(error.error):
                log.error("`start` does not run again on a reload. Restart for what it spawns")
            if isinstance(error.error, ModuleNotFoundError):
                return watch_with_folder  # For the missing file to appear.
        return watch
    log.info("reloaded %s", rules.files[0].name)
    return watch
