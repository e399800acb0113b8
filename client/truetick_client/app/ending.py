"""How a game came to an end for a player, in words for a menu to show."""

from dataclasses import dataclass
from http import HTTPStatus
from typing import Literal

from truetick.errors import TruetickError
from truetick.protocol.client.endings import Disconnected, RoomParked
from truetick.protocol.lobby import TOO_MANY_CODES_TEXT, WRONG_CODE_TEXT
from truetick.protocol.messages import Close
from truetick.text import printable
from truetick_client.transport.address import Target

Kind = Literal[
    "left",
    "window_closed",
    "cancelled",
    "ended",
    "stopped",
    "lost",
    "crashed",
    "kicked",
    "replaced",
    "bad_address",
    "nobody_there",
    "password",
    "wrong_code",
    "full",
    "out_of_date",
    "other_game",
    "refused",
]

_REASONS: dict[Kind, str] = {
    "left": "You left the game.",
    "window_closed": "You closed the window.",
    "cancelled": "Cancelled.",
    "ended": "The game has ended.",
    "stopped": "The host has stopped the game.",
    "lost": "The connection was lost: check your network, and join again.",
    "crashed": "The game crashed on the server: ask the host to start it again.",
    "replaced": "You have joined this game from another window.",
    "bad_address": "That is not an address: type one such as 192.168.1.20:8765.",
    "nobody_there": "No game answered: check the address, and that the host has started.",
    "password": "That password is wrong.",
    "wrong_code": "No room has that code: check it with your friend.",
    "full": "The game is full: try again when somebody has left.",
    "out_of_date": "Your copy of the game differs from the host's: both of you need the newest.",
    "other_game": "A different game is running at that address.",
}
_WORDS_FOR_FULL = ("is full", "rooms that it may", "can take another room")  # No code sets these apart.
_KIND_OF_CODE: dict[int | None, Kind] = {
    Close.ENDED: "ended",
    Close.EMPTY: "ended",
    Close.SHUTDOWN: "stopped",
    Close.RESTARTING: "stopped",
    Close.CRASHED: "crashed",
    Close.REPLACED: "replaced",
    Close.WRONG_VERSION: "out_of_date",
}


@dataclass(frozen=True)
class Ending:
    """Why `play` has returned.

    Attributes:
        kind: For a program to choose by, such as "left", "wrong_code" or "full".
        reason: One sentence for the player.
        detail: The engine's own account of a failure, for a log. It is empty if nothing failed.
    """

    kind: Kind
    reason: str
    detail: str = ""

    @property
    def window_closed(self) -> bool:
        """Whether the player has closed the window, and so wants the whole program to end."""
        return self.kind == "window_closed"


def ending_of(kind: Kind, detail: str = "") -> Ending:
    return Ending(kind, _REASONS[kind], detail)


def ending_after(error: TruetickError, target: Target, game_name: str | None, *, had_joined: bool) -> Ending:
    """Put what ended a connection into a player's words. `game_name` is that of our own rules."""
    detail = str(error)
    if not isinstance(error, Disconnected):  # The server has sent something that we cannot read.
        return ending_of("lost" if had_joined else "nobody_there", detail)
    if error.code in _KIND_OF_CODE:
        return ending_of(_KIND_OF_CODE[error.code], detail)
    if error.code == Close.WRONG_GAME:
        is_ours = game_name is None or f"runs {game_name!r}," in detail or detail.endswith(f" {game_name}")
        return ending_of("out_of_date" if is_ours else "other_game", detail)
    if error.code == Close.KICKED:
        return Ending("kicked", _sentence("The game removed you", detail.removeprefix("kicked: ")), detail)
    if error.code in (Close.NO_SEAT, Close.BAD_MESSAGE):
        return refused(detail.partition("; you can still")[0], detail)
    if error._refusal is not None:
        return _turned_away(error, target)
    if "speaks protocol version" in detail:
        return ending_of("out_of_date", detail)
    if had_joined:
        return ending_of("lost", detail)
    if "certificate is not trusted" in detail:
        reason = "The server's certificate is not trusted: check this computer's date, and tell the host."
        return Ending("refused", reason, detail)
    return ending_of("nobody_there", detail)


def _turned_away(error: Disconnected, target: Target) -> Ending:
    """For an answer in HTTP, which comes before any game."""
    assert error._refusal is not None
    status, line = error._refusal
    line = printable(line)
    detail = str(error)
    if line.startswith(WRONG_CODE_TEXT):
        return ending_of("wrong_code", detail)
    if line.startswith(TOO_MANY_CODES_TEXT):
        return Ending("wrong_code", "You have tried too many wrong codes: wait a minute.", detail)
    if status == HTTPStatus.UNAUTHORIZED and not target.password:
        return Ending("password", "This game needs a password: ask the host for it.", detail)
    if status == HTTPStatus.UNAUTHORIZED:
        return ending_of("password", detail)
    if status == HTTPStatus.GONE:
        return Ending("ended", "The room has closed.", detail)
    if isinstance(error, RoomParked):
        return Ending("refused", "The server is being repaired: try again later.", detail)
    is_a_web_site = not line or line.startswith("<") or status < HTTPStatus.BAD_REQUEST
    if is_a_web_site or status == HTTPStatus.NOT_FOUND:
        return ending_of("nobody_there", detail)
    return refused(line.partition("; you can still")[0], detail)


def refused(why: str, detail: str) -> Ending:
    if any(words in why for words in _WORDS_FOR_FULL):
        return ending_of("full", detail)
    return Ending("refused", _sentence("You cannot join", why), detail)


def _sentence(start: str, why: str) -> str:
    why = why.strip().rstrip(".")
    return f"{start}: {why}." if why else f"{start}."
