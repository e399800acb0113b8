"""A real room and real clients, joined in memory, and the virtual clock that drives them all."""

import math
import os
from collections import deque
from collections.abc import Mapping

from truetick.errors import TruetickError
from truetick.loading.rules import load_rules
from truetick.protocol.messages import Close
from truetick.protocol.network import Network
from truetick.protocol.server.accounts import Account, guest_account, profile_account
from truetick.protocol.server.admission import Admission
from truetick.protocol.server.events import CommandRan, Crashed, Ended
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.machine import RoomMachine
from truetick.protocol.server.requests import Stop
from truetick.recording import format
from truetick.recording.recorder import Recorder
from truetick.recording.run import RefusedCommand
from truetick.recording.writer import NewFile
from truetick.rules.game import Game
from truetick.rules.setup import Setup
from truetick.simulation.record import SERVER
from truetick.simulation.simulation import Simulation
from truetick.simulation.stored_values import stored_from
from truetick.testing.client import KEPT_MAX, RigClient
from truetick.testing.server import RigServer
from truetick.testing.store import RigStore
from truetick.world.entity import Entity
from truetick.world.keywords import is_server_only
from truetick.world.message import Command, Event
from truetick.world.world import World

_CHUNK_SECONDS = 0.15  # How often the recording is written, as on a server.
_STARTED = "2000-01-01T00:00:00+00:00"  # The same on every run, so that the file is too.
_SEEDS_PER_RIG = 100_003  # So that no client of one rig has the seed of a client of another.


