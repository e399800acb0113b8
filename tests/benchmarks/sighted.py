"""swarm in which each player sees a circle that holds one body in a hundred, away from the edges."""

import math

import truetick as tt
from truetick.games.swarm import SIZE, Avatar, Body, Swarm

REACH = SIZE * math.sqrt(0.01 / math.pi)


class Sighted(Swarm):
    def visible(self, world, player):
        me = world.one(Avatar, owner=player)
        return {kind: tt.space.within(world[kind], me, REACH) for kind in (Body, Avatar)}
