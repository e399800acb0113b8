"""The viewer's colours, and its text and panels."""

from collections.abc import Sequence

import pygame

from truetick.text import printable

BAR, TRACK, EDGE = "#10131c", "#252b3d", "#5a6482"
DIM, WHITE, ACCENT, WARNING = "#8f9bb8", "#f0f3fa", "#6cb6ff", "#ffd23f"
LINE, PAD = 18, 10
_LABELS_KEPT_MAX = 512

Lines = Sequence[tuple[str, str]]


class Pen:
    def __init__(self) -> None:
        self._font = pygame.font.Font(None, 20)
        self._labels: dict[tuple[str, str], pygame.Surface] = {}

    def label(self, text: str, color: str = WHITE) -> pygame.Surface:
        if (text, color) not in self._labels:
            if len(self._labels) == _LABELS_KEPT_MAX:
                self._labels.clear()
            self._labels[text, color] = self._font.render(printable(text[:160]), True, color)
        return self._labels[text, color]

    def write(self, screen: pygame.Surface, text: str, color: str = WHITE, **place: object) -> pygame.Rect:
        label = self.label(text, color)
        screen.blit(label, box := label.get_rect(**place))
        return box

    def panel(self, screen: pygame.Surface, title: str, lines: Lines, **place: object) -> pygame.Rect:
        """Names beside values. What does not fit on the screen goes on in another column."""
        rows = max(1, min(len(lines), (screen.height - 4 * PAD) // LINE - 1))
        columns = [lines[start : start + rows] for start in range(0, len(lines), rows)]
        sizes = [
            [
                max(self.label(line[side], (DIM, WHITE)[side]).width for line in column) + PAD
                for side in (0, 1)
            ]
            for column in columns
        ]
        width = max(self.label(title, ACCENT).width + PAD, sum(map(sum, sizes))) + PAD
        panel = pygame.Surface((width, (min(rows, len(lines)) + 1) * LINE + 2 * PAD - 4), pygame.SRCALPHA)
        pygame.draw.rect(panel, (10, 12, 20, 235), panel.get_rect(), border_radius=6)
        pygame.draw.rect(panel, EDGE, panel.get_rect(), 1, border_radius=6)
        self.write(panel, title, ACCENT, topleft=(PAD, PAD))
        left = PAD
        for column, (names, values) in zip(columns, sizes, strict=True):
            for row, (name, value) in enumerate(column, start=1):
                self.write(panel, name, DIM, topleft=(left, PAD + row * LINE))
                self.write(panel, value, topleft=(left + names, PAD + row * LINE))
            left += names + values
        box = panel.get_rect(**place)
        screen.blit(panel, box)
        return box
