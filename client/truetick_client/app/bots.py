"""Many real clients in one process, each played by the game's bot or at random."""

import asyncio
import logging
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from truetick.errors import GameCrash, TruetickError
from truetick.loading.reloading import complaint
from truetick.loading.rules import Rules
from truetick.prediction.frame import Frame
from truetick.protocol.client.machine import Disconnected
from truetick.protocol.network import Network
from truetick.rules.inputs import Input, zeroed
from truetick.timing.clocks import named_clock
from truetick_client.app.async_client import AsyncClient, joined
from truetick_client.app.reloading import LiveRules
from truetick_client.app.view import Bot, call_game, find_companion
from truetick_client.transport.address import Target
from truetick_client.transport.link import Link

log = logging.getLogger("truetick")

FRAMES_PER_SECOND = 20
_DIALS_PER_SECOND = 200


class RandomBot(Bot):
    """Holds a random input for about half a second, then another."""

    def __init__(self, seed: int, kind: type[Input]) -> None:
        super().__init__(seed)
        self._kind, self._codes, self._change_at = kind, kind._neutral, 0.0

    def controls(self, frame: Frame) -> Input:
        self._codes = zeroed(self._codes, self._kind._presses)
        if frame.time >= self._change_at:
            self._change_at = frame.time + self.random.uniform(0.25, 0.75)
            self._codes = tuple(self.random.randint(c.low, c.high) for c in self._kind._codings.values())
        return self._kind._from_codes(self._codes)


@dataclass
class Tally:
    bots: int
    joined: int = 0
    reconnections: int = 0  # To the same player.
    snapshots: int = 0
    received_bytes: int = 0
    failures: Counter[str] = field(default_factory=Counter)


async def run_bots(
    target: Target,
    rules: Rules | None,
    count: int,
    seconds: float | None,
    network: Network | None,
    tally: Tally,
) -> None:
    """Play until the time is up, every bot has been disconnected, or this is cancelled."""
    clock, live = named_clock(), rules and LiveRules(rules)

    async def one(number: int) -> None:
        await asyncio.sleep((number - 1) / _DIALS_PER_SECOND)
        link = Link(target, live, f"bot {number}", clock, network)
        link.chatter = logging.INFO if number == 1 else logging.DEBUG
        try:
            await _play(link, number, seconds)
        except TruetickError as error:
            if not (isinstance(error, Disconnected) and error.orderly):
                if tally.joined and not tally.failures[str(error)]:
                    log.warning("bot %d: %s", number, error)
                tally.failures[str(error)] += 1
        finally:
            if link.replica and link.replica.session:
                tally.reconnections += link.replica.returns
                tally.snapshots += link.replica.snapshots
                tally.received_bytes += link.replica.received_bytes

    async def _play(link: Link, seed: int, seconds: float | None) -> None:
        async with joined(link) as client:
            tally.joined += 1
            with suppress(TimeoutError):
                await asyncio.wait_for(_steer(client, seed), seconds)

    await asyncio.gather(*map(one, range(1, count + 1)))


async def _steer(client: AsyncClient, seed: int) -> None:
    """Under `--reload`, a bot that raises stands still until the rules are next saved."""
    bot, schema, forgiving = Bot(seed), None, client._session.welcome.reloads
    async for frame in client.frames(FRAMES_PER_SECOND):
        try:
            if frame._schema is not schema:
                schema = frame._schema
                bot = _bot_for(frame, client._link, seed)
            client.controls = call_game("a bot's controls", frame, bot.controls, frame)
        except (GameCrash, TruetickError) as error:
            if not forgiving:
                raise
            line, extra = complaint(error)
            log.log(
                logging.ERROR if seed == 1 else logging.DEBUG, "a bot stands still: %s", line, extra=extra
            )
            bot, client.controls = Bot(seed), None


def _bot_for(frame: Frame, link: Link, seed: int) -> Bot:
    own = find_companion(frame._rules, "bot", Bot)
    assert frame._schema is not None
    if own is None and link.replica and link.session:
        link.replica.predicts, link.session.predictor = False, None  # A random bot never looks.
    return call_game("a bot", None, own, seed) if own else RandomBot(seed, frame._schema.input)
