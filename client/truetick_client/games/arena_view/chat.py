"""The line being typed, and the recent lines of chat and news."""

from collections import deque

import pygame

from truetick.games.arena import Say
from truetick_client import Frame, TextBox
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
        self.box = TextBox(CHARACTERS_MAX)
        self._lines: deque[tuple[float, Line]] = deque(maxlen=LINES_MAX)  # Each with the time that it came.

    def read_keys(self, frame: Frame) -> Frame:
        """Take this frame's typing, and return the frame with only the keys that may steer the ship."""
        frame = self.box.read(frame)
        if self.box.entered:
            frame.send(Say(text=self.box.entered))
        if frame.player is not None and (frame.pressed("key_enter") or frame.pressed("key_num_enter")):
            self.box.open()
        return frame

    def add(self, frame: Frame, line: Line) -> None:
        self._lines.append((frame.time, line))

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        bottom = screen.height - 56
        for time, line in reversed(self._lines):
            is_recent = -EARLY_SECONDS <= frame.time - time < SHOWN_SECONDS
            if is_recent or self.box.is_open:
                left = 20
                for words, color in line:
                    left = art.write(screen, words, FONT_SIZE, color, bottomleft=(left, bottom)).right
                bottom -= FONT_SIZE
        if self.box.is_open:
            panel = pygame.Rect(12, screen.height - 46, 408, 32)
            art.panel(screen, panel)
            left = art.write(screen, "say: ", FONT_SIZE, art.WHITE, midleft=(20, panel.centery)).right
            line_rect = (left, panel.top, panel.right - 8 - left, panel.height)
            self.box.draw(screen, line_rect, art.font(FONT_SIZE), art.WHITE)
