"""A room's recording as its host sees it: when to begin a new part, and what to tell the operator."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from truetick import text
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.tokens import Tokens
from truetick.recording.format import Header
from truetick.recording.recorder import Recorder
from truetick.simulation.simulation import Simulation
from truetick.timing.clocks import Clock, utc_now
from truetick_server.observing.reports import RecordingReport
from truetick_server.storage.claims import Claim
from truetick_server.storage.disk import ASKED_EVERY_NS, Disk
from truetick_server.storage.recording_files import RecordingFiles

GROWTH_REPORT_SECONDS = 10
# A new part drops what `world.cached` holds, and a stack of bodies falls if that happens every few seconds.
CACHED_RETRY_SECONDS = 10


def header_after(old: Header, simulation: Simulation, tokens: Tokens) -> Header:
    """The header of the part that follows `old`, and goes on from that world."""
    return replace(
        old,
        started=utc_now(),
        part=old.part + 1,
        parent={"epoch": old.epoch, "tick": simulation.tick, "digest": simulation.digest()},
        nonces=tokens.nonces(simulation.state.players),
    )


class RoomRecording:
    """Joins a machine's recorder to the disk. A recording that fails never stops its room.

    Give `recorder` to the machine, and then call `begin`, so that the first write has a keyframe in it.
    """

    __slots__ = (
        "_clock",
        "_disk",
        "_has_failed",
        "_limits",
        "_opening_bytes",
        "_part_began_ns",
        "_simulation",
        "_tokens",
        "files",
        "recorder",
    )

    files: RecordingFiles

    def __init__(
        self, header: Header, simulation: Simulation, tokens: Tokens, disk: Disk, limits: Limits, clock: Clock
    ) -> None:
        header = disk.with_rules_kept(header, simulation.rules)
        self.recorder = Recorder(header, simulation, limits.recorder_backlog_bytes_max, self._header_if_full)
        self._simulation = simulation
        self._tokens = tokens
        self._disk = disk
        self._limits = limits
        self._clock = clock
        self._part_began_ns = clock.now_ns()
        self._opening_bytes = 0
        self._has_failed = False

    def begin(self, claim: Claim | None) -> None:
        self.files = self._disk.add(self.recorder, claim)
        self._opening_bytes = self.files.written_bytes

    @property
    def path(self) -> Path:
        return self.files.path

    def _header_if_full(self) -> Header | None:
        """The recorder asks before each keyframe. After a failure, only a new part can be written."""
        files = self.files
        header = self.recorder.header
        now_ns = self._clock.now_ns()
        seconds = (now_ns - self._part_began_ns) / 1e9
        size_bytes = files.part_bytes
        if header.parent and files.written_tick < header.parent.get("tick", 0):
            size_bytes = 0  # The disk is behind, so that size is still the last part's.
        is_full = size_bytes >= self._limits.part_bytes_max or seconds >= self._limits.part_seconds_max
        rooms = len(self._disk.recordings)
        is_full_for_retention = self._disk.retention.part_is_full(size_bytes, seconds, rooms)
        if not (is_full or is_full_for_retention or self._is_time_to_retry()):
            return None
        self._part_began_ns = now_ns
        return header_after(header, self._simulation, self._tokens)

    def _is_time_to_retry(self) -> bool:
        """Whether a write has failed, and the game can bear a new part."""
        simulation = self._simulation
        if not self.files.failure:
            return False
        ticks_since_drop = simulation.tick - self.recorder.cold_keyframe_tick
        return simulation.cache.is_cold or ticks_since_drop >= simulation.setup.ticks(CACHED_RETRY_SECONDS)

    def needs_minding(self, now_ns: int) -> bool:
        """Whether the room is lost, or `after_tick` has anything to do."""
        files = self.files
        is_failing = files.failure is not None or self._has_failed or self.recorder.dropping
        return is_failing or files.is_lost or now_ns - self._disk.asked_ns >= ASKED_EVERY_NS

    def after_tick(
        self, now_ns: int, log: logging.LoggerAdapter[logging.Logger], warn: Callable[..., None]
    ) -> None:
        """Have the disk write if that is due, and say how it is going. `warn` is for what would repeat."""
        files = self.files
        self._disk.after_tick(now_ns)
        if files.failure is not None:
            self._has_failed = True
            warn("RECORDING HAS STOPPED, and the game goes on: %s: %s", files.path, files.failure)
        elif self.recorder.dropping:
            warn("THE DISK CANNOT KEEP UP, so %s will have a gap", files.path)
        elif self._has_failed:
            self._has_failed = False
            log.warning("recording again, to %s", files.path)

    def log_growth(self, log: logging.LoggerAdapter[logging.Logger]) -> None:
        """Call it once the room has run for GROWTH_REPORT_SECONDS."""
        if self.files.failure is None and not self.recorder.dropping:
            per_hour = (self.files.written_bytes - self._opening_bytes) * 3600 / GROWTH_REPORT_SECONDS
            log.info("the recording is growing by about %s an hour", text.size(per_hour))

    def close(self, *, resumable: bool) -> None:
        """The disk's thread finishes the file. Unless it is resumable, the folder then forgets the room."""
        self.files.resumable = resumable
        self.files.closing = True

    def report(self) -> RecordingReport:
        files = self.files
        recorder = self.recorder
        return RecordingReport(
            is_writing=files.failure is None,
            is_losing_ticks=files.failure is not None or recorder.dropping,
            written_bytes=files.written_bytes,
            backlog_bytes=recorder.backlog_bytes,
            lag_seconds=(recorder.tick - files.written_tick) / recorder.header.setup.tick_rate,
        )
