"""The line being typed, and the recent lines of chat and news."""

from collections import deque

import pygame

from truetick.games.arena import Say
from truetick_client import Frame
from truetick_client.games.arena_view import art

LINES_MAX = 6  # Over: the oldest goes.
CHARACTERS_MAX = 80  # Over: no more can be typed.
SHOWN_SECONDS = 7.5
EARLY_SECONDS = 0.5  # A line still shows when a replay has gone back this far before it.
FONT_SIZE = 22

Line = list[tuple[str, pygame.Color]]  # Pieces of text, each with its colour.


class Chat:
    """Enter starts a line, and sends it. Old lines are hidden, except while the player is typing."""

    def __init__(self) -> None:
        self.typed: str | None = None  # None while the player is not typing.
        self._lines: deque[tuple[float, Line]] = deque(maxlen=LINES_MAX)  # Each with the time that it came.

    def read_keys(self, frame: Frame) -> bool:
        """Take this frame's typing. Return whether a line is open, when keys must not steer the ship."""
        for event in frame.pygame_events:
            if event.type == pygame.KEYDOWN:
                self._press(event.key, frame)
            elif event.type == pygame.TEXTINPUT and self.typed is not None:
                self.typed = (self.typed + event.text)[:CHARACTERS_MAX]
        return self.typed is not None

    def _press(self, key: int, frame: Frame) -> None:
        is_enter = key in (pygame.K_RETURN, pygame.K_KP_ENTER) and frame.player is not None
        if self.typed is None:
            if is_enter:
                self.typed = ""
        elif is_enter:
            if self.typed.strip():
                frame.send(Say(text=self.typed))
            self.typed = None
        elif key == pygame.K_ESCAPE:
            self.typed = None
        elif key == pygame.K_BACKSPACE:
            self.typed = self.typed[:-1]

    def add(self, frame: Frame, line: Line) -> None:
        self._lines.append((frame.time, line))

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        bottom = screen.height - 56
        for time, line in reversed(self._lines):
            is_recent = -EARLY_SECONDS <= frame.time - time < SHOWN_SECONDS
            if is_recent or self.typed is not None:
                left = 20
                for words, color in line:
                    left = art.write(screen, words, FONT_SIZE, color, bottomleft=(left, bottom)).right
                bottom -= FONT_SIZE
        if self.typed is not None:
            _draw_typing(screen, self.typed)


def _draw_typing(screen: pygame.Surface, typed: str) -> None:
    """Draw the line that is being typed, or as much of its end as fits in the box."""
    box = pygame.Rect(12, screen.height - 46, 408, 32)
    art.panel(screen, box)
    shown = typed.replace("\0", " ")  # pygame cannot measure a null character.
    while art.font(FONT_SIZE).size(f"say: {shown}_")[0] > box.width - 16:
        shown = shown[1:]
    art.write(screen, f"say: {shown}_", FONT_SIZE, art.WHITE, midleft=(20, box.centery))
