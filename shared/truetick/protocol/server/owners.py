"""Which login each seat belongs to, on a server that has a login function."""

import hmac
from collections.abc import Container, Mapping

from truetick.protocol.server.admission import Admission

GUEST = b""  # The mark of a seat whose player was let in without being named.
_SALT_BYTES = 8
_KEY_CHECK_BYTES = 4
_SIGNATURE_BYTES = 16


class Owners:
    """Keeps a mark for each seat of one room, and says whether a connection may have that seat.

    Marks are recorded, and recordings get shared, so a mark gives nothing away. It is a salt, which differs
    in each run, a few bytes that show which key was used, and an HMAC of the account.

    A seat has no mark if it comes from a server that made none. Then, and where the key is another, all that
    is left to go by is the player's name.
    """

    def __init__(self, key: bytes, run: str, marks: Mapping[int, bytes]) -> None:
        self.marks = dict(marks)  # By player. The recorder reads it too, so it is never replaced.
        self._key = key
        self._salt = self._sign(b"salt", run.encode())[:_SALT_BYTES]

    def allows_token(self, admission: Admission, player: int, name: str) -> bool:
        """Whether a connection that has shown the token of that player, who has that name, is its owner."""
        mark = self.marks.get(player)
        if not admission.account:
            return mark is None or mark == GUEST
        if mark == GUEST:
            return False
        if mark is None or not self._is_under_our_key(mark):
            return admission.account == name or (mark is None and admission.login == name)
        return hmac.compare_digest(mark, self._mark(mark[:_SALT_BYTES], admission.account))

    def allows_vacancy(self, admission: Admission, wanted_name: str, player: int, name: str) -> bool:
        """The same with no token to show. A guest can prove nothing, so gets only a guest's seat."""
        if not admission.account:
            return self.marks.get(player) == GUEST and wanted_name == name
        return self.allows_token(admission, player, name)

    def assign(self, player: int, admission: Admission, seats: Container[int]) -> bytes:
        """Mark that player's seat as this connection's, and forget the seats that are gone."""
        for gone in [other for other in self.marks if other not in seats]:
            del self.marks[gone]
        mark = GUEST
        if admission.account:
            mark = self._mark(self._salt, admission.account)
        self.marks[player] = mark
        return mark

    def _mark(self, salt: bytes, account: str) -> bytes:
        signature = self._sign(b"account", salt + account.encode())[:_SIGNATURE_BYTES]
        return salt + self._key_check(salt) + signature

    def _is_under_our_key(self, mark: bytes) -> bool:
        return mark[_SALT_BYTES:].startswith(self._key_check(mark[:_SALT_BYTES]))

    def _key_check(self, salt: bytes) -> bytes:
        return self._sign(b"key", salt)[:_KEY_CHECK_BYTES]

    def _sign(self, purpose: bytes, data: bytes) -> bytes:
        """No room's name has a colon, so nothing that is signed here can pass for a token."""
        return hmac.digest(self._key, purpose + b":" + data, "sha256")
