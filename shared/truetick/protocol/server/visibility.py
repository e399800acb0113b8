"""For a game that hides entities: which of them, and which events about them, each listener gets."""

from collections.abc import Collection, Iterable

from truetick.codec.collector import Changes
from truetick.codec.interest import InterestSet, WholeSnapshot
from truetick.codec.section import SectionEncoder
from truetick.protocol.server.peer import Peer, Spectators
from truetick.simulation.sight import Seen, Sight
from truetick.simulation.simulation import Simulation

_EVERYTHING: Seen = {}  # It names no table as seen only in part.
_AS_A_SPECTATOR = 0  # The player for whom the game's `visible` is asked.


class Visibility:
    """Asks the game once for each listener and tick. Listeners with one answer share one interest set."""

    whole: WholeSnapshot  # Of the last snapshot.

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._sight: Sight | None = None
        # By the identity of the game's answer. That is kept too, so that its `id` is not used again.
        self._interest_sets: dict[int, tuple[Seen, InterestSet]] = {}

    def look(self, peers: Iterable[Peer]) -> None:
        """Ask the game now what everybody sees, so that a fault in `visible` comes out during the tick."""
        for listener in self._listeners(peers):
            self._seen_by(listener)

    def begin_snapshot(self, encoder: SectionEncoder, tick: int) -> None:
        self.whole = WholeSnapshot(encoder, tick)
        self._interest_sets = {}

    def interest_of(self, listener: int) -> InterestSet:
        seen = self._seen_by(listener)
        if id(seen) not in self._interest_sets:
            self._interest_sets[id(seen)] = (seen, InterestSet(self.whole, seen))
        return self._interest_sets[id(seen)][1]

    def witnesses(self, changes: Changes, peers: Collection[Peer]) -> dict[int, tuple[int, ...]]:
        """For each entity that an event is about, the listeners who get that event.

        Those are its owner, and whoever sees it, or saw it until it was despawned.
        """
        earlier = {peer.listener: peer.interest for peer in peers if peer.in_step}
        current = {listener: self.interest_of(listener) for listener in self._listeners(peers)}
        witnesses = {}
        for entity, (table, owner) in changes.subjects.items():
            is_gone = not self.whole.is_alive(table, entity)
            witnesses[entity] = tuple(
                listener
                for listener, interest in current.items()
                if listener == owner
                or interest.sees(table, entity)
                or (is_gone and _singled_out(earlier.get(listener), table, entity))
            )
        return witnesses

    def _listeners(self, peers: Iterable[Peer]) -> list[int]:
        """Players who are away count too, because they get their events when they are back."""
        spectators = {peer.listener for peer in peers if not peer.player}
        return [*self._simulation.state.players, *spectators]

    def _seen_by(self, listener: int) -> Seen:
        if self._sight is None or self._sight.tick != self._simulation.state.tick:
            if self._sight:
                self._sight.close()
            self._sight = self._simulation.sight()
        if listener > 0:
            return self._sight.of(listener)
        if listener == Spectators.ADMINS:
            return _EVERYTHING
        return self._sight.of(_AS_A_SPECTATOR)


def _singled_out(interest: InterestSet | None, table: int, entity: int) -> bool:
    """Whether the set has only some rows of that table, and the entity among them."""
    return interest is not None and table in interest.seen and interest.sees(table, entity)
