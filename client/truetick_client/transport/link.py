"""A replica on a real socket. Windows, programs and bots all connect through this."""

import asyncio
import logging
import random
import threading
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from truetick.loading.rules import Rules
from truetick.names import check_name
from truetick.prediction.frame import Frame
from truetick.protocol.client.machine import REPORT_SECONDS, Disconnected, Dropped, Replica, ending
from truetick.protocol.client.session import Session, Vitals
from truetick.protocol.messages import Close, is_snapshot
from truetick.protocol.network import Network
from truetick.rules.inputs import Input
from truetick.timing.clocks import Clock
from truetick.world.message import Command
from truetick.world.world import World
from truetick_client.app.reloading import LiveRules
from truetick_client.transport.address import Target
from truetick_client.transport.bad_network import delay_lines
from truetick_client.transport.dialling import CONNECT_SECONDS_MAX, dial, places

log = logging.getLogger("truetick")

SILENCE_SECONDS_MAX = 10  # Without a message from the server. Over: the connection is taken to be dropped.
NODE_SILENCE_SECONDS_MAX = 4  # Likewise in a cluster, where a silent node has lost its rooms by then.
DOUBT_SECONDS = 2  # Likewise, before frames say that it may be.
REDIAL_SECONDS_MIN, REDIAL_SECONDS_MAX = 0.1, 2.0
NODE_SECONDS_MAX = 3  # To wait for one node of a cluster, when there are others to try.
UNSENT_MESSAGES_MAX = 4096
UNREAD_MESSAGES_MAX = 32
_DRAWING_NS = 100_000_000
_CLOSE_SECONDS_MAX = 1

Source = Callable[[], Awaitable[bytes]]


