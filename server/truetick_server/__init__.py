"""The server: the shell that gives each room's machine its sockets, its clock and its disk.

The sentinel's process imports this package and cannot import the engine, so the exports load on first use.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from truetick_server.service.api import Account, Room, Service
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"{__name__} has no {name!r}. Choose from: {', '.join(__all__)}.")
        from truetick_server.service import api

        return getattr(api, name)

    def __dir__():
        return sorted({*globals(), *__all__})


__all__ = ["Account", "Room", "Service"]
