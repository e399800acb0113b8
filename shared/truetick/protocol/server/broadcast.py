"""Who gets which snapshot. What clients share is encoded once, and no client is ever waited for."""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import TypeAlias

from truetick.codec.collector import AddressedEvent, Changes
from truetick.codec.delta import Baseline
from truetick.codec.private import PrivateCodec, RowsByOwner
from truetick.codec.section import SectionEncoder
from truetick.codec.snapshot import SentEvent
from truetick.compiled import twinned
from truetick.packing import packer
from truetick.protocol.from_server import SnapshotMessage, Trailer
from truetick.protocol.messages import SNAPSHOT, Close
from truetick.protocol.server.connections import Connections
from truetick.protocol.server.laggards import Laggards
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.peer import Peer
from truetick.protocol.server.visibility import Visibility, expects_fates
from truetick.recording.tick_runner import TakenSnapshot
from truetick.simulation.sight import Seen
from truetick.simulation.simulation import Simulation
from truetick.world.state import subject_of

_SYNC_BYTES_PER_ROW = 6  # A guess, for a sync or a leap that is not yet encoded.

# The bytes that all peers share, or where a game hides entities, what gives each peer the maker of its own.
Delta: TypeAlias = bytes | Callable[[Peer], Callable[[], bytes]]
OwnEvents: TypeAlias = dict[int, list[SentEvent]]  # By listener.


