"""Drives the client's machine with a real socket and a real clock."""

import asyncio
import logging
import math
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from truetick import text
from truetick.loading.rules import Rules
from truetick.prediction.frame import Frame
from truetick.protocol.client.endings import Disconnected, Dropped
from truetick.protocol.client.events import (
    ClientEvent,
    Dial,
    Finished,
    HangUp,
    Reconnecting,
    WaitingForTick,
    Welcomed,
)
from truetick.protocol.client.machine import ClientMachine
from truetick.protocol.client.status import JoinedGame, Vitals
from truetick.protocol.from_server import WelcomeMessage, is_snapshot
from truetick.protocol.network import Network, longest_delay
from truetick.rules.inputs import Input
from truetick.timing.clocks import Clock
from truetick.world.message import Command
from truetick.world.world import World
from truetick_client.transport.address import Target
from truetick_client.transport.dialling import dial, places_told
from truetick_client.transport.identity import Identity
from truetick_client.transport.profiles import Profile
from truetick_client.transport.websocket import ClientWebSocket

log = logging.getLogger("truetick")

UNSENT_MESSAGES_MAX = 4096  # Over: the server is taken to have stopped reading.
UNREAD_MESSAGES_MAX = 32  # Left for the next frame to decode. Over: the network's thread decodes them.
_DRAWING_NS = 100_000_000  # With a frame this recently, more are taken to be coming.


