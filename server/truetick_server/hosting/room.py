"""One room on a real server: drives its machine, and tells the operator what comes of it."""

import asyncio
import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from truetick import text
from truetick.compiled import twinned
from truetick.errors import GameCrash
from truetick.protocol.messages import Close
from truetick.protocol.server import events
from truetick.protocol.server.accounts import Account
from truetick.protocol.server.admission import Inherited
from truetick.protocol.server.events import Crashed, Ended, RoomEvent
from truetick.protocol.server.holdings import History
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.machine import RoomMachine
from truetick.protocol.server.owners import Owners
from truetick.protocol.server.requests import Pause, Resume, Stop, StopForReload
from truetick.protocol.server.tokens import Tokens
from truetick.protocol.server.uploads import Quota
from truetick.recording.format import Header
from truetick.simulation.simulation import Simulation
from truetick.timing.clocks import Clock
from truetick.world.message import Command
from truetick_server.hosting.answers import Answers
from truetick_server.hosting.recording import GROWTH_REPORT_SECONDS, RoomRecording, header_after
from truetick_server.hosting.saving import Saving
from truetick_server.hosting.store_link import StoreLink
from truetick_server.observing.agent_news import log_agent_news
from truetick_server.observing.metrics import TICKS_COUNTED_AT_ONCE, Metrics
from truetick_server.observing.profile import Stopwatch
from truetick_server.observing.repeats import WarningLimit
from truetick_server.observing.reports import RecordingReport, RoomReport
from truetick_server.recipe import MAIN
from truetick_server.storage.claims import Claim
from truetick_server.storage.disk import ASKED_EVERY_NS, Disk
from truetick_server.storage.hook_marks import HookMarker
from truetick_server.storage.running import RunningNote, label_for
from truetick_server.storage.standing import Standing

log = logging.getLogger("truetick")

_PLAYER_NEWS = {
    events.Joined: "joined",
    events.Left: "left",
    events.WentAway: "is not connected",
    events.CameBack: "is back",
}


@dataclass(frozen=True, kw_only=True)
class Facilities:
    """What all of a server's rooms share."""

    clock: Clock
    limits: Limits
    key: bytes  # For signing tokens.
    has_logins: bool  # Whether there is a login function.
    disk: Disk | None
    frames_quota: Quota  # For the frames that come with bookmarks.
    saving: Saving | None  # None if the server has no store.
    running: RunningNote
    reloads: bool
    keeps_main: bool  # Whether `main` runs from the start, and stays open while it is empty.
    lockstep: int | None  # How many agents each room waits for, if it has no clock.
    metrics: Metrics
    stopwatch: Stopwatch
    warnings: WarningLimit


