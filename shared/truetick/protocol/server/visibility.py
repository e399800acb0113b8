"""For a game that hides entities: which of them, and which events about them, each listener gets."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from truetick.codec.collector import Changes
from truetick.codec.interest import InterestSet, WholeSnapshot
from truetick.codec.section import BORN_AND_DIED, SectionEncoder
from truetick.protocol.server.fates import FateLog, Fates
from truetick.protocol.server.peer import Peer, Spectators
from truetick.simulation.sight import Seen, Sight
from truetick.simulation.simulation import Simulation

_EVERYTHING: Seen = {}  # It names no table as seen only in part.
_AS_A_SPECTATOR = 0  # The player for whom the game's `visible` is asked.


class Visibility:
    """Asks the game once for each listener and tick. Listeners with one answer share one interest set."""

    whole: WholeSnapshot  # Of the last snapshot.

    def __init__(self, simulation: Simulation, away_ticks_max: int) -> None:
        """A spectator who has gone may come back, and so is still a listener for `away_ticks_max`."""
        self._simulation = simulation
        self._away_ticks_max = away_ticks_max
        self._spectators: dict[int, int] = {}  # For each of `Spectators`, the last tick on which one watched.
        self._fate_logs: defaultdict[int, FateLog] = defaultdict(FateLog)  # By listener.
        # What each listener sees: at the last look, in the last snapshot, and in the one before that.
        self._looked: dict[int, Seen] = {}
        self._looked_tick: int | None = None
        self._seen: dict[int, Seen] = {}
        self._seen_before: dict[int, Seen] = {}
        self._sight: Sight | None = None
        # By the identity of the game's answer. That is kept too, so that its `id` is not used again.
        self._interest_sets: dict[int, tuple[Seen, InterestSet]] = {}

    def look(self, peers: Iterable[Peer]) -> None:
        """Ask the game now what everybody sees, so that a fault in `visible` comes out during the tick."""
        self._looked = {listener: self.seen_by(listener) for listener in self._listeners(peers)}
        self._looked_tick = self._simulation.tick

    def begin_snapshot(self, encoder: SectionEncoder, tick: int, peers: Iterable[Peer]) -> None:
        if self._looked_tick not in (None, tick):  # It is taken out of turn, as for a pause.
            self.look(peers)
        self._seen_before = self._seen
        self._seen = self._looked
        self.whole = WholeSnapshot(encoder, tick)
        self._interest_sets = {}

    def interest_of(self, listener: int) -> InterestSet:
        seen = self.seen_by(listener)
        if id(seen) not in self._interest_sets:
            self._interest_sets[id(seen)] = (seen, InterestSet(self.whole, seen))
        return self._interest_sets[id(seen)][1]

    def witnesses(self, changes: Changes, peers: Collection[Peer]) -> dict[int, tuple[int, ...]]:
        """For each entity that an event is about, the listeners who get that event.

        Those are its owner, and whoever sees it, or saw it until it was despawned.
        """
        earlier = {peer.listener: peer.interest.seen for peer in peers if peer.in_step and peer.interest}
        current = {listener: self.interest_of(listener) for listener in self._listeners(peers)}
        witnesses = {}
        for entity, (table, owner) in changes.subjects.items():
            is_gone = not self.whole.is_alive(table, entity)
            witnesses[entity] = tuple(
                listener
                for listener, interest in current.items()
                if listener == owner
                or interest.sees(table, entity)
                or (is_gone and self.whole.was_singled_out(earlier.get(listener, {}), table, entity))
            )
        return witnesses

    def is_anybody_absent(self, peers: Iterable[Peer]) -> bool:
        """Whether any listener was not sent the snapshot before this one."""
        return bool(self._seen_before.keys() - {peer.listener for peer in peers if peer.in_step})

    def would_have_seen_go(self, table: int, entity: int) -> tuple[int, ...]:
        """The listeners in whose sight it has just despawned, even those that are away or behind."""
        if self.whole.is_alive(table, entity):
            return ()
        return tuple(
            listener
            for listener, seen in self._seen_before.items()
            if self.whole.was_singled_out(seen, table, entity)
        )

    def note_fates_sent(self, peer: Peer, tick: int, fates: Fates) -> None:
        """A delta tells the peer of these, but it may never arrive."""
        # One spectator's report says nothing of what the others have.
        confirmed_tick = peer.seen_tick if peer.player else None
        self._fate_logs[peer.listener].add(tick, fates, confirmed_tick or 0)

    def note_fates_missed(self, tick: int, peers: Iterable[Peer]) -> None:
        """Once the last snapshot is queued, work out the fates for each listener that got no delta."""
        served = {peer.listener for peer in peers if peer.in_step and peer.synced_tick != tick}
        for listener in self._seen.keys() - served:
            seen_before = self._seen_before.get(listener)
            if seen_before is not None:
                born, died = self.whole.fates_in_sight(self._seen[listener], seen_before)
                if born or died:
                    self._fate_logs[listener].add(tick, (born, died), 0)
        for listener in self._fate_logs.keys() - self._seen.keys():
            del self._fate_logs[listener]

    def fates_entry(self, peer: Peer, after_tick: int, tick: int) -> list[tuple[int, Any]]:
        """What to add to the peer's sync or leap, to tell it the fates between those ticks, if any."""
        if not expects_fates(peer) or peer.listener not in self._fate_logs:
            return []
        born, died = self._fate_logs[peer.listener].between(after_tick, tick)
        return [(BORN_AND_DIED, [born, died])] if born or died else []

    def _listeners(self, peers: Iterable[Peer]) -> list[int]:
        """Those who are away count too, because they get their events and fates when they are back."""
        tick = self._simulation.tick
        self._spectators |= {peer.listener: tick for peer in peers if not peer.player}
        spectators = [one for one, last in self._spectators.items() if tick - last <= self._away_ticks_max]
        return [*self._simulation.state.players, *spectators]

    def seen_by(self, listener: int) -> Seen:
        if self._sight is None or self._sight.tick != self._simulation.state.tick:
            if self._sight:
                self._sight.close()
            self._sight = self._simulation.sight()
        if listener > 0:
            return self._sight.of(listener)
        if listener == Spectators.ADMINS:
            return _EVERYTHING
        return self._sight.of(_AS_A_SPECTATOR)


def expects_fates(peer: Peer) -> bool:
    """Only a client that takes leaps does. A spectator's sync can be ahead of the hello that says so."""
    return peer.takes_leaps or peer.admission.seen_tick is not None
