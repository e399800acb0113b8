"""One running game on a server: its authority, its recording, and what the operator is told of it."""

import logging
import math
from dataclasses import replace

from truetick import text
from truetick.packing import pack, unpack
from truetick.protocol.messages import Close
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.machine import Authority
from truetick.protocol.server.tokens import Tickets
from truetick.recording.format import Header
from truetick.recording.recorder import Recorder
from truetick.simulation.simulation import Simulation
from truetick.timing.clocks import Clock, utc_now
from truetick_server.observing.metrics import Metrics
from truetick_server.storage.claims import Claim
from truetick_server.storage.disk import Disk

MAIN = "main"
GROWTH_REPORT_SECONDS = 10
WARNING_EVERY_NS = 5 * 10**9


class Room:
    def __init__(
        self,
        header: Header,
        simulation: Simulation,
        clock: Clock,
        *,
        limits: Limits,
        key: bytes,
        disk: Disk | None,
        metrics: Metrics,
        vacant: bool = False,
        reloads: bool = False,
        claim: Claim | None = None,
    ) -> None:
        self.header = header  # Of the latest part.
        self.name, self.setup = header.room, simulation.setup
        self.log = logging.LoggerAdapter(logging.getLogger("truetick"), {"room": self.name})
        self.ticks = self.sent_bytes = 0
        self.ticks_max: int | None = None
        self.ticked_ns = self._used_ns = self._part_ns = clock.now_ns()
        self._clock, self._disk, self._metrics = clock, disk, metrics
        self._warned_ns = metrics.warned_ns  # An overload makes every room late at once.
        self._players = simulation.state.players
        self._failing = False
        self.awaits_mending = False  # Paused by a crash, until the rules are saved.
        self._last_sent = pack(simulation.save()) if reloads else None
        recorder = Recorder(header, simulation, limits.recorder_backlog_bytes_max) if disk else None
        tickets = Tickets(key, self.name, header.nonce, header.nonces)
        self.authority = Authority(
            simulation, self.ticked_ns, recorder, limits, tickets, vacant=vacant, reloads=reloads
        )
        self.authority.broadcast.lap, simulation.caller = metrics.stopwatch.lap, metrics.stopwatch.call_hook
        self.tape = disk.add(recorder, claim) if disk and recorder else None
        self.due_ns = self.authority.due_ns
        self._opening_bytes = self.tape.written_bytes if self.tape else 0
        if recorder:
            recorder.next_header = self._next_header

    def start_clock(self, now_ns: int) -> None:
        """Count time from then."""
        self.ticked_ns = self._used_ns = self._part_ns = now_ns
        self.authority.schedule.restart(self.authority.simulation.tick, now_ns)
        self.due_ns = self.authority.due_ns

    def tick(self, now_ns: int) -> None:
        authority, stopwatch = self.authority, self._metrics.stopwatch
        schedule, state = authority.schedule, authority.simulation.state
        late_ns, slip, before = now_ns - self.due_ns, schedule.slip, state.tick
        stopwatch.start(now_ns)
        authority.run_tick(now_ns)
        self.ticked_ns, self.due_ns = self._clock.now_ns(), authority.due_ns
        while authority.bookmarks:
            tick, player = authority.bookmarks.popleft()
            self.log.info("%s bookmarked tick %d", f"player {player}" if player else "a spectator", tick)
        if state.tick == before:
            return
        self.ticks += 1
        if self._last_sent and authority.broadcast.tick == state.tick:
            self._last_sent = pack(authority.simulation.save())
        cost_ns = self.ticked_ns - now_ns
        self._metrics.ticked(late_ns, cost_ns, is_main=self.name == MAIN)
        authority.broadcast.tick_cost_ns += (cost_ns - authority.broadcast.tick_cost_ns) // 16
        if stopwatch.profiling:
            stopwatch.end_tick()
            for line in stopwatch.report(self.ticked_ns):
                logging.getLogger("truetick").info("%s", line)
        if cost_ns > schedule.tick_ns:
            part, part_ns = stopwatch.largest()
            message = "tick %d took %.1f ms, of the %.1f that it has. The largest part was %s, at %.1f ms"
            self._warn(message, state.tick, cost_ns / 1e6, schedule.tick_ns / 1e6, part, part_ns / 1e6)
        if schedule.slip != slip:
            self._metrics.given_up.inc(schedule.slip - slip)
            self._warn(
                "tick %d ran %.0f ms late, too late to catch up; %s of time given up so far",
                state.tick,
                late_ns / 1e6,
                text.count(schedule.slip, "tick"),
            )
        if self._players is not state.players:
            self._log_players()
        if self._disk:
            self._disk.after_tick(now_ns)
            self._mind_recording()
        if self._players or authority.roster.joining or self.name == MAIN:
            self._used_ns = now_ns
        elif (
            now_ns - self._used_ns > authority.limits.room_empty_seconds_max * 1e9
            and not self._expects_anybody()
        ):
            authority.stop(Close.EMPTY, "the room has closed, because nobody was playing")
        if self.ticks == self.ticks_max:
            authority.stop(Close.ENDED, f"the server has run its {text.count(self.ticks, 'tick')}")

    def _expects_anybody(self) -> bool:
        return len(self.authority.peers) > len(self.authority.watching)

    def _log_players(self) -> None:
        before, now = self._players, self.authority.simulation.state.players
        self._players = now
        for player in sorted(player for player in {*before, *now} if before.get(player) != now.get(player)):
            entry = now.get(player) or before[player]
            change = "is back" if entry.connected else "is not connected"
            verb = "left" if player not in now else "joined" if player not in before else change
            self.log.info("player %d (%s) %s", player, entry.name, verb)

    def _mind_recording(self) -> None:
        tape = self.tape
        assert tape is not None
        if tape.is_lost:
            self.lose()
        elif tape.failure is not None:
            self._failing = True
            self._warn("RECORDING HAS STOPPED, and the game goes on: %s: %s", tape.path, tape.failure)
        elif tape.recorder.dropping:
            self._warn("THE DISK CANNOT KEEP UP, so %s will have a gap", tape.path)
        elif self._failing:
            self._failing = False
            self.log.warning("recording again, to %s", tape.path)
        elif self.name == MAIN and self.ticks == self.setup.tick_rate * GROWTH_REPORT_SECONDS:
            per_hour = (tape.written_bytes - self._opening_bytes) * 3600 / GROWTH_REPORT_SECONDS
            self.log.info("the recording is growing by about %s an hour", text.size(per_hour))

    def _next_header(self) -> Header | None:
        """If it is time for a new part."""
        tape, disk, limits = self.tape, self._disk, self.authority.limits
        assert tape is not None
        assert disk is not None
        old, seconds = self.header, (self.ticked_ns - self._part_ns) / 1e9
        size_bytes = tape.part_bytes if tape.written_tick >= (old.parent or {}).get("tick", 0) else 0
        full = size_bytes >= limits.part_bytes_max or seconds >= limits.part_seconds_max
        if not (full or tape.failure or disk.keep.part_is_full(size_bytes, seconds, len(disk.tapes))):
            return None
        self._part_ns = self.ticked_ns
        self.header = self.next_part(self.authority.simulation)
        return self.header

    def next_part(self, simulation: Simulation) -> Header:
        """The header of a part that goes on from that world of ours."""
        old = self.header
        return replace(
            old,
            started=utc_now(),
            part=old.part + 1,
            parent={"epoch": old.epoch, "tick": simulation.tick, "digest": simulation.digest()},
            retries=0,
            nonces=self.authority.tickets.nonces(simulation.state.players),
        )

    def _warn(self, message: str, *values: object) -> None:
        if self.ticked_ns >= self._warned_ns.get(message, self.ticked_ns):
            self._warned_ns[message] = self.ticked_ns + WARNING_EVERY_NS
            self.log.warning(message, *values)

    def send(self, until_ns: float = math.inf) -> None:
        """Write from the outbox to the sockets, until it is empty or the time is up."""
        size_bytes, began_ns = 0, self._clock.now_ns()
        profiling, made_ns, last_ns = self._metrics.stopwatch.profiling, 0, began_ns
        for peer, shared, own, close in self.authority.outgoing():
            if profiling and peer.view:  # It has only now been encoded.
                made_ns += self._clock.now_ns() - last_ns
            size_bytes += len(shared) + len(own)
            peer.handle.send(shared, own)
            if close:
                peer.handle.close(*close)
            if (last_ns := self._clock.now_ns()) >= until_ns:
                break
        self.sent_bytes += size_bytes
        self._metrics.sent_bytes += size_bytes
        if profiling:
            self._metrics.stopwatch.add("sending", last_ns - began_ns - made_ns)
            self._metrics.stopwatch.add("encoding", made_ns)

    def close(self, code: Close, reason: str) -> None:
        """A room that had not stopped by itself can be resumed."""
        resumable = self.authority.stopped is None
        self.authority.stop(code, reason)
        self.send()
        if self.tape:
            self.tape.resumable, self.tape.closing = resumable, True

    def lose(self) -> None:
        """Another node has taken this room over, so whatever we did since does not count."""
        assert self.tape is not None
        self.tape.is_lost = True
        self.authority.stop(Close.MOVED, "another node has taken the room over")

    def world_last_sent(self) -> Simulation:
        """Only if its rules can be reloaded."""
        assert self._last_sent is not None
        return Simulation.restore(self.authority.simulation.rules, self.setup, unpack(self._last_sent))

    def give_way(self) -> None:
        """Stop, for another room to `succeed` this one."""
        if not self.authority.awaits_successor:
            self.authority.give_way()
        self.send()
        if self.tape:
            self.tape.resumable = self.tape.closing = True

    def succeed(self, old: "Room") -> None:
        self.ticks, self.ticks_max, self.sent_bytes = old.ticks, old.ticks_max, old.sent_bytes
        for peer in self.authority.succeed(old.authority, self.header.epoch):
            peer.handle.move_to(self, peer)
        self.awaits_mending = old.authority.awaits_successor
        if self.awaits_mending:
            self.authority.pace.pause()
        elif old.awaits_mending:
            self.authority.pace.resume()
