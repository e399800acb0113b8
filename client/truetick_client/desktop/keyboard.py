"""Which keys are down, by pygame's code and by position, and what the player's layout calls them."""

import sys

import pygame

from truetick.prediction.buttons import POSITIONS

_BY_SCANCODE = {position.scancode: name for name, position in POSITIONS.items()}
_BY_US_CODE = {position.us_code: name for name, position in POSITIONS.items()}
_SCANCODES = 512  # SDL has this many.
_LATIN_CODES = range(ord("!"), 0x250)


class Keyboard:
    """Follows the keys through their events.

    A key that is down is remembered by its scancode, because its code changes if the player switches layout
    before letting it go.
    """

    def __init__(self) -> None:
        self._down: dict[int, set[int | str]] = {}  # For each scancode: the key's code, and its position.

    @property
    def held(self) -> set[int | str]:
        return set().union(*self._down.values())

    def press(self, event: pygame.Event) -> set[int | str]:
        """Take a KEYDOWN, and return the names that it presses. A key's auto-repeat is not a new press."""
        scancode = _scancode(event)
        if scancode in self._down:
            return set()
        names: set[int | str] = {event.key}
        if scancode in _BY_SCANCODE:
            names.add(_BY_SCANCODE[scancode])
        self._down[scancode] = names
        return names

    def release(self, event: pygame.Event) -> None:
        self._down.pop(_scancode(event), None)

    def release_all(self) -> None:
        self._down.clear()


def _scancode(event: pygame.Event) -> int:
    """An event that a program has posted may have only its code. It is taken as from a US keyboard."""
    if scancode := getattr(event, "scancode", 0):
        return int(scancode)
    if event.key in _BY_US_CODE:
        return POSITIONS[_BY_US_CODE[event.key]].scancode
    return -int(event.key)  # No real scancode is negative, so this stands for no other key.


def shortcut_code(event: pygame.Event) -> int:
    """Return a key's code for a shortcut that is named by its letter, such as S for "save".

    A layout such as Russian has no S, and uses the key that a US keyboard has it on.
    """
    position = _BY_SCANCODE.get(_scancode(event))
    if position and _LATIN_CODES.stop <= event.key <= sys.maxunicode:
        return POSITIONS[position].us_code
    return int(event.key)


def on_us_keyboard(keys: set[int | str]) -> frozenset[int | str]:
    """Return the keys with the position of each code, and the code of each position, in a US layout."""
    codes = {POSITIONS[key].us_code for key in keys if key in POSITIONS}
    positions = {_BY_US_CODE[key] for key in keys if key in _BY_US_CODE}
    return frozenset(keys | codes | positions)


def layout_labels() -> dict[str, str]:
    """Return the character that the present layout has in each position, where it is a Latin one.

    Keyboards for other scripts, such as Russian ones, have the US letters printed on them too.
    """
    # pygame has no call from a scancode to a key code. But the tuple that `get_pressed` returns is indexed
    # by code and stored by scancode, so one that holds its own indexes translates the other way.
    scancode_of = pygame.key.ScancodeWrapper(range(_SCANCODES))  # type: ignore[arg-type]
    labels = {}
    for code in _LATIN_CODES:
        character = chr(code)
        position = _BY_SCANCODE.get(scancode_of[code])
        if position and character.isprintable():
            capital = character.upper()
            labels[position] = capital if capital.lower() == character else character  # Not "SS" for "ß".
    return labels
