"""Turns what the player does with the keyboard, mouse and gamepad into calls on a menu."""

import pygame

from truetick_client.app.device_state import DeviceState
from truetick_client.app.text_box import TextBox
from truetick_client.launcher.layout import Layout, arrows, value_part
from truetick_client.launcher.menu import Button, Chooser, Field, Key, Menu

REPEAT_DELAY_SECONDS = 0.4  # A direction is held for this long before it repeats.
REPEAT_EVERY_SECONDS = 0.08
_STICK_PUSHED = 0.6
_STICK_LET_GO = 0.3  # Less than the above, or a stick that rests near that would press again and again.

_ARROW_KEYS = {
    pygame.K_UP: Key.UP,
    pygame.K_DOWN: Key.DOWN,
    pygame.K_LEFT: Key.LEFT,
    pygame.K_RIGHT: Key.RIGHT,
}
_PAD_ARROWS = {
    pygame.CONTROLLER_BUTTON_DPAD_UP: Key.UP,
    pygame.CONTROLLER_BUTTON_DPAD_DOWN: Key.DOWN,
    pygame.CONTROLLER_BUTTON_DPAD_LEFT: Key.LEFT,
    pygame.CONTROLLER_BUTTON_DPAD_RIGHT: Key.RIGHT,
}
_ENTER_KEYS = (pygame.K_RETURN, pygame.K_KP_ENTER)


