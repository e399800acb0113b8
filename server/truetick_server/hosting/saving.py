"""Gives each room its link to the store of saved progress, and brings the store up to date for a resume."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from http import HTTPStatus
from pathlib import Path

from truetick import text
from truetick.errors import RecordingError, TruetickError
from truetick.protocol.server.catching_up import CatchUp, Moment, accounts_in, parts_after_stamp
from truetick.protocol.server.holdings import Holdings, Save
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.owners import Owners
from truetick.recording.format import Header
from truetick.recording.reader import Reader
from truetick.recording.resume import Resumed
from truetick_server.denied import Denied
from truetick_server.hosting.store_link import StoreLink
from truetick_server.saves.store import Store
from truetick_server.storage.folder import Folder
from truetick_server.storage.hook_marks import HookMarker
from truetick_server.storage.recovery import Back
from truetick_server.storage.running import label_for

log = logging.getLogger("truetick")


class Saving:
    """What a server's rooms share, if it has a store."""

    def __init__(self, store: Store, limits: Limits, key: bytes) -> None:
        """`key` is the one under which the seats in recordings are marked."""
        self._store = store
        self._limits = limits
        self._key = key
        self._closing: set[asyncio.Future[None]] = set()  # Of the rooms whose last save the store lacks.
        self._one_at_a_time = asyncio.Lock()  # Running ticks again takes time from the rooms that are live.

    def check_for_space(self) -> None:
        """Raises Denied if no room may open. Each that closes in an outage leaves its last save in memory."""
        if len(self._closing) >= self._limits.rooms_max:
            reason = "the store of saved progress is down, and too many closed rooms are waiting for it"
            raise Denied(HTTPStatus.SERVICE_UNAVAILABLE, "store_down", reason)
        if self._store.letters_unheard >= self._limits.unheard_events_max:
            reason = "the game's service is too far behind with its results, so no room opens for now"
            raise Denied(HTTPStatus.SERVICE_UNAVAILABLE, "service_behind", reason)

    def for_new_room(self, header: Header) -> StoreLink:
        link = StoreLink(self._store, header, self._limits)
        link.open()
        return link

    def close(self, link: StoreLink, *, for_good: bool) -> None:
        closed = link.close(for_good=for_good)
        self._closing.add(closed)
        closed.add_done_callback(self._closing.discard)

    async def for_resumed_room(self, header: Header, back: Back, folder: Folder) -> StoreLink:
        """`header` is that of the room's next part.

        Raises TruetickError if the store does not answer in time, or has something that is damaged.
        """
        link = StoreLink(self._store, header, self._limits)
        resumed = back.resumed
        simulation = resumed.simulation
        try:
            holdings = await self._read(link)
            if holdings.seating is not None:
                async with self._one_at_a_time:
                    saves = await asyncio.to_thread(self._unsaved, holdings, resumed, folder, back.part)
                for save in saves:
                    link.write(save)
                if saves:
                    ticks = text.count(saves[-1].tick - holdings.tick, "tick")
                    log.info("saving %s that only the recording had", ticks, extra={"room": header.room})
                    holdings = await self._read(link)  # It is answered after those, even if they are refused.
        except BaseException:
            self.close(link, for_good=False)
            raise
        accounts = accounts_in(simulation, Owners(self._key, header.run, resumed.owners), holdings)
        link.ledger.adopt(holdings, accounts, has_saved_kinds=bool(simulation.schema.saved_kinds))
        gone = len(simulation.state.players) - len(link.ledger.seats)
        if gone:
            message = "%s must leave, because the store has their accounts in another room, or in none"
            log.info(message, text.count(gone, "player"), extra={"room": header.room})
        return link

    async def _read(self, link: StoreLink) -> Holdings:
        seconds = self._limits.load_seconds_max
        try:
            async with asyncio.timeout(seconds):
                return await link.read()
        except TimeoutError:
            raise TruetickError(f"the store of saved progress did not answer in {seconds:g} s") from None

    def _unsaved(self, holdings: Holdings, resumed: Resumed, folder: Folder, latest: Path) -> list[Save]:
        """What the recording has and the store lacks. It waits for the disk, and runs the game's code."""
        header = resumed.header
        assert header.parent is not None
        resumed_at = Moment(header.parent["epoch"], header.parent["tick"])
        slot = folder.running.slot()
        label = label_for(header.room, header.run, header.epoch, holdings.tick)
        catch_up = CatchUp(
            resumed.simulation.rules,
            holdings,
            Owners(self._key, header.run, {}),
            self._limits.unsaved_events_max,
            on_tick=lambda tick: slot.enter(label, tick),
            caller=HookMarker(slot, time.perf_counter_ns).call_hook,
        )
        try:
            with ExitStack() as to_close:
                parts, last_tick = parts_after_stamp(_readers(folder, latest, to_close), holdings, resumed_at)
                return catch_up.run(parts, last_tick) if parts else []
        except RecordingError as error:
            log.warning("the ticks since the last save are not saved: %s", error, extra={"room": header.room})
            return []
        finally:
            slot.leave()


def _readers(folder: Folder, latest: Path, to_close: ExitStack) -> Iterator[Reader]:
    """Each part that can be read, the latest first."""
    for part in folder.with_earlier(latest):
        reader = None
        with suppress(RecordingError):
            reader = to_close.enter_context(Reader.open(part))
        if reader is not None:
            yield reader
