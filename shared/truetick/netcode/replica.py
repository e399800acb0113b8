"""The client's end of the protocol: bytes and controls go in, frames and bytes come out."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any

from truetick.errors import GameError, ProtocolError, TruetickError, decoding
from truetick.netcode.frame import Frame, Refused, Settings, frame_dt
from truetick.netcode.scene import Scene
from truetick.netcode.timeline import Timeline
from truetick.netcode.uplink import Uplink
from truetick.packing import pack, unpack
from truetick.simulation.inputs import Input
from truetick.simulation.rules import Rules, built_in_rules
from truetick.simulation.schema import Schema
from truetick.text import brief, printable
from truetick.wire import messages
from truetick.wire.messages import Close, Trailer, Welcome
from truetick.wire.private import PrivateCodec
from truetick.wire.snapshot import Snapshot, SnapshotDecoder
from truetick.world.message import Command
from truetick.world.world import World

REPORT_SECONDS = 0.25  # How often to say which snapshot we have, when no input has said it.
COMMANDS_REMEMBERED_MAX = 256  # So that a refusal can name its command.


class Disconnected(TruetickError):
    """The connection is over, or never began."""

    def __init__(self, reason: str, code: int | None = None) -> None:
        super().__init__(printable(reason))
        self.code = code

    @property
    def orderly(self) -> bool:
        """Whether the game ended or the server was stopped, with nothing wrong."""
        return self.code in (Close.ENDED, Close.SHUTDOWN)


class Session:
    """What a replica knows once it is welcome."""

    def __init__(self, welcome: Welcome, rules: Rules | None) -> None:
        self.welcome = welcome
        served = Schema.build(welcome.schema)
        if rules is None:
            rules = built_in_rules(welcome.game)
            if rules is not None and rules.schema.describe() != welcome.schema:
                rules = None  # Another version's game of that name.
        elif rules.schema.describe() != welcome.schema:
            raise _wrong_game(rules, welcome.game.name, served)
        self.rules = rules
        self.schema = schema = rules.schema if rules else served
        self.settings = Settings(welcome.settings)
        self.decoder = SnapshotDecoder(schema, welcome.settings)
        self.private = PrivateCodec(schema, welcome.settings)
        self.scene = Scene(schema, welcome.tick_rate, welcome.snapshot_rate, welcome.player or 0)
        self.timeline = Timeline(welcome.tick_rate, welcome.snapshot_rate)
        self.uplink: Uplink | None = None
        self.origin = 0  # The first snapshot's tick, which the timeline and the uplink count from.
        self.newest: Snapshot | None = None
        self.private_rows: Any = ()


class Replica:
    def __init__(self, rules: Rules | None, now_ns: int, *, name: str = "") -> None:
        """Make it when the socket opens. With no rules, it takes a built-in game's or does without."""
        self.session: Session | None = None
        self.received_bytes = self.snapshots = self.syncs = 0
        self._rules, self._start_ns = rules, now_ns
        self._round_trip = 0.0
        self._finished = False
        self._reported_tick, self._reported_at = 0, -math.inf
        self._commands: deque[Command] = deque(maxlen=COMMANDS_REMEMBERED_MAX)
        self._command_number = 0
        self._refusals: deque[Refused] = deque(maxlen=COMMANDS_REMEMBERED_MAX)
        self._drawn: tuple[float, float, World] | None = None  # The last frame's time, tick and world.
        hello = {"name": messages.check_name(name), "schema": rules.schema.fingerprint() if rules else None}
        self.outbox = [pack([messages.HELLO, messages.VERSION, hello])]

    def outgoing(self) -> list[bytes]:
        """What to send, in order. Call it after each of the other methods."""
        outbox, self.outbox = self.outbox, []
        return outbox

    def _seconds(self, now_ns: int) -> float:
        return (now_ns - self._start_ns) / 1e9

    def receive(self, data: bytes, now_ns: int) -> None:
        """Raises Disconnected when the server says goodbye, and ProtocolError when it talks nonsense."""
        now = self._seconds(now_ns)
        self.received_bytes += len(data)
        with decoding(ProtocolError, "a message from the server"):
            number, *body = unpack(data)
            if number == messages.SNAPSHOT and self.session:
                self._on_snapshot(self.session, now, *body)
            elif number == messages.WELCOME and self.session is None:
                if body[0] != messages.VERSION:
                    raise Disconnected(messages.version_mismatch(body[0], messages.VERSION))
                self.session, self._round_trip = Session(Welcome.decode(body[1]), self._rules), now
            elif number == messages.REFUSED:
                if 0 <= (age := self._command_number - body[0]) < len(self._commands):
                    self._refusals.append(Refused(self._commands[-1 - age], str(body[1])))
            elif number == messages.MISMATCH and self._rules:
                raise _wrong_game(self._rules, str(body[0]), Schema.build(body[1]))
            elif number == messages.BYE:
                raise Disconnected(str(body[1]), int(body[0]))
            else:
                raise ValueError(f"unexpected message {brief(number)}")

    def _on_snapshot(
        self,
        session: Session,
        now: float,
        tick: int,
        slip: int,
        sync: bool,
        sections: Any,
        events: Any,
        own: Any,
    ) -> None:
        trailer, before, welcome = Trailer(*own), session.newest, session.welcome
        if type(tick) is not int or not (before.tick if before else 0) < tick < 2**62:
            raise ValueError("snapshots are out of order")
        snapshot = session.decoder.decode(tick, sections, sync=sync)
        if trailer.rows is not None:
            session.private_rows = trailer.rows
        session.private.merge(snapshot.tables, before and before.tables, session.private_rows)
        session.newest = snapshot
        session.scene.add(snapshot, session.decoder.decode_events([*events, *trailer.events]))
        session.scene.events_lost |= bool(trailer.events_lost)
        if before is None:
            session.origin = tick
            if welcome.player is not None:
                guess = slip / welcome.tick_rate - now + self._round_trip
                session.uplink = Uplink(session.schema.input, welcome.tick_rate, guess)
        session.timeline.add_snapshot(tick - session.origin, int(slip), now)
        if session.uplink and trailer.input_tick and slip == session.uplink.slip:
            session.uplink.feedback(trailer.input_tick - session.origin, trailer.early_us / 1e6, now)
        self.snapshots += 1
        self.syncs += bool(sync)
        self.report(self._start_ns + round(now * 1e9))

    def report(self, now_ns: int) -> None:
        """Say which snapshot we have, if that is overdue. Call it often, frames or no frames."""
        newest = self.session.newest if self.session else None
        now = self._seconds(now_ns)
        if newest and newest.tick > self._reported_tick and now - self._reported_at >= REPORT_SECONDS:
            self._reported_tick, self._reported_at = newest.tick, now
            self.outbox.append(pack([messages.SEEN, newest.tick]))

    def send(self, command: Command) -> None:
        session = self.session
        if session is None or session.welcome.player is None:
            return
        if type(command) not in session.schema.commands:
            raise GameError(f"{brief(command)} is not among the game's `commands`.")
        kind = session.schema.commands.index(type(command))
        data = pack([messages.COMMAND, self._command_number + 1, kind, command._to_plain()])
        try:
            messages.read_client_message(data)
        except ProtocolError as error:
            raise GameError(f"This {type(command).__name__} is too large to send: {error}.") from None
        self._command_number += 1
        self._commands.append(command)
        self.outbox.append(data)

    def finish(self) -> bool:
        """The connection is over: make the next frame the newest snapshot. Return False if that was done."""
        first_time, self._finished = not self._finished, True
        return first_time and self.snapshots > 0

    def update(
        self, now_ns: int, controls: Input | None = None, send: Callable[[Command], None] | None = None
    ) -> Frame | None:
        """Take this frame's controls, and return what to draw. None until the first snapshot.

        `frame.send` calls `send`, for a shell that must wrap our own.
        """
        session, now = self.session, self._seconds(now_ns)
        if session is None or session.newest is None:
            return None
        if controls is not None and not isinstance(controls, session.schema.input):
            raise GameError(
                f"Expected controls of the game's {session.schema.input.__name__}: {brief(controls)}."
            )
        scene, rate = session.scene, session.welcome.tick_rate
        # The first snapshot, or a sync, is all that there is to show until the timeline gets to it.
        moment = max(session.timeline.advance(now), scene.snapshots[0].tick - session.origin)
        if self._finished:
            moment = session.timeline.newest
        drawn_at, drawn_moment, drawn = self._drawn or (now, moment, None)
        if session.uplink and not self._finished:
            self._send_input(session, session.uplink, now, controls, drawn_moment)
        whole = math.floor(moment + 1e-9)
        tick = session.origin + whole
        world = scene.world(tick, scene.rows_at(tick, max(0.0, moment - whole)))
        self._drawn = (now, moment, world)
        lost, scene.events_lost = scene.events_lost, False
        return Frame(
            world=world,
            player=session.welcome.player,
            settings=session.settings,
            dt=frame_dt(now - drawn_at),
            time=(session.origin + moment) / rate,
            events=[timed.event for timed in scene.take_events(tick)],
            events_lost=lost,
            refusals=[self._refusals.popleft() for _ in range(len(self._refusals))],
            _previous=drawn,
            _send=send or self.send,
        )

    def _send_input(
        self, session: Session, uplink: Uplink, now: float, controls: Input | None, saw: float
    ) -> None:
        """`saw` is the tick of the frame that the player was looking at."""
        uplink.sample(session.schema.input() if controls is None else controls)
        if due := uplink.advance(now, session.timeline.newest, session.timeline.slip):
            tick, codes = due
            delay = max(0, round((tick - saw) * messages.DELAY_STEPS_PER_TICK))
            self._reported_tick, self._reported_at = session.origin + session.timeline.newest, now
            self.outbox.append(
                pack([messages.INPUT, session.origin + tick, codes, self._reported_tick, delay])
            )


def _wrong_game(rules: Rules, name: str, served: Schema) -> Disconnected:
    difference = served.difference(rules.schema, "on the server", "here")
    return Disconnected(f"wrong game: the server runs {name!r}, and {difference}", Close.WRONG_GAME)
