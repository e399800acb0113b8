"""Real rooms and recordings around a plain model of the store, with a fault possible at every step.

    python -m tests.saving.crashes 0 1000     # names each seed that fails
    python -m tests.saving.crashes 417        # one seed, with its traceback

After every transaction, each account must have exactly what the outbox says that it was given and gave. So
the total is conserved, and a result is in the outbox exactly when its tick's saves are.
"""

import copy
import io
import json
import random
import sys
import traceback
from collections import Counter, deque
from dataclasses import dataclass, field, replace

from truetick.errors import RecordingError
from truetick.loading.rules import load_rules
from truetick.packing import compressor
from truetick.protocol.from_client import CommandMessage, HelloMessage
from truetick.protocol.messages import Close
from truetick.protocol.server.accounts import guest_account, profile_account
from truetick.protocol.server.admission import Admission
from truetick.protocol.server.catching_up import CatchUp, Moment, accounts_in, parts_after_stamp
from truetick.protocol.server.events import Crashed, Ended
from truetick.protocol.server.holdings import CancelClaim, Claim, History, Holdings, Progress, Save, Seating
from truetick.protocol.server.ledger import Ledger
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.machine import RoomMachine
from truetick.protocol.server.owners import Owners
from truetick.protocol.server.requests import Pause, Resume, Stop, StopForReload
from truetick.recording import format
from truetick.recording.reader import Reader
from truetick.recording.recorder import Recorder
from truetick.recording.resume import NothingToResume, resume
from truetick.rules.setup import Setup
from truetick.simulation.simulation import Simulation

from tests.saving.market import START_XP, Finish, Fumble, Give, Market

KEY = b"k" * 32
RULES = load_rules(Market)
LIMITS = Limits(reconnect_seconds_max=2, load_seconds_max=2, unsaved_events_max=12)
_COMPRESSOR = compressor()


def xp_in(stored):
    return stored.get("Progress", {}).get("xp", START_XP)


@dataclass
class StoredRoom:
    """A room's row in the store."""

    hold: object = None
    robbed: bool = False
    tick: int = 0
    seating: str | None = None


class ModelStore:
    """What the real store promises, in dictionaries. Each method is one transaction."""

    def __init__(self):
        self.values = {}
        self.accounts = {}
        self.holders = {}
        self.rooms = {}
        self.outbox = {}
        self.balances = Counter()  # What the outbox says that each account has gained.
        self.counts = Counter()

    def open(self, link):
        room = self.rooms.setdefault(link.run, StoredRoom())
        room.hold = link.hold
        room.robbed = False
        return self.read(link.run)

    def read(self, run):
        room = self.rooms[run]
        held = {
            account_id: Progress(self.accounts[account_id], copy.deepcopy(self.values.get(account_id, {})))
            for account_id, holder in self.holders.items()
            if holder == run
        }
        return Holdings(room.tick, room.seating and Seating.from_json(json.loads(room.seating)), held)

    def is_valid(self, link):
        room = self.rooms[link.run]
        return room.hold is link.hold and not room.robbed

    def claim(self, link, account):
        """The values, or None if a live room has them."""
        holder = self.holders.get(account.id, link.run)
        if holder != link.run:
            room = self.rooms[holder]
            if room.hold.is_alive:
                room.hold.link.answer(room.hold.link.ledger.asked_for, account.id)
                return None
            room.robbed = True
            self.counts["robbed"] += 1
        self.holders[account.id] = link.run
        self.accounts[account.id] = account
        return copy.deepcopy(self.values.get(account.id, {}))

    def write(self, link, save):
        if not self.is_valid(link):
            self.counts["refused"] += 1
            return False
        room = self.rooms[link.run]
        for account_id, change in save.changes.items():
            if change.stored is not None:
                assert self.holders[account_id] == link.run
                self.values[account_id] = copy.deepcopy(change.stored)
            if change.released and self.holders.get(account_id) == link.run:
                del self.holders[account_id]
        room.tick = save.tick
        if save.seating:
            room.seating = json.dumps(save.seating.to_json())
        for result in save.results:
            event = result.event
            key = (link.run, result.history, event.tick, event.index)
            assert key not in self.outbox
            self.outbox[key] = event
            self.balances[result.accounts[event.values["giver"]].id] -= event.values["xp"]
            self.balances[result.accounts[event.values["taker"]].id] += event.values["xp"]
        self.check(self.read(link.run).seating)
        return True

    def close(self, link, for_good):
        link.hold.is_alive = False
        if for_good and self.rooms[link.run].hold is link.hold:
            self.holders = {one: run for one, run in self.holders.items() if run != link.run}
            self.rooms[link.run] = StoredRoom()

    def check(self, seating):
        for account_id in self.accounts:
            assert xp_in(self.values.get(account_id, {})) == START_XP + self.balances[account_id]
        for player, stored in seating.guests.items() if seating else ():
            assert xp_in(stored) == START_XP + self.balances[seating.accounts[player].id]


@dataclass(eq=False)
class Hold:
    link: "Link"
    is_alive: bool = True


