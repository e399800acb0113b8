"""One tick of a live room, from sealing its record to sending what came of it."""

from collections.abc import Callable

from truetick.compiled import twinned
from truetick.protocol.messages import Close
from truetick.protocol.server.clock import LATE_NS_MIN, RoomClock
from truetick.protocol.server.connections import Connections
from truetick.protocol.server.ending import Ending
from truetick.protocol.server.events import RoomEvent, player_events
from truetick.protocol.server.handshake import Handshake
from truetick.protocol.server.roster import Roster
from truetick.protocol.server.saving import RoomSaving
from truetick.protocol.server.server_commands import ServerCommands, answers
from truetick.protocol.server.snapshots import Snapshots
from truetick.recording.tick_runner import TickRunner
from truetick.simulation.record import SERVER
from truetick.simulation.simulation import Simulation


class Ticks:
    """Runs a room's ticks. The machine says when."""

    __slots__ = (
        "_clock",
        "_connections",
        "_empty_seconds_max",
        "_ending",
        "_events",
        "_handshake",
        "_look",
        "_roster",
        "_runner",
        "_saving",
        "_server_commands",
        "_simulation",
        "_snapshots",
        "used_ns",
    )

    def __init__(
        self,
        simulation: Simulation,
        *,
        roster: Roster,
        connections: Connections,
        handshake: Handshake,
        server_commands: ServerCommands,
        saving: RoomSaving | None,
        clock: RoomClock,
        runner: TickRunner,
        look: Callable[[], None] | None,
        snapshots: Snapshots,
        ending: Ending,
        events: list[RoomEvent],
        empty_seconds_max: float | None,
        now_ns: int,
    ) -> None:
        """With `empty_seconds_max`, the room closes when it has had no player for that long."""
        self.used_ns = now_ns  # When the room last had a player.
        self._simulation = simulation
        self._roster = roster
        self._connections = connections
        self._handshake = handshake
        self._server_commands = server_commands
        self._saving = saving
        self._clock = clock
        self._runner = runner
        self._look = look
        self._snapshots = snapshots
        self._ending = ending
        self._events = events
        self._empty_seconds_max = empty_seconds_max

    @twinned(LATE_NS_MIN=LATE_NS_MIN)
    def run(self, now_ns: int, late_ns: int) -> None:
        if late_ns > LATE_NS_MIN:
            fell_behind = self._clock.note_lateness(late_ns, now_ns)
            if fell_behind:
                self._events.append(fell_behind)
        self.advance(now_ns)
        self.mind_who_is_left(now_ns)

    @twinned()
    def advance(self, now_ns: int) -> None:
        """The steady tick is seal, run and send. Each `if` guards something that most ticks do without."""
        simulation = self._simulation
        state = simulation.state
        roster = self._roster
        tick = state.tick + 1
        saving = self._saving
        may_load = saving is not None and saving.before_tick(now_ns)
        leaves = roster.take_leaves(tick)
        joins: tuple[tuple[int, str], ...] = ()
        if self._connections.joining:
            joins = self._handshake.seat_newcomers(saving.ready_newcomers() if saving else None)
        players_before = state.players
        record = roster.seal(tick, leaves, joins)
        if saving and may_load:
            record = saving.with_loads(record)
        if self._server_commands.waiting and not (saving and saving.would_undo_tick):
            record = self._server_commands.put_into(record)
        snapshot = self._runner.run(record, self._clock.pace.paused, self._look)
        if saving:
            saving.after_tick(record, now_ns)

        for player, number, reason in simulation.refusals:
            if player != SERVER:
                self._connections.refuse_command(
                    roster.seats[player], roster.connected.get(player), number, reason
                )
        if record.commands:
            self._events += answers(record, simulation.refusals)
        if snapshot:
            self._snapshots.send(snapshot)
        if leaves or joins or record.links:
            self._events += player_events(record, players_before)

    def mind_who_is_left(self, now_ns: int) -> None:
        state = self._simulation.state
        if state.kicked:
            self._close_the_kicked()
        if state.ended:
            self._ending.stop(Close.ENDED, "the game has ended")
        elif state.players or self._connections.joining:
            self.used_ns = now_ns
        elif self._empty_seconds_max is not None and now_ns - self.used_ns > self._empty_seconds_max * 1e9:
            self.stop_if_unused()

    def _close_the_kicked(self) -> None:
        for player, reason in self._simulation.state.kicked.items():
            if player in self._roster.connected:
                self._connections.close(self._roster.connected[player], Close.KICKED, f"kicked: {reason}")

    def stop_if_unused(self) -> None:
        """It has no player. Close it, unless it is one that stays open, or somebody is on their way in."""
        if self._empty_seconds_max is not None and not self._connections.unwelcomed:
            self._ending.stop(Close.EMPTY, "the room has closed, because nobody was playing")
