"""Joins a room's ticks to its ledger: loads go into tick records, and batches come out of finished ticks."""

from collections.abc import Callable, Iterable

from truetick.protocol.messages import Close
from truetick.protocol.server.connections import Connections
from truetick.protocol.server.holdings import unknown_account
from truetick.protocol.server.ledger import Ledger
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.newcomers import JOINED_ELSEWHERE, Newcomers
from truetick.protocol.server.peer import Peer
from truetick.protocol.server.roster import Roster
from truetick.simulation.record import Load, TickRecord
from truetick.simulation.save_collector import SaveCollector
from truetick.simulation.simulation import Simulation
from truetick.simulation.stored_values import Stored, UnfitSave, loads_for

# Between two batches. The store may hold one back for a tenth of a second, to share a transaction.
BATCH_NS = 800_000_000
# Rooms take their batches in a few waves, each short enough for one transaction. That costs far less CPU than
# batches at any moment. A wave is still spread over several ticks, so that none of them has much more to do.
WAVES = 2
WAVE_NS = 75_000_000


class RoomSaving:
    """The part of a room's machine that a game with a store needs. The machine calls it around each tick.

    When the store wins, players whose accounts have gone elsewhere must leave, and their `leave` hook may
    move values to or from the others. Only one side of that could be saved. So such a tick is void: nothing
    of it is saved, and the next tick loads everybody's values once more.
    """

    def __init__(
        self,
        simulation: Simulation,
        roster: Roster,
        connections: Connections,
        ledger: Ledger,
        limits: Limits,
        remind: Callable[[Peer], None],
    ) -> None:
        self._is_void = False  # Whether the coming tick is.
        self._simulation = simulation
        self._roster = roster
        self._connections = connections
        self._ledger = ledger
        self._collector = SaveCollector(simulation)
        self._newcomers: Newcomers | None = None
        if simulation.schema.saved_kinds:
            self._newcomers = Newcomers(simulation, roster, connections, ledger, limits, remind)
        self._loads: list[Load] = []  # For the coming tick.
        self._batch_due_ns = 0
        place_in_wave_ns, wave = divmod(ledger.history.nonce % (WAVES * WAVE_NS), WAVES)  # It is random.
        self._batch_phase_ns = wave * BATCH_NS // WAVES + place_in_wave_ns
        self._batch_tick: int | None = simulation.tick
        # Now as well as before the first tick, so that nobody can come back to a seat that must go.
        self._start_over()

    # Between ticks

    def mind_newcomers(self, now_ns: int) -> None:
        if self._newcomers and (self._connections.joining or self._ledger.needs_minding):
            self._newcomers.mind(now_ns)

    def while_no_tick_runs(self, now_ns: int, *, is_paused: bool) -> None:
        """In a pause, or between slow ticks."""
        if is_paused and self._ledger.wanted:
            self._give_up_the_wanted()
        self.mind_newcomers(now_ns)
        if now_ns >= self._batch_due_ns:
            self._take_batch_and_plan_next(now_ns)

    def _give_up_the_wanted(self) -> None:
        """A player can leave only in a tick, and none is coming. So release the account now, as it stands.

        The room is then like any that has lost an account: the store wins on its next tick.
        """
        ledger = self._ledger
        if not any(seat.account.id in ledger.wanted for seat in ledger.seats.values()):
            return
        self.take_last_batch()
        ledger.start_over(
            [player for player, seat in ledger.seats.items() if seat.account.id not in ledger.wanted]
        )
        self._start_over()

    def _take_batch_and_plan_next(self, now_ns: int) -> None:
        self._batch_due_ns = now_ns + BATCH_NS - (now_ns - self._batch_phase_ns) % BATCH_NS
        self.take_batch()

    def take_batch(self) -> None:
        """Save all up to now, unless the last tick crashed or the world's values are not to be trusted."""
        simulation = self._simulation
        if self._ledger.must_load or simulation.tick == self._batch_tick:
            return
        batch = self._collector.take_finished()
        if batch is not None:
            self._batch_tick = batch.tick
            self._ledger.add(batch, simulation.schema, simulation.setup.settings)

    def take_last_batch(self) -> None:
        """Like `take_batch`, for when whatever comes next will load its values from the store."""
        if self._collector.has_timers and self._simulation.state.players:
            self._collector.want_exact_timers()
            self._batch_tick = None  # Even a batch of this very tick may have passed over a running timer.
        self.take_batch()

    # A tick

    def before_tick(self, now_ns: int) -> bool:
        """Call it before the roster is asked who leaves. Return whether the tick needs `with_loads`."""
        ledger = self._ledger
        if ledger.must_load:
            self._start_over()
        elif not (self._connections.joining or ledger.needs_minding):
            return False
        self.mind_newcomers(now_ns)
        return True

    def _start_over(self) -> None:
        """The world may be from another moment than the ledger's, or from other rules."""
        ledger = self._ledger
        players = self._simulation.state.players
        self._collector = SaveCollector(self._simulation)
        outcasts = {}
        if self._newcomers:
            outcasts = self._load_everybody()
        else:  # Nothing is claimed, so everybody may stay.
            for player in players.keys() - ledger.seats.keys():
                ledger.seat(player, ledger.departed.get(player) or unknown_account(players[player].name))
        ledger.start_over(players.keys() - outcasts.keys())
        # A client sends again each command that the room lacks. If the store is ahead of the recording, that
        # would give a gift or report a result twice.
        for player, number in ledger.command_numbers.items():
            seat = self._roster.seats[player]
            seat.command_number = max(seat.command_number, number)
        self._is_void = bool(outcasts)
        for player, goodbye in outcasts.items():
            if player in self._roster.connected:
                self._connections.close(self._roster.connected[player], *goodbye)
            self._roster.seats[player].commands.clear()
            self._roster.take_out(player)

    def _load_everybody(self) -> dict[int, tuple[Close, str]]:
        """Prepare the coming tick's loads. Return the goodbye for each player with no values that will do."""
        self._loads = []
        outcasts = {}
        for player in self._simulation.state.players:
            seat = self._ledger.seats.get(player)
            if seat is None:
                outcasts[player] = (Close.REPLACED, JOINED_ELSEWHERE)
                continue
            self._roster.seats[player].account = seat.account  # So that a guest keeps its id.
            try:
                self._loads += self._loads_of(player, seat.stored)
            except UnfitSave as error:
                outcasts[player] = (Close.NO_SEAT, str(error))
        for player in outcasts:  # What they had stays in the store, so `leave` must find none of it to drop.
            self._loads += self._loads_of(player, {})
        return outcasts

    def _loads_of(self, player: int, stored: Stored) -> tuple[Load, ...]:
        return loads_for(self._simulation.schema, self._simulation.setup.settings, player, stored)

    @property
    def would_undo_tick(self) -> bool:
        """Whether the coming tick is known not to be saved. A command from the service should then wait."""
        return self._is_void or self._ledger.is_lost

    def ready_newcomers(self) -> Iterable[Peer]:
        """Those whom the handshake may seat or refuse on the coming tick."""
        if self._is_void:
            return ()
        return self._newcomers.ready() if self._newcomers else self._connections.joining

    def with_loads(self, record: TickRecord) -> TickRecord:
        """The coming tick's record, with the values of its newcomers, or of everybody."""
        ledger = self._ledger
        for player, _ in record.joins:
            account = self._roster.connected[player].admission.account
            ledger.seat(player, account)
            if self._newcomers and not account.guest:
                self._loads += self._loads_of(player, ledger.seats[player].stored)
        if not self._loads:
            return record
        loads = tuple(self._loads)
        self._loads = []
        return record._replace(loads=loads)

    def after_tick(self, record: TickRecord, now_ns: int) -> None:
        """Call it only for a tick that has finished."""
        if self._is_void:
            self._start_over()  # At once, so that the ledger has nobody who has left.
            return
        is_urgent = self._collector.note_tick()
        ledger = self._ledger
        if ledger.must_load:
            ledger.must_load = False
            is_urgent = True
        if not self._newcomers and (record.links or is_urgent):
            self._learn_accounts()
        if is_urgent or record.joins or now_ns >= self._batch_due_ns:
            self._take_batch_and_plan_next(now_ns)

    def _learn_accounts(self) -> None:
        """With nothing to claim, a resume may not know whose a seat is until its player is back."""
        for player, seat in self._roster.seats.items():
            if seat.account and not seat.account.guest and self._ledger.seats[player].account.guest:
                self._ledger.seat(player, seat.account)
