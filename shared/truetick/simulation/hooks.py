"""Calls a game's hooks, checks what they wrote, and explains what went wrong."""

import operator
from collections.abc import Callable
from typing import Any

from truetick.errors import GameCrash, Refuse, Stuck
from truetick.rules.game import Game
from truetick.world.loans import stale_error
from truetick.world.state import State
from truetick.world.world import World, clean_reason


def run_hook(
    game: Game, world: World, hook: str, *arguments: Any, caller: Callable[..., object] = operator.call
) -> str | None:
    """Run one hook, on the server or in prediction. Return the reason if it refused a command."""
    state = world._state
    refusal = None
    try:
        state.hook = hook
        try:
            caller(getattr(game, hook), world, *arguments)
        except Refuse as no:
            if hook != "command":
                no.add_note("tt.Refuse answers a command, so it belongs in the `command` hook.")
                raise
            refusal = clean_reason(no)
        state.hook = ""
        state.end_hook()
    except (Exception, SystemExit, Stuck) as error:
        state.hook = ""
        raise GameCrash(explained(error, state), hook, state.tick) from error
    return refusal


def explained(error: BaseException, state: State | None = None) -> BaseException:
    """numpy says only "read-only" of a column that cannot be written. Say which one, and why."""
    if type(error) is not ValueError or "read-only" not in str(error):
        return error
    held: set[int] = set()
    trace = error.__traceback__
    while trace is not None:
        held.update(map(id, trace.tb_frame.f_locals.values()))
        trace = trace.tb_next
    stale = [entry for store in state.stores.values() for entry in store.loans.stale] if state else []
    if labels := {entry.label for entry in stale if id(entry.view) in held}:
        return stale_error(f"The column {' or '.join(sorted(labels))}").with_traceback(error.__traceback__)
    error.add_note(
        "These are read-only: `id`, a column fetched before a spawn or despawn, a despawned entity, "
        "world.seen_by, and the world of a view."
    )
    return error
