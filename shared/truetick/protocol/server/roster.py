"""Who sits where in a room, and the tick record that their comings, goings and inputs make.

A player is connected, away (dropped, with the seat held for their token), vacant (from a branch, for anybody
to take), or leaving (gone as soon as the commands that they sent have run).
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import islice

from truetick.protocol.server.limits import Limits
from truetick.protocol.server.peer import Peer
from truetick.protocol.server.seat import Seat
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation
from truetick.world.rewind import delay_steps_max

KICKS_REMEMBERED_MAX = 256  # To tell a player who was away.
EXPECTED_SECONDS = 2
_DELAY_SLACK_STEPS = 24  # Where nothing rewinds, a view's delay is recorded only this finely, for the viewer.


class Roster:
    def __init__(
        self,
        simulation: Simulation,
        limits: Limits,
        admit: Callable[[Peer], None],
        turn_away: Callable[[Peer, str], None],
        *,
        vacant: bool,
    ) -> None:
        """Players who came with the world are away, or else `vacant`."""
        self.players: dict[int, Peer] = {}
        self.joining: dict[Peer, None] = {}
        self.away: dict[int, int] = {}  # Until this tick.
        # By tick, the players whose seats it must look at. 0 is the next, whichever that is.
        self.due: defaultdict[int, set[int]] = defaultdict(set)
        self._simulation, self._limits, self._admit, self._turn_away = simulation, limits, admit, turn_away
        self.seats: dict[int, Seat] = {}
        self._leaving: set[int] = set()
        self._vacant: dict[int, None] = {}
        self._kicked: dict[int, str] = {}
        self._links: dict[int, bool] = {}
        self._expected: list[int] = []
        self._expected_tick = 0
        setup = simulation.setup
        self._grace_ticks = round(limits.reconnect_seconds_max * setup.tick_rate)
        self._silence_ticks, self._lapse_every = (
            setup.ticks(limits.input_silence_seconds_max),
            setup.ticks(0.05),
        )
        self._delay_steps_max = delay_steps_max(setup.tick_rate)
        for player, codes in simulation.inputs._codes.items():
            seat = self.seats[player] = Seat(simulation.schema.input, limits)
            seat.applied, seat.command_number = codes, simulation.command_numbers.get(player, 0)
            seat.inputs.hold(codes)
            self._unplug(player)
            if vacant:
                self._vacant[player] = None
            else:
                self.away[player] = simulation.tick + self._grace_ticks

    def succeed(self, old: "Roster") -> None:
        """Go on from the roster of the same world, which may have been a few ticks further on."""
        self.away = {player: old.away.get(player, until) for player, until in self.away.items()}
        gone = {*old._leaving, *self.seats.keys() - old.seats.keys()}
        self._leaving, self._kicked = gone & self.seats.keys(), old._kicked
        self._vacant = old._vacant
        for player in [*self._leaving, *self._vacant]:
            self.away.pop(player, None)
        self.expect(old.players)

    def expect(self, players: Iterable[int]) -> None:
        """We sent them away ourselves, so the game is not told unless they are slow to return."""
        self._expected = [player for player in players if self._links.pop(player, None) is not None]
        self._expected_tick = self._simulation.tick + self._simulation.setup.ticks(EXPECTED_SECONDS)

    @property
    def free_seats(self) -> int:
        """For newcomers, before counting those who are waiting for one."""
        is_open = self._simulation.state.open
        return len(self._vacant) + is_open * max(0, self._simulation.rules.game.max_players - len(self.seats))

    def part(self, peer: Peer, *, for_good: bool) -> None:
        self.joining.pop(peer, None)
        if (player := peer.player) is not None and self.players.get(player) is peer:
            del self.players[player]
            if for_good or not self._grace_ticks:
                self._leaving.add(player)
            else:
                self._unplug(player)
                self.away[player] = self._simulation.tick + self._grace_ticks

    def _unplug(self, player: int) -> None:
        self.seats[player].inputs.reset()
        self.due[0].add(player)
        self._links[player] = False

    def why_kicked(self, player: int) -> str | None:
        return self._simulation.state.kicked.get(player, self._kicked.get(player))

    def bring_back(self, peer: Peer, player: int) -> bool:
        """Return whether the seat was still held."""
        if self.away.pop(player, None) is None:
            return False
        peer.returning = self._links[player] = True
        self._seat(peer, player)
        return True

    def fill_vacancies(self) -> None:
        """A newcomer takes over the player of the same name, or else the first that nobody has."""
        players = self._simulation.state.players
        for player in self._simulation.state.kicked:
            self._vacant.pop(player, None)
        for peer in list(islice(self.joining, len(self._vacant))):
            player = min(self._vacant, key=lambda player: players[player].name != peer.name)
            del self._vacant[player]
            self._links[player] = True
            self._seat(peer, player)

    def _seat(self, peer: Peer, player: int) -> None:
        self.joining.pop(peer, None)
        peer.player, peer.seat, peer.seen_tick = player, self.seats[player], 0
        self.players[player] = peer
        self._admit(peer)

    def _seat_newcomers(self) -> tuple[tuple[int, str], ...]:
        simulation, joins = self._simulation, list[tuple[int, str]]()
        self.fill_vacancies()
        for peer in list(islice(self.joining, self._limits.joins_per_tick_max)):
            if not simulation.state.open:
                self._turn_away(peer, "the game is closed to newcomers; you can still --spectate")
            elif not self.free_seats:
                held = f", with {len(self.away)} held for a while after a dropped connection" * bool(
                    self.away
                )
                self._turn_away(
                    peer, f"the game is full, at {len(self.seats)}{held}; you can still --spectate"
                )
            else:
                player = simulation.next_player + len(joins)
                joins.append((player, peer.login or peer.name or f"player {player}"))
                self.seats[player] = Seat(simulation.schema.input, self._limits)
                self._seat(peer, player)
        return tuple(joins)

    def _leavers(self) -> tuple[int, ...]:
        kicked = self._simulation.state.kicked
        self._leaving.update(kicked)
        if kicked:
            self._kicked = dict([*self._kicked.items(), *kicked.items()][-KICKS_REMEMBERED_MAX:])
        leaves = tuple(sorted(p for p in self._leaving if p in kicked or not self.seats[p].commands))
        for player in leaves:
            self._leaving.remove(player)
            for group in (self.seats, self.away, self._vacant, self._links):
                group.pop(player, None)
        return leaves

    def _mind_silence(self, tick: int) -> None:
        while self._expected and tick > self._expected_tick:
            if (player := self._expected.pop()) in self.away:
                self._links[player] = False
        for player, seat in self.seats.items():
            if 0 <= tick - seat.inputs.heard_tick - self._silence_ticks < self._lapse_every:
                seat.inputs.lapse()
                self.due[0].add(player)
        for player in [player for player, until in self.away.items() if tick > until]:
            del self.away[player]
            self._leaving.add(player)

    def seal(self, tick: int) -> TickRecord:
        """What was queued, in order of player and not of arrival."""
        simulation = self._simulation
        if tick % self._lapse_every == 0:
            self._mind_silence(tick)
        leaves = self._leavers() if self._leaving or simulation.state.kicked else ()
        joins = self._seat_newcomers() if self.joining else ()
        inputs, commands, delays = [], [], []
        known_delays, slack = simulation.rewind.delays, 0 if simulation.rewind.kinds else _DELAY_SLACK_STEPS
        for player in sorted(self.due.pop(tick, set()).union(self.due.pop(0, ()))):
            if (seat := self.seats.get(player)) is None:
                continue
            if (codes := seat.inputs.take(tick)) != seat.applied:
                seat.applied = codes
                inputs.append((player, codes))
            steps, known = seat.inputs.delay_steps, known_delays.get(player, 0)
            if not -slack <= steps - known <= slack:
                steps = 0 if steps < 0 else steps if steps < self._delay_steps_max else self._delay_steps_max
                if steps != known:
                    delays.append((player, steps))
            if seat.commands:
                for _ in range(min(len(seat.commands), self._limits.commands_per_tick_max)):
                    commands.append((player, *seat.commands.popleft()))
            if (later := 0 if seat.commands else seat.inputs.next_change(codes)) is not None:
                self.due[later].add(player)
        links, self._links = tuple(sorted(self._links.items())) if self._links else (), {}
        return TickRecord(tick, leaves, joins, tuple(inputs), tuple(commands), tuple(delays), links)
