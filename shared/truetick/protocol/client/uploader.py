"""Sends a journal to the server in small pieces, slowly enough that no input has to wait behind them."""

import math
from collections import deque
from typing import NamedTuple

from truetick.protocol.from_client import FRAMES_OVERHEAD_BYTES, FramesMessage
from truetick.protocol.from_server import FramesTerms

PIECE_BYTES = 1200  # About one packet.
UPLOADS_WAITING_MAX = 2  # With the one that is being sent. Over: the newest takes the place of the last.
_BURST_PIECES_MAX = 3
_SLOWEST_SHARE = 1 / 16  # Of the rate that the server allows.
_RECOVERY_SECONDS = 4  # In which the rate would grow from nothing to the whole.
_SLOW_DOWN_SECONDS_MIN = 0.25  # Between two halvings, since the first takes a round trip to show.


class _Upload(NamedTuple):
    tick: int  # Of its bookmark.
    data: bytes


class Uploader:
    """A queue of packed journals. The client's machine asks it for pieces whenever it has a chance to send.

    Inputs share the connection. When one of them comes late, the link may be full, so the rate is halved.
    """

    def __init__(self) -> None:
        self.waiting: deque[_Upload] = deque()
        self._offset = 0  # In the first of those.
        self._last_sent: _Upload | None = None  # Until it is known to have arrived.
        self._inputs_before_end: int | None = None  # How many inputs had been sent by its last piece.
        self._share = 1.0
        self._credit = 0.0  # In pieces.
        self._credited_at = 0.0
        self._slowed_at = -math.inf

    def add(self, tick: int, data: bytes) -> None:
        if len(self.waiting) >= UPLOADS_WAITING_MAX:
            self.waiting.pop()
        if not self.waiting:
            self._share = 1.0
        self.waiting.append(_Upload(tick, data))

    def start_again(self) -> None:
        """There is a new connection, and the server has dropped the pieces that came by the last."""
        self._offset = 0
        if self._last_sent is not None:
            self.waiting.appendleft(self._last_sent)
            self._last_sent = None

    def note_inputs(self, sent: int, applied: int) -> None:
        """Messages arrive in order. So an upload has, once an input that followed it has been applied."""
        if self._inputs_before_end is None:
            self._inputs_before_end = sent
        elif applied > self._inputs_before_end:
            self._last_sent = None

    def note_late_input(self, now: float) -> None:
        if now - self._slowed_at >= _SLOW_DOWN_SECONDS_MIN:
            self._slowed_at = now
            self._share = max(_SLOWEST_SHARE, self._share / 2)

    def due(self, now: float, terms: FramesTerms, message_bytes_max: int) -> list[bytes]:
        """Return the messages to send now."""
        seconds = max(0.0, now - self._credited_at)
        self._credited_at += seconds
        self._credit = min(_BURST_PIECES_MAX, self._credit + seconds * self._share * terms.pieces_per_second)
        self._share = min(1.0, self._share + seconds / _RECOVERY_SECONDS)
        messages = []
        while self.waiting and self._credit >= 1:
            self._credit -= 1
            messages.append(self._next_message(min(PIECE_BYTES, message_bytes_max - FRAMES_OVERHEAD_BYTES)))
        return messages

    def rest(self, message_bytes_max: int) -> list[bytes]:
        """Return all that is left, for a player who is leaving and has no more inputs to hold up."""
        messages = []
        while self.waiting:
            messages.append(self._next_message(message_bytes_max - FRAMES_OVERHEAD_BYTES))
        return messages

    def _next_message(self, piece_bytes: int) -> bytes:
        tick, data = self.waiting[0]
        start = self._offset
        self._offset += max(1, piece_bytes)
        message = FramesMessage(tick, len(data), start, data[start : self._offset])
        if self._offset >= len(data):
            self._last_sent = self.waiting.popleft()
            self._inputs_before_end = None
            self._offset = 0
        return message.encode()
