"""The state of a server at one moment, as `/rooms`, `/stats` and `/metrics` tell of it."""

from dataclasses import dataclass
from typing import Any

from truetick.protocol.server.status import RoomStatus


@dataclass(frozen=True, kw_only=True)
class RecordingReport:
    """How one room's recording is doing. The defaults are for a room that has none."""

    is_writing: bool = False
    is_losing_ticks: bool = False
    written_bytes: int = 0
    backlog_bytes: int = 0
    lag_seconds: float = 0  # Of game time that has run and is not yet written.


@dataclass(frozen=True, kw_only=True)
class RoomReport:
    """What the room's machine says of itself, and what only its host knows."""

    name: str
    status: RoomStatus
    sent_bytes: int
    recording: RecordingReport

    def stats(self) -> dict[str, Any]:
        """Its entry in `/stats`."""
        status = self.status
        return {
            "game": status.game,
            "tick": status.tick,
            "tick_rate": status.tick_rate,
            "snapshot_rate": status.snapshot_rate,
            "paused": status.paused,
            "speed": status.speed,
            "ticks_given_up": status.ticks_given_up,
            "players": status.connected_players,
            "players_away": status.away_players,
            "spectators": status.spectators,
            "entities": status.entities,
            "snapshots": status.snapshots,
            "syncs_sent": status.syncs_sent,
            "snapshots_skipped": status.snapshots_skipped,
            "sent_bytes": self.sent_bytes,
            "recorded_bytes": self.recording.written_bytes,
            "recording": self.recording.is_writing,
        }


@dataclass(frozen=True, kw_only=True)
class SavesReport:
    """How the store is doing. Its fields are also the entry `saves` in `/stats`."""

    is_up: bool
    outages: int
    lag_seconds: float  # For how long the oldest batch that is not yet written has waited.
    letters_waiting: int  # These two count the outbox of all the game's servers together.
    letters_set_aside: int


@dataclass(frozen=True, kw_only=True)
class ServerReport:
    """What the gauges in `/metrics` are read from."""

    rooms: list[RoomReport]
    parked_rooms: int
    connections: int
    disk_free_bytes: int
    disk_is_low: bool
    directory_is_up: bool | None  # None outside a cluster.
    saves: SavesReport | None = None  # None for a game that has no store.


def listing_of(name: str, status: RoomStatus) -> dict[str, Any]:
    """A room's entry in `/rooms`, and in a cluster's directory."""
    return {
        "name": name,
        "players": status.players,
        "max_players": status.max_players,
        "free_seats": status.free_seats,
        "spectators": status.spectators,
        "open": status.open,
    }
