"""The client's commands. Each imports its work when it runs, so that `--help` is quick."""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from truetick.cli.options import (
    TICK,
    Quantity,
    admin_token_option,
    clock_option,
    game_option,
    json_option,
    option,
    options,
    password_option,
    path_argument,
    range_options,
    recording_options,
    reload_option,
    world_options,
)
from truetick.cli.printing import print_json, print_table
from truetick.errors import TruetickError, decoding
from truetick.text import count as counted
from truetick.text import size

if TYPE_CHECKING:
    from truetick.protocol.network import Network
    from truetick_client.desktop.window import Display
    from truetick_client.transport.address import Target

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
    option("--fullscreen", is_flag=True, help="Fill the screen. F11 switches."),
    clock_option,
    _seconds_option,
    option("--screenshot", type=Path, metavar="FILE", help="Save the last frame as a picture."),
)
_overlay_option: Callable[[Any], Any] = option(
    "--overlay", is_flag=True, help="Start with the measurements of F3 shown."
)
_network_options: Callable[[Any], Any] = options(
    option("--lag", type=Quantity(0, 5000), default=0, metavar="MS", help="Add this to the round trip."),
    option(
        "--jitter",
        type=Quantity(0, 5000),
        default=0,
        metavar="MS",
        help="Vary each message's delay by ± this.",
    ),
    option(
        "--stall",
        type=Quantity(0, 20_000),
        default=0,
        metavar="MS",
        help="Hold all messages this long, about every 5 s.",
    ),
)
_room_options: Callable[[Any], Any] = options(
    option("--room", metavar="NAME", help="Join this room, and open it if need be.  [default: main]"),
    option("--any-room", is_flag=True, help="Join any room that has a free seat."),
    password_option,
    option(
        "--reconnect",
        type=Quantity(0),
        default=60,
        metavar="SECONDS",
        help="Redial a dropped connection for this long.",
    ),
)


def _target(url: str, values: dict[str, Any], *, spectate: bool = False) -> "Target":
    """Takes its options out of `values`."""
    from truetick_client.transport.address import Target

    return Target.of(
        url,
        spectate=spectate,
        **{name: values.pop(name) for name in ("room", "any_room", "password", "reconnect")},
    )


def _network(values: dict[str, Any]) -> "Network | None":
    """Takes its options out of `values`."""
    from truetick.protocol.network import Network

    seconds = {name: values.pop(name) / 1000 for name in ("lag", "jitter", "stall")}
    return Network(**seconds) if any(seconds.values()) else None


def _display(pacing: str | None, **others: Any) -> "Display":
    try:
        import pygame
    except ImportError:
        raise TruetickError("this command draws, so it needs pygame-ce. Run: pip install pygame-ce") from None
    if not getattr(pygame, "IS_CE", False):
        raise TruetickError(
            "classic pygame has replaced pygame-ce. Run: "
            "pip uninstall -y pygame pygame-ce && pip install pygame-ce"
        )
    from truetick_client.desktop.window import Display

    return Display(pacing=pacing or ("capped" if others["fps"] else "vsync"), **others)


@click.command()
@_url_argument
@game_option
@_name_option
@option("--spectate", is_flag=True, help="Watch without playing.")
@_room_options
@_display_options
@_overlay_option
@_network_options
@admin_token_option
def play(
    url: str, game: str | None, name: str, spectate: bool, admin_token: str | None, **shown: Any
) -> None:
    """Join a game in a window.

    URL is HOST, HOST:PORT or ws://..., and by default localhost:8765. F1 lists the window's keys.
    """
    target, network, display = _target(url, shown, spectate=spectate), _network(shown), _display(**shown)
    display.check()
    from truetick_client.desktop.play import join
    from truetick_client.desktop.play import play as run

    with join(target, game, name, display, network) as client:
        run(client, display, admin_token)


@click.command()
@_url_argument
@option("--count", type=click.IntRange(1, 10_000), default=1, help="How many.")
@_seconds_option
@game_option
@_room_options
@_network_options
@json_option
def bots(url: str, count: int, seconds: float | None, game: str | None, as_json: bool, **delays: Any) -> None:
    """Connect real clients that play by themselves.

    They use the game's NAME_bot.py if it has one, and otherwise press things at random.
    """
    import asyncio

    from truetick.loading.rules import load_rules
    from truetick_client.app.bots import Tally, run_bots

    tally = Tally(count)
    with suppress(KeyboardInterrupt):
        rules = None if game is None else load_rules(game)
        asyncio.run(run_bots(_target(url, delays), rules, count, seconds, _network(delays), tally))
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
@_url_argument
@password_option
@json_option
def rooms(url: str, password: str | None, as_json: bool) -> None:
    """List a server's rooms."""
    from truetick_client.transport.address import Target
    from truetick_client.transport.dialling import request

    listing = request(Target.of(url, password=password), "GET", "/rooms")
    with decoding(TruetickError, "the server's answer"):
        lines: dict[str, object] = {
            str(
                room["name"]
            ): f"{room['players']} of {room['max_players']} players, {room['spectators']} watching"
            + ", closed to newcomers" * (not room["open"])
            + f", on {room.get('node')}" * ("node" in room)
            for room in listing["rooms"]
        }
    if as_json:
        print_json(listing)
    elif lines:
        print_table(lines)


