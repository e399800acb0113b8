"""The server: the shell that gives each room's machine its sockets, its clock and its disk."""

from truetick.protocol.server.accounts import Account

__all__ = ["Account"]
