"""One client, for as long as its socket is open. It joins a transport to the routes, and then to a room."""

import asyncio
import functools
import logging
import math
from dataclasses import dataclass, field
from http import HTTPStatus

from websockets.http11 import Request

from truetick.protocol.messages import Close
from truetick.protocol.server.limits import Limits
from truetick.timing.clocks import Clock
from truetick_server.denied import Denied, Elsewhere
from truetick_server.hosting.lockstep_ticker import LockstepTicker
from truetick_server.hosting.room import HostedRoom
from truetick_server.hosting.ticker import Ticker
from truetick_server.http.access import Access
from truetick_server.http.address_limits import AddressLimits
from truetick_server.http.decisions import Entry, Page, refusal
from truetick_server.http.keys import NeedsKey
from truetick_server.http.routes import Router
from truetick_server.networks import networks_of
from truetick_server.observing.metrics import Metrics
from truetick_server.transport.handler import Transport
from truetick_server.transport.read_check import ReadCheck

log = logging.getLogger("truetick")

# Connections that may come past the limit, for pages only, so that a full server is not taken for dead. This
# machine has as many again, which strangers cannot use up.
PROBES_MAX = 16
# Sockets that are kept open only to be told why they are refused, which over TLS takes a handshake. Over:
# they are closed without a word.
TURNED_AWAY_MAX = 16
# Any other close is counted and logged as a refusal.
_ORDERLY = (
    Close.ENDED,
    Close.SHUTDOWN,
    Close.RESTARTING,
    Close.CRASHED,
    Close.EMPTY,
    Close.REPLACED,
    Close.MOVED,
)


@dataclass(frozen=True, kw_only=True)
class Services:
    """What all of a server's connections share."""

    clock: Clock
    limits: Limits
    access: Access
    address_limits: AddressLimits
    router: Router
    ticker: Ticker | LockstepTicker
    metrics: Metrics
    connections: set["Connection"] = field(default_factory=set)  # Those that are open.
    turned_away: set["Connection"] = field(default_factory=set)


