"""Who has which seat in a room, and the tick record that their comings, goings and inputs make.

A seat is in one of four states:

- connected: a peer has it.
- away: its connection dropped, and it is held for whoever shows its token, or has its account.
- vacant: it came with the world of a recording, and a newcomer may take it without a token.
- leaving: it goes as soon as the commands that its player sent have run.
"""

from collections import defaultdict
from collections.abc import Iterable

from truetick.compiled import twinned
from truetick.protocol.server.accounts import Account
from truetick.protocol.server.admission import Inherited
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.peer import Change, Peer
from truetick.protocol.server.seat import Seat
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation
from truetick.world.rewind import DELAY_STEPS_PER_TICK, delay_steps_max

KICKS_REMEMBERED_MAX = 256  # So that a player who was away can be told.
DEPARTED_KEPT_MAX = 32  # Players who have left, and whose account the service can still ask for.
EXPECTED_SECONDS = 2  # For players whom we sent away ourselves to return, before the game is told.
NEXT_TICK = 0  # In `Roster.due`: whichever tick runs next.
_NOBODY: frozenset[int] = frozenset()
_SILENCE_CHECK_SECONDS = 0.05
_DELAY_SLACK_STEPS = 24  # Where nothing rewinds, a view's delay is recorded only this finely, for the viewer.


