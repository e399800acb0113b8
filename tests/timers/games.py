"""A game with a timer in each place where one can be."""

import truetick as tt

RELOAD_SECONDS = 0.5
FUSE_SECONDS = 1.5
ROUND_SECONDS = 100


class Keys(tt.Input):
    fire = tt.Button()


class Gun(tt.Entity, predicted="owner", rewind=True):
    x = tt.Float()
    reload = tt.Timer()
    charge = tt.Timer(visible="owner")
    grudge = tt.Timer(visible="server")


class Shell(tt.Entity, predicted="owner"):
    x = tt.Float()
    life = tt.Timer()


class Mine(tt.Entity):
    fuse = tt.Timer()


class Round(tt.Entity, rewind=True):
    left = tt.Timer()


class Range(tt.Game):
    input = Keys
    entities = (Gun, Shell, Mine, Round)
    tick_rate = 60
    snapshot_rate = 20

    def start(self, world):
        world.spawn(Round, left=ROUND_SECONDS)

    def join(self, world, player):
        world.spawn(Gun, owner=player, charge=ROUND_SECONDS, grudge=ROUND_SECONDS)

    def control(self, world, inputs):
        for gun in world[Gun]:
            if inputs[gun.owner].fire and not gun.reload:
                gun.reload = RELOAD_SECONDS
                gun.x -= 10
                world.spawn(Shell, owner=gun.owner, life=0.75)
                world.spawn(Mine, owner=gun.owner, fuse=FUSE_SECONDS)
        shells = world[Shell]
        shells.x += 1
        world.despawn(shells.id[shells.life == 0])

    def step(self, world, inputs):
        mines = world[Mine]
        world.despawn(mines.id[mines.fuse == 0])
