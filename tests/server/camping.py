"""A game whose rooms players can set up, for the tests of private rooms and quick matches."""

import truetick as tt


class Pile(tt.Entity):
    logs = tt.Int()


class Camping(tt.Game):
    entities = (Pile,)
    max_players = 2
    wood = tt.Setting("pine", choices=("pine", "oak"), set_by="player")
    logs = tt.Setting(5, min=1, max=1000, set_by="player")
    title = tt.Setting("", set_by="player")
    reward = tt.Setting(1)
    secret = tt.Setting(7, visible="server")

    def start(self, world):
        world.spawn(Pile, logs=self.logs)

    def step(self, world, inputs):
        pass  # step
