"""The server: the shell that gives each room's machine its sockets, its clock and its disk."""
