"""Thieves race for gems, and shoot darts. It has three bugs, which the guide to debugging finds."""

import truetick as tt

WIDTH = 800
HEIGHT = 450
WALL_X = 600
SPEED = 240
REACH = 20
GEMS = 3


class Controls(tt.Input):
    dx = tt.Axis()
    dy = tt.Axis()
    shoot = tt.Press()  # A dart flies straight up.


class Thief(tt.Entity, predicted="owner", rewind=True):
    x = tt.Float()
    y = tt.Float()
    gems = tt.Int()
    darts_taken = tt.Int()


class Gem(tt.Entity):
    x = tt.Float()
    y = tt.Float()


class Shot(tt.Event):
    by = tt.Int()
    hit = tt.Bool()


def pick_up(world, gem):
    taken = False
    for thief in world[Thief]:
        if abs(thief.x - gem.x) < REACH and abs(thief.y - gem.y) < REACH:
            thief.gems += 1
            taken = True
    if taken:
        world.despawn(gem)


def shoot(world, shooter):
    hit = False
    for target in world[Thief]:
        if target.y < shooter.y and abs(target.x - shooter.x) < REACH:
            world.get(Thief, target.id).darts_taken += 1
            hit = True
    world.emit(Shot(by=shooter.owner, hit=hit))


class Heist(tt.Game):
    input = Controls
    entities = (Thief, Gem)
    events = (Shot,)

    def start(self, world):
        for number in range(GEMS):
            world.spawn(Gem, x=100 + 200 * number, y=200)

    def join(self, world, player):
        world.spawn(Thief, owner=player, x=150 * player, y=400)

    def control(self, world, inputs):
        for player, controls in inputs.items():
            thief = world.one(Thief, owner=player)
            thief.x = tt.math.clamp(thief.x + controls.dx * SPEED * world.dt, 0, WIDTH)
            thief.y = tt.math.clamp(thief.y + controls.dy * SPEED * world.dt, 0, HEIGHT)

    def step(self, world, inputs):
        for thief in world[Thief]:
            thief.x = min(thief.x, WALL_X)
            if inputs[thief.owner].shoot:
                shoot(world, thief)
        for gem in world.all(Gem):
            pick_up(world, gem)
