"""`truetick demo`: a server, some bots and a window. The server and bots are processes of their own."""

import logging
import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import click

from truetick.loading.rules import load_rules
from truetick.protocol.client.endings import Disconnected
from truetick.protocol.network import Network
from truetick.text import for_a_shell
from truetick_client.app.client import Client
from truetick_client.desktop.host import running
from truetick_client.desktop.showing import link_for, play_for_a_command
from truetick_client.desktop.waiting import wait_for
from truetick_client.desktop.window import Display
from truetick_client.hosting.job import STOP_SECONDS_MAX, Job
from truetick_client.hosting.server_process import child_environment
from truetick_client.transport.address import Target
from truetick_client.transport.profiles import profile_for

log = logging.getLogger("truetick")

DEFAULT_BOTS = 4
HEADLESS_SECONDS = 3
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

    if not _is_free(port):
        port = _ANY_FREE_PORT
    job = Job(os.getpid(), game, [*serve_options, f"--port={port}"])

    with ExitStack() as children:
        server = children.enter_context(running(job, {"TRUETICK_ADMIN_TOKEN": admin_token}))
        wait_for(server.has_answered, "Starting the server")
        if server.url is None:
            return server.status or 1  # The server did not start, and has said why.
        url = server.url
        assert server.recording is not None
        recording = Path(server.recording)
        if display.headless:
            display = _with_headless_defaults(display, recording)
        log.info("others can join with: truetick play %s%s", url, game_flag)

        target = Target.of(url, spectate=seats == 0, reconnect=0)
        profile = profile_for(name, None, spectate=seats == 0)
        try:
            with Client(link_for(target, rules, name, display, network, profile)) as client:
                # The bots start after we have joined, so that the first seat is ours.
                bot_count = _bot_count(bots, seats)
                if bot_count:
                    children.enter_context(_bots_process(game, url, bot_count))
                play_for_a_command(client, display, admin_token)
        except Disconnected:
            # If the server failed, its own report says more than our lost connection does.
            server.ask_to_stop()
            wait_for(server.has_ended, "Stopping the server")
            if server.status == 0:
                raise

    if server.status:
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
    command = [*_TRUETICK, "verify", f"--game={game}", str(recording)]
    return subprocess.run(command, env=child_environment()).returncode


@contextmanager
def _bots_process(game: str, url: str, count: int) -> Iterator[None]:
    """Run `truetick bots`. They never redial, so if the demo is killed they end when the server does."""
    arguments = ["bots", url, f"--count={count}", f"--game={game}", "--reconnect=0"]
    bots = subprocess.Popen(
        [*_TRUETICK, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        env=child_environment(),
        start_new_session=True,  # Ctrl-C then reaches the demo alone, which stops its children in order.
    )
    try:
        yield
    finally:
        # Not SIGINT, which a script's background job ignores, and so do all the processes that it starts.
        bots.terminate()
        with suppress(subprocess.TimeoutExpired):
            bots.wait(STOP_SECONDS_MAX)
        bots.kill()
        bots.wait()