class Link:
    """`run` belongs to an event loop. The other methods may be called from any thread."""

    def __init__(
        self,
        target: Target,
        rules: Rules | LiveRules | None,
        name: str,
        clock: Clock,
        network: Network | None = None,
    ):
        self.target, self.clock = target, clock
        self.replica: Replica | None = None
        self.on_welcome: Callable[[], object] = lambda: None  # Called on the loop.
        self.chatter = logging.INFO  # The level at which to tell of reconnecting.
        self._rules, self._name, self._network = rules, check_name(name), network
        self._lock = threading.RLock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._unread: deque[tuple[bytes, int]] = deque()  # Each with the time that it arrived.
        self._updated_ns = clock.now_ns() - _DRAWING_NS
        self._silent_seconds = 0.0
        self._unsent: deque[bytes] = deque()
        self._has_unsent = asyncio.Event()

    @property
    def session(self) -> Session | None:
        return self.replica.session if self.replica else None

    async def run(self) -> None:
        """Runs until it is cancelled, or raises a TruetickError that says why the connection ended."""
        socket = await dial(self.target)
        rules = self._rules
        replica = Replica(
            rules.rules if isinstance(rules, LiveRules) else rules, self.clock.now_ns(), name=self._name
        )
        replica.follow = rules.follow if isinstance(rules, LiveRules) else None
        self.replica = replica
        failures, give_up_ns = 0, 0.0
        while True:
            snapshots = replica.snapshots
            try:
                await self._converse(socket, replica)
            except Dropped as drop:
                if replica.session is None or not self.target.reconnect_seconds:
                    raise
                if replica.snapshots > snapshots or not give_up_ns:
                    log.log(self.chatter, "%s; reconnecting", drop)
                    failures, give_up_ns = (
                        -(drop.code == Close.MOVED),
                        self.clock.now_ns() + self.target.reconnect_seconds * 1e9,
                    )
                self.target = self.target.in_room(replica.session.welcome.room)
                order = _ways_back(self.target, places(self.target, socket, replica.places), drop)
                socket, failures = await self._redial(order, drop, failures, give_up_ns)
            with self._lock:
                replica.dial(self.clock.now_ns())

    async def _redial(
        self, targets: list[Target], drop: Dropped, failures: int, give_up_ns: float
    ) -> tuple[ClientConnection, int]:
        """Each wait is random, so that a server that has restarted does not get everybody at once."""
        while True:
            longest = min(REDIAL_SECONDS_MAX, REDIAL_SECONDS_MIN * 1.5 ** min(failures, 20))
            await asyncio.sleep(random.uniform(longest / 2, longest) * (failures >= 0))
            failures += 1
            if (left := (give_up_ns - self.clock.now_ns()) / 1e9) <= 0:
                raise Disconnected(
                    f"{drop}, and {self.target.reconnect_seconds:g} s of redialling did not help", drop.code
                )
            for target in targets:
                with suppress(Dropped):
                    seconds = min(left, NODE_SECONDS_MAX if targets[1:] else CONNECT_SECONDS_MAX)
                    return await dial(target, seconds, back=True), failures

    async def _converse(self, socket: ClientConnection, replica: Replica) -> None:
        self._loop = asyncio.get_running_loop()
        with self._lock:
            self._flush(replica)
        incoming: Source = partial(_next_message, socket)
        outgoing: Source = self._next_unsent
        helpers = []
        if self._network:
            down, up = delay_lines(self._network, self.clock)
            helpers = [asyncio.create_task(down.run(incoming)), asyncio.create_task(up.run(outgoing))]
            incoming, outgoing = down.get, up.get
        helpers.append(asyncio.create_task(_send(socket, outgoing)))
        patience = NODE_SILENCE_SECONDS_MAX if places(self.target, socket) else SILENCE_SECONDS_MAX
        jobs = [*map(asyncio.create_task, (self._receive(incoming, replica), self._watch(replica, patience)))]
        leaving = True
        try:
            done, _ = await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        except Dropped:
            leaving = False  # A polite goodbye would give up the seat.
            with self._lock:
                self._read(replica)
                replica.drop()
                self._unsent.clear()
            raise
        finally:
            self._loop = None
            for task in jobs + helpers:
                task.cancel()
            await asyncio.gather(*jobs, *helpers, return_exceptions=True)
            with suppress(TimeoutError):
                if leaving:
                    await asyncio.wait_for(_close(socket, self._unsent), _CLOSE_SECONDS_MAX)
            socket.transport.abort()

    async def _receive(self, incoming: Source, replica: Replica) -> None:
        waiting, welcomed, earlier = False, False, replica.session
        try:
            while True:
                data, self._silent_seconds = await incoming(), 0.0
                self._unread.append((data, now_ns := self.clock.now_ns()))
                # While frames are coming, the next one decodes a snapshot. Doing it here would hold the
                # interpreter just when that frame is due.
                drawing = now_ns - self._updated_ns < _DRAWING_NS and len(self._unread) < UNREAD_MESSAGES_MAX
                if not (drawing and is_snapshot(data)):
                    self._read(replica)
                if not welcomed and replica.session and replica.session is not earlier:
                    if earlier:
                        self._say_back(replica.session)
                    welcomed = True
                    self.on_welcome()
                elif replica.paused and replica.session is None and not waiting:
                    waiting = True
                    log.warning("the game is paused, so joining waits for its next tick")
        except ConnectionClosed as closed:
            if closed.rcvd and closed.rcvd.reason:
                raise ending(closed.rcvd.reason, closed.rcvd.code) from None
            raise Dropped(f"the connection to {self.target.url} was lost") from None

    def _say_back(self, session: Session) -> None:
        if session.welcome.returning or session.welcome.player is None:
            log.log(self.chatter, "reconnected")
        else:
            log.log(
                self.chatter, "reconnected as a new player, %d: the old seat is gone", session.welcome.player
            )

    def _read(self, replica: Replica) -> None:
        with self._lock:
            while self._unread:
                replica.receive(*self._unread.popleft())
            self._flush(replica)

    async def _watch(self, replica: Replica, seconds_max: float) -> None:
        """Silence is counted in turns of this loop, so that our own freeze is not held against the server."""
        silent_seconds = 0.0
        made_up = self._network.stall + self._network.lag + self._network.jitter if self._network else 0
        while silent_seconds < seconds_max + made_up:
            received_bytes = replica.received_bytes
            await asyncio.sleep(REPORT_SECONDS)
            silent_seconds = (
                silent_seconds + REPORT_SECONDS if received_bytes == replica.received_bytes else 0.0
            )
            self._silent_seconds = silent_seconds
            if len(self._unsent) > UNSENT_MESSAGES_MAX:
                raise Dropped(f"{self.target.url} has stopped reading")
            with self._lock:
                replica.report(self.clock.now_ns())
                self._flush(replica)
            if self.clock.now_ns() - self._updated_ns >= _DRAWING_NS:
                self._read(replica)
        raise Dropped(f"{self.target.url} has sent nothing for {silent_seconds:.0f} seconds")

    async def _next_unsent(self) -> bytes:
        while not self._unsent:
            await self._has_unsent.wait()
            self._has_unsent.clear()
        return self._unsent.popleft()

    def _flush(self, replica: Replica) -> None:
        if (loop := self._loop) is not None and (outgoing := replica.outgoing()):
            self._unsent += outgoing
            with suppress(RuntimeError):  # The loop has just closed.
                loop.call_soon_threadsafe(self._has_unsent.set)

    def update(self, controls: Input | None, now_ns: int | None = None) -> Frame | None:
        if self.replica is None:
            return None
        self._updated_ns = now_ns = self.clock.now_ns() if now_ns is None else now_ns
        with self._lock:
            self._read(self.replica)
            self.replica.take_controls(controls, now_ns)
            self._flush(self.replica)  # Before predicting, which takes a while.
            frame = self.replica.frame(now_ns, self.send)
        return replace(frame, connected=False) if frame and self._silent_seconds > DOUBT_SECONDS else frame

    def send(self, command: Command) -> None:
        if self.replica is not None:
            with self._lock:
                self.replica.send(command)
                self._flush(self.replica)

    def bookmark(self) -> int | None:
        if self.replica is None:
            return None
        with self._lock:
            tick = self.replica.bookmark()
            self._flush(self.replica)
        return tick

    def vitals(self) -> tuple[Vitals, int, int]:
        """Once connected: those of the session, and the bytes received and sent."""
        assert self.replica is not None
        assert self.session is not None
        with self._lock:
            return self.session.vitals(), self.replica.received_bytes, self.replica.sent_bytes

    def server_world(self) -> World | None:
        with self._lock:
            return self.session.server_world() if self.session else None


def _ways_back(target: Target, nodes: list[Target], drop: Dropped) -> list[Target]:
    """A node that hands a room on knows where it went. One that has gone silent is tried last."""
    if not nodes or drop.code == Close.MOVED:
        return [*nodes[:1], target, *nodes[1:]]
    return [*nodes[1:], target, target, nodes[0]]  # A proxy may choose the silent one the first time.


async def _next_message(socket: ClientConnection) -> bytes:
    return await socket.recv(decode=False)


async def _send(socket: ClientConnection, outgoing: Source) -> None:
    with suppress(ConnectionClosed):  # The receiving side has the reason.
        while True:
            await socket.send(await outgoing())


async def _close(socket: ClientConnection, unsent: deque[bytes]) -> None:
    """Close politely. The server's answer comes behind its snapshots, so those must still be read."""
    with suppress(ConnectionClosed):
        while unsent:
            await socket.send(unsent.popleft())
    closing = asyncio.create_task(socket.close())
    try:
        with suppress(ConnectionClosed):
            while True:
                await socket.recv(decode=False)
    finally:
        closing.cancel()
