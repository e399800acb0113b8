"""It depends on `world.random`: one chest in 40 gives a ring that weighs less than nothing at the scales."""

import truetick as tt


class Controls(tt.Input):
    move = tt.Axis()
    open = tt.Press()
    weigh = tt.Press()


class Looter(tt.Entity):
    rings = tt.List(tt.Int(), 500)
    lightest = tt.Int()


class Weather(tt.Entity):
    wind = tt.Float()


class CursedLoot(tt.Game):
    input = Controls
    entities = (Looter, Weather)

    def start(self, world):
        world.spawn(Weather)

    def join(self, world, player):
        world.spawn(Looter, owner=player)

    def step(self, world, inputs):
        world.one(Weather).wind = world.random.uniform(-1, 1)
        for looter in world[Looter]:
            controls = inputs[looter.owner]
            if controls.open:
                weight = world.random.integers(40) - 1  # FIX: weight = world.random.integers(40) + 1
                looter.rings.append(weight)
            if controls.weigh and looter.rings:
                looter.lightest = min(looter.rings)


FIND = "Looter.lightest < 0"


def play(run, dice):
    players = [run.join() for _ in range(3)]
    for _ in range(120):
        controls = {
            player: Controls(move=dice.uniform(-1, 1), open=dice.random() < 0.3) for player in players
        }
        run.step(controls, ticks=6)
    run.step(dict.fromkeys(players, Controls()), ticks=200)
    run.step(dict.fromkeys(players, Controls(weigh=True)), ticks=5)
