"""Before a room resumes: saves the ticks that its recording has and the store never got.

The store always wins a resume. Without this, that would undo all since the last save, which after an outage
of the store may be minutes, and the server events of that time would never be heard.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from truetick.errors import GameCrash
from truetick.loading.rules import Rules
from truetick.protocol.server.accounts import Account
from truetick.protocol.server.holdings import History, Holdings, Save, StoreRequest, unknown_account
from truetick.protocol.server.ledger import Ledger
from truetick.protocol.server.owners import GUEST, Owners
from truetick.recording.format import ChunkKind
from truetick.recording.reader import Keyframe, Owner, Reader, Tick
from truetick.recording.rerun import RecordingLoader
from truetick.simulation.record import TickRecord
from truetick.simulation.save_collector import SaveCollector
from truetick.simulation.simulation import Simulation

# Between two batches. A tick that comes out differently spoils the world, and so loses those since the last.
_BATCH_TICKS = 30


class Moment(NamedTuple):
    """A tick in one epoch of a run."""

    epoch: int
    tick: int


def account_of(player: int, name: str, owners: Owners, holdings: Holdings) -> Account | None:
    """Whose a recorded seat is. None if its mark is of no account that the store knows this room to have."""
    seated = holdings.seating.accounts if holdings.seating else {}
    last_known = seated.get(player)
    # A seat with no mark is a guest's, unless it is from a server that saved nothing and knew no profiles.
    if owners.marks.get(player, GUEST if holdings.seating else None) == GUEST:
        is_the_same = last_known is not None and last_known.guest
        return last_known if is_the_same else unknown_account(name)
    if last_known is not None and not last_known.guest and owners.owns(last_known, player):
        return last_known
    held = (progress.account for progress in holdings.accounts.values())
    return next((account for account in held if owners.owns(account, player)), None)


def accounts_in(simulation: Simulation, owners: Owners, holdings: Holdings) -> dict[int, Account]:
    """The players of a resumed world, for `Ledger.adopt`."""
    accounts = {}
    for player, entry in simulation.state.players.items():
        account = account_of(player, entry.name, owners, holdings)
        if account is not None:
            accounts[player] = account
        elif not simulation.schema.saved_kinds:  # They have nothing to lose, so they keep their seat.
            accounts[player] = unknown_account(entry.name)
    return accounts


def parts_after_stamp(
    latest_first: Iterable[Reader], holdings: Holdings, resumed_at: Moment
) -> tuple[list[Reader], int]:
    """The parts with the ticks that follow the stamp, the oldest first, and the last such tick that counts.

    Ticks count only if the resumed world descends from them. There are no parts if none does.
    """
    assert holdings.seating is not None
    history = holdings.seating.history
    end = resumed_at
    parts: list[Reader] = []
    for reader in latest_first:
        header = reader.header
        if header.epoch != end.epoch:
            continue  # A branch that was given up.
        if end.epoch < history.epoch or (end.epoch == history.epoch and end.tick <= holdings.tick):
            break
        parent = header.parent or {}
        if History(header.epoch, header.nonce) == history:
            parts.insert(0, reader)
            if parent.get("epoch") != header.epoch or parent.get("tick", 0) <= holdings.tick:
                return parts, end.tick
        elif parent.get("epoch", header.epoch) < header.epoch:
            end = Moment(parent["epoch"], parent.get("tick", 0))
    return [], 0


class CatchUp:
    """Runs a recording again from the store's stamp, and saves it as the live room would have.

    It stops at the first tick of which it cannot be sure. What it has by then is whole, as any save is.
    """

    def __init__(
        self,
        rules: Rules,
        holdings: Holdings,
        owners: Owners,
        results_max: int,
        on_tick: Callable[[int], None] = lambda tick: None,
        caller: Callable[..., object] = operator.call,
    ) -> None:
        """`owners` has the key, and is given the marks. `on_tick` and `caller` are as for `resume`."""
        assert holdings.seating is not None
        self._rules = rules
        self._holdings = holdings
        self._seated: Mapping[int, Account] = holdings.seating.accounts
        self._owners = owners
        self._on_tick = on_tick
        self._caller = caller
        self._part_starts: set[int | None] = set()  # The ticks after which a new part dropped the cache.
        self._requests: list[StoreRequest] = []
        self._ledger = Ledger(self._requests.append, holdings.seating.history, results_max)

    def run(self, parts: list[Reader], last_tick: int) -> list[Save]:
        """Return what to store, in order. Raises RecordingError for a part that was written wrongly."""
        schema = self._rules.schema
        self._ledger.adopt(self._holdings, self._seated, has_saved_kinds=bool(schema.saved_kinds))
        an_account_has_gone = self._ledger.seats.keys() != self._seated.keys()
        if an_account_has_gone or any(part.schema.describe() != schema.describe() for part in parts):
            return []
        loader = RecordingLoader(parts[0], self._rules)
        ticks = self._ticks(parts)
        simulation = self._world_at_stamp(loader, ticks)
        if simulation is not None and simulation.state.players.keys() == self._seated.keys():
            self._collect(loader, simulation, ticks, last_tick)
        self._ledger.flush()
        return [request for request in self._requests if isinstance(request, Save)]

    def _ticks(self, parts: list[Reader]) -> Iterator[Keyframe | Tick]:
        """A cold keyframe from before the stamp, if there is one, and then each tick."""
        _, offset = parts[0].cold_keyframe_before(self._holdings.tick)
        streams = [parts[0].items([ChunkKind.SNAPSHOTS], offset)]
        streams += [part.items([ChunkKind.SNAPSHOTS]) for part in parts[1:]]
        self._part_starts = {part.header.parent.get("tick") for part in parts[1:] if part.header.parent}
        has_begun = False
        for stream in streams:
            for item in stream:
                if isinstance(item, Owner):
                    self._owners.marks[item.player] = item.mark
                elif isinstance(item, Tick) or (isinstance(item, Keyframe) and not has_begun):
                    has_begun = True
                    yield item

    def _world_at_stamp(self, loader: RecordingLoader, ticks: Iterator[Keyframe | Tick]) -> Simulation | None:
        keyframe = next(ticks, None)
        if not isinstance(keyframe, Keyframe) or keyframe.tick > self._holdings.tick:
            return None
        simulation = loader.restore(keyframe)
        simulation.caller = self._caller
        while simulation.tick < self._holdings.tick:
            item = next(ticks, None)
            if not (isinstance(item, Tick) and _follows(item, simulation)):
                return None
            if not self._advance(loader, simulation, item):
                return None
        return simulation

    def _collect(
        self,
        loader: RecordingLoader,
        simulation: Simulation,
        ticks: Iterator[Keyframe | Tick],
        last_tick: int,
    ) -> None:
        collector = SaveCollector(simulation)
        settings = simulation.setup.settings
        for item in ticks:
            if simulation.tick >= last_tick or not (isinstance(item, Tick) and _follows(item, simulation)):
                break
            newcomers = self._newcomers(item.record, simulation)
            if newcomers is None:
                break
            if not self._advance(loader, simulation, item):
                return
            for player, account in newcomers.items():
                self._ledger.seat(player, account)
            if collector.note_tick() or simulation.tick % _BATCH_TICKS == 0:
                self._ledger.add(collector.take(), simulation.schema, settings)
            if self._ledger.is_lost:
                return
        if simulation.tick > self._holdings.tick:
            self._ledger.add(collector.take(), simulation.schema, settings)

    def _newcomers(self, record: TickRecord, simulation: Simulation) -> dict[int, Account] | None:
        """Who joins on that tick, or None if the tick must not be saved."""
        if any(player in simulation.state.players for player, _, _ in record.loads):
            return None  # The store won here, so the live room had given up the ticks before.
        newcomers: dict[int, Account] = {}
        for player, name in record.joins:
            account = account_of(player, name, self._owners, self._holdings)
            if account is None:
                return None
            needs_values = bool(simulation.schema.saved_kinds) and not account.guest
            if needs_values and self._ledger.values_for(account.id) is None:
                return None
            newcomers[player] = account
        return newcomers

    def _advance(self, loader: RecordingLoader, simulation: Simulation, item: Tick) -> bool:
        """Run the tick, and return whether it came out as it was recorded."""
        self._on_tick(item.record.tick)
        if simulation.tick in self._part_starts:
            simulation.cache.drop(simulation.tick)
        try:
            simulation.advance(loader.runnable(item.record, simulation))
        except GameCrash:
            return False
        return simulation.digest() == item.digest


def _follows(item: Tick, simulation: Simulation) -> bool:
    """Whether it is the next tick, and finished. After a gap in the recording it is not."""
    return item.record.tick == simulation.tick + 1 and item.digest is not None
