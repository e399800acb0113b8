"""`truetick play`: a view, a window and a client, joined by one loop."""

import logging
from contextlib import suppress
from dataclasses import replace

from truetick.loading.rules import load_rules
from truetick.prediction.frame import Frame
from truetick.protocol.client.machine import Disconnected
from truetick.protocol.client.session import Session
from truetick.protocol.network import Network
from truetick.timing.clocks import named_clock
from truetick_client.app.client import Client
from truetick_client.app.reloading import LiveRules
from truetick_client.app.showing import Showing
from truetick_client.app.view import call_game, for_controls
from truetick_client.desktop.overlay import Overlay
from truetick_client.desktop.window import Display, Window
from truetick_client.transport.address import Target
from truetick_client.transport.admin import AdminKeys
from truetick_client.transport.link import Link

log = logging.getLogger("truetick")


def join(target: Target, game: str | None, name: str, display: Display, network: Network | None) -> Client:
    rules = None if game is None else load_rules(game)
    return Client(Link(target, rules and LiveRules(rules), name, named_clock(display.clock), network))


def play(client: Client, display: Display, admin_token: str | None = None) -> None:
    """Returns when the window closes, time is up or the game ends."""
    session = client._session
    name = session.welcome.game.name
    _warn_of_other_rules(session)
    showing = Showing(session)
    who = "spectating" if client.player is None else f"player {client.player}"
    who += f" in {client.room}" * (client.room != "main")
    log.info("connected to %s: %s", name, who)
    with Window(showing.view.size, f"{name} ({who})", display, client._link.clock) as window:
        call_game("the view's start", None, showing.view.start)
        admin = (
            None
            if admin_token is None
            else AdminKeys(replace(client._link.target.in_room(client.room), password=admin_token))
        )
        try:
            with suppress(KeyboardInterrupt):
                _loop(
                    client, showing, window, Overlay(window, client._link, admin, measuring=display.overlay)
                )
        except Disconnected as end:
            if not end.orderly:
                raise
            log.info("%s", end)


def _loop(client: Client, showing: Showing, window: Window, overlay: Overlay) -> None:
    frame: Frame | None = None
    for now_ns in window.frames():
        controls = None
        if frame is not None:
            controls = showing.controls(window.devices.attach(for_controls(frame)))
        if frame := client._update(controls, now_ns):
            showing.draw(window, window.devices.attach(frame))
            overlay.draw(showing.view, frame)


def _warn_of_other_rules(session: Session) -> None:
    if session.rules is not None and session.rules.identity.source != session.welcome.game.source:
        log.warning("the server's rules file differs from the one here, so predictions may be wrong")
