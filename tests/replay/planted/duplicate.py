"""A duplicated item: dropping a gem leaves it in the bag too. That shows only when it is banked."""

import truetick as tt


class Controls(tt.Input):
    move = tt.Axis()
    drop = tt.Press()
    bank = tt.Press()


class Hero(tt.Entity):
    x = tt.Float()
    bag = tt.Int(1)
    banked = tt.Int()


class Gem(tt.Entity):
    x = tt.Float()


class Duplicate(tt.Game):
    input = Controls
    entities = (Hero, Gem)

    def join(self, world, player):
        world.spawn(Hero, owner=player)

    def step(self, world, inputs):
        for hero in world[Hero]:
            controls = inputs[hero.owner]
            hero.x += controls.move
            if controls.drop and hero.bag:
                world.spawn(Gem, owner=hero.owner, x=hero.x)
                # FIX: hero.bag -= 1
            if controls.bank:
                gems = world.all(Gem, owner=hero.owner)
                hero.banked += hero.bag + len(gems)
                hero.bag = 0
                world.despawn(gems)


FIND = "Hero.banked > 1"


def play(run, dice):
    players = [run.join() for _ in range(3)]
    for turn in range(100):
        controls = {player: Controls(move=dice.uniform(-1, 1)) for player in players}
        if turn == 10:
            controls[2] = Controls(move=1, drop=True)
        if turn == 90:
            controls[2] = Controls(move=-1, bank=True)
        run.step(controls, ticks=7)
