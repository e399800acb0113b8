"""`serve --reload`: when the rules are saved, every room goes on under them, or else none does."""

import asyncio
import logging

from truetick.errors import GameCrash, TruetickError
from truetick.simulation.reloading import POLL_SECONDS, Watch, complaint, reloaded, rules_files
from truetick_server.rooms import Rooms

log = logging.getLogger("truetick")


async def follow_rules(rooms: Rooms) -> None:
    """Runs until it is cancelled."""
    watch = Watch(rules_files(rooms.recipe.rules))
    while True:
        await asyncio.sleep(POLL_SECONDS)
        if watch.was_saved():
            watch = _reload(rooms, watch)


def _reload(rooms: Rooms, saved: Watch) -> Watch:
    """Return what to watch from now on."""
    old = rooms.recipe.rules
    watch = Watch(rules_files(old))
    try:
        with reloaded(old) as rules:
            if watch.is_stale():  # So the digest may not be of the code that was loaded.
                return saved
            if rules.identity == old.identity:
                return watch
            watch = Watch(rules_files(rules))
            rooms.reload(rules)
    except (GameCrash, TruetickError) as error:
        line, extra = complaint(error)
        log.error("the old rules run on, because %s", line, extra=extra)
    else:
        log.info("reloaded %s", rules.files[0].name)
    return watch
