"""The commands that a client has sent, remembered so that each runs once or is refused, across any drop."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from truetick.errors import GameError, ProtocolError
from truetick.prediction.frame import Refused
from truetick.protocol.client.fitting import brought_up_to_date
from truetick.protocol.client.session import Session
from truetick.protocol.from_client import CommandMessage, unpack_message
from truetick.text import brief
from truetick.world.message import Command

COMMANDS_REMEMBERED_MAX = 256  # To send again after reconnecting, and so that a refusal can name one.
COMMANDS_WAITING_MAX = 32  # While reconnecting. Over: refused.
CRASHES_MAX = 2  # Of the server, that lose one command. Over: it may be the cause, so it is given up.


@dataclass
class _Sent:
    """One command that has a number."""

    command: Command
    refused: bool = False
    crashes: int = 0  # Restarts of the server that have lost it.


class SentCommands:
    """Numbers a player's commands with no gap, and keeps the latest.

    A welcome says how many the server has. Those after that are sent again, whether they never arrived or the
    server had them and lost them in a crash. Refusals go to the session, for its next frame.
    """

    def __init__(self, transmit: Callable[[bytes], None]) -> None:
        self._transmit = transmit
        self._sent: deque[_Sent] = deque(maxlen=COMMANDS_REMEMBERED_MAX)
        self._last_number = 0
        self._waiting = 0  # How many of the latest were made while there was no connection.

    def send(self, command: Command, session: Session, *, connected: bool) -> None:
        """Raises GameError for a command that the game lacks, or that is too large."""
        self._send(_Sent(command), session, connected=connected)

    def _send(self, sent: _Sent, session: Session, *, connected: bool) -> None:
        command = _in_todays_rules(sent.command, session)
        if command is None:
            session.refusals.append(Refused(sent.command, "the rules have no such command"))
            return
        sent.command = command
        index = session.schema.commands.index(type(command))
        data = CommandMessage(self._last_number + 1, index, command._to_plain()).encode()
        try:
            unpack_message(data, session.welcome.message_bytes_max)  # The server would hang up on it.
        except ProtocolError as error:
            raise GameError(f"This {type(command).__name__} is too large to send: {error}.") from None
        if connected:
            self._transmit(data)
        elif self._waiting < COMMANDS_WAITING_MAX:
            self._waiting += 1
        else:
            session.refusals.append(Refused(command, "too many commands while reconnecting"))
            return
        self._last_number += 1
        self._sent.append(sent)

    def on_refused(self, number: int, reason: str, session: Session) -> None:
        age = self._last_number - number
        if 0 <= age < len(self._sent):
            _refuse(self._sent[-1 - age], reason, session)

    def on_welcome(self, session: Session, *, server_restarted: bool) -> None:
        """Send again what the server lacks, or refuse it if the seat is gone."""
        welcome = session.welcome
        if welcome.returning:
            lacking_count = max(self._last_number - welcome.commands, 0)
        else:
            lacking_count = self._waiting  # Of the others, there is no telling whether they ran.
        lacking = [self._sent.pop() for _ in range(min(lacking_count, len(self._sent)))]
        lacking.reverse()
        self._last_number = welcome.commands
        self._waiting = 0
        if not welcome.returning:
            self._sent.clear()
        for sent in lacking:
            if server_restarted:
                sent.crashes += 1
            if not welcome.returning:
                _refuse(sent, "the seat is gone", session)
            elif sent.crashes > CRASHES_MAX:
                _refuse(sent, "the server keeps dying before it can run", session)
            elif not sent.refused:
                self._send(sent, session, connected=True)


def _refuse(sent: _Sent, reason: str, session: Session) -> None:
    """A server repeats its refusals after a drop, but the view hears of each only once."""
    if not sent.refused:
        sent.refused = True
        session.refusals.append(Refused(sent.command, reason))


def _in_todays_rules(command: Command, session: Session) -> Command | None:
    """The command as one of the session's own, or None if rules that were reloaded have no place for it."""
    types = session.schema.commands
    if type(command) in types:
        return command
    if not (session.welcome.reloads and isinstance(command, Command)):
        raise GameError(f"{brief(command)} is not among the game's `commands`.")
    namesakes = [one for one in types if one.__name__ == type(command).__name__]
    return brought_up_to_date(command, namesakes[0]) if namesakes else None
