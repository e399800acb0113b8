"""Declares `truetick serve` and its flags. flags.py turns their values into a server."""

from pathlib import Path
from typing import Any

import click

from truetick.cli.options import (
    TICK,
    admin_token_option,
    clock_option,
    json_option,
    option,
    password_option,
    path_argument,
    reload_option,
    world_options,
)
from truetick_server.saves.place import DEFAULT_SAVES


@click.command()
@path_argument("game", envvar="TRUETICK_GAME", required=False)
@option("--host", default="127.0.0.1", help="The address to listen on. 0.0.0.0 lets other machines in.")
@option("--port", type=click.IntRange(0, 65535), default=8765, help="0 takes any free port.")
@world_options
@reload_option
@option("--no-main", is_flag=True, help="Run no room until a player wants one, not even `main`.")
@option("--no-record", is_flag=True, help="Do not record.")
@option(
    "--no-record-snapshots", is_flag=True, help="Record a smaller file that needs the rules to be watched."
)
@click.option(
    "--resume/--no-resume",
    envvar="TRUETICK_RESUME",
    help="Go on with the rooms that were open, from their recordings. A cluster always does.",
)
@option(
    "--keep",
    multiple=True,
    metavar="AMOUNT",
    help="Delete the oldest recordings past a size (10GB) or an age (7d).",
)
@option(
    "--saves",
    default=DEFAULT_SAVES,
    metavar="FILE|URL",
    help="Where saved progress goes: a SQLite file, or a postgresql:// URL.",
)
@option("--ticks", type=click.IntRange(1), help="Stop after this many ticks.")
@option("--from", "source", metavar="RECORDING", help="Go on from a recording, with today's rules.")
@option("--tick", type=TICK, help="The tick of --from.  [default: its last]")
@option("--paused", is_flag=True, help="Start paused. It needs --admin-token.")
@option(
    "--lockstep",
    type=click.IntRange(1),
    metavar="N",
    help="For agents: wait for N players, and run each tick as soon as all have sent their step.",
)
@admin_token_option
@password_option
@option("--auth", metavar="FILE:FUNCTION", help="An async function that checks each client's --password.")
@option("--origin", "origins", multiple=True, metavar="URL", help="Let in web pages from this origin.")
@option("--tls-cert", type=Path, metavar="FILE", help="Serve wss:// with this PEM certificate chain.")
@option("--tls-key", type=Path, metavar="FILE", help="Its key, if that is in a file of its own.")
@option("--behind-proxy", is_flag=True, help="Take clients' addresses from X-Forwarded-For.")
@option(
    "--limit", "limits", multiple=True, metavar="NAME=VALUE", help="Change a limit, such as rooms_max=50."
)
@option("--cluster", metavar="URL", help="Be a node of a cluster, with this redis:// as its directory.")
@option("--node", metavar="NAME", help="This node's name.  [default: the host's, and with no proxy the port]")
@option(
    "--advertise", metavar="URL", help="Where clients reach this node, with no proxy.  [default: its address]"
)
@option("--log-format", type=click.Choice(["text", "json"]), default="text")
@option("--profile", is_flag=True, help="Log where the ticks' time goes, and your slowest lines, every 5 s.")
@clock_option
@option("--portable-timer", is_flag=True, help="Wake for ticks as on macOS and Windows, even on Linux.")
@option("--stop-with-stdin", is_flag=True, help="Stop when standard input closes, as when a parent exits.")
@json_option
def serve(game: str | None, stop_with_stdin: bool, as_json: bool, **flags: Any) -> None:
    """Run a game's server, and record it.

    GAME is a built-in name, a path to a rules file, or an importable module. With --json, it prints the
    URL and the recording's path once it is listening.
    """
    # These are imported only when the command runs, so that `--help` is quick.
    from truetick_server.flags import server_from
    from truetick_server.process import run_server

    server = server_from(game, flags)
    run_server(server, as_json=as_json, stop_with_stdin=stop_with_stdin)
