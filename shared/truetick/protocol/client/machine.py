"""The client's end of the protocol. A driver needs nothing of it but `ClientMachine` and its events."""

import enum
import math
import random
from collections.abc import Callable
from dataclasses import replace

from truetick.errors import Malformed, ProtocolError, TruetickError, malformed
from truetick.loading.rules import Rules
from truetick.names import check_name
from truetick.prediction.frame import Frame
from truetick.protocol import from_server
from truetick.protocol.client import fitting
from truetick.protocol.client.bookmarks import BookmarkedFrames
from truetick.protocol.client.commands import SentCommands
from truetick.protocol.client.downlink import Downlink
from truetick.protocol.client.endings import Disconnected, Dropped, RoomParked, ending
from truetick.protocol.client.events import (
    ClientEvent,
    Dial,
    Finished,
    HangUp,
    Reconnecting,
    WaitingForTick,
    Welcomed,
)
from truetick.protocol.client.liveness import CHECK_SECONDS, DOUBT_SECONDS, SeenReports, Silence
from truetick.protocol.client.redial import DIAL_SECONDS_MAX, Redial
from truetick.protocol.client.session import Session
from truetick.protocol.client.status import JoinedGame, Vitals
from truetick.protocol.client.stepping import Stepping
from truetick.protocol.from_client import BookmarkMessage, HelloMessage, SeenMessage
from truetick.protocol.messages import WrongVersion
from truetick.rules.description import LATER_TYPES
from truetick.rules.inputs import Input
from truetick.rules.schema import Schema
from truetick.world.message import Command
from truetick.world.world import World

RECONNECT_SECONDS = 60  # By default, for how long to keep redialling.


class ClientState(enum.Enum):
    """Where a client stands.

    DIALLING ──opened──▶ GREETING ──welcome──▶ JOINED, and back to GREETING on a reload.
    A drop leads to WAITING, and from there the timer leads to DIALLING. Any state may end in FINISHED.
    """

    DIALLING = enum.auto()
    GREETING = enum.auto()  # Has said hello, and awaits the welcome.
    JOINED = enum.auto()
    WAITING = enum.auto()  # Between two rounds of redialling.
    FINISHED = enum.auto()


_OPEN = (ClientState.GREETING, ClientState.JOINED)
_SHOWN_AS_CONNECTED = (ClientState.JOINED, ClientState.FINISHED)  # A last frame is not one of reconnecting.


