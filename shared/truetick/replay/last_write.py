"""Looks back through a recording for the last write to a field: the work of `why` and `debug --watch`."""

from collections.abc import Iterator
from typing import NamedTuple

from truetick.errors import RecordingError, TruetickError
from truetick.replay.recording import Recording
from truetick.replay.watch import FieldWatch, FieldWrite


class FoundWrites(NamedTuple):
    """The last tick on which a field changed, and each change on that tick, in order."""

    tick: int
    writes: list[FieldWrite]

    @property
    def last(self) -> FieldWrite:
        """The last change. If the engine then only wrapped the value, it is the game's line that counts."""
        *earlier, last = self.writes
        if last.file is None and last.before and last.after and earlier and earlier[-1].hook == last.hook:
            return earlier[-1]._replace(after=last.after)
        return last


class WriteSearch:
    """Runs the ticks from one keyframe to the next, the latest first, until the field changes in some.

    Nothing short of running them would do, since a field may change and change back between two keyframes.
    """

    found: FoundWrites  # Once `steps` has ended.

    def __init__(self, recording: Recording, watch: FieldWatch, tick: int) -> None:
        self._recording = recording
        self._watch = watch
        self._tick = tick

    def run(self) -> FoundWrites:
        """Search to the end, and move the recording's progress bar by how far back that has got."""
        recording = self._recording
        progress = recording._progress
        recording._progress = None
        try:
            for ticks_searched, _ in enumerate(self.steps()):
                if progress:
                    progress(recording.first_tick + ticks_searched)
        finally:
            recording._progress = progress
        return self.found

    def steps(self) -> Iterator[int]:
        """Yield each tick as it is searched, so that a window can go on drawing. Raises if it finds none."""
        recording = self._recording
        watch = self._watch
        last = self._tick
        if last > recording.first_tick or last == 0:
            # Only line by line does a change show that the same hook then undoes.
            if self._has_writes(last):
                return
            watch.keep_to_present_entity()
            last -= 1
        else:
            recording._check_tick(last)

        while last > recording.first_tick:
            start_tick, start = recording._reader.cold_keyframe_before(last - 1)
            if recording._fixed_start is not None:
                start_tick = recording.first_tick
            changed_tick = None
            reached = None
            for sample in watch.samples(max(start_tick, recording.first_tick) + 1, last, start):
                if sample.hooks:
                    changed_tick = sample.tick
                reached = sample.tick
                yield sample.tick
            lost = [gap for gap in recording._warnings.lost if start_tick < gap[1] and gap[0] <= last]
            if reached != last or any(changed_tick is None or changed_tick < gap[0] for gap in lost):
                raise RecordingError(
                    f"{recording.path} is damaged: the last write may be on a lost tick, up to {last}"
                )
            if changed_tick is not None and self._has_writes(changed_tick):
                return
            last = start_tick

        if recording.first_tick == 0 and self._has_writes(0):
            return
        raise TruetickError(self._why_none())

    def _has_writes(self, tick: int) -> bool:
        self.found = FoundWrites(tick, self._watch.writes(tick))
        return bool(self.found.writes)

    def _why_none(self) -> str:
        recording = self._recording
        watch = self._watch
        (sample,) = watch.samples(self._tick, self._tick) if self._tick <= recording.last_tick else (None,)
        if recording.first_tick == 0 or (sample is not None and sample.after is None):
            return f"there is no such {watch.kind.__name__} from tick {recording.first_tick} to {self._tick}"
        message = f"it has not changed since tick {recording.first_tick}, where {recording.path} begins"
        if recording._reader.header.part > 1:
            message += ". Ask the part before, which `truetick info FOLDER --all` lists"
        return message
