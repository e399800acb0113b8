"""Who gets which snapshot. The shared part is encoded once, and no client is ever waited for.

A client that falls behind skips snapshots. When it has read all that it was sent, it gets a sync, and the
events that it missed.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterable

from truetick.codec.collector import Addressed, ChangeCollector, Changes
from truetick.codec.interest import InterestSet, WholeSnapshot
from truetick.codec.private import PrivateCodec
from truetick.codec.section import SectionEncoder, public_layouts
from truetick.codec.snapshot import SentEvent
from truetick.packing import packer
from truetick.protocol.messages import snapshot_around
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.peer import Outgoing, Peer
from truetick.recording.recorder import Recorder
from truetick.simulation.sight import Seen, Sight
from truetick.simulation.simulation import Simulation
from truetick.world.state import about

_QUEUED_MAX = 128  # Messages that the shell has not got round to: more than a burst of refusals makes.
_SYNC_BYTES_PER_ROW = 6  # A guess, for a view that is not yet encoded.
_EVERYTHING: Seen = {}
_SPECTATOR, _ADMIN = -1, -2
_TRAILER_START, _UNCHANGED = b"\x96", b"\xc0"  # msgpack's array of six, and its nil.


class Broadcast:
    def __init__(self, simulation: Simulation, limits: Limits, recorder: Recorder | None) -> None:
        self.collector = ChangeCollector(simulation)
        self.tick = simulation.tick  # Of the last snapshot.
        self.snapshots = self.syncs = self.skips = 0
        self.tick_cost_ns = 0  # The shell, which has a clock, keeps this up to date for clients to show.
        setup = simulation.setup
        self._limits, self._recorder = limits, recorder
        self._private = PrivateCodec(simulation.schema, setup.settings)
        self._simulation, self._hides = simulation, simulation.rules.game._hides()
        self._public = SectionEncoder(public_layouts(simulation.schema, setup.settings), views=self._hides)
        self.lap: Callable[[str], None] = lambda part: None  # Told as each part of the work ends.
        self._pack = packer()
        self._sight: Sight | None = None
        self._backlog: deque[Addressed] = deque()
        self._forgotten_tick = -1  # The newest tick with an event that has left the backlog.
        # A client cannot have seen a snapshot that is still to come, so allow for the wait between two.
        self._unseen_ticks = setup.ticks(limits.unseen_seconds_max + 1 / setup.snapshot_rate)
        self._skipping_ticks = setup.ticks(limits.idle_seconds_max)

    def look(self, peers: Iterable[Peer]) -> None:
        """Ask the game what each of them sees, ahead of `send`."""
        for listener in self._listeners(peers) if self._hides else ():
            self._seen_by(listener)

    def _listeners(self, peers: Iterable[Peer]) -> list[int]:
        """With the players who have dropped, who get their events when they are back."""
        return [*self._simulation.state.players, *{_listener(peer) for peer in peers if not peer.player}]

    def send(self, peers: Collection[Peer], slip: int, outbox: deque[Outgoing]) -> list[Peer]:
        """Queue a snapshot of the world as it stands. Return the peers that have skipped for too long."""
        collected = self.collector.collect()
        self.tick = tick = collected.tick
        section = self._public.encode(tick, collected.updates)
        self.snapshots += 1
        self.lap("encoding")
        if self._recorder:
            self._recorder.snapshot(collected, self._public, section)
            self.lap("recording")
        if self._hides:
            self._whole = WholeSnapshot(self._public, tick)
            self._views: dict[int, tuple[Seen, InterestSet]] = {}  # By the identity of what is seen.
        if collected.subjects:
            collected.events[:] = self._addressed(collected, peers)
        self._last = (collected, section)
        self._backlog.extend(collected.events)
        too_slow = self._deliver(peers, slip, outbox)
        self.lap("encoding")
        return too_slow

    def _seen_by(self, listener: int) -> Seen:
        if listener == _ADMIN:
            return _EVERYTHING
        if self._sight is None or self._sight.tick != self._simulation.state.tick:
            if self._sight:
                self._sight.close()
            self._sight = self._simulation.sight()
        return self._sight.of(max(listener, 0))

    def _view(self, listener: int) -> InterestSet:
        if id(seen := self._seen_by(listener)) not in self._views:
            self._views[id(seen)] = (seen, InterestSet(self._whole, seen))
        return self._views[id(seen)][1]

    def _addressed(self, collected: Changes, peers: Collection[Peer]) -> list[Addressed]:
        """An event about an entity goes to those who see it, or saw it until it was despawned."""
        knowing: dict[int | None, tuple[int, ...] | None] = dict.fromkeys(collected.subjects)
        if self._hides:
            earlier = {_listener(peer): peer.view for peer in peers if peer.in_step}
            views = [(one, self._view(one), earlier.get(one)) for one in self._listeners(peers)]
            for entity, (table, owner) in collected.subjects.items():
                alive = self._whole.has(table, entity)
                knowing[entity] = tuple(
                    listener
                    for listener, now, before in views
                    if listener == owner
                    or now.has(table, entity)
                    or (not alive and before and table in before.seen and before.has(table, entity))
                )
        return [Addressed(event, knowing.get(about(to), to)) for event, to in collected.events]

    def catch_up(self, peers: Iterable[Peer], slip: int, outbox: deque[Outgoing]) -> None:
        """While the world stands still, offer the last snapshot again to those who lack it."""
        if lacking := [peer for peer in peers if not peer.in_step]:
            self._deliver(lacking, slip, outbox)

    def _deliver(self, peers: Iterable[Peer], slip: int, outbox: deque[Outgoing]) -> list[Peer]:
        tick, (collected, section), pack = self.tick, self._last, self._pack
        for_all: list[SentEvent] = []
        addressed: dict[int, list[SentEvent]] = {}
        for event, to in collected.events:
            if to is None:
                for_all.append(event)
            for player in to or ():
                addressed.setdefault(player, []).append(event)
        opening = (tick, slip, self.tick_cost_ns // 1000, collected.control_ids)
        around = snapshot_around(pack, opening, False, for_all)
        head = b"" if self._hides else pack(section).join(around)
        private = self._private.encode(collected.updates)
        sync_head, sync_bytes, too_slow, recent = b"", 0, [], tick - self._unseen_ticks
        shared: bytes | Callable[[], bytes]
        for peer in peers:
            is_keeping_up = (
                peer.in_step and (peer.seen_tick or 0) >= recent and not (peer.congested or peer.queued)
            )
            can_take = is_keeping_up or self._can_take(peer, tick)
            if can_take and peer.in_step:
                shared = self._later(peer, around) if self._hides else head
                events, lost = addressed.get(_listener(peer), ()) if addressed else (), False
            elif can_take and sync_bytes < self._limits.sync_bytes_per_snapshot_max:
                peer.in_step, peer.synced_tick, peer.private_rows, peer.view = True, tick, None, None
                if self._hides:
                    shared = self._later(peer, snapshot_around(pack, opening, True, ()))
                    sync_bytes += self._view(_listener(peer)).count() * _SYNC_BYTES_PER_ROW
                else:
                    shared = sync_head = sync_head or pack(self._public.sync()).join(
                        snapshot_around(pack, opening, True, ())
                    )
                    sync_bytes += len(shared)
                events, lost = self._missed(peer), self._forgotten_tick > peer.sent_tick
                self.syncs += 1
            else:
                peer.in_step = False
                self.skips += 1
                if tick - peer.sent_tick > self._skipping_ticks and not can_take:
                    too_slow.append(peer)
                continue
            rows = pack(private.get(peer.player or 0, ()))
            applied = peer.seat.inputs.applied_number if peer.seat else 0
            rest = pack((events, lost, peer.input_tick, peer.early_ns // 1000, applied))
            trailer = _TRAILER_START + (_UNCHANGED if rows == peer.private_rows else rows) + rest[1:]
            peer.private_rows, peer.sent_tick, peer.input_tick, peer.early_ns = rows, tick, 0, 0
            peer.queued += 1
            outbox.append((peer, shared, trailer, None))
        while len(self._backlog) > self._limits.event_backlog_max:
            self._forgotten_tick = self._backlog.popleft().event.tick
        return too_slow

    def _later(self, peer: Peer, around: tuple[bytes, bytes]) -> Callable[[], bytes]:
        """A view is encoded when it is sent, between ticks."""
        whole, earlier, view = self._whole, peer.view, self._view(_listener(peer))
        peer.view = view
        whole.expect(view, earlier)
        return lambda: self._pack(whole.section(view, earlier)).join(around)

    def _can_take(self, peer: Peer, tick: int) -> bool:
        if peer.congested or peer.queued > _QUEUED_MAX:
            return False
        if peer.seen_tick is None or peer.synced_tick is None:
            return True
        if not peer.in_step:
            return peer.seen_tick >= peer.sent_tick
        # The kernel's buffer can hide many seconds, so go by what the client says that it has.
        return tick - max(peer.seen_tick, peer.synced_tick) <= self._unseen_ticks

    def _missed(self, peer: Peer) -> list[SentEvent]:
        missed = []
        for event, to in reversed(self._backlog):
            if event.tick <= peer.sent_tick:
                break
            if to is None or _listener(peer) in to:
                missed.append(event)
        return missed[::-1]


def _listener(peer: Peer) -> int:
    """A player, or for each sort of spectator a number that `world.emit` cannot name."""
    return peer.player or (_ADMIN if peer.sees_all else _SPECTATOR)
