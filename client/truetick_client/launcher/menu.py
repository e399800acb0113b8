"""The state of a menu: its rows, which has the focus, and what each key does. It draws nothing."""

import enum
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass

from truetick_client.launcher.pad_keyboard import TEXT_KEYS, PadKeyboard


class Key(enum.Enum):
    """What the player means, whether by keyboard or by gamepad."""

    UP = enum.auto()
    DOWN = enum.auto()
    LEFT = enum.auto()
    RIGHT = enum.auto()
    CHOOSE = enum.auto()
    BACK = enum.auto()


@dataclass(eq=False)
class Button:
    label: str
    on_press: Callable[[], None]
    hint: str = ""


@dataclass(eq=False)
class Chooser:
    """A row that goes round a few values. `options` has each value with the words for it."""

    label: str
    options: Sequence[tuple[object, str]]
    index: int = 0
    hint: str = ""
    on_change: Callable[[], None] = lambda: None

    @property
    def value(self) -> object:
        return self.options[self.index][0]

    @property
    def text(self) -> str:
        return self.options[self.index][1]

    def step(self, steps: int) -> None:
        self.index = (self.index + steps) % len(self.options)
        self.on_change()


@dataclass(eq=False)
class Field:
    """A row to type in.

    Attributes:
        keys: The rows of the keyboard that a gamepad gets.
        is_selected: Whether typing replaces the text, as it does when the field has just got the focus.
        stepped: For a number: gives the text after so many steps up.
        on_enter: What Enter does. With None, it goes on to the next row.
    """

    label: str
    text: str = ""
    _: KW_ONLY
    max_length: int
    placeholder: str = ""
    hint: str = ""
    keys: Sequence[str] = TEXT_KEYS
    is_secret: bool = False
    is_selected: bool = False
    stepped: Callable[[str, int], str] | None = None
    on_enter: Callable[[], None] | None = None

    def step(self, steps: int) -> None:
        if self.stepped is not None:
            self.text = self.stepped(self.text, steps)
        self.is_selected = self.stepped is not None


Row = Button | Chooser | Field


@dataclass(eq=False)
class Page:
    """One screen. `on_back` is what Escape does."""

    heading: str
    rows: Sequence[Row]
    on_back: Callable[[], None]


class Menu:
    """The page that is showing, and the player's place in it.

    Attributes:
        message: A sentence that stands above the page until another page is shown.
        is_failure: Whether that sentence says that something went wrong.
        keyboard: The keyboard on the screen, while a gamepad is typing in the focused field.
    """

    def __init__(self, page: Page) -> None:
        self.show(page)

    def show(self, page: Page, focus: Row | None = None) -> None:
        self.page = page
        self.message = ""
        self.is_failure = False
        self.focus_on(focus or page.rows[0])

    def say(self, message: str, *, is_failure: bool = True) -> None:
        self.message = message
        self.is_failure = is_failure

    def focus_on(self, row: Row) -> None:
        self.focus = row
        self.keyboard: PadKeyboard | None = None
        if isinstance(row, Field):
            row.is_selected = True

    def press(self, key: Key, *, by_pad: bool = False) -> None:
        row = self.focus
        if self.keyboard is not None:
            self._press_on_keyboard(self.keyboard, key)
        elif key is Key.BACK:
            self.page.on_back()
        elif key in (Key.UP, Key.DOWN):
            self._move(-1 if key is Key.UP else 1)
        elif key in (Key.LEFT, Key.RIGHT):
            if not isinstance(row, Button):
                row.step(-1 if key is Key.LEFT else 1)
        elif isinstance(row, Button):
            row.on_press()
        elif isinstance(row, Chooser):
            row.step(1)
        elif by_pad:
            row.is_selected = False
            self.keyboard = PadKeyboard(row.keys)
        else:
            self.finish_typing()

    def finish_typing(self) -> None:
        self.keyboard = None
        if isinstance(self.focus, Field) and self.focus.on_enter is not None:
            self.focus.on_enter()
        else:
            self._move(1)

    def _move(self, steps: int) -> None:
        rows = self.page.rows
        self.focus_on(rows[(rows.index(self.focus) + steps) % len(rows)])

    def _press_on_keyboard(self, keyboard: PadKeyboard, key: Key) -> None:
        field = self.focus
        assert isinstance(field, Field)
        if key is Key.BACK:
            self.keyboard = None
        elif key in (Key.UP, Key.DOWN):
            keyboard.move_down(-1 if key is Key.UP else 1)
        elif key in (Key.LEFT, Key.RIGHT):
            keyboard.move_right(-1 if key is Key.LEFT else 1)
        elif keyboard.is_on_done:
            self.finish_typing()
        else:
            field.text = keyboard.press(field.text)[: field.max_length]
