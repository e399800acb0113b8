"""A seat belongs to an account, which gets it back with no token."""

import pytest

import truetick as tt
from truetick.packing import pack, unpack
from truetick.protocol.keys import fingerprint_of, make_key
from truetick.protocol.messages import HELLO, WELCOME
from truetick.protocol.server.accounts import Account, guest_account, login_id, profile_account
from truetick.protocol.server.admission import Admission, Inherited
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.machine import RoomMachine
from truetick.protocol.server.owners import Owners, is_among
from truetick.protocol.server.tokens import Tokens
from truetick.recording.owners import recorded_owners
from truetick.recording.reader import Reader
from truetick.testing import Rig

from tests.games import Keys, Say, game_with, simulate

KEY = b"key"
ANN, BOB, EVE = (Admission(account=profile_account(name)) for name in ("ann", "bob", "eve"))


class Room:
    def __init__(self, before=None, key=KEY, run="run", inherited=Inherited.AWAY, has_logins=False, **limits):
        self.world = before.world if before else simulate(game_with(max_players=3))
        self.owners = Owners(key, run, before and before.owners.marks, has_logins=has_logins)
        self.machine = RoomMachine(
            self.world,
            0,
            tokens=Tokens(key),
            owners=self.owners,
            inherited=inherited,
            limits=Limits(**limits),
        )
        self.closed = {}
        self.welcomes = {}

    def hello(self, admission, **hello):
        self.peer = object()
        self.machine.connect(self.peer, admission)
        self.machine.receive(self.peer, pack([HELLO, 1, hello]), 0)
        return self.peer

    def tick(self):
        self.machine.handle_timer(self.machine.timer_ns)
        for to, shared, own, close in self.machine.outgoing():
            message = unpack(shared + own)
            if close:
                self.closed[to] = close[1]
            elif message[0] == WELCOME:
                self.welcomes[to] = message[-1]

    def join(self, admission, **hello):
        """The player, or the reason that there is none."""
        peer = self.hello(admission, **hello)
        self.tick()
        return self.closed.get(peer) or self.welcomes[peer]["player"]

    @property
    def token(self):
        return self.welcomes[self.peer]["token"]

    def account(self, player):
        return self.machine._roster.seats[player].account


@pytest.mark.parametrize("noticed", [True, False])
def test_a_program_that_is_started_again_plays_on_in_a_full_room(tmp_path, verified, noticed):
    path = tmp_path / "run.tick"
    rig = Rig("pong", record=path)
    rig.join("ann")
    dead = rig.join("bob", profile="bob")
    rig.run(0.3)
    dead.drop(1000, noticed=noticed)
    rig.run(0.3)
    stranger = rig.join("bob", profile="eve")
    again = rig.join("robert", profile="bob")
    rig.run(0.3)
    assert "full" in stranger.closed
    assert (again.player, again.closed, again.frame.connected) == (2, None, True)
    assert [(player.name, player.connected) for player in rig.world.players.values()] == [
        ("ann", True),
        ("bob", True),
    ]
    rig.close()
    assert verified(path, "pong")
    with Reader.open(path) as reader:
        assert list(recorded_owners(reader, rig._simulation)) == [2]  # A guest adds nothing to the file.


def test_the_new_program_inherits_no_key_or_refusal_and_each_of_its_commands_and_presses_runs_once():
    said = []
    inputs_seen = []

    def command(world, player, command):
        said.append(command.text)
        if command.text == "no":
            raise tt.Refuse("no")

    rig = Rig(game_with(command=command, step=lambda world, inputs: inputs_seen.extend(inputs.values())))
    for words in (["one", "no"], ["two"]):
        client = rig.join(profile="ann")  # The first is still connected when the second comes.
        rig.run(0.3)
        assert (client.player, inputs_seen[-1].boost) == (1, False)
        for text in words:
            client.send(Say(text=text))
        client.controls = Keys(boost=True, fire=True)
        rig.run(1 / 60)
        client.controls = Keys(boost=True)
        rig.run(0.3)
        assert len(client.refusals) == words.count("no")
    assert said == ["one", "no", "two"]
    assert sum(seen.fire for seen in inputs_seen) == 2


def test_it_comes_back_to_a_closed_room_and_past_the_limit_on_its_address():
    room = Room()
    room.join(ANN)
    room.world.state.open = False
    assert "closed to newcomers" in room.join(BOB)
    assert room.join(Admission(account=ANN.account, no_new_seat="too many")) == 1


