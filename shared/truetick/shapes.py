"""Checks on the shape of values that were unpacked from a socket or a file.

Each returns its value with the type that it has proved, or raises `Malformed` with `what` in the message.
Types are compared exactly, because `bool` is a subclass of `int`.
"""

from typing import Any

from truetick.errors import Malformed
from truetick.text import brief

COUNT_MAX = 2**62 - 1  # For ticks, ids and counts. The sum of two still fits numpy's int64.


def integer(value: object, what: str, least: int = 0, most: int = COUNT_MAX) -> int:
    if type(value) is not int or not least <= value <= most:
        raise Malformed(f"{what} must be an integer from {least} to {most}, not {brief(value)}")
    return value


def number(value: object, what: str, least: float, most: float) -> float:
    """An integer or a float. NaN is in no range."""
    if (type(value) is not int and type(value) is not float) or not least <= value <= most:
        raise Malformed(f"{what} must be a number from {least} to {most}, not {brief(value)}")
    return float(value)


def boolean(value: object, what: str) -> bool:
    if type(value) is not bool:
        raise Malformed(f"{what} must be true or false, not {brief(value)}")
    return value


def string(value: object, what: str) -> str:
    if type(value) is not str:
        raise Malformed(f"{what} must be text, not {brief(value)}")
    return value


def binary(value: object, what: str) -> bytes:
    if type(value) is not bytes:
        raise Malformed(f"{what} must be bytes, not {brief(value)}")
    return value


def array(value: object, what: str, length: int | None = None) -> tuple[Any, ...]:
    """A msgpack array, which `packing.unpack` gives as a tuple. Its items are still to be checked."""
    if type(value) is not tuple:
        raise Malformed(f"{what} must be an array, not {brief(value)}")
    if length is not None and len(value) != length:
        raise Malformed(f"{what} must have {length} items, not {len(value)}")
    return value


def mapping(value: object, what: str, *required_keys: str) -> dict[Any, Any]:
    """A map with at least those keys. Its values are still to be checked."""
    if type(value) is not dict:
        raise Malformed(f"{what} must be a map, not {brief(value)}")
    for key in required_keys:
        if key not in value:
            raise Malformed(f"{what} lacks the key {key!r}")
    return value
