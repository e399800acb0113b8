"""What a room does with every message from a client but the hello, which is for `handshake.py`."""

from truetick.errors import Malformed, ProtocolError
from truetick.prediction.timeline import EXTRAPOLATION_SECONDS_MAX
from truetick.protocol.from_client import (
    COMMAND_SHAPE,
    NEVER_SENT,
    BookmarkMessage,
    CommandMessage,
    InputMessage,
    SeenMessage,
)
from truetick.protocol.server.connections import Connections
from truetick.protocol.server.events import Bookmarked, RoomEvent
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.peer import Peer
from truetick.protocol.server.roster import NEXT_TICK, Roster
from truetick.recording import format
from truetick.recording.recorder import Recorder
from truetick.simulation.simulation import Simulation
from truetick.text import brief, printable
from truetick.timing.schedule import Schedule
from truetick.world.rewind import DELAY_STEPS_PER_TICK

BOOKMARKS_WAITING_MAX = 64  # For the shell to take as events. Over: they are only recorded.
_EARLY_NS_MIN = -(2**62)  # However late an input claims to be, the figure must still fit a message.


class Inbox:
    """Checks messages, queues inputs and commands for a tick, and notes bookmarks. `RoomMachine` calls it.

    Nothing here touches the world, and a client is believed only as far as it could be right.

    Each method raises ProtocolError for what no honest client would send.
    """

    __slots__ = (
        "_buffer_ticks",
        "_check_codes",
        "_code_ranges",
        "_command_types",
        "_connections",
        "_due",
        "_events",
        "_extrapolation_ticks",
        "_lead_ticks_max",
        "_limits",
        "_recorder",
        "_rewinds",
        "_schedule",
        "_state",
    )

    def __init__(
        self,
        simulation: Simulation,
        roster: Roster,
        connections: Connections,
        schedule: Schedule,
        limits: Limits,
        recorder: Recorder | None,
        events: list[RoomEvent],
    ) -> None:
        """`events` is the machine's list of what the shell has yet to take. Bookmarks are added to it."""
        setup = simulation.setup
        self._lead_ticks_max = setup.ticks(limits.input_lead_seconds_max)
        self._state = simulation.state
        self._command_types = simulation.schema.for_clients.commands
        self._check_codes = simulation.schema.input._check_codes
        self._code_ranges = simulation.schema.input._ranges
        self._rewinds = bool(simulation.rewind.kinds)
        self._due = roster.due
        self._connections = connections
        self._schedule = schedule
        self._limits = limits
        self._recorder = recorder
        self._events = events
        self._buffer_ticks = setup.ticks(limits.view_buffer_seconds_max + 1 / setup.snapshot_rate)
        self._extrapolation_ticks = setup.ticks(EXTRAPOLATION_SECONDS_MAX)

    def on_seen(self, peer: Peer, message: SeenMessage, now_ns: int) -> None:
        if not 0 <= message.tick <= peer.sent_tick:
            raise ProtocolError(NEVER_SENT)
        peer.seen_tick = message.tick
        if peer.flow:  # A client repeats its report for as long as the bytes of a long message are arriving.
            peer.flow.alive_tick = self._state.tick

    def on_input(self, peer: Peer, message: InputMessage, now_ns: int) -> None:
        assert peer.inputs is not None
        assert peer.player is not None
        try:
            self._check_codes(message.codes)
        except Malformed as error:
            raise ProtocolError(str(error)) from None
        if not 0 <= message.seen <= peer.sent_tick:
            raise ProtocolError(NEVER_SENT)
        peer.seen_tick = message.seen

        # A late input applies on the next tick, and one from too far ahead as far ahead as is allowed.
        wanted_tick = message.tick
        present_tick = self._state.tick
        if wanted_tick <= present_tick:
            tick = present_tick + 1
        elif wanted_tick <= present_tick + self._lead_ticks_max:
            tick = wanted_tick
        else:
            tick = present_tick + self._lead_ticks_max

        seen_steps = wanted_tick * DELAY_STEPS_PER_TICK - message.delay_steps
        if self._rewinds:
            seen_steps = self._nearest_credible(peer, seen_steps)
        peer.inputs.add(tick, message.codes, seen_steps)
        self._due[tick].add(peer.player)

        # The next snapshot tells the client how close it came to being late, and it sets its lead by that.
        if wanted_tick <= tick:
            early_ns = self._schedule.due_ns(wanted_tick) - now_ns
            if not peer.input_tick or early_ns < peer.early_ns:
                peer.input_tick = wanted_tick
                peer.early_ns = early_ns if early_ns > _EARLY_NS_MIN else _EARLY_NS_MIN

    def _nearest_credible(self, peer: Peer, seen_steps: int) -> int:
        """The moment that a client says it was looking at, moved to the nearest that it could have been.

        Otherwise a cheat could shoot at wherever a target once stood.
        """
        earliest_tick = (peer.seen_tick or 0) - self._buffer_ticks
        latest_tick = peer.sent_tick + self._extrapolation_ticks
        return min(max(seen_steps, earliest_tick * DELAY_STEPS_PER_TICK), latest_tick * DELAY_STEPS_PER_TICK)

    def on_command(self, peer: Peer, message: CommandMessage, now_ns: int) -> None:
        seat = peer.seat
        assert seat is not None
        assert peer.player is not None
        if message.number != seat.command_number + 1:
            raise ProtocolError(COMMAND_SHAPE)
        index = message.type_index
        if type(index) is not int or not 0 <= index < len(self._command_types):
            raise ProtocolError(f"the game has no command of type {brief(index)}")
        command_type = self._command_types[index]
        try:
            command = command_type._from_plain(message.values)
        except Malformed as error:
            raise ProtocolError(f"bad {command_type.__name__}: {printable(str(error))}") from None
        seat.command_number = message.number
        if len(seat.commands) >= self._limits.commands_queued_max:
            self._connections.refuse_command(seat, peer, message.number, "too many commands at once")
        else:
            # The values go back to their plain form, so that the tick gets just what a replay will.
            seat.commands.append((message.number, index, command._to_plain()))
            self._due[NEXT_TICK].add(peer.player)

    def on_bookmark(self, peer: Peer, message: BookmarkMessage, now_ns: int) -> None:
        """Mark a tick in the recording, and tell the shell. One too soon after the last is ignored."""
        wait_ns = self._limits.bookmark_seconds_min * 1e9
        if peer.bookmarked_ns is not None and now_ns - peer.bookmarked_ns < wait_ns:
            return
        peer.bookmarked_ns = now_ns
        earliest_tick = max(peer.sent_tick - self._lead_ticks_max, 0)
        tick = min(max(message.tick, earliest_tick), self._state.tick)
        if len(self._events) < BOOKMARKS_WAITING_MAX:
            self._events.append(Bookmarked(tick, peer.player))
        if self._recorder:
            self._recorder.note(tick, format.BOOKMARK, peer.player or 0)
