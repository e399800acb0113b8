"""The server's end of the protocol, for one room. A shell needs nothing of it but `RoomMachine`."""

from collections.abc import Callable, Hashable, Iterator, Sequence, Sized
from typing import Any, TypeAlias

from truetick.compiled import twinned
from truetick.errors import GameCrash, ProtocolError, TruetickError
from truetick.protocol import messages
from truetick.protocol.from_client import DECODERS, HelloMessage, StepMessage, unpack_message
from truetick.protocol.from_server import PlacesMessage, ReloadMessage
from truetick.protocol.messages import Close, WrongVersion
from truetick.protocol.server.accounts import Account
from truetick.protocol.server.admission import Admission, Inherited
from truetick.protocol.server.agents import Agents
from truetick.protocol.server.broadcast import Broadcast
from truetick.protocol.server.clock import RoomClock
from truetick.protocol.server.connections import Connections
from truetick.protocol.server.ending import Ending
from truetick.protocol.server.events import Overran, RoomEvent
from truetick.protocol.server.gallery import Gallery
from truetick.protocol.server.handshake import Handshake
from truetick.protocol.server.inbox import Inbox
from truetick.protocol.server.laggards import Laggards
from truetick.protocol.server.ledger import Ledger
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.lockstep import Lockstep, roster_limits
from truetick.protocol.server.owners import Owners, ShortMarks
from truetick.protocol.server.pace import Pace
from truetick.protocol.server.peer import Peer, PeerState
from truetick.protocol.server.requests import RoomRequest, Stop, StopForReload, TellPlaces
from truetick.protocol.server.roster import Roster
from truetick.protocol.server.saving import RoomSaving
from truetick.protocol.server.server_commands import ServerCommands
from truetick.protocol.server.snapshots import Snapshots
from truetick.protocol.server.status import RoomStatus
from truetick.protocol.server.ticks import Ticks
from truetick.protocol.server.tokens import Tokens
from truetick.protocol.server.unusual_pace import UnusualPace
from truetick.protocol.server.uploads import Quota, Uploads
from truetick.recording.recorder import Recorder
from truetick.recording.tick_runner import TickRunner, ignore_lap
from truetick.simulation.simulation import Simulation
from truetick.world.message import Command

# One message, for a single write: the shell's handle of the peer; the bytes that others share; the bytes
# that follow them, for this peer alone; and the code and reason with which to hang up afterwards, if any.
Outgoing: TypeAlias = tuple[Any, bytes, bytes, tuple[Close, str] | None]

_COST_SMOOTHING_TICKS = 16


