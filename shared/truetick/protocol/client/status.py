"""What a client's machine says of the game that it has joined, and of its connection."""

from dataclasses import dataclass
from typing import NamedTuple

from truetick.loading.rules import Rules
from truetick.protocol.from_server import WelcomeMessage
from truetick.rules.schema import Schema


@dataclass(frozen=True)
class JoinedGame:
    """The latest welcome, and what the client plays by since then."""

    welcome: WelcomeMessage
    rules: Rules | None  # None if it has none that fit, and so does not predict.
    schema: Schema


class Vitals(NamedTuple):
    """How a connection is doing. Times are in seconds."""

    ping: float | None  # None for a spectator, who sends nothing to measure it by.
    jitter: float  # From the promptest recent snapshots to the latest.
    buffered: float  # From the moment drawn to the newest snapshot. Negative while extrapolating.
    lead: float  # From the moment drawn to the moment predicted.
    frames: int
    starved_frames: int  # Those with no snapshot to blend toward.
    corrections: int
    tick_cost: float
