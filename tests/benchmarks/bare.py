"""swarm with no engine, as a yardstick for the machine.

It steps the bodies, hashes them, sends one delta to all, and parses inputs with websockets' Sans-I/O layer.
It checks nothing, records nothing and sends nothing for one player alone.
"""

import asyncio
import json
import sys
import time

import msgpack
import numpy as np
import uvloop
import xxhash
import zstandard
from websockets.frames import Frame, Opcode
from websockets.server import ServerProtocol

from truetick.codec.planes import pack_planes
from truetick.protocol.messages import SNAPSHOT
from truetick.timing.waiting import TimerFd

SPIN_NS = 300_000
inputs = {}


class Player(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.parser = transport, ServerProtocol()

    def data_received(self, data):
        self.parser.receive_data(data)
        for event in self.parser.events_received():
            if isinstance(event, Frame):
                inputs[self.transport] = msgpack.unpackb(event.data)
            else:
                self.parser.send_response(self.parser.accept(event))
                self.transport.writelines(self.parser.data_to_send())


async def main(bodies, seconds):
    loop, timer, woken = asyncio.get_running_loop(), TimerFd(), asyncio.Event()
    listener = await loop.create_server(Player, "127.0.0.1", 0)
    print(listener.sockets[0].getsockname()[1], flush=True)
    loop.add_reader(timer.fd, woken.set)
    dice, squeezer = np.random.default_rng(1), zstandard.ZstdCompressor(level=1)
    place, speed = dice.uniform(0, 2048, (2, bodies)), dice.uniform(-200, 200, (2, bodies))
    last = slope = np.zeros((2, bodies), np.int64)
    start_ns, warm_up, late_ns = time.perf_counter_ns(), 240, []
    for tick in range(1, warm_up + seconds * 60):
        due_ns = start_ns + tick * 10**9 // 60
        timer.arm(due_ns - SPIN_NS - time.perf_counter_ns())
        woken.clear()
        await woken.wait()
        while (now_ns := time.perf_counter_ns()) < due_ns:
            pass
        late_ns.append(now_ns - due_ns)
        if tick == warm_up:
            cpu = time.process_time()
        speed += dice.uniform(-10, 10, speed.shape)
        speed.clip(-200, 200, out=speed)
        place += speed / 60
        speed[(place < 0) | (place > 2048)] *= -1
        place.clip(0, 2048, out=place)
        xxhash.xxh3_64_digest(place), xxhash.xxh3_64_digest(speed)
        if tick % 3 == 0:
            codes = np.rint(place * 32).astype(np.int64)
            section = squeezer.compress(pack_planes(codes - last - slope))
            last, slope = codes, codes - last
            frame = Frame(Opcode.BINARY, msgpack.packb([SNAPSHOT, tick, section])).serialize(mask=False)
            for transport in inputs:
                transport.write(frame)
    median, p99 = np.percentile(np.abs(np.diff(late_ns[warm_up:])), [50, 99]) / 1000
    print(json.dumps([len(inputs), 100 * (time.process_time() - cpu) / seconds, median, p99]))


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1]), int(sys.argv[2])))
