"""One seeded run of faults in memory. The tests run a few dozen, and the benchmark `faults` a thousand."""

import random
from collections import defaultdict

from truetick.protocol.server.requests import Pause
from truetick.testing import Network, Rig

from tests.games import Churn, Keys, Say, assert_agrees


def run_faults(seed):
    """Returns how many commands were sent."""
    dice, heard, sent = random.Random(seed), defaultdict(list), defaultdict(list)

    class Listening(Churn):
        def command(self, world, player, command):
            heard[player].append(command.text)

    rig = Rig(Listening, seed=seed, tick_rate=20, snapshot_rate=10)
    for _ in range(3):
        network = Network(
            lag=dice.uniform(0, 0.3), jitter=dice.uniform(0, 0.05), stall=dice.choice([0, 0.4]), stall_every=2
        )
        rig.join(network=network, fps=dice.choice([7, 20]), clock_rate=dice.uniform(0.999, 1.001))
    rig.run(1.5)
    for number in range(24):
        client, seconds = dice.choice(rig.clients), dice.uniform(0, 1.5)
        client.controls = Keys(move=dice.uniform(-1, 1), fire=dice.random() < 0.2)
        client.send(Say(text=str(number)))
        sent[client.player].append(str(number))
        rig.run(dice.uniform(0, 0.3))
        dice.choice(
            (
                lambda c=client, s=seconds: c.drop(s),
                lambda c=client, s=seconds: c.drop(s, noticed=False),
                lambda c=client, s=seconds: c.stall(s, up=dice.random() < 0.5),
                lambda c=client, s=seconds: c.freeze(s),
                lambda c=client, s=seconds: c.hitch(s),
                lambda s=seconds: rig.freeze(s / 3),
            )
        )()
    for client in rig.clients:
        client.set_network(Network())
    rig.run(6)
    rig._server.room.request(Pause())
    rig.run(0.5)
    assert heard == sent
    assert sorted(client.player for client in rig.clients) == list(rig.world.players) == [1, 2, 3]
    for client in rig.clients:
        assert_agrees(client._machine._session.newest, rig.world, client.player)
        numbers = [bang.number for bang in client.events]
        assert numbers == list(range(numbers[0], rig.world.tick // 10 + 1))
    return sum(map(len, sent.values()))
