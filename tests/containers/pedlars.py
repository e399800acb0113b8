"""A game that has a List or a Dict wherever one can be. It is typed, so that mypy can be tried on it."""

import enum

import truetick as tt


class Ware(enum.Enum):
    LOG = "log"
    AXE = "axe"
    GEM = "gem"


class Keys(tt.Input):
    pick = tt.Press()


class Pedlar(tt.Entity, predicted="owner", rewind=True):
    picks = tt.List(tt.Int(), 3, drop_oldest=True)
    bag = tt.Dict(tt.Choice(Ware), tt.Int(min=0), 3, visible="owner")
    plans = tt.List(tt.Text(8), 2, default=["secret"], visible="server")


class Ledger(tt.Entity, saved=True):
    prices = tt.Dict(tt.Int(), tt.Float(2.5), 8)
    wares = tt.List(tt.Choice(Ware), 4, drop_oldest=True)


class Picked(tt.Event):
    picks = tt.List(tt.Int(), 3)
    weights = tt.Dict(tt.Int(), tt.Float(), 1)


class Sold(tt.Event, visible="server"):
    wares = tt.Dict(tt.Choice(Ware), tt.Int(), 3)


class Sell(tt.Command):
    wares = tt.List(tt.Choice(Ware), 4, drop_oldest=True)
    prices = tt.Dict(tt.Int(), tt.Float(), 4)


class Gift(tt.Command, sent_by="server"):
    wares = tt.Dict(tt.Choice(Ware), tt.Int(min=0, max=9), 3)
    to = tt.List(tt.Int(), 4)


class Pedlars(tt.Game):
    input = Keys
    entities = (Pedlar, Ledger)
    events = (Picked, Sold)
    commands = (Sell, Gift)
    tick_rate = 20
    snapshot_rate = 10

    def join(self, world: tt.World, player: int) -> None:
        world.spawn(Pedlar, owner=player)

    def command(self, world: tt.World, player: int, command: Sell | Gift) -> None:
        if isinstance(command, Gift):
            for pedlar in world[Pedlar]:
                if pedlar.owner in command.to:
                    pedlar.bag |= command.wares
            return
        ledger = world.one(Ledger, owner=player)
        if len(ledger.prices | command.prices) > 8:
            ledger.prices = {}
        ledger.prices.update(command.prices)
        ledger.wares += command.wares
        world.emit(Sold(wares=world.one(Pedlar, owner=player).bag))

    def control(self, world: tt.World, inputs: tt.Inputs[Keys]) -> None:
        for pedlar in world[Pedlar]:
            if inputs[pedlar.owner].pick:
                pedlar.bag[Ware.GEM] += 1
                pedlar.picks.append(pedlar.bag[Ware.GEM])
                # The weight stands for a float that the client predicts a little wrongly.
                weights = {7: 1 + pedlar.bag[Ware.LOG] / 1000}
                world.emit(Picked(picks=pedlar.picks, weights=weights))
