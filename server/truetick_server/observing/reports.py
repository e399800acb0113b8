"""What `/rooms` and `/stats` say of a room."""

from typing import Any

from truetick_server.hosting.room import Room


def listing_of(room: Room) -> dict[str, Any]:
    authority, state = room.authority, room.authority.simulation.state
    return {
        "name": room.name,
        "players": len(state.players),
        "max_players": authority.simulation.rules.game.max_players,
        "free_seats": authority.free_seats,
        "spectators": len(authority.watching) - len(authority.players),
        "open": state.open,
    }


def report_on(room: Room) -> dict[str, Any]:
    authority, broadcast, tape = room.authority, room.authority.broadcast, room.tape
    simulation = authority.simulation
    return {
        "game": simulation.rules.identity.name,
        "tick": simulation.tick,
        "tick_rate": room.setup.tick_rate,
        "snapshot_rate": room.setup.snapshot_rate,
        "paused": authority.pace.paused,
        "speed": authority.pace.speed,
        "ticks_given_up": authority.schedule.slip,
        "players": len(authority.players),
        "players_away": len(authority.roster.away),
        "spectators": len(authority.watching) - len(authority.players),
        "entities": sum(map(len, simulation.stores)),
        "snapshots": broadcast.snapshots,
        "syncs_sent": broadcast.syncs,
        "snapshots_skipped": broadcast.skips,
        "sent_bytes": room.sent_bytes,
        "recorded_bytes": tape.written_bytes if tape else 0,
        "recording": bool(tape and tape.failure is None),
    }
