"""`truetick demo`: a server, some bots and a window. The server and bots are processes of their own."""

import json
import logging
import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import click

from truetick.loading.rules import load_rules
from truetick.protocol.client.endings import Disconnected
from truetick.protocol.network import Network
from truetick.text import for_a_shell
from truetick_client.desktop.play import join, play
from truetick_client.desktop.window import Display
from truetick_client.transport.address import Target
from truetick_client.transport.profiles import profile_for

log = logging.getLogger("truetick")

DEFAULT_BOTS = 4
HEADLESS_SECONDS = 3
_STOP_SECONDS_MAX = 15  # For a child process to end by itself. Over: it is killed.
_ANY_FREE_PORT = 0
_TRUETICK = (sys.executable, "-m", "truetick")


def run_demo(
    game: str,
    serve_options: list[str],
    port: int,
    bots: int | None,
    name: str,
    display: Display,
    network: Network | None,
) -> int:
    """Serve the game and play it until the window closes. Return the command's exit status."""
    rules = load_rules(game)
    seats = rules.game.max_players
    game_flag = ""  # For the commands that we suggest to the user.
    if not rules.identity.built_in:
        game_flag = f" --game {for_a_shell(game)}"
    display = display.or_headless("so the demo plays headless and saves a screenshot")
    admin_token = os.environ.get("TRUETICK_ADMIN_TOKEN") or secrets.token_hex()

    with ExitStack() as children:
        server = children.enter_context(_server_process(game, serve_options, port, admin_token))
        assert server.stdout is not None
        first_line = server.stdout.readline()
        if not first_line:
            return server.wait() or 1  # The server did not start, and has said why.
        announcement = json.loads(first_line)
        url = announcement["url"]
        recording = Path(announcement["recording"])
        if display.headless:
            display = _with_headless_defaults(display, recording)
        log.info("others can join with: truetick play %s%s", url, game_flag)

        target = Target.of(url, spectate=seats == 0, reconnect=0)
        profile = profile_for(name, None, spectate=seats == 0)
        try:
            with join(target, game, name, display, network, profile) as client:
                # The bots start after we have joined, so that the first seat is ours.
                bot_count = _bot_count(bots, seats)
                if bot_count:
                    children.enter_context(_bots_process(game, url, bot_count))
                play(client, display, admin_token)
        except Disconnected:
            # If the server failed, its own report says more than our lost connection does.
            if _stop(server) == 0:
                raise

    if server.returncode:
        return 1  # The server has shown the game's traceback.
    if display.screenshot is not None:
        click.echo(f"screenshot: {display.screenshot}")
    if display.headless:
        return _verify(game, recording)
    log.info("watch it again with: truetick replay %s%s", for_a_shell(str(recording)), game_flag)
    return 0


def _with_headless_defaults(display: Display, recording: Path) -> Display:
    """Nobody can see or close a headless window, so give it an end and a screenshot."""
    seconds = display.seconds or HEADLESS_SECONDS
    screenshot = display.screenshot or recording.with_suffix(".png")
    return replace(display, seconds=seconds, screenshot=screenshot)


def _bot_count(asked: int | None, seats: int) -> int:
    """Return how many bots to run. By default a seat is left for a friend, unless that leaves no opponent."""
    free_seats = max(0, seats - 1)
    wanted = asked
    if wanted is None:
        wanted = min(DEFAULT_BOTS, max(1, free_seats - 1))
    return min(wanted, free_seats)


def _is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def _verify(game: str, recording: Path) -> int:
    """Run `truetick verify`, and return its exit status."""
    return subprocess.run([*_TRUETICK, "verify", f"--game={game}", recording], env=_environment()).returncode


@contextmanager
def _server_process(
    game: str, serve_options: list[str], port: int, admin_token: str
) -> Iterator[subprocess.Popen[str]]:
    """Run `truetick serve`. It stops when its input closes, which happens even if the demo is killed."""
    if not _is_free(port):
        port = _ANY_FREE_PORT
    arguments = ["serve", *serve_options, f"--port={port}", "--stop-with-stdin", "--json", "--", game]
    server = _start(arguments, stdout=subprocess.PIPE, TRUETICK_ADMIN_TOKEN=admin_token)
    try:
        yield server
    finally:
        _stop(server)


@contextmanager
def _bots_process(game: str, url: str, count: int) -> Iterator[None]:
    """Run `truetick bots`. They never redial, so if the demo is killed they end when the server does."""
    arguments = ["bots", url, f"--count={count}", f"--game={game}", "--reconnect=0"]
    bots = _start(arguments, stdout=subprocess.DEVNULL)
    try:
        yield
    finally:
        # Not SIGINT, which a script's background job ignores, and so do all the processes that it starts.
        bots.terminate()
        _stop(bots)


def _environment() -> dict[str, str]:
    """Return our environment, less the options that the demo has read already and passes on as flags."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("TRUETICK_")}
    return kept | {"PYTHONUNBUFFERED": "1"}


def _start(arguments: list[str], stdout: int, **variables: str) -> subprocess.Popen[str]:
    """Start a truetick command, with these variables added to its environment."""
    return subprocess.Popen(
        [*_TRUETICK, *arguments],
        stdin=subprocess.PIPE,
        stdout=stdout,
        text=True,
        errors="replace",
        env=_environment() | variables,
        # Ctrl-C then reaches the demo alone, which stops its children in order.
        start_new_session=True,
    )


def _stop(child: subprocess.Popen[str]) -> int:
    """Close a child's input, wait for it to end, and return its exit status."""
    assert child.stdin is not None
    child.stdin.close()
    try:
        return child.wait(_STOP_SECONDS_MAX)
    except subprocess.TimeoutExpired:
        child.kill()
        return child.wait()