class Link:
    """A ledger's requests on their way to the store, and the answers on their way back."""

    def __init__(self, store, run, history):
        self.store = store
        self.run = run
        self.hold = Hold(self)
        self.requests = deque()
        self.answers = deque()
        self.claims = {}
        self.is_closed = False
        self.ledger = Ledger(self._ask, history, LIMITS.unsaved_events_max)

    def _ask(self, request):
        match request:
            case Claim(account):
                self.claims[account.id] = account
            case CancelClaim(account_id):
                self.claims.pop(account_id, None)
                self.answers = deque(
                    (give, values)
                    for give, values in self.answers
                    if not (give == self.ledger.claimed and values[0] == account_id)
                )
            case Save():
                self.requests.append(request)
            case _:
                self.claims.clear()
                self.answers.clear()
                self.requests.append(request)

    def answer(self, give, *values):
        is_overtaken = any(not isinstance(request, Save) for request in self.requests)
        if not (is_overtaken or self.is_closed):
            self.answers.append((give, values))

    def close(self, for_good):
        self.ledger.close()
        self.is_closed = True
        self.answers.clear()
        self.requests.append(for_good)

    def serve(self):
        """Have the store do the next thing that was asked, and try each claim again."""
        store = self.store
        if self.requests:
            request = self.requests.popleft()
            if isinstance(request, Save):
                self.answer(self.ledger.saved if store.write(self, request) else self.ledger.lost)
            elif isinstance(request, bool):
                store.close(self, request)
            elif not self.is_closed:
                self.answer(self._adopt, store.open(self))
                store.counts["read again"] += 1
        elif not self.is_closed and store.is_valid(self):
            for account in list(self.claims.values()):
                stored = store.claim(self, account)
                if stored is not None:
                    del self.claims[account.id]
                    self.answer(self.ledger.claimed, account.id, stored)

    def _adopt(self, holdings):
        accounts = {player: seat.account for player, seat in self.ledger.seats.items()}
        self.ledger.adopt(holdings, accounts, has_saved_kinds=True)

    def hear(self):
        if self.answers:
            give, values = self.answers.popleft()
            give(*values)


@dataclass(eq=False)
class Room:
    """One run: its files, which last, and its process, which may not."""

    store: ModelStore
    dice: random.Random
    run: str
    parts: list = field(default_factory=list)
    machine: RoomMachine | None = None
    is_frozen: bool = False
    is_over: bool = False
    disk_is_full: bool = False

    def open(self):
        setup = Setup.of(Market, seed=1)
        header = format.Header(
            RULES.identity, RULES.schema.describe(), setup, "main", "", False, run=self.run
        )
        self.link = Link(self.store, self.run, History(header.epoch, header.nonce))
        self.store.open(self.link)
        self.owners = Owners(KEY, self.run, {})
        self._start(header, Simulation.start(RULES, setup))

    def _start(self, header, simulation):
        self.simulation = simulation
        self.recorder = Recorder(header, simulation, next_header=self._next_part)
        self.machine = RoomMachine(
            simulation, 0, recorder=self.recorder, limits=LIMITS, owners=self.owners, ledger=self.link.ledger
        )
        self.write()

    def _next_part(self):
        if self.dice.random() < 0.5:
            return None
        return self._header_after(self.recorder.header)

    def _header_after(self, old):
        return replace(old, part=old.part + 1, parent={"epoch": old.epoch, "tick": self.simulation.tick})

    def write(self):
        is_in_headers = False
        for chunk in self.recorder.drain():
            is_header = chunk.kind == format.ChunkKind.HEADER
            if self.disk_is_full:
                continue
            if is_header and not is_in_headers:
                self.parts.append(bytearray(format.PREAMBLE.pack(format.MAGIC, 2)))
            is_in_headers = is_header
            self.parts[-1] += format.seal(chunk, _COMPRESSOR)

    def tick(self):
        self.machine.handle_timer(self.machine.timer_ns)
        deque(self.machine.outgoing(), maxlen=0)
        for event in self.machine.events():
            if isinstance(event, Crashed | Ended):
                self._finish(for_good=isinstance(event, Ended))
                self.is_over = isinstance(event, Ended)

    def stop(self):
        self.machine.request(Stop(Close.RESTARTING, "restarting"))
        self._finish(for_good=False)

    def _finish(self, for_good):
        self.write()
        self.link.close(for_good)
        self.machine = None

    def reload(self):
        old = self.machine
        old.request(StopForReload())
        self.write()
        header = self._header_after(self.recorder.header)
        header = replace(header, epoch=header.epoch + 1)
        self.link.ledger.history = History(header.epoch, header.nonce)
        self._start(header, self.simulation)
        self.machine.take_over(old, header.epoch)

    def kill(self):
        """What was not on the disk, or with the store, is gone."""
        self.link.hold.is_alive = False
        self.link.is_closed = True
        self.link.requests.clear()
        self.link.answers.clear()
        self.machine = None
        self.is_frozen = False

    def damage(self):
        """As a crash of the machine does, or other rules, which cannot run the latest ticks again."""
        if self.parts:
            del self.parts[-1][-self.dice.randrange(1, 3000) :]

    def _readers(self):
        for part in reversed(self.parts):
            try:
                yield Reader(io.BytesIO(part), "part")
            except RecordingError:
                continue

    def resume(self, dies_halfway=False):
        self.kill()  # An earlier process that is still trying to write is fenced out.
        self.disk_is_full = False
        for reader in self._readers():
            try:
                resumed = resume(reader, RULES, {}, after_crash=True)
                break
            except RecordingError:
                continue
            except NothingToResume:
                self.is_over = True
                return
        else:
            self.is_over = True
            return
        header = replace(resumed.header, nonce=self.dice.getrandbits(63))
        self.link = Link(self.store, self.run, History(header.epoch, header.nonce))
        holdings = self.store.open(self.link)
        if holdings.seating:
            at = Moment(header.parent["epoch"], header.parent["tick"])
            parts, last_tick = parts_after_stamp(self._readers(), holdings, at)
            catch_up = CatchUp(RULES, holdings, Owners(KEY, self.run, {}), 10_000)
            for save in catch_up.run(parts, last_tick) if parts else []:
                assert self.store.write(self.link, save)
                self.store.counts["caught up"] += len(save.results)
                if dies_halfway:
                    self.kill()
                    return
            holdings = self.store.read(self.run)
        self.owners = Owners(KEY, self.run, resumed.owners)
        accounts = accounts_in(resumed.simulation, self.owners, holdings)
        self.link.ledger.adopt(holdings, accounts, has_saved_kinds=True)
        self.store.counts["outcasts"] += len(resumed.simulation.state.players) - len(self.link.ledger.seats)
        self._start(header, resumed.simulation)

    # Its clients

    def join(self, account, many_seats=False):
        peer = object()
        self.machine.connect(peer, Admission(account=account, many_seats=many_seats))
        self.machine.receive(peer, HelloMessage(name="somebody").encode(), self.machine.timer_ns)
        return peer

    def peers(self):
        return list(self.machine._roster.connected.values())

    def send(self, peer, command):
        index = RULES.schema.commands.index(type(command))
        message = CommandMessage(peer.seat.command_number + 1, index, command._to_plain())
        self.machine.receive(peer.handle, message.encode(), self.machine.timer_ns)


