"""Declares `truetick new` and `truetick check`. Each imports its work as it runs, to keep `--help` quick."""

import sys
from pathlib import Path

import click
from click.core import ParameterSource

from truetick.cli.options import Quantity, json_option, named_settings, option, path_argument, settings_option

_SECONDS_AGAINST = 10  # For each room. A folder may have hundreds.
_SECONDS_FROM = 600  # Of a recording, which may be hours long.


@click.command()
@path_argument("game", envvar="TRUETICK_GAME")
@option(
    "--seed", type=click.IntRange(0, 2**64 - 1), default=0, metavar="N", help="For the game and its players."
)
@option("--seconds", type=Quantity(0, 86_400, min_open=True), default=60, help="Of game time to play.")
@option("--players", type=click.IntRange(0, 10_000), default=4, help="At a time, if there are seats.")
@settings_option
@option("--no-bot", is_flag=True, help="Play only at random, even if the game has a bot.")
@option(
    "--from",
    "source",
    metavar="RECORDING",
    help=f"Play what the people in this recording did, in its last {_SECONDS_FROM} s unless --seconds is "
    "given, and nothing else.",
)
@option("--record", type=Path, default="recordings", metavar="DIR", help="Where to leave a run that fails.")
@option(
    "--against",
    type=Path,
    metavar="DIR",
    help=f"Instead, try the rules on each room that is open in this recordings folder, for "
    f"{_SECONDS_AGAINST} s unless --seconds is given. Nothing is changed.",
)
@json_option
def check(
    game: str,
    seed: int,
    seconds: float,
    players: int,
    settings: tuple[str, ...],
    no_bot: bool,
    source: str | None,
    record: Path,
    against: Path | None,
    as_json: bool,
) -> None:
    """Find what would stop a game from replaying, and the line that does it.

    It plays at random and with the game's bot, and runs the same ticks again from keyframes, in another
    process, on a plainer CPU, as a predicting client, and with clocks, sets and math functions giving other
    answers. It lists the lines that never ran, which it could not check.
    """
    from truetick.checking.against import check_against
    from truetick.checking.check import run_check
    from truetick.cli.check import print_report, print_verdicts
    from truetick.cli.progress import Progress

    context = click.get_current_context()
    has_seconds = context.get_parameter_source("seconds") is not ParameterSource.DEFAULT
    if source is not None:
        _refuse_beside_from(context)
        if not has_seconds:
            seconds = _SECONDS_FROM
    if against is not None:
        if not has_seconds:
            seconds = _SECONDS_AGAINST
        verdicts = check_against(game, against, seed, seconds, named_settings(settings))
        sys.exit(print_verdicts(verdicts, as_json))

    named = named_settings(settings)
    with Progress(0, 1, "checking") as progress:
        report = run_check(
            game, seed, seconds, players, named, record, progress, with_bot=not no_bot, source=source
        )
    sys.exit(print_report(report, as_json))


def _refuse_beside_from(context: click.Context) -> None:
    """Raise if an option was typed that `--from` would ignore."""
    for name, flag in {"seed": "--seed", "players": "--players", "settings": "--set"}.items():
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--from plays with the recorded seed, players and settings: omit {flag}")
    if context.params["against"] is not None:
        raise click.UsageError("give --from or --against, not both")


@click.command()
@path_argument("name", type=Path)
def new(name: Path) -> None:
    """Write a small working game, to make your own.

    NAME is its folder. It gets the rules, a view, a test, a README, a Dockerfile, and a GitHub workflow
    that packs it.
    """
    from truetick.cli.scaffold import write_game
    from truetick.text import for_a_shell

    rules = write_game(name)
    folder = for_a_shell(str(name))
    click.echo(
        f"wrote {folder}. Play it, and edit it as it runs:\n\n  cd {folder}\n  truetick demo {rules} --reload"
    )
