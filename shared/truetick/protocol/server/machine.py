"""The server's end of the protocol, for one room.

Messages only queue things. `run_tick` seals what is queued into a tick record, records it, runs it, and
leaves what to send in the outbox. A client's mistake closes that client. The game's stops the room.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from truetick.errors import GameCrash, GameError, ProtocolError, Stuck
from truetick.names import check_name
from truetick.packing import pack
from truetick.prediction.timeline import EXTRAPOLATION_SECONDS_MAX
from truetick.protocol import messages
from truetick.protocol.messages import Close, Welcome
from truetick.protocol.server.broadcast import Broadcast
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.pace import Pace
from truetick.protocol.server.peer import Outgoing, Peer
from truetick.protocol.server.roster import Roster
from truetick.protocol.server.seat import Seat
from truetick.protocol.server.tokens import Tickets
from truetick.recording import format
from truetick.recording.recorder import Recorder
from truetick.simulation.simulation import Simulation
from truetick.text import brief, printable
from truetick.timing.schedule import Schedule
from truetick.world.rewind import DELAY_STEPS_PER_TICK

BOOKMARKS_WAITING_MAX = 64
_LATE_NS_MIN = 4_000_000  # A tick is noted as late past this, and past half its own length.
_PACE_CHECK_NS = 50_000_000  # At an unusual pace, the longest that a request waits.
_PACE_REMINDER_NS = 10**9  # So that clients do not take a pause for a dead server.


class Authority:
    def __init__(
        self,
        simulation: Simulation,
        now_ns: int,
        recorder: Recorder | None = None,
        limits: Limits | None = None,
        tickets: Tickets | None = None,
        *,
        vacant: bool = False,
        reloads: bool = False,
    ) -> None:
        self.simulation, self.recorder = simulation, recorder
        self.limits = limits = limits or Limits()
        self.schedule = Schedule(simulation.setup.tick_rate, now_ns, simulation.tick)
        self.pace, self._reloads = Pace(), reloads
        self.bookmarks: deque[tuple[int, int]] = deque(maxlen=BOOKMARKS_WAITING_MAX)  # For the shell to log.
        self.broadcast = Broadcast(simulation, limits, recorder)
        self.outbox: deque[Outgoing] = deque()
        self.tickets = tickets or Tickets()
        self.roster = Roster(simulation, limits, self._admit, self._turn_away, vacant=vacant)
        self.players = self.roster.players
        self.watching: dict[Peer, None] = {}  # Players and spectators who get snapshots.
        self.stopped: str | None = None  # The reason.
        self.awaits_successor = False  # It crashed, but its rules can be reloaded, so the connections stay.
        self.peers: dict[Peer, None] = {}
        self._check_ns: int | None = None  # When to wake, while the pace is unusual.
        self._reminded_ns = now_ns
        self._lead_ticks = simulation.setup.ticks(limits.input_lead_seconds_max)
        self._check_codes = simulation.schema.input._check_codes
        self._rewinds = bool(simulation.rewind.kinds)
        self._buffer_ticks = simulation.setup.ticks(
            limits.view_buffer_seconds_max + 1 / simulation.setup.snapshot_rate
        )
        self._extrapolation_ticks = simulation.setup.ticks(EXTRAPOLATION_SECONDS_MAX)
        self.broadcast.send((), 0, self.outbox)  # The first baseline, and the first keyframe.

    @property
    def due_ns(self) -> int:
        """When `run_tick` should next be called."""
        return self.schedule.due_ns(self.simulation.tick + 1) if self._check_ns is None else self._check_ns

    def outgoing(self) -> Iterator[tuple[Peer, bytes, bytes, tuple[Close, str] | None]]:
        """What to send, in order. Stop whenever you like: the rest will keep."""
        outbox = self.outbox
        while outbox:
            peer, shared, own, close = outbox.popleft()
            peer.queued -= 1
            yield peer, shared if isinstance(shared, bytes) else shared(), own, close

    def _send(self, peer: Peer, data: bytes, close: tuple[Close, str] | None = None) -> None:
        peer.queued += 1
        self.outbox.append((peer, data, b"", close))

    def tell_places(self, places: str) -> None:
        for peer in self.peers:
            self._send(peer, pack([messages.PLACES, places]))

    # Connections

    def connect(
        self, handle: object = None, *, spectator: bool = False, login: str = "", admin: bool = False
    ) -> Peer:
        """`login` is a name that the player cannot choose."""
        return self._let_in(Peer(handle, spectator, login, spectator and admin))

    def _let_in(self, peer: Peer) -> Peer:
        game = self.simulation.rules.game
        self.peers[peer] = None
        may_watch = peer.sees_all or (not game._hides() if game.spectators is None else game.spectators)
        if self.stopped is not None:
            self.close(peer, Close.SHUTDOWN, self.stopped)
        elif peer.spectator and not may_watch:
            reason = "this game admits spectators only with the admin token as their --password"
            self.close(peer, Close.NO_SEAT, reason)
        elif peer.spectator:
            self._admit(peer)
        return peer

    def give_way(self) -> None:
        """Stop, so that other rules can go on from this tick. The connections stay open for `succeed`."""
        self.stopped = "the rules were reloaded"
        with suppress(GameCrash):  # From `visible`, which is about to be replaced.
            self._send_the_present()
        if self.recorder:
            self.recorder.keyframe()
            self.recorder.end(format.RELOADED)

    def succeed(self, old: "Authority", epoch: int) -> list[Peer]:
        """Return a new peer for each of its connections. They are told to say hello again."""
        self.pace = old.pace
        self.pace.changed = not self.pace.is_usual
        self.roster.succeed(old.roster)
        peers = [Peer(one.handle, one.spectator, one.login, one.sees_all, epoch=epoch) for one in old.peers]
        for peer in peers:
            self._send(peer, pack([messages.RELOAD, epoch]))
            self._let_in(peer)
        return peers

    def disconnect(self, peer: Peer, *, for_good: bool = True) -> None:
        """The connection is gone. If it was only dropped, its player's seat is held for a while."""
        peer.closed = True
        for group in (self.peers, self.watching):
            group.pop(peer, None)
        self.roster.part(peer, for_good=for_good)

    def close(self, peer: Peer, code: Close, reason: str) -> None:
        if not peer.closed:
            self.disconnect(peer, for_good=code not in (Close.IDLE, Close.REPLACED))
            self._send(peer, pack([messages.BYE, code, reason]), (code, reason))

    def _turn_away(self, peer: Peer, reason: str) -> None:
        self.close(peer, Close.NO_SEAT, reason)

    @property
    def free_seats(self) -> int:
        """Less one for each connection that is still to get one."""
        return max(0, self.roster.free_seats - (len(self.peers) - len(self.watching)))

    def stop(self, code: Close, reason: str, crash: GameCrash | None = None) -> None:
        """Send the last state, and close every connection and the recording."""
        if self.stopped is None:
            self.stopped = reason
            if crash is None:
                with suppress(GameCrash):  # From `visible`. The room is closing anyway.
                    self._send_the_present()
                if self.recorder and code in (Close.SHUTDOWN, Close.RESTARTING, Close.MOVED):
                    self.recorder.keyframe()  # So that even changed rules can go on from this very tick.
            for peer in list(self.peers):
                self.close(peer, code, reason)
            if self.recorder:
                self.recorder.end(code.name.lower(), crash)

    def _send_the_present(self) -> None:
        if self.broadcast.tick < self.simulation.tick:
            self.broadcast.send(self.watching, self.schedule.slip, self.outbox)

    def _admit(self, peer: Peer) -> None:
        rules, setup = self.simulation.rules, self.simulation.setup
        declared = rules.game._settings()
        settings = {name: value for name, value in setup.settings.items() if declared[name].visible == "all"}
        welcome = Welcome(
            rules.identity,
            self.simulation.schema.describe(),
            settings,
            setup.tick_rate,
            setup.snapshot_rate,
            peer.player,
            room=self.tickets.room,
            token=(peer.player and self.tickets.token(peer.player)) or b"",
            returning=peer.returning,
            commands=peer.seat.command_number if peer.seat else 0,
            message_bytes_max=self.limits.message_bytes_max,
            process=self.tickets.nonce,
            hides=rules.game._hides(),
            reloads=self._reloads,
        )
        self._send(peer, welcome.encode())
        self.watching[peer] = None
        peer.sent_tick = self.simulation.tick
        if not self.pace.is_usual:
            self._tell_pace(peer)

    # Messages

    def receive(self, peer: Peer, data: bytes, now_ns: int) -> None:
        if peer.closed:
            return
        try:
            message = messages.read_client_message(data, self.limits.message_bytes_max)
            number = message[0]
            if peer.epoch:
                self._await_hello(peer, message)
            elif number == messages.INPUT and peer.seat:
                self._on_input(peer, peer.seat, message, now_ns)
            elif number == messages.SEEN and len(message) == 2 and peer in self.watching:
                self._on_seen(peer, message[1])
            elif number == messages.COMMAND and peer.seat:
                self._on_command(peer, peer.seat, message)
            elif number == messages.BOOKMARK and len(message) == 2 and peer in self.watching:
                self._on_bookmark(peer, message[1], now_ns)
            elif number == messages.HELLO and not peer.greeted:
                self._on_hello(peer, message)
            else:
                who = "a spectator" if peer.spectator else "a player" if peer.seat else "a newcomer"
                raise ProtocolError(f"{who} cannot send this message, number {number}")
        except ProtocolError as error:
            self.close(peer, Close.BAD_MESSAGE, str(error))

    def _await_hello(self, peer: Peer, message: tuple[Any, ...]) -> None:
        if (
            message[0] == messages.HELLO
            and type(message[-1]) is dict
            and message[-1].get("epoch") == peer.epoch
        ):
            peer.epoch = 0
            self._on_hello(peer, message)

    def _on_hello(self, peer: Peer, message: tuple[Any, ...]) -> None:
        peer.greeted = True
        if len(message) < 2 or type(message[1]) is not int or message[1] != messages.VERSION:
            reason = messages.version_mismatch(messages.VERSION, message[1] if len(message) > 1 else None)
            return self.close(peer, Close.WRONG_VERSION, reason)
        if len(message) != 3 or type(message[2]) is not dict:
            raise ProtocolError("hello is [0, version, {name, schema}]")
        hello, schema = message[2], self.simulation.schema
        peer.name = check_name(hello.get("name", ""))
        token, seen = hello.get("token", b""), hello.get("seen", 0)
        if type(token) is not bytes or type(seen) is not int:
            raise ProtocolError("a hello's token is bytes, and its seen a tick")
        if hello.get("schema") not in (None, schema.fingerprint()):
            name = self.simulation.rules.identity.name
            self._send(peer, pack([messages.MISMATCH, name, schema.describe()]))
            self.close(peer, Close.WRONG_GAME, f"wrong game: the server runs {name}")
        elif not peer.spectator and not (token and self._bring_back(peer, token, seen)):
            self.roster.joining[peer] = None

    def _bring_back(self, peer: Peer, token: bytes, seen: int) -> bool:
        """Return False if they are to join as a newcomer."""
        if (player := self.tickets.player_of(token)) is None:
            return False
        if (reason := self.roster.why_kicked(player)) is not None:
            self.close(peer, Close.KICKED, f"kicked: {reason}")
            return True
        if player in self.players:  # The old socket may look alive for minutes.
            self.close(self.players[player], Close.REPLACED, "this player has connected again from elsewhere")
        if back := self.roster.bring_back(peer, player):
            peer.sent_tick = min(max(seen, 0), peer.sent_tick)  # So that they get the events since.
            for message in self.roster.seats[player].refusals:
                self._send(peer, message)
        return back

    def _on_seen(self, peer: Peer, tick: object) -> None:
        if type(tick) is not int or not 0 <= tick <= peer.sent_tick:
            raise ProtocolError("the client reports a snapshot that it was never sent")
        peer.seen_tick = tick

    def _on_bookmark(self, peer: Peer, tick: object, now_ns: int) -> None:
        if type(tick) is not int:
            raise ProtocolError("a bookmark is [4, tick]")
        if (
            peer.bookmarked_ns is None
            or now_ns - peer.bookmarked_ns >= self.limits.bookmark_seconds_min * 1e9
        ):
            peer.bookmarked_ns = now_ns
            tick = min(max(tick, peer.sent_tick - self._lead_ticks, 0), self.simulation.tick)
            self.bookmarks.append((tick, peer.player or 0))
            self._note(tick, format.BOOKMARK, peer.player or 0)

    def _note(self, tick: int, what: str, value: int) -> None:
        if self.recorder:
            self.recorder.note(tick, what, value)

    def _on_input(self, peer: Peer, seat: Seat, message: tuple[Any, ...], now_ns: int) -> None:
        if len(message) != 5:
            raise ProtocolError("an input is [1, tick, codes, seen, delay]")
        _, stamp, codes, seen, delay = message
        if (
            type(stamp) is not int
            or type(delay) is not int
            or not (0 <= stamp < 2**62 and 0 <= delay < 2**31)
        ):
            raise ProtocolError("an input's tick and delay are integers, from 0")
        try:
            self._check_codes(codes)
        except ValueError as error:
            raise ProtocolError(str(error)) from None
        self._on_seen(peer, seen)
        tick = self.simulation.state.tick
        furthest, saw_steps = tick + self._lead_ticks, stamp * DELAY_STEPS_PER_TICK - delay
        applies = tick + 1 if stamp <= tick else stamp if stamp <= furthest else furthest
        seat.inputs.add(applies, codes, self._credible(peer, saw_steps) if self._rewinds else saw_steps)
        self.roster.due[applies].add(peer.player or 0)
        if stamp <= applies:
            early_ns = self.schedule.due_ns(stamp) - now_ns
            if not peer.input_tick or early_ns < peer.early_ns:
                peer.input_tick, peer.early_ns = stamp, early_ns if early_ns > -(2**62) else -(2**62)

    def _credible(self, peer: Peer, saw_steps: int) -> int:
        """The moment that a client says it was looking at, moved to the nearest that it could have been."""
        earliest = (peer.seen_tick or 0) - self._buffer_ticks
        latest = peer.sent_tick + self._extrapolation_ticks
        return min(max(saw_steps, earliest * DELAY_STEPS_PER_TICK), latest * DELAY_STEPS_PER_TICK)

    def _on_command(self, peer: Peer, seat: Seat, message: tuple[Any, ...]) -> None:
        types = self.simulation.schema.commands
        if len(message) != 4 or type(message[1]) is not int or message[1] != seat.command_number + 1:
            raise ProtocolError("a command is [2, number, type, values], numbered from 1 with no gap")
        _, number, kind, values = message
        if type(kind) is not int or not 0 <= kind < len(types):
            raise ProtocolError(f"the game has no command of type {brief(kind)}")
        try:
            values = types[kind]._from_plain(values)._to_plain()
        except (GameError, TypeError, ValueError) as error:
            raise ProtocolError(f"bad {types[kind].__name__}: {printable(str(error))}") from None
        seat.command_number = number
        if len(seat.commands) >= self.limits.commands_queued_max:
            self._refuse(peer.player or 0, number, "too many commands at once")
        else:
            seat.commands.append((number, kind, values))
            self.roster.due[0].add(peer.player or 0)

    def _refuse(self, player: int, number: int, reason: str) -> None:
        self.roster.seats[player].refusals.append(message := pack([messages.REFUSED, number, reason]))
        if player in self.players:
            self._send(self.players[player], message)

    # Ticks

    def run_tick(self, now_ns: int) -> None:
        """Run the tick that is due. If the game raises, stop the room and raise GameCrash."""
        if self.stopped is not None:
            return
        try:
            (self._run_tick if self.pace.is_usual else self._run_paced)(now_ns)
        except GameCrash as crash:
            in_a_tick = self.simulation.tick > self.broadcast.tick
            self.awaits_successor = self._reloads and in_a_tick and not isinstance(crash.error, Stuck)
            if not self.awaits_successor:
                self.stop(Close.CRASHED, str(crash), crash)
            elif self.recorder:
                self.recorder.end(Close.CRASHED.name.lower(), crash)
            self.stopped = self.stopped or str(crash)
            raise

    def _run_paced(self, now_ns: int) -> None:
        pace, schedule, simulation = self.pace, self.schedule, self.simulation
        self._follow_pace(now_ns)
        if (pace.steps or not pace.paused) and now_ns >= schedule.due_ns(simulation.tick + 1):
            pace.steps -= pace.paused
            self._run_tick(now_ns)
        self._check_ns = None if pace.is_usual else now_ns + _PACE_CHECK_NS
        if self._check_ns is not None and (pace.steps or not pace.paused):
            self._check_ns = min(self._check_ns, schedule.due_ns(simulation.tick + 1))

    def _follow_pace(self, now_ns: int) -> None:
        pace, tick = self.pace, self.simulation.tick
        if pace.changed:
            self._send_the_present()
            self.schedule.restart(tick + bool(pace.steps), now_ns, pace.speed)
            self._note(tick, format.SPEED, 0 if pace.paused else round(pace.speed * 100))
        if pace.changed or now_ns - self._reminded_ns >= _PACE_REMINDER_NS:
            for peer in self.peers:
                if pace.changed or not peer.congested:
                    self._tell_pace(peer)
                peer.input_tick = 0 if pace.changed else peer.input_tick
            pace.changed, self._reminded_ns = False, now_ns
        if pace.paused:
            self.roster.fill_vacancies()
            self.broadcast.catch_up(self.watching, self.schedule.slip, self.outbox)

    def _tell_pace(self, peer: Peer) -> None:
        pace = self.pace
        self._send(
            peer, pack([messages.PACE, self.simulation.tick, self.schedule.slip, pace.speed, pace.paused])
        )

    def _run_tick(self, now_ns: int) -> None:
        simulation, recorder, state = self.simulation, self.recorder, self.simulation.state
        late_ns = now_ns - self.schedule.due_ns(state.tick + 1)
        if late_ns > _LATE_NS_MIN and late_ns > self.schedule.tick_ns // 2:
            self._note(state.tick + 1, format.LATE, late_ns // 1000)
            if given_up := self.schedule.give_up_excess(state.tick + 1, now_ns):
                self._note(state.tick + 1, format.GAVE_UP, given_up)
        record = self.roster.seal(state.tick + 1)
        if recorder:
            recorder.before_tick(record)
        lap = self.broadcast.lap
        lap("inputs")
        simulation.advance(record)
        # Somebody who is kicked still gets this tick's events.
        snapshot_due = bool(state.kicked) or self.pace.paused or simulation.setup.is_snapshot_tick(state.tick)
        if snapshot_due:  # Before the tick counts as finished, so that a replay of it raises if this does.
            self.broadcast.look(self.watching)
        lap("checking")
        if recorder:
            recorder.after_tick()
            lap("recording")
        for player, number, reason in simulation.refusals:
            self._refuse(player, number, reason)
        self.broadcast.collector.note_tick(last=snapshot_due)
        if snapshot_due:
            for peer in self.broadcast.send(self.watching, self.schedule.slip, self.outbox):
                seconds = self.limits.idle_seconds_max
                self.close(peer, Close.IDLE, f"the client read nothing for {seconds:g} seconds")
        for player, reason in state.kicked.items():
            if player in self.players:
                self.close(self.players[player], Close.KICKED, f"kicked: {reason}")
        if state.ended:
            self.stop(Close.ENDED, "the game has ended")
