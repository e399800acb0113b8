"""One open WebSocket to a server: messages out, messages in, and the two ways to end it."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

from websockets.asyncio.connection import broadcast
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode

from truetick.protocol.client.endings import Disconnected, ending
from truetick.protocol.network import Network
from truetick.timing.clocks import Clock
from truetick_client.transport.bad_network import DelayLine, delay_lines
from truetick_client.transport.network_thread import running_loop
from truetick_client.transport.progress import WatchedConnection

_CLOSE_SECONDS_MAX = 1
_LAST_BYTES_PER_SECOND_MIN = 50_000  # What is left to send is given that much more time.
# A proxy that restarts or fails closes with one of these, and may give a reason. When our server means one of
# them, it says goodbye in a message first, so the close frame alone never ends a game.
_CODES_OF_A_PROXY = (
    CloseCode.NORMAL_CLOSURE,
    CloseCode.GOING_AWAY,
    CloseCode.INTERNAL_ERROR,
    CloseCode.SERVICE_RESTART,
    CloseCode.TRY_AGAIN_LATER,
    CloseCode.BAD_GATEWAY,
)


class ClientWebSocket:
    """Moves whole messages, and knows nothing of what they say.

    It belongs to the event loop that made it, but any thread may call `send`, which never blocks. With a
    `network`, each message is held up on its way as that says.
    """

    def __init__(self, connection: WatchedConnection, network: Network | None, clock: Clock) -> None:
        self._connection = connection
        self._loop = asyncio.get_running_loop()
        self._unsent: deque[bytes] = deque()
        self._has_unsent = asyncio.Event()
        self._next_received: Callable[[], Awaitable[bytes]] = self._next_from_socket
        self._next_to_send: Callable[[], Awaitable[bytes]] = self._next_unsent
        self._tasks: list[asyncio.Task[None]] = []
        self._delayed: DelayLine | None = None  # Holds what is sent, on a made-up network.
        if network:
            down, up = delay_lines(network, clock)
            self._delayed = up
            self._tasks.append(asyncio.create_task(down.run(self._next_from_socket)))
            self._tasks.append(asyncio.create_task(up.run(self._next_unsent)))
            self._next_received = down.get
            self._next_to_send = up.get
        self._tasks.append(asyncio.create_task(self._keep_sending()))

    @property
    def unsent_count(self) -> int:
        return len(self._unsent)

    @property
    def part_arrived(self) -> tuple[int, int]:
        """How many bytes of the next message have arrived, and how many it has. Both are 0 for none."""
        return self._connection.progress.part_arrived

    def send(self, messages: list[bytes]) -> None:
        self._unsent += messages
        if running_loop() is self._loop:
            self._write_unsent()
        else:
            with suppress(RuntimeError):  # The loop has just closed.
                self._loop.call_soon_threadsafe(self._write_unsent)

    def _write_unsent(self) -> None:
        """Write at once what the socket has room for, and leave the rest to the task that can wait."""
        connection = self._connection
        while self._unsent and self._delayed is None and connection.can_write:
            broadcast([connection], self._unsent.popleft())  # It is websockets' way to send with no await.
        if self._unsent:
            self._has_unsent.set()

    async def keep_receiving(self, on_message: Callable[[bytes], None]) -> Disconnected | None:
        """Pass on each message until the connection ends. Return the reason, if the server gave one."""
        connection = self._connection
        try:
            while True:
                # While we wait here nothing is queued, so the next message can go straight to its receiver.
                connection.shortcut = None if self._delayed else on_message
                on_message(await self._next_received())
        except ConnectionClosed as closed:
            if connection.failure:
                raise connection.failure from connection.failure.__cause__
            if closed.rcvd and closed.rcvd.reason and closed.rcvd.code not in _CODES_OF_A_PROXY:
                return ending(closed.rcvd.reason, closed.rcvd.code)
            return None
        finally:
            connection.shortcut = None

    async def close(self, *, politely: bool) -> None:
        """Politely is with what is left to send, and then a close frame. Nobody may be receiving any more."""
        for task in self._tasks:
            task.cancel()
        try:
            await asyncio.gather(*self._tasks, return_exceptions=True)
            if politely:
                if self._delayed:
                    self._unsent.extendleft(reversed(self._delayed.take_all()))
                seconds = _CLOSE_SECONDS_MAX + sum(map(len, self._unsent)) / _LAST_BYTES_PER_SECOND_MIN
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._say_goodbye(), seconds)
        finally:
            self._connection.transport.abort()

    async def _next_from_socket(self) -> bytes:
        return await self._connection.recv(decode=False)

    async def _next_unsent(self) -> bytes:
        while not self._unsent:
            await self._has_unsent.wait()
            self._has_unsent.clear()
        return self._unsent.popleft()

    async def _keep_sending(self) -> None:
        with suppress(ConnectionClosed):  # `keep_receiving` gets the same error, and reports it.
            while True:
                await self._connection.send(await self._next_to_send())

    async def _say_goodbye(self) -> None:
        with suppress(ConnectionClosed):
            while self._unsent:
                await self._connection.send(self._unsent.popleft())
        closing = asyncio.create_task(self._connection.close())
        try:
            # The server's answer comes behind its snapshots, so those must still be read.
            with suppress(ConnectionClosed):
                while True:
                    await self._next_from_socket()
        finally:
            closing.cancel()
