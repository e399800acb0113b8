"""`truetick debug`: runs up to a tick, and then runs that tick under a debugger."""

import logging
from collections.abc import Callable, Mapping
from types import TracebackType
from typing import Any, NamedTuple

import click

from truetick.cli.debuggers import GamePdb, Visit, with_breakpoint
from truetick.cli.opening import clear_bar
from truetick.cli.trace import describe_change, describe_write
from truetick.errors import GameCrash, Hung, RecordingError, TruetickError, game_file_test
from truetick.loading.rules import Rules
from truetick.recording.format import PREAMBLE
from truetick.recording.rerun import setup_for
from truetick.replay import Recording
from truetick.replay.last_write import WriteSearch
from truetick.replay.watch import FieldWatch
from truetick.rules.game import HOOKS, SIGHT_HOOKS, Game
from truetick.simulation.simulation import Simulation
from truetick.text import suggest

log = logging.getLogger("truetick")


class StopOptions(NamedTuple):
    """Where the user asked to stop within the tick. By default, that is at the start of each hook."""

    hook: str | None  # Only in this hook.
    breaks: tuple[str, ...]  # Only at these places.
    ide: bool  # In the debugger that is running this process, and not in pdb.
    # Only where a line begins for the so-manyth time on the tick. Each has what to say on stopping there.
    visits: Mapping[Visit, str] | None = None


class _Quit(BaseException):
    """The user has quit pdb. It is no `Exception`, since the engine takes those for a crash of the game."""


class _StoppingCaller:
    """Stands in as a simulation's `caller` for the chosen tick, and calls each hook under the debugger."""

    def __init__(self, rules: Rules, stops: StopOptions) -> None:
        self._stops = stops
        self._stopped_in_ide = False
        self._pdb = GamePdb(stops.visits)
        for place in stops.breaks:
            self._pdb.add_break(rules, place)

    @property
    def has_stopped(self) -> bool:
        return self._pdb.has_stopped or self._stopped_in_ide

    def debugs(self, hook: str) -> bool:
        """Whether that hook runs under the debugger. If so, it is run even if it hung when recorded."""
        return self._stops.hook in (None, hook)

    def __call__(self, hook: Callable[..., object], world: Any, *arguments: object) -> object:
        stops = self._stops
        name = world._state.hook
        is_the_default = getattr(hook, "__func__", None) is getattr(Game, name)  # The game lacks this hook.
        if is_the_default or not self.debugs(name):
            return hook(world, *arguments)
        if stops.ide:
            self._stopped_in_ide = True
            return with_breakpoint(hook)(world, *arguments)
        self._pdb.only_at_breaks = bool(stops.breaks or stops.visits)
        if not self._pdb.only_at_breaks:
            click.echo(f"tick {world.tick}, in {name}. `c` goes on to the next hook, and `q` quits.")
        answer = self._pdb.runcall(hook, world, *arguments)
        if self._pdb.has_quit:
            raise _Quit
        return answer


def stops_at_last_writes(
    recording: Recording, watch: FieldWatch, tick: int | None
) -> tuple[int, StopOptions]:
    """Return the last tick up to that one on which the field changed, and a stop before each change on it."""
    found = WriteSearch(recording, watch, recording._tail.last_tick if tick is None else tick).run()
    label = f"{watch.kind.__name__}.{watch.name}"
    visits = {}
    for write in found.writes:
        if write.file is not None:
            news = f"tick {found.tick}: the next line changes {label} {describe_change(write)}"
            visits[Visit(write.file, write.line, write.visit)] = news
    if not visits:
        raise TruetickError(
            f"no line of the game's made the last change, on tick {found.tick}: {describe_write(found.last)}"
        )
    return found.tick, StopOptions(None, (), False, visits)


