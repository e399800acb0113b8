"""Wording for messages, and making other people's text safe to print."""

import re
import reprlib
import shlex
from collections.abc import Iterable

SHOWN_CHARACTERS_MAX = 1000


def escaped(text: str) -> str:
    """With control codes spelt out. The two joiners stay: Persian, Indic scripts and emoji need them."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\u200c\u200d" else ascii(c)[1:-1] for c in text)


def printable(text: str) -> str:
    """One bounded line that cannot send control codes to a terminal."""
    line = escaped(text[:SHOWN_CHARACTERS_MAX])
    return line + "..." if len(text) > SHOWN_CHARACTERS_MAX else line


def brief(value: object) -> str:
    """A short repr, however large or deep the value is."""
    return printable(reprlib.repr(value))


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the known names, or else all of them."""
    from difflib import get_close_matches

    names = list(known)
    if near := get_close_matches(name, names, n=1):
        return f"Did you mean {near[0]!r}?"
    return f"Choose from: {', '.join(names)}." if names else "None is declared."


def for_a_shell(path: str) -> str:
    """For a command that we suggest. Double quotes suit Windows too, but keep only some characters plain."""
    if re.fullmatch(r"[\w@%+=:,./-]+", path):
        return path
    return printable(f'"{path}"' if re.fullmatch(r"[\w@+=:,./ -]+", path) else shlex.quote(path))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clock_time(seconds: float) -> str:
    minutes, hundredths = divmod(round(seconds * 100), 6000)
    start = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{start}:{hundredths / 100:05.2f}"


def size(size_bytes: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size_bytes >= scale:
            return f"{size_bytes / scale:.1f} {unit}"
    return f"{size_bytes:.0f} bytes"
