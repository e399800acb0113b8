"""The server: the shell that gives each room's machine its sockets, its clock and its disk.

Names load on first use. The sentinel's process imports this package with no way to reach the core, so not
even `truetick.lazy` can be imported here.
"""

import importlib
from typing import TYPE_CHECKING

_MODULE_OF = {"Account": "truetick.protocol.server.accounts"}

if TYPE_CHECKING:
    from truetick.protocol.server.accounts import Account
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"{__name__} has no {name!r}")
        return getattr(importlib.import_module(_MODULE_OF[name]), name)


__all__ = ["Account"]