class ClientMachine:
    """One player or spectator, as a state machine: time, bytes and controls in; frames, bytes and events out.

    It decides when to dial and when to hang up, and remembers across a reconnection the token, the commands
    and what to draw. A driver, such as a socket or the rig, only does as it is asked. After any call the
    driver sends what `outgoing` gives and acts on the `events`, and it calls `handle_timer` at `timer_ns`.

    A server's mistake finishes it with a ProtocolError. The game's, or a bug in the engine, is raised.
    """

    def __init__(
        self,
        rules: Rules | None,
        now_ns: int,
        *,
        name: str = "",
        reconnect_seconds: float = RECONNECT_SECONDS,
        extra_silence_seconds: float = 0.0,
        follow: Callable[[from_server.WelcomeMessage], Rules | None] | None = None,
        seed: int | None = None,
        steps: bool = False,
    ) -> None:
        """With no rules, it takes a built-in game's, or does without prediction.

        `extra_silence_seconds` allows for delays that the driver makes up. `follow` gives the rules to go on
        with when the server has reloaded its own. `seed` fixes the random waits between redials.
        With `steps`, it may play on a server in lockstep.
        """
        self.game: JoinedGame | None = None  # None until the first welcome.
        self.timer_ns: float = math.inf
        self.extra_silence_seconds = extra_silence_seconds
        self.received_bytes = 0
        self.sent_bytes = 0
        self.snapshots = 0
        self.syncs = 0
        self.returns = 0  # How often it has got its seat back.
        self.downlink = Downlink()
        self.places: list[str] = []  # In a cluster: the node that it is connected to, and then others.

        self._rules = rules
        self._name = check_name(name)
        self._start_ns = now_ns
        self._reconnect_seconds = reconnect_seconds
        self._follow = follow
        self._dice = random.Random(seed)
        self._predicts = True
        self._steps = steps

        self._state = ClientState.DIALLING
        self._events: list[ClientEvent] = [Dial(DIAL_SECONDS_MAX)]
        self._outbox: list[bytes] = []
        self._commands = SentCommands(self._outbox.append)
        self._bookmarked = BookmarkedFrames()
        self._stepping: Stepping | None = None  # Only a player in lockstep has one.
        self._redial: Redial | None = None
        self._session: Session | None = None  # Of the latest welcome.
        self._drawn: Session | None = None  # The latest session that has had a snapshot.

        # Of the present connection.
        self._address = ""
        self._was_welcomed = False
        self._was_told_to_wait = False
        self._hello_at = 0.0
        self._silence = Silence()
        self._reports = SeenReports()

    def _seconds(self, now_ns: int) -> float:
        return (now_ns - self._start_ns) / 1e9

    # What comes out

    def outgoing(self) -> list[bytes]:
        """Take the messages to send, in order."""
        messages = self._outbox.copy()
        self._outbox.clear()
        self.sent_bytes += sum(map(len, messages))
        return messages

    def events(self) -> list[ClientEvent]:
        """Take what the driver is to do and to know, in order."""
        events = self._events
        self._events = []
        return events

    # What the driver says of the connection

    def opened(self, now_ns: int, address: str, places: str = "") -> None:
        """The dial has succeeded. `address` is for messages, and `places` is what a cluster's node listed."""
        self._address = address
        self.places = places.split()
        self._was_welcomed = False
        self._was_told_to_wait = False
        self._silence = Silence()
        self.timer_ns = now_ns + CHECK_SECONDS * 1e9
        self._say_hello(now_ns)

    def dial_failed(self, error: Disconnected, now_ns: int) -> None:
        """Give a Dropped if it may be worth trying again. The very first dial is never tried again."""
        if self._redial is not None and isinstance(error, Dropped):
            if isinstance(error, RoomParked) and self._redial.hear_of_parking(error, self._seconds(now_ns)):
                self._events.append(Reconnecting(error))
            self._dial_or_wait(self._redial, now_ns)
        else:
            self._finish(error)

    def lost(self, now_ns: int, error: Disconnected | None = None) -> None:
        """The connection is gone: by accident, unless the error says otherwise."""
        if self._state in _OPEN:
            self._hang_up(error or Dropped(f"the connection to {self._address} was lost"), now_ns)

    def handle_timer(self, now_ns: int) -> None:
        if now_ns < self.timer_ns:
            return
        if self._state in _OPEN:
            self.timer_ns = now_ns + CHECK_SECONDS * 1e9
            if self._stepping and self._state is ClientState.JOINED:
                self._redial = None  # No snapshot will come to show that this connection works.
            self._report_seen(now_ns)
            self._send_frames(now_ns)
            if self._silence.check(in_cluster=bool(self.places), extra_seconds=self.extra_silence_seconds):
                reason = f"{self._address} has sent nothing for {self._silence.seconds:.0f} seconds"
                self._hang_up(Dropped(reason), now_ns)
        elif self._redial is not None:
            try:
                self._redial.begin_round(self._seconds(now_ns))
            except Disconnected as error:
                self._finish(error)
            else:
                self._dial_or_wait(self._redial, now_ns)

    # Hanging up and redialling

    def _hang_up(self, error: TruetickError, now_ns: int) -> None:
        if not isinstance(error, Dropped):
            self._events.append(HangUp(give_up_seat=True))
            self._finish(error)
            return
        self._outbox.clear()
        self._events.append(HangUp(give_up_seat=False))
        if self._session is None or not self._reconnect_seconds:
            self._finish(error)
            return
        if self._redial is None:
            self._redial = Redial(error, self._reconnect_seconds, self._dice, self._seconds(now_ns))
            self._events.append(Reconnecting(error))
        self._redial.dropped(error, self._session.welcome.room, self.places)
        self._dial_or_wait(self._redial, now_ns)

    def _dial_or_wait(self, redial: Redial, now_ns: int) -> None:
        dial = redial.next_dial()
        if dial is None:
            self._state = ClientState.WAITING
            self.timer_ns = now_ns + redial.next_wait() * 1e9
        else:
            self._state = ClientState.DIALLING
            self.timer_ns = math.inf
            drawn = self._drawn
            if drawn and drawn.newest and drawn.welcome.player is None:
                dial = replace(dial, seen_tick=drawn.newest.tick)
            self._events.append(dial)

    def _finish(self, error: TruetickError) -> None:
        self._state = ClientState.FINISHED
        self.timer_ns = math.inf
        self._events.append(Finished(error))

    # Messages from the server

    def receive_part(self, arrived_bytes: int, size_bytes: int) -> None:
        """Just before `handle_timer`: that much of the next message has arrived. Both are 0 for none."""
        if self._state not in _OPEN or not self.downlink.note_part(arrived_bytes, size_bytes):
            return
        self._silence.hear()
        if self._session and self._state is ClientState.JOINED and not self._stepping:
            # The server cannot see how far its bytes have got, and would take us for a client that is stuck.
            newest = self._session.newest
            self._outbox.append(SeenMessage(newest.tick if newest else 0).encode())

    def receive(self, data: bytes, now_ns: int) -> None:
        """One whole message has arrived. `now_ns` is when it did, which may be a little while ago."""
        if self._state not in _OPEN:
            return
        self.received_bytes += len(data)
        self.downlink.note_whole()
        self._silence.hear()
        try:
            self._handle(data, now_ns)
        except Malformed as cause:
            self._hang_up(malformed(ProtocolError, "a message from the server", cause), now_ns)
        except (Disconnected, ProtocolError) as error:
            self._hang_up(error, now_ns)
        except WrongVersion as error:
            self._hang_up(Disconnected(str(error)), now_ns)

    def _handle(self, data: bytes, now_ns: int) -> None:
        message = from_server.decode_message(data)
        session = self._session
        is_joined = self._state is ClientState.JOINED
        ours = session or self._rules
        match message:
            case from_server.SnapshotMessage() if session and is_joined:
                self._on_snapshot(session, message, data, now_ns)
            case from_server.OutcomeMessage() if self._stepping and is_joined:
                self._stepping.on_outcome(message)
                self.snapshots += 1
            case from_server.WelcomeMessage() if not is_joined:
                self._on_welcome(message, now_ns)
            case from_server.RefusedMessage(number, reason) if session:
                self._commands.on_refused(number, reason)
            case from_server.PaceMessage():
                self._on_pace(message, now_ns)
            case from_server.ReloadMessage(epoch):
                self._say_hello(now_ns, epoch)
            case from_server.PlacesMessage(places):
                self.places = places.split() or self.places
            case from_server.MismatchMessage(game_name, schema) if ours:
                raise fitting.wrong_game(game_name, fitting.schema_difference(schema, ours.schema))
            case from_server.ByeMessage(code, reason):
                raise ending(reason, code)
            case _:
                raise Malformed(f"a {type(message).__name__} is out of place")

    def _say_hello(self, now_ns: int, epoch: int = 0) -> None:
        """Say hello, as the same player if there was one. `epoch` answers a reload."""
        session = self._session
        hello = HelloMessage(self._name, leaps=True, types=LATER_TYPES, frames=True, steps=self._steps)
        if epoch or (session and session.welcome.reloads):
            hello.epoch = epoch  # With no schema: the welcome will show whether our rules still fit.
        elif session:
            hello.schema = session.schema.fingerprint()
        elif self._rules:
            hello.schema = self._rules.schema.fingerprint()
        if session:
            hello.token = session.welcome.token
        if self._drawn and self._drawn.newest:
            hello.seen = self._drawn.newest.tick
        self._state = ClientState.GREETING
        self.downlink = Downlink()
        self._hello_at = self._seconds(now_ns)
        self._reports = SeenReports()
        self._outbox[:] = [hello.encode()]

    def _on_welcome(self, welcome: from_server.WelcomeMessage, now_ns: int) -> None:
        earlier = self._session
        if self._follow and welcome.reloads:
            self._rules = self._follow(welcome)
        rules = fitting.rules_to_play_by(welcome, self._rules)
        if rules is not None:
            schema = rules.schema.for_clients
        elif earlier and earlier.schema.describe() == welcome.schema:
            schema = earlier.schema  # So that a view's classes stay the same across a reconnection.
        else:
            schema = Schema.build(welcome.schema)
        round_trip = self._seconds(now_ns) - self._hello_at
        session = Session(welcome, rules, schema, round_trip, predicts=self._predicts)
        self._session = session
        self.game = JoinedGame(welcome, rules, schema)
        self._state = ClientState.JOINED
        if earlier and welcome.returning:
            earlier.is_superseded = True
            self.returns += 1
        server_restarted = earlier is not None and earlier.welcome.process != welcome.process
        self._commands.on_welcome(session, self._seconds(now_ns), server_restarted=server_restarted)
        if welcome.lockstep and welcome.player is not None:
            self._commands.send_backlog(session)
            self._stepping = self._stepping or Stepping(self._outbox.append)
            self._stepping.on_welcome(session)
        elif self._stepping:
            raise Disconnected("the server has come back without --lockstep")
        if not self._was_welcomed:
            self._was_welcomed = True
            self._events.append(Welcomed(welcome, after_redial=earlier is not None))

    def _on_snapshot(
        self, session: Session, message: from_server.SnapshotMessage, data: bytes, now_ns: int
    ) -> None:
        now = self._seconds(now_ns)
        session.add_snapshot(message, now)
        if self._drawn is not session:
            if self._drawn:
                session.take_over(self._drawn)
            self._drawn = session
            self._bookmarked.on_first_snapshot(session.frames, keeps=self._predicts)
        self._bookmarked.on_snapshot(message, data, session.rough_ping(), now)
        if self._commands.backlog:
            self._commands.on_snapshot(session, message.trailer.applied_input, now)
        self._redial = None  # This connection works, so the next drop gets the whole time to redial in.
        self.snapshots += 1
        self.downlink.note_snapshot(message.tick, session.welcome, leap=message.leap)
        if message.sync:
            self.syncs += 1
        self._report_seen(now_ns)
        self._send_frames(now_ns)

    def _on_pace(self, message: from_server.PaceMessage, now_ns: int) -> None:
        if self._session and self._state is ClientState.JOINED:
            self._session.change_pace(message, self._seconds(now_ns))
        elif self._session is None and message.paused and not self._was_told_to_wait:
            self._was_told_to_wait = True
            self._events.append(WaitingForTick())

    def _report_seen(self, now_ns: int) -> None:
        session = self._session
        if self._state is ClientState.JOINED and session and session.newest:
            now = self._seconds(now_ns)
            is_paced = self.downlink.is_paced
            self._outbox += self._reports.due(
                session.newest.tick, now, session.clock.speed, is_paced=is_paced
            )

    # What the player does, and sees

    def send(self, command: Command) -> None:
        """Send a command, or keep it until the connection is back. A spectator's goes nowhere."""
        if self._session and self._session.welcome.player is not None:
            self._commands.send(command, self._session, connected=self._state is ClientState.JOINED)

    def bookmark(self) -> int | None:
        """Mark the tick that was last drawn in the server's recording, and return it.

        The frames that led up to it follow over the next few seconds, if the server takes them.
        """
        if self._stepping and self._stepping.seen_tick and self._state is ClientState.JOINED:
            self._outbox.append(BookmarkMessage(self._stepping.seen_tick).encode())
            return self._stepping.seen_tick
        session = self._playing_session()
        if session is None:
            return None
        self._outbox.append(BookmarkMessage(session.drawn_tick).encode())
        self._bookmarked.upload(session.drawn_tick, session.welcome)
        return session.drawn_tick

    def finish_uploads(self) -> None:
        """Call this before leaving. The frames of any bookmark that are still to be sent go out at once."""
        session = self._playing_session()
        if session:
            self._outbox += self._bookmarked.rest(session.welcome)

    def _send_frames(self, now_ns: int) -> None:
        session = self._playing_session()
        if session:
            self._outbox += self._bookmarked.due(self._seconds(now_ns), session.welcome)

    def _playing_session(self) -> Session | None:
        """The session of the present connection, once it has had a snapshot."""
        if self._state is ClientState.JOINED and self._session is self._drawn:
            return self._session
        return None

    def take_controls(self, controls: Input | None, now_ns: int) -> None:
        """Call this before each `frame`. It is apart so that the input can leave before prediction runs."""
        if self._stepping:
            raise TruetickError("this server runs in lockstep, so play with client.step(controls)")
        session = self._playing_session()
        if session is None:
            return
        if session.welcome.reloads and isinstance(controls, Input):
            controls = fitting.brought_up_to_date(controls, session.schema.input)
        now = self._seconds(now_ns)
        message = session.take_controls(controls, now)
        if message is not None:
            self._reports.note(message.seen, now)
            self._outbox.append(message.encode())
            if self._bookmarked.journal:
                self._bookmarked.journal.add_input(message)
        self._outbox += self._bookmarked.due(now, session.welcome)

    def frame(self, now_ns: int, send: Callable[[Command], None]) -> Frame | None:
        """What to draw, or None until the first snapshot. `frame.send` will call `send`.

        While reconnecting, frames go on from the last connection's snapshots.
        """
        if self._drawn is None:
            return None
        timing = self._drawn.next_timing(self._seconds(now_ns))
        frame = self._commands.into(self._drawn.frames.frame(timing, send))
        is_current = self._drawn is self._session and self._state in _SHOWN_AS_CONNECTED
        if not is_current or self._silence.seconds > DOUBT_SECONDS:
            frame = replace(frame, connected=False)
        if self._bookmarked.journal:
            self._bookmarked.journal.add_frame(timing, frame)
        return frame

    def step(self, controls: Input | None) -> None:
        """In lockstep: send the controls for the next tick. Once it `has_outcome`, take the `step_frame`."""
        session = self._session
        if session and session.welcome.player is None:
            raise TruetickError("a spectator cannot step: watch with client.update() or client.frames()")
        if session is None or self._stepping is None:
            raise TruetickError("this server runs by its clock. To step it, start it with --lockstep N")
        if not (session.welcome.reloads and isinstance(controls, Input)):
            controls = fitting.checked_controls(controls, session.schema.input)
        self._stepping.step(controls, connected=self._state is ClientState.JOINED)

    @property
    def has_outcome(self) -> bool:
        return self._stepping is not None and self._stepping.has_outcome

    def step_frame(self, send: Callable[[Command], None]) -> tuple[Frame, int]:
        """The frame, and how many ticks have run with no step of ours. That is negative if some are lost."""
        assert self._stepping is not None
        frame, missed_ticks = self._stepping.take_frame(send)
        return self._commands.into(frame), missed_ticks

    def vitals(self) -> Vitals | None:
        """How the connection is doing, or None until the first welcome."""
        return self._session.vitals() if self._session else None

    def server_world(self) -> World | None:
        """The newest snapshot, with no blending or prediction."""
        return self._session.frames.server_world() if self._session else None

    def show_last_snapshot(self) -> bool:
        """At the end, make the next frame the newest snapshot as it is, so that the winning move is seen.

        Return False if there is none, or that was done already.
        """
        if self._session is None or self._session.newest is None or self._session.finished:
            return False
        self._session.finished = True
        return True

    def stop_predicting(self) -> None:
        """For a bot that never looks at its frames, and so can save the work."""
        self._predicts = False
        self._bookmarked.stop_keeping()
        if self._session:
            self._session.frames.predictor = None
