"""What a shell may ask of a room, with `RoomMachine.request`."""

from dataclasses import dataclass
from typing import TypeAlias

from truetick.protocol.messages import Close


@dataclass(frozen=True)
class Pause:
    """Run no more ticks. Clients stay connected."""


@dataclass(frozen=True)
class Resume:
    """End a pause."""


@dataclass(frozen=True)
class Step:
    """Pause, after that many more ticks."""

    ticks: int = 1


@dataclass(frozen=True)
class SetSpeed:
    """Run ticks that many times as often. `dt` is the same at every speed."""

    speed: float


@dataclass(frozen=True)
class TellPlaces:
    """Tell every client the places in a cluster that it can redial through."""

    places: str


@dataclass(frozen=True)
class Stop:
    """Send the last state, close every connection with that code and reason, and end the recording."""

    code: Close
    reason: str


@dataclass(frozen=True)
class StopForReload:
    """End the recording, but keep the connections for a machine with other rules to `take_over`."""


PaceRequest: TypeAlias = Pause | Resume | Step | SetSpeed
RoomRequest: TypeAlias = PaceRequest | TellPlaces | Stop | StopForReload
