"""How swarm is drawn and steered."""

import numpy as np
import pygame

from truetick.games.swarm import SIZE, Avatar, Body, Controls
from truetick_client import Frame, View

SIDE = 768  # Of the window, in pixels.
SCALE = (SIDE - 2) / SIZE  # It leaves two pixels spare, so that a body on the far edge still fits.
SHADES = ("#3d7fd9", "#56a8f0", "#7fd0f5", "#58c9b9")


class SwarmView(View):
    """Draws the whole world at once, with each body as a speck. The arrows steer."""

    size = (SIDE, SIDE)

    def start(self) -> None:
        self.font = pygame.font.Font(None, 24)

    def to_screen(self, x: float, y: float) -> tuple[float, float]:
        return x * SCALE, y * SCALE

    def controls(self, frame: Frame) -> Controls:
        return Controls(
            dx=frame.held("key_right") - frame.held("key_left"),
            dy=frame.held("key_down") - frame.held("key_up"),
        )

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        screen.fill("#0b0f17")
        bodies = frame.world[Body]

        # Each body is two pixels square. A blit for each would be far too slow, so treat the screen as one
        # long numpy array of pixels, row after row, and write to it for all the bodies at once.
        pixels = np.asarray(screen.get_buffer()).view(np.uint32)
        row_length = screen.get_pitch() // pixels.itemsize
        x = (bodies.x.clip(0, SIZE) * SCALE).astype(np.intp)
        y = (bodies.y.clip(0, SIZE) * SCALE).astype(np.intp)
        top_lefts = y * row_length + x
        shades = np.array([screen.map_rgb(pygame.Color(shade)) for shade in SHADES]).astype(np.uint32)
        colors = shades.take(bodies.id & 3)  # The last two bits of an id choose one of the four shades.
        for offset in (0, 1, row_length, row_length + 1):
            pixels[offset:][top_lefts] = colors
        del pixels  # Nothing can be blitted to the screen while this array exists.

        for avatar in frame.world[Avatar]:
            place = self.to_screen(avatar.x, avatar.y)
            if avatar.owner == frame.player:
                pygame.draw.circle(screen, "gold", place, 7)
            else:
                pygame.draw.circle(screen, "white", place, 4)
        caption = f" {len(bodies):,} bodies, {len(frame.world.players):,} playing "
        screen.blit(self.font.render(caption, True, "gray80", "#0b0f17"), (8, 8))
