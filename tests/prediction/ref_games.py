"""A small game with a Ref in each place that can have one."""

import truetick as tt

SIGHT = 100


class Keys(tt.Input):
    drop = tt.Press()


class Deer(tt.Entity):
    x = tt.Float()


class Trap(tt.Entity):
    x = tt.Float()
    setter = tt.Ref("Hunter")


class Hunter(tt.Entity, predicted="owner"):
    x = tt.Float()
    prey = tt.Ref(Deer)
    plan = tt.Ref(Deer, visible="owner")
    trap = tt.Ref(Trap)


class Aim(tt.Command):
    deer = tt.Ref(Deer)


class Cull(tt.Command, sent_by="server"):
    deer = tt.Ref(Deer)


class Dropped(tt.Event):
    trap = tt.Ref(Trap)


class Aimed(tt.Event):
    deer = tt.Ref(Deer)


class Wanted(tt.Event, visible="server"):
    deer = tt.Ref(Deer)


class Hunt(tt.Game):
    """Deer 1 is in sight, and deer 2 is not."""

    input = Keys
    entities = (Deer, Trap, Hunter)
    commands = (Aim, Cull)
    events = (Dropped, Aimed, Wanted)

    def start(self, world):
        world.spawn_many(Deer, 2, x=[50, 500])

    def join(self, world, player):
        world.spawn(Hunter, owner=player, plan=world.get(Deer, 1))

    def visible(self, world, player):
        return {Deer: world[Deer].x < SIGHT}

    def command(self, world, player, command):
        if command.deer is None:
            raise tt.Refuse("There is no such deer.")
        if isinstance(command, Cull):
            world.despawn(command.deer)
            return
        world.one(Hunter, owner=player).prey = command.deer
        world.emit(Aimed(deer=command.deer))
        world.emit(Wanted(deer=command.deer))

    def control(self, world, inputs):
        for hunter in world[Hunter]:
            if inputs[hunter.owner].drop:
                hunter.trap = world.spawn(Trap, owner=hunter.owner, x=hunter.x, setter=hunter)
                world.emit(Dropped(trap=hunter.trap))
