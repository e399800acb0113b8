"""How swarm is drawn and steered."""

import numpy as np
import pygame

from truetick.games.swarm import SIZE, Avatar, Body, Controls
from truetick_client import Frame, View

SIDE = 768
SCALE = (SIDE - 2) / SIZE
SHADES = ("#3d7fd9", "#56a8f0", "#7fd0f5", "#58c9b9")


class SwarmView(View):
    size = (SIDE, SIDE)

    def start(self) -> None:
        self.font = pygame.font.Font(None, 24)

    def to_screen(self, x: float, y: float) -> tuple[float, float]:
        return x * SCALE, y * SCALE

    def controls(self, frame: Frame) -> Controls:
        return Controls(
            dx=frame.held(pygame.K_RIGHT) - frame.held(pygame.K_LEFT),
            dy=frame.held(pygame.K_DOWN) - frame.held(pygame.K_UP),
        )

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        screen.fill("#0b0f17")
        bodies = frame.world[Body]
        # Each body is two pixels square. Writing them all at once is far quicker than a blit for each.
        x, y = ((column.clip(0, SIZE) * SCALE).astype(np.intp) for column in (bodies.x, bodies.y))
        pixels, row = np.asarray(screen.get_buffer()).view(np.uint32), screen.get_pitch() // 4
        shades = np.array([screen.map_rgb(pygame.Color(shade)) for shade in SHADES]).astype(np.uint32)
        corners, colors = y * row + x, shades.take(bodies.id & 3)
        for offset in (0, 1, row, row + 1):
            pixels[offset:][corners] = colors
        del pixels  # It locks the screen.

        for avatar in frame.world[Avatar]:
            own = avatar.owner == frame.player
            pygame.draw.circle(
                screen, "gold" if own else "white", self.to_screen(avatar.x, avatar.y), 7 if own else 4
            )
        caption = f" {len(bodies):,} bodies, {len(frame.world.players):,} playing "
        screen.blit(self.font.render(caption, True, "gray80", "#0b0f17"), (8, 8))
