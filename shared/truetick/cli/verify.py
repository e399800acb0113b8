"""`truetick verify`: runs a recording again, or each one in a folder, and prints the verdict."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

from truetick.cli.info import ending_of, loss_facts
from truetick.cli.opening import progress_over
from truetick.cli.parts import breaks_in_the_chains, find_parts
from truetick.cli.printing import print_error, print_json
from truetick.errors import GameCrash, RecordingError, TruetickError
from truetick.loading.rules import Rules
from truetick.recording.format import this_platform
from truetick.recording.reader import Reader
from truetick.recording.rerun import rules_for, schema_change
from truetick.recording.summary import Summary
from truetick.recording.verify import Verdict, verify
from truetick.text import count, printable

log = logging.getLogger("truetick")

# Exit statuses that mean something to `git bisect run`.
BISECT_SKIP = 125  # This commit cannot be judged.
BISECT_ABORT = 255  # No commit can be, so stop the search.

_OUTSIDE_LISTED_MAX = 5


def verify_file(path: str, game: str | None, as_recorded: bool, as_json: bool, *, for_bisect: bool) -> bool:
    """Return whether the rules reproduce the recording. If they do but some of it is lost, raise.

    With `for_bisect`, trouble with the file stops git's search, and rules that do not load or fit make it
    skip the commit.
    """

    @contextmanager
    def bisect_status(status: int) -> Iterator[None]:
        try:
            yield
        except (GameCrash, TruetickError) as error:
            if not for_bisect:
                raise
            print_error(str(error))
            sys.exit(status)

    with ExitStack() as stack:
        with bisect_status(BISECT_ABORT):
            reader = stack.enter_context(Reader.open(path))
        with bisect_status(BISECT_SKIP):
            rules = rules_for(reader, game, as_recorded=as_recorded)
            with progress_over(reader) as progress:
                verdict = verify(reader, rules, progress)
    _print_verdict(reader, rules, verdict, as_json)
    if verdict.ok:
        with bisect_status(BISECT_ABORT):
            verdict.summary.check_whole(reader.name)
    return verdict.ok


def verify_folder(folder: Path, game: str | None, as_recorded: bool, as_json: bool) -> bool:
    """Return whether every part replays. If they do but something is lost or was passed over, raise."""
    parts, faults = find_parts(folder)
    bad_files = []
    ticks = 0
    for part in parts:
        with Reader.open(part.path) as reader, progress_over(reader) as progress:
            rules = rules_for(reader, game, as_recorded=as_recorded, same_fields=False)
            difference = schema_change(reader, rules, "in it")
            if difference:
                faults.append(f"{part.path} was not verified, because {difference}")
                continue
            verdict = verify(reader, rules, progress)
        if not as_json:
            _print_verdict(reader, rules, verdict, as_json=False)
        ticks += verdict.ticks
        if not verdict.ok:
            bad_files.append(str(part.path))
            continue
        try:
            verdict.summary.check_whole(reader.name)
        except RecordingError as error:
            faults.append(str(error))
    faults += breaks_in_the_chains(parts)

    if as_json:
        ok = not bad_files and not faults
        print_json({"ok": ok, "files": len(parts), "ticks": ticks, "bad": bad_files, "lost": faults})
    if bad_files:
        return False
    if faults:
        message = faults[0]
        if len(faults) > 1:
            message += f", and {count(len(faults) - 1, 'more fault')}"
        raise RecordingError(message)
    return True


def _print_verdict(reader: Reader, rules: Rules, verdict: Verdict, as_json: bool) -> None:
    """Log whatever might explain a difference, and then print the verdict."""
    same_rules = rules.identity.source == reader.header.game.source
    if not same_rules:
        log.warning("the rules have changed since this was recorded")
    platform_differences = _platform_differences(reader)
    if platform_differences:
        level = logging.INFO if verdict.ok else logging.WARNING
        log.log(level, "it was recorded on another platform, with %s", ", ".join(platform_differences))
    if verdict.crash:
        click.echo(verdict.crash.report(), err=True)
    elif not verdict.ok:
        if verdict.has_cached and same_rules:
            log.warning("if the game has a library in world.cached, it needs the version that recorded this")
        for place in verdict.outside[:_OUTSIDE_LISTED_MAX]:
            log.warning(
                "%s changes as ticks run, and a recording holds only the world. Keep it in a field", place
            )

    is_whole = _is_whole(verdict.summary)
    if as_json:
        facts = {
            "ok": verdict.ok and is_whole,
            "ticks": verdict.ticks,
            "file": reader.name,
            "same_rules": same_rules,
            "same_platform": not platform_differences,
        }
        print_json(facts | _details(verdict))
    elif is_whole or not verdict.ok:  # A damaged file must not be called ok. The caller reports the damage.
        click.echo(printable(f"{reader.name}: {_verdict_in_words(verdict)}"))


def _is_whole(summary: Summary) -> bool:
    return not summary.damage and not summary.gaps and summary.first_tick is not None


def _details(verdict: Verdict) -> dict[str, Any]:
    """Return the rest of the JSON: where the run differs, or else what the file has lost."""
    if verdict.ok:
        return loss_facts(verdict.summary)
    details = {"first_bad_tick": verdict.first_bad_tick, "fields": verdict.fields, "outside": verdict.outside}
    if verdict.crash:
        return {**details, "error": str(verdict.crash)}
    return details


def _platform_differences(reader: Reader) -> list[str]:
    recorded = reader.header.platform
    return [
        f"{name} {recorded.get(name)} and not {value}"
        for name, value in this_platform().items()
        if recorded.get(name) != value
    ]


def _verdict_in_words(verdict: Verdict) -> str:
    summary = verdict.summary
    if verdict.crash:
        line = f"{count(verdict.ticks, 'tick')} match, then {verdict.crash}"
        if summary.aborted_tick == verdict.first_bad_tick:
            line += ", as it did when recorded"
    elif not verdict.ok:
        line = f"tick {verdict.first_bad_tick} differs in {', '.join(verdict.fields) or 'some field'}"
        if verdict.after_seeking:
            line += " when it is run a second time"
    else:
        line = f"ok, {count(verdict.ticks, 'tick')} replayed bit for bit"
        if summary.end is None:
            line += f" ({ending_of(summary)})"
        elif summary.end.error is not None:
            line += f", and tick {summary.end.tick} no longer raises"
    return line
