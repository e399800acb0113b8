"""What a player or a room may be called."""

import re
import unicodedata

from truetick.errors import ProtocolError
from truetick.text import brief

NAME_CHARACTERS_MAX = 32
_JOINERS = ("\u200c", "\u200d")  # Not printable, but Persian, Indic scripts and emoji need them.
# A name that a player gives a room cannot hold a dot, so no such name ever leads to a private room.
PRIVATE_PREFIX = "private."
_PRIVATE_NAME = re.compile(re.escape(PRIVATE_PREFIX) + "[0-9a-f]{24}")


def check_name(name: object) -> str:
    """Return a player's name without the spaces around it. Raises ProtocolError if it is not allowed."""
    if not isinstance(name, str) or len(name) > NAME_CHARACTERS_MAX:
        raise ProtocolError(f"a name is text of at most {NAME_CHARACTERS_MAX} characters")
    if not all(character.isprintable() or character in _JOINERS for character in name):
        raise ProtocolError("a name cannot hold control characters")
    return name.strip()


def check_room(name: object) -> str:
    """Return a room's name in its one normal form. Raises ProtocolError if it is not allowed.

    Any script will do. The same letters make the same name, however a keyboard composed them.
    """
    # A letter may be typed as up to three characters, which normalising joins into one.
    if isinstance(name, str) and len(name) <= 3 * NAME_CHARACTERS_MAX:
        name = unicodedata.normalize("NFC", name)
        if 0 < len(name) <= NAME_CHARACTERS_MAX and all(map(_may_be_in_a_room_name, name)):
            return name
    raise ProtocolError(
        f"a room's name is 1 to {NAME_CHARACTERS_MAX} letters, digits, - and _, not {brief(name)}"
    )


def is_private_room(name: str) -> bool:
    """Return whether that is the name of a room that players can enter only with its code."""
    return _PRIVATE_NAME.fullmatch(name) is not None


def check_any_room(name: object) -> str:
    """As `check_room`, but the name that a server has given to a private room is allowed too."""
    if isinstance(name, str) and is_private_room(name):
        return name
    return check_room(name)


def _may_be_in_a_room_name(character: str) -> bool:
    is_letter_mark_or_number = unicodedata.category(character)[0] in "LMN"
    return is_letter_mark_or_number or character in "-_"
