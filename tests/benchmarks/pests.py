"""Clients that behave badly, against a server on loopback: python pests.py PORT SECONDS."""

import asyncio
import os
import sys
from contextlib import suppress

import msgpack
import uvloop
from websockets.frames import Frame, Opcode

UPGRADE = (
    b"GET / HTTP/1.1\r\nHost: x\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n"
)


def masked(message):
    return Frame(Opcode.BINARY, msgpack.packb(message)).serialize(mask=True)


FLOOD = masked([1, 1, [0, 0], 0, 0]) * 4000


async def join(reader, writer):
    writer.write(UPGRADE)
    await reader.readuntil(b"\r\n\r\n")
    writer.write(masked([0, 1, {}]))
    await reader.read(100)


async def flood(reader, writer):
    await join(reader, writer)
    while True:
        writer.write(FLOOD)
        await writer.drain()
        await asyncio.sleep(0.01)


async def garbage(reader, writer):
    await join(reader, writer)
    writer.write(os.urandom(60_000))
    await reader.read()


async def deaf(reader, writer):
    await join(reader, writer)
    writer.transport.pause_reading()
    await asyncio.sleep(60)


async def dawdle(reader, writer):
    for byte in UPGRADE:
        writer.write(bytes([byte]))
        await writer.drain()
        await asyncio.sleep(0.2)


async def again(behave, port):
    while True:
        with suppress(OSError, EOFError, RuntimeError):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            try:
                await behave(reader, writer)
            finally:
                writer.transport.abort()
        await asyncio.sleep(0.02)


async def main(port, seconds):
    crowd = [flood] * 4 + [garbage] * 2 + [deaf] * 20 + [dawdle] * 100 + [join] * 4
    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(*(again(behave, port) for behave in crowd)), seconds)


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1]), float(sys.argv[2])))
