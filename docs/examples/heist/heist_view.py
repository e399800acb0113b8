"""The arrows run, and space shoots."""

import pygame
from heist import HEIGHT, WALL_X, WIDTH, Controls, Gem, Thief

from truetick_client import Font, View


class HeistView(View):
    size = (WIDTH, HEIGHT)

    def start(self):
        self.font = Font(None, 30)

    def controls(self, frame):
        return Controls(
            dx=frame.held("key_right") - frame.held("key_left"),
            dy=frame.held("key_down") - frame.held("key_up"),
            shoot=frame.pressed("key_space"),
        )

    def draw(self, screen, frame):
        screen.fill("#1d2433")
        screen.fill("#6b5b4b", (WALL_X + 14, 0, 24, HEIGHT))
        for gem in frame.world[Gem]:
            pygame.draw.circle(screen, "turquoise", (gem.x, gem.y), 8)
        for thief in frame.world[Thief]:
            color = "gold" if thief.owner == frame.player else "gray80"
            pygame.draw.circle(screen, color, (thief.x, thief.y), 14)
            label = self.font.render(f"{frame.world.players[thief.owner].name} {thief.gems}", True, color)
            screen.blit(label, label.get_rect(midbottom=(thief.x, thief.y - 18)))
