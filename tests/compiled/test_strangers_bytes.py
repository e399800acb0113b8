"""Every cut and changed byte of an input, a step or a table, as the twins and the plain code read it."""

from unittest import mock

import msgpack
import numpy as np
import pytest

from truetick import compiled
from truetick.codec import exact
from truetick.errors import Malformed
from truetick.games.pong import Paddle
from truetick.packing import unpack
from truetick.protocol.server.connections import Connections
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.machine import RoomMachine
from truetick.testing import Rig
from truetick_server.transport.websocket import ServerWebSocket

from tests.agents.stepped import Stepped

pytestmark = pytest.mark.skipif(not compiled.IS_COMPILED, reason=f"ticks run in {compiled.IN_USE}")


def variants(data, places):
    yield from (data[:length] for length in range(len(data) + 1))
    for place in places:
        for byte in range(256):
            yield data[:place] + bytes([byte]) + data[place + 1 :]
            yield data[:place] + bytes([byte])


def heard_by_a_room(receive):
    rig = Rig("swarm", settings={"bodies": 1})
    rig.join()
    rig.run(0.5)
    room, heard = rig._server.room, []
    ((handle, peer),) = room._peers.items()
    message = msgpack.packb([1, 70_000, [-32767, 200], 9, 0])
    with mock.patch.object(Connections, "close", lambda *arguments: heard.append(arguments[2:])):
        for data in variants(message, range(len(message))):
            receive(room, handle, data, 0)
            heard.append((data, peer.inputs._waiting[-1:], peer.seen_tick, peer.input_tick, peer.early_ns))
    return heard


def heard_in_lockstep(receive):
    table = Stepped("swarm", 2, settings={"bodies": 1})
    line, heard = table.join().line, []
    peer, agent = table.room._peers[line], table.room._lockstep.agents._agents[1]
    agent.stepped_tick = 9
    message = msgpack.packb([6, 70_000, [-32767, 200]])
    with mock.patch.object(Connections, "close", lambda *arguments: heard.append(arguments[2:])):
        for data in variants(message, range(len(message))):
            table.room._lockstep.agents._forget_step(agent)
            receive(table.room, line, data, 1)
            heard.append((data, peer.inputs._waiting[-1:], agent.has_stepped, table.room.timer_ns))
    return heard


def heard_by_an_agent(updated_rows):
    heard = []
    old = {"id": np.array([1, 2]), "owner": np.zeros(2, np.int64), "x": np.zeros(2), "y": np.zeros(2)}
    message = msgpack.packb([None, None, np.array([1e308, -5e-324]).tobytes(), None])
    for data in variants(message, range(len(message))):
        try:
            heard.append(updated_rows(Paddle._columns, old, unpack(data), {})["x"].tobytes())
        except Malformed as error:
            heard.append(str(error))
    return heard


def heard_by_a_socket(data_received):
    heard = []

    class Others:
        wake_ns = 2**62

        def receive(self, _, message, now_ns):
            heard.append(message)

        def after_read(self, _, size_bytes):
            heard.append(size_bytes)

    socket = ServerWebSocket(Others(), Others(), int, Limits())
    socket._unparsed_bytes = 0
    socket.start_receiving(Others())
    with mock.patch.object(ServerWebSocket, "_parse", lambda _, data, now_ns: heard.append(("parser", data))):
        for length in (0, 1, 7, 125):
            for data in variants(bytes([0x82, 0x80 + length, *range(1, 5 + length)]), range(3)):
                socket._paid_until_ns = 0
                data_received(socket, data)
    return heard


@pytest.mark.parametrize(
    ("hear", "twin"),
    [
        (heard_by_a_room, RoomMachine.receive),
        (heard_in_lockstep, RoomMachine.receive),
        (heard_by_an_agent, exact._updated_rows),
        (heard_by_a_socket, ServerWebSocket.data_received),
    ],
)
def test_both_make_the_same_of_it(hear, twin):
    heard = hear(twin)
    assert len(set(map(repr, heard))) > 1000
    assert heard == hear(twin.__wrapped__)
