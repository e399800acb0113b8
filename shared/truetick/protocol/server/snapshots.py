"""Hands a room's snapshots to its broadcast, in turn or out of turn."""

from collections.abc import Callable

from truetick.packing import pack, unpack
from truetick.protocol.server.broadcast import Broadcast
from truetick.protocol.server.clock import RoomClock
from truetick.recording.tick_runner import TakenSnapshot, TickRunner
from truetick.simulation.simulation import Simulation


class Snapshots:
    """Sends them. With `reloads` it also keeps the world of the last one, to go back to after a crash."""

    __slots__ = (
        "_broadcast",
        "_clock",
        "_footprint",
        "_lap",
        "_last_sent_world",
        "_reloads",
        "_runner",
        "_simulation",
    )

    def __init__(
        self,
        simulation: Simulation,
        runner: TickRunner,
        broadcast: Broadcast,
        clock: RoomClock,
        lap: Callable[[str], None],
        *,
        reloads: bool,
    ) -> None:
        self._simulation = simulation
        self._runner = runner
        self._broadcast = broadcast
        self._clock = clock
        self._lap = lap
        self._reloads = reloads
        self._last_sent_world = b""
        self._footprint: object = None  # The compiled module notes here what memory a snapshot uses.

    def send(self, snapshot: TakenSnapshot) -> None:
        self._broadcast.send(snapshot, self._clock.schedule.slip)
        self._lap("encoding")
        if self._reloads:
            self._last_sent_world = pack(self._simulation.save())

    def send_the_present(self) -> None:
        """Send a snapshot out of turn. If the last one shows the world as it stands, offer that again."""
        if self._runner.is_ahead_of_snapshot:
            self.send(self._runner.take_snapshot())
        else:
            self._broadcast.catch_up(self._clock.schedule.slip)

    @property
    def can_go_back(self) -> bool:
        """Whether it has kept the last snapshot's world, and a tick has begun since."""
        return self._reloads and self._runner.is_ahead_of_snapshot

    def last_sent_world(self) -> Simulation:
        simulation = self._simulation
        return Simulation.restore(simulation.rules, simulation.setup, unpack(self._last_sent_world))
