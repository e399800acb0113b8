"""What TCP makes of lost packets, for a made-up network.

A program never sees a packet go missing. TCP sends it again, and holds up all that came behind it until then.
How long that takes depends on how the sender finds out:

- If a later packet arrives, the receiver's answer shows the gap. That takes about a round trip.
- If none does, the sender waits for a timeout, which doubles each time that it runs out.

TCP also takes each loss as a sign of a crowded network, and shrinks its window, which is how many packets may
be on their way at once. So loss makes a link narrow too. The numbers here are those of Linux with CUBIC,
and `python -m tests.benchmarks.lossy` compares the outcome with the real thing.
"""

import math
import random
from collections import deque

PACKET_BYTES = 1448  # Of a message, in one packet on Ethernet.
_TIMEOUT_NS_MIN = 200 * 10**6  # On top of the round trip.
_TIMEOUT_NS_MAX = 120 * 10**9
# Of a round trip. The sender waits that much longer, in case a packet is only late.
_REORDERING_SHARE = 1 / 4
_TIMER_NS = 5 * 10**6  # The sender's timer is coarse, so a repair begins about this much later still.
# A receiver answers full packets at once. For a small one it waits about this long, in the hope of sending
# the answer along with data of its own. Until then, that packet keeps its place in the window.
_ANSWER_DELAY_NS = 30 * 10**6
_WINDOW_FIRST = 10
_WINDOW_MIN = 2
_WINDOW_KEPT = 0.7  # The share of the window that is left after a loss.
_WINDOW_GROWTH = 0.53  # Packets for each round trip in which the window is full.


class LostPacket:
    """A packet that has to be sent again. Packets that follow it bring that time forward."""

    def __init__(self, sent_ns: int, losses: int, round_trip_ns: int) -> None:
        """`losses` is how many times in a row it is lost."""
        self.losses = losses  # Those that the sender has yet to notice.
        self._sent_ns = sent_ns  # Of the latest try.
        self._round_trip_ns = round_trip_ns
        self._timeout_ns = round_trip_ns + _TIMEOUT_NS_MIN

    def follow(self, follower_ns: int) -> None:
        """Another packet is sent at that time, and gets through."""
        while self.losses and self._sent_ns + self._timeout_ns <= follower_ns:
            self._send_again(self._sent_ns + self._timeout_ns)
            self._timeout_ns = _doubled(self._timeout_ns)
        if self.losses and follower_ns >= self._sent_ns:
            patience_ns = round(self._round_trip_ns * _REORDERING_SHARE)
            noticed_ns = max(follower_ns, self._sent_ns + patience_ns) + self._round_trip_ns + _TIMER_NS
            self._send_again(min(noticed_ns, self._sent_ns + self._timeout_ns))

    def _send_again(self, now_ns: int) -> None:
        self._sent_ns = now_ns
        self.losses -= 1

    @property
    def arrives_ns(self) -> int:
        """When it gets through, if nothing more follows it."""
        sent_ns = self._sent_ns
        timeout_ns = self._timeout_ns
        for _ in range(self.losses):
            sent_ns += timeout_ns
            timeout_ns = _doubled(timeout_ns)
        return sent_ns + self._round_trip_ns // 2


def _doubled(timeout_ns: int) -> int:
    return min(2 * timeout_ns, _TIMEOUT_NS_MAX)


class LossySender:
    """One direction's TCP sender. A pipe gives it each message, and learns what holds that message up."""

    def __init__(self, seed: int) -> None:
        self._dice = random.Random(f"loss {seed}")
        self._unnoticed: list[LostPacket] = []
        self._window = float(_WINDOW_FIRST)
        self._in_flight: deque[int] = deque()  # For each packet on its way, when its answer comes back.
        # When the sender hears of a loss, and so shrinks the window. Losses until then count as one.
        self._shrinks_ns = math.inf
        self._has_shrunk = False
        self._full_until_ns = 0
        self._last_sent_ns = 0
        self._spare_bytes = 0  # In the last packet.

    @property
    def is_recovering(self) -> bool:
        """Whether a lost packet would still be noticed sooner for another message."""
        return bool(self._unnoticed)

    def send(
        self, size_bytes: int, start_ns: int, end_ns: int, loss: float, round_trip_ns: int
    ) -> tuple[int, list[LostPacket]]:
        """Send a message that the link would carry from `start_ns` to `end_ns` if it lost nothing.

        Return when its last packet first leaves, and those of its packets that are lost.
        """
        if self._last_sent_ns > start_ns:  # The last packet still waits for the window, so fill it up.
            shared_bytes = min(size_bytes, self._spare_bytes)
            self._spare_bytes -= shared_bytes
            size_bytes -= shared_bytes
        count = math.ceil(size_bytes / PACKET_BYTES)
        answer_delay_ns = _ANSWER_DELAY_NS if size_bytes < PACKET_BYTES else 0
        lost = []
        for number in range(1, count + 1):
            ready_ns = start_ns + (end_ns - start_ns) * number // count
            sent_ns = self._wait_for_window(max(ready_ns, self._last_sent_ns), round_trip_ns)
            self._in_flight.append(sent_ns + round_trip_ns + answer_delay_ns)
            self._last_sent_ns = sent_ns
            self._spare_bytes = count * PACKET_BYTES - size_bytes
            losses = 0
            while self._dice.random() < loss:
                losses += 1
            if losses:
                packet = LostPacket(sent_ns, losses, round_trip_ns)
                lost.append(packet)
                self._unnoticed.append(packet)
                self._shrinks_ns = min(self._shrinks_ns, sent_ns + round_trip_ns)
            elif self._unnoticed:
                for packet in self._unnoticed:
                    packet.follow(sent_ns)
                self._unnoticed = [packet for packet in self._unnoticed if packet.losses]
        return max(end_ns, self._last_sent_ns), lost

    def _wait_for_window(self, now_ns: int, round_trip_ns: int) -> int:
        """Return when the window has room for one more packet."""
        in_flight = self._in_flight
        while in_flight and (in_flight[0] <= now_ns or len(in_flight) + 1 > self._window):
            answered_ns = in_flight.popleft()
            self._resize_window(answered_ns)
            now_ns = max(now_ns, answered_ns)
        if len(in_flight) + 2 > self._window:
            self._full_until_ns = now_ns + round_trip_ns
        return now_ns

    def _resize_window(self, answered_ns: int) -> None:
        """A packet's answer has come. The window grows only while all of it is used."""
        if answered_ns >= self._shrinks_ns:
            self._window = max(_WINDOW_MIN, math.floor(self._window * _WINDOW_KEPT))
            self._shrinks_ns = math.inf
            self._has_shrunk = True
        elif answered_ns <= self._full_until_ns:
            if self._has_shrunk:
                self._window += _WINDOW_GROWTH / self._window
            else:
                self._window += 1
