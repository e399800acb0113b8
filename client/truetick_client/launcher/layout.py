"""Where each part of the title screen goes, on a screen of any size. It draws nothing."""

from dataclasses import dataclass, field

import pygame

from truetick_client.launcher.menu import Menu, Row

# These lengths are in units. A screen is at least this many units wide and high.
SCREEN_WIDTH = 520
SCREEN_HEIGHT = 600
PANEL_WIDTH = 480
PADDING = 18
HEADING_HEIGHT = 42
ROW_HEIGHT = 44
KEY_HEIGHT = 36
GAP = 8
HINT_HEIGHT = 24
MESSAGE_LINE_HEIGHT = 22
_TITLE_HEIGHT_MIN = 90
_TITLE_HEIGHT_USUAL = 170
_FOOTER_HEIGHT = 40

_PIXELS_MIN = (416, 480)  # With fewer, small text would be hard to read.
_PIXELS_ENLARGED_MAX = (1280, 800)


def screen_size_for(view_size: tuple[int, int]) -> tuple[int, int]:
    """Return the view's size, or for a small view, a size of the same shape that has room for text."""
    width, height = view_size
    times = 1
    if width < _PIXELS_MIN[0] or height < _PIXELS_MIN[1]:
        times = max(1, min(_PIXELS_ENLARGED_MAX[0] // width, _PIXELS_ENLARGED_MAX[1] // height))
    return max(width * times, _PIXELS_MIN[0]), max(height * times, _PIXELS_MIN[1])


def unit_of(size: tuple[int, int]) -> float:
    """Return the pixels in a unit."""
    return min(size[0] / SCREEN_WIDTH, size[1] / SCREEN_HEIGHT)


@dataclass
class Layout:
    """The rectangles of one frame, in pixels. The painter fills them, and the mouse is tested against them.

    `rows` has only those that show. `keys` has the gamepad's keyboard, by row and column.
    """

    title: pygame.Rect
    panel: pygame.Rect
    heading: pygame.Rect
    message: pygame.Rect
    hint: pygame.Rect
    footer: pygame.Rect
    rows: dict[Row, pygame.Rect] = field(default_factory=dict)
    keys: dict[tuple[int, int], pygame.Rect] = field(default_factory=dict)


def value_part(row: pygame.Rect) -> pygame.Rect:
    """Return the part of a row that is right of its label."""
    part = row.copy()
    part.width = round(row.width * 0.64)
    part.right = row.right
    return part


def arrows(row: pygame.Rect) -> tuple[pygame.Rect, pygame.Rect]:
    """Return where the arrows are, on a row whose value steps."""
    part = value_part(row)
    left = pygame.Rect(part.topleft, (row.height, row.height))
    return left, left.move_to(right=part.right)


def lay_out(menu: Menu, size: tuple[int, int], message_lines: int, shown_before: list[Row]) -> Layout:
    """A page with more rows than fit scrolls no further from `shown_before` than its focus needs."""
    unit = unit_of(size)
    screen_height = size[1] / unit
    heading_height = HEADING_HEIGHT if menu.page.heading else 0
    message_height = message_lines * MESSAGE_LINE_HEIGHT + 3 * GAP if message_lines else 0
    key_rows = menu.keyboard.rows if menu.keyboard else []
    keys_height = len(key_rows) * (KEY_HEIGHT + GAP // 2)
    other_height = 2 * PADDING + heading_height + message_height + keys_height + HINT_HEIGHT - GAP
    space_for_rows = screen_height - _TITLE_HEIGHT_MIN - _FOOTER_HEIGHT - other_height
    rows = _rows_shown(menu, max(1, int(space_for_rows // (ROW_HEIGHT + GAP))), shown_before)
    panel_height = other_height + len(rows) * (ROW_HEIGHT + GAP)

    # The panel's top stays where it is from page to page, unless the page is too long for that.
    usual_top = _TITLE_HEIGHT_USUAL + (screen_height - SCREEN_HEIGHT) / 2
    panel_top = min(usual_top, screen_height - _FOOTER_HEIGHT - panel_height)

    def centered(top: float, height: float, width: float = PANEL_WIDTH - 2 * PADDING) -> pygame.Rect:
        rect = pygame.Rect(0, round(top * unit), round(width * unit), round(height * unit))
        return rect.move_to(centerx=size[0] // 2)

    title_height = min(panel_top, _TITLE_HEIGHT_USUAL)
    top = panel_top + PADDING
    layout = Layout(
        title=centered(panel_top - title_height, title_height, size[0] / unit - 2 * PADDING),
        panel=centered(panel_top, panel_height, PANEL_WIDTH),
        heading=centered(top, heading_height - 1.5 * GAP),
        message=centered(top + heading_height, message_height - GAP),
        hint=centered(panel_top + panel_height - HINT_HEIGHT - 1.5 * GAP, HINT_HEIGHT),
        footer=centered(screen_height - _FOOTER_HEIGHT, _FOOTER_HEIGHT),
    )
    top += heading_height + message_height
    for row in rows:
        layout.rows[row] = centered(top, ROW_HEIGHT)
        top += ROW_HEIGHT + GAP
    for row_number, keys in enumerate(key_rows):
        line = centered(top + row_number * (KEY_HEIGHT + GAP // 2), KEY_HEIGHT)
        gap = GAP // 2 * unit
        pitch = (line.width + gap) / len(keys)
        for column in range(len(keys)):
            key = pygame.Rect(round(line.left + column * pitch), line.top, round(pitch - gap), line.height)
            layout.keys[row_number, column] = key
    return layout


def _rows_shown(menu: Menu, count: int, shown_before: list[Row]) -> list[Row]:
    if menu.keyboard is not None:
        return [menu.focus]
    rows = list(menu.page.rows)
    first = 0
    if shown_before and shown_before[0] in rows:
        first = rows.index(shown_before[0])
    focus = rows.index(menu.focus)
    first = max(min(first, focus, len(rows) - count), focus - count + 1, 0)
    return rows[first : first + count]
