"""The two ways that `truetick debug` stops in a game's code: in pdb, or in an IDE's debugger."""

import ast
import linecache
import pdb
from collections import Counter
from collections.abc import Callable, Mapping
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any, NamedTuple

from truetick.errors import TruetickError, game_file_test
from truetick.loading.rules import Rules


class Visit(NamedTuple):
    """One of the times that a line runs on a tick, counted from 1."""

    file: str
    line: int
    number: int


class GamePdb(pdb.Pdb):
    """A pdb that steps through the game's code alone, and passes over the engine's and numpy's."""

    currentbp: int  # pdb sets this to the number of the breakpoint that was hit.

    def __init__(self, visits: Mapping[Visit, str] | None = None) -> None:
        """It also stops at each of the `visits`, and prints what that has to say."""
        super().__init__(nosigint=True)
        self._visits = visits or {}
        self._visit_counts: Counter[tuple[str, int]] = Counter()
        self.has_stopped = False  # Whether the user has had a prompt.
        self.has_quit = False
        self.only_at_breaks = False  # Whether to run on to a breakpoint. The next prompt clears it.
        self._is_game_file = game_file_test()

    def stop_here(self, frame: FrameType) -> bool:
        if self.only_at_breaks or not self._is_game_file(frame.f_code.co_filename):
            return False
        return super().stop_here(frame)

    def break_anywhere(self, frame: FrameType) -> bool:
        """pdb traces the lines of a function only if this says that it may have to stop there."""
        if self._visits and self._is_game_file(frame.f_code.co_filename):
            return True
        return super().break_anywhere(frame)

    def dispatch_line(self, frame: FrameType) -> Any:
        place = (frame.f_code.co_filename, frame.f_lineno)
        self._visit_counts[place] += 1
        news = self._visits.get(Visit(*place, self._visit_counts[place]))
        if news is not None:
            self.message(news)
            self.only_at_breaks = False
            self.set_step()
        return super().dispatch_line(frame)

    def set_continue(self) -> None:
        """With no breakpoint, pdb would stop tracing, and so miss the later visits."""
        if self._visits:
            self.only_at_breaks = True
        else:
            super().set_continue()

    def interaction(self, frame: FrameType | None, traceback: Any) -> None:
        self.has_stopped = True
        self.only_at_breaks = False
        super().interaction(frame, traceback)

    def break_here(self, frame: FrameType) -> bool:
        if not super().break_here(frame):
            return False
        # pdb also stops where a condition raises, and does not say so. Try it again, to tell the user.
        condition = self.get_bpbynumber(self.currentbp).cond
        if condition:
            try:
                eval(condition, frame.f_globals, frame.f_locals)
            except Exception as error:
                self.error(f"the breakpoint's condition raised {type(error).__name__}: {error}")
        return True

    def set_quit(self) -> None:
        self.has_quit = True
        super().set_quit()

    def add_break(self, rules: Rules, text: str) -> None:
        """Set a breakpoint from the text of a `--break`: a place, and perhaps a comma and a condition.

        A place is a line of the rules file, FILE:LINE, or the name of a function or method of the game.
        """
        place, _, condition = text.partition(",")
        place = place.strip()
        condition = condition.strip()
        file_name, _, number = place.rpartition(":")
        if number.isascii() and number.isdigit():
            file = _file_named(rules, file_name)
            line = int(number)
            function = None
        else:
            code = _function_named(rules, place).__code__
            file = code.co_filename
            line = code.co_firstlineno
            function = code.co_name
        if condition:
            try:
                compile(condition, "<condition>", "eval")
            except SyntaxError as error:
                raise TruetickError(
                    f"--break: {condition!r} is not a Python expression: {error.msg}"
                ) from None
        complaint = self.set_break(file, line, cond=condition or None, funcname=function)
        if complaint:
            raise TruetickError(f"--break: there is no line {line} in {file}")


def _file_named(rules: Rules, name: str) -> str:
    """Return the game's file whose path ends so, or with no name the rules file. Any other name is kept."""
    if not name:
        return str(rules.files[0])
    for file in rules.files:
        if file.as_posix().endswith(f"/{name.removeprefix('./')}") or str(file) == name:
            return str(file)
    return name


def _function_named(rules: Rules, place: str) -> FunctionType:
    name = place.rpartition(".")[2]  # Both "step" and "Pong.step" will do.
    for holder in (rules.game, *rules.modules):
        found = getattr(holder, name, None)
        if isinstance(found, FunctionType):
            return found
    raise TruetickError(f"--break: the rules have no function {place!r}")


def with_breakpoint(hook: Any) -> Callable[..., object]:
    """Return a copy of the hook that begins by calling `breakpoint()`.

    The call has to be in the game's own file, because an IDE passes over one in a library's.
    """
    function = getattr(hook, "__func__", hook)
    code = None
    if hasattr(function, "__code__"):
        code = _compiled_with_breakpoint(function.__code__)
    if code is None:
        raise TruetickError(
            f"--ide cannot find the source of {hook!r}: set a breakpoint in it, and use `truetick state`"
        )
    copy = FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    if function is hook:
        return copy
    return MethodType(copy, hook.__self__)


def _compiled_with_breakpoint(original: CodeType) -> CodeType | None:
    """Compile a function's file again with the call put in, and return that function's new code.

    The whole file is compiled so that the code has the same line numbers and closure. None of it is run.
    """
    tree = ast.parse("".join(linecache.getlines(original.co_filename)))
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name == original.co_name:
            call = ast.parse("breakpoint()").body[0]
            node.body.insert(0, ast.increment_lineno(call, node.lineno - 1))

    # The code of each class and function is among the constants of the code that encloses it.
    to_search = [compile(tree, original.co_filename, "exec", dont_inherit=True)]
    while to_search:
        code = to_search.pop(0)
        if code.co_qualname == original.co_qualname and code.co_firstlineno == original.co_firstlineno:
            return code
        to_search += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    return None
