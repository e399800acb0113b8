"""Which account each seat belongs to."""

import hmac
from collections.abc import Container, Mapping

from truetick.protocol.server.accounts import Account, is_from_profile, login_id
from truetick.protocol.server.admission import Admission

GUEST = b""  # The mark of a guest's seat, where it needs one.
_SALT_BYTES = 8
_KEY_CHECK_BYTES = 4
_SIGNATURE_BYTES = 16
_SHORT_SIGNATURE_BYTES = 8

# A room's marks in short, as text: for each salt, the beginnings of the signatures, with spaces between.
ShortMarks = dict[str, str]


class Owners:
    """Keeps a mark for each seat of one room, and says whether a connection may have that seat.

    Marks are recorded, and recordings get shared, so a mark gives nothing away. It is a salt, which differs
    in each run, a few bytes that show which key was used, and an HMAC of the account.

    A seat has no mark if it is a guest's on a server without logins, or comes from a server that made none.
    Then, and where the key is another, all that is left to go by is the player's name.
    """

    def __init__(
        self,
        key: bytes = b"",
        run: str = "",
        marks: Mapping[int, bytes] | None = None,
        *,
        has_logins: bool = False,
    ) -> None:
        self.marks = dict(marks or {})  # By player. The recorder reads it too, so it is never replaced.
        self.has_logins = has_logins  # Whether the server has a login function.
        self._key = key
        self._salt = _sign(key, b"salt", run.encode())[:_SALT_BYTES]
        # A room that goes on from another run's recording has that run's marks too.
        salts = {self._salt, *(mark[:_SALT_BYTES] for mark in self.marks.values() if mark)}
        self._prefixes = {salt: salt + _sign(key, b"key", salt)[:_KEY_CHECK_BYTES] for salt in salts}

    def is_mark_of(self, mark: bytes, account: Account) -> bool:
        return self._is_under_our_key(mark) and hmac.compare_digest(
            mark, self._mark(mark[:_SALT_BYTES], account)
        )

    def owns(self, account: Account, player: int) -> bool:
        return self.is_mark_of(self.marks.get(player, GUEST), account)

    def players_of(self, account: Account) -> list[int]:
        """Those whose seats have the account's mark. Some of them may have left since."""
        if account.guest or not self.marks:
            return []
        wanted = {self._mark(salt, account) for salt in self._prefixes}
        if wanted.isdisjoint(self.marks.values()):  # The usual answer, and this finds it quickly.
            return []
        return [player for player, mark in self.marks.items() if mark in wanted]

    def allows_token(self, admission: Admission, player: int, name: str) -> bool:
        """Whether a connection that has shown the token of that player, who has that name, is its owner."""
        mark = self.marks.get(player)
        account = admission.account
        if account.guest:
            return mark is None or mark == GUEST
        if mark is None and is_from_profile(account):
            return True  # It got the seat from a server that knew nothing of profiles.
        return self._is_owner(admission, mark, name)

    def allows_vacancy(self, admission: Admission, wanted_name: str, player: int, name: str) -> bool:
        """The same with no token to show. A guest can prove nothing, so gets only a guest's seat."""
        mark = self.marks.get(player)
        if mark == GUEST:
            return wanted_name == name and not admission.login
        return not admission.account.guest and self._is_owner(admission, mark, name)

    def _is_owner(self, admission: Admission, mark: bytes | None, name: str) -> bool:
        if mark == GUEST:
            return False
        if mark is not None and self._is_under_our_key(mark):
            return self.is_mark_of(mark, admission.account)
        if mark is not None and admission.many_seats:  # "ann " and "ann" are two logins with one name.
            return admission.account.id == login_id(name)
        return admission.login == name

    def is_claimable(self, player: int) -> bool:
        """Whether some account could show that this seat is its own."""
        return self._is_under_our_key(self.marks.get(player, GUEST))

    def assign(self, player: int, account: Account, seats: Container[int]) -> bytes | None:
        """Mark that player's seat as the account's, and forget the seats that are gone.

        Return the mark to record, or None if the seat needs none.
        """
        for gone in [other for other in self.marks if other not in seats]:
            del self.marks[gone]
        if not account.guest:
            self.marks[player] = self._mark(self._salt, account)
        elif self.has_logins or player in self.marks:
            self.marks[player] = GUEST
        return self.marks.get(player)

    def in_short(self, players: Container[int]) -> ShortMarks:
        """The marks of those players' seats, for `is_among`."""
        by_salt: dict[bytes, list[str]] = {}
        for player, mark in self.marks.items():
            if mark and player in players:
                signature = mark[-_SIGNATURE_BYTES:][:_SHORT_SIGNATURE_BYTES]
                by_salt.setdefault(mark[:_SALT_BYTES], []).append(signature.hex())
        return {salt.hex(): " ".join(signatures) for salt, signatures in by_salt.items()}

    def _mark(self, salt: bytes, account: Account) -> bytes:
        return self._prefixes[salt] + _signature(self._key, salt, account)

    def _is_under_our_key(self, mark: bytes) -> bool:
        prefix = self._prefixes.get(mark[:_SALT_BYTES])
        return prefix is not None and mark.startswith(prefix)


def is_among(account: Account, marks: ShortMarks, key: bytes) -> bool:
    """Whether the account has a seat in the room that gave those marks, which may be on another node."""
    for salt, signatures in marks.items():
        if _signature(key, bytes.fromhex(salt), account)[:_SHORT_SIGNATURE_BYTES].hex() in signatures:
            return True
    return False


def _signature(key: bytes, salt: bytes, account: Account) -> bytes:
    return _sign(key, b"account", salt + account.id.encode())[:_SIGNATURE_BYTES]


def _sign(key: bytes, purpose: bytes, data: bytes) -> bytes:
    """No room's name has a colon, so nothing that is signed here can pass for a token."""
    return hmac.digest(key, purpose + b":" + data, "sha256")