class Roster:
    """Gathers all that is to enter the simulation, and seals it into one record for each tick.

    There is a seat for each player in the world, and for each who joins on the coming tick. A record is in
    order of player and not of arrival, so no tick depends on which packet came first.
    """

    __slots__ = (
        "_delay_slack_steps",
        "_delay_steps_max",
        "_expected",
        "_expected_by_tick",
        "_hold_ticks",
        "_kicked",
        "_leaving",
        "_limits",
        "_links",
        "_rewind",
        "_silence_check_ticks",
        "_silence_ticks",
        "_simulation",
        "away",
        "connected",
        "departed",
        "due",
        "seats",
        "vacant",
    )

    def __init__(self, simulation: Simulation, limits: Limits, inherited: Inherited) -> None:
        self.seats: dict[int, Seat] = {}
        self.connected: dict[int, Peer] = {}
        self.away: dict[int, int] = {}  # The last tick for which each seat is held.
        self.vacant: dict[int, None] = {}  # A set that keeps its order.
        self.departed: dict[int, Account] = {}  # The oldest first.
        # By tick, the players whose input or commands may change then. A tick looks at no other seat.
        self.due: defaultdict[int, set[int]] = defaultdict(set)
        self._simulation = simulation
        self._rewind = simulation.rewind
        self._limits = limits
        self._leaving: set[int] = set()
        self._kicked: dict[int, str] = {}  # The reason, for players who have gone.
        self._links: dict[int, bool] = {}  # For the next record: whether each is now connected.
        self._expected: list[int] = []
        self._expected_by_tick = 0

        setup = simulation.setup
        self._hold_ticks = round(limits.reconnect_seconds_max * setup.tick_rate)
        self._silence_ticks = setup.ticks(limits.input_silence_seconds_max)
        self._silence_check_ticks = setup.ticks(_SILENCE_CHECK_SECONDS)
        self._delay_steps_max = delay_steps_max(setup.tick_rate)
        self._delay_slack_steps = 0 if simulation.rewind.kinds else _DELAY_SLACK_STEPS
        self._inherit(inherited)

    def _inherit(self, inherited: Inherited) -> None:
        simulation = self._simulation
        for player, codes in simulation.inputs._codes.items():
            seat = self.add_seat(player)
            seat.applied = codes
            seat.inputs.hold(codes)
            seat.command_number = simulation.command_numbers.get(player, 0)
            self._mark_disconnected(player)
            if inherited is Inherited.VACANT:
                self.vacant[player] = None
            else:
                self.away[player] = simulation.tick + self._hold_ticks
        if inherited is Inherited.EXPECTED:
            self._expect(simulation.state.players)

    def take_over(self, old: "Roster") -> None:
        """Go on from the roster of the same world, which may have been a few ticks further on."""
        self.away = {player: old.away.get(player, until) for player, until in self.away.items()}
        self.vacant = old.vacant
        self._kicked = old._kicked
        for player in self.seats.keys() & old.seats.keys():
            self.seats[player].account = old.seats[player].account
        self._leaving = {player for player in self.seats if player in old._leaving or player not in old.seats}
        for player in [*self._leaving, *self.vacant]:
            self.away.pop(player, None)
        self._expect(old.connected)

    def _expect(self, players: Iterable[int]) -> None:
        """We sent them away ourselves, so the game is not told unless they are slow to return."""
        self._expected = [player for player in players if player in self._links]
        for player in self._expected:
            del self._links[player]
        self._expected_by_tick = self._simulation.tick + self._simulation.setup.ticks(EXPECTED_SECONDS)

    @property
    def free_seats(self) -> int:
        """For newcomers, before counting those who are waiting for one."""
        if not self._simulation.state.open:
            return len(self.vacant)
        staying = len(self.seats) - len(self.about_to_leave())
        return len(self.vacant) + max(0, self._simulation.rules.game.max_players - staying)

    @property
    def has_leavers(self) -> bool:
        return bool(self._leaving or self._simulation.state.kicked)

    def about_to_leave(self) -> list[int]:
        """Those who go on the next tick, before anybody joins."""
        kicked = self._simulation.state.kicked
        return [player for player in self._leaving if player in kicked or not self.seats[player].commands]

    # Coming and going

    def new_seat(self) -> Seat:
        return Seat(self._simulation.schema.input, self._limits)

    def add_seat(self, player: int, seat: Seat | None = None) -> Seat:
        self.seats[player] = seat or self.new_seat()
        return self.seats[player]

    def seat(self, peer: Peer, player: int) -> None:
        """Give a peer that player's seat, which may be new, away or vacant."""
        if player in self.away or player in self.vacant:
            self.away.pop(player, None)
            self.vacant.pop(player, None)
            self._links[player] = True
        peer.change(Change.SEATED)
        peer.player = player
        peer.listener = player
        peer.seat = self.seats[player]
        peer.inputs = peer.seat.inputs
        peer.seen_tick = 0
        self.connected[player] = peer

    def unseat(self, peer: Peer, *, keep_seat: bool) -> None:
        """The peer's connection is gone. Its player, if it has one, is now away or leaving."""
        player = peer.player
        if player is None or self.connected.get(player) is not peer:
            return
        del self.connected[player]
        if keep_seat and self._hold_ticks:
            self._mark_disconnected(player)
            self.away[player] = self._simulation.tick + self._hold_ticks
        else:
            self._leaving.add(player)

    def take_out(self, player: int) -> None:
        """Have a player who is not connected leave, so that nobody can come back to the seat."""
        self.away.pop(player, None)
        self._leaving.add(player)

    def _mark_disconnected(self, player: int) -> None:
        self.seats[player].inputs.reset()
        self.due[NEXT_TICK].add(player)
        self._links[player] = False

    def can_come_back(self, player: int) -> bool:
        """Whether that player has a seat which is not about to go."""
        return (
            player in self.seats
            and player not in self._leaving
            and player not in self._simulation.state.kicked
        )

    def why_kicked(self, player: int) -> str | None:
        return self._simulation.state.kicked.get(player, self._kicked.get(player))

    # The tick record

    def take_leaves(self, tick: int) -> tuple[int, ...]:
        """Free the seats of those who leave on that tick, and return them. Call it before seating anybody."""
        if tick % self._silence_check_ticks == 0:
            self._act_on_silence(tick)
        kicked = self._simulation.state.kicked
        if not (self._leaving or kicked):
            return ()
        if kicked:
            self._leaving.update(kicked)
            oldest_first = [*self._kicked.items(), *kicked.items()]
            self._kicked = dict(oldest_first[-KICKS_REMEMBERED_MAX:])
        leaves = self.about_to_leave()
        for player in leaves:
            self._leaving.remove(player)
            self._remember_account(player)
            for group in (self.seats, self.away, self.vacant, self._links):
                group.pop(player, None)
        return tuple(sorted(leaves))

    def _remember_account(self, player: int) -> None:
        account = self.seats[player].account if player in self.seats else None
        if account:
            self.departed[player] = account
        if len(self.departed) > DEPARTED_KEPT_MAX:
            del self.departed[next(iter(self.departed))]

    def _act_on_silence(self, tick: int) -> None:
        if self._expected and tick > self._expected_by_tick:
            for player in self._expected:
                if player in self.away:
                    self._links[player] = False
            self._expected = []
        for player, seat in self.seats.items():
            # Only at the first check after the limit, so that a silent seat is not looked at for ever.
            if 0 <= tick - seat.inputs.heard_tick - self._silence_ticks < self._silence_check_ticks:
                seat.inputs.lapse()
                self.due[NEXT_TICK].add(player)
        for player, held_until in list(self.away.items()):
            if tick > held_until:
                del self.away[player]
                self._leaving.add(player)

    @twinned(TickRecord=TickRecord, NEXT_TICK=NEXT_TICK, DELAY_STEPS_PER_TICK=DELAY_STEPS_PER_TICK)
    def seal(self, tick: int, leaves: tuple[int, ...], joins: tuple[tuple[int, str], ...]) -> TickRecord:
        """Take that tick's inputs and commands from all the seats at once, and make its record."""
        due = self.due
        players = due.pop(tick, _NOBODY)
        if NEXT_TICK in due:
            players = players | due.pop(NEXT_TICK)
        elif not (players or self._links):
            return TickRecord(tick, leaves, joins)
        inputs = []
        commands = []
        delays = []
        recorded_delays = self._rewind.delays
        slack = self._delay_slack_steps
        for player in sorted(players):
            seat = self.seats.get(player)
            if seat is None:
                continue
            queue = seat.inputs
            codes = queue.take(tick)
            if codes != seat.applied:
                seat.applied = codes
                inputs.append((player, codes))

            recorded_delay = recorded_delays.get(player, 0)
            if not -slack <= queue.delay_steps - recorded_delay <= slack:
                delay = min(max(queue.delay_steps, 0), self._delay_steps_max)
                if delay != recorded_delay:
                    delays.append((player, delay))

            if seat.commands:
                for _ in range(min(len(seat.commands), self._limits.commands_per_tick_max)):
                    commands.append((player, *seat.commands.popleft()))

            next_due = NEXT_TICK if seat.commands else queue.next_change(codes)
            if next_due is not None:
                due[next_due].add(player)

        links: tuple[tuple[int, bool], ...] = ()
        if self._links:
            links = tuple(sorted(self._links.items()))
            self._links.clear()
        return TickRecord(tick, leaves, joins, tuple(inputs), tuple(commands), tuple(delays), links)
