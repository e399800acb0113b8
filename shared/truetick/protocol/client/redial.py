"""The one redial policy: how long to wait after a drop, where to dial, and when to give up."""

import random
from collections import deque

from truetick.protocol.client.endings import Disconnected, Dropped, RoomParked
from truetick.protocol.client.events import Dial
from truetick.protocol.messages import PARKED_TEXT, Close

DIAL_SECONDS_MAX = 10
NODE_DIAL_SECONDS_MAX = 3  # For one node of a cluster, when there are others to try.
WAIT_SECONDS_MIN = 0.1
WAIT_SECONDS_MAX = 2.0
_WAIT_GROWTH = 1.5
PLACES_MAX = 8


class Redial:
    """One spell of redialling. It lasts from a drop until a new connection has brought a snapshot.

    It goes in rounds: wait, and then try each place in turn. The waits grow, and each is random, so that a
    server that has restarted does not get everybody at once.
    """

    def __init__(self, drop: Dropped, seconds_max: float, dice: random.Random, now: float) -> None:
        self._drop = drop
        self._seconds_max = seconds_max
        self._give_up_at = now + seconds_max
        self._dice = dice
        self._longest_wait = WAIT_SECONDS_MIN
        self._skip_wait = drop.code == Close.MOVED  # The room is opening elsewhere, so there is no outage.
        self._room = ""
        self._places: list[str | None] = []
        self._round: deque[Dial] = deque()

    def dropped(self, drop: Dropped, room: str, nodes: list[str]) -> None:
        """Note the way back. `nodes` has the node that the lost connection led to, and then others."""
        self._drop = drop
        self._room = room
        self._round.clear()
        own = nodes[:1]
        others = nodes[1:PLACES_MAX]
        if not nodes or drop.code == Close.MOVED:
            # A node that hands a room on knows where it went.
            self._places = [*own, None, *others]
        else:
            # A node that has gone silent is tried last. The user's address is tried twice, because it may be
            # a proxy that chooses the silent node the first time.
            self._places = [*others, None, None, *own]

    def hear_of_parking(self, refusal: RoomParked, now: float) -> bool:
        """Begin the time again, since mending a server takes longer than a restart. True if it is news."""
        is_news = PARKED_TEXT not in str(self._drop)
        self._drop = refusal
        self._give_up_at = now + self._seconds_max
        return is_news

    def next_wait(self) -> float:
        """The seconds until the next round."""
        if self._skip_wait:
            self._skip_wait = False
            return 0.0
        longest = self._longest_wait
        self._longest_wait = min(WAIT_SECONDS_MAX, longest * _WAIT_GROWTH)
        return self._dice.uniform(longest / 2, longest)

    def begin_round(self, now: float) -> None:
        """Raises Disconnected if the time is up."""
        seconds_left = self._give_up_at - now
        if seconds_left <= 0:
            reason = f"{self._drop}, and {self._seconds_max:g} s of redialling did not help"
            raise Disconnected(reason, self._drop.code)
        patience = NODE_DIAL_SECONDS_MAX if len(self._places) > 1 else DIAL_SECONDS_MAX
        seconds = min(seconds_left, patience)
        self._round = deque(Dial(seconds, self._room, place) for place in self._places)

    def next_dial(self) -> Dial | None:
        """None once every place of this round has been tried."""
        return self._round.popleft() if self._round else None
