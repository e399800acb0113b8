"""Asks a server for its public rooms, for a program that shows a list to choose from."""

from typing import Any

from truetick_client.transport.address import Target
from truetick_client.transport.admin import list_rooms


def rooms(url: str = "localhost", *, password: str | None = None) -> list[dict[str, Any]]:
    """Return a dict for each public room, with its `name`, `players`, `free_seats`, `settings` and more.

    It waits for the server's answer, and raises TruetickError if there is none.
    """
    listing = list_rooms(Target.of(url, password=password))
    return [{"settings": {}} | room for room in listing["rooms"]]