@click.command()
@click.argument("action", type=click.Choice(["pause", "resume", "step", "speed"]))
@click.argument("value", required=False)
@option("--url", default="localhost", help="The server.")
@option("--room", metavar="NAME", help="[default: main]")
@admin_token_option
@json_option
def admin(
    action: str, value: str | None, url: str, room: str | None, admin_token: str | None, as_json: bool
) -> None:
    """Pause, step or slow a running server. Its clients follow.

    VALUE is a number of ticks for `step`, and for `speed` a factor from 0.0625 to 8.
    """
    from truetick_client.transport.address import Target
    from truetick_client.transport.admin import ask

    if admin_token is None:
        raise TruetickError("this needs the server's admin token: set TRUETICK_ADMIN_TOKEN or --admin-token")
    pace = ask(Target.of(url, room=room, password=admin_token), action, value)
    if as_json:
        return print_json(pace)
    click.echo(
        f"{'paused on' if pace['paused'] else 'running from'} tick {pace['tick']}, at speed {pace['speed']:g}"
    )


@click.command()
@recording_options
@option("--tick", type=TICK, help="Open paused on this tick.")
@option("--player", type=click.IntRange(1), metavar="ID", help="Show the world as this player saw it.")
@option(
    "--png", type=Path, metavar="FILE", help="Save a picture of --tick, or of the end. It opens no window."
)
@option("--gif", type=Path, metavar="FILE", help="Likewise an animation, of --from to --to. It needs Pillow.")
@range_options
@option("--speed", type=Quantity(1 / 16, 16), default=1, help="Of playing, or of the animation.")
@_display_options
def replay(
    recording: str,
    game: str | None,
    tick: int | None,
    player: int | None,
    png: Path | None,
    gif: Path | None,
    first: int | None,
    last: int | None,
    speed: float,
    **shown: Any,
) -> None:
    """Watch a recording: pause, step, scrub, play backwards, and inspect.

    RECORDING is a file, or a folder for its newest. F1 lists the window's keys.
    """
    shown["headless"] |= bool(png or gif)
    display = _display(**shown)
    from truetick.replay import Recording
    from truetick_client.viewer.loop import watch
    from truetick_client.viewer.pictures import save_gif, save_png

    with Recording(recording, game=game) as opened:
        display.check()
        if png is not None:
            save_png(opened, png, opened.last_tick if tick is None else tick, player, display)
        if gif is not None:
            save_gif(opened, gif, opened._range(first, last), speed, player, display)
        if png is gif is None:
            watch(opened, opened._range(first, last), tick, speed, player, display)


@click.command()
@path_argument("game", default="arena", envvar="TRUETICK_GAME")
@option("--bots", type=click.IntRange(0, 1000), help="How many bots.  [default: up to 4, leaving a seat]")
@option("--port", type=click.IntRange(0, 65535), default=8765, help="If it is busy, any free one is used.")
@_name_option
@world_options
@reload_option
@_display_options
@_overlay_option
@_network_options
def demo(game: str, bots: int | None, port: int, name: str, settings: tuple[str, ...], **others: Any) -> None:
    """Start a server and some bots, and open a window.

    With no display, it plays headless for a few seconds, saves a screenshot and verifies its recording.
    """
    passed = {
        flag: others.pop(flag.replace("-", "_")) for flag in ("tick-rate", "snapshot-rate", "seed", "record")
    }
    serve_options = [f"--{flag}={value}" for flag, value in passed.items() if value is not None]
    serve_options += ["--reload"] * others.pop("reload")
    if others["clock"]:
        serve_options.append(f"--clock={others['clock']}")
    network, display = _network(others), _display(**others)
    from truetick_client.desktop.demo import demo as run

    sys.exit(
        run(
            game,
            [*serve_options, *(f"--set={item}" for item in settings)],
            port,
            bots,
            name,
            display,
            network,
        )
    )


@click.command()
@option("--seconds", type=Quantity(0, 600, min_open=True), default=2, help="For each pacing mode.")
@option("--fps", type=Quantity(10, 10_000), help="The frame cap.  [default: the screen's refresh rate]")
@option("--headless", is_flag=True, help="Open no window, which leaves vsync unmeasured.")
@clock_option
@option("--plot", type=Path, metavar="FILE", help="Also save a plot. It needs matplotlib.")
@json_option
def timing(seconds: float, plot: Path | None, as_json: bool, **shown: Any) -> None:
    """Measure this machine's clocks, sleeps and frame pacing."""
    display = _display(None, **shown)
    from truetick.cli.plots import check_plot
    from truetick_client.desktop.timing import measure
    from truetick_client.desktop.timing_report import print_tables, save_plot

    if plot is not None:
        check_plot(plot)
    results = measure(display.or_headless("so vsync is not measured"), seconds)
    (print_json if as_json else print_tables)(results)
    if plot is not None:
        save_plot(results, plot)
