"""The client for asyncio programs, such as bots and agents. It starts no thread, and imports no pygame."""

import asyncio
import math
import os
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from truetick.errors import TruetickError
from truetick.loading.rules import load_rules
from truetick.prediction.frame import Frame
from truetick.protocol.client.machine import Disconnected
from truetick.rules.game import Game
from truetick.rules.inputs import Input, zeroed
from truetick.timing.clocks import named_clock
from truetick_client.app.client import Connected
from truetick_client.transport.address import RECONNECT_SECONDS, Target
from truetick_client.transport.link import Link


class AsyncClient(Connected):
    """A connection to a game. Make one with `connect_async`."""

    def __init__(self, link: Link, running: asyncio.Task[None]) -> None:
        super().__init__(link)
        self.controls: Input | None = None  # They go with the next frame, and hold. A Press counts once.
        running.add_done_callback(self._ended)

    def _ended(self, running: asyncio.Task[None]) -> None:
        self._error = Disconnected("the client is closed") if running.cancelled() else running.exception()

    async def frames(self, fps: float = 60) -> AsyncIterator[Frame]:
        """It ends when the game does or the server is stopped, and raises Disconnected for any other end."""
        if not 0 < fps < math.inf:
            raise TruetickError(f"fps must be above 0, not {fps}")
        loop = asyncio.get_running_loop()
        due = loop.time()
        while True:
            try:
                frame = self._update(controls := self.controls, None)
            except Disconnected as end:
                if end.orderly:
                    return
                raise
            if frame and controls is not None and controls._presses:
                self.controls = controls._from_codes(zeroed(controls._codes(), controls._presses))
            if frame:
                yield frame
            due = max(due + 1 / fps, loop.time())
            await asyncio.sleep(due - loop.time())


@asynccontextmanager
async def joined(link: Link) -> AsyncIterator[AsyncClient]:
    running = asyncio.create_task(link.run())
    client = AsyncClient(link, running)
    answered = asyncio.Event()
    link.on_welcome = answered.set
    running.add_done_callback(lambda _: answered.set())
    try:
        await answered.wait()
        if link.session is None:
            running.result()
        yield client
    finally:
        running.cancel()
        await asyncio.wait([running])


def connect_async(
    url: str = "localhost",
    *,
    game: type[Game] | str | os.PathLike[str] | None = None,
    name: str = "",
    spectate: bool = False,
    room: str | None = None,
    any_room: bool = False,
    password: str | None = None,
    reconnect: float = RECONNECT_SECONDS,
) -> AbstractAsyncContextManager[AsyncClient]:
    """As `connect`, for `async with`."""
    rules = None if game is None else load_rules(game)
    target = Target.of(
        url, spectate=spectate, room=room, any_room=any_room, password=password, reconnect=reconnect
    )
    return joined(Link(target, rules, name, named_clock()))
