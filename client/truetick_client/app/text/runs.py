"""Splits a line of text into runs that each have one script and one direction.

SDL_ttf joins and orders the letters within such a run, but leaves it to us to find the runs, and to put them
in order. This follows Unicode's bidirectional algorithm, without its paired brackets and its control codes.
So no name can reverse the text that comes after it.
"""

import re
import unicodedata
from itertools import groupby
from typing import NamedTuple

from truetick_client.app.text.characters import characters_of
from truetick_client.app.text.lines import reads_right_to_left

CODE_POINTS_PER_CHARACTER_MAX = 16  # Such as a letter and its accents. Over: the rest are not drawn.
NO_SCRIPT = "Zzzz"  # For a script that needs no rules of its own.

# The scripts whose letters join, stack or change places: the first word of a letter's name in Unicode, and
# the script's ISO 15924 code.
_SHAPED_SCRIPTS = {
    "ADLAM": "Adlm",
    "ARABIC": "Arab",
    "BALINESE": "Bali",
    "BENGALI": "Beng",
    "DEVANAGARI": "Deva",
    "GUJARATI": "Gujr",
    "GURMUKHI": "Guru",
    "HEBREW": "Hebr",
    "JAVANESE": "Java",
    "KANNADA": "Knda",
    "KHMER": "Khmr",
    "LAO": "Laoo",
    "MALAYALAM": "Mlym",
    "MONGOLIAN": "Mong",
    "MYANMAR": "Mymr",
    "NKO": "Nkoo",
    "ORIYA": "Orya",
    "SINHALA": "Sinh",
    "SYRIAC": "Syrc",
    "TAMIL": "Taml",
    "TELUGU": "Telu",
    "THAANA": "Thaa",
    "THAI": "Thai",
    "TIBETAN": "Tibt",
}

# A run's level is even if it reads from left to right. A higher level is nested in a lower one.
_LEFT_TO_RIGHT = 0
_RIGHT_TO_LEFT = 1
_NESTED_LEFT_TO_RIGHT = 2
# The sorts of character. "L" and "R" are letters of either direction, "1" is a digit, "," may be inside a
# number, "%" may be at the end of one, and anything else is " ".
_SORTS = {"L": "L", "R": "R", "AL": "R", "EN": "1", "AN": "1", "CS": ",", "ES": ",", "ET": "%"}


class Run(NamedTuple):
    """Characters that are next to each other, in the order in which they are read."""

    characters: list[str]
    script: str
    right_to_left: bool


def runs_of(line: str) -> list[Run]:
    """Return the line's runs, from the left of the screen to the right."""
    characters = [character[:CODE_POINTS_PER_CHARACTER_MAX] for character in characters_of(line)]
    labelled = zip(_levels(characters), map(_script, characters), characters, strict=True)
    runs = []
    for (level, script), group in groupby(labelled, key=lambda labels: labels[:2]):
        run = Run([character for _, _, character in group], script, level == _RIGHT_TO_LEFT)
        runs.append((level, run))
    for lowest in (_NESTED_LEFT_TO_RIGHT, _RIGHT_TO_LEFT):
        runs = _reversed_from(lowest, runs)
    return [run for _, run in runs]


def _reversed_from(lowest: int, runs: list[tuple[int, Run]]) -> list[tuple[int, Run]]:
    """Reverse each stretch of runs whose levels are at least `lowest`."""
    ordered = []
    for is_reversed, group in groupby(runs, key=lambda pair: pair[0] >= lowest):
        stretch = list(group)
        ordered += stretch[::-1] if is_reversed else stretch
    return ordered


def _levels(characters: list[str]) -> list[int]:
    sorts = "".join(_SORTS.get(unicodedata.bidirectional(character[0]), " ") for character in characters)
    if "R" not in sorts:
        return [_LEFT_TO_RIGHT] * len(sorts)
    line = "R" if reads_right_to_left("".join(characters)) else "L"
    sorts = line + sorts + line  # Each end counts as a letter of the line's own direction.

    def fill(pattern: str, sort: str, sorts: str) -> str:
        return re.sub(pattern, lambda match: sort * len(match[0]), sorts)

    sorts = fill(r"%*1+(,1+)*%*", "1", sorts)  # A number is one piece, with its signs.
    sorts = fill(r"[,%]", " ", sorts)
    sorts = fill(r"L[1 ]*1", "L", sorts)  # After left-to-right letters, it is just more of them.
    # Spaces and signs go with their neighbours if those agree, and otherwise with the line.
    sorts = fill(r"(?<=L) +(?=L)", "L", sorts)
    sorts = fill(r"(?<=[R1]) +(?=[R1])", "R", sorts)
    sorts = sorts.replace(" ", line)

    levels = {
        "L": _LEFT_TO_RIGHT if line == "L" else _NESTED_LEFT_TO_RIGHT,
        "R": _RIGHT_TO_LEFT,
        "1": _NESTED_LEFT_TO_RIGHT,
    }
    return [levels[sort] for sort in sorts[1:-1]]


def _script(character: str) -> str:
    first_word = unicodedata.name(character[0], "").partition(" ")[0]
    return _SHAPED_SCRIPTS.get(first_word, NO_SCRIPT)
