"""The client API: views and bots for `truetick play`, and `connect` and `connect_async` for programs.

Names load on first use, and none of them imports pygame.
"""

from typing import TYPE_CHECKING

from truetick.lazy import lazy_exports

if TYPE_CHECKING:
    from truetick_client.async_client import AsyncClient, connect_async
    from truetick_client.client import Client, Disconnected, connect
    from truetick_client.rigging import RigWindow
    from truetick_client.view import Bot, Frame, View
else:
    __getattr__, __dir__ = lazy_exports(
        globals(),
        {
            "async_client": "AsyncClient connect_async",
            "client": "Client Disconnected connect",
            "rigging": "RigWindow",
            "view": "Bot Frame View",
        },
    )

__all__ = [
    "AsyncClient",
    "Bot",
    "Client",
    "Disconnected",
    "Frame",
    "RigWindow",
    "View",
    "connect",
    "connect_async",
]
