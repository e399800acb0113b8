"""Decides whether a server has a store, and opens it."""

from truetick.loading.rules import Rules
from truetick_server.saves.place import URL_EXAMPLE, Place, SqliteFile
from truetick_server.saves.store import Store
from truetick_server.saves.values import SavesError


def needs_store(rules: Rules) -> bool:
    """Any other game makes no file and starts no thread."""
    return bool(rules.schema.saved_kinds or rules.schema.server_events)


async def open_store(place: Place, game: str, *, in_cluster: bool, first_server_id: bytes | None) -> Store:
    # SQLite's locks do not work between machines, and with a file each, nodes would not agree.
    if in_cluster and isinstance(place, SqliteFile):
        raise SavesError(
            f"the nodes of a cluster cannot share a SQLite file. Give them --saves {URL_EXAMPLE}"
        )
    return await Store.open(place, game, first_server_id)
