"""Reads from a recording whose each seat was, for a server that goes on from it."""

from truetick.recording.format import ChunkKind
from truetick.recording.reader import Keyframe, Owner, Reader, Tick
from truetick.simulation.saving import load_players
from truetick.simulation.simulation import Simulation


def recorded_owners(reader: Reader, simulation: Simulation) -> dict[int, bytes]:
    """The mark of each player in that world, which is a moment of the recording. Some may have none."""
    _, offset = reader.keyframe_before(simulation.tick)
    marks: dict[int, bytes] = {}
    for item in reader.items([ChunkKind.SNAPSHOTS], offset):
        if isinstance(item, Keyframe):
            if item.tick > simulation.tick:
                break
            marks.update(item.owners)
        elif isinstance(item, Owner):
            marks[item.player] = item.mark
    return {player: mark for player, mark in marks.items() if player in simulation.state.players}


def last_owners(reader: Reader) -> dict[int, bytes]:
    """The mark of each player who is there as the recording ends. It needs no rules, and runs no tick."""
    _, offset = reader.last_keyframe
    marks: dict[int, bytes] = {}
    players: set[int] = set()
    for item in reader.items([ChunkKind.SNAPSHOTS], offset):
        if isinstance(item, Keyframe):
            marks.update(item.owners)
            players = set(load_players(item.world.get("players")))
        elif isinstance(item, Owner):
            marks[item.player] = item.mark
        elif isinstance(item, Tick) and item.digest:
            players.difference_update(item.record.leaves)
            players.update(player for player, _ in item.record.joins)
    return {player: mark for player, mark in marks.items() if player in players}
