"""Many real clients in one process, each played by the game's bot or at random."""

import asyncio
import logging
import signal
import sys
from collections import Counter
from collections.abc import AsyncIterator, Awaitable
from contextlib import suppress
from dataclasses import dataclass, field

from truetick.errors import GameCrash, TruetickError
from truetick.loading.reloading import log_entry_for
from truetick.loading.rules import Rules
from truetick.open_files import allow_open_files
from truetick.prediction.frame import Frame
from truetick.protocol.client.endings import Disconnected
from truetick.protocol.network import Network
from truetick.rules.inputs import Input, zeroed
from truetick.rules.schema import Schema
from truetick.timing.clocks import named_clock
from truetick_client.app.async_client import AsyncClient, joined
from truetick_client.app.capacity import Capacity, measure
from truetick_client.app.reloading import LiveRules
from truetick_client.app.view import Bot, call_game, find_companion
from truetick_client.transport.address import Target
from truetick_client.transport.link import Link

log = logging.getLogger("truetick")

FRAMES_PER_SECOND = 20
_NAME_PREFIX = "bot "
_DIALS_PER_SECOND = 200  # Bots join at this rate, rather than all at once.
_SPARE_FILES = 20  # On top of a socket for each bot, for the process's own use.
_REPORTING_BOT = 1  # Only this bot logs what happens to all of them alike, so that it is said once.


class RandomBot(Bot):
    """Plays a game that has no bot. It holds a random input for about half a second, and then another."""

    def __init__(self, seed: int, kind: type[Input]) -> None:
        super().__init__(seed)
        self._kind = kind
        self._codes = kind._neutral
        self._change_at = 0.0

    def controls(self, frame: Frame) -> Input:
        # A press counts each time that it is sent, so it is not held as the other fields are.
        self._codes = zeroed(self._codes, self._kind._presses)
        if frame.time >= self._change_at:
            self._change_at = frame.time + self.random.uniform(0.25, 0.75)
            codings = self._kind._codings.values()
            self._codes = tuple(self.random.randint(coding.low, coding.high) for coding in codings)
        return self._kind._from_codes(self._codes)


@dataclass
class Tally:
    """What happened to all the bots. The command makes it, so that it still has the totals after Ctrl-C."""

    bots: int
    joined: int = 0
    reconnections: int = 0  # Only those in which the bot got the same player back.
    snapshots: int = 0
    received_bytes: int = 0
    failures: Counter[str] = field(default_factory=Counter)  # How many bots failed for each reason.


async def run_bots(
    target: Target,
    rules: Rules | None,
    count: int,
    seconds: float | None,
    network: Network | None,
    tally: Tally,
    capacity: Capacity,
) -> None:
    """Play until the time is up, every bot has been disconnected, or this is cancelled."""
    _allow_sockets(count)
    clock = named_clock()
    follow = None if rules is None else LiveRules(rules).follow

    async def run_bot(number: int) -> None:
        await asyncio.sleep((number - 1) / _DIALS_PER_SECOND)
        link = Link(target, rules, f"{_NAME_PREFIX}{number}", clock, network, follow, steps=True)
        link.chatter = logging.INFO if number == _REPORTING_BOT else logging.DEBUG
        try:
            await _join_and_play(link, number, seconds, tally)
        except TruetickError as error:
            _count_failure(error, number, tally)
        finally:
            if link.game:
                tally.reconnections += link.machine.returns
                tally.snapshots += link.machine.snapshots
                tally.received_bytes += link.machine.received_bytes

    def are_all_in() -> bool:
        return tally.joined + tally.failures.total() >= count

    measuring = asyncio.create_task(measure(target, capacity, are_all_in))
    try:
        await asyncio.gather(*map(run_bot, range(1, count + 1)))
    finally:
        measuring.cancel()


async def until_terminated(playing: Awaitable[None]) -> None:
    """Let SIGTERM end the bots as Ctrl-C does, so that they say goodbye and their seats are free at once."""
    task = asyncio.ensure_future(playing)
    if sys.platform != "win32":
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    with suppress(asyncio.CancelledError):
        await task


def _allow_sockets(count: int) -> None:
    wanted = count + _SPARE_FILES
    allowed = allow_open_files(wanted)
    if allowed < wanted:
        raise TruetickError(
            f"these bots need {wanted} open files, and the system allows this process {allowed}. "
            "Raise that with `ulimit -n`, or share the bots among several processes"
        )


def _count_failure(error: TruetickError, number: int, tally: Tally) -> None:
    if isinstance(error, Disconnected) and error.orderly:
        return  # The game ended, or the server was stopped.
    reason = str(error)
    # While other bots play on, each new reason is logged at once. The command gives the commonest at the end.
    if tally.joined and reason not in tally.failures:
        log.warning("bot %d: %s", number, error)
    tally.failures[reason] += 1


async def _join_and_play(link: Link, number: int, seconds: float | None, tally: Tally) -> None:
    async with joined(link) as client:
        tally.joined += 1
        with suppress(TimeoutError):
            await asyncio.wait_for(_play(client, number), seconds)


async def _play(client: AsyncClient, number: int) -> None:
    """Set the client's controls on each frame. The bot's number is also its seed.

    The bot is made on the first frame, and made again whenever the server loads new rules. Under
    `--reload`, one that raises stands still until then.
    """
    server_reloads = client._game.welcome.reloads
    idle_bot = Bot(number)
    bot = idle_bot
    schema: Schema | None = None
    frames = _steps(client) if client._game.welcome.lockstep else client.frames(FRAMES_PER_SECOND)
    async for frame in frames:
        try:
            if frame._schema is not schema:
                schema = frame._schema
                bot = _make_bot(frame, client._link, number)
            client.controls = call_game("a bot's controls", frame, bot.controls, frame)
        except (GameCrash, TruetickError) as error:
            if not server_reloads:
                raise
            line, extra = log_entry_for(error)
            level = logging.ERROR if number == _REPORTING_BOT else logging.DEBUG
            log.log(level, "a bot stands still: %s", line, extra=extra)
            bot = idle_bot
            client.controls = None


async def _steps(client: AsyncClient) -> AsyncIterator[Frame]:
    """With nobody but bots in the room, they step in real time. Flat out, they would only fill the disk."""
    while True:
        frame = await client.step()
        yield frame
        if all(player.name.startswith(_NAME_PREFIX) for player in frame.world.players.values()):
            await asyncio.sleep(frame.world.dt)


def _make_bot(frame: Frame, link: Link, seed: int) -> Bot:
    """Return the game's own bot, or a random one, which never looks at the world and needs no prediction."""
    own = find_companion(frame._rules, "bot", Bot)
    assert frame._schema is not None
    if own is None:
        link.machine.stop_predicting()
        return RandomBot(seed, frame._schema.input)
    return call_game("a bot", None, own, seed)
