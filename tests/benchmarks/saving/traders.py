"""Real clients that trade, change rooms, and join from two machines at once."""

import asyncio
import random
import time
from collections import Counter
from contextlib import contextmanager

from truetick.errors import TruetickError
from truetick.timing.clocks import named_clock
from truetick_client.app.async_client import joined
from truetick_client.transport.address import Target
from truetick_client.transport.link import Link

ACCOUNTS = 12
ROOMS = ("main", "north", "south")
PATIENCE_SECONDS = (0.05, 1, 6, 6, 6, 6)  # For a join. Giving one up half way is a case too.
PARKED_SECONDS_MAX = 6  # Over: they go to a new room instead, so that the run does not fall idle.


class CarriedProfile:
    """A profile that its owner has copied to every machine, so that no lock makes a guest of the second."""

    def __init__(self, name):
        self.name = name

    @contextmanager
    def taken(self, **_):
        yield self.name.encode().ljust(32)


def link_to(url, room, rules, name, reconnect=0):
    target = Target.of(url, room=room, reconnect=reconnect)
    return Link(target, rules, name, named_clock(), profile=CarriedProfile(name))


class Traders:
    """`choose_server` gives a URL and the version that it runs."""

    def __init__(self, seed, choose_server):
        self.counts = Counter()
        self.endings = Counter()
        self._dice = random.Random(seed)
        self._choose_server = choose_server
        self._rooms = list(ROOMS)
        self._parked_since = {}
        self._last_rooms = {}

    async def run(self):
        async with asyncio.TaskGroup() as group:
            for number in range(ACCOUNTS):
                group.create_task(self._roam(f"trader {number}"))

    async def _roam(self, name):
        while True:
            if self._dice.random() < 0.3:
                delay = self._dice.choice([0, self._dice.uniform(0, 0.5)])
                self.counts["twice"] += any(await asyncio.gather(self._visit(name), self._visit(name, delay)))
            else:
                await self._visit(name)
            await asyncio.sleep(0.1)

    async def _visit(self, name, delay=0):
        """Return whether it got in."""
        await asyncio.sleep(delay)
        dice = self._dice
        room = dice.choice(self._rooms)
        url, version = await self._choose_server()
        link = link_to(url, room, version.rules, name, reconnect=dice.choice([0, 4, 4]))
        try:
            async with asyncio.timeout(dice.choice(PATIENCE_SECONDS)) as limit, joined(link) as client:
                self.counts["moves"] += self._last_rooms.get(name, room) != room
                self._last_rooms[name] = room
                self._parked_since.pop(room, None)
                limit.reschedule(None)
                link.machine.stop_predicting()
                commands_left = dice.randint(2, 40)
                async for frame in client.frames(fps=12):
                    if frame.connected:
                        client.send(self._command(version))
                        self.counts["commands"] += 1
                        commands_left -= 1
                    if not commands_left:
                        break
        except TimeoutError:
            pass
        except TruetickError as error:
            self.endings[str(error).replace(url, "")[:70]] += 1
            if "parked" in str(error):
                self._note_parked(room)
        self.counts["returns"] += link.machine.returns
        return link.game is not None

    def _note_parked(self, room):
        now = time.monotonic()
        if now - self._parked_since.setdefault(room, now) > PARKED_SECONDS_MAX and room in self._rooms:
            self.counts["new rooms"] += 1
            self._rooms[self._rooms.index(room)] = f"room-{self.counts['new rooms']}"

    def _command(self, version):
        pick = self._dice.randrange(ACCOUNTS)
        if self._dice.random() < 0.03:
            return version.commands["Win"](pick=pick)
        return version.commands["Give"](pick=pick, xp=self._dice.randint(1, 50))
