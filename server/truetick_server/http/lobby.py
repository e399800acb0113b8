"""The paths on which a player opens a private room, gives a code, or is matched by settings."""

import sys
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import unquote

from websockets.datastructures import Headers

from truetick.errors import TruetickError
from truetick.protocol import lobby
from truetick.protocol.lobby import CODE_HEADER, CODE_PATH, MATCH_PATH, PRIVATE_PATH, SETTINGS_HEADER
from truetick.protocol.server.limits import Limits
from truetick.timing.clocks import Clock
from truetick_server.denied import Denied
from truetick_server.hosting.room import HostedRoom
from truetick_server.http.address_limits import RateByAddress
from truetick_server.http.decisions import bad_request
from truetick_server.networks import allowance
from truetick_server.placement.codes import CODE_CHARACTERS, could_be_a_code, without_misreadings
from truetick_server.placement.matchmaker import Matchmaker

PATHS = (PRIVATE_PATH, CODE_PATH, MATCH_PATH)
_MINUTE_NS = 60 * 10**9


class Wish(NamedTuple):
    """What a request says of the room that it wants, beyond its path. On most paths, that is nothing."""

    code: str
    settings: dict[str, Any]


def wish_of(path: str, headers: Headers) -> Wish:
    """Raises Denied for a header that its path has no use for, since to pass over it would mislead."""
    if CODE_HEADER in headers and path != CODE_PATH:
        raise bad_request(f"{CODE_HEADER} goes only with {CODE_PATH}")
    typed = unquote(",".join(headers.get_all(CODE_HEADER)))
    code = without_misreadings(lobby.tidy_code(typed))
    if SETTINGS_HEADER not in headers:
        return Wish(code, {})
    if path not in (PRIVATE_PATH, MATCH_PATH):
        raise bad_request(f"{SETTINGS_HEADER} goes only with {PRIVATE_PATH} and {MATCH_PATH}")
    try:
        return Wish(code, lobby.decode_settings(",".join(headers.get_all(SETTINGS_HEADER))))
    except TruetickError as error:
        raise bad_request(str(error)) from None


class CodeDoor:
    """Lets those who have a code through to its room, and limits how many wrong ones an address may try."""

    def __init__(self, matchmaker: Matchmaker, limits: Limits, clock: Clock) -> None:
        self._matchmaker = matchmaker
        self._clock = clock
        self._per_minute_max = limits.wrong_codes_per_minute_max
        self._wrong_codes = RateByAddress()

    async def room_for(self, code: str, networks: tuple[str, ...], *, is_back: bool) -> HostedRoom | None:
        """None is for one who is reconnecting to a room that has closed. No room is ever opened."""
        if not could_be_a_code(code):
            advice = f"a code is {CODE_CHARACTERS} letters and digits, and has no 0, O, 1, I or L"
            text = f"{lobby.WRONG_CODE_TEXT}: {advice}"
            raise Denied(HTTPStatus.NOT_FOUND, "wrong_code", text)
        self._count_try(networks, is_wrong=False)  # So that a guesser costs the directory nothing.
        # The limit is asked again afterwards, because in a cluster many guesses can be under way at once.
        # Those past the limit must learn nothing, not even from being sent to another node.
        try:
            room = await self._matchmaker.find_by_code(code)
        except Denied:
            self._count_try(networks, is_wrong=False)
            raise
        self._count_try(networks, is_wrong=room is None)
        if room is None and not is_back:
            text = f"{lobby.WRONG_CODE_TEXT}: it is mistyped, or the room has closed"
            raise Denied(HTTPStatus.NOT_FOUND, "wrong_code", text)
        return room

    def _count_try(self, networks: tuple[str, ...], *, is_wrong: bool) -> None:
        """Raise Denied if the address has no try left. Only a wrong code uses one up."""
        for network in networks:
            burst = allowance(network, self._per_minute_max, sys.maxsize)
            interval_ns = _MINUTE_NS // burst
            if not self._wrong_codes.count(network, interval_ns, burst, self._clock.now_ns()):
                text = f"{lobby.TOO_MANY_CODES_TEXT}: wait a minute"
                raise Denied(HTTPStatus.TOO_MANY_REQUESTS, "address_guessing", text)
            if not is_wrong:
                self._wrong_codes.give_back(network, interval_ns)
