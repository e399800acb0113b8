"""Calls a game's hooks, checks what they wrote, and explains what went wrong."""

from typing import Any

from truetick.errors import GameCrash, GameError, Refuse
from truetick.simulation.game import Game
from truetick.world.state import State
from truetick.world.world import World, clean_reason


def run_hook(game: Game, world: World, hook: str, *arguments: Any) -> str | None:
    """Run one hook, on the server or in prediction. Return the reason if it refused a command."""
    state = world._state
    state.hook = hook
    refusal = None
    try:
        try:
            getattr(game, hook)(world, *arguments)
        except Refuse as no:
            if hook != "command":
                raise
            refusal = clean_reason(no)
        state.end_hook()
    except (Exception, SystemExit) as error:
        raise GameCrash(_explained(error, state), hook, state.tick) from error
    finally:
        state.hook = ""
    return refusal


def _explained(error: BaseException, state: State) -> BaseException:
    """numpy says only "read-only" of a column that was taken back. Say which one, and why."""
    if type(error) is not ValueError or "read-only" not in str(error):
        return error
    recalled = [entry for store in state.stores.values() for entry in store.recalled]
    if not recalled:
        return error
    held: set[int] = set()
    trace = error.__traceback__
    while trace is not None:
        held.update(map(id, trace.tb_frame.f_locals.values()))
        trace = trace.tb_next
    labels = {label for view, label in recalled if id(view) in held} or {label for _, label in recalled}
    return GameError(
        f"The column {' or '.join(sorted(labels))} was fetched before a spawn or despawn, so its rows no "
        "longer line up. Fetch it from the table again, or spawn and despawn last."
    ).with_traceback(error.__traceback__)
