"""Draws the title screen."""

import pygame

from truetick_client.app.text.font import Font
from truetick_client.app.text_box import TextBox
from truetick_client.launcher import layout as lengths
from truetick_client.launcher.layout import Layout, arrows, lay_out, unit_of, value_part
from truetick_client.launcher.look import Look, resized
from truetick_client.launcher.menu import Button, Chooser, Field, Menu, Row

MESSAGE_LINES_MAX = 5  # Over: the rest is not shown.

# The sizes of fonts, in units.
_TITLE_SIZE = 104
_HEADING_SIZE = 34
_ROW_SIZE = 28
_SMALL_SIZE = 23
_HINT_SIZE = 21
_SHRINKS_TO = 0.6  # Text that is too wide gets a smaller font, down to this share. Then it is cut off.

_CORNER = 9
_CARET_BLINK_SECONDS = 1.0
_SECRET_CHARACTER = "•"


class Painter:
    """Draws a menu in a game's look. `layout` says where everything was last drawn."""

    def __init__(self, look: Look) -> None:
        self.layout: Layout | None = None
        self._look = look
        self._fonts: dict[int, Font] = {}  # By their size in pixels.
        self._unit = 1.0

    def draw(self, screen: pygame.Surface, menu: Menu, box: TextBox, seconds: float, *, by_pad: bool) -> None:
        """`box` is typing into the focused field. `by_pad` says whose buttons the footer names."""
        look = self._look
        self._unit = unit_of(screen.size)
        lines = self._wrapped(menu.message)
        layout = lay_out(menu, screen.size, len(lines), list(self.layout.rows) if self.layout else [])
        self.layout = layout

        look.draw_backdrop(screen, seconds)
        self._draw_title(screen, layout.title)
        self._draw_glass(screen, layout.panel)
        self._write(screen, menu.page.heading, _HEADING_SIZE, look.text, layout.heading)
        self._draw_message(screen, lines, layout.message, is_failure=menu.is_failure)
        for row, rect in layout.rows.items():
            self._draw_row(screen, row, rect, is_focused=row is menu.focus)
        if isinstance(menu.focus, Field):
            self._draw_typing(screen, menu.focus, layout.rows[menu.focus], box, seconds)
        if menu.keyboard is None:
            self._draw_signs_of_more_rows(screen, menu, layout)
        self._draw_keyboard(screen, menu, layout)
        self._write(screen, menu.focus.hint, _HINT_SIZE, look.dim_text, layout.hint)
        self._draw_footer(screen, _help_for(menu, by_pad=by_pad), layout.footer)

    def _draw_title(self, screen: pygame.Surface, area: pygame.Rect) -> None:
        look = self._look
        side = round(min(area.height * 0.62, 84 * self._unit))
        icon_width = side * 1.25 if look.icon else 0
        size = min(_TITLE_SIZE, area.height / self._unit * 0.75)
        font = self._font_to_fit(look.title, size, area.width - icon_width, shrinks_to=0.2)
        words = font.render(look.title, True, "white")
        rect = words.get_rect(center=(area.centerx + icon_width / 2, area.centery + 6 * self._unit))
        drop = max(1, round(words.height / 18))
        screen.blit(font.render(look.title, True, look.on_accent), rect.move(0, 2 * drop))
        screen.blit(font.render(look.title, True, look.accent), rect.move(0, drop))
        screen.blit(words, rect)
        if look.icon:
            square = pygame.Rect(0, 0, side, side).move_to(midleft=(rect.left - icon_width, rect.centery))
            place = look.icon.get_rect().fit(square)
            screen.blit(resized(look.icon, place.size), place)

    def _draw_message(
        self, screen: pygame.Surface, lines: list[str], area: pygame.Rect, *, is_failure: bool
    ) -> None:
        if not lines:
            return
        color = self._look.failure if is_failure else self._look.text
        self._fill(screen, self._look.well.lerp("#e03828" if is_failure else self._look.accent, 0.22), area)
        line = area.move(0, lengths.GAP * self._unit)
        line.height = round(lengths.MESSAGE_LINE_HEIGHT * self._unit)
        for text in lines:
            self._write(screen, text, _SMALL_SIZE, color, line)
            line.top = line.bottom

    def _draw_row(self, screen: pygame.Surface, row: Row, rect: pygame.Rect, *, is_focused: bool) -> None:
        look = self._look
        if isinstance(row, Button):
            self._fill(screen, look.accent if is_focused else look.row, rect)
            self._write(screen, row.label, _ROW_SIZE, look.on_accent if is_focused else look.text, rect)
            return
        part = value_part(rect)
        label = pygame.Rect(rect.topleft, (part.left - rect.left, rect.height)).inflate(-8 * self._unit, 0)
        color = look.accent if is_focused else look.dim_text
        self._write(screen, row.label, _SMALL_SIZE + 2, color, label, at="midleft")
        self._fill(screen, look.row if isinstance(row, Chooser) else look.well, part)
        self._fill(screen, look.accent if is_focused else look.row, part, line_units=2)
        if _steps(row):
            left, right = arrows(rect)
            self._draw_arrow(screen, color, left.center, pygame.Vector2(-1, 0))
            self._draw_arrow(screen, color, right.center, pygame.Vector2(1, 0))
        if isinstance(row, Chooser):
            self._write(screen, row.text, _ROW_SIZE, look.text, self._text_area(row, rect))
        elif not is_focused:
            self._draw_field_text(screen, row, self._text_area(row, rect))

    def _draw_field_text(self, screen: pygame.Surface, field: Field, area: pygame.Rect) -> pygame.Rect:
        at = "center" if _steps(field) else "midleft"
        if not field.text:
            self._write(screen, field.placeholder, _SMALL_SIZE, self._look.dim_text, area.move(4, 0), at=at)
        return self._write(screen, _shown(field), _ROW_SIZE, self._look.text, area, at=at, shows_end=True)

    def _draw_typing(
        self, screen: pygame.Surface, field: Field, rect: pygame.Rect, box: TextBox, seconds: float
    ) -> None:
        area = self._text_area(field, rect)
        if box._composing and not field.is_secret:
            box.draw(screen, area, self._font(_ROW_SIZE), self._look.text)
            return
        pygame.key.set_text_input_rect(area)  # An input method puts its list of choices here.
        written = self._draw_field_text(screen, field, area)
        height = round(26 * self._unit)
        if field.is_selected and field.text:
            selection = pygame.Rect(0, 0, written.width + 6 * self._unit, height)
            screen.fill(
                self._look.well.lerp(self._look.accent, 0.35), selection.move_to(center=written.center)
            )
            self._draw_field_text(screen, field, area)
        elif seconds % _CARET_BLINK_SECONDS < _CARET_BLINK_SECONDS * 0.6:
            caret = pygame.Rect(0, 0, max(2, 2 * self._unit), height)
            screen.fill(self._look.accent, caret.move_to(midleft=(written.right + 1, area.centery)))

    def _text_area(self, row: Row, rect: pygame.Rect) -> pygame.Rect:
        margin = rect.height * 0.8 if _steps(row) else 12 * self._unit
        return value_part(rect).inflate(-2 * margin, 0)

    def _draw_signs_of_more_rows(self, screen: pygame.Surface, menu: Menu, layout: Layout) -> None:
        rects = list(layout.rows.values())
        x = (rects[0].right + layout.panel.right) // 2
        if menu.page.rows[0] not in layout.rows:
            self._draw_arrow(screen, self._look.accent, (x, rects[0].centery), pygame.Vector2(0, -1))
        if menu.page.rows[-1] not in layout.rows:
            self._draw_arrow(screen, self._look.accent, (x, rects[-1].centery), pygame.Vector2(0, 1))

    def _draw_keyboard(self, screen: pygame.Surface, menu: Menu, layout: Layout) -> None:
        keyboard = menu.keyboard
        if keyboard is None:
            return
        look = self._look
        keys = keyboard.rows
        for (row, column), rect in layout.keys.items():
            is_focused = (row, column) == (keyboard.row, keyboard.column)
            self._fill(screen, look.accent if is_focused else look.row, rect)
            self._write(
                screen, keys[row][column], _ROW_SIZE, look.on_accent if is_focused else look.text, rect
            )

    def _draw_footer(self, screen: pygame.Surface, text: str, area: pygame.Rect) -> None:
        width = self._font(_HINT_SIZE).size(text)[0] + 24 * self._unit
        self._draw_glass(screen, pygame.Rect(0, 0, width, 26 * self._unit).move_to(center=area.center))
        self._write(screen, text, _HINT_SIZE, self._look.dim_text, area)

    def _draw_arrow(
        self, screen: pygame.Surface, color: pygame.Color, center: tuple[int, int], way: pygame.Vector2
    ) -> None:
        reach = way * 6 * self._unit
        points = [center + reach.rotate(degrees) for degrees in (0, 120, 240)]
        pygame.draw.polygon(screen, color, points)
        pygame.draw.aalines(screen, color, True, points)

    def _draw_glass(self, screen: pygame.Surface, rect: pygame.Rect) -> None:
        glass = pygame.Surface(rect.size, pygame.SRCALPHA)
        radius = round(1.5 * _CORNER * self._unit)
        pygame.draw.rect(glass, self._look.panel, glass.get_rect(), border_radius=radius)
        screen.blit(glass, rect)

    def _fill(
        self, screen: pygame.Surface, color: pygame.Color, rect: pygame.Rect, line_units: float = 0
    ) -> None:
        """With `line_units`, draw only an outline that thick."""
        pygame.draw.rect(screen, color, rect, round(line_units * self._unit), round(_CORNER * self._unit))

    # Text

    def _write(
        self,
        screen: pygame.Surface,
        text: str,
        size: float,
        color: pygame.Color,
        area: pygame.Rect,
        *,
        at: str = "center",
        shows_end: bool = False,
    ) -> pygame.Rect:
        """Draw one line inside `area`, and return where it went. `at` names the point that the two share."""
        words = self._font_to_fit(text, size, area.width).render(text, True, color)
        rect = words.get_rect(**{at: getattr(area, at)})
        if rect.width > area.width:
            rect.left = area.right - rect.width if shows_end else area.left
        screen.set_clip((area.left, rect.top, area.width, rect.height))
        screen.blit(words, rect)
        screen.set_clip(None)
        rect.width = min(rect.width, area.width)
        rect.left = max(rect.left, area.left)
        return rect

    def _font(self, size: float) -> Font:
        pixels = round(size * self._unit)
        if pixels not in self._fonts:
            self._fonts[pixels] = Font(None, pixels)
        return self._fonts[pixels]

    def _font_to_fit(self, text: str, size: float, width: float, shrinks_to: float = _SHRINKS_TO) -> Font:
        smallest = size * shrinks_to
        while size > smallest and self._font(size).size(text)[0] > width:
            size *= 0.9
        return self._font(size)

    def _wrapped(self, message: str) -> list[str]:
        font = self._font(_SMALL_SIZE)
        width = (lengths.PANEL_WIDTH - 3.5 * lengths.PADDING) * self._unit
        lines: list[str] = []
        for word in message.split():
            if lines and font.size(f"{lines[-1]} {word}")[0] <= width:
                lines[-1] += f" {word}"
            else:
                lines.append(word)
        return lines[:MESSAGE_LINES_MAX]


def _steps(row: Row) -> bool:
    return isinstance(row, Chooser) or (isinstance(row, Field) and row.stepped is not None)


def _shown(field: Field) -> str:
    return _SECRET_CHARACTER * len(field.text) if field.is_secret else field.text


def _help_for(menu: Menu, *, by_pad: bool) -> str:
    if menu.keyboard is not None:
        parts = ["A: type", "X: erase", "Start: done", "B: close"]
    elif by_pad:
        parts = ["A: type" if isinstance(menu.focus, Field) else "A: choose", "B: back"]
    else:
        parts = ["Arrows: move", "Enter: choose", "Esc: back", "F11: full screen"]
    return "     ".join(parts)
