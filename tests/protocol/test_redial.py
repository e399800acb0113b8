"""The redial policy, on the virtual clock: when a client gives up on a connection, and how it gets back."""

from itertools import pairwise

import pytest

from truetick.protocol.client import redial
from truetick.protocol.client.endings import Disconnected, Dropped, RoomParked
from truetick.protocol.client.events import Dial, Finished, HangUp, Reconnecting
from truetick.protocol.client.liveness import NODE_SILENCE_SECONDS_MAX, SILENCE_SECONDS_MAX
from truetick.protocol.client.machine import ClientMachine
from truetick.protocol.from_server import ByeMessage
from truetick.protocol.messages import PARKED_TEXT, Close
from truetick.testing import Network, Rig

from tests.games import Churn, Say, Thing
from tests.protocol.fuzz import conversation

NODES = "ws://a?node=a ws://b?node=b"
A, B = NODES.split()


class Driver:
    """A client that has joined, with a network on which every later dial fails at once."""

    def __init__(self, places="", **options):
        self.now_ns = 0
        self.refusal = lambda: Dropped("refused")
        self.client = ClientMachine(None, 0, **{"seed": 1} | options)
        self.join(places)

    def join(self, places=""):
        self.client.opened(self.now_ns, "the server", places)
        for data in conversation(Churn).from_server[:2]:
            self.client.receive(data, self.now_ns)
        self.client.events()

    def run(self, until):
        """Return each event up to the first of that type, after its time in seconds."""
        seen = []
        while True:
            events = self.client.events()
            for event in events:
                seen.append((self.now_ns / 1e9, event))
                if isinstance(event, until):
                    return seen
                if isinstance(event, Dial):
                    self.client.dial_failed(self.refusal(), self.now_ns)
            if not events:
                self.now_ns = self.client.timer_ns
                self.client.handle_timer(self.now_ns)

    def dials(self):
        return [(seconds, event) for seconds, event in self.run(Finished) if isinstance(event, Dial)]


def test_waits_grow_to_a_limit_and_it_gives_up_in_time_with_the_cause():
    driver = Driver(reconnect_seconds=30)
    driver.client.lost(0)
    seen = driver.run(Finished)
    assert [event for _, event in seen[:2]] == [HangUp(give_up_seat=False), Reconnecting(seen[1][1].cause)]
    times = [0] + [seconds for seconds, event in seen if isinstance(event, Dial)]
    waits = [after - before for before, after in pairwise(times)]
    assert redial.WAIT_SECONDS_MIN / 2 <= waits[0] <= redial.WAIT_SECONDS_MIN
    assert all(redial.WAIT_SECONDS_MAX / 2 <= wait <= redial.WAIT_SECONDS_MAX for wait in waits[9:])
    ended_at, end = seen[-1]
    assert times[-1] < 30 <= ended_at <= 30 + redial.WAIT_SECONDS_MAX
    assert str(end.error) == "the connection to the server was lost, and 30 s of redialling did not help"


def test_a_client_waits_for_as_long_as_its_room_is_parked_and_says_so_once():
    driver = Driver(reconnect_seconds=30)
    driver.refusal = lambda: RoomParked(PARKED_TEXT) if driver.now_ns < 300e9 else Dropped("refused")
    driver.client.lost(0)
    seen = driver.run(Finished)
    causes = [str(event.cause) for _, event in seen if isinstance(event, Reconnecting)]
    assert causes == ["the connection to the server was lost", PARKED_TEXT]
    assert seen[-1][0] == pytest.approx(330, abs=2 * redial.WAIT_SECONDS_MAX)


def test_clients_do_not_all_come_back_at_once():
    firsts = set()
    for seed in range(5):
        driver = Driver(seed=seed)
        driver.client.lost(0)
        firsts.add(driver.run(Dial)[-1][0])
    assert len(firsts) == 5


@pytest.mark.parametrize(
    ("places", "seconds"), [("", SILENCE_SECONDS_MAX), (NODES, NODE_SILENCE_SECONDS_MAX)]
)
def test_silence_is_a_drop_and_sooner_in_a_cluster(places, seconds):
    noticed_at, event = Driver(places).run(Reconnecting)[-1]
    assert noticed_at == pytest.approx(seconds, abs=0.3)
    assert str(event.cause) == f"the server has sent nothing for {seconds} seconds"


def test_a_silent_node_is_tried_last_and_one_that_hands_a_room_on_first_and_at_once():
    silent = Driver(NODES)
    assert [dial.place for _, dial in silent.dials()[:5]] == [B, None, None, A, B]
    moved = Driver(NODES)
    moved.client.receive(ByeMessage(Close.MOVED, "moved").encode(), 0)
    patience = redial.NODE_DIAL_SECONDS_MAX
    assert moved.dials()[:3] == [(0, Dial(patience, "main", place)) for place in (A, None, B)]


