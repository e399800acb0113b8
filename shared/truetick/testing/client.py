"""One client in a rig: the client's machine, its wire, and a frame loop on a clock of its own."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from truetick.errors import TruetickError
from truetick.loading.rules import Rules
from truetick.prediction.frame import Frame, Refused
from truetick.protocol.client.endings import Disconnected, Dropped
from truetick.protocol.client.events import Dial, Finished, HangUp
from truetick.protocol.client.machine import ClientMachine
from truetick.protocol.client.status import Vitals
from truetick.protocol.network import Network, longest_delay
from truetick.protocol.server.admission import Admission
from truetick.rules.inputs import Input
from truetick.testing.server import RigServer, Wire
from truetick.world.message import Command, Event
from truetick.world.world import World

KEPT_MAX = 100_000  # Events and refusals. Over: the oldest go.
_ADDRESS = "the rig's server"


class RigClient:
    """A player or spectator in a `Rig`, made by `Rig.join`.

    Set `controls` to an input, or to a function from the last frame to one. It notices silence and redials
    just as a real client does, except that it never gives up.
    """

    def __init__(
        self,
        server: RigServer,
        rules: Rules,
        *,
        name: str,
        network: Network,
        fps: float,
        clock_rate: float,
        admission: Admission,
        seed: int,
        reconnect_seconds: float,
    ) -> None:
        self.controls: Input | Callable[[Frame], Input | None] | None = None
        self.on_frame: Callable[[Frame], object] | None = None
        self.frame: Frame | None = None
        self.events: deque[Event] = deque(maxlen=KEPT_MAX)
        self.refusals: deque[Refused] = deque(maxlen=KEPT_MAX)
        self.closed: str | None = None  # Why the connection ended.
        self.fps = fps
        self._server = server
        self._network = network
        self._clock_rate = clock_rate
        self._admission = admission
        self._seed = seed
        self._new_machine: Callable[[], ClientMachine] = lambda: ClientMachine(
            rules,
            self._now_ns(),
            name=name,
            reconnect_seconds=reconnect_seconds,
            extra_silence_seconds=longest_delay(self._network),
            seed=seed,
        )
        self._machine = self._new_machine()
        self._has_bookmarked = False
        self._wire: Wire | None = None
        self._last_wire: Wire | None = None  # Even if it is cut, since the server may not have noticed.

        # These times are on the rig's clock.
        self._frame_due_ns = float(server.now_ns)
        self._frozen_until_ns = 0
        self._unreachable_until_ns = 0
        self._dial_times_out_ns: int | None = None  # While a dial is under way.

        self._obey_machine()
        self._end_dial()

    @property
    def player(self) -> int | None:
        """Its player's id, or None for a spectator and until it has joined."""
        game = self._machine.game
        return game.welcome.player if game else None

    @property
    def world(self) -> World:
        """The world as this client last drew it."""
        if self.frame is None:
            raise TruetickError(self.closed or "this client has drawn nothing yet: call rig.run() first")
        return self.frame.world

    @property
    def vitals(self) -> Vitals:
        """What the overlay shows: `ping`, `corrections`, `starved_frames` and so on."""
        vitals = self._machine.vitals()
        if vitals is None:
            raise TruetickError(self.closed or "this client has not joined yet: call rig.run() first")
        return vitals

    def send(self, command: Command) -> None:
        """Send one of the game's commands. A refusal shows in `refusals`."""
        self._machine.send(command)
        self._send_outgoing()

    def bookmark(self) -> None:
        """Put a mark and the last 20 s of frames in the recording, as F9 does."""
        self._has_bookmarked = True
        self._machine.bookmark()
        self._send_outgoing()

    def set_network(self, network: Network) -> None:
        """Change how bad the connection is, for messages sent from now on."""
        self._network = network
        self._machine.extra_silence_seconds = longest_delay(network)
        if self._wire:
            self._wire.up.network = network
            self._wire.down.network = network

    def stall(self, seconds: float, *, up: bool = True, down: bool = True) -> None:
        """Hold all messages from now, and then let them through as fast as the link can."""
        until_ns = self._server.after(seconds)
        if self._wire is None:
            return
        if up:
            self._wire.up.hold(self._server.now_ns, until_ns)
        if down:
            self._wire.down.hold(self._server.now_ns, until_ns)

    def hitch(self, seconds: float) -> None:
        """Draw nothing, as when the window is dragged. The network thread goes on."""
        self._frame_due_ns = self._server.after(seconds)

    def freeze(self, seconds: float) -> None:
        """Stop the whole process, as a suspend or a debugger does."""
        self._frozen_until_ns = self._server.after(seconds)

    def drop(self, seconds: float = 0.5, *, noticed: bool = True) -> None:
        """Lose the connection and all that is in flight. No redial gets through for that long.

        Unless it is `noticed`, the server takes the old socket to be alive.
        """
        self._unreachable_until_ns = self._server.after(seconds)
        self._cut_wire(noticed=noticed)
        self._machine.lost(self._now_ns())
        self._obey_machine()

    def disconnect(self) -> None:
        """Leave for good."""
        self._finish_uploads()
        self.closed = self.closed or "disconnected"
        self._server.room.lost(self._last_wire, keep_seat=False)

    def _finish_uploads(self) -> None:
        """Deliver the rest of any bookmark's frames at once, with all that was sent before them."""
        wire = self._wire
        if wire is None or self.closed is not None or not self._has_bookmarked:
            return
        self._machine.finish_uploads()
        self._send_outgoing()
        for data in wire.up.take_all():
            self._server.room.receive(wire, data, self._server.now_ns)

    # The rig calls `_act` at `_due_ns`.

    def _now_ns(self) -> int:
        """The time on this client's own clock."""
        return round(self._server.now_ns * self._clock_rate)

    def _arrival_ns(self) -> float:
        return self._wire.down.due_ns if self._wire else math.inf

    def _timer_ns(self) -> float:
        return (self._machine.timer_ns + 1) / self._clock_rate  # One more, so that rounding is never early.

    def _due_ns(self) -> float:
        if self.closed is not None:
            return math.inf
        due_ns = min(self._dial_ends_ns(), self._arrival_ns(), self._timer_ns(), self._frame_due_ns)
        return max(self._frozen_until_ns, due_ns)

    def _act(self) -> None:
        """Do one thing that is due."""
        now_ns = self._server.now_ns
        if self._dial_ends_ns() <= now_ns:
            self._end_dial()
        elif self._wire and self._arrival_ns() <= now_ns:
            self._machine.receive(self._wire.down.take(), self._now_ns())
            self._server.check_congestion(self._wire)
        elif self._timer_ns() <= now_ns:
            if self._wire:
                self._machine.receive_part(*self._wire.down.part_arrived(now_ns))
                self._server.check_congestion(self._wire)
            self._machine.handle_timer(self._now_ns())
        else:
            period_ns = 1e9 / self.fps / self._clock_rate
            if now_ns - self._frame_due_ns > period_ns:  # Frames that were missed are not made up for.
                self._frame_due_ns = now_ns
            self._frame_due_ns += period_ns
            self._draw()
        self._obey_machine()

    def _draw(self) -> None:
        controls = self.controls
        if callable(controls):
            controls = controls(self.frame) if self.frame else None
        self._machine.take_controls(controls, self._now_ns())
        frame = self._machine.frame(self._now_ns(), self.send)
        if frame is not None:
            self.frame = frame
            self.events += frame.events
            self.refusals += frame.refusals
            if self.on_frame:
                self.on_frame(frame)

    def _obey_machine(self) -> None:
        self._send_outgoing()
        for event in self._machine.events():
            match event:
                case Dial(seconds_max, seen_tick=seen_tick):
                    self._admission = replace(self._admission, seen_tick=seen_tick)
                    self._dial_times_out_ns = self._server.after(seconds_max)
                case HangUp(give_up_seat):
                    self._hang_up(give_up_seat=give_up_seat)
                case Finished(Dropped()) if self._machine.game is None:
                    # A real client gives up if it was never let in. Here the player starts it again.
                    self._machine = self._new_machine()
                    self._obey_machine()
                case Finished(Disconnected() as end):
                    self.closed = str(end)
                    if self._machine.show_last_snapshot():
                        self._draw()
                case Finished(error):
                    raise error  # Our own server has broken the protocol.

    def _send_outgoing(self) -> None:
        for data in self._machine.outgoing():
            if self._wire:
                self._wire.up.put(data, self._server.now_ns)

    def _dial_ends_ns(self) -> float:
        """A dial waits for the network to come back, as one whose packets are being lost does."""
        if self._dial_times_out_ns is None:
            return math.inf
        return min(self._unreachable_until_ns, self._dial_times_out_ns)

    def _end_dial(self) -> None:
        self._dial_times_out_ns = None
        if self._server.now_ns < self._unreachable_until_ns:
            self._machine.dial_failed(Dropped(f"cannot connect to {_ADDRESS}"), self._now_ns())
            return
        self._wire = self._server.accept(self._network, self._seed, self._admission)
        self._last_wire = self._wire
        self._machine.opened(self._now_ns(), _ADDRESS)
        self._send_outgoing()

    def _hang_up(self, *, give_up_seat: bool) -> None:
        wire = self._wire
        if wire is None:
            return
        if give_up_seat:
            self._server.room.lost(wire, keep_seat=False)
        # A stall is the network's. Until it ends no dial gets through, nor the news that we have hung up.
        self._unreachable_until_ns = max(wire.up.held_until_ns, wire.down.held_until_ns)
        self._cut_wire(noticed=wire.up.held_until_ns <= self._server.now_ns)

    def _cut_wire(self, *, noticed: bool) -> None:
        if self._wire:
            self._wire.is_cut = True
            if noticed:
                self._server.room.lost(self._wire, keep_seat=True)
        self._wire = None
