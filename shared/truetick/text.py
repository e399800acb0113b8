"""Wording for messages, and making other people's text safe to print."""

import re
import reprlib
import shlex
import sys
from collections.abc import Iterable

SHOWN_CHARACTERS_MAX = 1000  # Over: the text is cut short, and ends in "...".

# The zero-width non-joiner and joiner. Python counts them as unprintable, but Persian, Indic scripts and
# emoji need them.
_JOINERS = "\u200c\u200d"

_SAFE_WITHOUT_QUOTES = r"[\w@%+=:,./-]+"
_SAFE_WITHOUT_QUOTES_ON_WINDOWS = r"[\w+:./\\-]+"
_SAFE_IN_DOUBLE_QUOTES = r"[\w@+=:,./ -]+"


def escaped(text: str) -> str:
    """Return the text with each control code spelt out, as it would be in a Python string."""
    if text.isprintable():
        return text
    pieces = []
    for character in text:
        if character.isprintable() or character in _JOINERS:
            pieces.append(character)
        else:
            pieces.append(ascii(character)[1:-1])  # The slice drops the quotes.
    return "".join(pieces)


def printable(text: str) -> str:
    """Return the text as one line of bounded length that cannot send control codes to a terminal."""
    line = escaped(text[:SHOWN_CHARACTERS_MAX])
    if len(text) > SHOWN_CHARACTERS_MAX:
        line += "..."
    return line


def brief(value: object) -> str:
    """Return a short, printable repr, however large or deep the value is."""
    return printable(reprlib.repr(value))


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the known name that is nearest to a misspelt one, or else all of them."""
    from difflib import get_close_matches  # Imported here, so that the command line starts without it.

    names = list(known)
    if not names:
        return "None is declared."
    matches = get_close_matches(name, names, n=1)
    if matches:
        return f"Did you mean {matches[0]!r}?"
    return f"Choose from: {', '.join(names)}."


def for_a_shell(path: str) -> str:
    """Quote a path, if it needs it, for a command that we suggest to the user.

    Double quotes are the only ones that both cmd.exe and PowerShell know. Other shells still act on
    characters such as `$` inside them, so there a path with any of those gets single quotes.
    """
    if sys.platform == "win32":
        is_safe = re.fullmatch(_SAFE_WITHOUT_QUOTES_ON_WINDOWS, path)
        return printable(path if is_safe else f'"{path}"')
    if re.fullmatch(_SAFE_WITHOUT_QUOTES, path):
        return path
    if re.fullmatch(_SAFE_IN_DOUBLE_QUOTES, path):
        return printable(f'"{path}"')
    return printable(shlex.quote(path))


def count(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 tick" or "1,200 ticks"."""
    if number == 1:
        return f"{number:,} {noun}"
    return f"{number:,} {noun}s"


def clock_time(seconds: float) -> str:
    """Return a duration as a stopwatch shows it: "2:05.25", or from an hour on, "1:02:05.25"."""
    # Round first, so that 59.999 seconds carry over into a minute.
    minutes, hundredths = divmod(round(seconds * 100), 60 * 100)
    seconds_text = f"{hundredths / 100:05.2f}"
    if minutes < 60:
        return f"{minutes}:{seconds_text}"
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds_text}"


def size(size_bytes: float) -> str:
    """Return a size in the largest unit that suits it, as in "1.5 MB"."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size_bytes >= scale:
            return f"{size_bytes / scale:.1f} {unit}"
    return f"{size_bytes:.0f} bytes"


def without_quotes(typed: str) -> str:
    """Docker's env files and Windows's `set` keep the quotes and spaces that a shell would take off."""
    text = typed.strip()
    if len(text) >= 2 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1].strip()
    return text
