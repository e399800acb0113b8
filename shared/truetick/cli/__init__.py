"""The `truetick` command. It names no subcommand: each package registers its own as entry points.

Results go to stdout and logs to stderr. Exit status is 0 when done, 1 when a check found a fault or the game
raised, and 2 for bad usage or input.
"""

import logging
import os
import sys
from functools import cache
from importlib.metadata import EntryPoints, entry_points

import click

from truetick import __version__
from truetick.errors import GameCrash, TruetickError
from truetick.text import printable


@cache
def _commands() -> EntryPoints:
    return entry_points(group="truetick.commands")


class _Dispatcher(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_commands().names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command: click.Command | None = (
            _commands()[cmd_name].load() if cmd_name in _commands().names else None
        )
        return command


@click.group(
    cls=_Dispatcher, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, prog_name="truetick")
def truetick() -> None:
    """Serve a fixed-tick multiplayer game, play it in pygame, and replay it bit for bit.

    Every option can also be set in the environment: --tick-rate is TRUETICK_TICK_RATE.
    """


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        level = "" if record.levelno == logging.INFO else f"{record.levelname.lower()}: "
        room = "" if getattr(record, "room", "main") == "main" else f"[{vars(record)['room']}] "
        line = f"{self.formatTime(record, '%H:%M:%S')} {level}{printable(room + record.message)}"
        return "\n".join([line, *getattr(record, "traceback", "").splitlines()[:-1]])


def main() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.getLogger("truetick").addHandler(handler)
    logging.getLogger("truetick").setLevel(logging.INFO)
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")  # A name may be in a script that the terminal lacks.
    try:
        sys.exit(truetick.main(prog_name="truetick", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except (click.ClickException, TruetickError) as error:
        message = error.format_message() if isinstance(error, click.ClickException) else str(error)
        click.echo(f"truetick: {printable(message)}", err=True)
        sys.exit(2)
    except GameCrash as crash:
        click.echo(crash.report(), err=True)
        sys.exit(1)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
