"""Keeps a node's leases from running out while a hook holds up its event loop."""

import asyncio
import math
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

from truetick_server.placement.leases import BEAT_SECONDS, Leases, Unreachable


class StandIn:
    """Extends the leases from a thread and a connection of its own. The watchdog's thread calls `extend`.

    The watchdog will soon end the hook or the process. Without this, the other nodes might meanwhile take
    over all of the node's rooms, including the one that hangs.
    """

    def __init__(self, leases: Leases, epochs: Mapping[str, int]) -> None:
        """`epochs` is kept up to date with the rooms whose leases the node holds."""
        self._leases = leases
        self._epochs = epochs
        self._last_seconds = -math.inf

    def extend(self) -> None:
        """This does not wait. Each thread that it starts ends within the time that a call to Redis has."""
        if time.monotonic() - self._last_seconds >= BEAT_SECONDS:
            self._last_seconds = time.monotonic()
            rooms = list(self._epochs)
            threading.Thread(target=lambda: asyncio.run(self._extend(rooms)), daemon=True).start()

    async def _extend(self, rooms: list[str]) -> None:
        with suppress(Unreachable):  # The node's own beats tell the operator of that.
            await self._leases.extend(rooms)
