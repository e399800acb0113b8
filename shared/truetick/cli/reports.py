"""What `verify` and `info` print."""

import logging
from dataclasses import asdict
from typing import Any

import click

from truetick import text
from truetick.cli import print_json, print_table
from truetick.loading.rules import Rules
from truetick.recording.format import this_platform
from truetick.recording.reader import Reader
from truetick.recording.summary import Summary
from truetick.recording.verify import Verdict

log = logging.getLogger("truetick")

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


def _losses(summary: Summary) -> dict[str, Any]:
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
                **_losses(summary),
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


def print_verdict(reader: Reader, rules: Rules, verdict: Verdict, as_json: bool) -> None:
    summary = verdict.summary
    same_rules = rules.identity.source == reader.header.game.source
    unlike = _platform_differences(reader)
    whole = not summary.damage and not summary.gaps and summary.first_tick is not None
    if not same_rules:
        log.warning("the rules have changed since this was recorded")
    if unlike:
        level = logging.INFO if verdict.ok else logging.WARNING
        log.log(level, "it was recorded on another platform, with %s", ", ".join(unlike))
    if not verdict.ok and not verdict.crash:
        for place in verdict.outside[:5]:
            log.warning(
                "%s changes as ticks run, and a recording holds only the world. Keep it in a field", place
            )
    if verdict.crash:
        click.echo(verdict.crash.report(), err=True)
    if as_json:
        result = {
            "ok": verdict.ok and whole,
            "ticks": verdict.ticks,
            "file": reader.name,
            "same_rules": same_rules,
            "same_platform": not unlike,
        }
        if not verdict.ok:
            result |= {
                "first_bad_tick": verdict.first_bad_tick,
                "fields": verdict.fields,
                "outside": verdict.outside,
            }
        if verdict.crash:
            result["error"] = str(verdict.crash)
        return print_json(result | _losses(summary) if verdict.ok else result)
    if whole or not verdict.ok:
        click.echo(text.printable(f"{reader.name}: {_in_words(verdict)}"))


def _platform_differences(reader: Reader) -> list[str]:
    recorded = reader.header.platform
    return [
        f"{name} {recorded.get(name)} and not {value}"
        for name, value in this_platform().items()
        if recorded.get(name) != value
    ]


def _in_words(verdict: Verdict) -> str:
    summary = verdict.summary
    if verdict.crash:
        again = ", as it did when recorded" if summary.aborted_tick == verdict.first_bad_tick else ""
        return f"{text.count(verdict.ticks, 'tick')} match, then {verdict.crash}{again}"
    if not verdict.ok:
        line = f"tick {verdict.first_bad_tick} differs in {', '.join(verdict.fields) or 'some field'}"
        return line + " when it is run a second time" * verdict.after_seeking
    line = f"ok, {text.count(verdict.ticks, 'tick')} replayed bit for bit"
    if summary.end is None:
        line += f" ({ending_of(summary)})"
    elif summary.end.error is not None:
        line += f", and tick {summary.end.tick} no longer raises"
    return line
