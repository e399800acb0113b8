"""`truetick check`: prints what `truetick.checking` found."""

from collections import Counter
from dataclasses import asdict

import click

from truetick.checking.against import Verdict, cautions
from truetick.checking.check import Report
from truetick.cli.printing import print_json
from truetick.text import count, printable


def print_report(report: Report, as_json: bool) -> None:
    if as_json:
        findings = [asdict(one) | {"problem": one.problem, "advice": one.advice} for one in report.findings]
        recording = str(report.recording) if report.recording else None
        print_json({"ok": report.ok, "ticks": report.ticks, "findings": findings, "recording": recording})
        return
    paragraphs = []
    description = report.describe()
    if description:
        paragraphs.append(description)
    if report.ok:
        paragraphs.append(
            f"ok: {count(report.ticks, 'tick')} of random play came out the same in every trial"
        )
    click.echo("\n\n".join(paragraphs))


def print_verdicts(verdicts: list[Verdict], as_json: bool) -> int:
    """Print how each room fared with `--against`, and return the exit status."""
    outcomes = Counter(verdict.outcome for verdict in verdicts)
    rooms = count(len(verdicts) - outcomes["over"], "open room")
    if outcomes["failed"]:
        status = 1
        summary = f"these rules fail in {outcomes['failed']} of {rooms}"
    elif outcomes["unjudged"]:
        status = 2
        summary = f"{outcomes['unjudged']} of {rooms} could not be tried"
    else:
        status = 0
        summary = f"ok: {rooms} resumed under these rules, and played on"
    if as_json:
        print_json({"ok": status == 0, "rooms": [asdict(verdict) for verdict in verdicts]})
        return status
    for verdict in verdicts:
        click.echo(printable(verdict.describe()))
    for caution in cautions(verdicts):
        click.echo(printable(f"note: {caution}"))
    click.echo(summary)
    return status
