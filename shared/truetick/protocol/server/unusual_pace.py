"""What a room's timer does while an admin has paused it, is stepping it or has changed its speed."""

from dataclasses import dataclass

from truetick.protocol.server.broadcast import Broadcast
from truetick.protocol.server.clock import RoomClock
from truetick.protocol.server.handshake import Handshake
from truetick.protocol.server.saving import RoomSaving
from truetick.protocol.server.snapshots import Snapshots
from truetick.protocol.server.ticks import Ticks


@dataclass(frozen=True, slots=True)
class UnusualPace:
    """Acts on each change of pace, and sees to all that cannot wait for a tick."""

    clock: RoomClock
    handshake: Handshake
    broadcast: Broadcast
    snapshots: Snapshots
    saving: RoomSaving | None
    ticks: Ticks

    def handle_timer(self, now_ns: int) -> bool:
        """Run a tick if one is due, and return whether one ran. Raises GameCrash."""
        clock = self.clock
        pace = clock.pace
        if pace.changed:
            self.snapshots.send_the_present()
            clock.change_pace(now_ns)
        else:
            clock.remind_of_pace(now_ns)
        if pace.paused:
            self.handshake.fill_vacancies()
            self.broadcast.catch_up(clock.schedule.slip)
        late_ns = now_ns - clock.next_tick_ns()
        is_due = pace.may_tick and late_ns >= 0
        if is_due:
            if pace.paused:
                pace.steps_left -= 1
            self.ticks.run(now_ns, late_ns)
        elif self.saving:
            self.saving.while_no_tick_runs(now_ns, is_paused=not pace.may_tick)
        return is_due
