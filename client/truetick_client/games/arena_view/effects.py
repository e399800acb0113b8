"""Particles, flashes, rings and beams. They exist on this client alone, in world coordinates."""

import math
import random
from collections import deque
from dataclasses import dataclass
from typing import Literal

import pygame

from truetick_client.games.arena_view import art

Color = pygame.Color
Vector = pygame.Vector2

EFFECTS_MAX = 1200  # Over: the oldest go early.


@dataclass(slots=True)
class Effect:
    shape: Literal["spark", "light", "ring", "beam"]
    place: Vector
    vector: Vector  # A spark's or a light's velocity, or the length of a beam.
    color: Color
    radius: int
    seconds: float
    age: float = 0.0


class Effects:
    def __init__(self) -> None:
        self._all: deque[Effect] = deque(maxlen=EFFECTS_MAX)
        self._dice = random.Random()

    def _scatter(self, speed: float) -> Vector:
        return Vector(speed * self._dice.uniform(0.25, 1), 0).rotate(self._dice.uniform(0, 360))

    def burst(self, place: Vector, color: Color, count: int, speed: float, seconds: float) -> None:
        for _ in range(count):
            life = seconds * self._dice.uniform(0.5, 1)
            self._all.append(Effect("spark", place.copy(), self._scatter(speed), color, 2, life))

    def flash(self, place: Vector, color: Color, radius: int, seconds: float) -> None:
        self._all.append(Effect("light", place, Vector(), color, radius, seconds))

    def ring(self, place: Vector, color: Color, radius: int, seconds: float) -> None:
        self._all.append(Effect("ring", place, Vector(), color, radius, seconds))

    def beam(self, start: Vector, end: Vector, color: Color) -> None:
        self._all.append(Effect("beam", start, end - start, color, 9, 0.35))
        self.burst(end, color, 14, 260, 0.4)

    def explosion(self, place: Vector, color: Color) -> None:
        self.flash(place, color, 150, 0.5)
        self.flash(place, art.WHITE, 80, 0.25)
        self.ring(place, color, 170, 0.55)
        self.burst(place, color, 50, 620, 1.0)
        self.burst(place, art.WHITE, 20, 380, 0.7)

    def exhaust(self, place: Vector, velocity: Vector, color: Color, dt: float) -> None:
        """A trail that is as dense at any frame rate."""
        for _ in range(math.floor(velocity.length() * dt / 8 + self._dice.random())):
            behind = place - velocity * (self._dice.uniform(0, dt) + 0.02)
            self._all.append(Effect("light", behind, self._scatter(30), color, 11, 0.4))

    def draw(self, screen: pygame.Surface, corner: Vector, dt: float) -> None:
        drag, bounds = math.exp(-3 * dt), screen.get_rect().inflate(340, 340)
        for _ in range(len(self._all)):
            effect = self._all.popleft()
            left = 1 - effect.age / effect.seconds
            if left <= 0:
                continue
            self._all.append(effect)
            effect.age += dt
            at = effect.place - corner
            if effect.shape == "beam":
                _draw_beam(screen, effect, at, left)
                continue
            effect.place = effect.place + effect.vector * dt
            effect.vector *= drag
            if not bounds.collidepoint(at):
                continue
            if effect.shape == "light":
                art.shine(screen, effect.color, effect.radius, at, left)
            elif effect.shape == "spark":
                pygame.draw.line(
                    screen, art.INK.lerp(effect.color, left**0.5), at, at - effect.vector * 0.04, 2
                )
            else:
                radius = 8 + effect.radius * (1 - left * left)
                pygame.draw.aacircle(
                    screen, art.INK.lerp(effect.color, left**0.5), at, radius, 1 + round(3 * left)
                )


def _draw_beam(screen: pygame.Surface, beam: Effect, start: Vector, left: float) -> None:
    length, end = beam.vector.length(), start + beam.vector
    for along in range(0, round(length), 16):
        art.shine(screen, beam.color, 28, start + beam.vector * (along / length), left * 0.5)
    pygame.draw.line(screen, beam.color, start, end, math.ceil(beam.radius * left))
    pygame.draw.line(screen, art.WHITE, start, end, round(beam.radius * left * left / 2))