def play(seed, steps=1500):
    """Returns the store's counts of what happened, so that a test can see that it was not all quiet."""
    dice = random.Random(seed)
    store = ModelStore()
    accounts = [profile_account(f"{number:032x}") for number in range(5)]
    rooms = []
    store_is_up = True
    for step in range(steps):
        if sum(not room.is_over for room in rooms) < 3:
            rooms.append(Room(store, dice, f"{step:08x}"))
            rooms[-1].open()
        if dice.random() < (0.004 if store_is_up else 0.01):
            store_is_up = not store_is_up
        room = dice.choice([room for room in rooms if not room.is_over or room.link.requests])
        if room.is_frozen:
            if dice.random() < 0.03:
                room.is_frozen = False
                room.link.hold.is_alive = True
            continue
        if store_is_up and dice.random() < 0.7:
            room.link.serve()
        if dice.random() < 0.7:
            room.link.hear()
        if room.machine:
            _act(room, dice, accounts)
        elif store_is_up and not room.is_over and dice.random() < 0.1:
            room.resume(dies_halfway=dice.random() < 0.2)
    store.counts["results"] = len(store.outbox)
    return store.counts


def _act(room, dice, accounts):
    peers = room.peers()
    if dice.random() < 0.1:
        room.join(guest_account() if dice.random() < 0.2 else dice.choice(accounts), dice.random() < 0.3)
    if peers and dice.random() < 0.4:
        taker = dice.choice(list(room.simulation.state.players) or [0])
        room.send(dice.choice(peers), Give(player=taker, xp=dice.randint(1, 30)))
    if dice.random() < 0.4:
        room.write()
    fault = dice.randrange(400)
    if fault < 5:
        room.kill()
        if dice.random() < 0.4:
            room.damage()
    elif fault == 5:
        room.stop()
    elif fault == 6:
        room.reload()
    elif fault == 7:
        room.disk_is_full = True
    elif fault < 11:
        room.is_frozen = True
        room.link.hold.is_alive = False
    elif fault < 13 and peers:
        room.send(peers[0], Fumble() if fault == 11 else Finish())
    elif fault < 24 and peers:
        room.machine.lost(dice.choice(peers).handle, keep_seat=dice.random() < 0.5)
    elif fault < 42:
        room.machine.request(Pause() if fault < 27 else Resume())
    else:
        room.tick()


def main(first, end=None):
    if end is None:
        print(play(first))
        return
    counts = Counter()
    failures = 0
    for seed in range(first, end):
        try:
            counts += play(seed)
        except Exception:
            failures += 1
            print(f"seed {seed} fails: {traceback.format_exc().splitlines()[-3:]}")
    print(f"{failures} of {end - first} seeds failed. {dict(counts)}")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
