"""swarm in which each player sees a square that holds about one body in a hundred."""

import numpy as np

from truetick.games.swarm import SIZE, Avatar, Body, Swarm

REACH = SIZE / 20


class Sighted(Swarm):
    def visible(self, world, player):
        me = world.one(Avatar, owner=player)
        return {kind: near(world[kind], me) for kind in (Body, Avatar)}


def near(table, me):
    x = table.x
    rows = ((x >= me.x - REACH) & (x <= me.x + REACH)).nonzero()[0]
    return rows[np.abs(table.y[rows] - me.y) <= REACH]
