"""Who a player is, from one visit to the next.

An account comes from the key of a player's profile, or from the login function, or else is a guest's. The
beginning of its id says which, so that no two sources can give the same id.
"""

import secrets
from dataclasses import dataclass, field

ID_CHARACTERS_MAX = 256  # Of an id that the login function gives.
_KEY = "key:"
_GUEST = "guest:"
_LOGIN = "login:"
_GUEST_ID_BYTES = 16


@dataclass(frozen=True)
class Account:
    """A player's lasting identity. No other player learns its `id`, and no log or recording has it."""

    id: str = field(repr=False)
    name: str
    guest: bool = False  # It lasts only as long as its seat, and nothing of it is saved.


def guest_account() -> Account:
    return Account(_GUEST + secrets.token_hex(_GUEST_ID_BYTES), "", guest=True)


def profile_account(fingerprint: str) -> Account:
    """`fingerprint` stands for the profile's key. The account has no name until its player says hello."""
    return Account(_KEY + fingerprint, "")


def login_id(given: str) -> str:
    """The id for what the login function gave. It is the same text, unless that could be another sort's."""
    if given.startswith((_KEY, _GUEST, _LOGIN)):
        return _LOGIN + given
    return given


def is_from_profile(account: Account) -> bool:
    return account.id.startswith(_KEY)
