"""Shows the title screen in a window, and between its turns runs the games that the player asks for."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

import pygame

from truetick.errors import TruetickError
from truetick.loading.rules import Rules, load_rules
from truetick.prediction.frame import frame_dt
from truetick.timing.clocks import named_clock
from truetick_client.app.client import Client
from truetick_client.app.ending import Ending, ending_of
from truetick_client.app.live_view import check_size, make_view
from truetick_client.desktop.devices import Devices
from truetick_client.desktop.host import Host as OwnServer
from truetick_client.desktop.host import host
from truetick_client.desktop.showing import play_for_a_menu
from truetick_client.desktop.window import Display, Window
from truetick_client.hosting.server_process import PortInUse
from truetick_client.launcher.controls import Controls
from truetick_client.launcher.layout import screen_size_for
from truetick_client.launcher.look import Look, game_title
from truetick_client.launcher.memory import Memory
from truetick_client.launcher.pages import Title
from truetick_client.launcher.painter import Painter
from truetick_client.launcher.plans import Host, Join
from truetick_client.transport.address import Target, websocket_url
from truetick_client.transport.folders import game_folder
from truetick_client.transport.profiles import DEFAULT_PROFILE, profile_for

log = logging.getLogger("truetick")

MEMORY_FILE = "launch.json"
_THIS_MACHINE = "127.0.0.1"
_EVERY_NETWORK = "0.0.0.0"
_ANY_FREE_PORT = 0


def launch(game: str, server: str | None, port: int, display: Display) -> None:
    """Run the title screen until the player quits."""
    if server is not None:
        websocket_url(server)  # A mistyped address is for the author to see, and not for a player.
    rules = load_rules(game)
    view_size = check_size(make_view(rules, rules.schema, rules.identity.name).size)
    title = Title(rules.game, server, Memory(game_folder(rules.identity.name) / MEMORY_FILE), port)
    with Window(screen_size_for(view_size), game_title(rules), display, named_clock()) as window:
        Launcher(rules, title, window).run()


class Launcher:
    """Gives the window to the title screen and to the game in turn."""

    def __init__(self, rules: Rules, title: Title, window: Window) -> None:
        self._rules = rules
        self._title = title
        self._window = window
        look = Look(rules)
        self._painter = Painter(look)
        self._controls = Controls(title.menu)
        if look.icon is not None:
            pygame.display.set_icon(look.icon)

    def run(self) -> None:
        while self._wait_for_choice():
            plan = self._title.plan
            assert plan is not None
            self._title.remember()
            ending = self._host(plan) if isinstance(plan, Host) else self._join(plan)
            log.info("%s", f"{ending.reason} ({ending.detail})" if ending.detail else ending.reason)
            self._title.ended(ending)
            if ending.window_closed:
                break
        self._title.remember()

    def _wait_for_choice(self) -> bool:
        """Run the menu until the player has made a plan. Return False if they quit instead."""
        window = self._window
        title = self._title
        controls = self._controls
        # The game has had the events meanwhile, such as those in which keys were let go.
        window.devices.close()
        window.devices = Devices()
        controls.release_all()
        last_ns = None
        for now_ns in window.frames():
            for event in window.devices.events:
                if not title.has_choice:
                    controls.take(event, self._painter.layout)
            if not title.has_choice:
                controls.tick(window.devices.state(), frame_dt((now_ns - (last_ns or now_ns)) / 1e9))
            self._painter.draw(window.screen, title.menu, controls.box, now_ns / 1e9, by_pad=controls.by_pad)
            if last_ns is None:
                log.info("showing the title screen")
            last_ns = now_ns
            if title.has_choice:
                return not title.wants_to_quit
        return False

    def _host(self, plan: Host) -> Ending:
        with ExitStack() as stack:
            try:
                server = self._start_server(plan, stack)
            except TruetickError as error:
                return _could_not_host(error)
            port = urlsplit(server.url).port or plan.port  # A host that the player cancelled has none.
            if plan.port not in (0, port):
                self._title.tell_of_other_port(plan, port, server.addresses[0])
                if not self._wait_for_choice():
                    return ending_of("window_closed")
                if self._title.plan is None:
                    return ending_of("cancelled")
            self._title.began(replace(plan, port=port))
            return self._play(Target.of(server.url, password=plan.password), server)

    def _start_server(self, plan: Host, stack: ExitStack) -> OwnServer:
        """It runs until the stack is closed."""
        listen = _EVERY_NETWORK if plan.is_open else _THIS_MACHINE
        host_on = partial(
            host, self._rules.game, listen=listen, settings=plan.settings, password=plan.password
        )
        try:
            return stack.enter_context(host_on(plan.port))
        except PortInUse:
            return stack.enter_context(host_on(_ANY_FREE_PORT))

    def _join(self, plan: Join) -> Ending:
        def note_way_back(client: Client) -> None:
            # Whoever opens a private room learns its code only now.
            self._title.began(plan if client.code is None else Join(plan.address, code=client.code))

        try:
            target = Target.of(
                plan.address,
                any_room=plan.any_room,
                private=plan.private,
                code=plan.code,
                settings=plan.settings,
                password=plan.password,
            )
        except TruetickError as error:
            return ending_of("bad_address", str(error))
        return self._play(target, on_joined=note_way_back)

    def _play(
        self,
        target: Target,
        own: OwnServer | None = None,
        on_joined: Callable[[Client], None] = lambda _: None,
    ) -> Ending:
        name = self._title.name
        profile = profile_for(name, DEFAULT_PROFILE, spectate=False)
        return play_for_a_menu(target, self._rules, name, profile, None, own, on_joined, keeps_f11=True)


def _could_not_host(error: TruetickError) -> Ending:
    cause = str(error).removeprefix("cannot start the server: ")
    return Ending("refused", f"This computer cannot host ({cause}): let a friend host instead.", str(error))
