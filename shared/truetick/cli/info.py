"""`truetick info`."""

from dataclasses import asdict
from typing import Any

from truetick import text
from truetick.cli.printing import print_json, print_table
from truetick.recording.reader import Reader
from truetick.recording.summary import Summary

_ENDINGS = {
    "shutdown": "the server was stopped",
    "ended": "the game ended",
    "clipped": "cut from a longer run",
    "continued": "it goes on in the next part",
    "reloaded": "the rules were reloaded, and the next part has what they played",
    "moved": "the room moved to another node",
    "restarting": "the server was stopped, to be resumed",
    "empty": "the room stood empty",
}
BOOKMARKS_PRINTED_MAX = 20


def ending_of(summary: Summary) -> str:
    end = summary.end
    if end is not None and end.error is not None:
        return f"the game raised in {end.hook} on tick {end.tick}: {end.error}"
    if end is not None:
        return _ENDINGS.get(end.reason, end.reason)
    ending = "unclosed: the server is still running, or was killed"
    if summary.aborted_tick is not None:
        ending += f"; tick {summary.aborted_tick} began and did not finish"
    return ending + (f"; the last {text.size(summary.cut_bytes)} are cut short" if summary.cut_bytes else "")


def loss_facts(summary: Summary) -> dict[str, Any]:
    return {
        "closed": summary.end is not None,
        "aborted_tick": summary.aborted_tick,
        "cut_bytes": summary.cut_bytes,
        "lost_ticks": summary.gaps,
        "damaged_bytes": [damage[:2] for damage in summary.damage],
    }


def print_info(reader: Reader, summary: Summary, as_json: bool) -> None:
    header, setup = reader.header, reader.header.setup
    seconds = summary.ticks / setup.tick_rate
    if as_json:
        return print_json(
            {
                "file": reader.name,
                "size_bytes": reader.size_bytes,
                "format": reader.version,
                "game": header.game.name,
                "source": header.game.source,
                "room": header.room,
                "started": header.started,
                **asdict(setup),
                "platform": header.platform,
                "ticks": summary.ticks,
                "first_tick": summary.first_tick,
                "last_tick": summary.last_tick,
                "seconds": seconds,
                "ticks_given_up": summary.ticks_given_up,
                "late_ticks": summary.late_ticks,
                "bookmarks": [{"tick": tick, "player": player} for tick, player in summary.bookmarks],
                "origin": header.origin,
                **{name: getattr(header, name) for name in ("run", "epoch", "part")},
                "keyframes": summary.keyframes,
                "snapshots": header.snapshots,
                "joins": summary.joins,
                "players": [{"id": player, "name": name} for player, name in summary.players.items()],
                "commands": summary.commands,
                "kinds": [kind.__name__ for kind in reader.schema.entities],
                "ending": ending_of(summary),
                **loss_facts(summary),
            }
        )
    names = ", ".join(f"{player} {name}" for player, name in list(summary.players.items())[:8])
    part = f", part {header.part} of run {header.run}, epoch {header.epoch}" * (header.part > 1)
    origin = f", as a {header.origin}" * bool(header.origin)
    bookmarks = ", ".join(
        f"tick {tick} by {summary.players.get(player, f'player {player}' if player else 'a spectator')}"
        for tick, player in summary.bookmarks[-BOOKMARKS_PRINTED_MAX:]
    )
    print_table(
        {
            "file": f"{reader.name} ({text.size(reader.size_bytes)}, format {reader.version})",
            "game": f"{header.game.name}{' (built in)' * header.game.built_in}, source {header.game.source}",
            "kinds": ", ".join(kind.__name__ for kind in reader.schema.entities) or "none",
            "started": f"{header.started}, room {header.room}{origin}{part}",
            "ticks": f"{summary.ticks:,} ({seconds:.1f} s), from {summary.first_tick} to {summary.last_tick}",
            "rates": f"{setup.tick_rate} ticks and {setup.snapshot_rate} snapshots a second",
            "late": f"{text.count(summary.late_ticks, 'tick')}, and {summary.ticks_given_up:,} given up",
            "bookmarks": bookmarks or "none",
            "seed": setup.seed,
            "settings": ", ".join(f"{name}={value!r}" for name, value in setup.settings.items()) or "none",
            "players": f"{summary.joins:,} joined{': ' * bool(names)}{names}{', ...' * (summary.joins > 8)}",
            "holds": f"{text.count(summary.keyframes, 'keyframe')}, {text.count(summary.commands, 'command')}"
            f", {'the' if header.snapshots else 'no'} snapshot stream",
            "platform": ", ".join(f"{name} {value}" for name, value in header.platform.items()),
            "ending": ending_of(summary),
        }
    )