class Broadcast:
    """Queues each snapshot for all of a room's peers.

    A peer that is in step gets a delta. One that falls behind skips snapshots, since a delta is of no use
    without all those before it. When `Laggards` says so it gets a leap or else a sync, with the events that
    it missed, and is in step again.
    """

    __slots__ = (
        "_connections",
        "_despawn_witnesses",
        "_encoder",
        "_forgotten_tick",
        "_laggards",
        "_last",
        "_limits",
        "_pack",
        "_private",
        "_recent_events",
        "_visibility",
        "skips",
        "snapshots",
        "syncs",
        "tick_cost_ns",
    )

    _last: TakenSnapshot

    def __init__(
        self,
        simulation: Simulation,
        connections: Connections,
        encoder: SectionEncoder,
        laggards: Laggards,
        limits: Limits,
    ) -> None:
        self.snapshots = 0
        self.syncs = 0
        self.skips = 0
        self.tick_cost_ns = 0  # For clients to show in their overlay.
        setup = simulation.setup
        self._connections = connections
        self._encoder = encoder
        self._limits = limits
        self._private = PrivateCodec(simulation.schema, setup.settings)
        away_ticks_max = round(limits.reconnect_seconds_max * setup.tick_rate)
        self._visibility = Visibility(simulation, away_ticks_max) if simulation.rules.game._hides() else None
        self._pack = packer()
        self._recent_events: deque[AddressedEvent] = deque()  # For peers that skip.
        # The newest tick that may have had an event which is not among those. A room that was resumed or
        # reloaded has none from before, which matters to whoever lacks the last snapshot from before.
        snapshot_ticks = math.ceil(setup.tick_rate / setup.snapshot_rate)
        self._forgotten_tick = simulation.tick - snapshot_ticks + 1
        # For events about an entity that despawned, by tick and order: who saw that, or would have.
        self._despawn_witnesses: dict[tuple[int, int], tuple[int, ...]] = {}
        self._laggards = laggards

    def look(self) -> None:
        """Ask the game what everybody sees, ahead of `send`."""
        if self._visibility:
            self._visibility.look(self._connections.watching)

    def seen_by(self, player: int) -> Seen:
        """What that player sees now. After `look`, the game is not asked again."""
        return self._visibility.seen_by(player) if self._visibility else {}

    @twinned(SNAPSHOT=SNAPSHOT)
    def send(self, snapshot: TakenSnapshot, slip: int) -> None:
        """Queue a snapshot that has just been taken, and close the peers that have skipped for too long."""
        changes = snapshot.changes
        peers = self._connections.watching
        self.snapshots += 1
        if self._visibility:
            self._visibility.begin_snapshot(self._encoder, changes.tick, peers)
        if changes.subjects:
            self._address_events_about_entities(changes, peers)
        self._last = snapshot
        self._recent_events.extend(changes.events)
        idle = self._deliver(peers, slip)
        if idle:
            self._close_the_idle(idle)
        if self._visibility and self._visibility.whole.has_fates:
            self._visibility.note_fates_missed(changes.tick, peers)
        while len(self._recent_events) > self._limits.event_backlog_max:
            event = self._recent_events.popleft().event
            self._forgotten_tick = event.tick
            self._despawn_witnesses.pop((event.tick, event.order), None)

    def _close_the_idle(self, peers: list[Peer]) -> None:
        for peer in peers:
            self._connections.close(peer, Close.IDLE, self._limits.idle_text)

    def catch_up(self, slip: int) -> None:
        """While the world stands still, offer the last snapshot again to those who lack it."""
        lacking = [peer for peer in self._connections.watching if not peer.in_step]
        if lacking:
            self._deliver(lacking, slip)

    def _address_events_about_entities(self, changes: Changes, peers: Collection[Peer]) -> None:
        """Such an event goes to the entity's witnesses, or to everybody in a game that hides nothing."""
        visibility = self._visibility
        witnesses = visibility.witnesses(changes, peers) if visibility else {}
        is_anybody_absent = visibility is not None and visibility.is_anybody_absent(peers)
        for index, (event, to) in enumerate(changes.events):
            entity = subject_of(to)
            if entity is not None:
                changes.events[index] = AddressedEvent(event, witnesses.get(entity))
                if visibility and is_anybody_absent:
                    table, _ = changes.subjects[entity]
                    listeners = visibility.would_have_seen_go(table, entity)
                    self._despawn_witnesses[event.tick, event.order] = listeners

    def _deliver(self, peers: Iterable[Peer], slip: int) -> list[Peer]:
        """Queue the last snapshot for each peer that can take it. Return those that are idle for too long."""
        changes, section = self._last
        events_for_all, own_events = _sort_events(changes.events)
        around_delta = self._around_section(slip, sync=False, events=events_for_all)
        private_rows = self._private.encode(changes.updates)
        delta: Delta
        if self._visibility:
            delta = partial(self._delta_later, self._visibility, around_delta)
        else:
            delta = self._pack(section).join(around_delta)
        others = self._deliver_to_steady(peers, changes.tick, delta, private_rows, own_events)
        if not others:
            return []
        return self._deliver_to_laggards(others, slip, delta, private_rows, own_events)

    @twinned()
    def _deliver_to_steady(
        self, peers: Iterable[Peer], tick: int, delta: Delta, private_rows: RowsByOwner, own_events: OwnEvents
    ) -> list[Peer]:
        """Queue the delta for those that are keeping up, and return the others."""
        oldest_seen_tick = tick - self._laggards.unseen_ticks_max
        others = []
        for peer in peers:
            is_blocked = peer.congested or peer.queued or peer.flow
            if is_blocked or not peer.in_step or (peer.seen_tick or 0) < oldest_seen_tick:
                others.append(peer)
                continue
            shared = delta if isinstance(delta, bytes) else delta(peer)
            trailer = self._take_trailer(peer, private_rows, own_events.get(peer.listener, ()), False)
            peer.sent_tick = tick
            peer.queued += 1
            self._connections.outbox.append((peer, shared, trailer, None))
        return others

    def _deliver_to_laggards(
        self, peers: list[Peer], slip: int, delta: Delta, private_rows: RowsByOwner, own_events: OwnEvents
    ) -> list[Peer]:
        """Queue a delta, a leap or a sync for each that can take one. Return those that are idle."""
        tick = self._last.changes.tick
        visibility = self._visibility
        shared: bytes | Callable[[], bytes]
        events: Sequence[SentEvent]
        sync = b""  # Encoded when the first peer needs it.
        sync_bytes = 0
        idle = []
        for peer in peers:
            can_take = self._laggards.may_send(peer, tick)
            if can_take and peer.in_step:
                shared = delta if isinstance(delta, bytes) else delta(peer)
                events = own_events.get(peer.listener, ())
                events_lost = False
            elif can_take and sync_bytes < self._limits.sync_bytes_per_snapshot_max:
                old = peer.flow.baselines if peer.flow else None
                self._start_afresh(peer, tick)
                if old is not None:
                    shared = self._leap_later(peer, old, slip)
                    sync_bytes += sum(len(table.rows.ids) for table in old.values()) * _SYNC_BYTES_PER_ROW
                else:
                    self.syncs += 1
                    around_sync = self._around_section(slip, sync=True, events=())
                    if visibility:
                        shared = self._sync_later(visibility, peer, around_sync)
                        sync_bytes += visibility.interest_of(peer.listener).count() * _SYNC_BYTES_PER_ROW
                    else:
                        sync = sync or self._pack(self._encoder.sync()).join(around_sync)
                        shared = sync
                        sync_bytes += len(sync)
                events = self._events_missed_by(peer)
                events_lost = self._forgotten_tick > peer.sent_tick
            else:
                peer.in_step = False
                self.skips += 1
                if not can_take and self._laggards.is_idle(peer, tick):
                    idle.append(peer)
                continue

            trailer = self._take_trailer(peer, private_rows, events, events_lost)
            if peer.flow:
                shared = self._laggards.note_sent(peer, tick, shared, len(trailer))
            peer.sent_tick = tick
            peer.queued += 1
            self._connections.outbox.append((peer, shared, trailer, None))
        return idle

    def _take_trailer(
        self, peer: Peer, private_rows: RowsByOwner, events: Sequence[SentEvent], events_lost: bool
    ) -> bytes:
        """Encode what is for this peer alone, and note that it has been told."""
        rows = self._pack(private_rows.get(peer.listener, ()))
        trailer = Trailer.encode(
            self._pack,
            None if rows == peer.private_rows else rows,
            events,
            events_lost,
            peer.input_tick,
            peer.early_ns // 1000,
            peer.inputs.applied_number if peer.inputs else 0,
        )
        peer.private_rows = rows
        peer.input_tick = 0
        peer.early_ns = 0
        return trailer

    def _around_section(
        self, slip: int, *, sync: bool | None, events: Sequence[SentEvent]
    ) -> tuple[bytes, bytes]:
        changes = self._last.changes
        return SnapshotMessage.encode_around_section(
            self._pack, changes.tick, slip, self.tick_cost_ns // 1000, changes.control_ids, sync, events
        )

    def _start_afresh(self, peer: Peer, tick: int) -> None:
        """Put the peer in step, ahead of a sync or a leap. Neither builds on the last snapshot."""
        self._laggards.begin_catching_up(peer)
        peer.in_step = True
        peer.synced_tick = tick
        peer.private_rows = None

    def _delta_later(
        self, visibility: Visibility, around: tuple[bytes, bytes], peer: Peer
    ) -> Callable[[], bytes]:
        """A section of one peer's own is encoded as it is sent, between ticks, so that it delays none."""
        whole = visibility.whole
        earlier = peer.interest
        interest = visibility.interest_of(peer.listener)
        assert earlier is not None
        peer.interest = interest
        whole.expect(interest, earlier)

        def delta() -> bytes:
            section = whole.section(interest, earlier)
            if whole.fates_sent and (interest, earlier) in whole.fates_sent:
                visibility.note_fates_sent(peer, whole.tick, whole.fates_sent[interest, earlier])
            return self._pack(section).join(around)

        return delta

    def _sync_later(
        self, visibility: Visibility, peer: Peer, around: tuple[bytes, bytes]
    ) -> Callable[[], bytes]:
        whole = visibility.whole
        interest = visibility.interest_of(peer.listener)
        peer.interest = interest
        after_tick = peer.sent_tick

        def sync() -> bytes:
            fates = visibility.fates_entry(peer, after_tick, whole.tick)
            return self._pack(whole.sync_with(interest, fates)).join(around)

        return sync

    def _leap_later(self, peer: Peer, old: Mapping[int, Baseline], slip: int) -> Callable[[], bytes]:
        """Like any section of one peer's own, a leap is encoded as it is sent."""
        around = self._around_section(slip, sync=None, events=())
        visibility = self._visibility
        if visibility is None:
            new = self._laggards.public_baselines(self._last.changes.tick)
            return lambda: self._pack(self._encoder.leap(old, new)).join(around)
        whole = visibility.whole
        interest = visibility.interest_of(peer.listener)
        peer.interest = interest
        after_tick = peer.sent_tick

        def leap() -> bytes:
            fates = visibility.fates_entry(peer, after_tick, whole.tick)
            return self._pack(self._encoder.leap(old, whole.baselines_of(interest), fates)).join(around)

        return leap

    def _events_missed_by(self, peer: Peer) -> list[SentEvent]:
        missed = []
        for event, to in reversed(self._recent_events):
            if event.tick <= peer.sent_tick:
                break
            would_have_seen = peer.listener in self._despawn_witnesses.get((event.tick, event.order), ())
            if to is None or peer.listener in to or (would_have_seen and expects_fates(peer)):
                missed.append(event)
        missed.reverse()
        return missed


def _sort_events(events: Iterable[AddressedEvent]) -> tuple[list[SentEvent], OwnEvents]:
    """Return those for everybody, and those for each listener."""
    for_all = []
    by_listener: OwnEvents = {}
    for event, to in events:
        if to is None:
            for_all.append(event)
        else:
            for listener in to:
                by_listener.setdefault(listener, []).append(event)
    return for_all, by_listener
