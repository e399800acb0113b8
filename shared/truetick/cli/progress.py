"""A progress bar for the commands. It shows only on a terminal, and only once the work has proved long."""

import logging
import sys
from typing import Any, Self

import click

from truetick.timing.clocks import named_clock

_QUIET_NS = 500_000_000  # Work that ends sooner than this never shows a bar.
_REDRAW_NS = 100_000_000
_BAR_STEPS = 1000
_SPAN_MIN = 1e-9  # So that a range of one tick does not divide by zero.
# The classic console of Windows would print this code, so there click never hides the cursor.
_SHOW_CURSOR = "" if sys.platform == "win32" else "\033[?25h"


class Progress(logging.Filter):
    """A bar on stderr. Use it in a `with`, and call it with how far the work has got from `first` to `last`.

    It is a logging filter only so that it hears of each log line first, and can clear the bar out of its way.
    """

    def __init__(self, first: float, last: float, label: str = "ticks", *, hidden: bool = False) -> None:
        super().__init__()
        self._now_ns = named_clock().now_ns
        self._hidden = hidden or not sys.stderr.isatty()
        self._bar: Any = None  # click's bar, while one is on the screen.
        self.restart(first, last, label)

    def restart(self, first: float, last: float, label: str) -> None:
        """Begin again, for another stage of the work."""
        self.clear()
        self._first = first
        self._span = max(last - first, _SPAN_MIN)
        self._label = label
        self._due_ns = self._now_ns() + _QUIET_NS

    def __call__(self, reached: float) -> None:
        if self._hidden:
            return
        now_ns = self._now_ns()
        if now_ns < self._due_ns:
            return
        self._due_ns = now_ns + _REDRAW_NS
        if self._bar is None:
            self._bar = click.progressbar(
                length=_BAR_STEPS, label=self._label, file=sys.stderr, show_eta=False
            )
        position = int(_BAR_STEPS * (reached - self._first) / self._span)
        # Stop one step short, because click keeps a bar full once it has finished, and ticks may run again.
        position = min(max(position, 0), _BAR_STEPS - 1)
        self._bar.update(position - self._bar.pos)

    def clear(self) -> None:
        """Leave the line free for other output."""
        if self._bar is not None:
            blank = " " * (self._bar.max_width or 0)
            self._bar = None
            click.echo(f"\r{blank}\r{_SHOW_CURSOR}", file=sys.stderr, nl=False)

    def filter(self, record: logging.LogRecord) -> bool:
        self.clear()
        return True

    def __enter__(self) -> Self:
        logging.getLogger("truetick").addFilter(self)
        return self

    def __exit__(self, *_: object) -> None:
        logging.getLogger("truetick").removeFilter(self)
        self.clear()
