"""Takes the frames that a player's client sends after a bookmark, and puts them in the recording.

The server never looks inside an upload. It only bounds how large one is, and how many bytes of them are kept.
"""

import math

from truetick.errors import ProtocolError
from truetick.protocol.from_client import FramesMessage
from truetick.protocol.from_server import FramesTerms
from truetick.protocol.server.events import FramesRefused, RoomEvent
from truetick.protocol.server.inbox import BOOKMARKS_WAITING_MAX
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.peer import Peer, Upload
from truetick.recording.recorder import Recorder

PIECES_PER_SECOND_MAX = 60
_SHARE_OF_MESSAGES = 1 / 4  # Of those that a client may send. The rest are left for its play.
_CHARGE_BYTES_MIN = 4096  # For a tiny upload, so that there cannot be very many.
_HOUR_NS = 3600e9


class Quota:
    """So many bytes an hour, of which one hour's worth can be saved up. It begins full."""

    def __init__(self, bytes_per_hour: float) -> None:
        self._bytes_per_hour = bytes_per_hour
        self._full_ns = -math.inf  # When it will be full again.

    def has(self, size_bytes: int, now_ns: int) -> bool:
        return self._full_after(size_bytes, now_ns) <= now_ns + _HOUR_NS

    def take(self, size_bytes: int, now_ns: int) -> None:
        self._full_ns = self._full_after(size_bytes, now_ns)

    def _full_after(self, size_bytes: int, now_ns: int) -> float:
        return max(self._full_ns, now_ns) + size_bytes / self._bytes_per_hour * _HOUR_NS


class Uploads:
    """Puts one room's uploads together from their pieces. `RoomMachine` calls it.

    An upload is charged to the quotas as it begins, so they also bound the memory of those under way.
    """

    def __init__(
        self, limits: Limits, recorder: Recorder | None, server_quota: Quota | None, events: list[RoomEvent]
    ) -> None:
        self.terms: FramesTerms | None = None  # For the welcome. None if this room takes no frames.
        pieces_per_second = int(limits.messages_per_second_max * _SHARE_OF_MESSAGES)
        if recorder and limits.frames_bytes_max and pieces_per_second:
            self.terms = FramesTerms(limits.frames_bytes_max, min(pieces_per_second, PIECES_PER_SECOND_MAX))
        self._recorder = recorder
        self._quotas = [Quota(limits.room_frames_bytes_per_hour_max)]
        if server_quota:
            self._quotas.append(server_quota)
        self._events = events

    def on_piece(self, peer: Peer, message: FramesMessage, now_ns: int) -> None:
        """Raises ProtocolError for what no honest client would send."""
        assert peer.player is not None
        if self._recorder is None or self.terms is None or not peer.sends_frames:
            raise ProtocolError("the welcome did not ask for frames")
        if message.offset == 0:
            if not 0 < message.size_bytes <= self.terms.size_bytes_max:
                raise ProtocolError(f"an upload of frames has from 1 to {self.terms.size_bytes_max} bytes")
            peer.upload = self._begin(peer.player, message.size_bytes, now_ns)
        upload = peer.upload
        if upload is None:  # It was refused.
            return
        is_next = message.offset == len(upload.data) and message.size_bytes == upload.size_bytes
        if not is_next or message.offset + len(message.piece) > upload.size_bytes:
            raise ProtocolError("the pieces of an upload must follow one another, and add up to its size")
        upload.data.extend(message.piece)
        if len(upload.data) == upload.size_bytes:
            peer.upload = None
            tick = min(max(message.tick, 0), self._recorder.tick)
            self._recorder.frames(peer.player, tick, bytes(upload.data))

    def _begin(self, player: int, size_bytes: int, now_ns: int) -> Upload | None:
        charge_bytes = max(size_bytes, _CHARGE_BYTES_MIN)
        if not all(quota.has(charge_bytes, now_ns) for quota in self._quotas):
            if len(self._events) < BOOKMARKS_WAITING_MAX:
                self._events.append(FramesRefused(player))
            return None
        for quota in self._quotas:
            quota.take(charge_bytes, now_ns)
        return Upload(size_bytes, bytearray())
