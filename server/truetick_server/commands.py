"""The commands that need no window. Each imports its work when it runs, so that `--help` is quick."""

import secrets
import sys
from pathlib import Path

import click

from truetick.cli import clock_option, game_option, json_option, option, world_options
from truetick.errors import TruetickError


@click.command()
@click.argument("game", envvar="TRUETICK_GAME")
@option("--host", default="127.0.0.1", help="The address to listen on. 0.0.0.0 lets other machines in.")
@option("--port", type=click.IntRange(0, 65535), default=8765, help="0 takes any free port.")
@world_options
@option("--no-record", is_flag=True, help="Do not record.")
@option(
    "--no-record-snapshots", is_flag=True, help="Record a smaller file that needs the rules to be watched."
)
@option("--ticks", type=click.IntRange(1), help="Stop after this many ticks.")
@clock_option
@option("--portable-timer", is_flag=True, help="Wake for ticks as on macOS and Windows, even on Linux.")
@option("--stop-with-stdin", is_flag=True, help="Stop when standard input closes, as when a parent exits.")
@json_option
def serve(
    game: str,
    host: str,
    port: int,
    tick_rate: int | None,
    snapshot_rate: int | None,
    seed: int | None,
    settings: tuple[str, ...],
    record: Path,
    no_record: bool,
    no_record_snapshots: bool,
    ticks: int | None,
    clock: str | None,
    portable_timer: bool,
    stop_with_stdin: bool,
    as_json: bool,
) -> None:
    """Run a game's server, and record it.

    GAME is a built-in name, a path to a rules file, or an importable module. With --json, it prints the
    URL and the recording's path once it is listening.
    """
    from truetick.simulation.rules import load_rules
    from truetick.simulation.setup import Setup
    from truetick_server.process import run_server
    from truetick_server.server import Options

    for setting in settings:
        if "=" not in setting:
            raise TruetickError(f"--set takes NAME=VALUE, not {setting!r}")
    rules = load_rules(game)
    setup = Setup.of(
        rules.game,
        seed=secrets.randbits(63) if seed is None else seed,
        tick_rate=tick_rate,
        snapshot_rate=snapshot_rate,
        settings=dict(setting.split("=", 1) for setting in settings),
    )
    options = Options(
        host=host,
        port=port,
        record=None if no_record else record,
        record_snapshots=not no_record_snapshots,
        ticks=ticks,
        clock=clock,
        portable_timer=portable_timer,
    )
    run_server(rules, setup, options, as_json=as_json, stop_with_stdin=stop_with_stdin)


@click.command()
@click.argument("recording")
@game_option
@json_option
def verify(recording: str, game: str | None, as_json: bool) -> None:
    """Run a recording again, and check it bit for bit.

    It names the first tick and the fields that differ. RECORDING is a file, or a folder for its newest.
    """
    from truetick.recording.reader import Reader
    from truetick.recording.rerun import rules_for
    from truetick.recording.verify import verify as run
    from truetick_server.reports import print_verdict

    with Reader.open(recording) as reader:
        rules = rules_for(reader, game)
        verdict = run(reader, rules)
    print_verdict(reader, rules, verdict, as_json)
    if not verdict.ok:
        sys.exit(1)
    verdict.summary.check_whole(reader.name)


@click.command()
@click.argument("recording")
@game_option
@json_option
def info(recording: str, game: str | None, as_json: bool) -> None:
    """Describe a recording.

    RECORDING is a file, or a folder for its newest. With --game, also check that those rules fit it.
    """
    from truetick.recording.reader import Reader
    from truetick.recording.rerun import rules_for
    from truetick.recording.summary import summarise
    from truetick_server.reports import print_info

    with Reader.open(recording) as reader:
        if game is not None:
            rules_for(reader, game)
        summary = summarise(reader)
    print_info(reader, summary, as_json)
    summary.check_whole(reader.name)
