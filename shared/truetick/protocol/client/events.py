"""What a client's machine asks of its driver, and what it tells it."""

from dataclasses import dataclass
from typing import TypeAlias

from truetick.errors import TruetickError
from truetick.protocol.client.endings import Dropped
from truetick.protocol.from_server import WelcomeMessage


@dataclass(frozen=True)
class Dial:
    """Open a connection, and then call `opened`, or `dial_failed` within that many seconds."""

    seconds_max: float
    room: str | None = None  # The room to go back to, without opening it. None on the first dial.
    place: str | None = None  # A node of a cluster, or None for the address that the user gave.
    seen_tick: int | None = None  # For a spectator who is going back: the tick of its newest snapshot.


@dataclass(frozen=True)
class HangUp:
    """Close the connection, and pass on nothing more from it.

    With `give_up_seat`, first send what is left and a close frame. Without, just cut it, since the server
    would take a close frame to mean that the player has left.
    """

    give_up_seat: bool


@dataclass(frozen=True)
class Welcomed:
    """The server has let us in."""

    welcome: WelcomeMessage
    after_redial: bool


@dataclass(frozen=True)
class WaitingForTick:
    """The game is paused, and a newcomer can join only on a tick."""


@dataclass(frozen=True)
class Reconnecting:
    """A connection that worked has dropped, and the machine has begun to redial."""

    cause: Dropped


@dataclass(frozen=True)
class Finished:
    """It is over, for that reason. This is the last event."""

    error: TruetickError


ClientEvent: TypeAlias = Dial | HangUp | Welcomed | WaitingForTick | Reconnecting | Finished
