"""5,000 birds, and a hawk for each player. The rules work a column at a time, with no loop over birds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import truetick as tt

WIDTH, HEIGHT = 1920, 1080
BIRD_SPEED, HAWK_SPEED = 110, 190
HAWK_TURN = 4  # Radians a second.
SIGHT, FEAR, BITE = 16, 110, 12  # How far a bird sees birds, a bird sees hawks, and a hawk reaches.
ALIGN, GATHER, AVOID, FLEE, WANDER = 6, 0.07, 14, 12, 3  # How hard each urge turns a bird.

Column = NDArray[Any]


class Controls(tt.Input):
    """The way that the player wants to fly."""

    dx = tt.Axis()
    dy = tt.Axis()


class Bird(tt.Entity):
    """Coarse precision makes small snapshots. The server keeps every bit."""

    x = tt.Float(precision=1 / 4, wrap=WIDTH)
    y = tt.Float(precision=1 / 4, wrap=HEIGHT)
    dx = tt.Float(precision=1 / 8)  # The heading, of length 1.
    dy = tt.Float(precision=1 / 8)


class Hawk(tt.Entity, predicted="owner"):
    x = tt.Float(wrap=WIDTH)
    y = tt.Float(wrap=HEIGHT)
    heading = tt.Angle()
    caught = tt.Int()


def hatch(world: tt.World, count: int) -> None:
    x, y = world.random.uniform(0, WIDTH, count), world.random.uniform(0, HEIGHT, count)
    dx, dy = tt.math.normalize(world.random.normal(size=count), world.random.normal(size=count))
    world.spawn_many(Bird, count, x=x, y=y, dx=dx, dy=dy)


def flocking(birds: tt.Table[Bird]) -> tuple[Column, Column]:
    """Each bird's urge to head as its neighbours do, and to keep near them but not too near."""
    count = len(birds)
    i, j = tt.space.pairs(birds, SIGHT)
    x = tt.math.wrap_diff(birds.x[j], birds.x[i], WIDTH)
    y = tt.math.wrap_diff(birds.y[j], birds.y[i], HEIGHT)
    pull = GATHER - AVOID / (x * x + y * y + 1)

    def total(gap: Column, heading: Column) -> Column:
        """Each pair comes once, and turns its two birds in opposite ways."""
        urge = pull * gap + ALIGN * (heading[j] - heading[i])
        return np.bincount(i, urge, count) - np.bincount(j, urge, count)

    return total(x, birds.dx), total(y, birds.dy)


def fleeing(birds: tt.Table[Bird], hawks: tt.Table[Hawk]) -> tuple[Column, Column]:
    """Each bird's urge to get away from the hawks that it sees."""
    bird, hawk = tt.space.pairs_between(birds, hawks, FEAR)
    x, y = tt.math.normalize(
        tt.math.wrap_diff(birds.x[bird], hawks.x[hawk], WIDTH),
        tt.math.wrap_diff(birds.y[bird], hawks.y[hawk], HEIGHT),
    )
    return np.bincount(bird, FLEE * x, len(birds)), np.bincount(bird, FLEE * y, len(birds))


class Flock(tt.Game):
    input = Controls
    entities = (Bird, Hawk)
    birds = tt.Setting(5000, min=0, max=20_000)

    def start(self, world: tt.World) -> None:
        hatch(world, self.birds)

    def join(self, world: tt.World, player: int) -> None:
        world.spawn(Hawk, owner=player, x=world.random.uniform(0, WIDTH), y=world.random.uniform(0, HEIGHT))

    def control(self, world: tt.World, inputs: tt.Inputs[Controls]) -> None:
        """Clients run this too, so the birds stay out of it."""
        limit = HAWK_TURN * world.dt
        for player, controls in inputs.items():
            hawk = world.one(Hawk, owner=player)
            if controls.dx or controls.dy:
                turn = tt.math.angle_diff(tt.math.atan2(controls.dy, controls.dx), hawk.heading)
                hawk.heading += tt.math.clamp(turn, -limit, limit)
            hawk.x += tt.math.cos(hawk.heading) * HAWK_SPEED * world.dt
            hawk.y += tt.math.sin(hawk.heading) * HAWK_SPEED * world.dt

    def step(self, world: tt.World, inputs: tt.Inputs[Controls]) -> None:
        birds, hawks = world[Bird], world[Hawk]
        flock_x, flock_y = flocking(birds)
        flee_x, flee_y = fleeing(birds, hawks)
        whim_x, whim_y = world.random.uniform(-WANDER, WANDER, (2, len(birds)))
        birds.dx, birds.dy = tt.math.normalize(
            birds.dx + (flock_x + flee_x + whim_x) * world.dt,
            birds.dy + (flock_y + flee_y + whim_y) * world.dt,
        )
        birds.x += birds.dx * BIRD_SPEED * world.dt
        birds.y += birds.dy * BIRD_SPEED * world.dt

        for hawk in hawks:
            caught = tt.space.within(birds, hawk, BITE)
            hawk.caught += len(caught)
            world.despawn(birds.id[caught])
        if len(birds) < self.birds:
            hatch(world, self.birds - len(birds))
