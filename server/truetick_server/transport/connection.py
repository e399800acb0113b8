"""One socket: websockets' Sans-I/O parser on a bare asyncio protocol.

Nothing here awaits, so a tick never waits for a client. All that a peer can make us hold or do is bounded.
"""

import asyncio
import logging
from http import HTTPStatus
from typing import TYPE_CHECKING, cast

from websockets.frames import CloseCode, Frame, Opcode
from websockets.http11 import Request, Response
from websockets.protocol import State
from websockets.server import ServerProtocol

from truetick.protocol.messages import Close
from truetick.protocol.server.machine import Authority
from truetick.protocol.server.peer import Peer
from truetick_server.hosting.room import Room
from truetick_server.http.access import Denied, Elsewhere
from truetick_server.http.address_limits import visitor
from truetick_server.http.routes import Route, refusal

try:
    from websockets.speedups import apply_mask
except ImportError:
    from websockets.utils import apply_mask

if TYPE_CHECKING:
    from truetick_server.server import Server

log = logging.getLogger("truetick")

CLOSE_SECONDS_MAX = 1.0  # To wait for the other end to hang up. A client that is not reading never will.
REQUEST_BYTES_MAX = 16_384
PROBES_MAX = (
    16  # Past the limit on connections, from this machine, so that a full server is not taken for dead.
)
_SHORT_HEAD_BYTES = 6  # Of a masked frame with under 126 bytes.
_SLICE_BYTES = 512  # Parsed at a time, so that a flood is cut off early.
_BYTES_PER_POLL = 1024  # Of short frames, between two looks at whether a tick is due.
_CLOSE_REASON_BYTES_MAX = 123
_ORDERLY = (
    Close.ENDED,
    Close.SHUTDOWN,
    Close.RESTARTING,
    Close.CRASHED,
    Close.EMPTY,
    Close.REPLACED,
    Close.MOVED,
)
_QUIET = logging.getLogger("truetick_server.websockets")


