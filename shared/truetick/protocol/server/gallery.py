"""The spectators of a room in lockstep. Its ticks are no measure of time, so they go by the wall clock."""

from typing import NamedTuple

from truetick.codec.section import SectionEncoder
from truetick.protocol.messages import Close
from truetick.protocol.server.connections import Connections
from truetick.protocol.server.laggards import Laggards
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.peer import Peer
from truetick.rules.setup import Setup


class _Unreported(NamedTuple):
    """A snapshot that a spectator has been sent, and from when we have been waiting to hear of it."""

    tick: int
    since_ns: int


class Gallery(Laggards):
    """Tells the broadcast who is to get a snapshot. Nobody gets those that come of the ticks themselves."""

    def __init__(
        self, connections: Connections, encoder: SectionEncoder, setup: Setup, limits: Limits
    ) -> None:
        super().__init__(connections.watching, encoder, setup, limits)
        self.unseen_ticks_max = -1  # So that the broadcast asks about every peer.
        self.is_shut = False  # True during a tick.
        self._connections = connections
        self._unreported: dict[Peer, _Unreported] = {}
        self._behind: set[Peer] = set()

    def check(self, now_ns: int) -> None:
        """Find those who are not keeping up, and close those who have stopped reading."""
        earlier = self._unreported
        self._unreported = {}
        self._behind = set()
        for peer in list(self._connections.watching):
            if peer.seen_tick is None or peer.seen_tick >= peer.sent_tick:
                continue
            oldest = earlier.get(peer)
            if oldest is None or peer.seen_tick >= oldest.tick:
                oldest = _Unreported(peer.sent_tick, now_ns)
            self._unreported[peer] = oldest
            seconds = (now_ns - oldest.since_ns) / 1e9
            if seconds > self._limits.idle_seconds_max:
                self._connections.close(peer, Close.IDLE, self._limits.idle_text)
            elif seconds > self._limits.unseen_seconds_max:
                self._behind.add(peer)

    def may_send(self, peer: Peer, tick: int) -> bool:
        return not (self.is_shut or peer.congested or peer in self._behind)

    def is_idle(self, peer: Peer, tick: int) -> bool:
        """Only `check` can tell."""
        return False

    def begin_catching_up(self, peer: Peer) -> None:
        """Nearly every snapshot that a spectator gets is a sync, so nothing is kept for what follows it."""
