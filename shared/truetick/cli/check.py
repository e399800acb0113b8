"""`truetick check`: prints what `truetick.checking` found."""

from dataclasses import asdict

import click

from truetick.checking.check import Report
from truetick.cli.printing import print_json
from truetick.text import count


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
