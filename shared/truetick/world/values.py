"""The one form in which a `Value` field holds things, which is the form that msgpack gives back.

A value is then the same on the server, on a client and in a replay.
"""

import math
from typing import Any

import numpy as np

from truetick.text import brief

INT_MIN = -(2**63)
INT_MAX = 2**63 - 1
VALUE_DEPTH_MAX = 8
VALUE_SIZE_MAX = 16_384  # Items, characters and bytes, all told.


class UnfitValue(ValueError):
    """What `normalise` raises. Its text completes the sentence "This field cannot hold ..."."""


def is_unicode(text: str) -> bool:
    """Whether UTF-8 can carry it. A Python str may hold lone surrogates, which UTF-8 cannot."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def normalise(value: object) -> Any:
    """Return `value` as exact Python scalars and tuples, or raise `UnfitValue` for a part that is neither."""
    size = 0

    def visit(item: object, depth: int) -> Any:
        nonlocal size
        if isinstance(item, np.ndarray | np.generic):
            item = item.tolist()
        size += 1
        if isinstance(item, str | bytes):
            size += len(item)
        if size > VALUE_SIZE_MAX or depth > VALUE_DEPTH_MAX:
            raise UnfitValue(f"more than {VALUE_SIZE_MAX:,} items, or more than {VALUE_DEPTH_MAX} levels")
        if item is None or isinstance(item, bool):
            return item
        if isinstance(item, int) and INT_MIN <= item <= INT_MAX:
            return int(item)
        if isinstance(item, float) and math.isfinite(item):
            return float(item) + 0.0  # Adding zero turns −0.0 into 0.0.
        if isinstance(item, str) and is_unicode(item):
            return "".join(item)  # Unlike str(), this gives the characters of any subclass, such as an enum.
        if isinstance(item, bytes):
            return bytes(item)
        if isinstance(item, tuple | list):
            return tuple(visit(part, depth + 1) for part in item)
        raise UnfitValue(f"{brief(item)}. Use None, bools, finite numbers, str, bytes, and tuples of them")

    return visit(value, 0)
