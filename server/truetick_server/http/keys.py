"""From the key in a request to a profile's account, and the limit on how fast an address makes new ones."""

import asyncio
import hmac
import sys
from collections.abc import Awaitable, Callable
from http import HTTPStatus

from truetick.protocol.keys import ASK_FOR_ID, fingerprint_of
from truetick.protocol.server.accounts import Account, guest_account, is_from_profile, profile_account
from truetick.protocol.server.limits import Limits
from truetick_server.denied import Denied
from truetick_server.http.address_limits import RateByAddress
from truetick_server.networks import allowance

LOOK_UP_SECONDS_MAX = 1  # For the store to say whether it has an account. Over: it counts as a new one.
_SERVER_ID_BYTES = 16
_HOUR_NS = 3600 * 10**9


class NeedsKey(Denied):
    """The answer has the server's id, from which the client makes the right key."""

    def __init__(self, server_id: str, *, was_wrong: bool) -> None:
        if was_wrong:
            text = "this account key is damaged, or is for another server"
            super().__init__(HTTPStatus.UNAUTHORIZED, "key", text)
        else:
            super().__init__(
                HTTPStatus.PRECONDITION_REQUIRED, "", "dial again, with your key for this server"
            )
        self.server_id = server_id
        self.was_wrong = was_wrong


def server_id_from(folder_key: bytes) -> bytes:
    """The id of a server that keeps no saves, and the one with which new saves begin."""
    return hmac.digest(folder_key, b"server id:", "sha256")[:_SERVER_ID_BYTES]


class Keys:
    """Gives each request its account.

    An account takes up nothing until it is in a store. So without one, there is no limit on making them.
    """

    def __init__(
        self,
        server_id: bytes,
        limits: Limits,
        now_ns: Callable[[], int],
        is_stored: Callable[[str], Awaitable[bool]] | None = None,
    ) -> None:
        """`is_stored` says whether the store has the account with that id."""
        self._server_id = server_id.hex()
        self._per_hour_max = limits.new_accounts_per_hour_max
        self._now_ns = now_ns
        self._is_stored = is_stored
        self._rate = RateByAddress()

    def account_of(self, key: str | None) -> Account:
        """`key` is what the request's header says, or None if it has none."""
        if key is None:
            return guest_account()
        fingerprint = fingerprint_of(key, self._server_id)
        if fingerprint is None:
            raise NeedsKey(self._server_id, was_wrong=key != ASK_FOR_ID)
        return profile_account(fingerprint)

    def is_limited(self, account: Account, networks: tuple[str, ...]) -> bool:
        """Whether `count_if_new` applies. The login function answers for the accounts that it gives."""
        return self._is_stored is not None and bool(networks) and is_from_profile(account)

    async def count_if_new(self, account: Account, networks: tuple[str, ...]) -> None:
        """Raise Denied if the store lacks the account, and that address has made its share of them."""
        assert self._is_stored is not None
        text = (
            "this address has made too many new accounts: try again later, or use a profile that has played"
        )
        try:
            async with asyncio.timeout(LOOK_UP_SECONDS_MAX):
                if await self._is_stored(account.id):
                    return
        except TimeoutError:
            text = "the server cannot reach its saves, and this address has tried too often"
        for network in networks:
            burst = allowance(network, self._per_hour_max, sys.maxsize)
            if not self._rate.count(network, _HOUR_NS // burst, burst, self._now_ns()):
                raise Denied(HTTPStatus.TOO_MANY_REQUESTS, "address_accounts", text)
