"""The client API: views and bots for `truetick play`, and `connect` and `connect_async` for programs.

Names load on first use, and only `Font` and `Sprites` import pygame. They are left out of `__all__` for that
reason, so that `from truetick_client import *` does not.
"""

from typing import TYPE_CHECKING

from truetick.lazy import lazy_exports

if TYPE_CHECKING:
    from truetick_client.app.async_client import AsyncClient, connect_async
    from truetick_client.app.client import Client, Disconnected, connect
    from truetick_client.app.ending import Ending
    from truetick_client.app.listing import rooms
    from truetick_client.app.sprites import Sprites as Sprites
    from truetick_client.app.text.font import Font as Font
    from truetick_client.app.text_box import TextBox
    from truetick_client.app.view import Bot, Frame, View
    from truetick_client.desktop.host import Host, host
    from truetick_client.desktop.play import play
    from truetick_client.desktop.rig_window import RigWindow
else:
    __getattr__, __dir__ = lazy_exports(
        globals(),
        {
            "app.async_client": "AsyncClient connect_async",
            "app.client": "Client Disconnected connect",
            "app.ending": "Ending",
            "app.listing": "rooms",
            "app.sprites": "Sprites",
            "app.text.font": "Font",
            "app.text_box": "TextBox",
            "app.view": "Bot Frame View",
            "desktop.host": "Host host",
            "desktop.play": "play",
            "desktop.rig_window": "RigWindow",
        },
    )

__all__ = [
    "AsyncClient",
    "Bot",
    "Client",
    "Disconnected",
    "Ending",
    "Frame",
    "Host",
    "RigWindow",
    "TextBox",
    "View",
    "connect",
    "connect_async",
    "host",
    "play",
    "rooms",
]
