"""The server's state machine, fed bytes by hand."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import truetick as tt
from truetick.packing import pack, unpack
from truetick.protocol.from_client import DECODERS
from truetick.protocol.messages import BOOKMARK, BYE, COMMAND, HELLO, INPUT, REFUSED, SEEN, SNAPSHOT, Close
from truetick.protocol.server import events
from truetick.protocol.server.admission import Admission
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.machine import RoomMachine
from truetick.protocol.server.peer import STATES, PeerState
from truetick.protocol.server.requests import Stop

from tests.games import Blank, Churn, Keys, game_with, simulate

NEUTRAL = Keys()._codes()


class Client:
    """Stands for a connection, and keeps what it was sent."""

    def __init__(self):
        self.heard = []
        self.close = None


class Bench:
    def __init__(self, game=Blank, **limits):
        self.simulation = simulate(game)
        self.room = RoomMachine(self.simulation, 0, limits=Limits(**limits))
        self.inputs = self.simulation.inputs

    def connect(self, hello=(HELLO, 1, {}), **admission):
        peer = Client()
        self.room.connect(peer, Admission(**admission))
        if hello:
            self.send(peer, hello)
        self.tick()
        return peer

    def send(self, peer, message):
        self.room.receive(peer, message if isinstance(message, bytes) else pack(message), 0)

    def hold(self, peer, stamp, **values):
        self.send(peer, [INPUT, stamp, Keys(**values)._codes(), 0, 0])

    def tick(self, count=1):
        """Returns player 1's input on each tick."""
        applied = []
        for _ in range(count):
            self.room.handle_timer(self.room.timer_ns)
            applied.append(self.inputs[1])
            for peer, shared, own, close in self.room.outgoing():
                peer.heard.append(unpack(shared + own))
                peer.close = close
        return applied


