"""The server: ticker, sockets, HTTP, disk, and the commands that need no window."""
