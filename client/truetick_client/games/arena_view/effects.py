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
RADIUS_MAX = 170  # Of the largest effect. One that is further than this off the screen is not drawn.
DRAG_RATE = 3
EXHAUST_SPACING = 8  # How far a ship flies for each puff.
SPARK_TAIL_SECONDS = 0.04
BEAM_GLOW_SPACING = 16


@dataclass(slots=True)
class Effect:
    """One spark, light, ring or beam. It fades as its `age` goes from 0 to `seconds`."""

    shape: Literal["spark", "light", "ring", "beam"]
    place: Vector
    vector: Vector  # For a beam, from its start to its end. For the others, the velocity.
    color: Color
    radius: int
    seconds: float
    age: float = 0.0


class Effects:
    """All the live effects. The view adds them, and calls `draw` once a frame, which also moves them."""

    def __init__(self) -> None:
        self._all: deque[Effect] = deque(maxlen=EFFECTS_MAX)
        self._rng = random.Random()

    def _random_velocity(self, speed_max: float) -> Vector:
        speed = speed_max * self._rng.uniform(0.25, 1)
        return Vector(speed, 0).rotate(self._rng.uniform(0, 360))

    def burst(self, place: Vector, color: Color, count: int, speed: float, seconds: float) -> None:
        """Add sparks that fly out in all directions."""
        for _ in range(count):
            life = seconds * self._rng.uniform(0.5, 1)
            velocity = self._random_velocity(speed)
            self._all.append(Effect("spark", place.copy(), velocity, color, radius=2, seconds=life))

    def flash(self, place: Vector, color: Color, radius: int, seconds: float) -> None:
        self._all.append(Effect("light", place, Vector(), color, radius, seconds))

    def ring(self, place: Vector, color: Color, radius: int, seconds: float) -> None:
        self._all.append(Effect("ring", place, Vector(), color, radius, seconds))

    def beam(self, start: Vector, end: Vector, color: Color) -> None:
        self._all.append(Effect("beam", start, end - start, color, radius=9, seconds=0.35))
        self.burst(end, color, count=14, speed=260, seconds=0.4)

    def explosion(self, place: Vector, color: Color) -> None:
        self.flash(place, color, radius=150, seconds=0.5)
        self.flash(place, art.WHITE, radius=80, seconds=0.25)
        self.ring(place, color, radius=RADIUS_MAX, seconds=0.55)
        self.burst(place, color, count=50, speed=620, seconds=1.0)
        self.burst(place, art.WHITE, count=20, speed=380, seconds=0.7)

    def exhaust(self, place: Vector, velocity: Vector, color: Color, dt: float) -> None:
        """Add one frame's worth of a ship's trail."""
        # A frame may be owed part of a puff. Rounding at random keeps the trail as dense at any frame rate.
        puffs = math.floor(velocity.length() * dt / EXHAUST_SPACING + self._rng.random())
        for _ in range(puffs):
            seconds_ago = self._rng.uniform(0, dt) + 0.02
            behind = place - velocity * seconds_ago
            self._all.append(Effect("light", behind, self._random_velocity(30), color, 11, 0.4))

    def draw(self, screen: pygame.Surface, corner: Vector, dt: float) -> None:
        """Draw the effects, and move them on by `dt`. `corner` is the screen's top left, in the world."""
        drag = math.exp(-DRAG_RATE * dt)
        near_the_screen = screen.get_rect().inflate(2 * RADIUS_MAX, 2 * RADIUS_MAX)
        # Each effect is taken from the front of the queue, and put on the back unless it has faded out.
        for _ in range(len(self._all)):
            effect = self._all.popleft()
            strength = 1 - effect.age / effect.seconds
            if strength <= 0:
                continue
            self._all.append(effect)

            at = effect.place - corner
            effect.age += dt
            if effect.shape == "beam":
                _draw_beam(screen, effect, at, strength)
                continue
            effect.place = effect.place + effect.vector * dt
            effect.vector *= drag

            if not near_the_screen.collidepoint(at):
                continue
            if effect.shape == "light":
                art.add_glow(screen, effect.color, effect.radius, at, strength)
                continue
            faded = art.INK.lerp(effect.color, strength**0.5)
            if effect.shape == "spark":
                pygame.draw.line(screen, faded, at, at - effect.vector * SPARK_TAIL_SECONDS, 2)
            else:  # A ring grows and thins as it fades.
                radius = 8 + effect.radius * (1 - strength * strength)
                pygame.draw.aacircle(screen, faded, at, radius, 1 + round(3 * strength))


def _draw_beam(screen: pygame.Surface, beam: Effect, start: Vector, strength: float) -> None:
    """Draw a row of glows, a coloured line over those, and a white core."""
    length = beam.vector.length()
    end = start + beam.vector
    for along in range(0, round(length), BEAM_GLOW_SPACING):
        art.add_glow(screen, beam.color, 28, start + beam.vector * (along / length), strength * 0.5)
    pygame.draw.line(screen, beam.color, start, end, math.ceil(beam.radius * strength))
    pygame.draw.line(screen, art.WHITE, start, end, round(beam.radius * strength * strength / 2))
