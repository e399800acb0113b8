"""`truetick demo`: a server, some bots and a window. The server and bots are processes of their own."""

import json
import logging
import os
import secrets
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import click

from truetick.loading.rules import load_rules
from truetick.protocol.client.machine import Disconnected
from truetick.protocol.network import Network
from truetick.text import for_a_shell
from truetick_client.desktop.play import join, play
from truetick_client.desktop.window import Display
from truetick_client.transport.address import Target

log = logging.getLogger("truetick")

DEFAULT_BOTS = 4
HEADLESS_SECONDS = 3
_STOP_SECONDS_MAX = 15
_TRUETICK = (sys.executable, "-m", "truetick")


def demo(
    game: str,
    serve_options: list[str],
    port: int,
    bots: int | None,
    name: str,
    display: Display,
    network: Network | None,
) -> int:
    """Return the exit status."""
    rules = load_rules(game)
    seats, own_game = rules.game.max_players, f" --game {for_a_shell(game)}" * (not rules.identity.built_in)
    display = display.or_headless("so the demo plays headless and saves a screenshot")
    serve = [
        "serve",
        *serve_options,
        f"--port={port if _is_free(port) else 0}",
        "--stop-with-stdin",
        "--json",
    ]
    token = os.environ.get("TRUETICK_ADMIN_TOKEN") or secrets.token_hex()
    with ExitStack() as children:
        server = children.enter_context(
            _child([*serve, "--", game], subprocess.PIPE, TRUETICK_ADMIN_TOKEN=token)
        )
        assert server.stdout is not None
        if not (announcement := server.stdout.readline()):
            return server.wait() or 1  # It has said why.
        started = json.loads(announcement)
        url, recording = started["url"], Path(started["recording"])
        if display.headless:
            shot = display.screenshot or recording.with_suffix(".png")
            display = replace(display, seconds=display.seconds or HEADLESS_SECONDS, screenshot=shot)
        log.info("others can join with: truetick play %s%s", url, own_game)
        try:
            with join(
                Target.of(url, spectate=not seats, reconnect=0), game, name, display, network
            ) as client:
                if count := _bot_count(bots, seats):
                    arguments = ["bots", url, f"--count={count}", f"--game={game}", "--reconnect=0"]
                    children.enter_context(_child(arguments, stdout=subprocess.DEVNULL))
                play(client, display, token)
        except Disconnected:
            if not _stop(server):
                raise
    if server.returncode:
        return 1  # It has shown the game's traceback.
    if display.screenshot is not None:
        click.echo(f"screenshot: {display.screenshot}")
    if display.headless:
        return subprocess.run(
            [*_TRUETICK, "verify", f"--game={game}", recording], env=_environment()
        ).returncode
    log.info("watch it again with: truetick replay %s%s", for_a_shell(str(recording)), own_game)
    return 0


def _bot_count(asked: int | None, seats: int) -> int:
    """By default a seat is left for a friend, unless the game would then have no opponent."""
    return min(max(0, seats - 1), min(DEFAULT_BOTS, max(1, seats - 2)) if asked is None else asked)


def _is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def _environment() -> dict[str, str]:
    """Ours, less the options that the demo has read already and passes on as flags."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("TRUETICK_")}
    return kept | {"PYTHONUNBUFFERED": "1"}


@contextmanager
def _child(arguments: list[str], stdout: int, **variables: str) -> Iterator[subprocess.Popen[str]]:
    """A truetick process. Should we be killed, the server sees its input close, and the bots follow it."""
    # In a session of its own, so that Ctrl-C reaches the demo alone, which then stops things in order.
    child = subprocess.Popen(
        [*_TRUETICK, *arguments],
        stdin=subprocess.PIPE,
        stdout=stdout,
        text=True,
        errors="replace",
        env=_environment() | variables,
        start_new_session=True,
    )
    try:
        yield child
    finally:
        if "--stop-with-stdin" not in arguments:  # Bots that are interrupted say goodbye.
            child.terminate() if sys.platform == "win32" else child.send_signal(signal.SIGINT)
        _stop(child)


def _stop(child: subprocess.Popen[str]) -> int:
    assert child.stdin is not None
    child.stdin.close()
    try:
        return child.wait(_STOP_SECONDS_MAX)
    except subprocess.TimeoutExpired:
        child.kill()
        return child.wait()
