"""For tests of the frames that come with a bookmark: what a frame holds, and games to draw."""

import truetick as tt
from truetick.errors import GameError
from truetick.replay.tables import plain


def contents(frame):
    """All that a view can learn from a frame, as plain values."""
    world = frame.world
    tables = {}
    for kind in world.kinds:
        rows = world._state.stores[kind].rows()
        tables[kind.__name__] = {name: [plain(value) for value in column] for name, column in rows.items()}
        for news in (frame.spawned, frame.despawned, frame.entered, frame.left):
            tables[kind.__name__][news.__name__] = [entity.id for entity in news(kind)]
        tables[kind.__name__]["previous"] = [
            _fields(frame.previous(entity)) for entity in world.all(kind)[:3]
        ]
    return {
        "times": (world.tick, frame.time, frame.dt, frame.speed),
        "flags": (frame.player, frame.connected, frame.events_lost, frame.commands_lost),
        "players": dict(world.players),
        "settings": dict(frame.settings),
        "events": [repr(event) for event in frame.events],
        "refusals": [repr(refusal) for refusal in frame.refusals],
        **tables,
    }


def _fields(entity):
    if entity is None:
        return None
    try:
        return [plain(getattr(entity, name)) for name in entity._fields]
    except GameError:
        return entity.id


class Walk(tt.Input):
    move = tt.Axis()


class Walker(tt.Entity, predicted="owner", rewind=True):
    x = tt.Float(100)
    y = tt.Float(100)
    stamina = tt.Float()


class Walled(tt.Game):
    """The wall is in `step`, which no client runs, so a player who pushes at it rubber-bands."""

    input = Walk
    entities = (Walker,)

    def join(self, world, player):
        world.spawn(Walker, owner=player, y=100 * player)

    def control(self, world, inputs):
        for walker in world[Walker]:
            if walker.owner in inputs:
                walker.x += 300 * inputs[walker.owner].move * world.dt

    def step(self, world, inputs):
        for walker in world[Walker]:
            walker.stamina += 1
            walker.x = min(walker.x, 700)
