"""`truetick debug`: runs up to a tick, and then runs that tick under a debugger."""

import ast
import linecache
import logging
import pdb
from collections.abc import Callable
from types import CodeType, FrameType, FunctionType, MethodType, TracebackType
from typing import Any, NamedTuple

import click

from truetick.cli.opening import clear_bar
from truetick.errors import GameCrash, RecordingError, TruetickError, game_file_test
from truetick.recording.format import PREAMBLE
from truetick.recording.rerun import setup_for
from truetick.replay import Recording
from truetick.rules.game import HOOKS, SIGHT_HOOKS, Game
from truetick.simulation.simulation import Simulation
from truetick.text import suggest

log = logging.getLogger("truetick")


class Stops(NamedTuple):
    hook: str | None
    breaks: tuple[str, ...]
    ide: bool


class _Quit(BaseException):
    """Goes past the engine, which catches what a game raises."""


class _Pdb(pdb.Pdb):
    """Steps through the game's code alone."""

    currentbp: int

    def __init__(self) -> None:
        super().__init__(nosigint=True)
        self.stopped = self.has_quit = self.only_at_breaks = False
        self._is_the_games = game_file_test()

    def stop_here(self, frame: FrameType) -> bool:
        return (
            not self.only_at_breaks
            and self._is_the_games(frame.f_code.co_filename)
            and super().stop_here(frame)
        )

    def interaction(self, frame: FrameType | None, traceback: Any) -> None:
        self.stopped, self.only_at_breaks = True, False
        super().interaction(frame, traceback)

    def break_here(self, frame: FrameType) -> bool:
        """pdb stops where a condition raises, and does not say so."""
        if (stop := super().break_here(frame)) and (condition := self.get_bpbynumber(self.currentbp).cond):
            try:
                eval(condition, frame.f_globals, frame.f_locals)
            except Exception as error:
                self.error(f"the breakpoint's condition raised {type(error).__name__}: {error}")
        return stop

    def set_quit(self) -> None:
        self.has_quit = True
        super().set_quit()


def run_debugger(recording: Recording, tick: int | None, stops: Stops) -> bool:
    """Return False if the game raised."""
    if stops.hook is not None and stops.hook not in HOOKS + SIGHT_HOOKS:
        raise TruetickError(f"there is no hook {stops.hook!r}. {suggest(stops.hook, HOOKS + SIGHT_HOOKS)}")
    if stops.ide and stops.breaks:
        raise TruetickError("--break is for pdb. With --ide, set breakpoints in the IDE")
    if tick is None and (stops.hook or stops.breaks) and (tick := recording._tail.aborted_tick) is None:
        raise TruetickError("say which tick to stop on, with --tick")
    try:
        if tick is None:
            _run_to_crash(recording)
        else:
            _debug_tick(recording, tick, stops)
    except GameCrash as crash:
        clear_bar(recording)
        if stops.ide:
            raise crash.error from None
        _post_mortem(crash)
        return False
    except _Quit:
        pass
    return True


def _run_to_crash(recording: Recording) -> None:
    tail = recording._tail
    crashed = tail.aborted_tick if tail.end and tail.end.error else None
    last = tail.last_tick
    for _ in recording._steps(last, last, start=PREAMBLE.size if crashed is None else None):
        pass
    if crashed is None:
        raise TruetickError(f"nothing in {recording.path} raises, so say which tick to stop on, with --tick")
    worth_trying = recording._same_rules and not recording._from_start
    advice = "; if the rules keep state outside the world, try --from-start" * worth_trying
    log.info("tick %d no longer raises%s", crashed, advice)


def _debug_tick(recording: Recording, tick: int, stops: Stops) -> None:
    if tick != recording._tail.aborted_tick:
        recording._check_tick(tick)
    caller = _Caller(recording, stops)
    if tick == 0:
        Simulation.start(recording._rules, setup_for(recording._reader, recording._rules), caller)
    else:
        ready = False
        for (simulation, _, _), _ in recording._steps(tick - 1, tick):
            if simulation.tick < tick:
                clear_bar(recording)
                simulation.caller, ready = caller, True
            elif tick != recording._tail.aborted_tick and (stops.breaks or stops.hook in SIGHT_HOOKS):
                simulation.look()
        if not ready:
            raise RecordingError(f"{recording.path} does not hold what led to tick {tick}")
    if not caller.stopped:
        what = "no breakpoint was reached" if stops.breaks else f"the game ran no {stops.hook or 'hook'}"
        raise TruetickError(f"{what} on tick {tick}")
    log.info("tick %d has finished", tick)


