"""When to start each frame, and what time it should show. Nothing here reads a clock or waits.

With vsync, presenting a frame blocks until the screen refreshes, and that paces the loop. With a cap, the
loop waits for deadlines of its own. The mode `vrr` is a cap that suits a variable-refresh screen.

A driver's word that vsync is on proves nothing, so the pacer watches the frames. If they come faster than
the screen refreshes, vsync is missing, simulated or no longer blocking, and a cap takes over.
"""

from collections import deque
from itertools import pairwise
from statistics import fmean, median

MODES = ("vsync", "capped", "uncapped", "vrr")
ASSUMED_REFRESH_HZ = 60  # When neither the driver nor the user says.
VRR_SHARE = 0.97  # Of the refresh rate: just inside the range of a variable-refresh screen.

# Judging whether vsync works. Each share is of the screen's period, the time from one refresh to the next.
JUDGED_FRAMES = 60  # It is judged by this many.
_TOO_FAST_SHARE = 0.995  # It does not work if frames are closer than this share of the shortest period.
_GUARD_SHARE = 0.75  # Frames are kept this far apart, so that the loop cannot race before it is judged.
# After it fails, it is not tried again for a while. The wait doubles with each failure.
_RETRY_NS_MIN = 2 * 10**9
_RETRY_NS_MAX = 64 * 10**9

# Taking the noise out of the time that a frame shows, under vsync.
_SNAP_SHARE = 0.3  # A frame that begins this near to a refresh is taken to be on it.
_DRIFT_GAIN = 0.03  # This much of the noise is left in, which keeps pulling the shown time to the real time.
_PERIOD_GAIN = 0.0005  # This much of it goes to correct our estimate of the period.

_CATCH_UP_FRAMES_MAX = 2  # A cap that falls further behind starts afresh, and does not rush to catch up.


class Pacer:
    """Paces one window's frames, in one of MODES.

    For each frame, call `begin`, draw and present it, call `presented`, and wait for the time that it
    returns. The times that frames show never go back, and never drift from the real time.
    """

    def __init__(self, mode: str, *, fps: float | None = None, refresh_hz: float = 0) -> None:
        """`fps` is the user's cap, if any. `refresh_hz` is the screen's rate, or 0 if it is not known."""
        self.mode = mode
        self.refresh_hz = refresh_hz or fps or ASSUMED_REFRESH_HZ
        self.cap_hz = fps or self.refresh_hz
        if mode == "vrr":
            self.cap_hz = min(self.cap_hz, self.refresh_hz * VRR_SHARE)
        self.vsync_holds = mode == "vsync"  # Vsync is wanted, and has not been seen to fail.

        # Drivers round the rate to a whole number, some of them down. So we learn the true period from the
        # frames, within 1 Hz of the rate that was stated.
        self._period_ns = 1e9 / self.refresh_hz
        self._period_ns_min = 1e9 / (self.refresh_hz + 1)
        self._period_ns_max = 1e9 / max(1, self.refresh_hz - 1)
        self._shown_ns: int | None = None  # The time that the last frame showed.

        # When each recent frame began, and how long presenting it blocked.
        self._starts_ns: deque[int] = deque(maxlen=JUDGED_FRAMES + 1)
        self._blocked_ns: deque[int] = deque(maxlen=JUDGED_FRAMES)
        self._retry_at_ns = 0
        self._retry_wait_ns = _RETRY_NS_MIN

        # A cap counts its deadlines from the start of one frame, the anchor, so that no error builds up.
        self._anchor_ns: int | None = None
        self._frames_since_anchor = 0

    @property
    def in_effect(self) -> str:
        """How frames are really being paced, in a few words for the player."""
        if self.vsync_holds:
            return f"vsync {self.refresh_hz:g}"
        if self.mode == "vsync":
            return f"capped {self.cap_hz:g} (no vsync)"
        if self.mode == "uncapped":
            return self.mode
        return f"{self.mode} {self.cap_hz:g}"

    def begin(self, now_ns: int) -> int:
        """Start a frame, and return the time that it should show.

        Under vsync, frames reach the screen a whole number of refreshes apart, but the moments at which they
        begin are noisy. Showing those moments would make steady motion judder, so we take the noise out.
        """
        self._starts_ns.append(now_ns)
        last_shown_ns = self._shown_ns
        if last_shown_ns is None:
            self._shown_ns = now_ns
            return now_ns

        shown_ns = now_ns
        if self.vsync_holds:
            elapsed_ns = now_ns - last_shown_ns
            refreshes = round(elapsed_ns / self._period_ns)
            noise_ns = elapsed_ns - refreshes * self._period_ns
            if refreshes != 0 and abs(noise_ns) <= _SNAP_SHARE * self._period_ns:
                shown_ns -= round(noise_ns * (1 - _DRIFT_GAIN))
                learnt_ns = self._period_ns + noise_ns * _PERIOD_GAIN
                self._period_ns = min(max(learnt_ns, self._period_ns_min), self._period_ns_max)
        self._shown_ns = max(last_shown_ns, shown_ns)
        return self._shown_ns

    def presented(self, now_ns: int, blocked_ns: int) -> int:
        """Note that the frame was presented, which took `blocked_ns`. Return when the next may begin."""
        if self.mode == "uncapped":
            return now_ns
        if self.mode == "vsync":
            self._judge_vsync(now_ns, blocked_ns)
        began_ns = self._starts_ns[-1]
        if self.vsync_holds and self.cap_hz >= self.refresh_hz:
            self._anchor_ns = None
            return began_ns + round(self._period_ns * _GUARD_SHARE)

        if self._anchor_ns is None:
            self._anchor_ns = began_ns
            self._frames_since_anchor = 0
        self._frames_since_anchor += 1
        due_ns = self._anchor_ns + round(self._frames_since_anchor * 1e9 / self.cap_hz)
        if now_ns - due_ns > _CATCH_UP_FRAMES_MAX * 1e9 / self.cap_hz:
            self._anchor_ns = None
        return due_ns

    def _judge_vsync(self, now_ns: int, blocked_ns: int) -> None:
        """Stop relying on vsync if frames come too fast, and try it again once presenting blocks."""
        self._blocked_ns.append(blocked_ns)
        if len(self._blocked_ns) < JUDGED_FRAMES:
            return
        if self.vsync_holds:
            # Both averages must be too short. Noise alone can lower the median, and a driver that refills its
            # queue after a hitch can lower the mean. SDL's simulated vsync lowers both, because it counts
            # whole milliseconds: 16 for 60 Hz.
            gaps_ns = [later - earlier for earlier, later in pairwise(self._starts_ns)]
            if max(fmean(gaps_ns), median(gaps_ns)) < _TOO_FAST_SHARE * self._period_ns_min:
                self.vsync_holds = False
                self._retry_at_ns = now_ns + self._retry_wait_ns
                self._retry_wait_ns = min(2 * self._retry_wait_ns, _RETRY_NS_MAX)
        elif now_ns >= self._retry_at_ns and median(self._blocked_ns) > self._period_ns / 2:
            self.retry_vsync()

    def retry_vsync(self) -> None:
        """Give vsync another chance, as when a hidden window is shown."""
        if self.mode == "vsync" and not self.vsync_holds:
            self.vsync_holds = True
            self._blocked_ns.clear()