class Link:
    """The connection of a window, a program or a bot. It decides nothing, and does as the machine asks.

    `run` belongs to an event loop. The other methods may be called from any thread, since every call on the
    machine is made under one lock.
    """

    def __init__(
        self,
        target: Target,
        rules: Rules | None,
        name: str,
        clock: Clock,
        network: Network | None = None,
        follow: Callable[[WelcomeMessage], Rules | None] | None = None,
        *,
        profile: Profile | None = None,
        steps: bool = False,
    ) -> None:
        """`network` makes up delays. `follow` gives the rules to go on with when the server has reloaded.

        With no `profile`, the player is a guest. With `steps`, it may play on a server in lockstep.
        """
        self.target = target
        self.clock = clock
        self.on_welcome: Callable[[], object] = lambda: None  # Called on the loop.
        self.on_outcome: Callable[[], object] = lambda: None  # Likewise, when a step has been answered.
        self.chatter = logging.INFO  # The level at which to log reconnecting.
        self.machine = ClientMachine(
            rules,
            clock.now_ns(),
            name=name,
            reconnect_seconds=target.reconnect_seconds,
            extra_silence_seconds=longest_delay(network) if network else 0,
            follow=follow,
            steps=steps,
        )
        self._network = network
        self._profile = profile
        # A password may be a login, and then the account is the login's, whatever becomes of the profile.
        self._profile_holds_progress = bool(rules and rules.schema.saved_kinds and not target.password)
        self._identity: Identity | None = None
        self._lock = threading.RLock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._wake = asyncio.Event()
        self._events: deque[ClientEvent] = deque()  # Taken from the machine on any thread, for `run`.
        self._socket: ClientWebSocket | None = None
        self._receiving: asyncio.Task[Disconnected | None] | None = None
        self._unread: deque[tuple[bytes, int]] = deque()  # Each message, with the time that it arrived.
        self._frame_ns = clock.now_ns() - _DRAWING_NS  # Of the last frame.

    @property
    def game(self) -> JoinedGame | None:
        return self.machine.game

    @property
    def goes_unsaved(self) -> bool:
        """Once connected: whether the player is without their progress, for want of their profile."""
        return self._profile_holds_progress and self._profile is not None and self._identity is None

    # On the event loop

    async def run(self) -> None:
        """Runs until it is cancelled, or raises a TruetickError that says why the connection ended."""
        if self._profile is None:
            await self._drive()
            return
        # We keep it until the seat has been given up, or the next client to take it would get that seat.
        with self._profile.taken(holds_progress=self._profile_holds_progress) as secret:
            if secret is not None:
                self._identity = Identity(secret, self.target.url)
            await self._drive()

    async def _drive(self) -> None:
        self._loop = asyncio.get_running_loop()
        try:
            while True:
                self._attend()
                while self._events:
                    await self._obey(self._events.popleft())
                    self._attend()
                await self._sleep()
        finally:
            await self._hang_up(give_up_seat=True)

    def _attend(self) -> None:
        """Tell the machine whatever has happened: the end of the socket, or the time."""
        with self._lock:
            now_ns = self.clock.now_ns()
            if self._receiving and self._receiving.done():
                self._decode_unread()
                self.machine.lost(now_ns, self._receiving.result())
            elif self._socket and self._socket.unsent_count > UNSENT_MESSAGES_MAX:
                self.machine.lost(now_ns, Dropped(f"{self.target.url} has stopped reading"))
            if not self._is_drawing(now_ns):
                self._decode_unread()
            if self._socket and now_ns >= self.machine.timer_ns:
                self.machine.receive_part(*self._socket.part_arrived)
            self.machine.handle_timer(now_ns)
            self._flush()

    async def _sleep(self) -> None:
        """Until the machine's timer, or until something wakes us."""
        assert self._loop is not None
        wait_ns = self.machine.timer_ns - self.clock.now_ns()
        if wait_ns == math.inf:
            await self._wake.wait()
        else:
            # An event loop's timer may fire up to a millisecond early.
            alarm = self._loop.call_later(wait_ns / 1e9 + 0.001, self._wake.set)
            try:
                await self._wake.wait()
            finally:
                alarm.cancel()
        self._wake.clear()

    async def _obey(self, event: ClientEvent) -> None:
        match event:
            case Dial():
                await self._dial(event)
            case HangUp(give_up_seat):
                await self._hang_up(give_up_seat=give_up_seat)
            case Welcomed(welcome, after_redial):
                if after_redial:
                    self._log_return(welcome)
                self.on_welcome()
            case WaitingForTick():
                log.warning("the game is paused, so joining waits for its next tick")
            case Reconnecting(cause):
                log.log(self.chatter, "%s; reconnecting", cause)
            case Finished(error):
                raise error

    def _log_return(self, welcome: WelcomeMessage) -> None:
        if welcome.returning or welcome.player is None:
            log.log(self.chatter, "reconnected")
        else:
            log.log(self.chatter, "reconnected as a new player, %d: the old seat is gone", welcome.player)

    async def _dial(self, order: Dial) -> None:
        if self.game and self.game.welcome.code is not None:
            self.target = self.target.with_code(self.game.welcome.code)
        elif order.room is not None:
            self.target = self.target.in_room(order.room)
        try:
            connection = await dial(self.target, order, self._identity)
        except Disconnected as error:
            with self._lock:
                self.machine.dial_failed(error, self.clock.now_ns())
            return
        with self._lock:
            self._socket = ClientWebSocket(connection, self._network, self.clock)
            self.machine.opened(self.clock.now_ns(), self.target.url, places_told(connection))
        self._receiving = asyncio.create_task(self._socket.keep_receiving(self._on_message))
        self._receiving.add_done_callback(lambda _: self._wake.set())

    async def _hang_up(self, *, give_up_seat: bool) -> None:
        with self._lock:
            socket = self._socket
            self._socket = None
            if socket and give_up_seat:
                self.machine.finish_uploads()
                socket.send(self.machine.outgoing())
        receiving = self._receiving
        self._receiving = None
        if socket is None or receiving is None:
            return
        receiving.cancel()
        try:
            await asyncio.gather(receiving, return_exceptions=True)
        finally:
            with self._lock:
                self._unread.clear()
            await socket.close(politely=give_up_seat)

    def _on_message(self, data: bytes) -> None:
        now_ns = self.clock.now_ns()
        self._unread.append((data, now_ns))
        # While frames are coming, the next one decodes a snapshot. Doing it on this thread would hold the
        # interpreter just when that frame is due.
        if self._is_drawing(now_ns) and is_snapshot(data) and len(self._unread) < UNREAD_MESSAGES_MAX:
            return
        with self._lock:
            self._decode_unread()
            self._flush()
        if self.machine.has_outcome:
            self.on_outcome()

    def _is_drawing(self, now_ns: int) -> bool:
        return now_ns - self._frame_ns < _DRAWING_NS

    # Under the lock

    def _decode_unread(self) -> None:
        while self._unread:
            self.machine.receive(*self._unread.popleft())

    def _flush(self) -> None:
        """Pass on what the machine has for us: messages to the socket, and events to `run`."""
        messages = self.machine.outgoing()
        if messages and self._socket:
            self._socket.send(messages)
        events = self.machine.events()
        if events:
            self._events += events
            if self._loop:
                with suppress(RuntimeError):  # The loop has just closed.
                    self._loop.call_soon_threadsafe(self._wake.set)

    # From any thread

    def update(self, controls: Input | None, now_ns: int | None = None) -> Frame | None:
        """Send one frame's controls, and return what to draw, or None until the first snapshot."""
        if now_ns is None:
            now_ns = self.clock.now_ns()
        self._frame_ns = now_ns
        with self._lock:
            self._decode_unread()
            self.machine.take_controls(controls, now_ns)
            self._flush()  # Before predicting, which takes a while.
            return self.machine.frame(now_ns, self.send)

    def step(self, controls: Input | None) -> None:
        """Follow it with `send_step`, which is quickest on the loop."""
        with self._lock:
            self.machine.step(controls)

    def send_step(self) -> None:
        with self._lock:
            self._flush()
        if self.machine.has_outcome:
            self.on_outcome()

    def step_frame(self) -> Frame | None:
        """The frame of the last `step`, or None if that is still to be answered."""
        with self._lock:
            if not self.machine.has_outcome:
                return None
            frame, missed_ticks = self.machine.step_frame(self.send)
        if missed_ticks > 0:
            log.warning("the server has run %s without our step", text.count(missed_ticks, "tick"))
        elif missed_ticks < 0:
            log.warning("the server has gone back, and lost %s of ours", text.count(-missed_ticks, "step"))
        return frame

    def send(self, command: Command) -> None:
        with self._lock:
            self.machine.send(command)
            self._flush()

    def bookmark(self) -> int | None:
        with self._lock:
            tick = self.machine.bookmark()
            self._flush()
        return tick

    def vitals(self) -> tuple[Vitals, int, int]:
        """Once connected: the vitals, and the bytes received and sent."""
        with self._lock:
            vitals = self.machine.vitals()
            assert vitals is not None
            return vitals, self.machine.received_bytes, self.machine.sent_bytes

    def server_world(self) -> World | None:
        with self._lock:
            return self.machine.server_world()
