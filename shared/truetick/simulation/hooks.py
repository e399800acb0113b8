"""Calls a game's hooks, checks what they wrote, and explains what went wrong."""

from collections.abc import Callable, Mapping
from typing import Any

from truetick.errors import GameCrash, GameError, Refuse, Stuck
from truetick.rules.game import Game
from truetick.world.loans import stale_error
from truetick.world.state import State
from truetick.world.world import World, clean_reason

# All that game code can raise and that stops only its own room. KeyboardInterrupt is the user's, and goes on.
GAME_FAILURES = (Exception, SystemExit, Stuck)
# What a game can cause while its columns are checked: a value that a field refuses, a numpy warning that it
# has made fatal, or a world too large. Anything else there is a bug in the engine.
_CHECK_FAILURES = (GameError, FloatingPointError, RuntimeWarning, MemoryError, Stuck)


def create_game(game: type[Game], settings: Mapping[str, Any]) -> Game:
    """Make the instance whose hooks are called. Raises GameCrash if its `__init__` does."""
    try:
        return game._create(settings)
    except Exception as error:
        raise GameCrash(error, "__init__") from error


def run_hook(
    game: Game, world: World, hook: str, arguments: tuple[Any, ...], caller: Callable[..., object]
) -> str | None:
    """Run one hook, on the server or in prediction. Return the reason if it refused a command.

    The hook is called through `caller`, with the world and then `arguments`. This function has no compiled
    twin, because a server's watchdog knows a running hook by its frame.

    Raises `GameCrash` if the hook raises, or leaves a value in a column that its field does not allow.
    """
    state = world._state
    refusal = None
    try:
        state.hook = hook
        try:
            caller(getattr(game, hook), world, *arguments)
        except Refuse as refuse:
            if hook != "command":
                refuse.add_note("tt.Refuse answers a command, so it belongs in the `command` hook.")
                raise
            refusal = clean_reason(refuse)
        if state.interruption:
            raise state.interruption
    except GAME_FAILURES as error:
        state.hook = ""
        raise GameCrash(explained(error, state), hook, state.tick) from error
    try:
        state.hook = ""
        state.end_hook()
    except _CHECK_FAILURES as error:
        raise GameCrash(error, hook, state.tick) from error
    return refusal


def explained(error: BaseException, state: State | None = None) -> BaseException:
    """The error to show the author.

    numpy says only "read-only" of a column that cannot be written. This says which column, and why.
    A hook that was interrupted is shown where it hung, whatever it has raised since.
    """
    if state is not None and state.interruption:
        return state.interruption
    if type(error) is not ValueError or "read-only" not in str(error):
        return error
    if state is not None:
        labels = _stale_columns_in_use(error, state)
        if labels:
            return stale_error(f"The column {' or '.join(labels)}").with_traceback(error.__traceback__)
    error.add_note(
        "These are read-only: `id`, a column fetched before a spawn or despawn, a despawned entity, "
        "the column of a List or a Dict, the `owner` of a saved kind, world.seen_by, and the world of a view."
    )
    return error


def _stale_columns_in_use(error: BaseException, state: State) -> list[str]:
    """The columns that were fetched before a spawn or despawn, and are in a variable of the failed code."""
    local_ids: set[int] = set()
    traceback = error.__traceback__
    while traceback is not None:
        local_ids.update(map(id, traceback.tb_frame.f_locals.values()))
        traceback = traceback.tb_next
    labels = set()
    for store in state.stores.values():
        for loan in store.loans.stale:
            if id(loan.view) in local_ids:
                labels.add(loan.label)
    return sorted(labels)
