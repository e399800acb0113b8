"""Keeps what a client's last frames were made from, so that a bookmark can put them in the recording.

A journal holds no frames. It holds each call that was made on the `FrameMaker`, and every few seconds a
checkpoint: the state from which those calls can be made again. docs/reference/recording-format.md has the
format of what it packs, and `replay/redrawing.py` reads that.
"""

from collections import deque
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, NamedTuple

from truetick.packing import compressor, pack
from truetick.prediction.frame import Frame
from truetick.protocol.client.frame_maker import Base, FrameMaker, Timing
from truetick.protocol.from_client import InputMessage

VERSION = 1
SPAN_SECONDS = 20
ENTRIES_MAX = 30_000  # Over any of these three: the oldest frames go, and the span is shorter.
HELD_BYTES_MAX = 2**21  # Of messages.
BASES_BYTES_MAX = 2**23  # Of the checkpoints' snapshots. A world of more than half of this is not kept.

# What an entry starts with.
FRAME = 0
SNAPSHOT = 1
INPUT = 2
RECONNECTION = 3
REFUSALS = 4
CHECKSUM = 5

_CHECKPOINT_SECONDS = 2
_CHECKPOINTS_IN_AN_UPLOAD_MIN = 8  # So that the frames of a large world can be cut to nearly fill an upload.
_SMALL_ENTRY_BYTES = 32  # About what any entry but a snapshot takes when it is packed.
_ESTIMATE_MARGIN = 0.95


class _Checkpoint(NamedTuple):
    """What `FrameMaker.restore` needs."""

    base: Base
    messages: list[bytes]
    state: dict[str, Any]


@dataclass(slots=True)
class _Stretch:
    """The entries from one checkpoint to the next."""

    checkpoint: _Checkpoint | None  # None if it begins with the first snapshot.
    first_frame: int  # How many frames came before it.
    entries: list[tuple[Any, ...]] = field(default_factory=list)
    size_bytes: int = 0
    seconds: float = 0.0