def run_debugger(recording: Recording, tick: int | None, stops: StopOptions) -> bool:
    """Debug that tick, or with no tick run on to a crash. Return False if the game raised."""
    hooks = HOOKS + SIGHT_HOOKS
    if stops.hook is not None and stops.hook not in hooks:
        raise TruetickError(f"there is no hook {stops.hook!r}. {suggest(stops.hook, hooks)}")
    if stops.ide and stops.breaks:
        raise TruetickError("--break is for pdb. With --ide, set breakpoints in the IDE")
    if tick is None and (stops.hook or stops.breaks):
        tick = recording._tail.aborted_tick
        if tick is None:
            raise TruetickError("say which tick to stop on, with --tick")
    try:
        if tick is None:
            _run_to_crash(recording)
        else:
            _debug_tick(recording, tick, stops)
    except GameCrash as crash:
        clear_bar(recording)
        if stops.ide:  # An IDE stops on an exception that nothing catches.
            raise crash.error from None
        _post_mortem(crash)
        return False
    except _Quit:
        pass
    return True


def _run_to_crash(recording: Recording) -> None:
    """Run to the end, and let out any GameCrash. If none comes, say so."""
    tail = recording._tail
    crashed_tick = tail.aborted_tick if tail.end and tail.end.error else None
    # A recorded crash is at the end. With none, today's rules might raise anywhere, so every tick must run.
    start = PREAMBLE.size if crashed_tick is None else None
    for _step in recording._steps(tail.last_tick, tail.last_tick, start=start):
        pass
    if crashed_tick is None:
        raise TruetickError(f"nothing in {recording.path} raises, so say which tick to stop on, with --tick")
    advice = ""
    if recording._same_rules and recording._fixed_start is None:
        advice = "; if the rules keep state outside the world, try --from-start"
    log.info("tick %d no longer raises%s", crashed_tick, advice)


def _debug_tick(recording: Recording, tick: int, stops: StopOptions) -> None:
    never_finished = tick == recording._tail.aborted_tick
    if not never_finished:
        recording._check_tick(tick)
    rules = recording._rules
    caller = _StoppingCaller(rules, stops)
    if tick == 0:  # The game's `start` is all that runs on this tick.
        Simulation.start(rules, setup_for(recording._reader, rules), caller)
    else:
        # The hooks that decide who sees what are no part of a tick, so they run only if they are asked for.
        # For a tick that never finished, the replay runs them anyway.
        wants_sight_hooks = bool(stops.breaks) or stops.hook in SIGHT_HOOKS
        _run_tick(recording, tick, caller, look=wants_sight_hooks and not never_finished)
    if caller.has_stopped:
        log.info("tick %d has finished", tick)
    elif stops.breaks:
        raise TruetickError(f"no breakpoint was reached on tick {tick}")
    else:
        raise TruetickError(f"the game ran no {stops.hook or 'hook'} on tick {tick}")


def _run_tick(recording: Recording, tick: int, caller: _StoppingCaller, *, look: bool) -> None:
    """Run as usual up to the tick before, and then run this one through the caller."""
    attached = False
    for step, _ in recording._steps(tick - 1, tick):
        if step.simulation.tick < tick:
            clear_bar(recording)
            step.simulation.caller = caller
            attached = True
        elif look:
            step.simulation.check_sight()
    if not attached:
        raise RecordingError(f"{recording.path} does not hold what led to tick {tick}")


def _post_mortem(crash: GameCrash) -> None:
    """Print the crash, and open pdb on the line of the game that raised."""
    click.echo(crash.report(), err=True)
    if isinstance(crash.error, Hung):  # The hook was not run, so there is no frame to open.
        return
    traceback = _game_traceback(crash.error)
    if traceback is None:
        log.info(
            "that was found when the hook had returned. To step through it, add --tick %s --hook %s",
            crash.tick,
            crash.where,
        )
        return
    debugger = GamePdb()
    debugger.reset()
    debugger.interaction(None, traceback)


def _game_traceback(error: BaseException) -> TracebackType | None:
    """Return the error's traceback with only the game's own frames, or None if it has none."""
    is_game_file = game_file_test()
    entries = []
    entry = error.__traceback__
    while entry is not None:
        if is_game_file(entry.tb_frame.f_code.co_filename):
            entries.append(entry)
        entry = entry.tb_next
    # A traceback is a list that is linked from the outermost call, so it is built from the innermost.
    trimmed = None
    for entry in reversed(entries):
        trimmed = TracebackType(trimmed, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return trimmed
