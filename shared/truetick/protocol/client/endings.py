"""The ways in which a client's connection ends."""

from truetick.errors import TruetickError
from truetick.protocol.messages import Close
from truetick.text import printable

_ORDERLY = (Close.ENDED, Close.SHUTDOWN, Close.RESTARTING, Close.EMPTY, Close.MOVED)
_WORTH_REDIALLING = (Close.RESTARTING, Close.IDLE, Close.MOVED)


class Disconnected(TruetickError):
    """The connection is over, or never began. `code` is the server's close code, if it gave one."""

    def __init__(self, reason: str, code: int | None = None) -> None:
        super().__init__(printable(reason))
        self.code = code
        self._refusal: tuple[int, str] | None = None  # An HTTP answer's status and first line, if one came.

    @property
    def orderly(self) -> bool:
        """Whether the game ended or the server was stopped, with nothing wrong."""
        return self.code in _ORDERLY


class Dropped(Disconnected):
    """Nobody meant it to be over, so it is worth dialling again."""


class RoomParked(Dropped):
    """The server is keeping the room and its seats until it is mended, so it is worth waiting for that."""


def ending(reason: str, code: int) -> Disconnected:
    """What a goodbye from the server, or a close frame, means."""
    if code in _WORTH_REDIALLING:
        return Dropped(reason, code)
    return Disconnected(reason, code)
