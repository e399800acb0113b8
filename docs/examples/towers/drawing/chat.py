"""What players have said, and the line that this player is typing."""

from collections import deque
from typing import NamedTuple

import pygame

from truetick_client import Frame, TextBox

from drawing import paint
from rules.messages import CHAT_CHARACTERS_MAX, Said, Say

LINES_MAX = 5
SHOWN_SECONDS = 10
LEFT_TO_RIGHT = "\u200e"  # It keeps the colon on the right of an Arabic name.
BOX = pygame.Rect(12, paint.FIELD.bottom - 46, 440, 36)


class Line(NamedTuple):
    time: float
    name: str
    color: str
    text: str


class Chat:
    """Enter opens the box, and sends the line. Old lines are hidden, except while the player is typing."""

    def __init__(self) -> None:
        self.box = TextBox(CHAT_CHARACTERS_MAX)
        self.lines: deque[Line] = deque(maxlen=LINES_MAX)

    def read(self, frame: Frame) -> Frame:
        frame = self.box.read(frame)
        if self.box.entered:
            frame.send(Say(text=self.box.entered))
        if frame.pressed("key_enter"):
            self.box.open()
        return frame

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        for event in frame.events:
            if isinstance(event, Said):
                name = paint.name_of(frame.world, event.player)
                self.lines.append(
                    Line(frame.time, name, paint.color_of(frame.world, event.player), event.text)
                )
                paint.sound("chat").play()

        bottom = BOX.bottom
        if self.box.is_open:
            paint.panel(screen, BOX, paint.INK, paint.GOLD)
            self.box.draw(screen, BOX.inflate(-24, 0), paint.font(24), paint.WHITE)
            bottom = BOX.top - 4
        for line in reversed(self.lines):
            if self.box.is_open or 0 <= frame.time - line.time < SHOWN_SECONDS:
                label = f"{LEFT_TO_RIGHT}{line.name}:"
                name_rect = paint.write(screen, label, 24, line.color, bottomleft=(BOX.left, bottom))
                paint.write(screen, line.text, 24, bottomleft=name_rect.bottomright)
                bottom = name_rect.top - 2