class HostedRoom:
    """Gives a room's machine its clock, sockets, disk and log. The ticker calls `tick` and `send`.

    Connections talk to `machine` directly, and each is a peer that has a `transport` and `close`. When the
    rules are reloaded this object stays, with a new machine and a new part of the recording.
    """

    __slots__ = (
        "__weakref__",
        "_answers",
        "_facilities",
        "_first_header",
        "_footprint",
        "_is_main",
        "_label",
        "_metrics",
        "_now_ns",
        "_owners",
        "_probation",
        "_sent_bytes",
        "_slot",
        "_stopwatch",
        "_tokens",
        "awaits_mending",
        "epoch",
        "log",
        "machine",
        "name",
        "own_settings",
        "receive",
        "recording",
        "run",
        "simulation",
        "spent_ns",
        "store_link",
        "tick_rate",
        "ticked_ns",
        "ticks",
        "ticks_max",
    )

    def __init__(
        self,
        header: Header,
        simulation: Simulation,
        facilities: Facilities,
        inherited: Inherited = Inherited.AWAY,
        claim: Claim | None = None,
        owners: Mapping[int, bytes] | None = None,
        probation: Standing | None = None,
        store_link: StoreLink | None = None,
    ) -> None:
        """`owners` has the recorded marks of the seats in the world. `probation` is for changed rules.

        A room that resumes brings its `store_link`, if the server has a store.
        """
        self.name = header.room
        self.own_settings = header.own_settings  # The names of those that its opener chose.
        self.run = header.run
        self.log = logging.LoggerAdapter(log, {"room": self.name})
        self.ticks = 0  # That this process has run.
        self.spent_ns = 0  # On those.
        self.ticks_max: int | None = None
        self.ticked_ns = facilities.clock.now_ns()  # When its timer was last handled, even while paused.
        self.awaits_mending = False  # Paused by a crash, until the rules are saved again.
        self._facilities = facilities
        self._now_ns = facilities.clock.now_ns
        self._metrics = facilities.metrics
        self._stopwatch = facilities.stopwatch
        self._is_main = self.name == MAIN
        self._sent_bytes = 0
        self._footprint: object = None  # The compiled twin of `tick` notes here what memory it uses.
        self._answers = Answers()
        self._slot = facilities.running.slot()
        self._probation = probation
        self._owners = Owners(facilities.key, header.run, owners, has_logins=facilities.has_logins)
        self.store_link = store_link
        if facilities.saving:
            self.store_link = store_link or facilities.saving.for_new_room(header)
            self.store_link.on_cut_off = self._on_cut_off
        self._start_machine(header, simulation, inherited, claim)

    def _start_machine(
        self, header: Header, simulation: Simulation, inherited: Inherited, claim: Claim | None
    ) -> None:
        facilities = self._facilities
        self.simulation = simulation  # To go on from under other rules. Only the machine changes it.
        self.tick_rate = simulation.setup.tick_rate
        self.epoch = header.epoch
        self._first_header = header
        self._label = label_for(self.name, header.run, header.epoch, simulation.tick)
        simulation.caller = HookMarker(self._slot, self._now_ns, self._stopwatch.add_lap).call_hook
        self._tokens = Tokens(facilities.key, self.name, header.nonce, header.nonces)
        self.recording: RoomRecording | None = None
        if facilities.disk:
            self.recording = RoomRecording(
                header, simulation, self._tokens, facilities.disk, facilities.limits, facilities.clock
            )
        if self.store_link:
            self.store_link.serve(History(header.epoch, header.nonce), simulation.schema)
        self.machine = RoomMachine(
            simulation,
            self._now_ns(),
            recorder=self.recording.recorder if self.recording else None,
            limits=facilities.limits,
            tokens=self._tokens,
            owners=self._owners,
            lap=self._stopwatch.lap,
            inherited=inherited,
            reloads=facilities.reloads,
            closes_when_empty=not (self._is_main and facilities.keeps_main),
            probation_end_tick=self._probation.probation_end_tick if self._probation else 0,
            ledger=self.store_link.ledger if self.store_link else None,
            frames_quota=facilities.frames_quota,
            lockstep=facilities.lockstep,
        )
        self.receive = self.machine.receive  # This makes it the `Receiver` of its connections' messages.
        if self.recording:
            self.recording.begin(claim)

    def start_clock(self, now_ns: int) -> None:
        """Count time from then."""
        self.ticked_ns = now_ns
        self.machine.start_clock(now_ns)

    # Ticks

    @twinned(ASKED_EVERY_NS=ASKED_EVERY_NS, TICKS_COUNTED_AT_ONCE=TICKS_COUNTED_AT_ONCE)
    def tick(self, now_ns: int) -> Crashed | Ended | None:
        """Handle the machine's timer. If the room has stopped, return the event that says how."""
        machine = self.machine
        late_ns = now_ns - machine.timer_ns
        self._stopwatch.start(now_ns)
        self._slot.enter(self._label, self.simulation.state.tick + 1)
        has_ticked = machine.handle_timer(now_ns)
        self._slot.leave()
        self.ticked_ns = self._now_ns()
        if has_ticked:
            self.ticks += 1
            cost_ns = self.ticked_ns - now_ns
            self.spent_ns += cost_ns
            machine.report_cost(cost_ns)
            self._metrics.ticked(late_ns, cost_ns, self._is_main)
            self._after_tick()
        return self._take_events() if self.machine.untaken else None

    def _after_tick(self) -> None:
        if self._stopwatch.profiling:
            self._log_profile()
        recording = self.recording
        if recording and (self._is_main or recording.needs_minding(self.ticked_ns)):
            self._mind_recording(recording)
        if self.ticks == self.ticks_max:
            self._stop(Stop(Close.ENDED, f"the server has run its {text.count(self.ticks, 'tick')}"))

    def _take_events(self) -> Crashed | Ended | None:
        ending = None
        for event in self.machine.events():
            if isinstance(event, Crashed | Ended):
                ending = event
                self._answers.fail_all(str(event.crash) if isinstance(event, Crashed) else event.reason)
            elif isinstance(event, events.CommandRan):
                self._metrics.server_commands.labels("ran" if event.refusal is None else "refused").inc()
                self._answers.give(event)
            else:
                self._log_event(event)
        return ending

    def _log_profile(self) -> None:
        self._stopwatch.end_tick()
        for line in self._stopwatch.report(self.ticked_ns):
            log.info("%s", line)

    def _mind_recording(self, recording: RoomRecording) -> None:
        if recording.files.is_lost:
            self.lose()
            return
        recording.after_tick(self.ticked_ns, self.log, self._warn)
        is_time = self._is_main and self.ticks == self.tick_rate * GROWTH_REPORT_SECONDS
        if is_time and not self._facilities.lockstep:  # There, ticks say nothing of how long an hour is.
            recording.log_growth(self.log)

    def _log_event(self, event: RoomEvent) -> None:
        match event:
            case events.PlayerEvent(player, name):
                self.log.info("player %d (%s) %s", player, name, _PLAYER_NEWS[type(event)])
            case events.AgentEvent():
                log_agent_news(self.log, event, self._facilities.limits)
            case events.Bookmarked(tick, player):
                who = "a spectator" if player is None else f"player {player}"
                self.log.info("%s bookmarked tick %d", who, tick)
            case events.FramesRefused(player):
                message = (
                    "the frames of player %d's bookmark are not kept: too many have come in the last hour"
                )
                self._warn(message, player)
            case events.Overran(tick, cost_ns, allowed_ns):
                stage, stage_ns = self._stopwatch.largest()
                message = "tick %d took %.1f ms, of the %.1f that it has. The largest part was %s, at %.1f ms"
                self._warn(message, tick, cost_ns / 1e6, allowed_ns / 1e6, stage, stage_ns / 1e6)
            case events.FellBehind(tick, late_ns, given_up, given_up_in_all):
                self._metrics.given_up.inc(given_up)
                message = "tick %d ran %.0f ms late, too late to catch up; %s of time given up so far"
                self._warn(message, tick, late_ns / 1e6, text.count(given_up_in_all, "tick"))

    def _warn(self, message: str, *values: object) -> None:
        if self._facilities.warnings.allows(message, self.ticked_ns):
            self.log.warning(message, *values)

    @twinned()
    def send(self, until_ns: float = math.inf) -> None:
        """Write the machine's messages to the sockets, until there are no more or the time is up."""
        now_ns = self._now_ns
        profiling = self._stopwatch.profiling
        began_ns = now_ns()
        sent_ns = began_ns
        encoding_ns = 0
        size_bytes = 0
        for peer, shared, own, close in self.machine.outgoing():
            if profiling:  # Where a game hides entities, the machine has only now encoded the message.
                encoding_ns += now_ns() - sent_ns
            size_bytes += len(shared) + len(own)
            peer.transport.send(shared, own)
            if close:
                peer.close(*close)
            sent_ns = now_ns()
            if sent_ns >= until_ns:
                break
        self._sent_bytes += size_bytes
        self._metrics.sent_bytes += size_bytes
        if profiling:
            self._stopwatch.add("sending", sent_ns - began_ns - encoding_ns)
            self._stopwatch.add("encoding", encoding_ns)

    def report(self) -> RoomReport:
        return RoomReport(
            name=self.name,
            status=self.machine.status(),
            sent_bytes=self._sent_bytes,
            recording=self.recording.report() if self.recording else RecordingReport(),
        )

    # The server's own commands

    def send_command(self, command: Command) -> asyncio.Future[int]:
        """The future gives the tick on which it ran. Both it and this call may raise TruetickError."""
        return self._answers.send(self.machine, command)

    def accounts(self) -> dict[int, Account]:
        """By player, with those who have just left. Any thread may ask."""
        accounts = self.machine.accounts()
        if self.store_link is None:
            return accounts
        # After a resume, only the store knows the accounts of those who have yet to come back.
        seats = self.store_link.ledger.seats.copy()
        return (
            self.store_link.ledger.departed
            | {player: seat.account for player, seat in seats.items()}
            | accounts
        )

    # Ending, and going on under other rules

    def _stop(self, request: Stop | StopForReload) -> None:
        """Stopping sends a last snapshot, for which the game's `visible` may run."""
        with self._facilities.running.room(self.name, self.simulation.tick):
            self.machine.request(request)

    def close(self, code: Close, reason: str) -> None:
        """Say goodbye to everybody. A room that had not stopped by itself can be resumed."""
        resumable = not self.machine.status().stopped
        self._stop(Stop(code, reason))
        self._answers.fail_all(reason)
        self.send()
        if self.recording:
            self.recording.close(resumable=resumable)
        if self._facilities.saving and self.store_link:
            files = self.recording.files if self.recording else None
            may_go_on = files is not None and (resumable or files.is_lost or files.parked is not None)
            self._facilities.saving.close(self.store_link, for_good=not may_go_on)

    def park(self, crash: GameCrash) -> Standing:
        """It has crashed on probation, so keep the way back to it. Call this before `close`."""
        assert self.recording is not None
        assert self._probation is not None
        standing = self._probation.failed(str(crash))
        self.recording.files.parked = standing
        return standing

    def lose(self) -> None:
        """Another node has taken this room over, so whatever we have done since does not count."""
        assert self.recording is not None
        self.recording.files.is_lost = True
        self._stop(Stop(Close.MOVED, "another node has taken the room over"))

    def _on_cut_off(self, reason: str) -> None:
        """Nothing that its players do could be saved any more."""
        self.log.error("closing, because it cannot save: %s", reason)
        if self.recording:
            self.lose()
        else:
            self._stop(Stop(Close.SHUTDOWN, "the room can no longer save its players' progress"))

    def reload(self, world: Simulation) -> None:
        """Go on from that world, which is today's under other rules."""
        self._replace_machine(self.simulation, world)
        if self.awaits_mending:
            self.awaits_mending = False
            self.machine.request(Resume())

    def hold_after_crash(self) -> None:
        """Go back to the last snapshot, and pause there until the next `reload`."""
        world = self.machine.last_sent_world()
        self._replace_machine(world, world)
        self.awaits_mending = True
        self.machine.request(Pause())

    def _replace_machine(self, past: Simulation, world: Simulation) -> None:
        """`past` is the moment of the old recording from which the new part, with `world`, goes on."""
        last_header = self.recording.recorder.header if self.recording else self._first_header
        header = replace(
            header_after(last_header, past, self._tokens),
            game=world.rules.identity,
            schema=world.schema.describe(),
            setup=world.setup,
            epoch=last_header.epoch + 1,
            earlier_rules=last_header.rules_before(world.rules.identity),
        )
        old = self.machine
        self._stop(StopForReload())
        self._answers.fail_all("the rules were reloaded")
        self.send()
        if self.recording:
            self.recording.close(resumable=True)
        self._start_machine(header, world, Inherited.AWAY, None)
        self.machine.take_over(old, header.epoch)
