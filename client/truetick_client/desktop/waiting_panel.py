"""What a program's own window shows while `host` or `play` is waiting."""

import time
from typing import Self

import pygame

from truetick_client.app.panels import LABEL_COLOR, centred_panel
from truetick_client.desktop.display_mode import draws_with_opengl

_UNSHOWN_SECONDS = 0.2  # For a shorter wait, the panel would only flash.
_DRAW_EVERY_SECONDS = 0.1
_DIMMED = (110, 110, 110)  # The program's picture is multiplied by this, since its buttons do not answer.
_DOT_SECONDS = 0.4  # The text gains a dot this often, to show that the program is alive.


class WaitingPanel:
    """A panel over whatever the program last drew. After the `with` block, that picture is back."""

    def __init__(self, doing: str, *, may_cancel: bool) -> None:
        self.was_closed = False
        self.was_escaped = False
        self._doing = doing
        self._may_cancel = may_cancel
        self._began = time.monotonic()
        self._draw_at = self._began + _UNSHOWN_SECONDS
        self._picture: pygame.Surface | None = None
        # It is fetched before any event is pumped, since one may be the desktop resizing the window.
        screen = pygame.display.get_surface()
        assert screen is not None
        self._screen = screen

    def update(self) -> None:
        pygame.event.pump()
        if self._may_cancel:
            self._read_events()
        if time.monotonic() >= self._draw_at and not draws_with_opengl():
            self._draw_at = time.monotonic() + _DRAW_EVERY_SECONDS
            self._draw()

    def _read_events(self) -> None:
        # A QUIT stays in the queue, so that the program's own loop ends as it always does.
        self.was_closed = pygame.event.peek(pygame.QUIT)
        for event in pygame.event.get((pygame.KEYDOWN, pygame.CONTROLLERBUTTONDOWN)):
            if event.type == pygame.KEYDOWN:
                self.was_escaped |= event.key == pygame.K_ESCAPE
            else:
                self.was_escaped |= event.button == pygame.CONTROLLER_BUTTON_BACK

    def _draw(self) -> None:
        screen = self._screen
        if self._picture is None:
            self._picture = screen.copy()
            pygame.font.init()
            self._font = pygame.Font(None, max(30, screen.height // 16))
            self._small_font = pygame.Font(None, max(20, screen.height // 28))
        dots = "." * (int((time.monotonic() - self._began) / _DOT_SECONDS) % 4)
        # The line is as wide as it will ever be, so that the panel keeps its size.
        line = pygame.Surface(self._font.size(f"{self._doing}..."), pygame.SRCALPHA)
        line.blit(self._font.render(self._doing + dots, True, "white"))
        lines = [line]
        if self._may_cancel:
            lines.append(self._small_font.render("Esc cancels", True, LABEL_COLOR))
        panel = centred_panel(lines)
        screen.blit(self._picture)
        screen.fill(_DIMMED, special_flags=pygame.BLEND_MULT)
        screen.blit(panel, panel.get_rect(center=screen.get_rect().center))
        pygame.display.flip()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._picture is not None:
            self._screen.blit(self._picture)
            pygame.display.flip()
