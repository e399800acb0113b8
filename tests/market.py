"""A game that reaches the outside: it has saved kinds, a server event and a server command.

tests/recording/format-2.ttr is a recording of it, so what it does must not change. Subclass it instead.
"""

import truetick as tt


class Keys(tt.Input):
    move = tt.Axis()
    dig = tt.Press()


class Purse(tt.Entity, saved=True):
    gold = tt.Int(min=0)
    visits = tt.Int(visible="owner")
    farewells = tt.Int(visible="server")


class Trader(tt.Entity, predicted="owner", saved=True):
    x = tt.Float()


class Stall(tt.Entity):
    takings = tt.Int()


class Sale(tt.Event, visible="server"):
    buyer = tt.Int()
    receipt = tt.Text(20)


class Bell(tt.Event):
    player = tt.Int()


class Grant(tt.Command, sent_by="server"):
    player = tt.Int()
    gold = tt.Int()


class Pay(tt.Command):
    player = tt.Int()
    gold = tt.Int(min=1)


class Market(tt.Game):
    input = Keys
    entities = (Stall, Purse, Trader)
    # The server's own come first, so that the schema has to move them.
    events = (Sale, Bell)
    commands = (Grant, Pay)

    def start(self, world):
        world.spawn(Stall)

    def join(self, world, player):
        world.one(Purse, owner=player).visits += 1

    def leave(self, world, player):
        world.one(Purse, owner=player).farewells += 1

    def command(self, world, player, command):
        if command.player not in world.players:
            raise tt.Refuse("they have gone")
        if isinstance(command, Pay):
            payer = world.one(Purse, owner=player)
            if payer.gold < command.gold:
                raise tt.Refuse("too little")
            payer.gold -= command.gold
        world.one(Purse, owner=command.player).gold += command.gold

    def control(self, world, inputs):
        for player, keys in inputs.items():
            world.one(Trader, owner=player).x += keys.move
            if keys.dig:
                world.emit(Bell(player=player))

    def step(self, world, inputs):
        for player, keys in inputs.items():
            if keys.dig:
                world.one(Purse, owner=player).gold += 1
                world.one(Stall).takings += 1
                world.emit(Sale(buyer=player, receipt="for the server"))