class Rig:
    """A server and its clients in one process, for tests. A seed fixes the whole run, and nothing sleeps.

    `join` some clients, `run` for a while, and look at `world` and at what each client drew.
    """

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
        _reconnect_seconds: float = math.inf,
    ) -> None:
        """With `record`, a new file of that name gets the run, for `truetick replay` and `verify`."""
        rules = load_rules(game)
        setup = Setup.of(
            rules.game, seed=seed, tick_rate=tick_rate, snapshot_rate=snapshot_rate, settings=settings
        )
        self.clients: list[RigClient] = []
        self.events: deque[Event] = deque(maxlen=KEPT_MAX)  # Those for the server, which no client gets.
        self.refusals: deque[RefusedCommand] = deque(maxlen=KEPT_MAX)  # Of what `send` sent.
        self._sent: dict[int, Command] = {}  # By number, until they have run.
        self._rules = rules
        self._reconnect_seconds = _reconnect_seconds
        self._simulation = Simulation.start(rules, setup)
        self._simulation.state.tick = _first_tick
        self._simulation.state.next_id += max(0, _first_id - 1)
        self._file = None
        self._recorder = None
        if record is not None:
            header = format.Header(rules.identity, rules.schema.describe(), setup, "main", _STARTED, True)
            self._file = NewFile(record, header)
            self._recorder = Recorder(header, self._simulation)
        limits = _limits or Limits()
        self._store = RigStore(limits)
        ledger = self._store.ledger if rules.schema.saved_kinds else None
        room = RoomMachine(self._simulation, 0, recorder=self._recorder, limits=limits, ledger=ledger)
        self._server = RigServer(room, limits)
        self._has_stopped = False
        self._write()

    @property
    def world(self) -> World:
        """The server's world. A change made here is not recorded, so such a run will not verify."""
        return self._simulation.world

    @property
    def time(self) -> float:
        """Virtual seconds since the start."""
        return self._server.now_ns / 1e9

    def join(
        self,
        name: str = "",
        *,
        profile: str | None = None,
        saved: Mapping[type[Entity], Mapping[str, object]] | None = None,
        network: Network | None = None,
        fps: float = 60,
        clock_rate: float = 1.0,
        spectate: bool = False,
        _admin: bool = False,
    ) -> RigClient:
        """Begin to connect. `clock_rate=1.001` gives the client a clock that is 0.1% fast.

        Clients with the same `profile` have one account. With none, a client is a guest.
        `saved={Progress: {"xp": 5}}` is what its account had stored before.
        """
        if not (0 < fps < math.inf and 0 < clock_rate < math.inf):
            raise TruetickError(f"fps and clock_rate must be above 0, not {fps} and {clock_rate}")
        if spectate and saved is not None:
            raise TruetickError("a spectator has no player, so it cannot be given saved values")
        account = self._account_for(profile, saved)
        client = RigClient(
            self._server,
            self._rules,
            name=name,
            network=network or Network(),
            fps=fps,
            clock_rate=clock_rate,
            admission=Admission(spectator=spectate, account=account, admin=_admin),
            seed=self._simulation.setup.seed * _SEEDS_PER_RIG + len(self.clients),
            reconnect_seconds=self._reconnect_seconds,
        )
        self.clients.append(client)
        self._server.send()
        return client

    def _account_for(self, profile: str | None, saved: object) -> Account:
        if profile is None and saved is None:
            return guest_account()
        account = profile_account(f"client {len(self.clients)}" if profile is None else f"profile {profile}")
        if saved is None:
            self._store.accounts.setdefault(account.id, {})
        elif account.id in self._store.accounts:
            raise TruetickError(f"the profile {profile!r} has joined already, so it has its own saved values")
        else:
            settings = self._simulation.setup.settings
            self._store.accounts[account.id] = stored_from(self._rules.schema, settings, saved)
        return account

    def send(self, command: Command) -> None:
        """Send a command that has `sent_by="server"`, as a service would. It runs on the next tick."""
        self._sent[self._server.room.send_command(command)] = command

    def freeze(self, seconds: float) -> None:
        """Stop the server's process, from now."""
        self._server.frozen_until_ns = self._server.after(seconds)

    def run(self, seconds: float) -> None:
        """Let virtual time pass. An exception in the game comes out of here."""
        end_ns = self._server.after(seconds)
        try:
            while self._act(end_ns):
                pass
            self._server.now_ns = end_ns
        finally:
            self._write()

    def close(self) -> None:
        """Stop the server, and finish the recording."""
        for client in self.clients:
            client._finish_uploads()
        self._server.room.request(Stop(Close.SHUTDOWN, "the server is shutting down"))
        self._take_events()
        self._server.send()
        self._write()

    def _act(self, end_ns: int) -> bool:
        """Do the one thing that is due soonest. Return False, and do nothing, if that is after the end."""
        server = self._server
        wires = [client._wire for client in self.clients if client._wire]
        wire = min(wires, key=lambda one: one.up.due_ns, default=None)
        client = min(self.clients, key=RigClient._due_ns, default=None)
        message_ns = max(wire.up.due_ns, server.frozen_until_ns) if wire else math.inf
        timer_ns = math.inf if self._has_stopped else max(server.room.timer_ns, server.frozen_until_ns)
        client_ns = client._due_ns() if client else math.inf
        due_ns = min(message_ns, timer_ns, client_ns)
        if due_ns > end_ns:
            return False
        server.now_ns = max(server.now_ns, math.ceil(due_ns))
        try:
            if wire and message_ns == due_ns:
                server.room.receive(wire, wire.up.take(), server.now_ns)
            elif timer_ns == due_ns:
                self._handle_timer()
            elif client:
                client._act()
        finally:
            self._store.answer()
            server.send()
        return True

    def _handle_timer(self) -> None:
        has_ticked = self._server.room.handle_timer(self._server.now_ns)
        if has_ticked and self._rules.schema.server_events:
            emitted = self._simulation.events()
            self.events += [event for event in emitted if is_server_only(type(event))]
        self._take_events()
        if self._simulation.tick % self._simulation.setup.ticks(_CHUNK_SECONDS) == 0:
            self._write()

    def _take_events(self) -> None:
        for event in self._server.room.events():
            if isinstance(event, CommandRan):
                command = self._sent.pop(event.number)
                if event.refusal is not None:
                    self.refusals.append(RefusedCommand(SERVER, command, event.refusal))
            if isinstance(event, Crashed | Ended):
                self._has_stopped = True
            if isinstance(event, Crashed):
                raise event.crash

    def _write(self) -> None:
        if self._file and self._recorder:
            self._file.add(self._recorder.drain())
