"""Which part of the arena is on the screen."""

import math

import pygame

import truetick as tt
from truetick.games import arena
from truetick.games.arena import Pilot, Ship
from truetick_client import Frame
from truetick_client.games.arena_view import art

Vector = pygame.Vector2

HALF_SCREEN = Vector(art.SIZE) / 2
LAG_SECONDS = 0.12  # About how far the camera trails behind its target.
LOOK_AHEAD = 70  # How far it leans toward where our ship aims.
BEYOND_WALLS = 300  # How far it shows past a wall, so that a ship in a corner is not under a panel.
SHAKE_FADE_RATE = 9


class Camera:
    """Glides after our ship, or for a spectator after the leader's. The view calls `follow` once a frame."""

    def __init__(self) -> None:
        self.corner = Vector()  # The point of the world that is at the screen's top left.
        self.shake = 0.0  # In pixels. Add to it for a jolt, which then fades.
        self._middle: Vector | None = None

    def follow(self, frame: Frame, ships: dict[int, Ship]) -> None:
        """Move on by one frame. `ships` are by their owners."""
        target = _target(frame, ships)
        inset = HALF_SCREEN - Vector(BEYOND_WALLS)
        target.x = tt.math.clamp(target.x, inset.x, arena.WIDTH - inset.x)
        target.y = tt.math.clamp(target.y, inset.y, arena.HEIGHT - inset.y)

        # The gap and the shake shrink exponentially, which looks the same at any frame rate.
        if self._middle is None:
            self._middle = target
        else:
            self._middle = target.lerp(self._middle, math.exp(-frame.dt / LAG_SECONDS))
        self.shake *= math.exp(-frame.dt * SHAKE_FADE_RATE)

        wobble = Vector(math.sin(frame.time * 71), math.cos(frame.time * 59))
        self.corner = self._middle - HALF_SCREEN + wobble * self.shake


def _target(frame: Frame, ships: dict[int, Ship]) -> Vector:
    """Return the point that the camera wants in the middle of the screen."""
    if frame.player is None:
        leader = max(frame.world[Pilot], key=lambda pilot: pilot.kills, default=None)
        if leader is not None and leader.owner in ships:
            ship = ships[leader.owner]
            return Vector(ship.x, ship.y)
    elif frame.player in ships:
        ship = ships[frame.player]
        return Vector(ship.x, ship.y) + Vector(LOOK_AHEAD, 0).rotate_rad(ship.aim)
    return Vector(arena.WIDTH, arena.HEIGHT) / 2
