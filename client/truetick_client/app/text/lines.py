"""What is kept of a player's text, when it is typed or drawn as one line."""

import unicodedata

DRAWN_CHARACTERS_MAX = 1000  # Of one line. Over: the rest are not drawn.


def one_line(text: str) -> str:
    """Return the text with a space for each line break or tab, and without control codes."""
    spaced = " ".join(text.splitlines()).replace("\t", " ")
    return "".join(character for character in spaced if unicodedata.category(character) not in ("Cc", "Cs"))


def reads_right_to_left(line: str) -> bool:
    """Return whether the line's first letter is of a script such as Arabic or Hebrew."""
    directions = map(unicodedata.bidirectional, line)
    return next((direction for direction in directions if direction in ("L", "R", "AL")), "L") != "L"
