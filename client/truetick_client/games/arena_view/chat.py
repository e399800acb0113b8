"""The line being typed, and the recent lines of chat and news."""

from collections import deque

import pygame

from truetick.games.arena import Say
from truetick_client import Frame
from truetick_client.games.arena_view import art

LINES_MAX, CHARACTERS_MAX, SHOWN_SECONDS = 6, 80, 8

Line = list[tuple[str, pygame.Color]]


class Chat:
    def __init__(self) -> None:
        self.typed: str | None = None
        self._lines: deque[tuple[float, Line]] = deque(maxlen=LINES_MAX)

    def read(self, frame: Frame) -> bool:
        """Take this frame's typing. Return whether the keyboard is ours, and not the ship's."""
        for event in frame.pygame_events:
            key = event.key if event.type == pygame.KEYDOWN else None
            if key in (pygame.K_RETURN, pygame.K_KP_ENTER) and frame.player:
                if self.typed and self.typed.strip():
                    frame.send(Say(text=self.typed))
                self.typed = "" if self.typed is None else None
            elif self.typed is None:
                continue
            elif key == pygame.K_ESCAPE:
                self.typed = None
            elif key == pygame.K_BACKSPACE:
                self.typed = self.typed[:-1]
            elif event.type == pygame.TEXTINPUT:
                self.typed = (self.typed + event.text)[:CHARACTERS_MAX]
        return self.typed is not None

    def add(self, frame: Frame, line: Line) -> None:
        self._lines.append((frame.time, line))

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        bottom = screen.height - 56
        for time, line in reversed(self._lines):
            if self.typed is not None or 0 <= frame.time - time + 0.5 < SHOWN_SECONDS:
                left = 20
                for words, color in line:
                    left = art.write(screen, words, 22, color, bottomleft=(left, bottom)).right
                bottom -= 22
        if self.typed is not None:
            box = pygame.Rect(12, screen.height - 46, 408, 32)
            art.panel(screen, box)
            shown = self.typed.replace("\0", " ")
            while art.font(22).size(f"say: {shown}_")[0] > box.width - 16:
                shown = shown[1:]
            art.write(screen, f"say: {shown}_", 22, art.WHITE, midleft=(20, box.centery))