class Connection(asyncio.Protocol):
    _transport: asyncio.Transport
    _authority: Authority  # Once there is a peer.

    def __init__(self, server: "Server") -> None:
        self._server, self._limits = server, server.limits
        self._room: Room | None = None
        self._address = ""
        self._visitor: str | None = None
        self._login: asyncio.Task[None] | None = None
        self._now_ns = server.clock.now_ns
        self._parser = ServerProtocol(max_size=self._limits.message_bytes_max, logger=_QUIET)
        self._peer: Peer | None = None
        self._fragments = b""
        self._fragmented = False
        self._request_bytes = 0
        self._unparsed_bytes = 1  # Zero only when the parser is certainly between two frames.
        self._closing = False
        self._timer: asyncio.TimerHandle | None = None
        # Each frame pushes this time on. A client may run it ahead of the clock by one burst.
        self._frame_ns = 10**9 // self._limits.messages_per_second_max
        self._burst_ns = round(self._limits.message_burst_seconds * 1e9)
        self._paid_until_ns = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._server.ticker.poll(self._now_ns())
        self._address = str((transport.get_extra_info("peername") or [""])[0])
        try:
            spare = PROBES_MAX * (visitor(self._address) is None)
            if len(self._server.connections) >= self._limits.connections_max + spare:
                raise Denied(HTTPStatus.SERVICE_UNAVAILABLE, "server_full", "the server is full")
            if not self._server.access.behind_proxy:
                self._count(self._address)
        except Denied as denied:  # Without reading the request, which is what would cost.
            self._server.metrics.refusals.labels(denied.reason).inc()
            self._transport.write(refusal(self._parser, denied).serialize())
            self._transport.close()
            return
        self._server.connections.add(self)
        self._transport.set_write_buffer_limits(min(self._limits.send_buffer_bytes_max, 2**30))
        self._timer = asyncio.get_running_loop().call_later(self._limits.handshake_seconds_max, self._time_up)

    def _count(self, address: str) -> None:
        if (who := visitor(address)) is not None:
            self._server.doorman.enter(who, self._now_ns())
            self._visitor = who

    def connection_lost(self, exc: Exception | None) -> None:
        self._server.ticker.poll(self._now_ns())
        self._server.connections.discard(self)
        self._closing = True
        for pending in (self._timer, self._login):
            if pending:
                pending.cancel()
        if self._visitor is not None:
            self._server.doorman.leave(self._visitor)
        if self._peer:
            self._authority.disconnect(self._peer, for_good=False)
            self._peer.handle = (
                self._peer.handle if self._peer.queued else None
            )  # Or only the collector frees us.

    def pause_writing(self) -> None:
        if self._peer:
            self._peer.congested = True

    def resume_writing(self) -> None:
        if self._peer:
            self._peer.congested = False

    def _time_up(self) -> None:
        if self._peer is None:
            self._server.metrics.refusals.labels("slow_handshake").inc()
            self.abort()
        elif not (self._peer.greeted or self._peer.spectator or self._peer.epoch):
            self._refuse("the client never said hello")

    # Receiving

    def data_received(self, data: bytes) -> None:
        server, now_ns = self._server, self._now_ns()
        if now_ns >= server.ticker.wake_ns:
            server.ticker.poll(now_ns)
        server.metrics.received_bytes += len(data)
        peer, start, polled, size = self._peer, 0, 0, len(data)
        # Nearly every frame is short, whole and binary. The parser would take longer than all the rest.
        while start + 1 < size and peer and not self._unparsed_bytes and not self._fragmented:
            end = start + _SHORT_HEAD_BYTES + (length := data[start + 1] - 0x80)
            if data[start] != 0x82 or not 0 <= length < 126 or end > size:
                break
            if not self._afford(now_ns):
                return self._stop_reading()
            self._authority.receive(
                peer, apply_mask(data[start + 6 : end], data[start + 2 : start + 6]), now_ns
            )
            start = end
            if start - polled > _BYTES_PER_POLL:
                polled = start
                server.ticker.poll(self._now_ns())
        if start < size:
            self._parse(data[start:], now_ns)
        return server.ticker.after_message(self._room)

    def _parse(self, data: bytes, now_ns: int) -> None:
        parser = self._parser
        for start in range(0, len(data), _SLICE_BYTES):
            self._server.ticker.poll(self._now_ns())
            if self._peer is None or parser.eof_sent:
                self._request_bytes += min(_SLICE_BYTES, len(data) - start)
                if self._request_bytes > REQUEST_BYTES_MAX:
                    return self._stop_reading()
            parser.receive_data(piece := data[start : start + _SLICE_BYTES])
            self._unparsed_bytes += len(piece)
            for event in parser.events_received():
                if isinstance(event, Frame):
                    self._unparsed_bytes -= _SHORT_HEAD_BYTES + 2 * (len(event.data) > 125) + len(event.data)
                    if not self._afford(now_ns):
                        return self._stop_reading()
                    self._on_frame(event, now_ns)
                elif isinstance(event, Request):
                    self._on_request(event)
                    if self._peer and piece.endswith(b"\r\n\r\n"):
                        self._unparsed_bytes = 0
        return self._write_replies()

    def _afford(self, now_ns: int) -> bool:
        if self._paid_until_ns <= now_ns:
            self._paid_until_ns = now_ns + self._frame_ns
            return True
        self._paid_until_ns += self._frame_ns // (self._authority.pace.haste if self._peer else 1)
        if self._paid_until_ns - now_ns <= self._burst_ns:
            return True
        self._refuse(f"more than {10**9 // self._frame_ns} messages a second")
        return False

    def _stop_reading(self) -> None:
        self._write_replies()
        if not self._transport.is_closing():
            self._transport.pause_reading()
        self._abort_soon()

    def _on_request(self, request: Request) -> None:
        server = self._server
        try:
            if server.access.behind_proxy:
                self._address = server.access.address(request.headers, self._address)
                self._count(self._address)
            route = Route(server, request, self._address)
            if route.login is None and not route.is_for_cluster:
                self._enter(route, "")
            else:
                self._login = asyncio.create_task(self._ask_first(route))
        except Denied as denied:
            self._deny(denied)

    async def _ask_first(self, route: Route) -> None:
        try:
            seconds_max = self._limits.handshake_seconds_max * 0.8
            name = await self._server.access.log_in(route.login, seconds_max) if route.login else ""
            if route.is_for_cluster:
                await route.ask_cluster(self._parser)
            self._enter(route, name)
        except Denied as denied:
            self._deny(denied)
        self._server.ticker.after_message(self._room)

    def _deny(self, denied: Denied) -> None:
        if not isinstance(denied, Elsewhere):
            self._server.metrics.refusals.labels(denied.reason).inc()
        if denied.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            log.info("refused %s: %s", self._address, denied)
        self._respond(refusal(self._parser, denied))

    def _respond(self, response: Response) -> None:
        if self._parser.state is State.CONNECTING and not self._parser.eof_sent:
            self._parser.send_response(response)
        self._write_replies()

    def _enter(self, route: Route, login: str) -> None:
        response, entry = route.answer(self._parser)
        self._respond(response)
        if entry and self._parser.state is State.OPEN:
            peer = entry.room.authority.connect(
                self, spectator=entry.spectator, login=login, admin=entry.admin
            )
            self.move_to(entry.room, peer)

    def move_to(self, room: Room, peer: Peer) -> None:
        peer.congested = bool(self._peer and self._peer.congested)
        self._room, self._authority, self._peer = room, room.authority, peer
        self._frame_ns = 10**9 // (self._limits.messages_per_second_max + room.setup.tick_rate)

    def _on_frame(self, frame: Frame, now_ns: int) -> None:
        if self._peer is None:
            return
        if frame.opcode is Opcode.BINARY or frame.opcode is Opcode.CONT:
            self._fragments += frame.data
            self._fragmented = not frame.fin
            if frame.fin:
                message, self._fragments = self._fragments, b""
                self._authority.receive(self._peer, message, now_ns)
        elif frame.opcode is Opcode.TEXT:
            self._refuse("messages are binary msgpack, not text")
        elif frame.opcode is Opcode.PING and self._peer.congested:
            self.abort()  # Pongs would pile up for a client that pings and does not read.

    def _refuse(self, reason: str) -> None:
        if self._peer:
            self._authority.close(self._peer, Close.BAD_MESSAGE, reason)
            self._server.ticker.after_message(self._room)

    # Sending

    def _write_replies(self) -> None:
        """What the parser has to say: the handshake, pongs, and closing."""
        for data in self._parser.data_to_send():
            if self._transport.is_closing():
                return
            if data:
                self._transport.write(data)
                continue
            if self._parser.parser_exc and self._peer and not self._peer.closed:
                self._server.metrics.refusals.labels("bad_message").inc()
                log.info("closed the connection of %s: %s", self._address, self._parser.parser_exc)
            if self._peer:  # A proxy that is going away says so, and has not spoken for the player.
                said = self._parser.close_rcvd
                self._authority.disconnect(self._peer, for_good=not said or said.code != CloseCode.GOING_AWAY)
            # Only half-close: closing with data unread would reset the connection, and lose our last words.
            self._abort_soon()
            try:
                (self._transport.write_eof if self._transport.can_write_eof() else self._transport.close)()
            except OSError:
                self.abort()

    def send(self, shared: bytes, own: bytes) -> None:
        """One binary message in one write. We frame it ourselves, to save a copy for each client."""
        if self._closing or self._transport.is_closing():
            return
        size = len(shared) + len(own)
        if size < 126:
            head = bytes((0x82, size))
        else:
            head = b"\x82\x7e" + size.to_bytes(2) if size < 65_536 else b"\x82\x7f" + size.to_bytes(8)
        self._transport.write(b"".join((head, shared, own)))

    def close(self, code: Close, reason: str) -> None:
        if code not in _ORDERLY:
            self._server.metrics.refusals.labels(code.name.lower()).inc()
            log.info("closed the connection of %s: %s", self._address, reason)
        if self._parser.state is State.OPEN:
            self._parser.send_close(code, reason.encode()[:_CLOSE_REASON_BYTES_MAX].decode(errors="ignore"))
            self._write_replies()
        self._abort_soon()

    def _abort_soon(self) -> None:
        if not self._closing:
            self._closing = True
            if self._timer:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_later(CLOSE_SECONDS_MAX, self.abort)

    def abort(self) -> None:
        self._transport.abort()
