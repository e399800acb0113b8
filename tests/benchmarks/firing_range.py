"""A firing range: a runner for each player, a target that crosses at a steady speed, and a beam."""

import truetick as tt

SPEED, RADIUS, LAP = 300, 12, 3000


class Controls(tt.Input):
    run = tt.Axis()
    fire = tt.Press()
    aim = tt.Float(min=0, max=LAP)  # The beam is the line x = aim.


class Runner(tt.Entity, predicted="owner"):
    x = tt.Float()
    speed = tt.Float()
    shots = tt.Int()
    hits = tt.Int()


class Target(tt.Entity, rewind=True):
    x = tt.Float(wrap=LAP)


class Range(tt.Game):
    input = Controls
    entities = (Runner, Target)
    compensate = tt.Setting(True)

    def start(self, world):
        world.spawn(Target)

    def join(self, world, player):
        world.spawn(Runner, owner=player)

    def control(self, world, inputs):
        for player, controls in inputs.items():
            runner = world.one(Runner, owner=player)
            runner.speed = controls.run * SPEED
            runner.x += runner.speed * world.dt
            runner.shots += controls.fire

    def step(self, world, inputs):
        world.one(Target).x += SPEED * world.dt
        for player, controls in inputs.items():
            if controls.fire:
                target = (world.seen_by(player) if self.compensate else world).one(Target)
                world.one(Runner, owner=player).hits += abs(gap(target.x, controls.aim)) <= RADIUS


def gap(a, b):
    return (a - b + LAP / 2) % LAP - LAP / 2
