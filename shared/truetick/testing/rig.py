"""The server's side of a rig, and the virtual clock that drives everybody."""

import math
import os
from collections.abc import Mapping

from truetick.errors import TruetickError
from truetick.loading.rules import load_rules
from truetick.protocol.messages import Close
from truetick.protocol.network import Network
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.machine import Authority
from truetick.recording import format
from truetick.recording.recorder import Recorder
from truetick.recording.writer import NewFile
from truetick.rules.game import Game
from truetick.rules.setup import Setup
from truetick.simulation.simulation import Simulation
from truetick.testing.client import RigClient
from truetick.world.world import World

_CHUNK_SECONDS = 0.15  # As a server cuts them.
_STARTED = "2000-01-01T00:00:00+00:00"


class Rig:
    """`join` some clients, `run` for a while, and look at `world` and at what each client drew."""

    def __init__(
        self,
        game: type[Game] | str | os.PathLike[str],
        *,
        seed: int = 0,
        settings: Mapping[str, object] | None = None,
        tick_rate: int | None = None,
        snapshot_rate: int | None = None,
        record: str | os.PathLike[str] | None = None,
        _limits: Limits | None = None,
        _first_tick: int = 0,
        _first_id: int = 0,
    ) -> None:
        """With `record`, a new file of that name gets the run, for `truetick replay` and `verify`."""
        self.clients: list[RigClient] = []
        self._rules = rules = load_rules(game)
        setup = Setup.of(
            rules.game, seed=seed, tick_rate=tick_rate, snapshot_rate=snapshot_rate, settings=settings
        )
        self._simulation = Simulation.start(rules, setup)
        self._simulation.state.tick = _first_tick
        self._simulation.state.next_id += max(0, _first_id - 1)
        self._now_ns = self._frozen_until_ns = 0
        self._file, self._recorder = None if record is None else NewFile(record), None
        if self._file is not None:
            header = format.Header(rules.identity, rules.schema.describe(), setup, "main", _STARTED, True)
            self._recorder = Recorder(header, self._simulation)
        self._authority = Authority(self._simulation, 0, self._recorder, _limits)
        self._write()

    @property
    def world(self) -> World:
        """The server's world. A change made here is not recorded, so such a run will not verify."""
        return self._simulation.world

    @property
    def time(self) -> float:
        """Virtual seconds since the start."""
        return self._now_ns / 1e9

    def join(
        self,
        name: str = "",
        *,
        network: Network | None = None,
        fps: float = 60,
        clock_rate: float = 1.0,
        spectate: bool = False,
    ) -> RigClient:
        """Begin to connect. `clock_rate=1.001` gives the client a clock that is 0.1% fast."""
        if not (0 < fps < math.inf and 0 < clock_rate < math.inf):
            raise TruetickError(f"fps and clock_rate must be above 0, not {fps} and {clock_rate}")
        seed = self._simulation.setup.seed * 100_003 + len(self.clients)
        self.clients.append(RigClient(self, name, network or Network(), fps, clock_rate, spectate, seed))
        self._deliver()
        return self.clients[-1]

    def freeze(self, seconds: float) -> None:
        """Stop the server's process, from now."""
        self._frozen_until_ns = self._after(seconds)

    def run(self, seconds: float) -> None:
        """Let virtual time pass. An exception in the game comes out of here."""
        end_ns = self._after(seconds)
        try:
            while self._act(end_ns):
                pass
            self._now_ns = end_ns
        finally:
            self._write()

    def close(self) -> None:
        """Stop the server, and finish the recording."""
        self._authority.stop(Close.SHUTDOWN, "the server is shutting down")
        self._deliver()
        self._write()

    def _after(self, seconds: float) -> int:
        if not 0 <= seconds < math.inf:
            raise TruetickError(f"a time must be finite and not negative, not {seconds}")
        return self._now_ns + round(seconds * 1e9)

    def _act(self, end_ns: int) -> bool:
        """Do the one thing that is due soonest, unless that is after the end."""
        authority = self._authority
        sender = min(self.clients, key=lambda client: client._up.due_ns, default=None)
        actor = min(self.clients, key=RigClient._due_ns, default=None)
        heard_ns = max(sender._up.due_ns, self._frozen_until_ns) if sender else math.inf
        tick_ns = math.inf if authority.stopped else max(authority.due_ns, self._frozen_until_ns)
        due_ns = min(heard_ns, tick_ns, actor._due_ns() if actor else math.inf)
        if due_ns > end_ns:
            return False
        self._now_ns = max(self._now_ns, math.ceil(due_ns))
        try:
            if sender and heard_ns == due_ns:
                authority.receive(sender._peer, sender._up.take(), self._now_ns)
            elif tick_ns == due_ns:
                authority.run_tick(self._now_ns)
                if self._simulation.tick % self._simulation.setup.ticks(_CHUNK_SECONDS) == 0:
                    self._write()
            elif actor:
                actor._act()
        finally:
            self._deliver()
        return True

    def _deliver(self) -> None:
        for peer, shared, own, *_ in self._authority.outgoing():
            if peer.handle is not None:
                peer.handle._accept(shared + own)

    def _write(self) -> None:
        if self._file and self._recorder:
            self._file.add(self._recorder.drain())
