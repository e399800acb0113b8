"""The keyboard on the screen, on which a gamepad types. It draws nothing."""

from collections.abc import Sequence

TEXT_KEYS = ("1234567890", "abcdefghij", "klmnopqrst", "uvwxyz-_.'")
ADDRESS_KEYS = ("1234567890.:", "abcdefghijkl", "mnopqrstuvwx", "yz-_/[]")
CODE_KEYS = ("ABCDEFGHI", "JKLMNOPQR", "STUVWXYZ0", "123456789")
NUMBER_KEYS = ("123456", "7890.-")
PASSWORD_KEYS = ("1234567890!?@#$%&", "abcdefghijklm*+-=", "nopqrstuvwxyz_.,:", "()[]{}<>/\\|^~`'\";")

SHIFT = "Shift"
SPACE = "Space"
ERASE = "Erase"
DONE = "Done"


class PadKeyboard:
    """Rows of keys, with a cursor on one. Each key is a character, or one of the four words above."""

    def __init__(self, characters: Sequence[str]) -> None:
        self._characters = characters
        self._is_shifted = False
        self.row = 0
        self.column = 0

    @property
    def rows(self) -> list[list[str]]:
        rows = [list(row.upper() if self._is_shifted else row) for row in self._characters]
        if self._characters in (TEXT_KEYS, PASSWORD_KEYS):
            return [*rows, [SHIFT, SPACE, ERASE, DONE]]
        return [*rows, [ERASE, DONE]]

    @property
    def is_on_done(self) -> bool:
        return self.rows[self.row][self.column] == DONE

    def move_right(self, steps: int) -> None:
        self.column = (self.column + steps) % len(self.rows[self.row])

    def move_down(self, steps: int) -> None:
        """Every row is as wide as the keyboard, so go to the key that is under the middle of this one."""
        rows = self.rows
        share_of_width = (self.column + 0.5) / len(rows[self.row])
        self.row = (self.row + steps) % len(rows)
        self.column = int(share_of_width * len(rows[self.row]))

    def press(self, text: str) -> str:
        """Return the text after the key under the cursor has been pressed."""
        key = self.rows[self.row][self.column]
        if key == SHIFT:
            self._is_shifted = not self._is_shifted
            return text
        if key == ERASE:
            return text[:-1]
        return text + (" " if key == SPACE else key)
