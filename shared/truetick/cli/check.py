"""`truetick check`: prints what `truetick.checking` found."""

from collections import Counter
from dataclasses import asdict

import click

from truetick.checking.against import Verdict, cautions
from truetick.checking.finding import Finding
from truetick.checking.report import Report
from truetick.cli.printing import print_json
from truetick.text import count, printable


def print_report(report: Report, as_json: bool) -> int:
    """Print the report, and return the exit status."""
    if as_json:
        print_json(_plain_report(report))
    else:
        paragraphs = [report.describe(), report.verdict()]
        click.echo("\n\n".join(paragraph for paragraph in paragraphs if paragraph))
    if report.ok:
        return 0
    return 2 if report.is_unjudged else 1


def _plain_report(report: Report) -> dict[str, object]:
    never_ran = None
    if report.never_ran is not None:
        never_ran = [stretch._asdict() for stretch in report.never_ran]
    return {
        "ok": report.ok,
        "complete": report.is_complete,
        "ticks": report.ticks,
        "plays": [played._asdict() for played in report.plays],
        "findings": [_plain_finding(finding) for finding in report.findings],
        "notes": [_plain_finding(note) for note in report.notes],
        "lines": report.lines,
        "never_ran": never_ran,
        "recording": str(report.recording) if report.recording else None,
    }


def _plain_finding(finding: Finding) -> dict[str, object]:
    return asdict(finding) | {"problem": finding.problem, "advice": finding.advice}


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
