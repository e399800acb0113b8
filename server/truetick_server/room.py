"""One running game on a server: its authority, its recording, and what the operator is told of it."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from truetick import text
from truetick.netcode.authority import Authority
from truetick.netcode.limits import Limits
from truetick.recording.recorder import Recorder
from truetick.simulation.simulation import Simulation
from truetick.timing.clocks import Clock
from truetick.wire.messages import Close
from truetick_server.disk import RecordingFile, new_header
from truetick_server.stats import TickStats

log = logging.getLogger("truetick")

GROWTH_REPORT_SECONDS = 10
WARNING_EVERY_NS = 5 * 10**9
_SENDS_PER_CLOCK_READ = 4


class Room:
    def __init__(
        self,
        name: str,
        simulation: Simulation,
        clock: Clock,
        *,
        limits: Limits,
        record: Path | None,
        record_snapshots: bool,
        ticks: int | None,
        parent: dict[str, Any] | None,
    ) -> None:
        self.name, self.setup = name, simulation.setup
        self.tick_stats = TickStats()
        self.sent_bytes = 0
        self.ticked_ns = 0
        self._clock, self._ticks = clock, ticks
        self._warned_ns: dict[str, int] = {}
        self._players = simulation.state.players
        recorder = None
        if record is not None:
            header = new_header(simulation.rules, self.setup, name, snapshots=record_snapshots)
            recorder = Recorder(
                replace(header, parent=parent, origin=(parent and "branch") or None), simulation
            )
        self.authority = Authority(simulation, clock.now_ns(), recorder, limits)
        self.file = RecordingFile(record, recorder) if record is not None and recorder else None
        self._opening_bytes = self.file.written_bytes if self.file else 0

    def start_clock(self) -> None:
        """Count time from now, when start-up is over."""
        self.ticked_ns = self._clock.now_ns()
        self.authority.schedule.restart(self.authority.simulation.tick, self.ticked_ns)

    def tick(self, now_ns: int) -> None:
        authority = self.authority
        late_ns, slip, before = now_ns - authority.due_ns, authority.schedule.slip, authority.simulation.tick
        authority.run_tick(now_ns)
        self.ticked_ns = self._clock.now_ns()
        while authority.bookmarks:
            tick, player = authority.bookmarks.popleft()
            log.info("%s bookmarked tick %d", f"player {player}" if player else "a spectator", tick)
        if authority.simulation.tick == before:
            return
        self.tick_stats.add(late_ns, self.ticked_ns - now_ns)
        authority.broadcast.tick_cost_ns += (self.ticked_ns - now_ns - authority.broadcast.tick_cost_ns) // 16
        tick = authority.simulation.tick
        if authority.schedule.slip != slip:
            self._warn(
                "tick %d ran %.0f ms late, too late to catch up; %s of time given up so far",
                tick,
                late_ns / 1e6,
                text.count(authority.schedule.slip, "tick"),
            )
        if self._players is not authority.simulation.state.players:
            self._log_players()
        if self.file:
            self._mind_recording(self.file, now_ns)
        if self._ticks is not None and self.tick_stats.ticks >= self._ticks:
            authority.stop(Close.ENDED, f"the server has run its {text.count(self._ticks, 'tick')}")

    def _log_players(self) -> None:
        before, self._players = self._players, self.authority.simulation.state.players
        for verb, these, others in (("left", before, self._players), ("joined", self._players, before)):
            for player in sorted(these.keys() - others.keys()):
                log.info("player %d (%s) %s", player, these[player].name, verb)

    def _mind_recording(self, file: RecordingFile, now_ns: int) -> None:
        file.after_tick(now_ns)
        if file.failure is not None:
            self._warn("recording has stopped, and the game goes on: %s: %s", file.path, file.failure)
        elif self.authority.recorder and self.authority.recorder.dropping:
            self._warn("the disk cannot keep up, so %s will have a gap", file.path)
        elif self.tick_stats.ticks == self.setup.ticks(GROWTH_REPORT_SECONDS):
            per_hour = (file.written_bytes - self._opening_bytes) * 3600 / GROWTH_REPORT_SECONDS
            log.info("the recording is growing by about %s an hour", text.size(per_hour))

    def _warn(self, message: str, *values: object) -> None:
        if self.ticked_ns >= self._warned_ns.get(message, self.ticked_ns):
            self._warned_ns[message] = self.ticked_ns + WARNING_EVERY_NS
            log.warning(message, *values)

    def send(self, until_ns: int | None = None) -> None:
        """Write from the outbox to the sockets, until it is empty or the time is up."""
        for sent, (peer, shared, own, close) in enumerate(self.authority.outgoing(), start=1):
            self.sent_bytes += len(shared) + len(own)
            peer.handle.send(shared, own)
            if close:
                peer.handle.close(*close)
            if until_ns and sent % _SENDS_PER_CLOCK_READ == 0 and self._clock.now_ns() >= until_ns:
                return

    def close(self) -> None:
        self.authority.stop(Close.SHUTDOWN, "the server is shutting down")
        self.send()
        if self.file:
            self.file.close()
            if self.file.failure is not None:
                log.warning("the recording %s is incomplete: %s", self.file.path, self.file.failure)

    def report(self, last_ticks: int) -> dict[str, Any]:
        authority, broadcast = self.authority, self.authority.broadcast
        simulation = authority.simulation
        return {
            "game": simulation.rules.identity.name,
            "tick": simulation.tick,
            "tick_rate": self.setup.tick_rate,
            "snapshot_rate": self.setup.snapshot_rate,
            "paused": authority.pace.paused,
            "speed": authority.pace.speed,
            "ticks_given_up": authority.schedule.slip,
            "players": len(authority.players),
            "spectators": len(authority.watching) - len(authority.players),
            "entities": sum(map(len, simulation.stores)),
            "snapshots": broadcast.snapshots,
            "syncs_sent": broadcast.syncs,
            "snapshots_skipped": broadcast.skips,
            "sent_bytes": self.sent_bytes,
            "recorded_bytes": self.file.written_bytes if self.file else 0,
            "recording": bool(self.file and self.file.failure is None),
            **self.tick_stats.report(last_ticks),
        }
