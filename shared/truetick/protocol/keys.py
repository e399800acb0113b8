"""The key by which a profile proves itself to one server. The client makes it, and the server checks it.

A server never sees the profile's secret, and cannot work out the key that another server gets.
"""

import hashlib
import hmac
import re

KEY_HEADER = "Truetick-Key"
SERVER_HEADER = "Truetick-Server"
ASK_FOR_ID = "?"  # In place of a key: the client has a profile, and needs the server's id.
SERVER_ID = re.compile(r"[0-9a-f]{16,128}")

_PROOF_DIGITS = 64
_CHECK_DIGITS = 16
_FINGERPRINT_DIGITS = 32
_KEY = re.compile(f"[0-9a-f]{{{_PROOF_DIGITS + _CHECK_DIGITS}}}")


def make_key(secret: bytes, server_id: str, host: str) -> str:
    """`host` is the one that TLS has vouched for, or "" without TLS.

    Any server can claim another's id. The host is what keeps it from being given the other's key.
    """
    proof = hmac.digest(secret, f"{server_id}/{host}".encode(), "sha256").hex()
    return proof + _check_digits(server_id, proof)


def fingerprint_of(key: str, server_id: str) -> str | None:
    """What the key's account is known by, or None if the key was not made for that server.

    The key cannot be worked out from it, so whoever reads the saves cannot play as anybody.
    """
    proof = key[:_PROOF_DIGITS]
    if not _KEY.fullmatch(key) or key[_PROOF_DIGITS:] != _check_digits(server_id, proof):
        return None
    return hashlib.sha256(proof.encode()).hexdigest()[:_FINGERPRINT_DIGITS]


def _check_digits(server_id: str, proof: str) -> str:
    """They hide nothing. They let a server refuse a wrong key, which would otherwise be a new account."""
    return hashlib.sha256(f"{server_id}/{proof}".encode()).hexdigest()[:_CHECK_DIGITS]
