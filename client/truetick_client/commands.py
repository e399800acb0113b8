"""The client's commands. Each imports its work when it runs, so that `--help` is quick."""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from truetick.cli import Quantity, game_option, json_option, option, options, print_json, world_options
from truetick.errors import TruetickError
from truetick.text import count as counted
from truetick.text import size

if TYPE_CHECKING:
    from truetick_client.window import Display

_url_argument: Callable[[Any], Any] = click.argument("url", default="localhost", envvar="TRUETICK_URL")
_name_option: Callable[[Any], Any] = option("--name", default="", help="Your name, as other players see it.")
_seconds_option: Callable[[Any], Any] = option(
    "--seconds", type=Quantity(0, min_open=True), help="Stop after this long."
)
_display_options: Callable[[Any], Any] = options(
    option(
        "--pacing",
        type=click.Choice(["vsync", "capped", "uncapped", "vrr"]),
        help="How to pace frames.  [default: vsync, or capped with --fps]",
    ),
    option("--fps", type=Quantity(1, 10_000), help="The frame cap.  [default: the screen's refresh rate]"),
    option("--headless", is_flag=True, help="Draw, but open no window."),
    _seconds_option,
    option("--screenshot", type=Path, metavar="FILE", help="Save the last frame as a picture."),
)


def _display(pacing: str | None, **others: Any) -> "Display":
    try:
        from truetick_client.window import Display
    except ModuleNotFoundError as error:
        if error.name != "pygame":
            raise
        raise TruetickError("this command draws, so it needs pygame-ce. Run: pip install pygame-ce") from None
    return Display(pacing=pacing or ("capped" if others["fps"] else "vsync"), **others)


@click.command()
@_url_argument
@game_option
@_name_option
@option("--spectate", is_flag=True, help="Watch without playing.")
@_display_options
def play(url: str, game: str | None, name: str, spectate: bool, **shown: Any) -> None:
    """Join a game in a window.

    URL is HOST, HOST:PORT or ws://..., and by default localhost:8765.
    """
    display = _display(**shown)
    display.check()
    from truetick_client.client import connect
    from truetick_client.play import play as run

    with connect(url, game=game, name=name, spectate=spectate) as client:
        run(client, display)


@click.command()
@_url_argument
@option("--count", type=click.IntRange(1, 10_000), default=1, help="How many.")
@_seconds_option
@game_option
@json_option
def bots(url: str, count: int, seconds: float | None, game: str | None, as_json: bool) -> None:
    """Connect real clients that play by themselves.

    They use the game's NAME_bot.py if it has one, and otherwise press things at random.
    """
    import asyncio

    from truetick.simulation.rules import load_rules
    from truetick_client.address import websocket_url
    from truetick_client.bots import Tally, run_bots

    tally = Tally(count)
    with suppress(KeyboardInterrupt):
        rules = None if game is None else load_rules(game)
        asyncio.run(run_bots(websocket_url(url), rules, count, seconds, tally))
    if as_json:
        print_json(vars(tally))
    elif tally.joined:
        received = f"{counted(tally.snapshots, 'snapshot')} in {size(tally.received_bytes)}"
        click.echo(f"{tally.joined} of {counted(count, 'bot')} joined, and received {received}")
    if tally.failures:
        reason, _ = tally.failures.most_common(1)[0]
        raise TruetickError(
            reason if count == 1 else f"{tally.failures.total()} of {count} bots failed: {reason}"
        )


@click.command()
@click.argument("recording")
@game_option
@_display_options
def replay(recording: str, game: str | None, **shown: Any) -> None:
    """Play a recording in a window.

    RECORDING is a file, or a folder for its newest. Space pauses.
    """
    display = _display(**shown)
    from truetick.recording.reader import Reader
    from truetick.recording.rerun import rules_for
    from truetick.recording.summary import summarise
    from truetick.simulation.rules import built_in_rules
    from truetick_client.replay import replay as run

    with Reader.open(recording) as reader:
        display.check()
        rules = rules_for(reader, game) if game or built_in_rules(reader.header.game) else None
        run(reader, rules, display)
        if display.seconds is None:
            summarise(reader).check_whole(reader.name)


@click.command()
@click.argument("game", default="pong", envvar="TRUETICK_GAME")
@option("--bots", type=click.IntRange(0, 1000), help="How many bots.  [default: 3, if there are seats]")
@option("--port", type=click.IntRange(0, 65535), default=8765, help="If it is busy, any free one is used.")
@_name_option
@world_options
@_display_options
def demo(game: str, bots: int | None, port: int, name: str, settings: tuple[str, ...], **others: Any) -> None:
    """Start a server and some bots, and open a window.

    With no display, it plays headless for a few seconds, saves a screenshot and verifies its recording.
    """
    passed = {
        flag: others.pop(flag.replace("-", "_")) for flag in ("tick-rate", "snapshot-rate", "seed", "record")
    }
    serve_options = [f"--{flag}={value}" for flag, value in passed.items() if value is not None]
    display = _display(**others)
    from truetick_client.demo import demo as run

    sys.exit(run(game, [*serve_options, *(f"--set={item}" for item in settings)], port, bots, name, display))
