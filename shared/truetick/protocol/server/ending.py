"""The ways in which a room stops: when it is asked to, when its game crashes, and for a reload."""

from contextlib import suppress

from truetick.errors import GameCrash, Stuck
from truetick.protocol import messages
from truetick.protocol.messages import Close
from truetick.protocol.server.connections import Connections
from truetick.protocol.server.events import Crashed, Ended, RoomEvent
from truetick.protocol.server.saving import RoomSaving
from truetick.protocol.server.snapshots import Snapshots
from truetick.recording import format
from truetick.recording.recorder import Recorder
from truetick.simulation.simulation import Simulation

_CAN_BE_RESUMED_AFTER = (Close.SHUTDOWN, Close.RESTARTING, Close.MOVED)


class Ending:
    """Stops a room once, and sees to its last save, its last snapshot, its goodbyes and its recording."""

    __slots__ = (
        "_connections",
        "_events",
        "_probation_end_tick",
        "_recorder",
        "_saving",
        "_simulation",
        "_snapshots",
        "reason",
    )

    def __init__(
        self,
        simulation: Simulation,
        connections: Connections,
        snapshots: Snapshots,
        saving: RoomSaving | None,
        recorder: Recorder | None,
        events: list[RoomEvent],
        probation_end_tick: int,
    ) -> None:
        self.reason: str | None = None  # Why the room has stopped, if it has.
        self._simulation = simulation
        self._connections = connections
        self._snapshots = snapshots
        self._saving = saving
        self._recorder = recorder
        self._events = events
        self._probation_end_tick = probation_end_tick

    def stop(self, code: Close, reason: str) -> None:
        if self.reason is not None:
            return
        self.reason = reason
        if self._saving:
            self._saving.take_last_batch()
        with suppress(GameCrash):  # `visible` may raise, but the room is closing anyway.
            self._snapshots.send_the_present()
        self._close_everybody(code, reason)
        if self._recorder:
            if code in _CAN_BE_RESUMED_AFTER:
                self._recorder.keyframe()  # So that even changed rules can go on from this very tick.
            self._recorder.end(code.name.lower())
        self._events.append(Ended(code, reason))

    def on_crash(self, crash: GameCrash) -> None:
        self.reason = str(crash)
        # Only a crash in a tick can be undone by going back to the last snapshot. `Stuck` itself means
        # that the server is stopping.
        keep_connections = self._snapshots.can_go_back and type(crash.error) is not Stuck
        is_parked = not keep_connections and 0 < self._simulation.tick <= self._probation_end_tick
        if is_parked:
            self._close_everybody(Close.RESTARTING, messages.PARKED_TEXT)
        elif not keep_connections:
            self._close_everybody(Close.CRASHED, str(crash))
        if self._recorder:
            self._recorder.end(Close.CRASHED.name.lower(), crash)
        self._events.append(Crashed(crash, keep_connections, is_parked))

    def stop_for_reload(self) -> None:
        if self.reason is not None:
            return
        self.reason = "the rules were reloaded"
        if self._saving:
            self._saving.take_last_batch()
        with suppress(GameCrash):  # `visible` may raise, but it is about to be replaced.
            self._snapshots.send_the_present()
        if self._recorder:
            self._recorder.keyframe()
            self._recorder.end(format.RELOADED)

    def _close_everybody(self, code: Close, reason: str) -> None:
        for peer in list(self._connections.peers.values()):
            self._connections.close(peer, code, reason)
