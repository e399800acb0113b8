"""It takes two players: one who steals the flag does not take it from the other, and later both score."""

import truetick as tt

HOME_X = 60


class Controls(tt.Input):
    move = tt.Axis()
    grab = tt.Press()


class Runner(tt.Entity):
    x = tt.Float()
    has_flag = tt.Bool()
    score = tt.Int()


class TwoCarriers(tt.Game):
    input = Controls
    entities = (Runner,)

    def join(self, world, player):
        world.spawn(Runner, owner=player)

    def step(self, world, inputs):
        for runner in world[Runner]:
            controls = inputs[runner.owner]
            runner.x = tt.math.clamp(runner.x + controls.move, 0, HOME_X)
            if controls.grab and runner.x < 10 and not world[Runner].score.any():
                # FIX: world[Runner].has_flag = False
                runner.has_flag = True
            if runner.has_flag and runner.x == HOME_X:
                runner.has_flag = False
                runner.score += 1


FIND = "Runner.score.sum() > 1"


def play(run, dice):
    players = [run.join() for _ in range(4)]
    for turn in range(160):
        controls = {player: Controls(move=dice.uniform(-1, 0.2)) for player in players}
        if turn in (20, 45):
            controls[2 if turn == 20 else 4] = Controls(grab=True)
        if turn > 80:
            controls[2] = Controls(move=dice.uniform(0, 1))
        if turn > 110:
            controls[4] = Controls(move=dice.uniform(0, 1))
        run.step(controls, ticks=5)
