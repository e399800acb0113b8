"""A room in lockstep and real clients' machines, joined by hand on a virtual clock."""

from truetick.loading.rules import load_rules
from truetick.protocol.client.events import Dial, Finished
from truetick.protocol.client.machine import ClientMachine
from truetick.protocol.server.accounts import Account
from truetick.protocol.server.admission import Admission
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.machine import RoomMachine
from truetick.rules.setup import Setup
from truetick.simulation.simulation import Simulation


class Remote:
    """One client. While it is `offline` it cannot dial, and while it is `deaf` what it is sent is lost."""

    def __init__(self, machine, admission):
        self.machine = machine
        self.admission = admission
        self.line = None  # The room's handle of its present connection.
        self.offline = self.deaf = self.wants_to_dial = False
        self.error = None
        self.missed_ticks = 0
        self.heard = []

    @property
    def player(self):
        return self.machine.game.welcome.player

    def frame(self):
        if not self.machine.has_outcome:
            return None
        frame, self.missed_ticks = self.machine.step_frame(self.machine.send)
        return frame


class Stepped:
    def __init__(self, game, agents, *, seed=0, settings=None, ledger=None, **limits):
        self.rules = load_rules(game)
        self.simulation = Simulation.start(
            self.rules, Setup.of(self.rules.game, seed=seed, settings=settings)
        )
        self.room = RoomMachine(self.simulation, 0, limits=Limits(**limits), lockstep=agents, ledger=ledger)
        self.room.start_clock(0)
        self.now_ns = 0
        self.remotes = []
        self.events = []
        self._lines = {}

    def join(self, name="", *, account=None, steps=True, **admission):
        if account:
            admission["account"] = Account(account, name)
        remote = Remote(
            ClientMachine(self.rules, self.now_ns, name=name, steps=steps, seed=1), Admission(**admission)
        )
        self.remotes.append(remote)
        self.settle()
        return remote

    def step(self, controls):
        """Each remote in that dict sends its step. Returns their frames, with None for those that wait."""
        for remote, one in controls.items():
            remote.machine.step(one)
        self.settle()
        return [remote.frame() for remote in controls]

    def drop(self, remote, *, keep_seat=True):
        remote.offline = True
        self.room.lost(remote.line, keep_seat=keep_seat)
        remote.line = None
        remote.machine.lost(self.now_ns)

    def wait(self, seconds):
        for _ in range(round(seconds * 20)):
            self.now_ns += 50_000_000
            self.settle()

    def settle(self):
        while any([*map(self._serve_client, self.remotes), self._serve_room()]):
            pass

    def _serve_client(self, remote):
        remote.machine.handle_timer(self.now_ns)
        for event in remote.machine.events():
            remote.wants_to_dial |= isinstance(event, Dial)
            if isinstance(event, Finished):
                remote.error = event.error
        if remote.wants_to_dial and not remote.offline:
            remote.wants_to_dial = False
            remote.line = object()
            self._lines[remote.line] = remote
            self.room.connect(remote.line, remote.admission)
            remote.machine.opened(self.now_ns, "the room")
        messages = remote.machine.outgoing()
        for message in messages:
            self.room.receive(remote.line, message, self.now_ns)
        return bool(messages)

    def _serve_room(self):
        self.room.handle_timer(self.now_ns)
        self.events += self.room.events()
        messages = list(self.room.outgoing())
        for line, shared, own, _ in messages:
            remote = self._lines[line]
            if line is remote.line and not remote.deaf:
                remote.heard.append(shared + own)
                remote.machine.receive(shared + own, self.now_ns)
        return bool(messages)

    def told(self, sort):
        """The names in the room's events of that class."""
        return [event.name for event in self.events if isinstance(event, sort)]