class Controls:
    """Drives a menu. The loop calls `take` for each event, and then `tick` once for the frame.

    Attributes:
        box: It does the typing, for whichever field has the focus.
        by_pad: Whether the gamepad was the last device to be used.
    """

    def __init__(self, menu: Menu) -> None:
        self.box = TextBox(1)
        self.by_pad = False
        self._menu = menu
        self._box_is_for: tuple[Field, str, bool] | None = None  # With its text, and if that is selected.
        self._stick: Key | None = None
        self._repeating: Key | None = None
        self._seconds_to_repeat = 0.0

    def take(self, event: pygame.Event, layout: Layout | None) -> None:
        """`layout` is what the player was looking at."""
        if event.type in (pygame.KEYUP, pygame.CONTROLLERBUTTONUP):
            arrow = (
                _ARROW_KEYS.get(event.key) if event.type == pygame.KEYUP else _PAD_ARROWS.get(event.button)
            )
            if arrow is self._repeating:
                self._repeating = None
        elif event.type in (pygame.WINDOWFOCUSLOST, pygame.CONTROLLERDEVICEREMOVED):
            self.release_all()

        if event.type == pygame.KEYDOWN:
            self._take_key(event)
        elif event.type in (pygame.KEYUP, pygame.TEXTINPUT, pygame.TEXTEDITING):
            self._type([event])
        elif event.type == pygame.CONTROLLERBUTTONDOWN:
            self._take_pad_button(event.button)
        elif event.type == pygame.MOUSEWHEEL and event.y:
            self._menu.press(Key.UP if event.y > 0 else Key.DOWN)
        elif event.type == pygame.MOUSEMOTION and layout is not None:
            self._hover(event.pos, layout)
        elif event.type == pygame.MOUSEBUTTONDOWN and layout is not None:
            self._click(event.pos, event.button, layout)

    def tick(self, devices: DeviceState, dt: float) -> None:
        self._type([], dt)
        self._follow_stick(devices.axes.get("left_x", 0.0), devices.axes.get("left_y", 0.0))
        self._seconds_to_repeat -= dt
        if self._repeating is not None and self._seconds_to_repeat <= 0:
            self._seconds_to_repeat = REPEAT_EVERY_SECONDS
            self._menu.press(self._repeating)

    def release_all(self) -> None:
        """For when somebody else has had the events in which keys were let go."""
        self._repeating = None
        self._box_is_for = None

    def _hold(self, arrow: Key) -> None:
        self._menu.press(arrow)
        self._repeating = arrow
        self._seconds_to_repeat = REPEAT_DELAY_SECONDS

    # The keyboard

    def _take_key(self, event: pygame.Event) -> None:
        menu = self._menu
        row = menu.focus
        self.by_pad = False
        menu.keyboard = None
        if self.box._composing:
            return  # Until the player has chosen their characters, every key is the input method's.
        if event.key in _ARROW_KEYS:
            self._hold(_ARROW_KEYS[event.key])
        elif event.key == pygame.K_TAB and not event.mod & pygame.KMOD_ALT:
            menu.press(Key.UP if event.mod & pygame.KMOD_SHIFT else Key.DOWN)
        elif event.key == pygame.K_ESCAPE:
            menu.press(Key.BACK)
        elif event.key in _ENTER_KEYS or (event.key == pygame.K_SPACE and not isinstance(row, Field)):
            menu.press(Key.CHOOSE)
        elif not isinstance(row, Field):
            return
        elif event.key in (pygame.K_BACKSPACE, pygame.K_DELETE) and row.is_selected:
            row.text = ""
            row.is_selected = False
        elif event.key == pygame.K_END:
            row.is_selected = False
        elif event.key == pygame.K_a and event.mod & (pygame.KMOD_CTRL | pygame.KMOD_GUI):
            row.is_selected = not event.mod & pygame.KMOD_ALT  # Windows reports AltGr as Ctrl with Alt.
        else:
            self._type([event])

    def _type(self, events: list[pygame.Event], dt: float = 0.0) -> None:
        """Let the box edit the focused field. For a selected text, the box starts empty."""
        field = self._menu.focus
        if not isinstance(field, Field):
            self.box.close()
            self._box_is_for = None
            return
        if self._box_is_for != (field, field.text, field.is_selected):
            self.box = TextBox(field.max_length)
            self.box.open("" if field.is_selected else field.text)
        self.box.read_events(events, dt)
        # The space bar that chose a button is typed just afterwards, into the page that the button opened.
        if self.box.text.isspace():
            self.box.open()
        if self.box.text or not field.is_selected:
            field.text = self.box.text
            field.is_selected = False
        self._box_is_for = (field, field.text, field.is_selected)

    # The gamepad

    def _take_pad_button(self, button: int) -> None:
        menu = self._menu
        self.by_pad = True
        if button in _PAD_ARROWS:
            self._hold(_PAD_ARROWS[button])
        elif button == pygame.CONTROLLER_BUTTON_A:
            menu.press(Key.CHOOSE, by_pad=True)
        elif button == pygame.CONTROLLER_BUTTON_B:
            menu.press(Key.BACK)
        elif button == pygame.CONTROLLER_BUTTON_X and isinstance(menu.focus, Field):
            menu.focus.text = menu.focus.text[:-1]
            menu.focus.is_selected = False
        elif button == pygame.CONTROLLER_BUTTON_START:
            menu.keyboard = None
            menu.press(Key.CHOOSE)

    def _follow_stick(self, x: float, y: float) -> None:
        reach = max(abs(x), abs(y))
        if self._stick is not None and reach < _STICK_LET_GO:
            if self._repeating is self._stick:
                self._repeating = None
            self._stick = None
        elif reach > _STICK_PUSHED:
            if abs(x) > abs(y):
                arrow = Key.RIGHT if x > 0 else Key.LEFT
            else:
                arrow = Key.DOWN if y > 0 else Key.UP
            if arrow is not self._stick:
                self.by_pad = True
                self._stick = arrow
                self._hold(arrow)

    # The mouse

    def _hover(self, place: tuple[int, int], layout: Layout) -> None:
        """A field keeps the focus until a click, or a nudge of the mouse would cut the typing off."""
        menu = self._menu
        if isinstance(menu.focus, Field):
            return
        for row, rect in layout.rows.items():
            if rect.collidepoint(place) and row in menu.page.rows and not isinstance(row, Field):
                menu.focus_on(row)

    def _click(self, place: tuple[int, int], button: int, layout: Layout) -> None:
        menu = self._menu
        if button not in (pygame.BUTTON_LEFT, pygame.BUTTON_RIGHT):
            return
        self.by_pad = False
        for (row_number, column), rect in layout.keys.items():
            if rect.collidepoint(place) and menu.keyboard is not None:
                menu.keyboard.row = row_number
                menu.keyboard.column = column
                menu.press(Key.CHOOSE)
                return
        for row, rect in layout.rows.items():
            # An earlier click of this frame may have turned the page.
            if not rect.collidepoint(place) or row not in menu.page.rows:
                continue
            was_focused = row is menu.focus
            menu.focus_on(row)
            left_arrow, right_arrow = arrows(rect)
            if button == pygame.BUTTON_RIGHT:
                self._type(
                    [pygame.Event(pygame.KEYDOWN, key=pygame.K_INSERT, mod=pygame.KMOD_SHIFT)]
                )  # Paste.
            elif isinstance(row, Button):
                row.on_press()
            elif isinstance(row, Chooser):
                if value_part(rect).collidepoint(place):
                    row.step(-1 if left_arrow.collidepoint(place) else 1)
            elif row.stepped is not None and left_arrow.collidepoint(place):
                row.step(-1)
            elif row.stepped is not None and right_arrow.collidepoint(place):
                row.step(1)
            elif was_focused:
                row.is_selected = False
