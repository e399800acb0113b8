"""How each end of one connection learns that the other is still there."""

import math

from truetick.protocol.from_client import SeenMessage

CHECK_SECONDS = 0.25  # How often to count silence, and to say which snapshot we have if no input has said it.
SILENCE_SECONDS_MAX = 10  # Without a byte from the server. Over: the connection is taken to be dropped.
NODE_SILENCE_SECONDS_MAX = 4  # Likewise in a cluster, where a silent node has lost its rooms by then.
DOUBT_SECONDS = 2  # Likewise, before frames say that it may be.
_PACED_REPORT_SECONDS = 0.02  # The least time between two reports, while they set the server's rate.


class Silence:
    """How long the server has said nothing. It counts checks, so the server is not blamed if we freeze."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._was_heard = False  # Since the last check.

    def hear(self) -> None:
        self.seconds = 0.0
        self._was_heard = True

    def check(self, *, in_cluster: bool, extra_seconds: float) -> bool:
        """Call it every CHECK_SECONDS. It returns whether the silence has gone on for too long."""
        if self._was_heard:
            self._was_heard = False
            return False
        self.seconds += CHECK_SECONDS
        seconds_max = NODE_SILENCE_SECONDS_MAX if in_cluster else SILENCE_SECONDS_MAX
        return self.seconds >= seconds_max + extra_seconds


class SeenReports:
    """Tells the server which snapshot we have. It stops sending to a client that does not."""

    def __init__(self) -> None:
        self._tick = 0
        self._reported_at = -math.inf

    def note(self, tick: int, now: float) -> None:
        """That tick has been reported, as each input does too."""
        self._tick = tick
        self._reported_at = now

    def due(self, tick: int, now: float, speed: float, *, is_paced: bool) -> list[bytes]:
        """The report of that tick, if one is overdue."""
        wait = _PACED_REPORT_SECONDS if is_paced else CHECK_SECONDS / max(1, speed)
        if tick <= self._tick or now - self._reported_at < wait:
            return []
        self.note(tick, now)
        return [SeenMessage(tick).encode()]
