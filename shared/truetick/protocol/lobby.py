"""What a client puts in its request to open a private room, to give a code, or to be matched by settings.

These have paths of their own. A server from before them answers 404 there, where it would have passed over a
header on an old path, and put the player in a public room.
"""

import json
import unicodedata
from collections.abc import Mapping
from typing import Any

from truetick.errors import TruetickError
from truetick.text import brief

PRIVATE_PATH = "/lobby/private"
CODE_PATH = "/lobby/code"
MATCH_PATH = "/lobby/match"
CODE_HEADER = "Truetick-Code"  # It is not in the URL, which proxies log.
SETTINGS_HEADER = "Truetick-Settings"
# How the refusals of a code begin. A client passes these on as they are, since a menu shows them to a player.
WRONG_CODE_TEXT = "no room has that code"
TOO_MANY_CODES_TEXT = "this address has tried too many wrong codes"

SETTINGS_BYTES_MAX = 2048  # As JSON. Over: refuse them.
CODE_CHARACTERS_MAX = 32  # That a client takes from a server, or sends to one.
_DROPPED_CATEGORIES = ("Pd", "Cf")  # Dashes of every sort, and the invisible marks that come with pasting.
_MINUS_SIGN = "\u2212"


def tidy_code(typed: str) -> str:
    """Return a code as it was given out: in capitals, with no spaces or dashes."""
    kept = []
    for character in unicodedata.normalize("NFKC", typed):
        is_gap = character.isspace() or character == _MINUS_SIGN
        if not is_gap and unicodedata.category(character) not in _DROPPED_CATEGORIES:
            kept.append(character)
    return "".join(kept).upper()


def encode_settings(settings: object) -> str:
    """Return the value of the settings' header. Raises TruetickError for what no setting could hold."""
    if not isinstance(settings, Mapping):
        raise TruetickError(f"settings are a dict, such as {{'level': 2}}, not {brief(settings)}")
    _check_settings(settings)
    try:
        text = json.dumps(dict(settings))
    except ValueError:  # Python will not write a whole number that has thousands of digits.
        raise _too_long() from None
    if len(text) > SETTINGS_BYTES_MAX:
        raise _too_long()
    return text


def decode_settings(text: str) -> dict[str, Any]:
    """Return the settings in a header's value. Whether they fit the game is still to be checked."""
    if len(text) > SETTINGS_BYTES_MAX:
        raise _too_long()
    try:
        settings = json.loads(text)
    except (RecursionError, ValueError):
        settings = None
    if not isinstance(settings, dict):
        raise TruetickError(f"{SETTINGS_HEADER} must be one JSON object")
    _check_settings(settings)
    return settings


def _check_settings(settings: Mapping[Any, object]) -> None:
    for name, value in settings.items():
        if not isinstance(name, str):
            raise TruetickError(f"a setting's name is text, not {brief(name)}")
        if not isinstance(value, bool | int | float | str):
            raise TruetickError(f"the setting {brief(name)} is a bool, int, float or str, not {brief(value)}")


def _too_long() -> TruetickError:
    return TruetickError(f"a room's settings may take {SETTINGS_BYTES_MAX} bytes at most")
