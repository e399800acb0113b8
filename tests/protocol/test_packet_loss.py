"""The made-up network loses packets as TCP does."""

import math

import pytest

from truetick.errors import TruetickError
from truetick.protocol.network import Network, Pipe
from truetick.protocol.packet_loss import LostPacket

MS = 10**6
LOSSY = Network(lag=0.08, loss=0.02)


def delays_ms(network, count, gap_ms, size=20):
    """Of messages sent at an even pace, and taken as soon as they are due."""
    pipe, delays = Pipe(network, 1, 1), []

    def take_until(now_ns):
        while pipe.due_ns < now_ns:
            delays.append(pipe.due_ns / MS - len(delays) * gap_ms)
            assert int(pipe.take()[:9]) == len(delays) - 1

    for number in range(count):
        take_until(number * gap_ms * MS)
        pipe.put((b"%9d" % number).ljust(size), number * gap_ms * MS)
    take_until(math.inf)
    assert len(delays) == count
    return delays


@pytest.mark.parametrize(
    ("losses", "followers_ms", "arrives_ms"),
    [
        (1, [], 320),  # The timeout is the round trip and 200 ms.
        (2, [], 880),  # It doubles.
        (1, [100], 225),  # A follower's answer shows the gap.
        (1, [5], 145),  # A packet may be only late, so the sender waits a quarter of a round trip.
        (1, [250], 320),  # The timeout comes before this one's answer.
        (2, [30, 60, 130], 260),  # Only what follows the second try shows that it was lost too.
    ],
)
def test_a_lost_packet_comes_sooner_when_others_follow(losses, followers_ms, arrives_ms):
    packet = LostPacket(0, losses, 80 * MS)
    for follower_ms in followers_ms:
        packet.follow(follower_ms * MS)
    assert packet.arrives_ns == arrives_ms * MS


def test_lone_messages_are_lost_at_the_given_rate_and_wait_for_the_timeout():
    late = [delay for delay in delays_ms(LOSSY, 5000, 1000) if delay != 40]
    assert len(late) == pytest.approx(100, abs=25)
    assert min(late) == 320


def test_a_lost_packet_holds_up_those_behind_it():
    delays = delays_ms(LOSSY, 500, 50)
    first = next(place for place, delay in enumerate(delays) if delay != 40)
    assert delays[first : first + 4] == [175, 125, 75, 40]


def test_a_large_message_is_many_packets_and_loss_narrows_the_link():
    assert sum(delay > 40 for delay in delays_ms(LOSSY, 200, 2000, size=14_000)) > 25
    # The rule of thumb for TCP (Mathis and others, 1997) is 1.22 / sqrt(loss) packets for each round trip.
    seconds = delays_ms(LOSSY, 1, 0, size=5 * 10**6)[0] / 1000
    assert 5 * 10**6 / seconds == pytest.approx(1448 * 1.22 / math.sqrt(0.02) / 0.08, rel=0.3)


@pytest.mark.parametrize("loss", [2, 1, -0.1, math.nan])
def test_loss_is_a_fraction(loss):
    with pytest.raises(TruetickError, match=r"0\.02 for 2%"):
        Network(loss=loss)
