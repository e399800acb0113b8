"""One line of text that the player types, such as a line of chat."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from truetick.errors import GameError
from truetick.prediction.buttons import MOUSE_BUTTONS, PAD_BUTTONS
from truetick.prediction.frame import Frame
from truetick.text import brief
from truetick_client.app.text.characters import characters_of
from truetick_client.app.text.lines import DRAWN_CHARACTERS_MAX, one_line, reads_right_to_left

# Each function imports pygame for itself, because no export of `truetick_client` may import it.
if TYPE_CHECKING:
    import pygame

    from truetick_client.app.text.font import Font

REPEAT_DELAY_SECONDS = 0.4  # Backspace is held for this long before it repeats.
REPEAT_EVERY_SECONDS = 0.04
_CARET_PIXELS = 2
_BUTTONS = frozenset(MOUSE_BUTTONS + PAD_BUTTONS)


class TextBox:
    """A line that the player can type into while it is open. Enter finishes the line, and Escape drops it.

    A view makes one in `start`. In `controls` it calls `read` before it looks at any key, and in `draw` it
    calls `draw`. The text is what the system says was typed, so any keyboard layout or input method works.

    Attributes:
        is_open: Whether the box has the keyboard.
        text: What has been typed so far.
        entered: The line that the last `read` saw finished, with no spaces at its ends. Otherwise it is "".
    """

    def __init__(self, max_length: int) -> None:
        if type(max_length) is not int or max_length < 1:
            raise GameError(f"A TextBox's max_length is an int from 1, not {brief(max_length)}.")
        self.is_open = False
        self.text = ""
        self.entered = ""
        self._max_length = max_length
        self._composing = ""  # What an input method shows while the player is still choosing characters.
        self._seconds_to_repeat: float | None = None  # It is None unless Backspace is being held.

    def open(self, text: str = "") -> None:
        """Take the keyboard, and begin with this text."""
        import pygame

        self._clear()
        self._add(text)
        self.is_open = True
        pygame.key.start_text_input()

    def close(self) -> None:
        """Drop the text, and give the keyboard back."""
        import pygame

        if self.is_open:
            pygame.key.stop_text_input()  # Otherwise an input method would go on taking keys such as W.
        self.is_open = False
        self._clear()

    def read(self, frame: Frame) -> Frame:
        """Take this frame's typing, and return the frame without it, so that typing does not play the game.

        While the box is open, the returned frame has the mouse and the gamepad, but no key of the keyboard.
        """
        import pygame

        was_open = self.is_open
        if not frame.held(pygame.K_BACKSPACE):
            self._seconds_to_repeat = None
        self.read_events(frame.pygame_events, frame.dt)
        if not was_open:
            return frame
        keyboard = (pygame.KEYDOWN, pygame.KEYUP, pygame.TEXTINPUT, pygame.TEXTEDITING)
        return replace(
            frame,
            pygame_events=[event for event in frame.pygame_events if event.type not in keyboard],
            _held=_BUTTONS.intersection(frame._held),
            _pressed=_BUTTONS.intersection(frame._pressed),
        )

    def read_events(self, events: "Sequence[pygame.Event]", dt: float) -> None:
        """Take the typing in a loop that has no frame, such as a menu's. `dt` is in seconds."""
        self.entered = ""
        if not any(map(_releases_backspace, events)):
            self._repeat_backspace(dt)
        for event in _in_typed_order(events, self._composing):
            if self.is_open:
                self._take(event)

    def draw(
        self,
        screen: "pygame.Surface",
        rect: "pygame.typing.RectLike",
        font: "Font | pygame.Font",
        color: "pygame.typing.ColorLike" = "white",
    ) -> None:
        """Draw the text and a caret in `rect`, if the box is open. Of a long line, only the end shows."""
        import pygame

        if not self.is_open:
            return
        box = pygame.Rect(rect)
        line = (self.text + self._composing)[-DRAWN_CHARACTERS_MAX:]
        text_box = pygame.Rect((0, 0), font.size(line)).move_to(centery=box.centery)
        caret = pygame.Rect(0, 0, _CARET_PIXELS, font.get_height()).move_to(centery=box.centery)
        underline = pygame.Rect(0, caret.bottom - 1, font.size(self._composing)[0], 1)
        # pygame's own fonts draw every script from left to right.
        if not isinstance(font, pygame.Font) and reads_right_to_left(line):
            caret.right = max(box.right - text_box.width, box.left + _CARET_PIXELS)
            text_box.left = underline.left = caret.right
        else:
            caret.left = min(box.left + text_box.width, box.right - _CARET_PIXELS)
            text_box.right = underline.right = caret.left

        clip_before = screen.get_clip()
        screen.set_clip(box.clip(clip_before))
        if text_box.width:  # pygame refuses to render text that has no width, such as a joiner alone.
            screen.blit(font.render(line, True, color), text_box)
        screen.fill(color, underline)
        screen.fill(color, caret)
        screen.set_clip(clip_before)
        pygame.key.set_text_input_rect(caret)  # An input method puts its list of choices here.

    def _clear(self) -> None:
        self.text = ""
        self._composing = ""
        self._seconds_to_repeat = None

    def _take(self, event: "pygame.Event") -> None:
        import pygame

        if event.type == pygame.TEXTINPUT:
            self._composing = ""
            self._add(event.text)
        elif event.type == pygame.TEXTEDITING:
            self._composing = one_line(event.text)
        elif _releases_backspace(event):
            self._seconds_to_repeat = None
        elif event.type != pygame.KEYDOWN or self._composing:
            return  # While an input method is composing, Enter, Escape and Backspace are its own.
        elif event.key in (pygame.K_RETURN, pygame.K_KP_ENTER):
            self.entered = self.text.strip()
            self.close()
        elif event.key == pygame.K_ESCAPE:
            self.close()
        elif event.key == pygame.K_BACKSPACE:
            self._delete_last()
            self._seconds_to_repeat = REPEAT_DELAY_SECONDS
        elif _is_paste(event):
            with suppress(pygame.error, UnicodeError):  # The clipboard may hold something that is not text.
                self._add(pygame.scrap.get_text().strip("\r\n"))

    def _repeat_backspace(self, dt: float) -> None:
        """pygame repeats the characters of a key that is held, but not Backspace."""
        if self._seconds_to_repeat is None:
            return
        self._seconds_to_repeat -= dt
        while self._seconds_to_repeat <= 0:
            self._delete_last()
            self._seconds_to_repeat += REPEAT_EVERY_SECONDS

    def _delete_last(self) -> None:
        self.text = "".join(characters_of(self.text)[:-1])

    def _add(self, typed: str) -> None:
        text = self.text + one_line(typed)
        if len(text) > self._max_length:
            # The character that passes the limit goes whole, so that no half of a flag is left.
            text = "".join(characters_of(text[: self._max_length + 1])[:-1])
        if len(text) > len(self.text):  # An accent that does not fit leaves its letter as it was.
            self.text = text


