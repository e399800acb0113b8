"""`truetick_client.play`: joins a game, runs its view in a window, and says how that ended."""

import os
from collections.abc import Mapping

from truetick.errors import ProtocolError, TruetickError
from truetick.loading.rules import load_rules
from truetick.names import check_name
from truetick.protocol.client.machine import RECONNECT_SECONDS
from truetick.rules.game import Game
from truetick.text import brief
from truetick_client.app.ending import Ending, ending_of, refused
from truetick_client.app.view import View
from truetick_client.desktop.host import host_at
from truetick_client.transport.address import Target, websocket_url
from truetick_client.transport.profiles import profile_for


def play(
    url: str = "localhost",
    *,
    game: type[Game] | str | os.PathLike[str] | None = None,
    view: type[View] | View | None = None,
    name: str = "",
    profile: str | None = None,
    spectate: bool = False,
    room: str | None = None,
    any_room: bool = False,
    private: bool = False,
    code: str | None = None,
    settings: Mapping[str, object] | None = None,
    password: str | None = None,
    reconnect: float = RECONNECT_SECONDS,
) -> Ending:
    """Play a game in a window, until it ends or the player leaves. It takes the arguments of `connect`.

    `view` is a View, or its class, and by default that of NAME_view.py. If the program has a window open,
    the game is shown in that, and it is left as it was.

    Whatever a player or a network can cause is returned, a failure to connect included. It raises only for
    a mistake in the program, such as a view that raises.
    """
    # This is imported here because no export of `truetick_client` may import pygame.
    from truetick_client.desktop.showing import play_for_a_menu

    if not (view is None or isinstance(view, View) or (isinstance(view, type) and issubclass(view, View))):
        raise TruetickError(
            f"a view is a subclass of truetick_client.View, or one of those, not {brief(view)}"
        )
    rules = None if game is None else load_rules(game)
    try:
        server_url = websocket_url(url)
    except TruetickError as error:
        if not isinstance(url, str):
            raise
        return ending_of("bad_address", str(error))
    try:
        target = Target.of(
            url,
            spectate=spectate,
            room=room,
            any_room=any_room,
            private=private,
            code=code,
            settings=settings,
            password=password,
            reconnect=reconnect,
        )
        chosen = profile_for(name, profile, spectate=spectate)
        name = check_name(name)
    except ProtocolError as error:  # The name of the player or the room, which a player may have typed.
        return refused(str(error), str(error))
    return play_for_a_menu(target, rules, name, chosen, view, host_at(server_url))