class RoomMachine:
    """One running game and its connections, as a state machine: time and bytes in, bytes and events out.

    A shell drives it. It passes on what its sockets say, and calls `handle_timer` at `timer_ns`. After any
    call it sends what `outgoing` gives, and after the timer it takes the `events`. A `peer` is whatever
    hashable object the shell has for a connection.

    Messages only queue things, and the world changes only in a tick, from a record. A client's mistake closes
    that client. The game's stops the room. A bug in the engine is raised.
    """

    __slots__ = (
        "__weakref__",
        "_broadcast",
        "_clock",
        "_connections",
        "_ending",
        "_events",
        "_handlers",
        "_handshake",
        "_inbox",
        "_lockstep",
        "_message_bytes_max",
        "_owners",
        "_peers",
        "_roster",
        "_runner",
        "_saving",
        "_server_commands",
        "_simulation",
        "_snapshots",
        "_ticks",
        "_unusual_pace",
        "timer_ns",
        "unsent",
        "untaken",
    )

    def __init__(
        self,
        simulation: Simulation,
        now_ns: int,
        *,
        recorder: Recorder | None = None,
        limits: Limits | None = None,
        tokens: Tokens | None = None,
        owners: Owners | None = None,
        lap: Callable[[str], None] = ignore_lap,
        inherited: Inherited = Inherited.AWAY,
        reloads: bool = False,
        closes_when_empty: bool = False,
        probation_end_tick: int = 0,
        ledger: Ledger | None = None,
        frames_quota: Quota | None = None,
        lockstep: int | None = None,
    ) -> None:
        """`owners` knows whose the seats are that the world has already.

        With `reloads`, other rules may take this room over, and so a crash keeps its connections.
        A crash up to `probation_end_tick` parks the room. `lap` is told the name of each stage of a
        tick as it ends, so that the shell, which has a clock, can time them.

        Without a `ledger` nothing is saved, and every player starts from defaults. `frames_quota` is
        the one that all of a server's rooms share, for the frames that come with bookmarks.

        With `lockstep` the room has no clock. Once that many players are in, their steps make its ticks.
        """
        limits = limits or Limits()
        owners = owners or Owners()
        hides = simulation.rules.game._hides()
        self._simulation = simulation
        self._message_bytes_max = limits.message_bytes_max
        self._owners = owners
        if recorder:
            recorder.owners = owners.marks
        self._events: list[RoomEvent] = []  # Its parts add to it too, so it is never replaced.

        self._roster = Roster(simulation, roster_limits(limits) if lockstep else limits, inherited)
        self._server_commands = ServerCommands(simulation.schema, limits)
        self._connections = Connections(self._roster)
        self._peers = self._connections.peers
        self._clock = RoomClock(simulation, self._connections, recorder, Pace(has_clock=not lockstep), now_ns)
        self._runner = TickRunner(
            simulation, recorder, interest_sets=hides, looks_every_tick=bool(lockstep), lap=lap
        )
        encoder = self._runner.encoder
        gallery = Gallery(self._connections, encoder, simulation.setup, limits) if lockstep else None
        laggards = gallery or Laggards(self._connections.watching, encoder, simulation.setup, limits)
        self._broadcast = Broadcast(simulation, self._connections, encoder, laggards, limits)
        self._snapshots = Snapshots(
            simulation, self._runner, self._broadcast, self._clock, lap, reloads=reloads
        )
        self._inbox = Inbox(
            simulation, self._roster, self._connections, self._clock.schedule, limits, recorder, self._events
        )
        uploads = Uploads(limits, recorder, frames_quota, self._events)
        self._handshake = Handshake(
            simulation,
            self._roster,
            self._connections,
            limits,
            tokens or Tokens(),
            owners=owners,
            recorder=recorder,
            reloads=reloads,
            frames_terms=uploads.terms,
            lockstep=bool(lockstep),
            after_welcome=self._after_welcome,
        )
        self._saving: RoomSaving | None = None
        if ledger is not None:
            remind = self._clock.tell_pace
            self._saving = RoomSaving(simulation, self._roster, self._connections, ledger, limits, remind)
        self._ending = Ending(
            simulation,
            self._connections,
            self._snapshots,
            self._saving,
            recorder,
            self._events,
            probation_end_tick,
        )
        self._ticks = Ticks(
            simulation,
            roster=self._roster,
            connections=self._connections,
            handshake=self._handshake,
            server_commands=self._server_commands,
            saving=self._saving,
            clock=self._clock,
            runner=self._runner,
            look=self._broadcast.look if hides else None,
            snapshots=self._snapshots,
            ending=self._ending,
            events=self._events,
            empty_seconds_max=limits.room_empty_seconds_max if closes_when_empty else None,
            now_ns=now_ns,
        )
        self._unusual_pace = UnusualPace(
            self._clock, self._handshake, self._broadcast, self._snapshots, self._saving, self._ticks
        )
        self._lockstep: Lockstep | None = None
        if lockstep and gallery:
            self._lockstep = Lockstep(
                Agents(
                    simulation,
                    self._roster,
                    self._connections,
                    self._broadcast.seen_by,
                    limits,
                    self._events,
                    lockstep,
                    now_ns,
                ),
                gallery,
                roster=self._roster,
                connections=self._connections,
                handshake=self._handshake,
                saving=self._saving,
                clock=self._clock,
                snapshots=self._snapshots,
                ticks=self._ticks,
                snapshot_rate=simulation.setup.snapshot_rate,
            )
        # What handles each message, by its number.
        self._handlers: dict[int, Callable[[Peer, Any, int], None]] = {
            messages.HELLO: self._on_hello,
            messages.INPUT: self._inbox.on_input,
            messages.COMMAND: self._inbox.on_command,
            messages.SEEN: self._inbox.on_seen,
            messages.BOOKMARK: self._inbox.on_bookmark,
            messages.FRAMES: uploads.on_piece,
            messages.STEP: self._on_step,
        }
        # Empty unless `outgoing` has something. It is not a method, since a shell looks after every read.
        self.unsent: Sized = self._connections.outbox
        self.untaken: Sized = self._events  # Likewise for `events`.
        self.timer_ns = self._clock.next_tick_ns()  # When the shell should next call `handle_timer`.
        self._snapshots.send(self._runner.take_snapshot())

    # Connections

    def connect(self, peer: Hashable, admission: Admission) -> None:
        """A connection has opened."""
        state = PeerState.SILENT_SPECTATOR if admission.spectator else PeerState.NEW
        self._add_peer(Peer(peer, admission, state))

    def _add_peer(self, peer: Peer) -> None:
        self._peers[peer.handle] = peer
        if self._ending.reason is not None:
            self._connections.close(peer, Close.SHUTDOWN, self._ending.reason)
        elif peer.admission.spectator:
            self._handshake.admit_spectator(peer)

    def is_connected(self, peer: Hashable) -> bool:
        """False once the room has closed it, or has been told that it is lost."""
        return peer in self._peers

    @twinned(INPUT=messages.INPUT, STEP=messages.STEP, PLAYING=PeerState.PLAYING, STEPPING=PeerState.STEPPING)
    def receive(self, peer: Hashable, data: bytes, now_ns: int) -> None:
        """One whole message has arrived."""
        sender = self._peers.get(peer)
        if sender is None:
            return
        try:
            items = unpack_message(data, self._message_bytes_max)
            number = items[0]
            if number in sender.rules.may_send:
                self._handlers[number](sender, DECODERS[number](items), now_ns)
            elif not sender.rules.ignores_others:
                raise ProtocolError(f"{sender.rules.called} cannot send this message, number {number}")
        except ProtocolError as error:
            self._connections.close(sender, Close.BAD_MESSAGE, str(error))
        except WrongVersion as error:
            self._connections.close(sender, Close.WRONG_VERSION, str(error))

    def _on_hello(self, peer: Peer, hello: HelloMessage, now_ns: int) -> None:
        self._handshake.on_hello(peer, hello)
        if self._saving:
            self._saving.mind_newcomers(now_ns)
        if self._lockstep:
            self.timer_ns = now_ns

    def _after_welcome(self, peer: Peer, returning: bool) -> None:
        self._clock.tell_unusual_pace(peer)
        if self._lockstep and peer.player:
            self._lockstep.agents.on_welcome(peer, returning=returning)

    def _on_step(self, peer: Peer, step: StepMessage, now_ns: int) -> None:
        assert self._lockstep is not None
        if self._lockstep.agents.on_step(peer, step):
            self.timer_ns = now_ns

    def take_earned_messages(self, peer: Hashable) -> int:
        """How many its steps in lockstep have allowed it since the last call, on top of the limit on rate."""
        found = self._peers.get(peer)
        if found is None:
            return 0
        earned = found.earned_messages
        found.earned_messages = 0
        return earned

    def reject(self, peer: Hashable, reason: str, code: Close = Close.BAD_MESSAGE) -> None:
        """Close a connection that has broken the transport's own rules, such as its limit on rate."""
        if self.is_connected(peer):
            self._connections.close(self._peers[peer], code, reason)

    def require_hello(self, peer: Hashable) -> None:
        """The time for the handshake is up. Close the connection if it owes a hello."""
        if self.is_connected(peer) and self._peers[peer].state is PeerState.NEW:
            self.reject(peer, "the client never said hello")

    def is_silent_spectator(self, peer: Hashable) -> bool:
        """Whether it watches without reporting what it has seen. Only the shell can tell if it reads."""
        found = self._peers.get(peer)
        return found is not None and found.admission.spectator and found.seen_tick is None

    def set_congested(self, peer: Hashable, congested: bool) -> None:
        """Its send buffer has gone over the limit, or back under it. While over, it skips snapshots."""
        if self.is_connected(peer):
            self._peers[peer].congested = congested

    def lost(self, peer: Hashable, *, keep_seat: bool) -> None:
        """The connection is gone. Keep the seat unless the player meant to leave."""
        if self.is_connected(peer):
            self._connections.remove(self._peers[peer], keep_seat=keep_seat)
            if self._lockstep:
                self.timer_ns = self._lockstep.last_beat_ns  # So it is due, as the rest may be waiting.

    # What comes out

    def outgoing(self) -> Iterator[Outgoing]:
        """What to send, in order. The shell may stop whenever it likes, and the rest will keep."""
        outbox = self._connections.outbox
        while outbox:
            peer, shared, own, close = outbox.popleft()
            peer.queued -= 1
            if not isinstance(shared, bytes):
                shared = shared()
            yield peer.handle, shared, own, close

    def events(self) -> Sequence[RoomEvent]:
        """Take what has happened since the last call."""
        if not self._events:
            return ()
        events = self._events.copy()
        self._events.clear()
        return events

    def seat_networks(self) -> list[tuple[str, ...]]:
        """`Admission.networks` for each seat, connected or held, and for each that is about to be taken."""
        networks = [seat.networks for seat in self._roster.seats.values()]
        if self._connections.unwelcomed:
            for peer in self._peers.values():
                is_admitted = peer in self._connections.watching or peer in self._connections.stepping
                if not (is_admitted or peer.admission.no_new_seat):
                    networks.append(peer.admission.networks)
        return networks

    def has_seat_for(self, admission: Admission) -> bool:
        """Whether a connection with that admission would come back to a seat here, even with no token."""
        return self._ending.reason is None and self._handshake.own_seat(admission) is not None

    def short_marks(self) -> ShortMarks:
        """Whose the seats are, in a form that gives nothing away to whoever lacks the key."""
        return self._owners.in_short(self._roster.seats)

    def accounts(self) -> dict[int, Account]:
        """By player, with those who have just left. Any thread may ask, as it works on copies."""
        seats = self._roster.seats.copy()
        seated = {player: seat.account for player, seat in seats.items() if seat.account}
        return self._roster.departed | seated

    def status(self) -> RoomStatus:
        simulation = self._simulation
        roster = self._roster
        pace = self._clock.pace
        reserved_seats = len(roster.vacant) if self._owners.has_logins else 0
        return RoomStatus(
            game=simulation.rules.identity.name,
            tick=simulation.tick,
            tick_rate=simulation.setup.tick_rate,
            snapshot_rate=simulation.setup.snapshot_rate,
            stopped=self._ending.reason is not None,
            paused=pace.paused,
            speed=pace.speed,
            steps_left=pace.steps_left,
            ticks_given_up=self._clock.schedule.slip,
            players=len(simulation.state.players),
            connected_players=len(roster.connected),
            away_players=len(roster.away),
            spectators=self._connections.admitted - len(roster.connected),
            max_players=simulation.rules.game.max_players,
            free_seats=max(0, roster.free_seats - reserved_seats - self._connections.unwelcomed),
            open=simulation.state.open,
            entities=sum(map(len, simulation.stores)),
            snapshots=self._broadcast.snapshots,
            syncs_sent=self._broadcast.syncs,
            snapshots_skipped=self._broadcast.skips,
        )

    @property
    def speed(self) -> float:
        """Of the game against real time. Clients send that much more often, so limits on rate must follow."""
        return self._clock.pace.speed

    # Time

    def start_clock(self, now_ns: int) -> None:
        """Count time from then. The next tick is due one tick later."""
        self._ticks.used_ns = now_ns
        self._clock.schedule.restart(self._simulation.tick, now_ns)
        self.timer_ns = now_ns if self._lockstep else self._clock.next_tick_ns()

    @twinned(GameCrash=GameCrash)
    def handle_timer(self, now_ns: int) -> bool:
        """Run one tick if it is due, and return whether one ran to its end."""
        if self._ending.reason is not None or now_ns < self.timer_ns:
            return False
        try:
            if self._lockstep:
                has_ticked = self._lockstep.handle_timer(now_ns)
                self.timer_ns = self._lockstep.beat_ns
                return has_ticked
            if not self._clock.pace.is_usual:
                has_ticked = self._unusual_pace.handle_timer(now_ns)
                self.timer_ns = self._clock.next_check_ns(now_ns)
                return has_ticked
            self._ticks.run(now_ns, now_ns - self.timer_ns)
        except GameCrash as crash:
            self._ending.on_crash(crash)
            return False
        self.timer_ns = self._clock.schedule.due_ns(self._simulation.state.tick + 1)
        return True

    @twinned(COST_SMOOTHING_TICKS=_COST_SMOOTHING_TICKS)
    def report_cost(self, cost_ns: int) -> None:
        """How long the last tick took, which only the shell can measure."""
        broadcast = self._broadcast
        broadcast.tick_cost_ns += (cost_ns - broadcast.tick_cost_ns) // _COST_SMOOTHING_TICKS
        if cost_ns > self._clock.schedule.tick_ns and not self._lockstep:
            self._events.append(Overran(self._simulation.tick, cost_ns, self._clock.schedule.tick_ns))

    # Requests

    def request(self, request: RoomRequest) -> None:
        """A change of pace takes effect at the next timer. It raises TruetickError if it is out of range."""
        match request:
            case Stop(code, reason):
                self._ending.stop(code, reason)
            case StopForReload():
                self._ending.stop_for_reload()
            case TellPlaces(places):
                for peer in self._peers.values():
                    self._connections.send(peer, PlacesMessage(places).encode())
            case _:
                self._clock.pace.request(request)

    def send_command(self, command: Command) -> int:
        """Queue a command of the server's own, or raise TruetickError. Its `CommandRan` has this number."""
        if self._ending.reason is not None:
            raise TruetickError(f"the room has stopped: {self._ending.reason}")
        return self._server_commands.add(command)

    def withdraw_command(self, number: int) -> None:
        """Take it back, unless it has run."""
        self._server_commands.waiting.pop(number, None)

    # Reloading

    def last_sent_world(self) -> Simulation:
        """A copy of the world as of the last snapshot, to go back to after a crash. It needs `reloads`."""
        return self._snapshots.last_sent_world()

    def take_over(self, old: "RoomMachine", epoch: int) -> None:
        """Go on with the connections and the pace of a machine that has stopped and kept them.

        Each client is told to say hello again, with that epoch, and gets its seat back by its token.
        """
        self._clock.pace = old._clock.pace
        if not self._clock.pace.is_usual:
            self._clock.pace.unsettle()
        self._roster.take_over(old._roster)
        for before in old._connections.peers.values():
            state = PeerState.RELOADING_SPECTATOR if before.admission.spectator else PeerState.RELOADING
            peer = Peer(
                before.handle, before.admission, state, reload_epoch=epoch, congested=before.congested
            )
            self._connections.send(peer, ReloadMessage(epoch).encode())
            self._add_peer(peer)