class _Caller:
    """Calls each hook of the chosen tick."""

    def __init__(self, recording: Recording, stops: Stops) -> None:
        self._stops, self._pdb, self._called = stops, _Pdb(), False
        for place in stops.breaks:
            _set_break(self._pdb, recording, place)

    @property
    def stopped(self) -> bool:
        return self._pdb.stopped or self._called

    def __call__(self, hook: Callable[..., object], world: Any, *arguments: object) -> object:
        name, debugger, stops = world._state.hook, self._pdb, self._stops
        if getattr(hook, "__func__", None) is getattr(Game, name) or stops.hook not in (None, name):
            return hook(world, *arguments)
        if stops.ide:
            self._called = True
            return _with_breakpoint(hook)(world, *arguments)
        if not stops.breaks:
            click.echo(f"tick {world.tick}, in {name}. `c` goes on to the next hook, and `q` quits.")
        debugger.only_at_breaks = bool(stops.breaks)
        answer = debugger.runcall(hook, world, *arguments)
        if debugger.has_quit:
            raise _Quit
        return answer


def _with_breakpoint(hook: Any) -> Callable[..., object]:
    """A copy that begins by calling `breakpoint()`. An IDE passes over one in a library's file."""
    function = getattr(hook, "__func__", hook)
    old = getattr(function, "__code__", None)
    if old is None or (code := _compiled_with_breakpoint(old)) is None:
        raise TruetickError(
            f"--ide cannot find the source of {hook!r}: set a breakpoint in it, and use `truetick state`"
        )
    copy = FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy if function is hook else MethodType(copy, hook.__self__)


def _compiled_with_breakpoint(old: CodeType) -> CodeType | None:
    tree = ast.parse("".join(linecache.getlines(old.co_filename)))
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name == old.co_name:
            call = ast.parse("breakpoint()").body[0]
            node.body.insert(0, ast.increment_lineno(call, node.lineno - 1))
    codes = [compile(tree, old.co_filename, "exec", dont_inherit=True)]
    for code in codes:
        if (code.co_qualname, code.co_firstlineno) == (old.co_qualname, old.co_firstlineno):
            return code
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    return None


def _set_break(debugger: _Pdb, recording: Recording, text: str) -> None:
    """A place is a line of the rules file, FILE:LINE, or the name of a function or method of the game."""
    rules = recording._rules
    place, _, condition = (part.strip() for part in text.partition(","))
    name, _, number = place.rpartition(":")
    function = None
    if number.isascii() and number.isdigit():
        files = [
            file
            for file in rules.files
            if file.as_posix().endswith(f"/{name.removeprefix('./')}") or str(file) == name
        ]
        file, line = str(rules.files[0] if not name else files[0] if files else name), int(number)
    else:
        found = (getattr(holder, place.rpartition(".")[2], None) for holder in (rules.game, *rules.modules))
        if (code := next((one.__code__ for one in found if isinstance(one, FunctionType)), None)) is None:
            raise TruetickError(f"--break: the rules have no function {place!r}")
        file, line, function = code.co_filename, code.co_firstlineno, code.co_name
    try:
        compile(condition or "True", "<condition>", "eval")
    except SyntaxError as error:
        raise TruetickError(f"--break: {condition!r} is not a Python expression: {error.msg}") from None
    if debugger.set_break(file, line, cond=condition or None, funcname=function):
        raise TruetickError(f"--break: there is no line {line} in {file}")


def _post_mortem(crash: GameCrash) -> None:
    click.echo(crash.report(), err=True)
    is_the_games, entries = game_file_test(), []
    entry = crash.error.__traceback__
    while entry is not None:
        if is_the_games(entry.tb_frame.f_code.co_filename):
            entries.append(entry)
        entry = entry.tb_next
    if not entries:
        log.info(
            "that was found when the hook had returned. To step through it, add --tick %s --hook %s",
            crash.tick,
            crash.where,
        )
        return
    trimmed = None
    for entry in reversed(entries):
        trimmed = TracebackType(trimmed, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    debugger = _Pdb()
    debugger.reset()
    debugger.interaction(None, trimmed)
