import pytest

from truetick.errors import TruetickError
from truetick.protocol.network import Network, Pipe
from truetick.testing import Rig

from tests.games import Churn, Keys


def delays(network, seed=1):
    """Of 2,000 messages of 100 bytes, sent 10 ms apart."""
    pipe, result = Pipe(network, seed, seed), []
    for number in range(2000):
        pipe.put(b"%100d" % number, number * 10**7)
    for number in range(2000):
        result.append(pipe.due_ns / 1e9 - number / 100)
        assert int(pipe.take()) == number
    return result


def test_lag_is_the_round_trip_and_jitter_never_reorders():
    seen = delays(Network(lag=0.15, jitter=0.03))
    assert 0.045 <= min(seen) < 0.06 < 0.1 < max(seen) <= 0.105


def test_stalls_come_now_and_then_and_end_in_a_burst():
    seen = delays(Network(stall=0.5, stall_every=2))
    assert max(seen) == pytest.approx(0.5, abs=0.01)
    assert sum(delay > 0.001 for delay in seen) / len(seen) == pytest.approx(0.2, abs=0.05)


def test_a_narrow_link_builds_a_queue():
    assert delays(Network(bytes_per_second=5000))[-1] == pytest.approx(20, abs=0.1)
    with pytest.raises(TruetickError, match="not negative"):
        Network(lag=-1)


def test_a_slow_reader_skips_snapshots_and_stays_near_the_present():
    rig = Rig("swarm", settings={"bodies": 300})
    client = rig.join(network=Network(bytes_per_second=6000), fps=5)
    rig.run(8)
    assert client._machine.downlink.slow_rate < 15
    assert rig.time - client.frame.time < 1.6


def test_a_seed_fixes_a_whole_run_of_the_rig():
    def run(seed):
        rig, drawn = Rig(Churn, seed=seed), []
        client = rig.join(network=Network(lag=0.1, jitter=0.04, stall=0.3, stall_every=0.5), clock_rate=1.001)
        client.controls = lambda frame: Keys(move=frame.time % 1)
        client.on_frame = lambda frame: drawn.append(frame.time)
        rig.run(1.5)
        return drawn, rig._simulation.digest()

    assert run(1) == run(1) != run(2)


def test_the_rig_refuses_impossible_times_and_rates():
    for mistake in (lambda rig: rig.run(-1), lambda rig: rig.join(fps=0), lambda rig: rig.join(clock_rate=0)):
        with pytest.raises(TruetickError, match="must be"):
            mistake(Rig(Churn))


def test_a_long_message_arrives_bit_by_bit_and_a_stall_makes_a_narrow_link_no_wider():
    pipe = Pipe(Network(bytes_per_second=1000), 1, 1)
    pipe.put(bytes(2000), 0)
    pipe.put(bytes(1000), 0)
    assert pipe.part_arrived(10**9) == (1000, 2000)
    pipe.hold(10**9, 11 * 10**9)
    assert pipe.part_arrived(5 * 10**9) == (1000, 2000)
    assert pipe.due_ns == 12 * 10**9
    pipe.take()
    assert pipe.due_ns == 13 * 10**9
