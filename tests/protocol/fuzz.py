"""Fuzzes both ends' handling of messages.

    python -m tests.protocol.fuzz SECONDS [FIRST_SEED]

Each run takes a real conversation, changes one or two messages in each direction, and plays it to a machine.
A room must never raise or stop. A client must play on, or finish with an error that names the server's data,
and every frame until then must be usable. Anything else is a bug, and is printed with its seed.
"""

import faulthandler
import itertools
import sys
import time
import traceback
from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np

from truetick.errors import GameCrash, GameError, ProtocolError
from truetick.loading.rules import Rules
from truetick.protocol.client.endings import Disconnected
from truetick.protocol.client.events import Finished
from truetick.protocol.client.machine import ClientMachine
from truetick.protocol.from_server import PlacesMessage, ReloadMessage
from truetick.protocol.server.admission import Admission
from truetick.protocol.server.machine import RoomMachine
from truetick.protocol.server.requests import SetSpeed
from truetick.testing import Rig

from tests.codec.fuzz import Busy
from tests.games import Churn, Keys, Say, Thing, simulate
from tests.mutating import Mutator

RATES = {"tick_rate": 10, "snapshot_rate": 5}
STEP_NS = 10**8
RUN_SECONDS_MAX = 20  # Over: it has hung. The fuzzer prints where, and exits.


class Crowded(Busy):
    """`Busy` needs a few things to move about, however long nobody joins."""

    def step(self, world, inputs):
        if len(world[Thing]) < 3:
            world.spawn(Thing)
        if world.players:
            super().step(world, inputs)


class Hiding(Crowded):
    """Each player sees only every other entity."""

    def visible(self, world, player):
        return {kind: world[kind].id % 2 == player % 2 for kind in self.entities}


GAMES = (Churn, Crowded, Hiding)


class Conversation(NamedTuple):
    rules: Rules
    from_client: list[bytes]
    from_server: list[bytes]


@cache
def conversation(game):
    """What a client and a server really said to each other."""
    rig = Rig(game, **RATES)
    client = rig.join("ann", fps=5)
    up = [message.data for message in client._wire.up._queue]
    down = []
    for pipe, said in ((client._wire.up, up), (client._wire.down, down)):
        pipe.put = lambda data, now_ns, put=pipe.put, said=said: (said.append(data), put(data, now_ns))
    client.controls = Keys(move=1, fire=True)
    rig.run(0.7)
    client.send(Say(text="no"))
    client.bookmark()
    rig._server.room.request(SetSpeed(2))
    rig.run(0.4)
    rig.close()
    down[-1:-1] = [PlacesMessage("?node=a").encode(), ReloadMessage(2).encode()]
    return Conversation(rig._rules, up, down)


def mutated(mutator, messages):
    changed = list(messages)
    for place in mutator.dice.sample(range(len(messages)), mutator.dice.choice((1, 1, 2))):
        if mutator.dice.random() < 0.05:
            changed[place] = mutator.dice.choice(messages)  # A good message, out of turn.
        else:
            changed[place] = mutator.packed(messages[place])
    return changed


def try_room(seed):
    """Return whether the room kept the connection."""
    mutator = Mutator(seed)
    game = mutator.dice.choice(GAMES)
    room = RoomMachine(simulate(game, **RATES), 0)
    room.connect("ann", Admission())
    for data in mutated(mutator, conversation(game).from_client):
        room.receive("ann", data, room.timer_ns)
        for _ in range(2):
            assert room.handle_timer(room.timer_ns), room.events()
        list(room.outgoing())
    return "kept" if room.is_connected("ann") else "closed"


def try_client(seed):
    """Return how it ended."""
    mutator = Mutator(seed)
    rules, _, from_server = conversation(mutator.dice.choice(GAMES))
    has_rules = mutator.dice.random() < 0.5
    client = ClientMachine(rules if has_rules else None, 0)
    client.opened(0, "a server")
    for step, data in enumerate(mutated(mutator, from_server)):
        client.receive(data, step * STEP_NS)
        for event in client.events():
            if isinstance(event, Finished):
                assert isinstance(event.error, Disconnected | ProtocolError)
                return type(event.error).__name__
        try:
            draw(client, step * STEP_NS, Keys(move=1) if has_rules else None)
        except GameCrash as crash:
            # A server can describe a world that the game's own `control` cannot play in, as one with no ship.
            if not isinstance(crash.error, GameError):
                raise
            return "the game refused"
    return "played on"


def draw(client, now_ns, controls):
    with np.errstate(over="ignore", invalid="ignore"):  # The difference of two huge floats overflows.
        client.take_controls(controls, now_ns)
        client.bookmark()
        frame = client.frame(now_ns, client.send)
        if frame is None:
            return
        client._session.vitals()
        for kind in frame.world.kinds:
            assert len(frame.world[kind]) == len(frame.world[kind].id)
            for changes in (frame.spawned, frame.despawned, frame.entered, frame.left):
                changes(kind)


def main(seconds, first_seed=0):
    outcomes = Counter()
    end = time.monotonic() + seconds
    for seed in itertools.count(first_seed):
        for target in (try_room, try_client):
            faulthandler.dump_traceback_later(RUN_SECONDS_MAX, exit=True)
            try:
                outcomes[f"{target.__name__}: {target(seed)}"] += 1
            except Exception:
                outcomes["BUGS"] += 1
                print(f"{target.__name__}, seed {seed}:\n{traceback.format_exc()}")
        if time.monotonic() >= end:
            break
    faulthandler.cancel_dump_traceback_later()
    print(dict(sorted(outcomes.items())))
    return 1 if outcomes["BUGS"] else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
