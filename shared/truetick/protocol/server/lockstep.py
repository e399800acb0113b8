"""Runs a room that has no clock: a tick comes as soon as its agents have sent their steps.

All else that takes time goes by a steady beat of the wall clock: spectators' snapshots, the limits on
waiting, saving, and an admin's requests.
"""

import math
from dataclasses import replace

from truetick.compiled import twinned
from truetick.protocol.messages import OUTCOME
from truetick.protocol.server.agents import Agents
from truetick.protocol.server.clock import RoomClock
from truetick.protocol.server.connections import Connections
from truetick.protocol.server.gallery import Gallery
from truetick.protocol.server.handshake import Handshake
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.peer import PeerState
from truetick.protocol.server.roster import Roster
from truetick.protocol.server.saving import RoomSaving
from truetick.protocol.server.snapshots import Snapshots
from truetick.protocol.server.ticks import Ticks
from truetick.simulation.outlook import Look

BEATS_PER_SECOND_MIN = 20
_NEVER_SECONDS = 1e12


def roster_limits(limits: Limits) -> Limits:
    """Every command runs on the tick that it came for. `Agents` times how long a seat is held."""
    return replace(
        limits,
        commands_per_tick_max=limits.commands_queued_max,
        reconnect_seconds_max=_NEVER_SECONDS if limits.reconnect_seconds_max else 0,
    )


class Lockstep:
    """What a room's timer does, in place of ticking on a schedule."""

    def __init__(
        self,
        agents: Agents,
        gallery: Gallery,
        *,
        roster: Roster,
        connections: Connections,
        handshake: Handshake,
        saving: RoomSaving | None,
        clock: RoomClock,
        snapshots: Snapshots,
        ticks: Ticks,
        snapshot_rate: int,
    ) -> None:
        self.agents = agents
        self.beat_ns = 0  # When the next beat is due.
        self._gallery = gallery
        self._roster = roster
        self._connections = connections
        self._handshake = handshake
        self._saving = saving
        self._clock = clock
        self._snapshots = snapshots
        self._ticks = ticks
        self._beats_per_snapshot = math.ceil(BEATS_PER_SECOND_MIN / snapshot_rate)
        self._between_beats_ns = 10**9 // (snapshot_rate * self._beats_per_snapshot)
        self._beats = 0

    @property
    def last_beat_ns(self) -> int:
        """When the last beat was due."""
        return self.beat_ns - self._between_beats_ns

    @twinned(CLOSED=PeerState.CLOSED, Look=Look, OUTCOME=OUTCOME)
    def handle_timer(self, now_ns: int) -> bool:
        """Run a tick if the agents are ready for it, and return whether one ran. Raises GameCrash."""
        agents = self.agents
        pace = self._clock.pace
        if now_ns >= self.beat_ns:
            self._beat(now_ns)
        agents.mind_departures(now_ns)
        if self._connections.joining:
            self._handshake.promise_seats(self._saving.ready_newcomers() if self._saving else None)
        if not pace.may_tick:
            agents.stop_waiting()
            is_due = False
        elif agents:
            is_due = agents.are_ready(now_ns)
        else:  # Nobody is left to step, and a player can leave only in a tick.
            is_due = self._roster.has_leavers
        if is_due:
            self._tick(now_ns)
        agents.answer()
        if is_due:  # It comes last, so that the outcome of a game's last tick goes before the goodbye.
            self._ticks.mind_who_is_left(now_ns)
            if not (self._roster.seats or self._connections.joining):
                self._ticks.stop_if_unused()  # At once, or short episodes would use up the limit on rooms.
        return is_due

    def _tick(self, now_ns: int) -> None:
        pace = self._clock.pace
        if pace.paused:
            pace.steps_left -= 1
        self._gallery.is_shut = True
        try:
            self._ticks.advance(now_ns)
        finally:
            self._gallery.is_shut = False
        self.agents.after_tick()

    def _beat(self, now_ns: int) -> None:
        # Beats fall on whole multiples, so that one wake-up serves all of a server's rooms.
        self.beat_ns = now_ns + self._between_beats_ns - now_ns % self._between_beats_ns
        self._beats += 1
        if self._clock.pace.changed:
            self._clock.change_pace(now_ns)
        else:
            self._clock.remind_of_pace(now_ns)
        self._gallery.check(now_ns)
        if self._connections.watching and self._beats % self._beats_per_snapshot == 0:
            self._snapshots.send_the_present()
        if self._saving:
            self._saving.while_no_tick_runs(now_ns, is_paused=True)
        if not self._roster.seats:
            self._ticks.mind_who_is_left(now_ns)
