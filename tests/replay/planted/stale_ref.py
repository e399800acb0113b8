"""A stale Ref: a tower that is sold stays its owner's favourite, which the next upgrade trips over."""

import truetick as tt


class Tower(tt.Entity):
    level = tt.Int()


class Builder(tt.Entity):
    favourite = tt.Ref(Tower)
    has_favourite = tt.Bool()


class Build(tt.Command):
    pass


class Sell(tt.Command):
    tower = tt.Ref(Tower)


class Upgrade(tt.Command):
    pass


class StaleRef(tt.Game):
    entities = (Tower, Builder)
    commands = (Build, Sell, Upgrade)

    def join(self, world, player):
        world.spawn(Builder, owner=player)

    def command(self, world, player, command):
        builder = world.one(Builder, owner=player)
        match command:
            case Build():
                builder.favourite = world.spawn(Tower, owner=player)
                builder.has_favourite = True
            case Sell() if command.tower and command.tower.owner == player:
                # FIX: builder.has_favourite &= command.tower != builder.favourite
                world.despawn(command.tower)
            case Upgrade() if builder.has_favourite:
                builder.favourite.level += 1


FIND = None


def play(run, dice):
    players = [run.join() for _ in range(3)]
    for _ in range(12):
        run.send(dice.choice(players), dice.choice([Build(), Upgrade()]))
        run.step(ticks=20)
    run.send(3, Build())
    run.step(ticks=30)
    run.send(3, Sell(tower=run.world.one(Builder, owner=3).favourite))
    for _ in range(12):
        run.send(dice.choice([1, 2]), dice.choice([Build(), Upgrade()]))
        run.step(ticks=20)
    run.send(3, Upgrade())
    run.step()
