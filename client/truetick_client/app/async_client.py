"""The client for asyncio programs, such as bots and agents. It starts no thread, and imports no pygame."""

import asyncio
import math
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from truetick.errors import TruetickError
from truetick.loading.rules import load_rules
from truetick.prediction.frame import Frame
from truetick.protocol.client.endings import Disconnected
from truetick.protocol.client.machine import RECONNECT_SECONDS
from truetick.rules.game import Game
from truetick.rules.inputs import Input, zeroed
from truetick.timing.clocks import named_clock
from truetick_client.app.client import Connected
from truetick_client.transport.address import Target
from truetick_client.transport.link import Link
from truetick_client.transport.profiles import profile_for


class AsyncClient(Connected):
    """A connection to a game, as a task of the running event loop. Make one with `connect_async`."""

    def __init__(self, link: Link, running: asyncio.Task[None]) -> None:
        super().__init__(link)
        self.controls: Input | None = None  # They go with the next frame, and hold. A Press counts once.
        self._news: asyncio.Future[None] | None = None  # Wakes `step`, for an outcome or for the end.
        link.on_outcome = self._wake
        running.add_done_callback(self._ended)

    def _wake(self) -> None:
        if self._news and not self._news.done():
            self._news.set_result(None)

    def _ended(self, running: asyncio.Task[None]) -> None:
        if running.cancelled():
            self._error = Disconnected("the client is closed")
        else:
            self._error = running.exception()
        self._wake()

    def _release_presses(self) -> None:
        """The controls have been sent. The rest of them hold, but a press counts once."""
        controls = self.controls
        if controls is not None and controls._presses:
            self.controls = controls._from_codes(zeroed(controls._codes(), controls._presses))

    async def step(self, controls: Input | None = None) -> Frame:
        """On a server in lockstep: send the controls for the next tick, and wait until it has run.

        The frame shows just what this player may see of that tick. It raises Disconnected when it is over.
        """
        if self._news is not None:
            raise TruetickError("another task is waiting in this client's step")
        self._begin_step(self.controls if controls is None else controls)
        self._release_presses()
        self._link.send_step()
        frame = None
        try:
            while frame is None:
                self._news = asyncio.get_running_loop().create_future()
                await self._news
                frame = self._step_frame()
        finally:
            self._news = None
        return frame

    async def frames(self, fps: float = 60) -> AsyncIterator[Frame]:
        """Give a frame that many times a second, each after sending `controls`.

        It ends when the game does or the server is stopped, and raises Disconnected for any other end.
        """
        if not 0 < fps < math.inf:
            raise TruetickError(f"fps must be above 0, not {fps}")
        loop = asyncio.get_running_loop()
        due = loop.time()
        while True:
            try:
                frame = self._update(self.controls, None)
            except Disconnected as end:
                if end.orderly:
                    return
                raise
            if frame:
                self._release_presses()
                yield frame
            due = max(due + 1 / fps, loop.time())
            await asyncio.sleep(due - loop.time())


@asynccontextmanager
async def joined(link: Link) -> AsyncIterator[AsyncClient]:
    """Run the link for as long as the block lasts. The block begins once the server has let us in."""
    running = asyncio.create_task(link.run())
    client = AsyncClient(link, running)
    answered = asyncio.Event()
    link.on_welcome = answered.set
    running.add_done_callback(lambda _: answered.set())
    try:
        await answered.wait()
        if link.game is None:
            running.result()  # It raises what kept us out.
        yield client
    finally:
        running.cancel()
        await asyncio.wait([running])


def connect_async(
    url: str = "localhost",
    *,
    game: type[Game] | str | os.PathLike[str] | None = None,
    name: str = "",
    profile: str | None = None,
    spectate: bool = False,
    room: str | None = None,
    any_room: bool = False,
    private: bool = False,
    code: str | None = None,
    settings: Mapping[str, object] | None = None,
    password: str | None = None,
    reconnect: float = RECONNECT_SECONDS,
) -> AbstractAsyncContextManager[AsyncClient]:
    """As `connect`, for `async with`."""
    rules = None if game is None else load_rules(game)
    target = Target.of(
        url,
        spectate=spectate,
        room=room,
        any_room=any_room,
        private=private,
        code=code,
        settings=settings,
        password=password,
        reconnect=reconnect,
    )
    account = profile_for(name, profile, spectate=spectate)
    return joined(Link(target, rules, name, named_clock(), profile=account, steps=True))
