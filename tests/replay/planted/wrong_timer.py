"""A timer that is set wrongly: a shield that is raised in a crouch lasts 20 s and not 2."""

import truetick as tt


class Controls(tt.Input):
    aim = tt.Angle()
    crouch = tt.Button()
    shield = tt.Press()


class Knight(tt.Entity):
    shield = tt.Timer()
    shielded_ticks = tt.Int()


class WrongTimer(tt.Game):
    input = Controls
    entities = (Knight,)
    tick_rate = 30

    def join(self, world, player):
        world.spawn(Knight, owner=player)

    def step(self, world, inputs):
        for knight in world[Knight]:
            controls = inputs[knight.owner]
            if knight.shield:
                knight.shielded_ticks += 1
                continue
            knight.shielded_ticks = 0
            if controls.shield and controls.crouch:
                knight.shield = 20  # FIX: knight.shield = 2
            elif controls.shield:
                knight.shield = 1


FIND = "Knight.shielded_ticks > 300"


def play(run, dice):
    players = [run.join() for _ in range(3)]
    for turn in range(200):
        controls = {}
        for player in players:
            crouch = dice.random() < 0.3
            shield = not crouch and turn > 60 and dice.random() < 0.1
            controls[player] = Controls(aim=dice.uniform(-3, 3), crouch=crouch, shield=shield)
        if turn == 50:
            controls[1] = Controls(aim=1, crouch=True, shield=True)
        run.step(controls, ticks=4)
