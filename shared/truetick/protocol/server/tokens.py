"""Reconnection tokens. One proves who a player was, even to a later process that has the same key."""

import hmac
from collections.abc import Iterable

_MAC_BYTES = 16


class Tickets:
    """A crash can lose a join, whose id is then given again. So each process signs with its own nonce."""

    def __init__(
        self, key: bytes = b"", room: str = "main", nonce: int = 0, earlier: Iterable[tuple[int, int]] = ()
    ) -> None:
        """`earlier` has the players who joined under other nonces. Those are recorded, and the key is not."""
        self.room, self.nonce = room, nonce
        self._key, self._earlier = key, dict(earlier)

    def nonces(self, players: Iterable[int]) -> tuple[tuple[int, int], ...]:
        return tuple((player, self._earlier.get(player, self.nonce)) for player in players)

    def token(self, player: int) -> bytes:
        signed = f"{self.room}/{player}/{self._earlier.get(player, self.nonce)}"
        return player.to_bytes(8) + hmac.digest(self._key, signed.encode(), "sha256")[:_MAC_BYTES]

    def player_of(self, token: bytes) -> int | None:
        player = int.from_bytes(token[:8])
        return player if hmac.compare_digest(token, self.token(player)) else None
