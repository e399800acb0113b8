"""`truetick serve`. It imports its work when it runs, so that `--help` is quick."""

import secrets
from pathlib import Path

import click

from truetick.cli import TICK, admin_token_option, clock_option, json_option, option, world_options
from truetick.errors import TruetickError


@click.command()
@click.argument("game", envvar="TRUETICK_GAME", required=False)
@option("--host", default="127.0.0.1", help="The address to listen on. 0.0.0.0 lets other machines in.")
@option("--port", type=click.IntRange(0, 65535), default=8765, help="0 takes any free port.")
@world_options
@option("--no-record", is_flag=True, help="Do not record.")
@option(
    "--no-record-snapshots", is_flag=True, help="Record a smaller file that needs the rules to be watched."
)
@option("--ticks", type=click.IntRange(1), help="Stop after this many ticks.")
@option("--from", "source", metavar="RECORDING", help="Go on from a recording, with today's rules.")
@option("--tick", type=TICK, help="The tick of --from.  [default: its last]")
@option("--paused", is_flag=True, help="Start paused. It needs --admin-token.")
@admin_token_option
@clock_option
@option("--portable-timer", is_flag=True, help="Wake for ticks as on macOS and Windows, even on Linux.")
@option("--stop-with-stdin", is_flag=True, help="Stop when standard input closes, as when a parent exits.")
@json_option
def serve(
    game: str | None,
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
    source: str | None,
    tick: int | None,
    paused: bool,
    admin_token: str | None,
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
    from truetick_server.process import run_server, start_game
    from truetick_server.server import Options

    for setting in settings:
        if "=" not in setting:
            raise TruetickError(f"--set takes NAME=VALUE, not {setting!r}")
    if paused and admin_token is None:
        raise TruetickError("--paused needs --admin-token, or nothing could resume the game")
    given, parent = dict(setting.split("=", 1) for setting in settings), None
    if source is not None:
        from truetick.replay import Recording
        from truetick.replay.branch import branch

        with Recording(source, game) as past:
            if past._loaded is None:
                raise TruetickError(f"name the rules that made {past.path}: truetick serve GAME --from ...")
            tick = past.last_tick if tick is None else tick
            simulation, parent = branch(
                past, tick, given, seed=seed, tick_rate=tick_rate, snapshot_rate=snapshot_rate
            )
    elif game is None or tick is not None:
        raise TruetickError("name a GAME to serve" if tick is None else "--tick goes with --from RECORDING")
    else:
        rules, seed = load_rules(game), secrets.randbits(63) if seed is None else seed
        setup = Setup.of(
            rules.game, seed=seed, tick_rate=tick_rate, snapshot_rate=snapshot_rate, settings=given
        )
        simulation = start_game(rules, setup, None if no_record else record)
    options = Options(
        host=host,
        port=port,
        record=None if no_record else record,
        record_snapshots=not no_record_snapshots,
        ticks=ticks,
        clock=clock,
        portable_timer=portable_timer,
        paused=paused,
        admin_token=admin_token,
        parent=parent,
    )
    run_server(simulation, options, as_json=as_json, stop_with_stdin=stop_with_stdin)
