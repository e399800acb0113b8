"""Each player's saved values change on every tick. The game does nothing else, so saving shows in full."""

import truetick as tt


class Controls(tt.Input):
    move = tt.Axis()


class Progress(tt.Entity, saved=True):
    xp = tt.Int()
    distance = tt.Float()


class Grind(tt.Game):
    input = Controls
    entities = (Progress,)
    max_players = 4

    def step(self, world, inputs):
        for player, controls in inputs.items():
            progress = world.one(Progress, owner=player)
            progress.xp += 1
            progress.distance += controls.move
