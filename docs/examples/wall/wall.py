"""Runners, and a wall that is meant to stop them. The bug is deliberate: see ../debugging.md."""

import truetick as tt

WALL_X, WALL_WIDTH = 400, 10
WALK, DASH = 120, 900


class Controls(tt.Input):
    move = tt.Axis()
    dash = tt.Press()


class Runner(tt.Entity, predicted="owner"):
    x = tt.Float()
    y = tt.Float()
    dash_left = tt.Int()


class Wall(tt.Game):
    input = Controls
    entities = (Runner,)

    def join(self, world, player):
        world.spawn(Runner, owner=player, x=100, y=50 * player)

    def control(self, world, inputs):
        for player, controls in inputs.items():
            runner = world.one(Runner, owner=player)
            runner.dash_left = 6 if controls.dash else max(0, runner.dash_left - 1)
            move(runner, controls.move * (DASH if runner.dash_left else WALK) * world.dt)


def move(runner, distance):
    x = max(0, runner.x + distance)
    if not WALL_X <= x <= WALL_X + WALL_WIDTH:
        runner.x = x