def with_move(value):
    return [INPUT, 5, (value, *NEUTRAL[1:]), 0, 0]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (b"", "must be msgpack"),
        (b"\xc1", "must be msgpack"),
        (b"\xdc\x0f\xff" * 1000, "must be msgpack"),
        (bytes(5000), "4096 bytes at most"),
        ({"a": 1}, "must be an array"),
        ([99], "cannot send this message"),
        ([HELLO, 1, {}], "cannot send this message"),
        *(
            (with_move(bad), "Keys.move takes an integer")
            for bad in (math.nan, math.inf, 1e308, 32768, True, "1", None)
        ),
        ([INPUT, 5, (0,), 0, 0], "list of 7 integers"),
        ([INPUT, -1, NEUTRAL, 0, 0], "tick and delay"),
        ([INPUT, 5, NEUTRAL, 0, math.nan], "tick and delay"),
        ([SEEN, 10**6], "never sent"),
        ([COMMAND, 2, 0, ["hi"]], "no gap"),
        ([COMMAND, 1, 7, ["hi"]], "no command of type 7"),
        ([COMMAND, 1, 0, ["x" * 21]], "Say.text takes text of at most 20"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_message_closes_that_connection_alone_with_a_reason(message, reason):
    bench = Bench(Churn)
    culprit, bystander = bench.connect(), bench.connect()
    bench.send(culprit, message)
    assert bench.tick(6) == [Keys()] * 6
    assert culprit.heard[-1][:2] == (BYE, Close.BAD_MESSAGE)
    assert reason in culprit.heard[-1][2]
    assert bystander.heard[-1][:2] == (SNAPSHOT, 6)
    assert list(bench.simulation.world.players) == [2]


anything = st.recursive(
    st.integers(-2, 3) | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary() | st.none(),
    st.lists,
    max_leaves=5,
)


@given(
    st.lists(st.binary() | st.tuples(st.integers(0, 3), st.lists(anything, max_size=4)), max_size=3),
    st.booleans(),
)
def test_no_message_can_raise(messages, greeted):
    bench = Bench(Churn)
    peer = bench.connect((HELLO, 1, {}) if greeted else None)
    for message in messages:
        bench.send(peer, message if isinstance(message, bytes) else [message[0], *message[1]])
    bench.tick(2)
    assert not bench.room.status().stopped


@pytest.mark.parametrize(
    ("hello", "code", "reason"),
    [
        ([HELLO, 2, {}], Close.WRONG_VERSION, "version 1, and the client 2"),
        ([HELLO, 1, {"schema": "00"}], Close.WRONG_GAME, "wrong game"),
        ([HELLO, 1, {"name": "\x1b[2J"}], Close.BAD_MESSAGE, "control characters"),
        ([HELLO, 1, {"types": "Ref"}], Close.BAD_MESSAGE, "an array of names"),
        ([HELLO, 1, {"name": "x" * 33}], Close.BAD_MESSAGE, "at most 32"),
        (with_move(0), Close.BAD_MESSAGE, "a newcomer cannot"),
    ],
)
def test_a_bad_hello_never_becomes_a_player(hello, code, reason):
    bench = Bench()
    _, said_code, said = bench.connect(hello).heard[-1]
    assert (said_code, bench.simulation.next_player) == (code, 1)
    assert reason in said


class Fuse(tt.Entity):
    left = tt.Timer()
    after = tt.Ref("Fuse")


@pytest.mark.parametrize("schema", [None, "that of an older version of the game"])
def test_a_client_that_lacks_a_type_of_field_is_told_so_and_is_sent_no_schema(schema):
    bench = Bench(game_with(entities=(Fuse,)))
    ((number, code, reason),) = bench.connect([HELLO, 1, {"schema": schema, "types": ["Ref"]}]).heard
    assert (number, code, bench.simulation.next_player) == (BYE, Close.WRONG_GAME, 1)
    assert "needs a newer truetick than this client's, for Timer fields" in reason
    assert bench.connect([HELLO, 1, {"types": ["Timer", "Ref", "Later"]}]).close is None
    assert bench.simulation.next_player == 2


def test_an_input_waits_for_its_tick_and_a_late_one_takes_the_next():
    bench = Bench()
    peer = bench.connect()
    bench.hold(peer, 4, move=1)
    assert [keys.move for keys in bench.tick(4)] == [0, 0, 1, 1]
    bench.hold(peer, 2, move=-1)
    assert [keys.move for keys in bench.tick(1)] == [-1]


def test_presses_queue_and_a_burst_of_them_is_bounded():
    bench = Bench(presses_queued_max=3)
    peer = bench.connect()
    for _ in range(60):
        bench.hold(peer, 1, fire=True)
    assert [keys.fire for keys in bench.tick(5)] == [True, True, True, False, False]


def test_when_a_player_goes_silent_axes_and_buttons_lapse_and_the_rest_hold():
    bench = Bench()
    bench.hold(bench.connect(), 2, move=1, boost=True, aim=1, slot=4)
    applied = bench.tick(34)
    assert applied[29] == Keys(move=1, boost=True, aim=1, slot=4)
    assert applied[33] == Keys(aim=1, slot=4)


def test_commands_run_in_order_a_few_each_tick_and_the_excess_is_refused():
    heard = []
    game = game_with(command=lambda world, player, say: heard.append((world.tick, say.text)))
    bench = Bench(game, commands_per_tick_max=2, commands_queued_max=3)
    peer = bench.connect()
    for number, text in enumerate("abcd", start=1):
        bench.send(peer, [COMMAND, number, 0, [text]])
    bench.tick(3)
    assert heard == [(2, "a"), (2, "b"), (3, "c")]
    assert (REFUSED, 4, "too many commands at once") in peer.heard


def test_seats_doors_kicks_and_the_end():
    bench = Bench(game_with(max_players=1))
    world = bench.simulation.world
    first = bench.connect()
    assert "full" in bench.connect().heard[-1][2]
    bench.room.lost(first, keep_seat=False)
    second = bench.connect()
    assert list(world.players) == [2]
    world.open = False
    assert "closed to newcomers" in bench.connect().heard[-1][2]
    watcher = bench.connect(None, spectator=True)
    world.end()
    bench.tick()
    assert [message[:2] for message in watcher.heard[-2:]] == [(SNAPSHOT, world.tick), (BYE, Close.ENDED)]
    assert not bench.room.is_connected(second)


def test_a_kicked_player_is_told_why_and_leaves_on_the_next_tick():
    bench = Bench(game_with(join=lambda world, player: world.kick(player, "rude")))
    assert bench.connect().heard[-1] == (BYE, Close.KICKED, "kicked: rude")
    bench.tick()
    assert not bench.simulation.world.players


def test_a_crash_tells_clients_the_tick_and_none_of_the_games_data():
    bench = Bench(game_with(step=lambda world, inputs: world.tick < 2 or {}["secret"]))
    peer = bench.connect()
    bench.room.events()
    bench.tick()
    assert peer.close == (Close.CRASHED, "the game raised KeyError in step on tick 2")
    (event,) = bench.room.events()
    assert (type(event), event.crash.tick, event.kept_connections) == (events.Crashed, 2, False)


def test_events_tell_of_each_coming_and_going_once_and_most_ticks_have_none():
    bench = Bench()
    ann = bench.connect([HELLO, 1, {"name": "ann"}])
    token = ann.heard[0][2]["token"]
    assert list(bench.room.events()) == [events.Joined(1, "ann")]
    bench.tick(5)
    assert list(bench.room.events()) == []
    bench.send(ann, [BOOKMARK, 4])
    bench.room.lost(ann, keep_seat=True)
    bench.tick()
    again = bench.connect([HELLO, 1, {"token": token}])
    bench.room.lost(again, keep_seat=False)
    bench.tick()
    bench.room.request(Stop(Close.SHUTDOWN, "bye"))
    assert list(bench.room.events()) == [
        events.Bookmarked(4, 1),
        events.WentAway(1, "ann"),
        events.CameBack(1, "ann"),
        events.Left(1, "ann"),
        events.Ended(Close.SHUTDOWN, "bye"),
    ]


def test_events_tell_of_a_slow_tick_and_of_time_that_was_given_up():
    room = Bench().room
    assert room.handle_timer(room.timer_ns - 1) is False
    assert room.handle_timer(room.timer_ns + 10**9) is True
    room.report_cost(16_000_000)
    room.report_cost(17_000_000)
    assert list(room.events()) == [
        events.FellBehind(1, 10**9, 60, 60),
        events.Overran(1, 17_000_000, 16_666_666),
    ]


def test_a_room_that_stands_empty_closes_unless_somebody_is_on_their_way_in():
    room = RoomMachine(simulate(Blank), 0, limits=Limits(room_empty_seconds_max=1), closes_when_empty=True)
    room.connect("slow", Admission())
    for _ in range(120):
        room.handle_timer(room.timer_ns)
    assert not room.status().stopped
    room.require_hello("slow")
    room.handle_timer(room.timer_ns)
    assert [event.code for event in room.events()] == [Close.EMPTY]


def test_every_state_has_a_row_and_every_message_is_allowed_in_one():
    assert set(STATES) == set(PeerState)
    assert set().union(*(rules.may_send for rules in STATES.values())) == set(DECODERS)
