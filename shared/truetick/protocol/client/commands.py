"""The commands that a client has sent, remembered so that each runs once or is refused, across any drop."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from truetick.errors import GameError, ProtocolError
from truetick.prediction.frame import Frame, Refused
from truetick.protocol.client.fitting import brought_up_to_date
from truetick.protocol.client.session import Session
from truetick.protocol.from_client import CommandMessage, unpack_message
from truetick.text import brief
from truetick.world.keywords import is_server_only
from truetick.world.message import Command

# To send again after reconnecting, and so that a refusal can name one. Over either: the oldest are forgotten.
COMMANDS_REMEMBERED_MAX = 16_384
COMMAND_BYTES_REMEMBERED_MAX = 2**21
COMMANDS_WAITING_MAX = 32  # While reconnecting. Over: refused.
CRASHES_MAX = 2  # Of the server, that lose one command. Over: it may be the cause, so it is given up.

# A backlog goes out in batches that fit a server's default limits, which a client is not told.
_BATCH_COUNT = 32  # Half of what the server lets wait.
_BATCH_TICKS = 4  # In which the server runs a batch.
_BATCH_SECONDS = 0.2  # Between two, to keep under the server's limit on messages.
_UNPROVEN_SECONDS = 2  # A server sends no snapshots for this long to a client that it does not hear.


@dataclass(slots=True)
class _Remembered:
    """One command that the player has sent."""

    command: Command
    size_bytes: int
    refused: bool = False
    crashes: int = 0  # Restarts of the server that have lost it.


class _Batch(NamedTuple):
    """When a batch left."""

    seconds: float
    tick: int | None  # Of the newest snapshot, if there was one.
    inputs_sent: int


class SentCommands:
    """Numbers a player's commands with no gap, and keeps the latest.

    A welcome says how many the server has. Those after that are sent again, whether they never arrived or the
    server had them and lost them in a crash. They form the backlog, which goes out a batch at a time, because
    the server would refuse them as a burst. Later commands join its end, so the order is kept.

    No server says which commands it can no longer lose, so the oldest are forgotten. If one of those is lost
    after all, the view is told how many.
    """

    def __init__(self, transmit: Callable[[bytes], None]) -> None:
        # These two are for the next frame.
        self._refusals: list[Refused] = []
        self._lost_count = 0  # Commands that did not run, and that `_refusals` cannot name.
        self.backlog: deque[_Remembered] = deque()  # These have no number yet.
        self._transmit = transmit
        self._sent: deque[_Remembered] = deque()  # The last of these has `_last_number`.
        self._size_bytes = 0  # Of `_sent` and the backlog.
        self._last_number = 0
        self._waiting = 0  # How many were made while there was no connection.
        self._batch = _Batch(-math.inf, None, 0)

    def send(self, command: Command, session: Session, *, connected: bool) -> None:
        """Raises GameError for a command that the game lacks, or that is too large."""
        current = _in_todays_rules(command, session)
        if current is None:
            self._tell(Refused(command, "the rules have no such command"))
            return
        data = _encode(current, self._last_number + 1, session)
        remembered = _Remembered(current, len(data))
        has_room = self._make_room(len(data))
        if not has_room or (not connected and self._waiting >= COMMANDS_WAITING_MAX):
            self._refuse(remembered, "too many commands while reconnecting")
            return
        self._size_bytes += len(data)
        if not connected:
            self._waiting += 1
        if connected and not self.backlog:
            self._number_and_transmit(remembered, data)
        else:
            self.backlog.append(remembered)

    def _make_room(self, size_bytes: int) -> bool:
        """Forget old commands until one more fits. Those in the backlog have yet to run, so they stay."""
        while (
            len(self._sent) + len(self.backlog) >= COMMANDS_REMEMBERED_MAX
            or self._size_bytes + size_bytes > COMMAND_BYTES_REMEMBERED_MAX
        ):
            if not self._sent:
                return not self.backlog
            self._size_bytes -= self._sent.popleft().size_bytes
        return True

    def _number_and_transmit(self, remembered: _Remembered, data: bytes) -> None:
        self._transmit(data)
        self._last_number += 1
        self._sent.append(remembered)

    def on_refused(self, number: int, reason: str) -> None:
        age = self._last_number - number
        if 0 <= age < len(self._sent):
            self._refuse(self._sent[-1 - age], reason)

    def on_welcome(self, session: Session, now: float, *, server_restarted: bool) -> None:
        """Begin to send again what the server lacks, or refuse it if the seat is gone."""
        welcome = session.welcome
        lacking_count = self._last_number - welcome.commands
        if not welcome.returning:
            for remembered in self.backlog:
                self._refuse(remembered, "the seat is gone")
            self.backlog.clear()
            self._sent.clear()  # Of these, there is no telling whether they ran.
        elif lacking_count < 0:
            self._sent.clear()  # The seat has had commands from elsewhere, so our numbers mean nothing.
        else:
            self._lost_count += max(0, lacking_count - len(self._sent))
            for _ in range(min(lacking_count, len(self._sent))):
                remembered = self._sent.pop()
                if server_restarted:
                    remembered.crashes += 1
                if not remembered.refused:
                    self.backlog.appendleft(remembered)
        self._size_bytes = sum(remembered.size_bytes for remembered in (*self._sent, *self.backlog))
        self._last_number = welcome.commands
        self._waiting = 0
        self._send_batch(session, now)

    def on_snapshot(self, session: Session, applied_input: int, now: float) -> None:
        """Send the next batch, if the server has dealt with the last. Call this while there is a backlog.

        Commands have no answer, but messages arrive in order. So once the server has applied an input that
        left after a batch, it has that batch too. A client that draws no frames sends no inputs, and goes by
        the snapshots alone.
        """
        assert session.newest is not None
        batch = self._batch
        if batch.tick is None:
            self._batch = batch._replace(tick=session.newest.tick)
            return
        ticks = session.newest.tick - batch.tick
        has_arrived = (
            applied_input > batch.inputs_sent or ticks > _UNPROVEN_SECONDS * session.welcome.tick_rate
        )
        if has_arrived and ticks >= _BATCH_TICKS and now - batch.seconds >= _BATCH_SECONDS:
            self._send_batch(session, now)

    def send_backlog(self, session: Session) -> None:
        """All at once, for lockstep, where a command belongs to the step that follows it."""
        while self.backlog:
            self._send_batch(session, -math.inf)

    def into(self, frame: Frame) -> Frame:
        """The frame, with the refusals that have come since the last."""
        if self._refusals or self._lost_count:
            frame = replace(frame, refusals=self._refusals, commands_lost=self._lost_count)
            self._refusals = []
            self._lost_count = 0
        return frame

    def _send_batch(self, session: Session, now: float) -> None:
        self._batch = _Batch(now, session.newest.tick if session.newest else None, session.frames.inputs_sent)
        last_number = self._last_number + _BATCH_COUNT
        while self.backlog and self._last_number < last_number:
            remembered = self.backlog.popleft()
            reason = self._send_again(remembered, session)
            if reason is not None:
                self._size_bytes -= remembered.size_bytes
                self._refuse(remembered, reason)

    def _send_again(self, remembered: _Remembered, session: Session) -> str | None:
        """Send a command from the backlog, or return why not."""
        if remembered.crashes > CRASHES_MAX:
            return "the server keeps dying before it can run"
        try:
            command = _in_todays_rules(remembered.command, session)
            if command is None:
                return "the rules have no such command"
            data = _encode(command, self._last_number + 1, session)
        except GameError as error:  # The server has come back with other rules or limits.
            return str(error)
        remembered.command = command
        self._number_and_transmit(remembered, data)
        return None

    def _refuse(self, remembered: _Remembered, reason: str) -> None:
        """A server repeats its refusals after a drop, but the view hears of each only once."""
        if not remembered.refused:
            remembered.refused = True
            self._tell(Refused(remembered.command, reason))

    def _tell(self, refusal: Refused) -> None:
        if len(self._refusals) < COMMANDS_REMEMBERED_MAX:
            self._refusals.append(refusal)
        else:  # Nobody is drawing frames.
            self._lost_count += 1


def _encode(command: Command, number: int, session: Session) -> bytes:
    index = session.schema.commands.index(type(command))
    data = CommandMessage(number, index, command._to_plain()).encode()
    try:
        unpack_message(data, session.welcome.message_bytes_max)  # The server would hang up on it.
    except ProtocolError as error:
        raise GameError(f"This {type(command).__name__} is too large to send: {error}.") from None
    return data


def _in_todays_rules(command: Command, session: Session) -> Command | None:
    """The command as one of the session's own, or None if rules that were reloaded have no place for it."""
    types = session.schema.commands
    if type(command) in types:
        return command
    if isinstance(command, Command) and is_server_only(type(command)):
        raise GameError(f"{type(command).__name__} has sent_by='server', so a client cannot send it.")
    if not (session.welcome.reloads and isinstance(command, Command)):
        raise GameError(f"{brief(command)} is not among the game's `commands`.")
    namesakes = [one for one in types if one.__name__ == type(command).__name__]
    return brought_up_to_date(command, namesakes[0]) if namesakes else None
