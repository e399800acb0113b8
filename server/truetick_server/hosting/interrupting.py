"""Finds the hook that a thread is running, and makes it raise `Hung`.

There are three steps. The error is put in the world's state, so the hook fails even if it returns after
all. It is raised in the hook's thread: by a signal where that is possible, which also ends a sleep or a wait.
If the hook catches it and goes on, each further line of the hook raises it, those of its `except` too.
"""

import ctypes
import inspect
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType, TracebackType
from typing import Any

from truetick.errors import GameCrash, Hung, game_file_test
from truetick.loading.reloading import reloaded
from truetick.simulation.hooks import run_hook
from truetick.simulation.sight import Sight
from truetick.world.state import State

# With --reload the rules are imported between two ticks, so their top level has the same limit as a hook.
_RELOADER = inspect.unwrap(reloaded).__code__
_CALLERS_OF_HOOKS = (run_hook.__code__, Sight._blaming_the_game.__code__, _RELOADER)
_YIELD_SECONDS = 0.005  # Long enough for the watchdog's thread to take one look.


def frames_from(frame: FrameType | None) -> Iterator[FrameType]:
    """That frame, and then those that called it."""
    while frame is not None:
        yield frame
        frame = frame.f_back


def hook_call(top: FrameType | None) -> FrameType | None:
    """The engine's frame that called the hook in that stack. Each call of a hook has a different one."""
    call = None
    for frame in frames_from(top):
        if frame.f_code in _CALLERS_OF_HOOKS:
            call = frame  # The outermost counts, since a hook may run a game of its own.
    return call


def state_of(call: FrameType) -> State | None:
    """The state of the world that a hook was given. Rules that are being imported have none."""
    if call.f_code is _RELOADER:
        return None
    if call.f_code is run_hook.__code__:
        state: State = call.f_locals["world"]._state
    else:
        state = call.f_locals["self"]._state
    return state


class Interruption:
    """Breaks into one call of a hook. The watchdog's thread makes it, and calls `insist` until that ends."""

    def __init__(self, thread: int, call: FrameType, limit_seconds: float) -> None:
        self._thread = thread
        self._call = call
        self._is_the_games = game_file_test(libraries=True)
        self._times_raised = 0
        frames = self._games_frames(sys._current_frames().get(thread))
        error = Hung(f"the hook did not return within {limit_seconds:g} s{_place(frames)}")
        for frame in frames:
            error.__traceback__ = TracebackType(
                error.__traceback__, frame, frame.f_lasti, frame.f_lineno or 0
            )
        state = state_of(call)
        if state is None:
            self.crash = GameCrash(error, "a file that was loading")
        else:
            self.crash = GameCrash(error, state.hook, state.tick)
            state.interruption = error

    def _games_frames(self, top: FrameType | None) -> list[FrameType]:
        """The frames of this call that are not the engine's, the innermost first. Empty once it is over."""
        frames: list[FrameType] = []
        for frame in frames_from(top):
            if frame is self._call:
                return frames
            if frame.f_globals is not globals() and self._is_the_games(frame.f_code.co_filename):
                frames.append(frame)
        return []

    def insist(self) -> None:
        if sys.platform != "win32" and self._thread == _Signalled.thread:
            _Signalled.interruption = self
            signal.pthread_kill(self._thread, signal.SIGURG)
            return

        # Python can send another thread only a class, which that thread calls when it next runs Python code.
        def on_arrival(_error: Hung, *_arguments: object) -> None:
            self._before_raising(sys._getframe())

        error_type = type("Hung", (Hung,), {"__init__": on_arrival})
        arguments = (ctypes.c_ulong(self._thread), ctypes.py_object(error_type))
        top = sys._current_frames().get(self._thread)
        # The hook may run on and end while we go through its stack. The error would then be raised in the
        # engine, so look again at the last moment.
        if self._games_frames(top) and sys._current_frames().get(self._thread) is top:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(*arguments)

    def _before_raising(self, top: FrameType | None) -> bool:
        """Called in the hook's own thread. Return whether that is still in the hook."""
        frames = self._games_frames(top)
        if not frames:
            return False
        self._times_raised += 1
        if self._times_raised == 2:  # The first time, its `finally` and `with` blocks get to clean up.
            _Trap(self._call, frames).set()
        return True


class _Trap:
    """Makes each line of some frames raise, until the call that they are in is over."""

    def __init__(self, call: FrameType, frames: list[FrameType]) -> None:
        self._call = call
        self._frames = frames
        self._is_over = False
        self._earlier_trace = sys.gettrace()

    def set(self) -> None:
        if self._is_over:
            return
        self._call.f_trace = self._lift
        for frame in self._frames:
            if not isinstance(frame.f_trace, _Tripwire):
                frame.f_trace = _Tripwire(self)
        sys.settrace(_trace_nothing)

    def _lift(self, *_: object) -> None:
        self._is_over = True
        self._frames = []
        self._call.f_trace = None
        sys.settrace(self._earlier_trace)


class _Tripwire:
    """A frame's trace function. When one raises, Python stops tracing and drops it, which sets it again."""

    def __init__(self, trap: _Trap) -> None:
        self._trap = trap

    def __call__(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event != "line":
            return self
        del self  # Or the traceback would keep it alive.
        raise Hung

    def __del__(self) -> None:
        self._trap.set()


def _trace_nothing(*_: object) -> None:
    """Frames that begin later are not traced."""


class _Signalled:
    """What the signal's handler knows. A process has one handler, which runs in its main thread."""

    thread: int | None = None  # None unless the handler is installed.
    interruption: Interruption | None = None


def _on_signal(_: int, top: FrameType | None) -> None:
    interruption = _Signalled.interruption
    _Signalled.interruption = None
    if interruption is None:
        # The sentinel sent it. Some native code that holds the interpreter's lock, such as a regular
        # expression, does run signal handlers, and this is the watchdog's only chance to see it.
        time.sleep(_YIELD_SECONDS)
    elif interruption._before_raising(top):
        raise Hung


@contextmanager
def interrupting_by_signal() -> Iterator[None]:
    """Within this block, the calling thread is interrupted by a signal, if the system allows that."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    # A process ignores this signal by default, so one that comes after the block does no harm.
    earlier = signal.signal(signal.SIGURG, _on_signal)
    _Signalled.thread = threading.get_ident()
    try:
        yield
    finally:
        _Signalled.thread = None
        signal.signal(signal.SIGURG, earlier)


def _place(frames: list[FrameType]) -> str:
    """The author's innermost line. A recording gets shared, so this has the file's name and no path."""
    is_the_authors = game_file_test()
    authors = [frame for frame in frames if is_the_authors(frame.f_code.co_filename)]
    own = [frame for frame in authors if "site-packages" not in frame.f_code.co_filename]
    for frame in own or authors:
        return f", at {os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"
    return ""