class Connection:
    """A transport's `Handler`, and the peer by which a room's machine knows this client.

    It counts against the limits on connections from the moment that it is accepted. It has until the
    handshake's time is up to get into a room and say hello, or to be answered.
    """

    # There is one for each client, and every message touches it, so it is kept small.
    __slots__ = (
        "_accepted_ns",
        "_address",
        "_counted_as",
        "_deadline",
        "_deciding",
        "_denied",
        "_metrics",
        "_read_check",
        "_room",
        "_services",
        "_ticker",
        "transport",
    )

    transport: Transport  # The room sends on it directly.

    def __init__(self, services: Services) -> None:
        self._services = services
        self._metrics = services.metrics
        self._ticker = services.ticker
        self._address = ""
        self._accepted_ns = services.clock.now_ns()
        self._counted_as: tuple[str, ...] = ()  # In the limits by address.
        self._denied: Denied | None = None  # If it is to be turned away.
        self._read_check: ReadCheck | None = None
        self._room: HostedRoom | None = None
        self._deadline: asyncio.TimerHandle | None = None
        self._deciding: asyncio.Task[None] | None = None

    # Getting in

    def on_accepted(self, address: str) -> bool:
        """There is a socket, but no transport yet. Return False if it is to be closed without an answer."""
        services = self._services
        self._address = address
        try:
            self._check_for_space()
            if not services.access.behind_proxy:
                self._count_address()
        except Denied as denied:
            self._metrics.refusals.labels(denied.reason).inc()
            if len(services.turned_away) >= TURNED_AWAY_MAX:
                return False
            self._denied = denied.with_traceback(None)  # The traceback refers back to us.
            services.turned_away.add(self)
        else:
            services.connections.add(self)
        return True

    def on_connected(self, transport: Transport) -> None:
        services = self._services
        self.transport = transport
        if self._denied:
            transport.turn_away(self._denied.status, f"{self._denied}\n")
            return
        spent_seconds = (services.clock.now_ns() - self._accepted_ns) / 1e9
        seconds = max(0, services.limits.handshake_seconds_max - spent_seconds)
        self._deadline = asyncio.get_running_loop().call_later(seconds, self._on_deadline)

    def _check_for_space(self) -> None:
        connections_max = self._services.limits.connections_max + PROBES_MAX
        if not networks_of(self._address):
            connections_max += PROBES_MAX
        if len(self._services.connections) >= connections_max:
            raise Denied(HTTPStatus.SERVICE_UNAVAILABLE, "server_full", "the server is full")

    def _count_address(self) -> None:
        networks = networks_of(self._address)
        self._services.address_limits.enter(networks, self._services.clock.now_ns())
        self._counted_as = networks

    def on_request(self, request: Request) -> None:
        if self._denied:  # TLS passes on what it has already read, even as it closes.
            return
        self._deciding = asyncio.create_task(self._answer(request))
        self._deciding.add_done_callback(self._on_answered)

    async def _answer(self, request: Request) -> None:
        services = self._services
        try:
            if services.access.behind_proxy:  # Only now do we learn the client's own address.
                self._address = services.access.address(request.headers, self._address)
                self._count_address()
            can_enter = functools.partial(self.transport.can_accept, request)
            decision = await services.router.decide(request, self._address, can_enter)
        except Denied as denied:
            self._note_refusal(denied)
            decision = refusal(denied, request)
        # Nothing awaits from the decision on, so the room that it names is still open.
        if isinstance(decision, Page):
            self.transport.respond(
                decision.status, decision.body, decision.headers, head_only=decision.head_only
            )
        elif decision is None:
            self.transport.accept(request, {})  # It will not, and says why.
        elif self.transport.accept(request, decision.headers):
            self._enter(decision)

    def _on_answered(self, deciding: asyncio.Task[None]) -> None:
        self._deciding = None
        if not deciding.cancelled() and deciding.exception():
            self.abort()
            deciding.result()  # Our own bug: the event loop logs it, and the server goes on.

    def _note_refusal(self, denied: Denied) -> None:
        if isinstance(denied, NeedsKey) and not denied.was_wrong:
            self._services.address_limits.excuse(self._counted_as, self._services.clock.now_ns())
        elif not isinstance(denied, Elsewhere):
            self._metrics.refusals.labels(denied.reason).inc()
        if denied.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            log.info("refused %s: %s", self._address, denied)

    def _enter(self, entry: Entry) -> None:
        self._room = entry.room
        entry.room.machine.connect(self, entry.admission)
        self.transport.start_receiving(entry.room)
        self._ticker.after_read(entry.room, 0)

    def _on_deadline(self) -> None:
        if self._room is None:
            self._metrics.refusals.labels("slow_handshake").inc()
            self.abort()
        else:
            self._room.machine.require_hello(self)
            self._ticker.after_read(self._room, 0)
            if self._is_silent_spectator():
                seconds = self._services.limits.idle_seconds_max
                self._read_check = ReadCheck(
                    self.transport, seconds, self._is_silent_spectator, self._on_idle
                )

    def _is_silent_spectator(self) -> bool:
        return self._room is not None and self._room.machine.is_silent_spectator(self)

    def _on_idle(self) -> None:
        assert self._room is not None
        self._room.machine.reject(self, self._services.limits.idle_text, Close.IDLE)
        self._ticker.after_read(self._room, 0)

    # In a room

    def messages_per_second_max(self) -> int:
        """In a room there is one more for each tick, and all come faster when the game runs faster."""
        per_second = self._services.limits.messages_per_second_max
        if self._room is None:
            return per_second
        return (per_second + self._room.tick_rate) * math.ceil(self._room.machine.speed)

    def take_earned_messages(self) -> int:
        return self._room.machine.take_earned_messages(self) if self._room else 0

    def on_violation(self, reason: str) -> None:
        if self._room:
            self._room.machine.reject(self, reason)

    def on_congestion(self, congested: bool) -> None:
        if self._room:
            self._room.machine.set_congested(self, congested)

    # Ending

    def close(self, code: Close, reason: str) -> None:
        """The room has said goodbye."""
        if code not in _ORDERLY:
            self._note_cut_off(code.name.lower(), reason)
        self.transport.close(code, reason)

    def abort(self) -> None:
        self.transport.abort()

    def on_closing(self, *, deliberate: bool, fault: Exception | None) -> None:
        if self._deadline:
            self._deadline.cancel()
        if self._room and self._room.machine.is_connected(self):
            if fault:
                self._note_cut_off("bad_message", str(fault))
            self._room.machine.lost(self, keep_seat=not deliberate)

    def _note_cut_off(self, label: str, reason: str) -> None:
        self._metrics.refusals.labels(label).inc()
        log.info("closed the connection of %s: %s", self._address, reason)

    def on_lost(self) -> None:
        """It may be called twice, for a socket that is lost as it opens."""
        self._services.connections.discard(self)
        self._services.turned_away.discard(self)
        if self._read_check:
            self._read_check.cancel()
            self._read_check = None  # It refers back to us.
        if self._deadline:
            self._deadline.cancel()
        if self._deciding:
            self._deciding.cancel()
        self._services.address_limits.leave(self._counted_as)
        self._counted_as = ()
        if self._room:
            self._room.machine.lost(self, keep_seat=True)
