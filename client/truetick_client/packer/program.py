"""What a packed game runs: `truetick launch`, with a log, and a message if it fails.

Run as a module, it only loads the game. `truetick pack` tries each program that way before it zips it.
"""

import faulthandler
import os
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from truetick import __version__, cli
from truetick_client.packer.run_log import open_log
from truetick_client.transport.folders import game_folder

_EXITS_WITHOUT_FAULT = (None, 0, 130)  # The last is for Ctrl-C.


def main(name: str, folder: str, game: str, server: str | None) -> None:
    """Show the game's title screen, and exit. `folder` is the game's, among the program's files."""
    terminal = sys.stderr
    advice = _begin_log(name)
    sys.argv[1:1] = ["launch", game] if server is None else ["launch", game, f"--server={server}"]
    try:
        _enter(folder)
        cli.main()
    except SystemExit as end:
        if end.code in _EXITS_WITHOUT_FAULT:
            raise
    except Exception:
        traceback.print_exc()
    message = f"{name} has stopped because of an error.\n\n{advice}"
    if terminal is not None:
        with suppress(OSError):
            print(message, file=terminal, flush=True)
    _show(name, message)
    sys.exit(1)


def _enter(folder: str) -> None:
    """Work in the game's folder, as its author does, so that a view finds `pictures/hero.png`."""
    os.chdir(Path(vars(sys)["_MEIPASS"], folder))
    sys.path.insert(0, os.getcwd())


def _begin_log(name: str) -> str:
    """Send errors to a log from now on. Return what to tell a player about it, if the game fails."""
    folder = game_folder(name) / "logs"
    try:
        log = open_log(folder)
    except OSError as error:
        return f"No log could be written in {folder}: {error.strerror}"
    sys.stderr = log
    sys.stdout = sys.stdout or log
    faulthandler.enable(log)  # For a crash in native code, after which no more Python runs.
    print(f"{name}, on truetick {__version__}, Python {sys.version.split()[0]}, {sys.platform}", file=log)
    return f"Please send this file to whoever made the game:\n{log.name}"


def _show(title: str, message: str) -> None:
    # The failure may be that there is no display, or that pygame does not load. The log has it already.
    with suppress(ImportError, RuntimeError):
        import pygame

        pygame.quit()  # A full-screen window would hide the message.
        pygame.display.message_box(title, message, message_type="error")


def _try_game(folder: str, game: str, source: str) -> None:
    """Start the view too, since that is where it loads its fonts, pictures and sounds."""
    from truetick.loading.rules import load_rules
    from truetick_client.app.live_view import check_size, make_view
    from truetick_client.desktop.drivers import start_without_window

    _enter(folder)
    rules = load_rules(game)
    if rules.identity.source != source:
        sys.exit(f"the packed rules have the digest {rules.identity.source}, and not {source}")
    view = make_view(rules, rules.schema, rules.identity.name)
    check_size(view.size)
    start_without_window()
    view.start()


if __name__ == "__main__":
    _try_game(*sys.argv[1:])
