"""Keeps Ctrl-C from striking in the middle of work that could not be taken up again."""

# `signal` wraps this only to turn results into enums, which would add a tenth to the time of a step.
import _signal  # type: ignore[import-not-found]
import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, Self

# Those whose handlers usually raise, and whose exception a program may catch and go on from.
_SIGNALS = [int(number) for number in signal.Signals if number.name in ("SIGINT", "SIGALRM")]


class HeldSignals:
    """Within its `with`, Ctrl-C and an alarm take effect only in `deliver`, or at the end.

    An exception that a handler raises inside an event loop can lose a message, or a task's turn, for good.
    """

    def __init__(self, on_signal: Callable[[], object]) -> None:
        """`on_signal` is called at once, and should make the block get to `deliver` soon."""
        self._on_signal = on_signal
        self._handlers: dict[int, Any] = {}
        self._held: list[tuple[int, FrameType | None]] = []

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # No other runs a handler.
            for number in _SIGNALS:
                handler = _signal.getsignal(number)
                if callable(handler):
                    self._handlers[number] = handler
                    _signal.signal(number, self._hold)
        return self

    def _hold(self, number: int, frame: FrameType | None) -> None:
        self._held.append((number, frame))
        self._on_signal()

    def deliver(self) -> None:
        while self._held:
            number, frame = self._held.pop(0)
            self._handlers[number](number, frame)

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            _signal.signal(number, handler)
        self.deliver()
