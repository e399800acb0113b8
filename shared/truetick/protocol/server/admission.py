"""How people come to be in a room: through a new connection, or with the world that the room starts from."""

import enum
from dataclasses import dataclass, field

from truetick.protocol.server.accounts import Account, guest_account


@dataclass(frozen=True, kw_only=True)
class Admission:
    """What the server decided about a connection before it reached the room."""

    spectator: bool = False
    login: str = ""  # A name from the login function, which the player cannot choose.
    account: Account = field(default_factory=guest_account)  # Its name is the player's, from the hello on.
    # The login function gave a plain name. Each connection under it is another player, where an account
    # otherwise has one seat in a room, and comes back to it.
    many_seats: bool = False
    admin: bool = False  # It gave the admin token. As a spectator, it sees every entity.
    # For a spectator who is back: the tick of its newest snapshot. A player says that in the hello, but a
    # spectator's first snapshot does not wait for one.
    seen_tick: int | None = None
    code: str | None = field(default=None, repr=False)  # Of the room, if it is private. The welcome tells it.
    networks: tuple[str, ...] = ()  # What its seat counts against, in the limits by address.
    no_new_seat: str = ""  # Why it may only come back to a seat that it has, if that is so.


class Inherited(enum.Enum):
    """What becomes of the players who are already in the world that a room starts from."""

    AWAY = enum.auto()  # Their seats are held, and the game is told that they are not connected.
    EXPECTED = enum.auto()  # Likewise, but the game is told only if they are slow to return.
    VACANT = enum.auto()  # Their seats go to newcomers.
