"""What a room tells its shell. Most ticks have nothing to tell."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from truetick.errors import GameCrash
from truetick.protocol.messages import Close
from truetick.simulation.record import TickRecord
from truetick.world.state import Player


@dataclass(frozen=True)
class PlayerEvent:
    """Something that happened to one player, on the tick that has just run."""

    player: int
    name: str


class Joined(PlayerEvent):
    """The game has a new player."""


class Left(PlayerEvent):
    """The player is gone for good, with their entities."""


class WentAway(PlayerEvent):
    """The player's connection dropped. Their seat is held for a while."""


class CameBack(PlayerEvent):
    """The player is connected again."""


@dataclass(frozen=True)
class AgentEvent:
    """Something that happened to a player in lockstep, where the next tick may be a long time coming."""

    player: int
    name: str


@dataclass(frozen=True)
class Arrived(AgentEvent):
    """It has been welcomed."""

    missing: int  # How many more must come before the first tick.


class Dropped(AgentEvent):
    """Its connection is gone, and its seat is held."""


class Withdrew(AgentEvent):
    """It is gone before its first tick, so the game never hears of it."""


@dataclass(frozen=True)
class Stalled(AgentEvent):
    """That tick has been waiting for its step for a while."""

    tick: int


@dataclass(frozen=True)
class PassedOver(AgentEvent):
    """From that tick on, the rest do not wait for it until it steps again."""

    tick: int


@dataclass(frozen=True)
class Bookmarked:
    """Somebody marked a tick in the recording."""

    tick: int
    player: int | None  # None for a spectator.


@dataclass(frozen=True)
class FramesRefused:
    """The frames that came with a player's bookmark were not kept, because a quota is used up."""

    player: int


@dataclass(frozen=True)
class CommandRan:
    """One of the server's own commands has run. `RoomMachine.send_command` gave it that number."""

    number: int
    tick: int
    refusal: str | None  # The game's reason, if it said no.


@dataclass(frozen=True)
class Overran:
    """A tick took longer than the time between two."""

    tick: int
    cost_ns: int
    allowed_ns: int


@dataclass(frozen=True)
class FellBehind:
    """A tick began too late to catch up. No tick is skipped: all from now on run that much later."""

    tick: int
    late_ns: int
    ticks_given_up: int
    ticks_given_up_in_all: int


@dataclass(frozen=True)
class Crashed:
    """The game raised, and the room has stopped."""

    crash: GameCrash
    # Its rules can be reloaded, so it has kept its connections for another machine to `take_over`.
    kept_connections: bool
    parked: bool = False  # Its rules were on probation, so its clients have been told to keep redialling.


@dataclass(frozen=True)
class Ended:
    """The room has stopped with no crash, and closed its connections."""

    code: Close
    reason: str


RoomEvent: TypeAlias = (
    Joined
    | Left
    | WentAway
    | CameBack
    | AgentEvent
    | Bookmarked
    | FramesRefused
    | CommandRan
    | Overran
    | FellBehind
    | Crashed
    | Ended
)


def player_events(record: TickRecord, players_before: Mapping[int, Player]) -> list[RoomEvent]:
    """The comings and goings in a tick's record, in the order in which the game met them."""
    events: list[RoomEvent] = []
    for player in record.leaves:
        if player in players_before:
            events.append(Left(player, players_before[player].name))
    for player, connected in record.links:
        before = players_before.get(player)
        if before is None or before.connected == connected:
            continue
        if connected:
            events.append(CameBack(player, before.name))
        else:
            events.append(WentAway(player, before.name))
    for player, name in record.joins:
        events.append(Joined(player, name))
    return events
