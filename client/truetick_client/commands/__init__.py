"""The client's commands. Each imports its work when it runs, so that `--help` is quick."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from truetick.cli.options import (
    TICK,
    Quantity,
    admin_token_option,
    clock_option,
    game_option,
    json_option,
    option,
    password_option,
    path_argument,
    range_options,
    recording_options,
    reload_option,
    world_options,
)
from truetick.cli.printing import print_json, print_table
from truetick.errors import TruetickError
from truetick.text import count as counted
from truetick.text import size
from truetick_client.commands.flags import (
    display_options,
    make_display,
    name_option,
    network_options,
    overlay_option,
    parse_window_size,
    port_option,
    room_options,
    seconds_option,
    take_network,
    take_serve_options,
    take_target,
    url_argument,
)


@click.command()
@url_argument
@game_option
@name_option
# It has no variable, since TRUETICK_PROFILE turns on `serve --profile`.
@click.option("--profile", metavar="NAME", help="Which of your accounts to play as.  [default: your --name]")
@option("--spectate", is_flag=True, help="Watch without playing.")
@option("--private", is_flag=True, help="Open a private room. The window shows the code to give to friends.")
@room_options
@display_options
@overlay_option
@network_options
@admin_token_option
def play(
    url: str,
    game: str | None,
    name: str,
    profile: str | None,
    spectate: bool,
    private: bool,
    admin_token: str | None,
    **flags: Any,
) -> None:
    """Join a game in a window.

    URL is HOST, HOST:PORT or ws://..., and by default localhost:8765. F1 lists the window's keys.
    """
    target = take_target(url, flags, spectate=spectate, private=private)
    network = take_network(flags)
    display = make_display(**flags)
    display.check()
    from truetick.loading.rules import load_rules
    from truetick_client.app.client import Client
    from truetick_client.desktop.showing import link_for, play_for_a_command
    from truetick_client.transport.profiles import profile_for

    chosen = profile_for(name, profile, spectate=spectate)
    rules = None if game is None else load_rules(game)
    with Client(link_for(target, rules, name, display, network, chosen)) as client:
        play_for_a_command(client, display, admin_token)


@click.command()
@url_argument
@option("--count", type=click.IntRange(1, 10_000), default=1, help="How many.")
@seconds_option
@game_option
@room_options
@network_options
@json_option
def bots(url: str, count: int, seconds: float | None, game: str | None, as_json: bool, **flags: Any) -> None:
    """Connect real clients that play by themselves.

    They use the game's NAME_bot.py if it has one, and otherwise press things at random. At the end it
    says how many such rooms one core of the server holds.
    """
    import asyncio

    from truetick.loading.rules import load_rules
    from truetick_client.app.bots import Tally, run_bots, until_terminated
    from truetick_client.app.capacity import Capacity

    tally = Tally(count)
    capacity = Capacity()
    with suppress(KeyboardInterrupt):
        rules = None if game is None else load_rules(game)
        target = take_target(url, flags)
        network = take_network(flags)
        asyncio.run(until_terminated(run_bots(target, rules, count, seconds, network, tally, capacity)))
    if as_json:
        print_json(
            vars(tally) | {"rooms_per_core": capacity.rooms_per_core, "rooms_measured": capacity.rooms}
        )
    elif tally.joined:
        received = f"{counted(tally.snapshots, 'snapshot')} in {size(tally.received_bytes)}"
        click.echo(f"{tally.joined} of {counted(count, 'bot')} joined, and received {received}")
        click.echo(capacity.sentence())
    if tally.failures:
        reason, _ = tally.failures.most_common(1)[0]
        if count == 1:
            raise TruetickError(reason)
        raise TruetickError(f"{tally.failures.total()} of {count} bots failed: {reason}")


@click.command()
@url_argument
@password_option
@json_option
def rooms(url: str, password: str | None, as_json: bool) -> None:
    """List a server's public rooms."""
    from truetick_client.transport.address import Target
    from truetick_client.transport.admin import list_rooms

    listing = list_rooms(Target.of(url, password=password))
    if as_json:
        print_json(listing)
    elif listing["rooms"]:
        print_table({room["name"]: _describe_room(room) for room in listing["rooms"]})


def _describe_room(room: dict[str, Any]) -> str:
    text = f"{room['players']} of {room['max_players']} players, {room['spectators']} watching"
    if not room["open"]:
        text += ", closed to newcomers"
    if "node" in room:
        text += f", on {room['node']}"
    for name, value in room.get("settings", {}).items():
        text += f", {name}={value}"
    return text


