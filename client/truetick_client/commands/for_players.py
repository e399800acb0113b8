"""The commands that get a game to its players. Each imports its work when it runs, so `--help` is quick."""

from pathlib import Path
from typing import Any

import click

from truetick.cli.options import option, path_argument
from truetick.text import size
from truetick_client.commands.flags import check_pygame, make_display, port_option, seconds_option

_game_argument = path_argument("game", envvar="TRUETICK_GAME")
_server_option = option("--server", metavar="URL", help="Your server, for quick matches and private rooms.")


@click.command()
@_game_argument
@_server_option
@port_option
@option("--fullscreen", is_flag=True, help="Fill the screen. F11 switches.")
@option("--headless", is_flag=True, help="Draw, but open no window.")
@seconds_option
@option("--screenshot", type=Path, metavar="FILE", help="Save the last frame as a picture.")
def launch(game: str, server: str | None, port: int, **flags: Any) -> None:
    """Show a game's title screen.

    There a player hosts the game or joins a friend's. With --server, they find a match on that server, or
    open or enter a private room.
    """
    display = make_display(fps=None, **flags)
    display.check()
    from truetick_client.launcher.loop import launch as launch_game

    launch_game(game, server, port, display)


@click.command()
@_game_argument
@_server_option
@option("--output", "-o", type=Path, metavar="FILE.zip", help="The zip.  [default: NAME-SYSTEM.zip]")
def pack(game: str, server: str | None, output: Path | None) -> None:
    """Make a zip that plays and hosts the game on a machine with no Python.

    It is for the system that you pack on, and its program is the title screen of `truetick launch`. With
    --server, the game's service stays out of it. This needs PyInstaller.
    """
    check_pygame()
    from truetick_client.packer.building import pack as pack_game

    written = pack_game(game, server, output)
    click.echo(f"wrote {written} ({size(written.stat().st_size)})")
