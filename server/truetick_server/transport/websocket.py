"""One socket: websockets' Sans-I/O parser on a bare asyncio protocol."""

import asyncio
import logging
import secrets
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import cast

from websockets.frames import CloseCode, Frame, Opcode
from websockets.http11 import Request, Response
from websockets.protocol import State
from websockets.server import ServerProtocol

from truetick.compiled import twinned
from truetick.protocol.server.limits import Limits
from truetick_server.transport.handler import Handler, Receiver, Ticks

try:
    from websockets.speedups import apply_mask
except ImportError:
    from websockets.utils import apply_mask

CLOSE_SECONDS_MAX = 1.0  # To wait for the other end to hang up. A client that is not reading never will.
REQUEST_BYTES_MAX = 16_384  # That may come before the connection is open, or after it has closed.

# A frame starts with a byte of flags and opcode, and a byte that has the mask bit and a short length. Longer
# lengths follow in two or eight more bytes. A client's frames then have a mask of four bytes.
_WHOLE_BINARY = 0x82
_MASK_BIT = 0x80
_SHORT_LENGTH_MAX = 125
_MEDIUM_LENGTH_MAX = 65_535
_MEDIUM_HEAD = bytes((_WHOLE_BINARY, 126))
_LONG_HEAD = bytes((_WHOLE_BINARY, 127))
_SHORT_HEAD_BYTES = 6
_CLOSE_REASON_BYTES_MAX = 123
_PING_BYTES = 4

_SLICE_BYTES = 512  # Parsed at a time, so that a flood is cut off early.
_BYTES_PER_POLL = 1024  # Of short frames, between two looks at whether a tick is due.
_QUIET = logging.getLogger("truetick_server.websockets")  # The parser's own log, which has no handler.


