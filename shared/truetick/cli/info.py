"""`truetick info`: describes a recording, or lists those in a folder. It runs no ticks."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import click

from truetick.cli.opening import progress_over
from truetick.cli.parts import Part, find_parts, replaced_after, summarise_tail
from truetick.cli.printing import print_json, print_rows, print_table
from truetick.recording.format import Header
from truetick.recording.reader import Reader
from truetick.recording.rerun import rules_for
from truetick.recording.summary import Summary, summarise
from truetick.replay.recording import first_keyframe_tick
from truetick.text import count, printable, size
from truetick.world.keywords import is_saved

BOOKMARKS_PRINTED_MAX = 20  # The latest ones.
PLAYERS_PRINTED_MAX = 8  # The earliest ones.

# What each reason for the end of a recording means.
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


class _FolderRow(NamedTuple):
    """One line of `info --all`. The names of its fields are the headings, and the keys in JSON."""

    room: str
    part: int
    epoch: int
    first_tick: int
    last_tick: int
    size_bytes: int
    file: str
    ending: str


def report_info(path: str, game: str | None, as_recorded: bool, as_json: bool) -> None:
    """Describe one recording. If it is damaged, raise after printing all that could be read."""
    with Reader.open(path) as reader:
        if game is not None or as_recorded:
            rules_for(reader, game, as_recorded=as_recorded)  # This raises if the rules do not fit.
        with progress_over(reader) as progress:
            summary = summarise(reader, progress=progress)
        if as_json:
            print_json(_info_facts(reader, summary))
        else:
            print_table(_info_in_words(reader, summary))
    summary.check_whole(reader.name)


def report_folder(folder: Path, as_json: bool) -> None:
    parts, _ = find_parts(folder)
    rows = [_folder_row(part, parts) for part in parts]
    if as_json:
        print_json({"recordings": [row._asdict() for row in rows]})
    else:
        print_rows(_FolderRow._fields, rows)
        size_bytes = sum(row.size_bytes for row in rows)
        click.echo(printable(f"{count(len(rows), 'file')}, {size(size_bytes)}"))


def ending_of(summary: Summary) -> str:
    """Say in words how a recording ends."""
    end = summary.end
    if end is None:
        ending = "unclosed: the server is still running, or was killed"
        if summary.aborted_tick is not None:
            ending += f"; tick {summary.aborted_tick} began and did not finish"
        if summary.cut_bytes:
            ending += f"; the last {size(summary.cut_bytes)} are cut short"
        return ending
    if end.error is not None:
        return f"the game raised in {end.hook} on tick {end.tick}: {end.error}"
    return _ENDINGS.get(end.reason, end.reason)


def loss_facts(summary: Summary) -> dict[str, Any]:
    """Return what `--json` says of anything that a recording lacks."""
    return {
        "closed": summary.end is not None,
        "aborted_tick": summary.aborted_tick,
        "cut_bytes": summary.cut_bytes,
        "lost_ticks": summary.gaps,
        "damaged_bytes": [(damage.start, damage.end) for damage in summary.damage],
    }


def _folder_row(part: Part, parts: list[Part]) -> _FolderRow:
    with Reader.open(part.path) as reader:
        tail = summarise_tail(reader)
        first_tick = first_keyframe_tick(reader)
    ending = ending_of(tail)
    last_that_counts = replaced_after(part, parts)
    if last_that_counts is not None and last_that_counts < tail.last_tick:
        ending += f"; a later epoch replaces the ticks after {last_that_counts}"
    return _FolderRow(
        room=part.header.room,
        part=part.header.part,
        epoch=part.header.epoch,
        first_tick=first_tick,
        last_tick=tail.last_tick,
        size_bytes=reader.size_bytes,
        file=part.path.name,
        ending=ending,
    )


def _info_facts(reader: Reader, summary: Summary) -> dict[str, Any]:
    header = reader.header
    return {
        "file": reader.name,
        "size_bytes": reader.size_bytes,
        "format": reader.version,
        "game": header.game.name,
        "source": header.game.source,
        "commit": header.commit or None,
        "room": header.room,
        "started": header.started,
        **asdict(header.setup),
        "platform": header.platform,
        "ticks": summary.ticks,
        "first_tick": summary.first_tick,
        "last_tick": summary.last_tick,
        "seconds": summary.ticks / header.setup.tick_rate,
        "ticks_given_up": summary.ticks_given_up,
        "late_ticks": summary.late_ticks,
        "bookmarks": [{"tick": tick, "player": player} for tick, player in summary.bookmarks],
        "frames": [{"tick": place.tick, "player": place.player} for place in reader.uploads],
        "origin": header.origin,
        "run": header.run,
        "epoch": header.epoch,
        "part": header.part,
        "keyframes": summary.keyframes,
        "snapshots": header.snapshots,
        "joins": summary.joins,
        "players": [{"id": player, "name": name} for player, name in summary.players.items()],
        "commands": summary.commands,
        "server_commands": summary.server_commands,
        "loads": summary.loads,
        "kinds": [kind.__name__ for kind in reader.schema.entities],
        "saved_kinds": [kind.__name__ for kind in reader.schema.saved_kinds],
        "ending": ending_of(summary),
        **loss_facts(summary),
    }


def _info_in_words(reader: Reader, summary: Summary) -> dict[str, object]:
    header = reader.header
    setup = header.setup
    seconds = summary.ticks / setup.tick_rate
    built_in = " (built in)" if header.game.built_in else ""
    commit = f", commit {header.commit}" if header.commit else ""
    kinds = [kind.__name__ + (" (saved)" if is_saved(kind) else "") for kind in reader.schema.entities]
    return {
        "file": f"{reader.name} ({size(reader.size_bytes)}, format {reader.version})",
        "game": f"{header.game.name}{built_in}, source {header.game.source}{commit}",
        "kinds": ", ".join(kinds) or "none",
        "started": _start_in_words(header),
        "ticks": f"{summary.ticks:,} ({seconds:.1f} s), from {summary.first_tick} to {summary.last_tick}",
        "rates": f"{setup.tick_rate} ticks and {setup.snapshot_rate} snapshots a second",
        "late": f"{count(summary.late_ticks, 'tick')}, and {summary.ticks_given_up:,} given up",
        "bookmarks": _bookmarks_in_words(reader, summary),
        "seed": setup.seed,
        "settings": ", ".join(f"{name}={value!r}" for name, value in setup.settings.items()) or "none",
        "players": _players_in_words(summary),
        "holds": _contents_in_words(reader, summary),
        "platform": ", ".join(f"{name} {value}" for name, value in header.platform.items()),
        "ending": ending_of(summary),
    }


def _contents_in_words(reader: Reader, summary: Summary) -> str:
    commands = count(summary.commands, "command")
    if reader.schema.server_commands:
        commands += f" ({summary.server_commands:,} from the server)"
    contents = [count(summary.keyframes, "keyframe"), commands]
    if reader.schema.saved_kinds:
        contents.append(f"{count(summary.loads, 'load')} of saved values")
    contents.append("the snapshot stream" if reader.header.snapshots else "no snapshot stream")
    return ", ".join(contents)


def _start_in_words(header: Header) -> str:
    words = f"{header.started}, room {header.room}"
    if header.origin:
        words += f", as a {header.origin}"
    if header.part > 1:
        words += f", part {header.part} of run {header.run}, epoch {header.epoch}"
    return words


def _bookmarks_in_words(reader: Reader, summary: Summary) -> str:
    with_frames = {(place.tick, place.player) for place in reader.uploads}
    bookmarks = []
    for tick, player in sorted({*summary.bookmarks, *with_frames})[-BOOKMARKS_PRINTED_MAX:]:
        if player in summary.players:
            who = summary.players[player]
        elif player:
            who = f"player {player}"
        else:
            who = "a spectator"
        frames = f" (with the frames of --player {player})" if (tick, player) in with_frames else ""
        bookmarks.append(f"tick {tick} by {who}{frames}")
    return ", ".join(bookmarks) or "none"


def _players_in_words(summary: Summary) -> str:
    words = f"{summary.joins:,} joined"
    names = [f"{player} {name}" for player, name in summary.players.items()]
    if names:
        words += ": " + ", ".join(names[:PLAYERS_PRINTED_MAX])
    if summary.joins > PLAYERS_PRINTED_MAX:
        words += ", ..."
    return words
