"""A progress bar for the commands. It shows only on a terminal, and only once the work has proved long."""

import logging
import sys
from typing import Any, Self

import click

from truetick.timing.clocks import named_clock

_QUIET_NS, _REDRAW_NS = 500_000_000, 100_000_000


class Progress(logging.Filter):
    """Call it with a number from `first` to `last`."""

    def __init__(self, first: float, last: float, label: str = "ticks", *, hidden: bool = False) -> None:
        super().__init__()
        self._now_ns, self._hidden = named_clock().now_ns, hidden or not sys.stderr.isatty()
        self._bar: Any = None
        self.restart(first, last, label)

    def restart(self, first: float, last: float, label: str) -> None:
        self.clear()
        self._first, self._span, self._label = first, max(last - first, 1e-9), label
        self._due_ns = self._now_ns() + _QUIET_NS

    def __call__(self, reached: float) -> None:
        if self._hidden or (now_ns := self._now_ns()) < self._due_ns:
            return
        self._due_ns = now_ns + _REDRAW_NS
        if self._bar is None:
            self._bar = click.progressbar(length=1000, label=self._label, file=sys.stderr, show_eta=False)
        self._bar.update(min(max(int(1000 * (reached - self._first) / self._span), 0), 999) - self._bar.pos)

    def clear(self) -> None:
        """Leave the line free for other output."""
        if self._bar is not None:
            self._bar = None
            click.echo("\r\033[K\033[?25h", err=True, nl=False)

    def filter(self, record: logging.LogRecord) -> bool:
        self.clear()
        return True

    def __enter__(self) -> Self:
        logging.getLogger("truetick").addFilter(self)
        return self

    def __exit__(self, *_: object) -> None:
        logging.getLogger("truetick").removeFilter(self)
        self.clear()
