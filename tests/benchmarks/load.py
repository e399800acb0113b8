"""Raw WebSocket players on loopback, for truetick or Colyseus. Each reads everything and sends inputs.

They decode nothing but a snapshot's tick, so that one core can be thousands of them. When all have joined,
and for each line of input, it prints its totals as JSON. It stops when its input closes or its time is up.
"""

import argparse
import asyncio
import json
import random
import resource
import sys
import time
import urllib.request

import msgpack
import uvloop

HELLO, INPUT, SNAPSHOT = 0, 1, 17
COLYSEUS_JOIN, COLYSEUS_DATA, COLYSEUS_PATCH = 10, 13, 15
totals = {"bytes": 0, "snapshots": 0, "missed": 0, "lost": 0}
scratch = memoryview(bytearray(2**20))


class Player(asyncio.BufferedProtocol):
    def __init__(self, path):
        self.path, self.tick = path, 0
        self.is_open, self.head, self.skip = False, b"", 0

    def connection_made(self, transport):
        self.transport = transport
        upgrade = "Host: x\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13"
        transport.write(
            f"GET {self.path} HTTP/1.1\r\n{upgrade}\r\nSec-WebSocket-Key: {'A' * 22}==\r\n\r\n".encode()
        )

    def connection_lost(self, error):
        totals["lost"] += 1

    def get_buffer(self, hint):
        return scratch

    def buffer_updated(self, size):
        totals["bytes"] += size
        data = self.head + scratch[:size] if self.head else scratch[:size]
        at, self.head = self.skip, b""
        if not self.is_open:
            at, self.is_open = bytes(data).index(b"\r\n\r\n") + 4, True
            self.opened()
        while at + 2 <= len(data):
            length, extra = data[at + 1], {126: 2, 127: 8}.get(data[at + 1], 0)
            length = int.from_bytes(data[at + 2 : at + 2 + extra]) if extra else length
            if at + 2 + extra + min(length, 8) > len(data):
                break
            at += 2 + extra
            self.heard(data[at : at + min(length, 8)])
            at += length
        self.head, self.skip = bytes(data[at:]), max(0, at - len(data))

    def send(self, data):
        self.transport.write(bytes((0x82, 0x80 | len(data), 0, 0, 0, 0)) + data)

    def opened(self):
        self.send(msgpack.packb([HELLO, 1, {}]))

    def heard(self, start):
        if start[1] == SNAPSHOT:
            width = {0xCC: 1, 0xCD: 2, 0xCE: 4}.get(start[2], 0)
            before, self.tick = self.tick, int.from_bytes(start[3 : 3 + width]) if width else start[2]
            totals["snapshots"] += 1
            totals["missed"] += bool(before) and self.tick - before > 3

    def steer(self, axes):
        self.send(msgpack.packb([INPUT, self.tick + 4, axes, self.tick, 0]))


class ColyseusPlayer(Player):
    def opened(self):
        pass

    def heard(self, start):
        if start[0] == COLYSEUS_JOIN:
            self.send(bytes([COLYSEUS_JOIN]))
        elif start[0] & 0x1F == COLYSEUS_PATCH:
            self.tick += 1
            totals["snapshots"] += 1

    def steer(self, axes):
        self.send(bytes([COLYSEUS_DATA]) + msgpack.packb("i") + msgpack.packb(axes))


def colyseus_seat(port):
    url = f"http://127.0.0.1:{port}/matchmake/joinOrCreate/game"
    request = urllib.request.Request(url, b"{}", {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        seat = json.load(response)
    return f"/{seat['processId']}/{seat['roomId']}?sessionId={seat['sessionId']}"


async def steer(players, options):
    dice, start, sent = random.Random(1), time.perf_counter(), 0
    axes = [[dice.randint(-32767, 32767) for _ in range(options.axes)] for _ in range(10_007)]
    if options.arena:  # An aim, the gun half of the time, and a beam and a dash about once in two seconds.
        for codes in axes:
            codes += [dice.randrange(65536), *(int(dice.random() < share) for share in (0.5, 0.02, 0.02))]
    while True:
        while (
            sent < (time.perf_counter() - start) * options.count * options.rate
        ):  # Spread evenly, as people are.
            place, sent = sent % options.count, sent + 1
            if place < len(players) and players[place].tick and not players[place].transport.is_closing():
                players[place].steer(axes[sent % len(axes)])
        await asyncio.sleep(0.001)


async def load(options):
    loop, players = asyncio.get_running_loop(), []
    steering = asyncio.create_task(steer(players, options))
    for number in range(options.count):
        path = f"/rooms/r{number % options.rooms}" if options.rooms else "/"
        player = (
            ColyseusPlayer(await asyncio.to_thread(colyseus_seat, options.port))
            if options.colyseus
            else Player(path)
        )
        await loop.create_connection(lambda p=player: p, "127.0.0.1", options.port)
        players.append(player)
    while not all(player.tick for player in players):
        await asyncio.sleep(0.05)
    lines = asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
    print(json.dumps(totals), flush=True)
    async for _ in lines:
        print(json.dumps(totals), flush=True)
    steering.cancel()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("port", "count", "seconds"):
        parser.add_argument(name, type=int)
    for name, default in (("--rate", 30), ("--axes", 2), ("--rooms", 0)):
        parser.add_argument(name, type=int, default=default)
    for name in ("--colyseus", "--arena"):
        parser.add_argument(name, action="store_true")
    arguments = parser.parse_args()
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (min(16_384, hard := resource.getrlimit(resource.RLIMIT_NOFILE)[1]), hard)
    )
    uvloop.run(asyncio.wait_for(load(arguments), arguments.seconds))