class ServerWebSocket(asyncio.Protocol):
    """Turns a socket's bytes into a request and then messages, for a `Handler`. It is a `Transport`.

    Nothing here awaits, and all that a client can make us hold or do is bounded: the size of its request and
    of each message, the rate of its frames, and how long it may take to hang up.
    """

    # There is one for each client, and every message touches it, so it is kept small.
    __slots__ = (
        "_abort_timer",
        "_burst_ns",
        "_closing",
        "_congested",
        "_early_frames",
        "_fragments",
        "_frame_ns",
        "_handler",
        "_limits",
        "_now_ns",
        "_paid_until_ns",
        "_parser",
        "_ping",
        "_receiver",
        "_request_bytes",
        "_ticks",
        "_transport",
        "_unparsed_bytes",
        "sent_bytes",
    )

    _transport: asyncio.Transport

    def __init__(self, handler: Handler, ticks: Ticks, now_ns: Callable[[], int], limits: Limits) -> None:
        self.sent_bytes = 0
        self._handler = handler
        self._ticks = ticks
        self._now_ns = now_ns
        self._limits = limits
        self._parser = ServerProtocol(max_size=limits.message_bytes_max, logger=_QUIET)
        self._receiver: Receiver | None = None
        self._early_frames: list[Frame] = []  # Sent without waiting for our answer to the request.
        self._request_bytes = 0
        self._fragments: bytes | None = None  # Of a message that is not yet whole.
        self._unparsed_bytes = 1  # Zero only when the parser is certainly between two frames.
        self._congested = False
        self._abort_timer: asyncio.TimerHandle | None = None
        self._closing = False
        self._ping: bytes | None = None  # What the unanswered one held. Only a client that reads can know it.
        # Each frame costs some time, which is added to this. A client may owe up to one burst.
        self._paid_until_ns = 0
        self._frame_ns = 10**9 // limits.messages_per_second_max
        self._burst_ns = round(limits.message_burst_seconds * 1e9)

    # What asyncio tells us

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._ticks.poll(self._now_ns())
        self._transport.set_write_buffer_limits(min(self._limits.send_buffer_bytes_max, 2**30))
        self._handler.on_connected(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._ticks.poll(self._now_ns())
        self._closing = True
        if self._abort_timer:
            self._abort_timer.cancel()
        self._handler.on_lost()
        del self._handler  # Break the reference cycle, so that both are freed without the garbage collector.

    def pause_writing(self) -> None:
        self._congested = True
        self._handler.on_congestion(True)

    def resume_writing(self) -> None:
        self._congested = False
        self._handler.on_congestion(False)

    @twinned()
    def data_received(self, data: bytes) -> None:
        now_ns = self._now_ns()
        if now_ns >= self._ticks.wake_ns:
            self._ticks.poll(now_ns)
        receiver = self._receiver
        size = len(data)
        start = 0
        if receiver is not None and not self._unparsed_bytes and self._fragments is None:
            # Nearly every frame is short, whole and binary. Those are read here, because the parser would
            # take longer than all the rest of the work on them.
            polled_at = 0
            while start + 1 < size:
                length = data[start + 1] - _MASK_BIT
                payload_start = start + _SHORT_HEAD_BYTES
                end = payload_start + length
                if data[start] != _WHOLE_BINARY or not 0 <= length <= _SHORT_LENGTH_MAX or end > size:
                    break
                if self._paid_until_ns <= now_ns:  # It owes nothing, as is usual, so spare the call.
                    self._paid_until_ns = now_ns + self._frame_ns
                elif not self._pay_for_frame(now_ns):
                    start = size
                    break
                message = apply_mask(data[payload_start:end], data[start + 2 : payload_start])
                receiver.receive(self._handler, message, now_ns)
                start = end
                if start - polled_at > _BYTES_PER_POLL:
                    polled_at = start
                    self._ticks.poll(self._now_ns())
        if start < size:
            self._parse(data[start:], now_ns)
        self._ticks.after_read(receiver, size)

    # Receiving

    def _parse(self, data: bytes, now_ns: int) -> None:
        parser = self._parser
        for start in range(0, len(data), _SLICE_BYTES):
            self._ticks.poll(self._now_ns())
            piece = data[start : start + _SLICE_BYTES]
            if self._receiver is None or parser.eof_sent:
                self._request_bytes += len(piece)
                if self._request_bytes > REQUEST_BYTES_MAX:
                    self._stop_reading()
                    return
            parser.receive_data(piece)
            self._unparsed_bytes += len(piece)
            for event in parser.events_received():
                if isinstance(event, Frame):
                    self._unparsed_bytes -= _size_as_sent(event)
                    if not self._pay_for_frame(now_ns):
                        return
                    self._on_frame(event, now_ns)
                elif isinstance(event, Request):
                    if piece.endswith(b"\r\n\r\n"):  # Nothing has come after the request.
                        self._unparsed_bytes = 0
                    self._handler.on_request(event)
        self._write_replies()

    def _pay_for_frame(self, now_ns: int) -> bool:
        """Return whether the client is within its limit on rate. If not, nothing more of it is read."""
        if self._paid_until_ns <= now_ns:
            self._paid_until_ns = now_ns + self._frame_ns
            return True
        per_second = self._handler.messages_per_second_max()
        self._frame_ns = 10**9 // per_second
        self._paid_until_ns += self._frame_ns * (1 - self._handler.take_earned_messages())
        if self._paid_until_ns - now_ns <= self._burst_ns:
            return True
        self._handler.on_violation(f"more than {per_second} messages a second")
        self._stop_reading()
        return False

    def _stop_reading(self) -> None:
        self._write_replies()
        if not self._transport.is_closing():
            self._transport.pause_reading()
        self._abort_soon()

    def start_receiving(self, receiver: Receiver) -> None:
        self._receiver = receiver
        early_frames = self._early_frames
        self._early_frames = []
        for frame in early_frames:
            self._on_frame(frame, self._now_ns())

    def _on_frame(self, frame: Frame, now_ns: int) -> None:
        if self._receiver is None:
            self._early_frames.append(frame)  # The limit on the request's size bounds these too.
        elif frame.opcode is Opcode.BINARY or frame.opcode is Opcode.CONT:
            message = (self._fragments or b"") + frame.data
            if frame.fin:
                self._fragments = None
                self._receiver.receive(self._handler, message, now_ns)
            else:
                self._fragments = message
        elif frame.opcode is Opcode.TEXT:
            self._handler.on_violation("messages are binary msgpack, not text")
        elif frame.opcode is Opcode.PING and self._congested:
            self.abort()  # Pongs would pile up for a client that pings and does not read.
        elif frame.opcode is Opcode.PONG and frame.data == self._ping:
            self._ping = None

    # Answering the request

    def respond(self, status: HTTPStatus, body: str, headers: Mapping[str, str], *, head_only: bool) -> None:
        response = self._parser.reject(status, body)
        if head_only:
            response.body = b""
        self._send_response(response, headers)

    def turn_away(self, status: HTTPStatus, body: str) -> None:
        self._transport.write(self._parser.reject(status, body).serialize())
        self._transport.close()

    def can_accept(self, request: Request) -> bool:
        return self._parser.accept(request).status_code == HTTPStatus.SWITCHING_PROTOCOLS

    def accept(self, request: Request, headers: Mapping[str, str]) -> bool:
        self._send_response(self._parser.accept(request), headers)
        return self._parser.state is State.OPEN

    def _send_response(self, response: Response, headers: Mapping[str, str]) -> None:
        for name, value in headers.items():
            response.headers.pop(name, None)  # Setting a header only ever adds one.
            response.headers[name] = value
        if self._parser.state is State.CONNECTING and not self._parser.eof_sent:
            self._parser.send_response(response)
        self._write_replies()

    # Sending

    @twinned()
    def send(self, shared: bytes, own: bytes) -> None:
        """One binary message in one write. We frame it ourselves, to save a copy for each client."""
        if self._closing or self._transport.is_closing():
            return
        size = len(shared) + len(own)
        self.sent_bytes += size
        if size <= _SHORT_LENGTH_MAX:
            head = bytes((_WHOLE_BINARY, size))
        elif size <= _MEDIUM_LENGTH_MAX:
            head = _MEDIUM_HEAD + size.to_bytes(2)
        else:
            head = _LONG_HEAD + size.to_bytes(8)
        self._transport.write(b"".join((head, shared, own)))

    def ping(self) -> None:
        if self._parser.state is State.OPEN:
            self._ping = secrets.token_bytes(_PING_BYTES)
            self._parser.send_ping(self._ping)
            self._write_replies()

    @property
    def awaits_pong(self) -> bool:
        return self._ping is not None

    def _write_replies(self) -> None:
        """Write what the parser has to say: the handshake, pongs, and closing."""
        for data in self._parser.data_to_send():
            if self._transport.is_closing():
                return
            if data:
                self._transport.write(data)
            else:  # No bytes is how the parser says that the conversation is over.
                self._half_close()

    def _half_close(self) -> None:
        """Only stop writing. Closing with data unread would reset the connection, and lose our goodbye."""
        # A proxy that is going away says so, and has not spoken for the player.
        said = self._parser.close_rcvd
        is_a_proxy_leaving = said is not None and said.code == CloseCode.GOING_AWAY
        self._handler.on_closing(deliberate=not is_a_proxy_leaving, fault=self._parser.parser_exc)
        self._abort_soon()
        try:
            if self._transport.can_write_eof():
                self._transport.write_eof()
            else:
                self._transport.close()
        except OSError:
            self.abort()

    def close(self, code: int, reason: str) -> None:
        if self._parser.state is State.OPEN:
            short_reason = reason.encode()[:_CLOSE_REASON_BYTES_MAX].decode(errors="ignore")
            self._parser.send_close(code, short_reason)
            self._write_replies()
        self._abort_soon()

    def _abort_soon(self) -> None:
        if not self._closing:
            self._closing = True
            self._abort_timer = asyncio.get_running_loop().call_later(CLOSE_SECONDS_MAX, self.abort)

    def abort(self) -> None:
        self._transport.abort()


def _size_as_sent(frame: Frame) -> int:
    """It is too low for a frame of over 65,535 bytes, which only keeps that client off the quick path."""
    if len(frame.data) <= _SHORT_LENGTH_MAX:
        return _SHORT_HEAD_BYTES + len(frame.data)
    return _SHORT_HEAD_BYTES + 2 + len(frame.data)
