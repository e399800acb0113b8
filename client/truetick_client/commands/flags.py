"""The options that several of the client's commands share, and the values that are made from them.

click passes a command one keyword argument for each option. A command collects the shared ones in a
dictionary, and each `take_` function here removes its own from that.
"""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from truetick.cli.options import Quantity, clock_option, named_settings, option, options, password_option
from truetick.errors import TruetickError

if TYPE_CHECKING:
    from truetick.protocol.network import Network
    from truetick_client.desktop.window import Display
    from truetick_client.transport.address import Target

Decorator = Callable[[Any], Any]


class _LossType(click.types.FloatParamType):
    """A percentage of packets, such as `2%` or `2`. It gives the fraction."""

    name = "percentage"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        from truetick.protocol.network import LOSS_MAX

        text = str(value).strip()
        digits = text.removesuffix("%").strip().replace(",", ".")
        try:
            percent = float(digits)
        except ValueError:
            percent = math.nan
        if not 0 <= percent <= 100 * LOSS_MAX:
            self.fail(f"{text!r} is not a percentage from 0 to {LOSS_MAX:.0%}, such as 2%.", param, ctx)
        # `Network(loss=)` takes a fraction, so somebody who knows that may well mean one here.
        if 0 < percent < 1 and not text.endswith("%"):
            self.fail(
                f"{text} could be a percentage or a fraction. Write {percent:g}% or {100 * percent:g}%.",
                param,
                ctx,
            )
        return percent / 100


url_argument: Decorator = click.argument("url", default="localhost", envvar="TRUETICK_URL")
name_option: Decorator = option("--name", default="", help="Your name, as other players see it.")
port_option: Decorator = option(
    "--port", type=click.IntRange(0, 65535), default=8765, help="If it is busy, any free one is used."
)
seconds_option: Decorator = option("--seconds", type=Quantity(0, min_open=True), help="Stop after this long.")
display_options: Decorator = options(
    option(
        "--pacing",
        type=click.Choice(["vsync", "capped", "uncapped", "vrr"]),
        help="How to pace frames.  [default: vsync, or capped with --fps]",
    ),
    option("--fps", type=Quantity(1, 10_000), help="The frame cap.  [default: the screen's refresh rate]"),
    option("--headless", is_flag=True, help="Draw, but open no window."),
    option("--fullscreen", is_flag=True, help="Fill the screen. F11 switches."),
    clock_option,
    seconds_option,
    option("--screenshot", type=Path, metavar="FILE", help="Save the last frame as a picture."),
)
overlay_option: Decorator = option("--overlay", is_flag=True, help="Start with the measurements of F3 shown.")
network_options: Decorator = options(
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
    option(
        "--loss",
        type=_LossType(),
        default="0%",
        metavar="PERCENT",
        help="Lose this share of packets each way, such as 2%.",
    ),
)
room_options: Decorator = options(
    option("--room", metavar="NAME", help="Join this room, and open it if need be.  [default: main]"),
    option("--any-room", is_flag=True, help="Join any room that has a free seat."),
    option("--code", metavar="CODE", help="Join the private room that has this code."),
    # It has no variable, because TRUETICK_SET is for a server, and may be set where clients run too.
    click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="NAME=VALUE",
        help="A setting that the room is to have. It goes with --any-room or --private.",
    ),
    password_option,
    option(
        "--reconnect",
        type=Quantity(0),
        default=60,
        metavar="SECONDS",
        help="Redial a dropped connection for this long.",
    ),
)


def take_target(
    url: str, flags: dict[str, Any], *, spectate: bool = False, private: bool = False
) -> "Target":
    """Return where to connect, from `room_options`."""
    from truetick_client.transport.address import Target

    return Target.of(
        url,
        spectate=spectate,
        room=flags.pop("room"),
        any_room=flags.pop("any_room"),
        private=private,
        code=flags.pop("code"),
        settings=named_settings(flags.pop("settings")),
        password=flags.pop("password"),
        reconnect=flags.pop("reconnect"),
    )


def take_network(flags: dict[str, Any]) -> "Network | None":
    """Return the bad network that `network_options` ask for, or None if they ask for none."""
    from truetick.protocol.network import Network

    lag = flags.pop("lag") / 1000
    jitter = flags.pop("jitter") / 1000
    stall = flags.pop("stall") / 1000
    loss = flags.pop("loss")
    if lag or jitter or stall or loss:
        return Network(lag=lag, jitter=jitter, stall=stall, loss=loss)
    return None


def take_serve_options(flags: dict[str, Any]) -> list[str]:
    """Return the options that `demo` passes on to its server, as they would be typed."""
    arguments = []
    for flag in ("tick-rate", "snapshot-rate", "seed", "record"):
        value = flags.pop(flag.replace("-", "_"))
        if value is not None:
            arguments.append(f"--{flag}={value}")
    if flags.pop("reload"):
        arguments.append("--reload")
    if flags["clock"]:  # This one stays in `flags`, because the window uses it too.
        arguments.append(f"--clock={flags['clock']}")
    arguments += [f"--set={setting}" for setting in flags.pop("settings")]
    return arguments


def make_display(pacing: str | None = None, **flags: Any) -> "Display":
    """Return how to show the game, from the flags that are left. Call it before importing what draws."""
    check_pygame()
    from truetick_client.desktop.window import Display

    if pacing is None:
        pacing = "capped" if flags["fps"] else "vsync"
    return Display(pacing=pacing, **flags)


def check_pygame() -> None:
    try:
        import pygame
    except ImportError:
        raise TruetickError("this command draws, so it needs pygame-ce. Run: pip install pygame-ce") from None
    if not getattr(pygame, "IS_CE", False):
        raise TruetickError(
            "classic pygame has replaced pygame-ce. Run `pip uninstall -y pygame pygame-ce`, "
            "and then `pip install pygame-ce`"
        )


def parse_window_size(
    _context: click.Context, _parameter: click.Parameter, text: str | None
) -> tuple[int, int] | None:
    if text is None:
        return None
    sides = re.fullmatch(r"\s*(\d{1,4})\s*[x×,*]\s*(\d{1,4})\s*", text, re.IGNORECASE)
    if sides is None:
        raise click.BadParameter("it is a width and a height, such as 1920x1080.")
    return int(sides[1]), int(sides[2])
