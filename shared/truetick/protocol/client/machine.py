"""The client's end of the protocol: bytes and controls go in, frames and bytes come out."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from truetick.errors import GameError, ProtocolError, TruetickError, decoding
from truetick.loading.rules import Rules, built_in_rules
from truetick.names import check_name
from truetick.packing import pack, unpack
from truetick.prediction.frame import Frame, Refused
from truetick.protocol import messages
from truetick.protocol.client.session import Session
from truetick.protocol.messages import Close, SnapshotMessage, Welcome
from truetick.rules.inputs import Input
from truetick.rules.schema import Schema
from truetick.simulation.adapting import converted
from truetick.text import brief, printable
from truetick.world.message import Command, Message

REPORT_SECONDS = 0.25  # How often to say which snapshot we have, when no input has said it.
COMMANDS_REMEMBERED_MAX = 256  # To send again after reconnecting, and so that a refusal can name one.
CRASHES_MAX = 2  # With one command unrecorded. Over: it may be the cause, so it is given up.
COMMANDS_WAITING_MAX = 32  # While reconnecting. Over: refused.


class Disconnected(TruetickError):
    """The connection is over, or never began."""

    def __init__(self, reason: str, code: int | None = None) -> None:
        super().__init__(printable(reason))
        self.code = code

    @property
    def orderly(self) -> bool:
        """Whether the game ended or the server was stopped, with nothing wrong."""
        return self.code in (Close.ENDED, Close.SHUTDOWN, Close.RESTARTING, Close.EMPTY, Close.MOVED)


class Dropped(Disconnected):
    """Nobody meant it to be over, so it is worth dialling again."""


@dataclass
class _Sent:
    command: Command
    refused: bool = False
    crashes: int = 0  # Restarts of the server that have lost it.


class Replica:
    def __init__(self, rules: Rules | None, now_ns: int, *, name: str = "") -> None:
        """Make it when the socket opens. With no rules, it takes a built-in game's or does without."""
        self.session: Session | None = None
        self.paused = False  # Known even before the welcome, for which a new player must wait.
        self.received_bytes = self.sent_bytes = self.snapshots = self.syncs = self.returns = 0
        self.connected = False
        self.predicts = True
        self.follow: Callable[[Welcome], Rules | None] | None = None  # Gives the rules after a reload.
        self._outbox: list[bytes] = []
        self._rules, self._start_ns, self._name = rules, now_ns, check_name(name)
        self._earlier: Session | None = None  # What is drawn until a new connection has a snapshot.
        self._commands: deque[_Sent] = deque(maxlen=COMMANDS_REMEMBERED_MAX)
        self._command_number = self._commands_waiting = 0
        self.dial(now_ns)

    def drop(self) -> None:
        """The connection is lost. Frames go on, and commands wait."""
        self.connected, self._outbox = False, []

    def dial(self, now_ns: int, epoch: int = 0) -> None:
        """A socket has opened: say hello, as the same player if there was one."""
        session, schema = self.session, self.session or self._rules
        hello: dict[str, object] = {"name": self._name, "schema": schema and schema.schema.fingerprint()}
        if epoch or (
            session and session.welcome.reloads
        ):  # The welcome will show whether the rules still fit.
            hello |= {"schema": None, "epoch": epoch}
        if session and session.welcome.token:
            newest = session.newest or (self._earlier and self._earlier.newest)
            hello |= {"token": session.welcome.token, "seen": newest.tick if newest else 0}
        self.connected, self._dialled_at = False, self._seconds(now_ns)
        self._reported_tick, self._reported_at = 0, -math.inf
        self.places = ""  # A cluster's nodes, if they have changed since.
        self._outbox = [pack([messages.HELLO, messages.VERSION, hello])]

    def outgoing(self) -> list[bytes]:
        """What to send, in order. Call it after each of the other methods."""
        outbox, self._outbox = self._outbox, []
        self.sent_bytes += sum(map(len, outbox))
        return outbox

    def _seconds(self, now_ns: int) -> float:
        return (now_ns - self._start_ns) / 1e9

    def receive(self, data: bytes, now_ns: int) -> None:
        """Raises Disconnected when the server says goodbye, and ProtocolError when it talks nonsense."""
        self.received_bytes += len(data)
        with decoding(ProtocolError, "a message from the server"):
            number, *body = unpack(data)
            if number == messages.SNAPSHOT and self.session and self.connected:
                self.session.add_snapshot(message := SnapshotMessage(*body), self._seconds(now_ns))
                self.snapshots += 1
                self._earlier = None
                self.syncs += bool(message.sync)
                self.report(now_ns)
            elif number == messages.WELCOME and not self.connected:
                if body[0] != messages.VERSION:
                    raise Disconnected(messages.version_mismatch(body[0], messages.VERSION))
                self._welcomed(self._begin(Welcome.decode(body[1]), self._seconds(now_ns) - self._dialled_at))
            elif number == messages.REFUSED and self.session:
                if 0 <= (age := self._command_number - body[0]) < len(self._commands):
                    self._refuse(self._commands[-1 - age], str(body[1]))
            elif number == messages.PACE:
                tick, slip, speed, self.paused = int(body[0]), int(body[1]), float(body[2]), bool(body[3])
                if self.session and self.connected:
                    self.session.change_pace(tick, slip, speed, self.paused, self._seconds(now_ns))
            elif number == messages.RELOAD:
                self.dial(now_ns, int(body[0]))
            elif number == messages.PLACES:
                self.places = body[0] + ""
            elif number == messages.MISMATCH and (ours := self.session or self._rules):
                raise _wrong_game(str(body[0]), _difference(body[1], ours.schema))
            elif number == messages.BYE:
                raise ending(str(body[1]), int(body[0]))
            else:
                raise ValueError(f"unexpected message {brief(number)}")

    def _welcomed(self, session: Session) -> None:
        """Commands that the server lacks go again. It may have had them, and lost them in a crash."""
        earlier, welcome, waiting = self.session, session.welcome, self._commands_waiting
        self.session, self.connected, self._commands_waiting = session, True, 0
        self._earlier = earlier if earlier and earlier.newest else self._earlier
        session.predictor = session.predictor if self.predicts else None
        missing = max(self._command_number - welcome.commands, 0) if welcome.returning else waiting
        lacking = [self._commands.pop() for _ in range(min(missing, len(self._commands)))]
        self._command_number = welcome.commands
        if earlier and welcome.returning:
            session.succeed(earlier)
            self.returns += 1
        else:
            self._commands.clear()
        for sent in reversed(lacking):
            sent.crashes += bool(earlier and earlier.welcome.process != welcome.process)
            if not welcome.returning or sent.crashes > CRASHES_MAX:
                self._refuse(
                    sent,
                    "the server keeps dying before it can run" if welcome.returning else "the seat is gone",
                )
            elif not sent.refused:
                number = self._command_number
                self.send(sent.command)
                if self._command_number > number:
                    self._commands[-1] = sent

    def _refuse(self, sent: _Sent, reason: str) -> None:
        if self.session and not sent.refused:
            sent.refused = True
            self.session.refusals.append(Refused(sent.command, reason))

    def _begin(self, welcome: Welcome, round_trip: float) -> Session:
        if self.follow and welcome.reloads:
            self._rules = self.follow(welcome)
        rules = self._rules or built_in_rules(welcome.game)
        if rules is not None and (difference := misfit(rules, welcome)) is None:
            return Session(welcome, rules, rules.schema, round_trip)
        if self._rules is not None:
            raise _wrong_game(welcome.game.name, difference)
        known = self.session and self.session.schema.describe() == welcome.schema
        served = self.session.schema if self.session and known else Schema.build(welcome.schema)
        return Session(welcome, None, served, round_trip)

    def report(self, now_ns: int) -> None:
        """Say which snapshot we have, if that is overdue. Call it often, frames or no frames."""
        if not self.connected or self.session is None or (newest := self.session.newest) is None:
            return
        now, wait = self._seconds(now_ns), REPORT_SECONDS / max(1, self.session.clock.speed)
        if newest.tick > self._reported_tick and now - self._reported_at >= wait:
            self._reported_tick, self._reported_at = newest.tick, now
            self._outbox.append(pack([messages.SEEN, newest.tick]))

    def send(self, command: Command) -> None:
        session = self.session
        if session is None or session.welcome.player is None:
            return
        if type(command) not in session.schema.commands:
            if not (session.welcome.reloads and isinstance(command, Command)):
                raise GameError(f"{brief(command)} is not among the game's `commands`.")
            namesakes = [kind for kind in session.schema.commands if kind.__name__ == type(command).__name__]
            if (current := _brought_up_to_date(command, namesakes)) is None:
                return session.refusals.append(Refused(command, "the rules have no such command"))
            command = current
        kind = session.schema.commands.index(type(command))
        data = pack([messages.COMMAND, self._command_number + 1, kind, command._to_plain()])
        try:
            messages.read_client_message(data, session.welcome.message_bytes_max)
        except ProtocolError as error:
            raise GameError(f"This {type(command).__name__} is too large to send: {error}.") from None
        if self.connected:
            self._outbox.append(data)
        elif self._commands_waiting == COMMANDS_WAITING_MAX:
            return session.refusals.append(Refused(command, "too many commands while reconnecting"))
        self._commands_waiting += not self.connected
        self._command_number += 1
        return self._commands.append(_Sent(command))

    def bookmark(self) -> int | None:
        """Mark the tick that was last drawn in the server's recording, and return it."""
        if not self.connected or self.session is None or self.session.newest is None:
            return None
        self._outbox.append(pack([messages.BOOKMARK, self.session.drawn_tick]))
        return self.session.drawn_tick

    def finish(self) -> bool:
        """The connection is over: make the next frame the newest snapshot. Return False if that was done."""
        if self.session is None or self.session.newest is None or self.session.finished:
            return False
        self.session.finished = True
        return True

    def take_controls(self, controls: Input | None, now_ns: int) -> None:
        """Call before each `frame`."""
        session, now = self.session, self._seconds(now_ns)
        if session and session.welcome.reloads and isinstance(controls, Input):
            controls = _brought_up_to_date(controls, [session.schema.input])
        if self.connected and session and session.newest and (due := session.take_controls(controls, now)):
            self._reported_tick, self._reported_at = session.newest.tick, now
            self._outbox.append(
                pack([messages.INPUT, due.tick, due.codes, session.newest.tick, due.delay_steps])
            )

    def frame(self, now_ns: int, send: Callable[[Command], None]) -> Frame | None:
        """What to draw, or None until the first snapshot. `frame.send` will call `send`."""
        session = self._earlier or self.session
        if session is None or session.newest is None:
            return None
        frame = session.frame(self._seconds(now_ns), send)
        return frame if self.connected and not self._earlier else replace(frame, connected=False)


def _brought_up_to_date(message: Message, kinds: Sequence[type[Message]]) -> Any:
    """A view makes its messages with the old classes until it is reloaded too. None if it does not fit."""
    for kind in kinds:
        with suppress(TruetickError):
            return message if isinstance(message, kind) else converted(message, kind)
    return None


def ending(reason: str, code: int) -> Disconnected:
    return (Dropped if code in (Close.RESTARTING, Close.IDLE, Close.MOVED) else Disconnected)(reason, code)


def misfit(rules: Rules, welcome: Welcome) -> str | None:
    """Why those rules cannot be a client's for that server."""
    if rules.schema.describe() != welcome.schema:
        return _difference(welcome.schema, rules.schema)
    for name, setting in rules.game._settings().items():
        if setting.visible == "all" and name not in welcome.settings:
            return f"the setting {name} is here, but the server lacks or hides it"
    return None


def _difference(served: dict[str, Any], ours: Schema) -> str | None:
    return Schema.build(served).difference(ours, "on the server", "here")


def _wrong_game(name: str, difference: str | None) -> Disconnected:
    return Disconnected(f"wrong game: the server runs {name!r}, and {difference}", Close.WRONG_GAME)
