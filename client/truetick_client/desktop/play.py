"""`truetick play`: opens a window, and runs a client's frames in it."""

import logging
from contextlib import suppress

from truetick.loading.rules import load_rules
from truetick.protocol.client.endings import Disconnected
from truetick.protocol.network import Network
from truetick.timing.clocks import named_clock
from truetick_client.app.client import Client
from truetick_client.app.frame_runner import FrameRunner
from truetick_client.app.reloading import LiveRules
from truetick_client.desktop.window import Display, Window
from truetick_client.transport.address import Target
from truetick_client.transport.link import Link
from truetick_client.transport.profiles import Profile

log = logging.getLogger("truetick")


def join(
    target: Target,
    game: str | None,
    name: str,
    display: Display,
    network: Network | None,
    profile: Profile | None = None,
) -> Client:
    """Connect as the commands do: on the display's clock, and with rules that follow a server's reloads."""
    rules = None if game is None else load_rules(game)
    follow = None if rules is None else LiveRules(rules).follow
    return Client(Link(target, rules, name, named_clock(display.clock), network, follow, profile=profile))


def play(client: Client, display: Display, admin_token: str | None = None) -> None:
    """Show the game until the window closes, the time is up or the game ends."""
    runner = FrameRunner(client, admin_token=admin_token, measuring=display.overlay)
    game_name = client._game.welcome.game.name
    who = _describe_seat(client)
    log.info("connected to %s: %s", game_name, who)
    title = f"{game_name} ({who})"
    if client.code is not None:
        title = f"{game_name} (code {client.code})"
        # It is printed and not logged, since a log may be kept or passed on.
        print(f"others join with --code {client.code}", flush=True)
    with Window(runner.size, title, display, client._link.clock) as window:
        runner.start()
        try:
            with suppress(KeyboardInterrupt):
                _run_frames(runner, window)
        except Disconnected as end:
            if not end.orderly:
                raise
            log.info("%s", end)


def _run_frames(runner: FrameRunner, window: Window) -> None:
    for now_ns in window.frames():
        devices = window.devices.state()
        runner.run_frame(now_ns, window.screen, devices, began_ns=window.began_ns, pacer=window.pacer)
        window.resize(runner.size)


def _describe_seat(client: Client) -> str:
    who = "spectating" if client.player is None else f"player {client.player}"
    if client.room != "main":
        who += f" in {client.room}"
    return who
