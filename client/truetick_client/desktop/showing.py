"""Joins a game and shows it in a window: for `truetick_client.play`, `truetick play` and `truetick demo`."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

import pygame

from truetick.errors import ProtocolError, TruetickError
from truetick.loading.rules import Rules
from truetick.protocol.client.endings import Disconnected
from truetick.protocol.network import Network
from truetick.timing.clocks import named_clock
from truetick_client.app.client import Client
from truetick_client.app.ending import Ending, ending_after, ending_of
from truetick_client.app.frame_runner import FrameRunner
from truetick_client.app.reloading import LiveRules
from truetick_client.app.view import View
from truetick_client.desktop.drivers import has_display
from truetick_client.desktop.host import Host
from truetick_client.desktop.open_window import OpenWindow
from truetick_client.desktop.waiting import Cancelled, has_window, wait_for, wait_or_cancel
from truetick_client.desktop.window import Display, Window
from truetick_client.transport.address import Target
from truetick_client.transport.link import Link
from truetick_client.transport.profiles import Profile

log = logging.getLogger("truetick")

_LET_GO_SECONDS_MAX = 2


def link_for(
    target: Target,
    rules: Rules | None,
    name: str,
    display: Display,
    network: Network | None = None,
    profile: Profile | None = None,
) -> Link:
    """A window's link is on the display's clock, and its rules follow a server's reloads."""
    follow = None if rules is None else LiveRules(rules).follow
    return Link(target, rules, name, named_clock(display.clock), network, follow, profile=profile)


def play_for_a_command(client: Client, display: Display, admin_token: str | None = None) -> None:
    """Return when the player leaves, the time is up or the game ends. Raise for any other end."""
    runner = FrameRunner(client, admin_token=admin_token, measuring=display.overlay)
    _log_connection(client)
    if client.code is not None:
        # It is printed and not logged, since a log may be kept or passed on.
        print(f"others join with --code {client.code}", flush=True)
    try:
        with suppress(KeyboardInterrupt):
            _show(client, runner, display)
    except Disconnected as end:
        if not end.orderly:
            raise
        log.info("%s", end)


def play_for_a_menu(
    target: Target,
    rules: Rules | None,
    name: str,
    profile: Profile | None,
    view: type[View] | View | None,
    own: Host | None,
    on_joined: Callable[[Client], None] = lambda _: None,
    keeps_f11: bool = False,
) -> Ending:
    """The work of `truetick_client.play`. `own` is the server, if this program is its host."""
    if own and own._cancelled:
        return _after_cancelling(own._cancelled)
    if not has_window() and not has_display():
        raise TruetickError("there is no display to open a window on")
    link = link_for(target, rules, name, Display(), profile=profile)
    client = Client(link, waits=False)
    try:
        cancelled = wait_or_cancel(client._answered.is_set, "Connecting")
        if cancelled:
            return _after_cancelling(cancelled)
        client._raise_unless_joined()
        _log_connection(client)
        on_joined(client)
        lent = OpenWindow(keeps_f11=keeps_f11) if has_window() else None
        return _show_for_a_menu(client, view, own, lent)
    except (Disconnected, ProtocolError) as error:
        game_name = rules.identity.name if rules else None
        ending = ending_after(error, target, game_name, had_joined=link.game is not None)
        return _own_crash(own, ending.detail) if own and ending.kind == "crashed" else ending
    finally:
        client._begin_closing()
        wait_for(client._has_closed, "Leaving")


def _show_for_a_menu(
    client: Client, view: type[View] | View | None, own: Host | None, lent: OpenWindow | None
) -> Ending:
    def own_server_has_died() -> bool:
        return bool(own and own._process.status)

    addresses = own._addresses_for_friends if own else []
    runner = FrameRunner(client, view=view, addresses=addresses, has_way_out=True)
    display = Display(fullscreen=bool(lent and lent.is_fullscreen))
    if _show(client, runner, display, lent, own_server_has_died).was_closed:
        return ending_of("window_closed")
    if own and not runner.has_left:
        return _own_crash(own, own._process.cause)
    return ending_of("left")


def _show(
    client: Client,
    runner: FrameRunner,
    display: Display,
    lent: OpenWindow | None = None,
    is_hopeless: Callable[[], bool] = lambda: False,
) -> Window:
    """Run the frames, and return the window that they ran in. `is_hopeless` can end a reconnection."""
    with Window(runner.size, _title(client), display, client._link.clock, lent) as window:
        runner.start()
        for now_ns in window.frames():
            devices = window.devices.state()
            frame = runner.run_frame(
                now_ns, window.screen, devices, began_ns=window.began_ns, pacer=window.pacer
            )
            if runner.has_left or (not (frame and frame.connected) and is_hopeless()):
                break
            window.resize(runner.size)
        if lent and runner.has_left:
            _wait_for_escape_to_be_let_go()
    return window


def _wait_for_escape_to_be_let_go() -> None:
    """Giving the window back may open it anew, and the menu would then take a held key for a new press."""
    give_up_at = time.monotonic() + _LET_GO_SECONDS_MAX
    wait_for(
        lambda: not pygame.key.get_pressed()[pygame.K_ESCAPE] or time.monotonic() > give_up_at, "Leaving"
    )


def _after_cancelling(how: Cancelled) -> Ending:
    if how is Cancelled.BY_KEY:
        return ending_of("cancelled")
    if has_window():
        pygame.event.clear(pygame.QUIT)  # As during play, the program hears of it once, from the ending.
    return ending_of("window_closed")


def _own_crash(own: Host, detail: str) -> Ending:
    return Ending("crashed", f"The game crashed: the cause is in the server's log, in {own.folder}.", detail)


def _log_connection(client: Client) -> None:
    log.info("connected to %s: %s", client._game.welcome.game.name, _describe_seat(client))


def _title(client: Client) -> str:
    who = _describe_seat(client) if client.code is None else f"code {client.code}"
    return f"{client._game.welcome.game.name} ({who})"


def _describe_seat(client: Client) -> str:
    who = "spectating" if client.player is None else f"player {client.player}"
    if client.room != "main":
        who += f" in {client.room}"
    return who