@click.command()
@click.argument("action", type=click.Choice(["pause", "resume", "step", "speed", "give-up", "send", "retry"]))
@click.argument("value", required=False)
@click.argument("fields", nargs=-1, metavar="[FIELD=VALUE]...")
@option("--url", default="localhost", help="The server.")
@option("--room", metavar="NAME", help="[default: main]")
@admin_token_option
@json_option
def admin(
    action: str,
    value: str | None,
    fields: tuple[str, ...],
    url: str,
    room: str | None,
    admin_token: str | None,
    as_json: bool,
) -> None:
    """Pause, step or slow a running server, or send it a command.

    VALUE is a number of ticks for `step`, and for `speed` a factor from 0.0625 to 8. `give-up` ends a
    parked room, so that its name can be used again. `send` takes a server command and its values, as in
    `send Gift player=2 xp=5`. `retry` gives the service the events that it has set aside.
    """
    from truetick_client.commands.administering import act
    from truetick_client.transport.address import Target

    if admin_token is None:
        raise TruetickError("this needs the server's admin token: set TRUETICK_ADMIN_TOKEN or --admin-token")
    target = Target.of(url, password=admin_token)
    if room is not None:
        target = target.in_room(room)
    values = () if value is None else (value, *fields)
    answer, line = act(target, action, values)
    if as_json:
        print_json(answer)
    else:
        click.echo(line)


@click.command()
@recording_options
@option("--tick", type=TICK, help="Open paused on this tick.")
@option("--player", type=click.IntRange(1), metavar="ID", help="Show the world as this player saw it.")
@option(
    "--png", type=Path, metavar="FILE", help="Save a picture of --tick, or of the end. It opens no window."
)
@option("--gif", type=Path, metavar="FILE", help="Save an animation of --from to --to. It needs Pillow.")
@range_options
@option("--speed", type=Quantity(1 / 16, 16), default=1, help="Of playing, or of the animation.")
@option("--rerun", is_flag=True, help="Show what today's rules make of the recorded inputs, from --from on.")
@option(
    "--size", callback=parse_window_size, metavar="WxH", help="Of the window.  [default: to suit the screen]"
)
@display_options
def replay(
    recording: str,
    game: str | None,
    as_recorded: bool,
    tick: int | None,
    player: int | None,
    png: Path | None,
    gif: Path | None,
    first: int | None,
    last: int | None,
    speed: float,
    rerun: bool,
    size: tuple[int, int] | None,
    **flags: Any,
) -> None:
    """Watch a recording: pause, step, scrub, play backwards, and inspect.

    RECORDING is a file, or a folder for its newest. F1 lists the window's keys.
    """
    saves_pictures = png is not None or gif is not None
    if saves_pictures:
        flags["headless"] = True
    display = make_display(**flags)
    if rerun and as_recorded:
        raise TruetickError("--rerun runs today's rules, and --as-recorded the old ones, so give only one")
    from truetick.cli.opening import game_to_load
    from truetick.replay import Recording
    from truetick_client.viewer.loop import watch
    from truetick_client.viewer.pictures import save_gif, save_png
    from truetick_client.viewer.renderer import Showing

    with Recording(recording, game_to_load(recording, game, as_recorded)) as opened:
        display.check()
        ticks = opened._range(first, last)
        showing = Showing(player, ticks[0] if rerun else None, as_recorded, game)
        if png is not None:
            png_tick = opened.last_tick if tick is None else tick
            save_png(opened, png, png_tick, showing, display)
        if gif is not None:
            save_gif(opened, gif, ticks, speed, showing, display)
        if not saves_pictures:
            watch(opened, ticks, tick, speed, showing, display, size)


@click.command()
@path_argument("game", default="arena", envvar="TRUETICK_GAME")
@option("--bots", type=click.IntRange(0, 1000), help="How many bots.  [default: up to 4, leaving a seat]")
@port_option
@name_option
@world_options
@reload_option
@display_options
@overlay_option
@network_options
def demo(game: str, bots: int | None, port: int, name: str, **flags: Any) -> None:
    """Start a server and some bots, and open a window.

    With no display, it plays headless for a few seconds, saves a screenshot and verifies its recording.
    """
    serve_options = take_serve_options(flags)
    network = take_network(flags)
    display = make_display(**flags)
    from truetick_client.desktop.demo import run_demo

    sys.exit(run_demo(game, serve_options, port, bots, name, display, network))


@click.command()
@option("--seconds", type=Quantity(0, 600, min_open=True), default=2, help="For each pacing mode.")
@option("--fps", type=Quantity(10, 10_000), help="The frame cap.  [default: the screen's refresh rate]")
@option("--headless", is_flag=True, help="Open no window, which leaves vsync unmeasured.")
@clock_option
@option("--plot", type=Path, metavar="FILE", help="Also save a plot. It needs matplotlib.")
@json_option
def timing(seconds: float, plot: Path | None, as_json: bool, **flags: Any) -> None:
    """Measure this machine's clocks, sleeps and frame pacing."""
    display = make_display(**flags)
    from truetick.cli.plots import check_plot
    from truetick_client.desktop.timing import measure
    from truetick_client.desktop.timing_report import print_tables, save_plot

    if plot is not None:
        check_plot(plot)
    results = measure(display.or_headless("so vsync is not measured"), seconds)
    if as_json:
        print_json(results)
    else:
        print_tables(results)
    if plot is not None:
        save_plot(results, plot)
