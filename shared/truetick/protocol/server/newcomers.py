"""Keeps each newcomer waiting until their account is this room's, in a game with saved kinds."""

from collections.abc import Callable

from truetick.protocol.messages import Close
from truetick.protocol.server.connections import Connections
from truetick.protocol.server.ledger import Ledger
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.peer import Peer
from truetick.protocol.server.roster import Roster
from truetick.simulation.simulation import Simulation
from truetick.simulation.stored_values import UnfitSave, loads_for

JOINED_ELSEWHERE = "this account has joined again from elsewhere"
_REMINDER_NS = 10**9


class Newcomers:
    """Has the ledger claim an account for each newcomer who is sure of a seat, and says who may now join.

    The free seats are kept for those who came first, so nobody is taken out of one room only to find the next
    one full. A newcomer never starts from defaults because the store is slow: they are refused instead.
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
        """`remind` sends a peer something harmless, so that it does not take a wait for a dead server."""
        self._simulation = simulation
        self._roster = roster
        self._connections = connections
        self._ledger = ledger
        self._seconds_max = limits.load_seconds_max
        self._remind = remind
        self._waiting_since_ns: dict[Peer, int] = {}
        self._reminded_ns = 0

    def mind(self, now_ns: int) -> None:
        """Call it often while anybody waits, or the ledger needs it."""
        ledger = self._ledger
        waiting = self._by_account()
        for account_id in sorted(ledger.wanted):
            self._take_out(account_id)
            if account_id in waiting and ledger.values_for(account_id) is not None:
                self._connections.close(waiting.pop(account_id), Close.REPLACED, JOINED_ELSEWHERE)
        ledger.wanted.clear()
        for account_id in sorted(ledger.unreadable.keys() & waiting.keys()):
            self._refuse_values(waiting.pop(account_id), ledger.unreadable[account_id])
        ledger.unreadable.clear()
        if self._simulation.state.open:  # Otherwise the account would lose one seat, and get no other.
            for account_id in waiting:
                self._take_out(account_id)
        self._mind_the_time(now_ns)
        accounts = [peer.admission.account for peer in self._sure_of_a_seat()]
        ledger.want(account for account in accounts if not account.guest)

    def _by_account(self) -> dict[str, Peer]:
        """Those who wait for an account. Of two with the same one, the earlier is closed."""
        waiting: dict[str, Peer] = {}
        for peer in list(self._connections.joining):
            account = peer.admission.account
            if account.guest:
                continue
            if account.id in waiting:
                self._connections.close(waiting[account.id], Close.REPLACED, JOINED_ELSEWHERE)
            waiting[account.id] = peer
        return waiting

    def _take_out(self, account_id: str) -> None:
        """Have the account's player leave, if it has one. The save of that tick releases it."""
        player = self._ledger.player_of(account_id)
        if player is None:
            return
        if player in self._roster.connected:
            self._connections.close(self._roster.connected[player], Close.REPLACED, JOINED_ELSEWHERE)
        self._roster.take_out(player)

    def _mind_the_time(self, now_ns: int) -> None:
        joining = self._connections.joining
        self._waiting_since_ns = {peer: self._waiting_since_ns.get(peer, now_ns) for peer in joining}
        reminder_is_due = now_ns - self._reminded_ns >= _REMINDER_NS
        if reminder_is_due:
            self._reminded_ns = now_ns
        for peer, since_ns in self._waiting_since_ns.items():
            waited_ns = now_ns - since_ns
            if waited_ns > self._seconds_max * 1e9 and not self._has_values(peer):
                reason = (
                    f"your saved progress could not be loaded in {self._seconds_max:g} s, because the store "
                    "is down, the server is overloaded or another room still has it. "
                    "Nothing is lost: try again"
                )
                self._connections.close(peer, Close.NO_SEAT, reason)
            elif reminder_is_due and waited_ns >= _REMINDER_NS:
                self._remind(peer)

    def _sure_of_a_seat(self) -> list[Peer]:
        return list(self._connections.joining)[: self._roster.free_seats]

    def _has_values(self, peer: Peer) -> bool:
        account = peer.admission.account
        return account.guest or self._ledger.values_for(account.id) is not None

    def ready(self) -> list[Peer]:
        """Those whom the handshake may now seat, or refuse if there is no seat at all."""
        if not self._roster.free_seats:
            return [peer for peer in self._connections.joining if not self._own_seat_is_being_freed(peer)]
        return [peer for peer in self._sure_of_a_seat() if self._has_values(peer) and self._fits(peer)]

    def _own_seat_is_being_freed(self, peer: Peer) -> bool:
        return self._simulation.state.open and self._ledger.player_of(peer.admission.account.id) is not None

    def _fits(self, peer: Peer) -> bool:
        """Whether today's rules can hold the peer's values. If not it is refused, and they stay as stored."""
        simulation = self._simulation
        stored = self._ledger.values_for(peer.admission.account.id)
        try:
            loads_for(simulation.schema, simulation.setup.settings, 0, {} if stored is None else stored)
        except UnfitSave as error:
            self._refuse_values(peer, str(error))
            return False
        return True

    def _refuse_values(self, peer: Peer, cause: str) -> None:
        """The log gets this reason too, and the name is how an operator finds the row. No id is logged."""
        who = peer.admission.account.name or "a player with no name"
        reason = f"{who} cannot join: {cause.removesuffix('.')}. What is saved stays as it is"
        self._connections.close(peer, Close.NO_SEAT, reason)
