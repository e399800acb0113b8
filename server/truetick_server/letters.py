"""What the outbox keeps of a server event: enough to deliver it after its room and its node have gone."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from truetick import shapes
from truetick.errors import Malformed, TruetickError, parsing
from truetick.protocol.server.accounts import Account


@dataclass(frozen=True)
class Contents:
    """What a letter says: one server event by name, and its room as it was then."""

    event_name: str
    values: dict[str, Any]
    room_name: str
    settings: dict[str, Any]
    private: bool
    accounts: dict[int, Account]


def letter_body(
    event_name: str,
    values: Mapping[str, Any],
    room_name: str,
    settings: Mapping[str, Any],
    private: bool,
    accounts: Mapping[int, Account],
) -> str:
    """The text of an outbox row. It is JSON in plain ASCII, so that any database holds it as it is."""
    listed = [
        {"player": player, "id": account.id, "name": account.name, "guest": account.guest}
        for player, account in accounts.items()
    ]
    body = {
        "event": event_name,
        "values": dict(values),
        "room": room_name,
        "settings": dict(settings),
        "private": private,
        "accounts": listed,
    }
    return json.dumps(body, separators=(",", ":"))


def read_letter(body: str) -> Contents:
    """Undo `letter_body`. Raises TruetickError for a row that somebody has damaged."""
    with parsing(TruetickError, "the outbox's row"):
        try:
            decoded = json.loads(body)
        except (ValueError, RecursionError):
            raise Malformed("it is not JSON") from None
        row = shapes.mapping(decoded, "it", "event", "values", "room", "settings", "private", "accounts")
        return Contents(
            event_name=shapes.string(row["event"], "its event"),
            values=shapes.mapping(row["values"], "its values"),
            room_name=shapes.string(row["room"], "its room"),
            settings=shapes.mapping(row["settings"], "its settings"),
            private=shapes.boolean(row["private"], "its private"),
            accounts=_read_accounts(row["accounts"]),
        )


def _read_accounts(listed: object) -> dict[int, Account]:
    if type(listed) is not list:
        raise Malformed("its accounts must be an array")
    accounts = {}
    for item in listed:
        entry = shapes.mapping(item, "an account", "player", "id", "name", "guest")
        accounts[shapes.integer(entry["player"], "a player")] = Account(
            shapes.string(entry["id"], "an account's id"),
            shapes.string(entry["name"], "an account's name"),
            shapes.boolean(entry["guest"], "an account's guest"),
        )
    return accounts
