"""The `truetick` command. It names no subcommand: each package registers its own as entry points.

This package has the commands that need no server or window. `game_commands.py` declares `new` and `check`,
and `recording_commands.py` declares those that read a recording. The work of each is in the file that has its
name, such as `verify.py`, except that `new` is in `scaffold/`. That work is imported only when the command
runs, because `--help` loads every declaration and must not wait for numpy.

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
from truetick.cli.printing import print_error
from truetick.errors import GameCrash, TruetickError
from truetick.text import printable

_EXIT_GAME_RAISED = 1
_EXIT_BAD_USAGE = 2
_EXIT_INTERRUPTED = 130  # What a shell reports for a program that Ctrl-C stopped.
_TAKE_ANY_TEXT = ("--admin-token", "--name", "--password", "--profile")


@cache
def _commands() -> EntryPoints:
    return entry_points(group="truetick.commands")


class _Dispatcher(click.Group):
    """A click group that finds its commands among the entry points, and imports one only when asked for it.

    That is how the core can offer `serve` and `play` without importing the server or the client.
    """

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_commands().names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _commands().names:
            return None
        command: click.Command = _commands()[cmd_name].load()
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
    """Writes a log record for a terminal: the time, any level but info, any room but main, and the message.

    A message may quote a player's text, so its control characters are escaped.
    """

    def formatMessage(self, record: logging.LogRecord) -> str:
        message = record.message
        room = getattr(record, "room", "main")
        if room != "main":
            message = f"[{room}] {message}"
        message = printable(message)
        if record.levelno != logging.INFO:
            message = f"{record.levelname.lower()}: {message}"
        line = f"{self.formatTime(record, '%H:%M:%S')} {message}"
        # A crash's report ends with a summary, which the message has already given.
        traceback_lines = getattr(record, "traceback", "").splitlines()[:-1]
        return "\n".join([line, *traceback_lines])


def _set_up_output() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    log = logging.getLogger("truetick")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if hasattr(sys.stdout, "reconfigure"):
        # A player's name may have characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")


def _arguments() -> list[str]:
    """Return the arguments as they were typed, but for a `~/`, which no shell on Windows expands for us.

    Left to find them itself, click would also expand `$` and `*` there, even in a password.
    """
    arguments = sys.argv[1:]
    if sys.platform == "win32":
        for place, argument in enumerate(arguments):
            follows = sys.argv[place]
            if argument.startswith(("~/", "~\\")) and follows not in _TAKE_ANY_TEXT:
                arguments[place] = os.path.expanduser(argument)
    return arguments


def main() -> None:
    """Run the command line, and exit.

    An error that the user can put right is one line, and a game's crash is the game's own traceback.
    Any other exception is a bug in the engine, and is left to print in full.
    """
    _set_up_output()
    try:
        sys.exit(truetick.main(_arguments(), prog_name="truetick", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(_EXIT_BAD_USAGE)
    except click.ClickException as error:
        print_error(error.format_message())
        sys.exit(_EXIT_BAD_USAGE)
    except TruetickError as error:
        print_error(str(error))
        sys.exit(_EXIT_BAD_USAGE)
    except GameCrash as crash:
        click.echo(crash.report(), err=True)
        sys.exit(_EXIT_GAME_RAISED)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(_EXIT_INTERRUPTED)
