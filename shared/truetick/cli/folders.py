"""`info --all` and `verify --all`: a folder's recordings, as chains of parts."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import click

from truetick.cli.info import ending_of
from truetick.cli.opening import progress_over
from truetick.cli.printing import print_json, print_rows
from truetick.cli.verify import print_verdict
from truetick.errors import RecordingError
from truetick.recording.format import SUFFIX, Header, Kind
from truetick.recording.reader import Keyframe, Reader, Tick
from truetick.recording.rerun import rules_for
from truetick.recording.summary import summarise
from truetick.recording.verify import verify
from truetick.text import count, printable, size

log = logging.getLogger("truetick")


class Part(NamedTuple):
    path: Path
    header: Header


def _parts(folder: Path, faults: list[str]) -> list[Part]:
    """Each room's run in order. A file that a kill cut off before its first keyframe holds nothing."""
    if not folder.is_dir():
        raise RecordingError(f"--all takes a folder, and {folder} is not one")
    parts = []
    for path in sorted(folder.glob(f"*{SUFFIX}")):
        with ExitStack() as stack:
            try:
                reader = stack.enter_context(Reader.open(path))
                if summarise(reader, reader.last_keyframe[1]).first_tick is not None:
                    parts.append(Part(path, reader.header))
                    continue
            except RecordingError as error:
                if path.is_file() and path.stat().st_size > 2**16:
                    faults.append(str(error))
        log.warning("%s holds no tick that can be read", path)
    if not parts:
        raise RecordingError(f"there is no recording (*{SUFFIX}) in {folder}")
    return sorted(
        parts, key=lambda part: (part.header.room, part.header.run, part.header.epoch, part.header.part)
    )


def _digests(reader: Reader, tick: int) -> Iterator[tuple[int, bytes]]:
    for item in reader.items([Kind.SNAPSHOTS], reader.keyframe_before(tick)[1]):
        if isinstance(item, Keyframe):
            yield item.tick, item.digest
        elif isinstance(item, Tick) and item.digest:
            yield item.record.tick, item.digest


def _parent(part: Part, parts: list[Part]) -> Part | None:
    """The one before it in its history. A node that had lost the room may have begun a later one."""
    ours = part.header
    earlier = [
        other
        for other in parts
        if (other.header.run, other.header.room) == (ours.run, ours.room)
        and other.header.part < ours.part
        and other.header.epoch <= ours.epoch
    ]
    return earlier[-1] if earlier and ours.parent and ours.run else None


def _successor_tick(part: Part, parts: list[Part]) -> int | None:
    """The tick from which a later epoch goes on. What this part has after that did not happen."""
    ours = part.header
    ticks = [
        other.header.parent.get("tick")
        for other in parts
        if other.header.run == ours.run != "" and other.header.epoch > ours.epoch and other.header.parent
    ]
    return min((tick for tick in ticks if isinstance(tick, int)), default=None)


def _break_between(earlier: Part, later: Part) -> str | None:
    parent, before = later.header.parent or {}, earlier.header
    if "clip" in (before.origin, later.header.origin) or "shrink" in (before.origin, later.header.origin):
        return None
    wanted, reached = parent.get("tick"), 0
    if not isinstance(wanted, int):
        return f"{later.path} names no tick that it goes on from"
    with Reader.open(earlier.path) as reader:
        for reached, digest in _digests(reader, wanted):
            if reached == wanted:
                return (
                    None
                    if digest == parent.get("digest")
                    else f"{later.path} does not go on from {earlier.path}"
                )
    return f"ticks {reached + 1} to {wanted} are lost, between {earlier.path} and {later.path}"


def verify_all(folder: Path, game: str | None, as_json: bool) -> bool:
    """Return whether every part replays. Raises, after all that, if something is lost or was passed over."""
    faults: list[str] = []
    parts, bad, ticks = _parts(folder, faults), [], 0
    for part in parts:
        with Reader.open(part.path) as reader, progress_over(reader) as progress:
            rules = rules_for(reader, game, same_fields=False)
            if difference := reader.schema.difference(rules.schema, "in it", "in the rules"):
                faults.append(f"{part.path} was not verified, because {difference}")
                continue
            verdict = verify(reader, rules, progress)
        if not as_json:
            print_verdict(reader, rules, verdict, False)
        ticks += verdict.ticks
        try:
            verdict.summary.check_whole(reader.name) if verdict.ok else bad.append(str(part.path))
        except RecordingError as error:
            faults.append(str(error))
    faults += [
        fault
        for part in parts
        if (parent := _parent(part, parts)) and (fault := _break_between(parent, part))
    ]
    if as_json:
        print_json(
            {"ok": not bad and not faults, "files": len(parts), "ticks": ticks, "bad": bad, "lost": faults}
        )
    if faults and not bad:
        raise RecordingError(faults[0] + f", and {count(len(faults) - 1, 'more fault')}" * (len(faults) > 1))
    return not bad


def list_all(folder: Path, as_json: bool) -> None:
    rows, parts = [], _parts(folder, [])
    for path, header in parts:
        with Reader.open(path) as reader:
            tail = summarise(reader, reader.last_keyframe[1])
            keyframes = (
                item for item in reader.items([Kind.TICKS, Kind.SNAPSHOTS]) if isinstance(item, Keyframe)
            )
            first = next((keyframe.tick for keyframe in keyframes), 0)
        ending, counted = ending_of(tail), _successor_tick(Part(path, header), parts)
        if counted is not None and counted < tail.last_tick:
            ending += f"; a later epoch replaces the ticks after {counted}"
        where = (header.room, header.part, header.epoch)
        rows.append((*where, first, tail.last_tick, reader.size_bytes, path.name, ending))
    headings = ("room", "part", "epoch", "first_tick", "last_tick", "size_bytes", "file", "ending")
    if as_json:
        return print_json({"recordings": [dict(zip(headings, row, strict=True)) for row in rows]})
    print_rows(headings, rows)
    return click.echo(printable(f"{count(len(rows), 'file')}, {size(sum(row[5] for row in rows))}"))
