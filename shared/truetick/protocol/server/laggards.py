"""The peers of a room that are not keeping up: when each gets a `Flow`, and the memory that they share."""

from collections.abc import Callable, Collection, Mapping

from truetick.codec.delta import Baseline
from truetick.codec.section import SectionEncoder
from truetick.protocol.server.flow import Flow, Mode
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.peer import Peer
from truetick.rules.setup import Setup

CATCH_UP_BYTES_MAX = 2**28  # In one room, for all who are behind. Over: the rest get only syncs.
_LATELY_SECONDS = 60
_QUEUED_MAX = 128  # Messages that the shell has not got round to: more than a burst of refusals makes.
# Catching up takes the rows that the peer has, their slopes, and at most as much again in deltas that wait.
_COPIES_OF_THE_WORLD = 3


class Laggards:
    """`Broadcast` turns to this for any peer that is not plainly keeping up, and for no other."""

    def __init__(
        self, peers: Collection[Peer], encoder: SectionEncoder, setup: Setup, limits: Limits
    ) -> None:
        # A client cannot have seen a snapshot that is still to come, so allow for the wait between two.
        self.unseen_ticks_max = setup.ticks(limits.unseen_seconds_max + 1 / setup.snapshot_rate)
        self._idle_ticks_max = setup.ticks(limits.idle_seconds_max)
        self._peers = peers
        self._encoder = encoder
        self._setup = setup
        self._limits = limits
        # These are worked out when a snapshot first needs them.
        self._tick: int | None = None
        self._baselines: Mapping[int, Baseline] = {}
        self._reserved_bytes = 0

    def may_send(self, peer: Peer, tick: int) -> bool:
        """Whether the peer is to get the snapshot of that tick."""
        congested = peer.congested or peer.queued > _QUEUED_MAX
        if peer.synced_tick is None:
            return not congested
        flow = peer.flow
        if flow and peer.in_step and not congested and flow.is_over(tick):
            if flow.was_behind_lately:
                peer.caught_up_tick = tick
            peer.flow = None
            flow = None
        if flow:
            return flow.may_send(tick, peer.sent_tick, peer.seen_tick, congested=congested)
        # The kernel's buffer can hide many seconds, so go by what the client says that it has, if it does.
        is_behind = (
            peer.seen_tick is not None
            and tick - max(peer.seen_tick, peer.synced_tick) > self.unseen_ticks_max
        )
        if not congested and not is_behind:
            return True
        peer.flow = Flow(
            Mode.WAITING, peer.seen_tick, self._setup, self._limits, takes_leaps=peer.takes_leaps
        )
        if peer.caught_up_tick is not None:
            peer.flow.was_behind_lately = tick - peer.caught_up_tick < self._setup.ticks(_LATELY_SECONDS)
        # A leap starts from the last snapshot that the peer got, and only this one's rows are still at hand.
        return peer.takes_leaps

    def is_idle(self, peer: Peer, tick: int) -> bool:
        alive_tick = peer.flow.alive_tick if peer.flow else 0
        return tick - max(peer.sent_tick, alive_tick) > self._idle_ticks_max

    def begin_catching_up(self, peer: Peer) -> None:
        """A sync is on its way. A peer that takes no leaps needs every delta after it, or else another."""
        if peer.flow is None and not peer.takes_leaps:
            peer.flow = Flow(
                Mode.CATCHING_UP, peer.seen_tick, self._setup, self._limits, takes_leaps=peer.takes_leaps
            )

    def public_baselines(self, tick: int) -> Mapping[int, Baseline]:
        """Those of the snapshot of that tick, which must be the last."""
        if tick != self._tick:
            self._tick = tick
            self._baselines = self._encoder.baselines()
            self._reserved_bytes = sum(peer.flow.reserved_bytes for peer in self._peers if peer.flow)
        return self._baselines

    def note_sent(
        self, peer: Peer, tick: int, shared: bytes | Callable[[], bytes], own_bytes: int
    ) -> Callable[[], bytes]:
        """A peer with a flow is sent that snapshot. Return what to queue in its place, which measures it."""
        flow = peer.flow
        assert flow is not None
        self._reserve(peer, flow, tick)
        sent = flow.note_sent(tick, is_delta=peer.synced_tick != tick)

        def measured() -> bytes:
            data = shared if isinstance(shared, bytes) else shared()
            flow.note_size(sent, len(data) + own_bytes)
            return data

        return measured

    def _reserve(self, peer: Peer, flow: Flow, tick: int) -> None:
        """Keep what the peer will have, for a leap to start from, if the room has the memory."""
        public = self.public_baselines(tick)
        in_sight = peer.interest.seen if peer.interest else {}
        world_bytes = 0
        for index, layout in self._encoder.layouts.items():
            world_bytes += len(in_sight.get(index, public[index].rows.ids)) * layout.row_bytes
        wanted_bytes = world_bytes * _COPIES_OF_THE_WORLD

        self._reserved_bytes -= flow.reserved_bytes
        flow.reserved_bytes = 0
        flow.baselines = None
        if self._reserved_bytes + wanted_bytes <= CATCH_UP_BYTES_MAX:
            self._reserved_bytes += wanted_bytes
            flow.reserved_bytes = wanted_bytes
            if peer.takes_leaps:
                flow.baselines = peer.interest.baselines if peer.interest else public
