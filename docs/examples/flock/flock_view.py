"""The arrows steer your hawk, or hold the left button to fly toward the mouse."""

import numpy as np
import pygame
from flock import HEIGHT, WIDTH, Bird, Controls, Hawk

import truetick as tt
from truetick_client import Frame, View

SCALE = 2 / 3
SKY = np.array([11, 16, 32])
HUES = np.array([pygame.Color.from_hsva(hue, 55, 100, 100)[:3] for hue in range(360)])
WINGS = [pygame.Vector2(point) for point in ((14, 0), (-10, 12), (-4, 0), (-10, -12))]


class FlockView(View):
    size = (round(WIDTH * SCALE), round(HEIGHT * SCALE))

    def start(self) -> None:
        self.font = pygame.font.Font(None, 22)

    def to_screen(self, x: float, y: float) -> tuple[float, float]:
        return x * SCALE, y * SCALE

    def controls(self, frame: Frame) -> Controls:
        dx: float = frame.held("key_right") - frame.held("key_left")
        dy: float = frame.held("key_down") - frame.held("key_up")
        if frame.held("mouse_left"):
            for hawk in frame.world.all(Hawk, owner=frame.player):
                dx, dy = tt.math.normalize(frame.mouse[0] / SCALE - hawk.x, frame.mouse[1] / SCALE - hawk.y)
        return Controls(dx=dx, dy=dy)

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        screen.fill(SKY.tolist())
        self.draw_birds(screen, frame.world[Bird])
        for hawk in frame.world[Hawk]:
            color = "gold" if hawk.owner == frame.player else "white"
            centre = self.to_screen(hawk.x, hawk.y)
            pygame.draw.polygon(screen, color, [point.rotate_rad(hawk.heading) + centre for point in WINGS])
            text = self.font.render(str(hawk.caught), True, color)
            screen.blit(text, text.get_rect(center=(centre[0], centre[1] - 26)))

    def draw_birds(self, screen: pygame.Surface, birds: tt.Table[Bird]) -> None:
        """All at once, as streaks of pixels that fade toward the tail. The hue is the heading."""
        colors = HUES[np.degrees(np.arctan2(birds.dy, birds.dx)).astype(int) % 360]
        pixels = pygame.surfarray.pixels3d(screen)
        for back in reversed(range(6)):
            x = (birds.x * SCALE - birds.dx * back).astype(int) % self.size[0]
            y = (birds.y * SCALE - birds.dy * back).astype(int) % self.size[1]
            pixels[x, y] = colors + (SKY - colors) * back // 8
