"""The names by which a view asks for keys, mouse buttons, and a gamepad's buttons and sticks."""

from string import ascii_lowercase
from typing import NamedTuple

from truetick.errors import GameError
from truetick.text import brief, suggest

# These three are in the order in which SDL numbers them.
AXES = ("left_x", "left_y", "right_x", "right_y", "left_trigger", "right_trigger")
MOUSE_BUTTONS = ("mouse_left", "mouse_middle", "mouse_right")
PAD_BUTTONS = (
    "pad_a",
    "pad_b",
    "pad_x",
    "pad_y",
    "pad_back",
    "pad_guide",
    "pad_start",
    "pad_left_stick",
    "pad_right_stick",
    "pad_lb",
    "pad_rb",
    "pad_up",
    "pad_down",
    "pad_left",
    "pad_right",
)

_NO_CHARACTER = 1 << 30  # The key code of a key that types nothing is its scancode with this bit set.


class Position(NamedTuple):
    """A place on the keyboard."""

    scancode: int  # The number that the USB standard gives it, whatever the layout.
    us_code: int  # pygame's code for the key that a US layout has there.


def _positions(first_scancode: int, names: str, characters: str = "") -> dict[str, Position]:
    """Return keys whose scancodes follow one another. `characters` are what they type in a US layout."""
    positions = {}
    for index, name in enumerate(names.split()):
        scancode = first_scancode + index
        us_code = ord(characters[index]) if characters else scancode | _NO_CHARACTER
        positions[f"key_{name}"] = Position(scancode, us_code)
    return positions


POSITIONS = {
    **_positions(4, " ".join(ascii_lowercase), ascii_lowercase),
    **_positions(30, "1 2 3 4 5 6 7 8 9 0", "1234567890"),
    **_positions(40, "enter escape backspace tab space", "\r\x1b\b\t "),
    **_positions(45, "minus equals left_bracket right_bracket backslash", "-=[]\\"),
    **_positions(51, "semicolon quote backquote comma period slash", ";'`,./"),
    **_positions(57, "caps_lock f1 f2 f3 f4 f5 f6 f7 f8 f9 f10 f11 f12"),
    **_positions(73, "insert home page_up"),
    **_positions(76, "delete", "\x7f"),
    **_positions(77, "end page_down right left down up"),
    **_positions(84, "num_divide num_multiply num_minus num_plus num_enter"),
    **_positions(89, "num_1 num_2 num_3 num_4 num_5 num_6 num_7 num_8 num_9 num_0 num_period"),
    **_positions(224, "left_ctrl left_shift left_alt"),
    **_positions(228, "right_ctrl right_shift right_alt"),
}
_NAMES = frozenset((*POSITIONS, *MOUSE_BUTTONS, *PAD_BUTTONS))


def check_key(key: int | str) -> None:
    """Raise GameError for a name that no key or button has."""
    if not isinstance(key, str) or key in _NAMES:
        return
    position = "key_" + key.lower().removeprefix("key_").removeprefix("k_")
    advice = f"Did you mean {position!r}?" if position in POSITIONS else suggest(key, sorted(_NAMES))
    raise GameError(
        f'There is no button {brief(key)}. For the keyboard, use a position such as "key_w", '
        f"or a code such as pygame.K_w. {advice}"
    )


def us_label(position: str) -> str:
    """Return what a US keyboard calls the key in a position, such as "W", ";" or "Left Shift"."""
    us_code = POSITIONS[position].us_code
    if ord("!") <= us_code <= ord("~"):
        return chr(us_code).upper()
    return position.removeprefix("key_").replace("_", " ").title()
