"""Raw WebSocket players for swarm, on loopback: each reads every snapshot and sends 30 inputs a second.

They decode nothing but the tick, so that one core can be hundreds of them.
"""

import asyncio
import random
import sys
import time

import msgpack
import uvloop
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

from truetick.wire import messages

INPUTS_PER_SECOND = 30


class Player(asyncio.Protocol):
    def __init__(self, port, path="/"):
        self.parser = ClientProtocol(parse_uri(f"ws://127.0.0.1:{port}{path}"), max_size=None)
        self.tick = self.missed = 0

    def connection_made(self, transport):
        self.transport = transport
        self.parser.send_request(self.parser.connect())
        self.flush()

    def data_received(self, data):
        self.parser.receive_data(data)
        for event in self.parser.events_received():
            if not isinstance(event, Frame):
                self.send([messages.HELLO, messages.VERSION, {}])
            elif event.opcode is Opcode.BINARY and event.data[1] == messages.SNAPSHOT:
                unpacker = msgpack.Unpacker()
                unpacker.feed(event.data[2:12])
                tick, self.tick = self.tick, unpacker.unpack()
                self.missed += bool(tick) and self.tick - tick > 3

    def send(self, message):
        self.parser.send_binary(msgpack.packb(message))
        self.flush()

    def flush(self):
        self.transport.writelines(self.parser.data_to_send())


async def load(port, count, seconds):
    loop, dice = asyncio.get_running_loop(), random.Random(1)
    players = [
        (await loop.create_connection(lambda: Player(port), "127.0.0.1", port))[1] for _ in range(count)
    ]
    start, sent = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        while sent < elapsed * count * INPUTS_PER_SECOND:  # Spread evenly, as real players are.
            player, sent = players[sent % count], sent + 1
            if player.parser.close_rcvd or player.transport.is_closing():
                return
            if player.tick:
                axes = [dice.randint(-32767, 32767), dice.randint(-32767, 32767)]
                player.send([messages.INPUT, player.tick + 4, axes, player.tick, 0])
        await asyncio.sleep(0.001)
    print(sum(player.missed for player in players), flush=True)


if __name__ == "__main__":
    uvloop.run(load(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])))
