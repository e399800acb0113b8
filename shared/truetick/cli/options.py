"""The options and arguments that several commands share, the server's and the client's too."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from truetick.cli.printing import reserve_stdout_for_json
from truetick.errors import TruetickError

F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[Any], Any]

_TICK_DIGITS_MAX = 19  # As many as a 64-bit integer has.


def option(flag: str, *names: str, **settings: Any) -> Callable[[F], F]:
    """Return a click option that the environment can also set: `--tick-rate` by TRUETICK_TICK_RATE."""
    variable = "TRUETICK_" + flag.removeprefix("--").upper().replace("-", "_")
    if settings.get("type") is Path or settings.get("metavar") in ("GAME", "RECORDING"):
        settings["shell_complete"] = _complete_path
    return click.option(flag, *names, envvar=variable, show_default=True, **settings)


def path_argument(name: str, **settings: Any) -> Callable[[F], F]:
    """Return a click argument that a shell completes as a file's name."""
    return click.argument(name, shell_complete=_complete_path, **settings)


def _complete_path(context: click.Context, parameter: click.Parameter, typed: str) -> list[Any]:
    return click.Path().shell_complete(context, parameter, typed)


def options(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    """Join several options into one decorator, for commands that share them."""

    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


class Quantity(click.FloatRange):
    """A finite number in a range. click's own range lets NaN in, since every comparison with it is false."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


class _TickType(click.types.IntParamType):
    """A tick's number. It may have commas, since some output prints ticks so, and people paste them."""

    name = "tick"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        digits = str(value).strip().replace(",", "").replace("_", "")
        if not (digits.isascii() and digits.isdigit() and len(digits) <= _TICK_DIGITS_MAX):
            self.fail(f"{value!r} is not a tick, which is a whole number from 0.", param, ctx)
        return int(digits)


TICK = _TickType()


def _check_token(_context: click.Context, _parameter: click.Parameter, token: str | None) -> str | None:
    if token is None:
        return None
    if not token or not all("!" <= character <= "~" for character in token):
        raise click.BadParameter("a token is ASCII letters, digits and punctuation, with no spaces.")
    return token


def _check_password(_context: click.Context, _parameter: click.Parameter, password: str | None) -> str | None:
    # click takes an empty variable for one that is not set, which would leave the server open to everybody.
    if password == "" or (password is None and os.environ.get("TRUETICK_PASSWORD") == ""):
        raise click.BadParameter("a password cannot be empty, here or in TRUETICK_PASSWORD.")
    return password


def _on_json_flag(context: click.Context, _parameter: click.Parameter, as_json: bool) -> bool:
    if as_json:
        reserve_stdout_for_json(context)
    return as_json


json_option: Decorator = option(
    "--json", "as_json", is_flag=True, callback=_on_json_flag, help="Print one JSON object."
)
game_option: Decorator = option(
    "--game", metavar="GAME", help="The rules file or module. A built-in game needs none."
)

# It runs code from beside the recording, so no variable of the environment may switch it on unseen.
as_recorded_option: Decorator = click.option(
    "--as-recorded",
    is_flag=True,
    help="Run the rules as they were, from the server's copy beside the recording. Only if you trust it.",
)

recording_options: Decorator = options(path_argument("recording"), game_option, as_recorded_option)
range_options: Decorator = options(
    option("--from", "first", type=TICK, help="The first tick.  [default: the recording's]"),
    option("--to", "last", type=TICK, help="The last tick.  [default: the recording's]"),
)
admin_token_option: Decorator = option(
    "--admin-token",
    metavar="TOKEN",
    callback=_check_token,
    help="The secret that pauses and steps the server. Set TRUETICK_ADMIN_TOKEN, to keep it out of `ps`.",
)
password_option: Decorator = option(
    "--password", callback=_check_password, help="For joining. Set TRUETICK_PASSWORD, to keep it out of `ps`."
)
reload_option: Decorator = option(
    "--reload", is_flag=True, help="Take the rules and the view again when they are saved, and play on."
)
clock_option: Decorator = option(
    "--clock",
    type=click.Choice(["perf_counter", "monotonic", "coarse"]),
    help="The clock to keep time by.  [default: the finest]",
)
settings_option: Decorator = option(
    "--set", "settings", multiple=True, metavar="NAME=VALUE", help="Override one of the game's settings."
)
world_options: Decorator = options(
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
    """Return the values of a repeated NAME=VALUE option, by name."""
    named = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals:
            raise TruetickError(f"{flag} takes NAME=VALUE, not {setting!r}")
        named[name] = value
    return named