@pytest.mark.parametrize(
    ("code", "options", "gives_up_seat"),
    [
        (Close.KICKED, {}, True),
        (Close.SHUTDOWN, {}, True),
        (Close.RESTARTING, {"reconnect_seconds": 0}, False),
    ],
)
def test_some_endings_are_final(code, options, gives_up_seat):
    client = Driver(**options).client
    client.receive(ByeMessage(code, "bye").encode(), 0)
    hang_up, finished = client.events()
    assert (hang_up, finished.error.code) == (HangUp(gives_up_seat), code)


def test_neither_the_first_dial_nor_a_refusal_is_tried_again():
    client = ClientMachine(None, 0)
    client.dial_failed(Dropped("refused"), 0)
    assert [type(event) for event in client.events()] == [Dial, Finished]
    driver = Driver()
    driver.client.lost(0)
    driver.run(Dial)
    driver.client.dial_failed(Disconnected("wrong password"), driver.now_ns)
    assert [str(event.error) for event in driver.client.events()] == ["wrong password"]


def test_only_a_connection_that_brings_a_snapshot_earns_the_whole_time_again():
    driver = Driver(reconnect_seconds=5)
    driver.client.lost(0)
    driver.run(Dial)
    driver.now_ns = 4 * 10**9
    driver.join()
    driver.client.lost(driver.now_ns)
    driver.run(Dial)
    driver.now_ns = 8 * 10**9
    driver.client.opened(driver.now_ns, "the server")
    driver.client.lost(driver.now_ns)
    assert 9 <= driver.run(Finished)[-1][0] <= 9 + redial.WAIT_SECONDS_MAX


def test_on_the_rig_a_long_stall_is_taken_for_a_drop_and_nothing_is_lost():
    rig = Rig(Churn, tick_rate=10)
    ann = rig.join(fps=5)
    rig.run(1)
    ann.stall(12)
    ann.send(Say(text="stalled"))
    rig.run(3)
    assert (ann.frame.connected, ann._machine.returns) == (False, 0)
    rig.run(11)
    assert (ann.frame.connected, ann._machine.returns, ann.player) == (True, 1, 1)
    assert ann.world.one(Thing, owner=1).path == ("stalled",)


def test_on_the_rig_a_clients_own_freeze_is_not_held_against_the_server():
    rig = Rig(Churn, tick_rate=10)
    ann = rig.join(fps=5)
    rig.run(1)
    ann.freeze(15)
    rig.run(17)
    assert (ann.frame.connected, ann._machine.returns) == (True, 0)


@pytest.mark.parametrize(("options", "gives_up"), [({}, False), ({"_reconnect_seconds": 60}, True)])
def test_on_the_rig_a_client_outlasts_any_outage_unless_it_is_given_a_limit(options, gives_up):
    rig = Rig(Churn, tick_rate=2, snapshot_rate=2, **options)
    ann = rig.join(fps=1)
    rig.run(2)
    ann.drop(70)
    rig.run(75)
    assert (ann.closed is not None, ann.player) == (gives_up, 1 if gives_up else 2)


def test_on_the_rig_a_client_that_drops_before_its_welcome_still_joins():
    rig = Rig(Churn)
    ann = rig.join()
    ann.drop(0.5)
    rig.run(1)
    assert (ann.closed, ann.player) == (None, 1)


@pytest.mark.parametrize("trouble", ["drop", "stall"])
def test_on_the_rig_a_long_outage_before_the_welcome_only_delays_the_join(trouble):
    rig = Rig(Churn, tick_rate=5, snapshot_rate=5)
    ann = rig.join(fps=2)
    getattr(ann, trouble)(15)
    rig.run(17)
    assert (ann.closed, ann.frame.connected) == (None, True)


def test_on_the_rig_the_server_does_not_hear_a_client_hang_up_during_a_stall():
    rig = Rig(Churn, tick_rate=5, snapshot_rate=5)
    ann = rig.join(fps=2)
    rig.run(1)
    ann.stall(35)
    rig.run(15)
    assert rig.world.players[1].connected
    rig.run(22)
    assert (ann.player, ann.frame.connected) == (1, True)


def test_on_the_rig_the_latest_drop_and_network_count_and_a_dropped_client_can_leave():
    rig = Rig(Churn, tick_rate=5, snapshot_rate=5)
    ann = rig.join(fps=2)
    rig.run(1)
    ann.drop(8)
    rig.run(1)
    ann.drop(0)
    rig.run(1)
    assert (ann.frame.connected, ann._machine.returns) == (True, 1)
    ann.set_network(Network(lag=24))
    rig.run(14)
    assert ann._machine.returns == 1
    ann.drop(5, noticed=False)
    ann.disconnect()
    rig.run(1)
    assert not rig.world.players
