"""The codes of private rooms, and the way from a code to its room's name and back.

No code is stored anywhere. A private room's name is its code, encrypted under the recordings folder's key.
So any process that has the key finds the room from the code, after a restart or on another node, just as it
finds any room by name. Without the key a name says nothing of its code, so it may be logged and recorded.

The first part of a name is a signature of the code. The second is the code itself, masked with bytes that
follow from that signature.
"""

import hmac
import secrets

from truetick.names import PRIVATE_PREFIX

# No two of these look alike. There is no 0 or O, no 1, I or L, and none of B, G, S, U and Z, which are taken
# for 8, 6, 5, V and 2.
ALPHABET = "23456789ACDEFHJKMNPQRTVWXY"
CODE_CHARACTERS = 6
_MISREADINGS = str.maketrans("BGSUZ", "865V2")
_SIGNATURE_BYTES = 6


def new_code() -> str:
    return "".join(secrets.choice(ALPHABET) for _ in range(CODE_CHARACTERS))


def without_misreadings(typed: str) -> str:
    """Whoever types a letter that no code has must have misread the character that looks like it."""
    return typed.translate(_MISREADINGS)


def could_be_a_code(text: str) -> bool:
    return len(text) == CODE_CHARACTERS and all(character in ALPHABET for character in text)


class Codes:
    """Turns codes into rooms' names and back. All that share a key give the same answers."""

    def __init__(self, key: bytes) -> None:
        # The folder's key signs other things too, so this use gets a key of its own.
        self._key = hmac.digest(key, b"the codes of private rooms", "sha256")

    def name_for(self, code: str) -> str:
        signature = hmac.digest(self._key, b"sign " + code.encode(), "sha256")[:_SIGNATURE_BYTES]
        return PRIVATE_PREFIX + signature.hex() + self._masked(code.encode(), signature).hex()

    def code_of(self, name: str) -> str | None:
        """The code of that private room, or None if it was opened under another key, and so has none now."""
        data = bytes.fromhex(name.removeprefix(PRIVATE_PREFIX))
        code = self._masked(data[_SIGNATURE_BYTES:], data[:_SIGNATURE_BYTES]).decode(errors="replace")
        return code if self.name_for(code) == name else None

    def _masked(self, data: bytes, signature: bytes) -> bytes:
        """Masking twice gives the data back."""
        mask = hmac.digest(self._key, b"mask " + signature, "sha256")[: len(data)]
        return bytes(byte ^ mask_byte for byte, mask_byte in zip(data, mask, strict=True))
