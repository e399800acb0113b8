"""When to start each frame, and what time it should show. Nothing here reads a clock or waits.

A driver's word that vsync is on proves nothing, so the pacer watches the frames. If they come faster than
the screen refreshes, vsync is missing, simulated or no longer blocking, and a cap takes over.
"""

from collections import deque
from itertools import pairwise
from statistics import fmean, median

MODES = ("vsync", "capped", "uncapped", "vrr")
ASSUMED_REFRESH_HZ = 60  # When neither the driver nor the user says.
VRR_SHARE = 0.97  # Of the refresh rate: just inside the range of a variable-refresh screen.

JUDGED_FRAMES = 60  # Vsync is judged by this many.
_GUARD_SHARE = 0.75  # Under vsync, frames are never closer than this share of the period.
_SNAP_SHARE = 0.3  # Noise up to this share of the period is taken out.
_DRIFT_GAIN, _PERIOD_GAIN = 0.03, 0.0005
_CATCH_UP_FRAMES = 2
_RETRY_NS_MIN, _RETRY_NS_MAX = 2 * 10**9, 64 * 10**9


class Pacer:
    """Each frame, call `begin`, draw and present, and then wait for the time that `presented` returns."""

    def __init__(self, mode: str, *, fps: float | None = None, refresh_hz: float = 0) -> None:
        self.mode = mode
        self.refresh_hz = refresh_hz or fps or ASSUMED_REFRESH_HZ
        self.cap_hz = fps or self.refresh_hz
        if mode == "vrr":
            self.cap_hz = min(self.cap_hz, self.refresh_hz * VRR_SHARE)
        self.vsync_holds = mode == "vsync"
        # Drivers round the rate to a whole number, some of them down, so the period is learnt within these.
        self._period_ns = 1e9 / self.refresh_hz
        self._shortest_ns, self._longest_ns = 1e9 / (self.refresh_hz + 1), 1e9 / max(1, self.refresh_hz - 1)
        self._starts: deque[int] = deque(maxlen=JUDGED_FRAMES + 1)
        self._blocked: deque[int] = deque(maxlen=JUDGED_FRAMES)
        self._shown_ns: int | None = None
        self._anchor_ns: int | None = None
        self._frames = 0  # Since the anchor.
        self._retry_at_ns, self._retry_ns = 0, _RETRY_NS_MIN

    @property
    def in_effect(self) -> str:
        if self.vsync_holds:
            return f"vsync {self.refresh_hz:g}"
        if self.mode == "uncapped":
            return self.mode
        return (
            f"capped {self.cap_hz:g} (no vsync)" if self.mode == "vsync" else f"{self.mode} {self.cap_hz:g}"
        )

    def begin(self, now_ns: int) -> int:
        """The time for this frame to show. It never goes back, and never drifts from `now_ns`."""
        self._starts.append(now_ns)
        last_ns, shown_ns = self._shown_ns, now_ns
        if self.vsync_holds and last_ns is not None:
            refreshes = round((now_ns - last_ns) / self._period_ns)
            noise_ns = now_ns - last_ns - refreshes * self._period_ns
            if refreshes and abs(noise_ns) <= _SNAP_SHARE * self._period_ns:
                shown_ns = now_ns - round(noise_ns * (1 - _DRIFT_GAIN))
                learnt_ns = self._period_ns + noise_ns * _PERIOD_GAIN
                self._period_ns = min(max(learnt_ns, self._shortest_ns), self._longest_ns)
        self._shown_ns = shown_ns if last_ns is None else max(last_ns, shown_ns)
        return self._shown_ns

    def presented(self, now_ns: int, blocked_ns: int) -> int:
        """Note how long presenting took. Return when the next frame may begin."""
        if self.mode == "uncapped":
            return now_ns
        if self.mode == "vsync":
            self._watch(now_ns, blocked_ns)
        if self.vsync_holds and self.cap_hz >= self.refresh_hz:
            self._anchor_ns = None
            return self._starts[-1] + round(self._period_ns * _GUARD_SHARE)
        if self._anchor_ns is None:
            self._anchor_ns, self._frames = self._starts[-1], 0
        self._frames += 1
        due_ns = self._anchor_ns + round(self._frames * 1e9 / self.cap_hz)
        if now_ns - due_ns > _CATCH_UP_FRAMES * 1e9 / self.cap_hz:
            self._anchor_ns = None
        return due_ns

    def _watch(self, now_ns: int, blocked_ns: int) -> None:
        self._blocked.append(blocked_ns)
        if len(self._blocked) < JUDGED_FRAMES:
            return
        if self.vsync_holds:
            # Noise alone can lower the median, and a driver's queue refilling after a hitch the mean.
            # SDL's simulated vsync lowers both, because it counts whole milliseconds: 16 for 60 Hz.
            gaps_ns = [later - earlier for earlier, later in pairwise(self._starts)]
            if max(fmean(gaps_ns), median(gaps_ns)) < 0.995 * self._shortest_ns:
                self.vsync_holds = False
                self._retry_at_ns = now_ns + self._retry_ns
                self._retry_ns = min(2 * self._retry_ns, _RETRY_NS_MAX)
        elif now_ns >= self._retry_at_ns and median(self._blocked) > self._period_ns / 2:
            self.retry_vsync()  # Presenting blocks again.

    def retry_vsync(self) -> None:
        """Give vsync another chance, as when a hidden window is shown."""
        if self.mode == "vsync" and not self.vsync_holds:
            self.vsync_holds = True
            self._blocked.clear()
