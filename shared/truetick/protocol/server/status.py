"""A room at one moment, for whoever lists rooms, chooses among them or reports on them."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class RoomStatus:
    """Made by `RoomMachine.status`. It does not change as the room goes on."""

    game: str
    tick: int
    tick_rate: int
    snapshot_rate: int
    stopped: bool

    paused: bool
    speed: float
    steps_left: int  # Ticks that it will still run, although it is paused.
    ticks_given_up: int

    players: int  # In the world, whether or not they are connected.
    connected_players: int
    away_players: int  # Dropped, with their seats held.
    spectators: int
    max_players: int
    free_seats: int  # Less one for each connection that is still to get a seat.
    open: bool  # Whether the game takes newcomers.

    entities: int
    snapshots: int
    syncs_sent: int
    snapshots_skipped: int
