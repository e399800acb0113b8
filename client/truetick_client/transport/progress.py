"""Tells how much of a long message has arrived, which websockets keeps to itself until it is whole."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from websockets.asyncio.client import ClientConnection

_END_OF_RESPONSE = b"\r\n\r\n"
# A frame starts with a byte of flags, and one with its length. Two values of that one say that the length
# follows, in this many more bytes.
_SHORT_HEAD_BYTES = 2
_LENGTH_BITS = 0x7F
_MEDIUM_LENGTH = 126
_LENGTH_BYTES = {_MEDIUM_LENGTH: 2, 127: 8}
_WHOLE_BINARY = 0x82  # The flags of a frame that is a whole binary message.


class FrameProgress:
    """Follows a server's bytes from one frame's head to the next. It checks nothing: websockets does that."""

    def __init__(self) -> None:
        self._is_open = False  # Whether the HTTP response is over.
        self._head = b""  # What has come of the next head, or else the last few bytes of the response.
        self._size_bytes = 0
        self._missing_bytes = 0

    @property
    def part_arrived(self) -> tuple[int, int]:
        """How many bytes of the present frame have arrived, and how many it has. Both are 0 for none."""
        if not self._missing_bytes:
            return 0, 0
        return self._size_bytes - self._missing_bytes, self._size_bytes

    def whole_message(self, data: bytes) -> bytes | None:
        """The message, if the next bytes are just one, binary and under 64 kB. They then need no `add`."""
        size_bytes = len(data) - _SHORT_HEAD_BYTES
        if self._missing_bytes or self._head or size_bytes < 0 or data[0] != _WHOLE_BINARY:
            return None
        if data[1] == size_bytes < _MEDIUM_LENGTH:
            return data[_SHORT_HEAD_BYTES:]
        head_bytes = _SHORT_HEAD_BYTES + _LENGTH_BYTES[_MEDIUM_LENGTH]
        if data[1] == _MEDIUM_LENGTH and int.from_bytes(data[2:head_bytes]) == len(data) - head_bytes:
            return data[head_bytes:]
        return None

    def add(self, data: bytes) -> None:
        if len(data) <= self._missing_bytes:
            self._missing_bytes -= len(data)
            return
        data = self._head + data
        start = self._missing_bytes
        if not self._is_open:
            response_end = data.find(_END_OF_RESPONSE)
            if response_end < 0:
                self._head = data[-len(_END_OF_RESPONSE) :]
                return
            self._is_open = True
            start = response_end + len(_END_OF_RESPONSE)
        while start + _SHORT_HEAD_BYTES <= len(data):
            size_bytes = data[start + 1] & _LENGTH_BITS
            head_end = start + _SHORT_HEAD_BYTES + _LENGTH_BYTES.get(size_bytes, 0)
            if head_end > len(data):
                break
            if size_bytes in _LENGTH_BYTES:
                size_bytes = int.from_bytes(data[start + _SHORT_HEAD_BYTES : head_end])
            self._size_bytes = size_bytes
            start = head_end + size_bytes
        self._head = data[start:]
        self._missing_bytes = max(0, start - len(data))


class WatchedConnection(ClientConnection):
    """websockets' connection, with the `progress` of the frame that it is reading.

    While it has a `shortcut`, a read that is just one small message goes straight to that. websockets' parser
    and a turn of the loop would take longer than all the rest of the work on it.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.progress = FrameProgress()
        self.shortcut: Callable[[bytes], None] | None = None
        self.failure: Exception | None = None  # What the shortcut raised. The connection is cut for it.

    @property
    def can_write(self) -> bool:
        return not (self.paused or self.transport.is_closing())

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        # Without this, an input may wait for the one before it to be acknowledged. asyncio sees to it
        # everywhere but on Windows, for a server that was dialled by name.
        with suppress(OSError):
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        message = self.progress.whole_message(data) if self.shortcut else None
        if self.shortcut is None or message is None:
            self.shortcut = None  # What this read holds will wait in a queue, and nothing may overtake it.
            self.progress.add(data)
            super().data_received(data)
            return
        try:
            self.shortcut(message)
        except Exception as error:  # asyncio would only log it, and it would pass for a drop.
            self.failure = error
            self.transport.abort()
