"""Redis fails over behind one address."""

import asyncio
import subprocess
from contextlib import ExitStack, suppress

import pytest
from redis import Redis

from truetick_server.placement.directory import Node
from truetick_server.placement.leases import Leases, Unreachable

from tests.processes import free_port, listening, started, wait_until
from tests.test_commands import posix


@pytest.fixture
def two_redises(needs, tmp_path):
    needs("redis-server")
    ports = [free_port(), free_port()]
    with ExitStack() as stack:
        for port in ports:
            command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
            stack.enter_context(started(command, cwd=tmp_path, stdout=subprocess.DEVNULL))
        wait_until(lambda: all(map(listening, ports)))
        yield ports


async def copy(reader, writer):
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
    writer.close()


@posix
async def test_a_node_leaves_a_redis_that_has_become_a_replica(two_redises):
    old, new = two_redises
    primary = old

    async def forward(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", primary)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async with await asyncio.start_server(forward, "127.0.0.1", 0) as address:
        leases = Leases(f"redis://127.0.0.1:{address.sockets[0].getsockname()[1]}", "pong", "a")
        await leases.beat(Node(), {})
        primary = new
        with Redis("127.0.0.1", old) as demoted:
            demoted.replicaof("127.0.0.1", new)
        with pytest.raises(Unreachable, match="read only"):
            await leases.beat(Node(), {})
        nodes, _ = await leases.beat(Node(), {})
        await leases.leave()
    assert [node.name for node in nodes] == ["a"]
