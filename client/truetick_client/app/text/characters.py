"""Characters as a reader counts them. One may be several code points, such as a letter and its accents.

This follows Unicode's rules for grapheme clusters, as far as Python's own tables can tell them.
"""

import unicodedata

_JOINER = "\u200d"
_SHOW_AS_EMOJI = "\ufe0f"
_EMOJI = range(0x1F000, 0x1FB00)  # A range, since players have newer emoji than Python's tables do.
_OLDER_SYMBOLS = range(0x2300, 0x2C00)  # The wide ones among these are emoji too.
_FLAG_LETTERS = range(0x1F1E6, 0x1F200)  # Two of them make a flag.
# These belong to what is before them, although Unicode does not list them as marks.
_ENDINGS = (
    range(0x0E33, 0x0E34),  # The Thai vowel AM.
    range(0x0EB3, 0x0EB4),  # The same in Lao.
    range(0x1160, 0x1200),  # The vowel and last consonant of a Korean syllable that comes in parts.
    range(0x200C, 0x200E),  # The non-joiner and the joiner.
    range(0xFF9E, 0xFFA0),  # The voicing marks of half-width katakana.
    range(0x1F3FB, 0x1F400),  # Skin tones.
    range(0xE0020, 0xE0080),  # The tags that spell a region's flag.
)


def characters_of(line: str) -> list[str]:
    """Split a line into characters: an accented letter, a flag or a family of emoji is one."""
    characters: list[str] = []
    for code_point in line:
        if characters and _continues(characters[-1], code_point):
            characters[-1] += code_point
        else:
            characters.append(code_point)
    return characters


def _continues(character: str, code_point: str) -> bool:
    code = ord(code_point)
    category = unicodedata.category(code_point)
    if category.startswith("M") or any(code in endings for endings in _ENDINGS):
        return True
    if code in _FLAG_LETTERS:
        return len(character) == 1 and ord(character) in _FLAG_LETTERS
    is_picture = code in _EMOJI or category.startswith("S")
    return is_picture and character.endswith(_JOINER) and is_emoji(character)


def is_emoji(character: str) -> bool:
    """Return whether a character is meant to be a picture in colour."""
    first = character[0]
    if ord(first) in _EMOJI or _SHOW_AS_EMOJI in character:
        return True
    return ord(first) in _OLDER_SYMBOLS and unicodedata.east_asian_width(first) == "W"


def visible_part(text: str) -> str:
    """Return the text without such code points as joiners, for which a font needs no picture."""
    return "".join(code_point for code_point in text if not _is_invisible(code_point))


def _is_invisible(code_point: str) -> bool:
    if unicodedata.category(code_point) == "Cf":
        return True
    return "VARIATION SELECTOR" in unicodedata.name(code_point, "")