class Journal:
    """The last SPAN_SECONDS of one player's frames. The client's machine tells it of all that goes into them.

    A checkpoint is made in three steps, so that nothing large is copied. At a snapshot, the decoder's state
    is held on to as the base. A few frames later, once no earlier snapshot is needed, the small rest is
    saved. One frame after that, it is known whether that will do.
    """

    def __init__(self, maker: FrameMaker, upload_bytes_max: int) -> None:
        """Make it just after the maker's first snapshot, and then add that snapshot."""
        self._maker = maker
        self._stretch_bytes_max = upload_bytes_max // _CHECKPOINTS_IN_AN_UPLOAD_MIN
        self._name = maker.first_tick  # It tells these frames from those of the player's other programs.
        self._frame_count = 0
        self._stretches: deque[_Stretch] = deque()
        self._last = _Stretch(None, 0)  # It is not among the stretches if it has grown too large.
        self._base: Base | None = None
        self._since_base: list[bytes] = []
        self._held_frames: int | None = None  # As it was at a checkpoint that has yet to prove good.

    def start_at_first_snapshot(self) -> None:
        """The maker has taken nothing over from another, so no checkpoint is needed to begin from."""
        self._stretches.append(self._last)

    def follow(self, maker: FrameMaker) -> bool:
        """Go on with the maker of a new session, before its first snapshot is added. False if it cannot."""
        old = self._maker
        is_same_player = maker.welcome.player == old.welcome.player
        if not (is_same_player and maker.schema is old.schema and maker.is_same_world(old)):
            return False
        self._abandon_checkpoint()
        self._maker = maker
        self._add((RECONNECTION,))
        return True

    def add_snapshot(self, message: bytes, ping: float | None) -> None:
        self._add((SNAPSHOT, message, None if ping is None else round(ping * 1000)), len(message))
        is_due = self._is_checkpoint_due()
        if self._base is not None:
            self._since_base.append(message)
            if sum(map(len, self._since_base)) > HELD_BYTES_MAX:  # No frames are being drawn.
                self._abandon_checkpoint()
        elif is_due and self._maker.snapshot_bytes <= BASES_BYTES_MAX // 2:
            self._base = self._maker.base()
        if is_due:  # Until then the last stretch is small, so no limit can have been passed by much.
            self._trim()

    def add_input(self, message: InputMessage) -> None:
        self._add((INPUT, message.tick, message.codes, message.delay_steps))

    def add_frame(self, timing: Timing, frame: Frame) -> None:
        if frame.refusals or frame.commands_lost:
            types = self._maker.schema.commands
            refusals = [
                (types.index(type(command)), command._to_plain(), reason)
                for command, reason in frame.refusals
                if type(command) in types  # One from before a reload is of another class.
            ]
            self._add((REFUSALS, refusals, frame.commands_lost), len(pack(refusals)))
        predictor = self._maker.predictor
        self._add((FRAME, *timing, frame.connected))
        self._frame_count += 1
        self._last.seconds += timing.seconds
        if predictor and predictor.has_just_reconciled:
            self._add((CHECKSUM, predictor.checksum()))

        if self._held_frames is not None:
            if predictor and predictor.held_frames != self._held_frames:
                self._abandon_checkpoint()
            self._held_frames = None
        elif self._base is not None and self._maker.can_save(self._base):
            self._begin_stretch(self._base)
        elif len(self._last.entries) > ENTRIES_MAX:  # No snapshots are coming.
            self._trim()

    def _add(self, entry: tuple[Any, ...], size_bytes: int = _SMALL_ENTRY_BYTES) -> None:
        self._last.entries.append(entry)
        self._last.size_bytes += size_bytes

    # Checkpoints

    def _is_checkpoint_due(self) -> bool:
        last = self._last
        return (
            not self._stretches
            or last.seconds >= _CHECKPOINT_SECONDS
            or last.size_bytes >= self._stretch_bytes_max
        )

    def _begin_stretch(self, base: Base) -> None:
        maker = self._maker
        self._last = _Stretch(_Checkpoint(base, self._since_base, maker.save()), self._frame_count)
        self._stretches.append(self._last)
        self._base = None
        self._since_base = []
        self._held_frames = maker.predictor.held_frames if maker.predictor else 0

    def _abandon_checkpoint(self) -> None:
        """Give up one that is being made. If it has begun a stretch, that joins the stretch before."""
        self._base = None
        self._since_base = []
        if self._held_frames is None:
            return
        self._held_frames = None
        if self._stretches:
            self._stretches.pop()
        if self._stretches:
            before = self._stretches[-1]
            before.entries += self._last.entries
            before.size_bytes += self._last.size_bytes
            before.seconds += self._last.seconds
            self._last = before

    def _trim(self) -> None:
        """Drop the oldest stretches that the span does not need, or that are over a limit."""
        stretches = self._stretches
        while (
            len(stretches) > 1
            and sum(stretch.seconds for stretch in islice(stretches, 1, None)) > SPAN_SECONDS
        ):
            stretches.popleft()
        while stretches and (
            sum(len(stretch.entries) for stretch in stretches) > ENTRIES_MAX
            or sum(stretch.size_bytes for stretch in stretches) > HELD_BYTES_MAX
            or len(stretches) * self._maker.snapshot_bytes > BASES_BYTES_MAX
        ):
            stretches.popleft()
        if not stretches:
            self._last = _Stretch(None, self._frame_count)

    # Packing

    def packed(self, size_bytes_max: int) -> bytes | None:
        """The latest frames, as many as fit in that many bytes. None if not even the last few do."""
        self._trim()
        stretches = list(self._stretches)
        if self._held_frames is not None:  # The last checkpoint is unproven, and has no frames yet anyway.
            stretches = stretches[:-1]
        while stretches:
            data = self._pack(stretches)
            if len(data) <= size_bytes_max:
                return data
            # Packing is slow, so drop at once about as much as is too much.
            wanted_bytes = _size_bytes(stretches) * size_bytes_max / len(data) * _ESTIMATE_MARGIN
            del stretches[0]
            while len(stretches) > 1 and _size_bytes(stretches) > wanted_bytes:
                del stretches[0]
        return None

    def _pack(self, stretches: list[_Stretch]) -> bytes:
        """The welcome is left out, because it has the token and the room's code."""
        maker = self._maker
        start = None
        if stretches[0].checkpoint is not None:
            base, messages, state = stretches[0].checkpoint
            start = (base.tick, base.make_sync(), base.private_rows, messages, state)
        body = {
            "version": VERSION,
            "name": self._name,
            "first_frame": stretches[0].first_frame,
            "source": maker.rules.identity.source if maker.rules else "",
            "predicts": maker.predictor is not None,
            "hides": maker.welcome.hides,
            "settings": list(maker.welcome.settings),
            "start": start,
            "entries": list(chain.from_iterable(stretch.entries for stretch in stretches)),
        }
        return compressor().compress(pack(body))


def _size_bytes(stretches: list[_Stretch]) -> int:
    return sum(stretch.size_bytes for stretch in stretches)
