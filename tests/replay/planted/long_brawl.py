"""Four minutes of six players' noise. One is knocked out while hasted, and so keeps the haste for good.

Minutes later they take a second potion, and pass the top speed.
"""

import truetick as tt

TOP_SPEED = 2


class Controls(tt.Input):
    dx = tt.Axis()
    dy = tt.Axis()
    aim = tt.Angle()
    punch = tt.Press()


class Brawler(tt.Entity):
    x = tt.Float()
    y = tt.Float()
    hp = tt.Int(3)
    speed = tt.Float(1)
    haste_ticks = tt.Int()


class Drink(tt.Command):
    pass


class LongBrawl(tt.Game):
    input = Controls
    entities = (Brawler,)
    commands = (Drink,)
    tick_rate = 30

    def join(self, world, player):
        world.spawn(Brawler, owner=player, x=world.random.uniform(0, 60), y=world.random.uniform(0, 60))

    def command(self, world, player, command):
        brawler = world.one(Brawler, owner=player)
        if not brawler.haste_ticks:
            brawler.haste_ticks = 150
            brawler.speed *= 2

    def step(self, world, inputs):
        for brawler in world[Brawler]:
            controls = inputs[brawler.owner]
            brawler.x = (brawler.x + controls.dx * brawler.speed) % 60
            brawler.y = (brawler.y + controls.dy * brawler.speed) % 60
            if brawler.haste_ticks:
                brawler.haste_ticks -= 1
                if not brawler.haste_ticks:
                    brawler.speed /= 2
            if controls.punch:
                self.punch(world, brawler)

    def punch(self, world, brawler):
        for other in world[Brawler]:
            if other != brawler and abs(other.x - brawler.x) + abs(other.y - brawler.y) < 15:
                other.hp -= 1
                if other.hp == 0:
                    other.hp = 3
                    other.haste_ticks = 0
                    # FIX: other.speed = 1


FIND = "Brawler.speed > TOP_SPEED"


def play(run, dice):
    players = [run.join() for _ in range(6)]
    run.step()
    victim = run.world.one(Brawler, owner=4)
    for turn in range(2400):
        controls = {}
        for player in players:
            dx = dice.uniform(-1, 1)
            dy = dice.uniform(-1, 1)
            controls[player] = Controls(dx=dx, dy=dy, aim=dice.uniform(-3, 3), punch=dice.random() < 0.1)
        is_spoilt = victim.speed > 1 and not victim.haste_ticks
        if (turn > 600 and victim.speed == 1) or (turn == 2390 and is_spoilt):
            run.send(4, Drink())
        run.step(controls, ticks=3)
