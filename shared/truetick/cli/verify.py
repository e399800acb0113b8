"""`truetick verify`."""

import logging

import click

from truetick import text
from truetick.cli.info import ending_of, loss_facts
from truetick.cli.printing import print_json
from truetick.loading.rules import Rules
from truetick.recording.format import this_platform
from truetick.recording.reader import Reader
from truetick.recording.verify import Verdict

log = logging.getLogger("truetick")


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
        return print_json(result | loss_facts(summary) if verdict.ok else result)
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