def _in_typed_order(events: "Sequence[pygame.Event]", composing: str) -> "list[pygame.Event]":
    """On Linux, the space or full stop that ends a Korean syllable arrives just before that syllable."""
    import pygame

    ordered = list(events)
    typed = [index for index, event in enumerate(events) if event.type == pygame.TEXTINPUT]
    if composing and len(typed) == 2:
        first, second = typed
        if events[first].text.isascii() and events[second].text == composing:
            ordered.insert(second, ordered.pop(first))
    return ordered


def _releases_backspace(event: "pygame.Event") -> bool:
    import pygame

    if event.type == pygame.KEYUP:
        return bool(event.key == pygame.K_BACKSPACE)
    return event.type == pygame.WINDOWFOCUSLOST


def _is_paste(event: "pygame.Event") -> bool:
    """Return whether a key press is Ctrl+V, Command+V or Shift+Insert."""
    import pygame

    modifiers = getattr(event, "mod", 0)  # An event that a program has posted may have only its key.
    if event.key == pygame.K_INSERT:
        return bool(modifiers & pygame.KMOD_SHIFT)
    # Windows reports AltGr, which types characters, as Ctrl with Alt.
    if not modifiers & (pygame.KMOD_CTRL | pygame.KMOD_GUI) or modifiers & pygame.KMOD_ALT:
        return False
    # A layout such as Russian has no V, and pastes with the key that is in its place.
    is_latin = event.key < 128
    return bool(event.key == pygame.K_v or (not is_latin and event.scancode == pygame.KSCAN_V))
