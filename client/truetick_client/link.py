"""A replica on a real socket. Windows, programs and bots all connect through this."""

import asyncio
import os
import threading
from contextlib import suppress

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from truetick.netcode.frame import Frame
from truetick.netcode.replica import REPORT_SECONDS, Disconnected, Replica
from truetick.simulation.inputs import Input
from truetick.simulation.rules import Rules
from truetick.timing.clocks import Clock
from truetick.wire.messages import SERVER_MESSAGE_BYTES_MAX, check_name
from truetick.world.message import Command

CONNECT_SECONDS_MAX = 10
SILENCE_SECONDS_MAX = 30  # Without a byte from the server.
UNSENT_MESSAGES_MAX = 4096
_CLOSE_SECONDS_MAX = 1


class Link:
    """`run` belongs to an event loop. `update` and `send` may be called from any thread."""

    def __init__(self, url: str, rules: Rules | None, name: str, clock: Clock) -> None:
        self.url, self.clock = url, clock
        self.replica: Replica | None = None
        self.welcomed = threading.Event()
        self._rules, self._name = rules, check_name(name)
        self._lock = threading.RLock()
        self._heard_ns = 0
        self._loop: asyncio.AbstractEventLoop | None = None
        self._unsent = asyncio.Event()

    async def run(self) -> None:
        """Runs until it is cancelled, or raises a TruetickError that says why the connection ended."""
        socket = await self._dial()
        self._loop, self._heard_ns = asyncio.get_running_loop(), self.clock.now_ns()
        self.replica = replica = Replica(self._rules, self._heard_ns, name=self._name)
        tasks = [
            asyncio.create_task(job) for job in (self._receive(socket, replica), self._send(socket, replica))
        ]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            next(task for task in tasks if task in done).result()
        finally:
            self._loop = None
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            with suppress(TimeoutError):
                await asyncio.wait_for(_close(socket), _CLOSE_SECONDS_MAX)
            socket.transport.abort()

    async def _dial(self) -> ClientConnection:
        try:
            return await connect(
                self.url,
                compression=None,
                proxy=None,
                ping_interval=None,
                open_timeout=CONNECT_SECONDS_MAX,
                max_size=SERVER_MESSAGE_BYTES_MAX,
            )
        except TimeoutError:
            cause = f"no answer in {CONNECT_SECONDS_MAX} seconds"
        except InvalidStatus as error:
            said = bytes(error.response.body[:80]).decode(errors="replace").partition("\n")[0]
            cause = f"it answered HTTP {error.response.status_code}: {said}"
        except (UnicodeError, ValueError, WebSocketException) as error:
            cause = f"it is not a truetick server ({error})"
        except OSError as error:
            # With several addresses to try, asyncio joins their errors into one that has no number.
            refused = isinstance(error, ConnectionRefusedError) or "Connect call failed" in str(error)
            known = os.strerror(error.errno) if type(error) is OSError and error.errno else None
            cause = "connection refused. Is the server running?" if refused else known or str(error)
        raise Disconnected(f"cannot connect to {self.url}: {cause}")

    async def _receive(self, socket: ClientConnection, replica: Replica) -> None:
        try:
            while True:
                data = await socket.recv(decode=False)
                self._heard_ns = now_ns = self.clock.now_ns()
                with self._lock:
                    replica.receive(data, now_ns)
                if replica.outbox:
                    self._unsent.set()
                if replica.session and not self.welcomed.is_set():
                    self.welcomed.set()
        except ConnectionClosed as closed:
            if closed.rcvd and closed.rcvd.reason:
                raise Disconnected(closed.rcvd.reason, closed.rcvd.code) from None
            raise Disconnected(f"the connection to {self.url} was lost") from None

    async def _send(self, socket: ClientConnection, replica: Replica) -> None:
        silent_seconds = 0.0  # Counted in turns of this loop, so that our own freeze is not held against it.
        while True:
            with self._lock:
                replica.report(self.clock.now_ns())
                outgoing = replica.outgoing()
            with suppress(ConnectionClosed):  # The receiving side has the reason.
                for data in outgoing:
                    await socket.send(data)
            heard_ns = self._heard_ns
            timer = asyncio.get_running_loop().call_later(REPORT_SECONDS, self._unsent.set)
            waited_from_ns = self.clock.now_ns()
            await self._unsent.wait()
            timer.cancel()
            self._unsent.clear()
            waited = min(REPORT_SECONDS, (self.clock.now_ns() - waited_from_ns) / 1e9)
            silent_seconds = silent_seconds + waited if heard_ns == self._heard_ns else 0.0
            if silent_seconds > (SILENCE_SECONDS_MAX if replica.session else CONNECT_SECONDS_MAX):
                raise Disconnected(f"{self.url} has sent nothing for {silent_seconds:.0f} seconds")

    def update(self, controls: Input | None, now_ns: int | None = None) -> Frame | None:
        if self.replica is None:
            return None
        with self._lock:
            frame = self.replica.update(
                self.clock.now_ns() if now_ns is None else now_ns, controls, self.send
            )
        self._flush(self.replica)
        return frame

    def send(self, command: Command) -> None:
        if self.replica is not None:
            with self._lock:
                self.replica.send(command)
            self._flush(self.replica)

    def _flush(self, replica: Replica) -> None:
        if len(replica.outbox) > UNSENT_MESSAGES_MAX:
            raise Disconnected(f"{self.url} has stopped reading")
        if replica.outbox and (loop := self._loop) is not None:
            with suppress(RuntimeError):  # The loop has just closed.
                loop.call_soon_threadsafe(self._unsent.set)


async def _close(socket: ClientConnection) -> None:
    """Close politely. The server's answer comes behind its snapshots, so those must still be read."""
    closing = asyncio.create_task(socket.close())
    try:
        with suppress(ConnectionClosed):
            while True:
                await socket.recv(decode=False)
    finally:
        closing.cancel()
