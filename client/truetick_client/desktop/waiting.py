"""Waits for something, and meanwhile keeps the program's window alive, if it has one.

It does not import pygame for a program that has not.
"""

import enum
import sys
import threading
import time
from collections.abc import Callable

_LOOK_SECONDS = 0.01


class Cancelled(enum.Enum):
    """How the player has said that they will not wait."""

    BY_KEY = enum.auto()
    BY_CLOSING = enum.auto()


def wait_for(is_done: Callable[[], bool], doing: str) -> None:
    """For what must not be cut short, and ends soon. Events stay in pygame's queue."""
    _wait(is_done, doing, may_cancel=False)


def wait_or_cancel(is_done: Callable[[], bool], doing: str) -> Cancelled | None:
    """As `wait_for`, but Escape, a gamepad's Back or closing the window ends the wait."""
    return _wait(is_done, doing, may_cancel=True)


def has_window() -> bool:
    """Whether the program has a window open, which only its main thread may touch."""
    pygame = sys.modules.get("pygame")
    is_main = threading.current_thread() is threading.main_thread()
    return is_main and pygame is not None and pygame.display.get_surface() is not None


def _wait(is_done: Callable[[], bool], doing: str, *, may_cancel: bool) -> Cancelled | None:
    if not has_window():
        while not is_done():
            time.sleep(_LOOK_SECONDS)
        return None

    from truetick_client.desktop.waiting_panel import WaitingPanel

    with WaitingPanel(doing, may_cancel=may_cancel) as panel:
        while not panel.was_closed and not panel.was_escaped and not is_done():
            panel.update()
            time.sleep(_LOOK_SECONDS)
    if panel.was_closed:
        return Cancelled.BY_CLOSING
    return Cancelled.BY_KEY if panel.was_escaped else None
