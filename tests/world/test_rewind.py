import pytest
from hypothesis import given
from hypothesis import strategies as st

import truetick as tt
from truetick.packing import pack, unpack
from truetick.protocol.messages import INPUT
from truetick.simulation.simulation import Simulation

from tests.games import advance, game_with, simulate
from tests.protocol.test_room_machine import Bench


class Mover(tt.Entity, rewind=True, predicted="owner"):
    x = tt.Float()
    name = tt.Text(4)


class Scenery(tt.Entity):
    pass


class Parade(tt.Game):
    """Each mover's x is the tick, plus 1000 once it has teleported."""

    entities = (Mover, Scenery)

    def join(self, world, player):
        world.spawn(Mover, owner=player, name="own", x=world.tick - 1)

    def step(self, world, inputs):
        world[Mover].x += 1
        if world.tick % 5 == 0:
            world.spawn(Mover, x=world.tick)
        for mover in world.all(Mover, owner=0):
            if mover.id % 2 and world.tick % 7 == 0:
                world.despawn(mover)
            elif world.tick % 11 == 0:
                world.teleport(mover, x=world.tick + 1000)


def places(world, owner=0):
    return {mover.id: mover.x for mover in world.all(Mover, owner=owner)}


@given(st.integers(31, 60), st.integers(0, 600), st.integers(1, 5))
def test_seen_by_equals_a_plain_history_of_every_tick_also_after_a_restore(ticks, steps, since_keyframe):
    simulation, history = simulate(Parade), {}
    advance(simulation, joins=((1, ""),), delays=((1, steps),))
    while simulation.tick < ticks:
        if simulation.tick == ticks - since_keyframe:
            simulation = Simulation.restore(
                simulation.rules, simulation.setup, unpack(pack(simulation.save()))
            )
        history[simulation.tick] = places(simulation.world)
        advance(simulation)
    history[ticks] = places(simulation.world)
    tick, fraction = divmod(ticks - min(steps, 480) / 16, 1)
    seen = simulation.world.seen_by(1)
    assert places(seen) == pytest.approx({mover: x + fraction for mover, x in history[tick].items()})
    assert (seen.tick, places(seen, owner=1)) == (tick, {1: ticks})


def test_the_past_is_read_only_and_has_only_the_kinds_that_rewind():
    world = simulate(Parade).world
    world.spawn(Mover)
    with pytest.raises(tt.GameError, match=r"world\.get\(Kind, entity\.id\)"):
        world.seen_by(1).one(Mover).x = 1.0
    with pytest.raises(tt.GameError, match="Declare it with rewind=True"):
        world.seen_by(1)[Scenery]


@pytest.mark.parametrize(
    ("claims", "granted"),
    [
        ([(57, 10)], 10),
        ([(57, 999)], 22),  # It cannot be that far behind the newest snapshot that it reports.
        ([(0, 999)], 30),  # Nor does lying about that get it past half a second.
        ([(57, 2), (57, 15)], 2),  # A view never runs backwards.
    ],
)
def test_the_server_checks_a_clients_claim(claims, granted):
    ticks_seen = []
    bench = Bench(game_with(Parade, step=lambda world, inputs: ticks_seen.append(world.seen_by(1).tick)))
    peer = bench.connect()
    bench.tick(59)
    for seen, delay in claims:
        bench.send(peer, [INPUT, 61, [], seen, delay * 16])
    bench.tick()
    assert ticks_seen[-1] == 61 - granted
