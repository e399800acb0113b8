"""The options and arguments that several commands share."""

import math
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, TypeVar

import click

from truetick.errors import TruetickError

F = TypeVar("F", bound=Callable[..., Any])


def option(flag: str, *names: str, **settings: Any) -> Callable[[F], F]:
    """A click option that `TRUETICK_FLAG` in the environment can also set."""
    variable = "TRUETICK_" + flag.removeprefix("--").upper().replace("-", "_")
    if settings.get("type") is Path or settings.get("metavar") in ("GAME", "RECORDING"):
        settings["shell_complete"] = _complete_path
    return click.option(flag, *names, envvar=variable, show_default=True, **settings)


def path_argument(name: str, **settings: Any) -> Callable[[F], F]:
    """An argument that a shell completes as a file's name."""
    return click.argument(name, shell_complete=_complete_path, **settings)


def _complete_path(context: click.Context, parameter: click.Parameter, typed: str) -> list[Any]:
    return click.Path().shell_complete(context, parameter, typed)


def options(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    """Several options as one decorator, for commands that share them."""

    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


class Quantity(click.FloatRange):
    """A range that NaN cannot slip through."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


class _Tick(click.types.IntParamType):
    """Ticks are printed with commas here and there, and get pasted so."""

    name = "tick"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        digits = str(value).strip().replace(",", "").replace("_", "")
        if not (digits.isascii() and digits.isdigit() and len(digits) < 20):
            self.fail(f"{value!r} is not a tick, which is a whole number from 0.", param, ctx)
        return int(digits)


def _check_token(_context: click.Context, _parameter: click.Parameter, token: str | None) -> str | None:
    if token is not None and not (token and all("!" <= character <= "~" for character in token)):
        raise click.BadParameter("a token is ASCII letters, digits and punctuation, with no spaces.")
    return token


def _check_password(_context: click.Context, _parameter: click.Parameter, password: str | None) -> str | None:
    if password == "" or (password is None and os.environ.get("TRUETICK_PASSWORD") == ""):
        raise click.BadParameter("a password cannot be empty, here or in TRUETICK_PASSWORD.")
    return password


def _reserve_stdout(ctx: click.Context, _: click.Parameter, as_json: bool) -> bool:
    """What the game prints goes to stderr, so that stdout is the JSON alone."""
    if as_json:
        ctx.meta["stdout"] = sys.stdout
        ctx.with_resource(redirect_stdout(sys.stderr))
    return as_json


json_option: Callable[[Any], Any] = option(
    "--json", "as_json", is_flag=True, callback=_reserve_stdout, help="Print one JSON object."
)
game_option: Callable[[Any], Any] = option(
    "--game", metavar="GAME", help="The rules file or module. A built-in game needs none."
)

recording_options: Callable[[Any], Any] = options(path_argument("recording"), game_option)
TICK = _Tick()
range_options: Callable[[Any], Any] = options(
    option("--from", "first", type=TICK, help="The first tick.  [default: the recording's]"),
    option("--to", "last", type=TICK, help="The last tick.  [default: the recording's]"),
)
admin_token_option: Callable[[Any], Any] = option(
    "--admin-token",
    metavar="TOKEN",
    callback=_check_token,
    help="The secret that pauses and steps the server. Set TRUETICK_ADMIN_TOKEN, to keep it out of `ps`.",
)
password_option: Callable[[Any], Any] = option(
    "--password", callback=_check_password, help="For joining. Set TRUETICK_PASSWORD, to keep it out of `ps`."
)
reload_option: Callable[[Any], Any] = option(
    "--reload", is_flag=True, help="Take the rules and the view again when they are saved, and play on."
)
clock_option: Callable[[Any], Any] = option(
    "--clock",
    type=click.Choice(["perf_counter", "monotonic", "coarse"]),
    help="The clock to keep time by.  [default: the finest]",
)
settings_option: Callable[[Any], Any] = option(
    "--set", "settings", multiple=True, metavar="NAME=VALUE", help="Override one of the game's settings."
)
world_options: Callable[[Any], Any] = options(
    option("--tick-rate", type=click.IntRange(1, 1000), help="Ticks a second.  [default: the game's]"),
    option(
        "--snapshot-rate", type=click.IntRange(1, 1000), help="Snapshots a second.  [default: the game's]"
    ),
    option(
        "--seed", type=click.IntRange(0, 2**64 - 1), metavar="N", help="For world.random.  [default: random]"
    ),
    settings_option,
    option("--record", type=Path, default="recordings", metavar="DIR", help="The folder to record to."),
)


def named_settings(settings: tuple[str, ...], flag: str = "--set") -> dict[str, str]:
    for setting in settings:
        if "=" not in setting:
            raise TruetickError(f"{flag} takes NAME=VALUE, not {setting!r}")
    return dict(setting.split("=", 1) for setting in settings)
