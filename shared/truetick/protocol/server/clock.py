"""When a room's next tick is due, at the pace that its admin has asked for."""

from truetick.protocol.from_server import PaceMessage
from truetick.protocol.server.connections import Connections
from truetick.protocol.server.events import FellBehind
from truetick.protocol.server.pace import Pace
from truetick.protocol.server.peer import Peer
from truetick.recording import format
from truetick.recording.recorder import Recorder
from truetick.simulation.simulation import Simulation
from truetick.timing.schedule import Schedule

LATE_NS_MIN = 4_000_000  # A tick is noted as late past this, and past half its own length.
_PACE_CHECK_NS = 50_000_000  # At an unusual pace, the longest that a request waits.
_PACE_REMINDER_NS = 10**9  # So that clients do not take a pause for a dead server.


class RoomClock:
    """Keeps a room's schedule in line with its pace, and its clients told of both. It reads no real clock."""

    __slots__ = (
        "_connections",
        "_recorder",
        "_reminded_ns",
        "_simulation",
        "pace",
        "schedule",
    )

    def __init__(
        self,
        simulation: Simulation,
        connections: Connections,
        recorder: Recorder | None,
        pace: Pace,
        now_ns: int,
    ) -> None:
        self.schedule = Schedule(simulation.setup.tick_rate, now_ns, simulation.tick)
        self.pace = pace
        self._simulation = simulation
        self._connections = connections
        self._recorder = recorder
        self._reminded_ns = now_ns

    def next_tick_ns(self) -> int:
        return self.schedule.due_ns(self._simulation.state.tick + 1)

    def next_check_ns(self, now_ns: int) -> int:
        """When to wake next. At an unusual pace that is soon, even with no tick due, to act on requests."""
        if self.pace.is_usual:
            return self.next_tick_ns()
        if self.pace.may_tick:
            return min(self.next_tick_ns(), now_ns + _PACE_CHECK_NS)
        return now_ns + _PACE_CHECK_NS

    def note_lateness(self, late_ns: int, now_ns: int) -> FellBehind | None:
        """Record that the next tick is late. If it is too late to catch up from, give the time up."""
        if late_ns <= self.schedule.tick_ns // 2:
            return None
        tick = self._simulation.tick + 1
        self._note(tick, format.LATE, late_ns // 1000)
        given_up = self.schedule.give_up_excess(tick, now_ns)
        if not given_up:
            return None
        self._note(tick, format.GAVE_UP, given_up)
        return FellBehind(tick, late_ns, given_up, self.schedule.slip)

    def change_pace(self, now_ns: int) -> None:
        """Count time from now at the pace that was asked for, and tell every client."""
        pace = self.pace
        tick = self._simulation.tick
        if pace.steps_left:
            self.schedule.restart(tick + 1, now_ns, pace.speed)  # The first step is due at once.
        else:
            self.schedule.restart(tick, now_ns, pace.speed)
        percent = 0 if pace.paused else round(pace.speed * 100)
        self._note(tick, format.SPEED, percent)
        for peer in self._connections.peers.values():
            self.tell_pace(peer)
            peer.input_tick = 0  # How early it came was measured against the old schedule.
        self._reminded_ns = now_ns
        pace.settle()

    def remind_of_pace(self, now_ns: int) -> None:
        if now_ns - self._reminded_ns >= _PACE_REMINDER_NS:
            self._reminded_ns = now_ns
            for peer in self._connections.peers.values():
                if not peer.congested:
                    self.tell_pace(peer)

    def tell_unusual_pace(self, peer: Peer) -> None:
        """For a peer that has just been welcomed, and would otherwise assume the usual one."""
        if not self.pace.is_usual:
            self.tell_pace(peer)

    def tell_pace(self, peer: Peer) -> None:
        # To a spectator lockstep is like a pause: ticks come when they come, and each is drawn as it is.
        stands_still = self.pace.paused or not self.pace.has_clock
        message = PaceMessage(self._simulation.tick, self.schedule.slip, self.pace.speed, stands_still)
        self._connections.send(peer, message.encode())

    def _note(self, tick: int, what: str, value: int) -> None:
        if self._recorder:
            self._recorder.note(tick, what, value)