def test_of_two_connections_of_one_account_on_one_tick_the_later_has_the_one_seat():
    room = Room()
    first = room.hello(ANN)
    assert room.join(ANN) == 1
    assert "connected again" in room.closed[first]
    assert len(room.world.state.players) == 1


def test_a_seat_that_is_going_is_not_come_back_to():
    room = Room()
    room.join(ANN)
    room.machine.lost(room.peer, keep_seat=False)
    assert not room.machine.has_seat_for(ANN)
    assert room.join(ANN) == 2
    room.world.world.kick(2, "rude")
    assert room.join(ANN) == 3


def test_where_no_seat_is_held_the_old_player_leaves_for_the_new():
    room = Room(reconnect_seconds_max=0)
    assert [room.join(ANN), room.join(ANN)] == [1, 2]
    assert list(room.world.state.players) == [2]


@pytest.mark.parametrize(("owner", "other"), [(ANN, EVE), (ANN, Admission()), (Admission(), EVE)])
def test_a_token_is_of_no_use_to_another_account(owner, other):
    room = Room()
    room.join(owner)
    assert room.join(other, token=room.token) == 2
    assert not room.closed


def test_a_token_from_a_server_without_accounts_holds_and_the_seat_becomes_the_profiles():
    before = Room()
    before.join(Admission())
    room = Room(before)
    assert [room.join(ANN, token=before.token), room.join(ANN)] == [1, 1]


def test_a_guest_keeps_its_account_across_a_drop_and_each_account_has_its_players_name():
    room = Room()
    room.join(Admission())
    account = room.account(1)
    assert room.join(Admission(), token=room.token) == 1
    assert room.account(1) == account == Account(account.id, "player 1", guest=True)
    room.join(ANN, name="Ann")
    assert room.account(2) == Account("key:ann", "Ann")


def test_a_plain_name_from_the_login_function_is_another_player_each_time():
    room = Room(has_logins=True)
    login = Admission(login="ann", account=Account("ann", "ann"), many_seats=True)
    room.hello(login)
    assert [room.join(login), room.join(login)] == [2, 3]
    assert not room.closed


def test_in_a_branch_each_account_has_its_own_seat_and_a_stranger_first_gets_one_that_is_nobodys():
    before = Room()
    for admission in (ANN, BOB, Admission()):
        before.join(admission)
    room = Room(before, run="branch", inherited=Inherited.VACANT)
    assert [room.join(who, name="x") for who in (BOB, EVE, Admission())] == [2, 3, 1]
    assert "full" in room.join(ANN)  # The guest has that seat now, and is not put out of it.


@pytest.mark.parametrize(("key", "players"), [(KEY, [2, 1]), (b"another folder's", [1, 2])])
def test_under_logins_a_branch_goes_by_account_or_without_the_key_by_verified_name(key, players):
    before = Room(has_logins=True)
    before.join(Admission(login="ann", account=Account("7", "ann")))
    room = Room(before, key, "branch", Inherited.VACANT, has_logins=True)
    namesake = Admission(login="ann", account=Account("8", "ann"))
    renamed = Admission(login="anna", account=Account("7", "anna"))
    assert [room.join(namesake), room.join(renamed)] == players


def test_short_marks_show_a_seat_only_to_its_account_under_the_same_key():
    before = Room()
    before.join(ANN)
    room = Room(before, run="branch")
    room.join(BOB)
    marks = room.machine.short_marks()
    assert [is_among(who.account, marks, KEY) for who in (ANN, BOB, EVE)] == [True, True, False]
    assert not is_among(ANN.account, marks, b"another")


def test_no_login_can_have_the_id_of_a_profile_a_guest_or_another_login():
    taken = [profile_account("a").id, guest_account().id]
    given = ["a", *taken, *map(login_id, taken)]
    assert len({*taken, *map(login_id, given)}) == len(taken) + len(given)
    assert login_id("ann") == "ann"


def test_a_key_is_for_one_server_and_host_and_any_change_to_it_is_seen():
    key = make_key(b"secret", "aa", "")
    # If either of these changes, every player loses their account.
    assert key == "4c6490ee2a82e09fb98be5d0b5fe187fdd29405b6aa202b0e6208db29e581a1feffefa13c9635c06"
    assert fingerprint_of(key, "aa") == "30e6d9290f424a7047cf225617712140"
    others = [make_key(b"other", "aa", ""), make_key(b"secret", "aa", "example.com")]
    assert len({fingerprint_of(one, "aa") for one in (key, *others)} - {None}) == 3
    assert fingerprint_of(key, "bb") is None
    for place, digit in enumerate(key):
        assert fingerprint_of(key[:place] + "01"[digit == "0"] + key[place + 1 :], "aa") is None
