"""Under `--auth`, a seat and its token belong to one login, whatever becomes of the room."""

import shutil
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from truetick.packing import pack, unpack
from truetick.protocol.messages import HELLO, WELCOME
from truetick.protocol.server.accounts import Account
from truetick.protocol.server.admission import Admission, Inherited
from truetick.protocol.server.machine import RoomMachine
from truetick.protocol.server.owners import Owners
from truetick.protocol.server.tokens import Tokens
from truetick.recording.owners import recorded_owners
from truetick.recording.reader import Reader
from truetick_server.http.access import Access

from tests.cluster.fleet import Fleet
from tests.games import game_with, simulate
from tests.processes import free_port, serving, wait_until
from tests.release import wire
from tests.server.test_rooms import joined
from tests.server.test_sockets import serve, until

KEY = b"key"


class Room:
    """A room's machine with logins. An account of "" is a guest."""

    def __init__(self, world=None, marks=None, key=KEY, inherited=Inherited.AWAY, seats=8):
        self.world = world or simulate(game_with(max_players=seats))
        self.owners = Owners(key, "run", marks, has_logins=True)
        self.machine = RoomMachine(self.world, 0, tokens=Tokens(key), owners=self.owners, inherited=inherited)
        self.closed = {}

    def join(self, account, **hello):
        """The welcome, or the reason that there is none."""
        peer = object()
        admission = Admission()
        if account:
            admission = Admission(login=account.strip(), account=Account(account, ""), many_seats=True)
        self.machine.connect(peer, admission)
        self.machine.receive(peer, pack([HELLO, 1, hello]), 0)
        self.machine.handle_timer(self.machine.timer_ns)
        welcome = None
        for to, shared, own, close in self.machine.outgoing():
            message = unpack(shared + own)
            if close:
                self.closed[to] = close[1]
            elif to is peer and message[0] == WELCOME:
                welcome = message[-1]
        return welcome or self.closed[peer]


@pytest.mark.parametrize(
    ("owner", "other"), [("ann", "eve"), ("ann", "ann "), ("ann ", "ann"), ("ann", ""), ("", "ann")]
)
def test_a_token_is_of_no_use_under_another_login_and_does_not_disturb_its_owner(owner, other):
    room = Room()
    token = room.join(owner, name="ann")["token"]
    assert room.join(other, name="ann", token=token)["player"] == 2
    assert not room.closed
    assert room.join(owner, token=token)["player"] == 1


def test_a_token_from_a_server_that_marked_no_seats_goes_by_name():
    before = Room()
    token = before.join("ann")["token"]
    room = Room(before.world)
    assert room.join("eve", name="ann", token=token)["player"] == 2
    assert room.join("ann", token=token)["player"] == 1
    assert room.join("", name="ann", token=token)["player"] == 3


@pytest.mark.parametrize("key", [KEY, b"another folder's"])
def test_a_vacant_seat_waits_for_its_own_login(key):
    before = Room(seats=4)
    before.join("", name="bob")
    before.join("ann")
    before.join("bob")
    room = Room(before.world, before.owners.marks, key, Inherited.VACANT)
    assert room.machine.status().free_seats == 1
    assert room.join("eve", name="bob")["player"] == 4
    assert "3 kept for the logins" in room.join("", name="ann")
    assert "full" in room.join("ann ")
    assert [room.join(account, name="bob")["player"] for account in ("bob", "ann", "")] == [3, 2, 1]


def test_a_mark_differs_in_each_run():
    marks = {Owners(KEY, run, {}).assign(1, Account("ann", ""), [1]) for run in ("one", "two")}
    assert len(marks) == 2


@contextmanager
def visits(folder, *flags):
    """A server whose password is the account, with a dot for a space, and a function to join it with."""
    (folder / "login.py").write_text("async def check(login): return login.credential.replace('.', ' ')")
    with serving("arena", "--auth=login.py:check", *flags, cwd=folder) as server, ExitStack() as sockets:

        def join(password, **hello):
            socket = connect(
                server.url,
                additional_headers={"Authorization": f"Bearer {password}"},
                proxy=None,
                max_queue=None,
            )
            return wire.join(sockets.enter_context(socket), **hello)

        yield join
        server.communicate(timeout=wire.WAIT_SECONDS)


@pytest.mark.slow
def test_seats_stay_with_their_logins_through_a_resume_and_a_branch(tmp_path):
    with visits(tmp_path, "--resume") as join:
        token = join("ann.")["token"]
        join("bob")
    with visits(tmp_path, "--resume"):
        pass  # Nobody comes back, so the next part has only what this server read.
    with visits(tmp_path, "--resume") as join:
        assert join("ann", token=token)["player"] == 3
        assert join("ann.", token=token)["player"] == 1
    shutil.copytree(tmp_path / "recordings", tmp_path / "past")
    with visits(tmp_path, "--from=past") as join:
        assert [join(who, name="bob")["player"] for who in ("eve", "ann", "bob", "ann.")] == [4, 3, 2, 1]


async def test_a_seat_is_recorded_at_once_and_is_still_its_owners_after_a_reload(tmp_path):
    async def check(login):
        return login.credential

    async with serve(record=tmp_path, access=Access(check=check)) as server:
        room = server.rooms["main"]
        first_part = room.recording.path
        async with joined(server, password="ann ") as link:
            marks = dict(room._owners.marks)
            early = SimpleNamespace(tick=room.simulation.tick - 1, state=room.simulation.state)
            server.rooms.reload(server.rooms.recipe.rules)
            await until(lambda: room.machine.status().connected_players)
            assert (link.game.welcome.player, room._owners.marks) == (1, marks)
    with Reader.open(first_part) as reader:
        assert recorded_owners(reader, early) == marks != {}


@pytest.mark.slow
def test_a_seat_stays_with_its_login_when_its_room_moves_to_another_node(needs, tmp_path, monkeypatch):
    needs("redis-server")
    monkeypatch.setattr(Fleet, "_start_proxy", lambda fleet: "")  # The test dials each node itself.
    (tmp_path / "login.py").write_text("async def check(login): return login.credential.replace('.', ' ')")
    with ExitStack() as stack:
        fleet = Fleet(stack, tmp_path, "arena", proxy=True, size=1, flags=["--auth=login.py:check"])

        def join(node, password, **hello):
            url = fleet.nodes[node].url + "/rooms/den"
            headers = {"Authorization": f"Bearer {password}"}
            try:
                socket = connect(url, additional_headers=headers, proxy=None, max_queue=None)
            except InvalidStatus:  # The cluster has yet to settle.
                return None
            return wire.join(stack.enter_context(socket), **hello)

        token = wait_until(lambda: join("truetick-0", "ann."))["token"]
        fleet.ports["truetick-1"] = free_port()
        fleet.start("truetick-1")
        fleet.nodes["truetick-0"].terminate()
        fleet.nodes["truetick-0"].wait(25)
        assert wait_until(lambda: join("truetick-1", "ann", token=token))["player"] == 2
        assert join("truetick-1", "ann.", token=token)["player"] == 1
