"""Holds each hook to a limit of time, so that a room that hangs fails alone.

A thread looks ten times a second at the stack of each thread that runs rooms' code, so a tick does nothing
for it. A hook that it finds in the same call for too long is interrupted. If that does not end the hook, the
thread ends the process. If the thread itself cannot run, the sentinel does.
"""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from types import FrameType

from truetick.errors import GameCrash
from truetick_server.hosting.effort import Effort, look_seconds, read_thread
from truetick_server.hosting.interrupting import (
    Interruption,
    frames_from,
    hook_call,
    interrupting_by_signal,
    state_of,
)
from truetick_server.hosting.sentinel import Sentinel
from truetick_server.storage.running import RunningNote, Slot

log = logging.getLogger("truetick")

HOOK_SECONDS_MAX_IN_A_CLUSTER = 2.0  # The default of `Limits.hook_seconds_max` there.
INTERRUPT_SECONDS_MAX = 1.0  # For an interrupted hook to end. Over: the process is ended.
HUNG_EXIT_STATUS = 70
_LAST_WORDS_SECONDS = 0.4  # For the threads that write the log and the recordings.


@dataclass
class _Call:
    """One call of a hook that the watchdog has seen."""

    frame: FrameType
    effort: Effort
    interruption: Interruption | None = None
    interrupted_at_seconds: float = 0  # Of its effort.


class Watchdog:
    """The server makes it on the thread that will tick, before any room opens, and closes it at the end.

    Its own thread calls the two callbacks, while the ticks' thread is inside a hook. `on_held_up` comes at
    each look after the first, and `on_fatal` has a room's name and its crash just before the process ends.
    """

    def __init__(self, note: RunningNote, limit_seconds: float, log_format: str = "text") -> None:
        self.on_held_up: Callable[[], None] = lambda: None
        self.on_fatal: Callable[[str, GameCrash], None] = lambda room, crash: None
        self.has_service: Callable[[], bool] = lambda: False  # Its thread may keep a hook waiting.
        self._cpu_seconds = time.process_time()  # At the last look.
        self._note = note
        self._limit_seconds = limit_seconds
        self._ticks_thread = threading.get_ident()
        self._calls: dict[int, _Call] = {}  # By thread.
        self._closing = threading.Event()
        self._to_close = ExitStack()
        self._sentinel: Sentinel | None = None
        note.slot()  # So that this thread is watched, whatever makes it call a hook.
        self._to_close.enter_context(interrupting_by_signal())
        try:
            self._sentinel = Sentinel(note, limit_seconds, log_format)
            self._to_close.callback(self._sentinel.close)
        except OSError as error:
            log.warning("a hook that hangs in native code may hang the server: %s", error)
        self._thread = threading.Thread(target=self._run, name="truetick-watchdog", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._to_close.close()

    def _run(self) -> None:
        has_failed = False
        while not self._closing.wait(look_seconds(self._limit_seconds)):
            self._note.memory.show_life()
            try:
                self._look()
            except Exception as error:  # If this thread ended, the sentinel would take that for a hang.
                if not has_failed:
                    log.error("the watchdog has failed, which is a bug in truetick: %r", error)
                has_failed = True

    def _look(self) -> None:
        if self._sentinel:
            self._sentinel.put_off()
        slots = self._note.slots_by_thread.copy()
        frames, is_debugged = _hook_calls(list(slots))
        self._note.memory.is_debugged = is_debugged
        cpu_seconds_before = self._cpu_seconds
        self._cpu_seconds = time.process_time()
        process_cpu_seconds = self._cpu_seconds - cpu_seconds_before if self.has_service() else 0
        earlier = self._calls
        self._calls = {}
        if is_debugged:
            return
        for thread, frame in frames.items():
            reading = read_thread(os.getpid(), slots[thread].native_thread)
            call = earlier.get(thread)
            if call is None or call.frame is not frame:
                self._calls[thread] = _Call(frame, Effort(self._limit_seconds, reading))
            else:
                self._calls[thread] = call
                call.effort.add(reading, process_cpu_seconds)
                self._judge(thread, slots[thread], call)

    def _judge(self, thread: int, slot: Slot, call: _Call) -> None:
        # Only `start` can last longer than this, and its node should then lose its rooms to the others.
        is_in_hand = call.effort.seconds < self._limit_seconds + INTERRUPT_SECONDS_MAX
        if thread == self._ticks_thread and is_in_hand:
            self.on_held_up()
        if call.effort.seconds < self._limit_seconds:
            return
        if call.interruption is None:
            state = state_of(call.frame)
            if state is not None and state.hook in ("start", ""):  # With no name, it has only just returned.
                return
            call.interruption = Interruption(thread, call.frame, self._limit_seconds)
            call.interrupted_at_seconds = call.effort.seconds
        if call.effort.seconds - call.interrupted_at_seconds >= INTERRUPT_SECONDS_MAX:
            self._end_process(thread, slot, call.interruption.crash)
        call.interruption.insist()

    def _end_process(self, thread: int, slot: Slot, crash: GameCrash) -> None:
        try:
            extra = {"traceback": crash.report()}
            if slot.is_busy:
                slot.mark_hung()
                extra["room"] = slot.room
                if thread == self._ticks_thread:
                    self.on_fatal(slot.room, crash)
            log.error("%s, and the hook cannot be interrupted, so the server is ending", crash, extra=extra)
            time.sleep(_LAST_WORDS_SECONDS)
        finally:
            os._exit(HUNG_EXIT_STATUS)


def _hook_calls(threads: list[int]) -> tuple[dict[int, FrameType], bool]:
    """The call of a hook that each of those threads is in, if it is, and whether a debugger is at work."""
    tops = sys._current_frames()
    del tops[threading.get_ident()]  # This very frame, which would make a cycle that kept the others alive.
    calls = {}
    is_debugged = _has_debugger()
    for thread in threads:
        is_debugged = is_debugged or any(map(_is_debuggers, frames_from(tops.get(thread))))
        call = hook_call(tops.get(thread))
        if call is not None:
            calls[thread] = call
    return calls, is_debugged


def _has_debugger() -> bool:
    """pydevd is the engine of debugpy and of PyCharm. From Python 3.12, a debugger can also say so itself."""
    monitoring = getattr(sys, "monitoring", None)
    if monitoring is not None and monitoring.get_tool(monitoring.DEBUGGER_ID) is not None:
        return True
    return "pydevd" in sys.modules


def _is_debuggers(frame: FrameType) -> bool:
    """Whether pdb or one of its kin runs in that frame, or traces it. Coverage traces too, and is not one."""
    if frame.f_globals.get("__name__") in ("bdb", "pdb"):
        return True
    return getattr(frame.f_trace, "__name__", "") == "trace_dispatch"
