"""Arrows run, and space jumps: hold it to go higher."""

import math

import pygame
from platformer import HEIGHT, LEVEL, SOLID, TILE, WIDTH, Coin, Controls, Died, Hero, Taken, tiles

from truetick_client import Font, Frame, View

COLORS = ("#ff6b6b", "#ffa94d", "#b197fc", "#f783ac", "#ffffff", "#38d9a9")
INK = "#1d2b45"


class PlatformerView(View):
    size = (960, LEVEL.shape[0] * TILE)

    def start(self) -> None:
        self.font = Font(None, 24)
        self.camera = 0.0
        self.rings: list[tuple[float, float, str, float]] = []
        self.level = pygame.Surface((LEVEL.shape[1] * TILE, self.size[1]), pygame.SRCALPHA)
        for x, y in tiles("#"):
            self.level.fill("#7a5540" if (x + y) // TILE % 2 else "#72503c", (x, y, TILE, TILE))
            if not SOLID[y // TILE - 1, x // TILE]:
                self.level.fill("#69c05a", (x, y, TILE, 8))
        for x, y in tiles("^"):
            for left in (x, x + 16):
                pygame.draw.polygon(self.level, INK, [(left, y + 32), (left + 8, y + 8), (left + 16, y + 32)])

    def controls(self, frame: Frame) -> Controls:
        return Controls(
            move=frame.held("key_right") - frame.held("key_left"),
            jump=frame.pressed("key_space"),
            higher=frame.held("key_space"),
        )

    def to_screen(self, x: float, y: float) -> tuple[float, float]:
        return x - self.camera, y

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        # A spectator has no hero, and follows the first.
        for hero in (frame.world.all(Hero, owner=frame.player) or frame.world.all(Hero))[:1]:
            end = self.level.get_width() - self.size[0]
            self.camera = pygame.math.clamp(hero.x - self.size[0] / 2, 0, end)

        screen.fill("#9fd8f5")
        for color, depth, top in (("#8cc7e8", 0.2, 250), ("#7db9d6", 0.5, 370)):
            for hill in range(6):
                pygame.draw.circle(screen, color, (hill * 370 - self.camera * depth, top + 280), 280)
        screen.blit(self.level, self.to_screen(0, 0))

        for coin in frame.world[Coin]:
            if not coin.away:
                rect = pygame.Rect(0, 0, 6 + 12 * abs(math.cos(3 * frame.time + coin.id)), 18)
                rect.center = self.to_screen(coin.x, coin.y)
                pygame.draw.ellipse(screen, "#ffd43b", rect)
                pygame.draw.ellipse(screen, "#c98a00", rect, 2)
        for hero in frame.world[Hero]:
            self.draw_hero(screen, hero, hero.owner == frame.player)
        self.draw_rings(screen, frame)

        for row, hero in enumerate(sorted(frame.world[Hero], key=lambda hero: -hero.coins)[:5]):
            name = "you" if hero.owner == frame.player else frame.world.players[hero.owner].name
            screen.blit(self.font.render(f"{hero.coins}  {name}", True, INK), (12, 12 + 22 * row))

    def draw_hero(self, screen: pygame.Surface, hero: Hero, mine: bool) -> None:
        body = pygame.Rect(self.to_screen(hero.x, hero.y), (WIDTH, HEIGHT))
        pygame.draw.rect(screen, COLORS[hero.owner % len(COLORS)], body, border_radius=6)
        pygame.draw.rect(screen, INK, body, 2, border_radius=6)
        for eye in (-4, 2):
            screen.fill(INK, (body.centerx + eye + round(hero.vx / 80), body.y + 7, 2, 6))
        if mine:
            x, y = body.midtop
            pygame.draw.polygon(screen, INK, [(x - 5, y - 12), (x + 5, y - 12), (x, y - 5)])

    def draw_rings(self, screen: pygame.Surface, frame: Frame) -> None:
        for event in frame.events:
            if isinstance(event, Taken | Died):
                color = "red" if isinstance(event, Died) else "gold"
                self.rings.append((event.x, event.y, color, frame.time))
        self.rings = [ring for ring in self.rings if 0 <= frame.time - ring[3] < 0.3]
        for x, y, color, born in self.rings:
            pygame.draw.circle(screen, color, self.to_screen(x, y), 10 + 90 * (frame.time - born), 3)
