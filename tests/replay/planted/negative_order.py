"""A command that is not checked: an order for fewer than no planks spoils the stock when it is delivered."""

import truetick as tt


class Yard(tt.Entity):
    ordered = tt.Int()
    planks = tt.Int()


class Order(tt.Command):
    planks = tt.Int()


class Chat(tt.Command):
    text = tt.Text(20)


class NegativeOrder(tt.Game):
    entities = (Yard,)
    commands = (Order, Chat)

    def join(self, world, player):
        world.spawn(Yard, owner=player)

    def command(self, world, player, command):
        if isinstance(command, Order):
            # FIX: if command.planks < 1: raise tt.Refuse("order at least one")
            world.one(Yard, owner=player).ordered += command.planks

    def step(self, world, inputs):
        if world.tick % 400 == 0:
            yards = world[Yard]
            yards.planks += yards.ordered
            yards.ordered = 0


FIND = "Yard.planks < 0"


def play(run, dice):
    players = [run.join() for _ in range(3)]
    for turn in range(130):
        run.send(dice.choice(players), dice.choice([Order(planks=dice.randint(1, 5)), Chat(text="hello")]))
        if turn == 85:
            run.send(2, Order(planks=-500))
        run.step(ticks=10)
