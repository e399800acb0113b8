"""What a client knows of a link that is narrow: how a long download is going, and a lowered rate."""

import math
from typing import NamedTuple

from truetick.protocol.from_server import WelcomeMessage

_SKIPS_MIN = 3  # A stall makes the server skip once. It takes this many for the link to count as slow.
_CALM_SECONDS = 3  # With no snapshot skipped, after which it no longer does.
_PACED_SECONDS = 15  # After a leap.
_GAPS_SMOOTHED = 8


class Download(NamedTuple):
    """A message that has partly arrived."""

    arrived_bytes: int
    size_bytes: int


class Downlink:
    """The client's machine keeps one for each connection, and the overlay shows what it says."""

    def __init__(self) -> None:
        self.download: Download | None = None  # Of a message that has been arriving for a while.
        self.slow_rate: float | None = None  # Snapshots a second, while the server sends only some of them.
        self.is_paced = False  # Whether the server may be setting its rate by how soon we report snapshots.
        self._paced_until_tick = 0
        self._part: Download | None = None
        self._tick: int | None = None
        self._skips = 0
        self._skipped_tick = 0
        self._gap_ticks = 0.0

    def note_part(self, arrived_bytes: int, size_bytes: int) -> bool:
        """Return whether a message that was arriving at the last look still is, and has got further."""
        before = self._part
        self._part = Download(arrived_bytes, size_bytes) if arrived_bytes else None
        if before is None or self._part is None or self._part == before:
            return False
        self.download = self._part
        return True

    def note_whole(self) -> None:
        self.download = None
        self._part = None

    def note_snapshot(self, tick: int, welcome: WelcomeMessage, *, leap: bool) -> None:
        if welcome.lockstep:  # Gaps are the rule there, and say nothing of the link.
            return
        if leap:
            self._paced_until_tick = tick + _PACED_SECONDS * welcome.tick_rate
        self.is_paced = tick < self._paced_until_tick
        gap_ticks = 0 if self._tick is None else tick - self._tick
        self._tick = tick
        if gap_ticks > math.ceil(welcome.tick_rate / welcome.snapshot_rate):
            self._skips += 1
            self._skipped_tick = tick
        elif not self._skips:
            return
        elif tick - self._skipped_tick > _CALM_SECONDS * welcome.tick_rate:
            self._skips = 0

        if self._skips < _SKIPS_MIN:
            self.slow_rate = None
            self._gap_ticks = gap_ticks
        else:
            self._gap_ticks += (gap_ticks - self._gap_ticks) / _GAPS_SMOOTHED
            self.slow_rate = welcome.tick_rate / max(1.0, self._gap_ticks)
