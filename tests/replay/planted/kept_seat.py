"""State that is set on join and leave: a leaver's seat is never freed, so a later player finds none.

A third player at once would raise on the same line, but a server would never let that one in.
"""

import truetick as tt


class Controls(tt.Input):
    move = tt.Axis()


class Seat(tt.Entity):
    player = tt.Int()


class KeptSeat(tt.Game):
    input = Controls
    entities = (Seat,)
    max_players = 2

    def start(self, world):
        world.spawn_many(Seat, 2)

    def join(self, world, player):
        free = [seat for seat in world[Seat] if not seat.player]
        free[0].player = player

    def leave(self, world, player):
        for seat in world[Seat]:
            if seat.player == player:
                pass  # FIX: seat.player = 0


FIND = None


def play(run, dice):
    stayer = run.join()
    run.step(ticks=50)
    leaver = run.join()
    run.step({leaver: Controls(move=1)}, ticks=100)
    run.leave(leaver)
    for _ in range(60):
        run.step({stayer: Controls(move=dice.uniform(-1, 1))}, ticks=10)
    run.join()
    run.step()
