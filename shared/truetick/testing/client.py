"""One client in a rig: a replica, its two pipes, and a frame loop on its own clock."""

import math
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from truetick.errors import TruetickError
from truetick.prediction.frame import Frame, Refused
from truetick.protocol.client.machine import Disconnected, Dropped, Replica
from truetick.protocol.client.session import Vitals
from truetick.protocol.network import Network, Pipe
from truetick.rules.inputs import Input
from truetick.world.message import Command, Event
from truetick.world.world import World

if TYPE_CHECKING:
    from truetick.testing.rig import Rig

KEPT_MAX = 100_000  # Events and refusals. Over: the oldest go.
_KERNEL_BUFFER_BYTES = 2**20  # In flight before the server can tell that a client is not reading.


class RigClient:
    """Made by `Rig.join`. Set `controls` to an input, or to a function from the last frame to one."""

    def __init__(
        self,
        rig: "Rig",
        name: str,
        network: Network,
        fps: float,
        clock_rate: float,
        spectate: bool,
        seed: int,
    ) -> None:
        self.controls: Input | Callable[[Frame], Input | None] | None = None
        self.on_frame: Callable[[Frame], object] | None = None
        self.frame: Frame | None = None
        self.events: deque[Event] = deque(maxlen=KEPT_MAX)
        self.refusals: deque[Refused] = deque(maxlen=KEPT_MAX)
        self.closed: str | None = None  # Why the connection ended.
        self.fps = fps
        self._rig, self._clock_rate = rig, clock_rate
        self._seed, self._spectate, self._redial_ns = seed, spectate, math.inf
        self._plug_in(network)
        self._replica = Replica(rig._rules, self._now_ns(), name=name)
        self._frame_due_ns = float(rig._now_ns)
        self._frozen_until_ns = 0
        self._flush()

    def _plug_in(self, network: Network) -> None:
        self._up, self._down = (Pipe(network, 2 * self._seed + way, self._seed) for way in (0, 1))
        self._peer = self._rig._authority.connect(self, spectator=self._spectate)

    @property
    def player(self) -> int | None:
        return self._replica.session.welcome.player if self._replica.session else None

    @property
    def world(self) -> World:
        """The world as this client last drew it."""
        if self.frame is None:
            raise TruetickError(self.closed or "this client has drawn nothing yet: call rig.run() first")
        return self.frame.world

    @property
    def vitals(self) -> Vitals:
        """What the overlay shows: `ping`, `corrections`, `starved_frames` and so on."""
        if self._replica.session is None:
            raise TruetickError(self.closed or "this client has not joined yet: call rig.run() first")
        return self._replica.session.vitals()

    def send(self, command: Command) -> None:
        self._replica.send(command)
        self._flush()

    def bookmark(self) -> None:
        self._replica.bookmark()
        self._flush()

    def set_network(self, network: Network) -> None:
        self._up.network = self._down.network = network

    def stall(self, seconds: float, *, up: bool = True, down: bool = True) -> None:
        """Hold all messages from now, and then let them through in a burst."""
        for pipe in [self._up] * up + [self._down] * down:
            pipe.held_until_ns = self._rig._after(seconds)

    def hitch(self, seconds: float) -> None:
        """Draw nothing, as when the window is dragged. The network thread goes on."""
        self._frame_due_ns = self._rig._after(seconds)

    def freeze(self, seconds: float) -> None:
        """Stop the whole process, as a suspend or a debugger does."""
        self._frozen_until_ns = self._rig._after(seconds)

    def drop(self, seconds: float = 0.5, *, noticed: bool = True) -> None:
        """Lose the connection and all that is in flight, and dial again after that long.

        Unless it is `noticed`, the server takes the old socket to be alive.
        """
        self._redial_ns, self._peer.handle = self._rig._after(seconds), None
        self._up, self._down = (Pipe(self._up.network, 0, 0) for _ in range(2))
        self._replica.drop()
        if noticed:
            self._rig._authority.disconnect(self._peer, for_good=False)

    def disconnect(self) -> None:
        """Leave for good."""
        self.closed = self.closed or "disconnected"
        self._rig._authority.disconnect(self._peer)

    def _now_ns(self) -> int:
        return round(self._rig._now_ns * self._clock_rate)

    def _due_ns(self) -> float:
        if self.closed is not None:
            return math.inf
        return max(self._frozen_until_ns, min(self._down.due_ns, self._frame_due_ns, self._redial_ns))

    def _act(self) -> None:
        if self._redial_ns <= self._rig._now_ns:
            self._redial_ns = math.inf
            self._plug_in(self._up.network)
            self._replica.dial(self._now_ns())
        elif self._down.due_ns <= self._rig._now_ns:
            try:
                self._replica.receive(self._down.take(), self._now_ns())
            except Dropped:
                self.drop(0)
            except Disconnected as end:
                self.closed = str(end)
                if self._replica.finish():
                    self._draw()
            self._mind_congestion()
        else:
            period_ns = 1e9 / self.fps / self._clock_rate
            late = self._rig._now_ns - self._frame_due_ns > period_ns
            self._frame_due_ns = (self._rig._now_ns if late else self._frame_due_ns) + period_ns
            self._replica.report(self._now_ns())
            self._draw()
        self._flush()

    def _draw(self) -> None:
        controls = self.controls
        if callable(controls):
            controls = controls(self.frame) if self.frame else None
        self._replica.take_controls(controls, self._now_ns())
        if frame := self._replica.frame(self._now_ns(), self.send):
            self.frame = frame
            self.events += frame.events
            self.refusals += frame.refusals
            if self.on_frame:
                self.on_frame(frame)

    def _flush(self) -> None:
        for data in self._replica.outgoing():
            self._up.put(data, self._rig._now_ns)

    def _accept(self, data: bytes) -> None:
        self._down.put(data, self._rig._now_ns)
        self._mind_congestion()

    def _mind_congestion(self) -> None:
        limit = _KERNEL_BUFFER_BYTES + self._rig._authority.limits.send_buffer_bytes_max
        self._peer.congested = self._down.size_bytes > limit
