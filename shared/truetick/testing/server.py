"""The server's side of a rig: one room's machine on a virtual clock, and the connections that lead to it."""

import math

from truetick.errors import TruetickError
from truetick.protocol.network import Network, Pipe
from truetick.protocol.server.admission import Admission
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.machine import RoomMachine

_KERNEL_BUFFER_BYTES = 2**20  # In flight before the server can tell that a client is not reading.


class Wire:
    """One connection: a pipe each way. It is also the handle by which the room knows the peer."""

    def __init__(self, network: Network, seed: int) -> None:
        self.up = Pipe(network, 2 * seed, seed)
        self.down = Pipe(network, 2 * seed + 1, seed)
        self.is_cut = False  # What the server sends now goes nowhere.
        self.is_congested = False


class RigServer:
    """Drives a room's machine as a real server does, and keeps the time that the whole rig goes by."""

    def __init__(self, room: RoomMachine, limits: Limits) -> None:
        self.room = room
        self.limits = limits
        self.now_ns = 0
        self.frozen_until_ns = 0

    def after(self, seconds: float) -> int:
        """The time that many seconds from now."""
        if not 0 <= seconds < math.inf:
            raise TruetickError(f"a time must be finite and not negative, not {seconds}")
        return self.now_ns + round(seconds * 1e9)

    def accept(self, network: Network, seed: int, admission: Admission) -> Wire:
        wire = Wire(network, seed)
        self.room.connect(wire, admission)
        return wire

    def send(self) -> None:
        """Put all that the room has to say on the wires."""
        for wire, shared, own, _ in self.room.outgoing():
            if not wire.is_cut:
                wire.down.put(shared + own, self.now_ns)
                self.check_congestion(wire)

    def check_congestion(self, wire: Wire) -> None:
        """As asyncio has it, a wire is congested from above the limit until it is down to a quarter of it."""
        buffered_bytes = wire.down.size_bytes - _KERNEL_BUFFER_BYTES
        if buffered_bytes > 0:
            arrived_bytes, _ = wire.down.part_arrived(self.now_ns)
            buffered_bytes -= arrived_bytes
        bytes_max = self.limits.send_buffer_bytes_max
        if wire.is_congested:
            bytes_max //= 4
        wire.is_congested = buffered_bytes > bytes_max
        self.room.set_congested(wire, wire.is_congested)
