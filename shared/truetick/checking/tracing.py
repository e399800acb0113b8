"""Goes through the game's code line by line, to find the lines that change one value.

Python calls a trace function before each line. If the value has changed by then, the line before did it.
That is slow, so a trial first finds the tick by other means, and traces only that.
"""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from types import FrameType
from typing import Any, NamedTuple

from truetick.checking.runs import trials_own_work
from truetick.replay.tables import plain
from truetick.world.store import Store

_CHANGES_MAX = 256  # In one hook. Over: the rest of the hook is not traced.


class Change(NamedTuple):
    """A line that changed the value, and what it left there."""

    file: str
    line: int
    value: Any


@contextmanager
def changes_by_line(
    files: Collection[str], read: Callable[[], object], changes_max: int = _CHANGES_MAX
) -> Iterator[list[Change]]:
    """Gives a list, which gains each line of those files that changes what `read` returns in this block."""
    changes: list[Change] = []
    last_line: tuple[str, int] | None = None
    with trials_own_work():
        last_value = read()

    def trace(frame: FrameType, event: str, _: object) -> Any:
        nonlocal last_line, last_value
        if frame.f_code.co_filename not in files or len(changes) == changes_max:
            return None
        with trials_own_work():
            value = read()
        if value != last_value and last_line is not None:
            changes.append(Change(*last_line, value))
        last_value = value
        # After a return, what runs next is the rest of the caller's line.
        if event == "return" and frame.f_back is not None:
            frame = frame.f_back
        if frame.f_code.co_filename in files:
            last_line = (frame.f_code.co_filename, frame.f_lineno)
        return trace

    sys.settrace(trace)
    try:
        yield changes
    finally:
        sys.settrace(None)


def field_reader(store: Store[Any], entity_id: int, name: str) -> Callable[[], object]:
    """A `read` for one field of one entity. It gives None while there is no such entity."""
    return partial(_read_field, store, entity_id, name)


def _read_field(store: Store[Any], entity_id: int, name: str) -> object:
    # This uses the buffers, because `rows` would move the rows under a hook that is going through them.
    ids = store.buffers["id"][: store.count]
    row = ids.searchsorted(entity_id)
    if row == len(ids) or ids[row] != entity_id:
        return None
    return plain(store.buffers[name][row])
