"""Reconnection tokens. One proves who a player was, even to a later process that has the same key."""

import hmac
from collections.abc import Iterable

_PLAYER_BYTES = 8
_SIGNATURE_BYTES = 16


class Tokens:
    """Signs and checks the tokens of one room.

    A crash can lose a join, and that player's id is then given to somebody else. So that the old token does
    not open the new player's seat, each process signs with a random number of its own: its nonce. Nonces are
    recorded, and the key is not.
    """

    def __init__(
        self, key: bytes = b"", room: str = "main", nonce: int = 0, earlier: Iterable[tuple[int, int]] = ()
    ) -> None:
        """`earlier` has each player who joined under another nonce, with that nonce."""
        self.room = room
        self.nonce = nonce
        self._key = key
        self._earlier = dict(earlier)

    def nonces(self, players: Iterable[int]) -> tuple[tuple[int, int], ...]:
        """What the next process must be given as `earlier`, for those players' tokens to hold."""
        return tuple((player, self._nonce_of(player)) for player in players)

    def token(self, player: int) -> bytes:
        signed = f"{self.room}/{player}/{self._nonce_of(player)}"
        signature = hmac.digest(self._key, signed.encode(), "sha256")[:_SIGNATURE_BYTES]
        return player.to_bytes(_PLAYER_BYTES) + signature

    def player_of(self, token: bytes) -> int | None:
        """The player whose token it is, or None if we did not sign it."""
        player = int.from_bytes(token[:_PLAYER_BYTES])
        if hmac.compare_digest(token, self.token(player)):
            return player
        return None

    def _nonce_of(self, player: int) -> int:
        return self._earlier.get(player, self.nonce)
