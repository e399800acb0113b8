"""The look of the panels that the engine draws over a game."""

from collections.abc import Sequence

import pygame

PADDING = 10
LABEL_COLOR = "#8f9bb8"
_LINE_GAP = 4


def blank_panel(width: int, height: int) -> pygame.Surface:
    panel = pygame.Surface((width, height), pygame.SRCALPHA)
    pygame.draw.rect(panel, (10, 12, 20, 225), panel.get_rect(), border_radius=6)
    pygame.draw.rect(panel, (90, 100, 130, 225), panel.get_rect(), 1, border_radius=6)
    return panel


def centred_panel(lines: Sequence[pygame.Surface]) -> pygame.Surface:
    """Return a panel that just holds those lines, one below another."""
    width = max(line.width for line in lines) + 2 * PADDING
    height = sum(line.height + _LINE_GAP for line in lines) - _LINE_GAP + 2 * PADDING
    panel = blank_panel(width, height)
    top = PADDING
    for line in lines:
        panel.blit(line, line.get_rect(midtop=(width // 2, top)))
        top += line.height + _LINE_GAP
    return panel
