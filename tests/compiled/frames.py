"""Feeds a room mutated WebSocket frames that hold inputs: python -m tests.compiled.frames SECONDS.

`story` tells all that came of one seed's frames, to hold the compiled module against plain Python.
"""

import itertools
import random
import sys
import time
from unittest import mock

from truetick.loading.rules import load_rules
from truetick.packing import pack
from truetick.protocol.messages import WELCOME
from truetick.protocol.server.admission import Admission
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.machine import RoomMachine
from truetick.recording.format import Header
from truetick.recording.recorder import Recorder
from truetick.rules.setup import Setup
from truetick.simulation.simulation import Simulation
from truetick_server.transport.websocket import ServerWebSocket

EDGES = [
    sign * (2**bits + step) for bits in (5, 7, 8, 15, 16, 31, 32, 62) for step in (-1, 0) for sign in (1, -1)
]


class Socket:
    """Stands for the ticker, the handler and the transport of one `ServerWebSocket`."""

    wake_ns = 2**62

    def __init__(self, machine, clock, said):
        self.machine, self.said = machine, said
        self.websocket = ServerWebSocket(self, self, lambda: clock[0], Limits())
        self.websocket._transport = self
        self.websocket._parser.receive_data(b"GET / HTTP/1.1\r\n\r\n")
        self.websocket._parser.events_received()
        self.websocket._unparsed_bytes = 0
        self.websocket.start_receiving(machine)
        machine.connect(self, Admission())
        machine.receive(self, pack([0, 1, {}]), clock[0])

    def write(self, data):
        self.said.append(data)

    def on_closing(self, **_):
        self.machine.lost(self, keep_seat=False)

    def on_violation(self, reason):
        self.machine.reject(self, reason)

    def take_earned_messages(self):
        return 0

    def messages_per_second_max(self):
        return 1000

    def is_closing(self):
        return False

    def ignore(self, *_):
        pass

    poll = after_read = pause_reading = can_write_eof = close = ignore


def frame_with_an_input(dice, kind, tick, seen):
    codes = [dice.choice([0, 0, dice.randint(low, high)]) for _, _, low, high in kind._ranges]
    items = [1, max(0, tick + dice.randint(-3, 6)), codes, seen, dice.randrange(200)]
    if dice.random() < 0.1:
        odd = dice.choice([*EDGES, None, True, 1.0, [], b""])
        spoilt = dice.choice([items, items, codes])
        spoilt[dice.randrange(len(spoilt))] = odd
    message = mutated(dice, pack(items), 0.04)
    mask = dice.randbytes(4)
    masked = bytes(byte ^ mask[place % 4] for place, byte in enumerate(message))
    return mutated(dice, bytes([0x82, 0x80 + len(message)]) + mask + masked, 0.02)


def mutated(dice, data, chance):
    if dice.random() > chance:
        return data
    at = dice.randrange(len(data))
    heads = bytes([dice.choice([*range(0xC0, 0xE0), 0x91, 0x95, 0x9F, dice.randrange(256)])])
    return dice.choice([data[:at], data[:at] + heads + data[at + 1 :], data[:at] + heads, data + heads])


def story(seed, ticks=200):
    dice, clock, said = random.Random(seed), [0], []
    rules = load_rules(("pong", "arena", "swarm")[seed % 3])
    setup = Setup.of(rules.game, seed=seed, settings={"bodies": 30} if seed % 3 == 2 else {})
    simulation = Simulation.start(rules, setup)
    header = Header(rules.identity, rules.schema.describe(), setup, room="main", started="", snapshots=True)
    recorder = Recorder(header, simulation)
    machine = RoomMachine(simulation, 0, recorder=recorder, limits=Limits(reconnect_seconds_max=0))
    sockets = [Socket(machine, clock, said) for _ in range(2)]
    with mock.patch("asyncio.get_running_loop"):
        for _ in range(ticks):
            clock[0] = machine.timer_ns
            machine.handle_timer(clock[0])
            for socket, shared, own, close in machine.outgoing():
                if shared[1] != WELCOME:  # It has a random token.
                    socket.websocket.send(shared, own)
                said.append(close)
            for place, socket in enumerate(sockets):
                clock[0] += dice.randrange(8_000_000)
                peer = machine._peers.get(socket)
                if peer is None:
                    sockets[place] = Socket(machine, clock, said)
                elif peer.sent_tick and dice.random() < 0.7:
                    frame = frame_with_an_input(dice, rules.schema.input, simulation.tick, peer.sent_tick)
                    socket.websocket.data_received(frame)
            if dice.random() < 0.2:
                said += recorder.drain()
    return said


if __name__ == "__main__":
    give_up = time.monotonic() + float(sys.argv[1])
    for seed in itertools.count():
        if time.monotonic() > give_up:
            break
        try:
            story(seed)
        except Exception as error:
            error.add_note(f"The seed is {seed}.")
            raise
    print(f"{seed} seeds of frames")
