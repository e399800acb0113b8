"""What a recording holds and what it has lost, worked out in one pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from truetick.errors import RecordingError, decoding
from truetick.recording.format import BOOKMARK, GAVE_UP, LATE, PREAMBLE, Kind
from truetick.recording.reader import Damage, End, Item, Keyframe, Note, Reader, Tick

LISTED_MAX = 100  # Players, bookmarks, gaps and damaged ranges. Past it they are only counted, or not listed.


@dataclass
class Summary:
    first_tick: int | None = None
    last_tick: int = 0
    ticks: int = 0
    keyframes: int = 0
    joins: int = 0
    commands: int = 0
    ticks_given_up: int = 0
    late_ticks: int = 0
    bookmarks: list[tuple[int, int]] = field(default_factory=list)  # Tick, player.
    players: dict[int, str] = field(default_factory=dict)
    gaps: list[tuple[int, int]] = field(default_factory=list)  # First and last tick that cannot be run.
    damage: list[Damage] = field(default_factory=list)
    cut_bytes: int = 0
    aborted_tick: int | None = None
    end: End | None = None

    def add(self, item: Item) -> bool:
        """Count an item. Return whether there is something in it to run."""
        if isinstance(item, Tick):
            return self._add_tick(item)
        if isinstance(item, Keyframe):
            if self.first_tick is None:
                self.first_tick = item.tick
                with decoding(RecordingError, f"the keyframe at tick {item.tick}"):
                    self._add_players([entry[:2] for entry in item.world["players"]])
            elif item.tick < self.last_tick:
                return False
            elif item.tick > self.last_tick and len(self.gaps) < LISTED_MAX:
                self.gaps.append((self.last_tick + 1, item.tick))
            self.last_tick = item.tick
            self.keyframes += 1
            return True
        if isinstance(item, Damage):
            if item.is_tail:
                self.cut_bytes = item.end - item.start
            elif len(self.damage) < LISTED_MAX:
                self.damage.append(item)
        elif isinstance(item, Note):
            self.ticks_given_up += item.value * (item.what == GAVE_UP)
            self.late_ticks += item.what == LATE
            if item.what == BOOKMARK and len(self.bookmarks) < LISTED_MAX:
                self.bookmarks.append((item.tick, item.value))
        elif isinstance(item, End):
            self.end = item
            if self.first_tick is None and item.tick == 0 and item.error is not None:
                self.first_tick = self.aborted_tick = 0  # `start` raised.
                return True
            if self.first_tick is not None and item.tick > self.last_tick and len(self.gaps) < LISTED_MAX:
                self.gaps.append((self.last_tick + 1, item.tick))
        return False

    def _add_tick(self, tick: Tick) -> bool:
        record = tick.record
        if self.first_tick is None or record.tick != self.last_tick + 1:
            return False
        self.last_tick = record.tick
        self.ticks += 1
        self.aborted_tick = record.tick if tick.digest is None else None
        self.commands += len(record.commands)
        if record.joins:
            self._add_players(record.joins)
        return True

    def _add_players(self, players: Sequence[tuple[int, str]]) -> None:
        self.joins += len(players)
        for player, name in players[: LISTED_MAX - len(self.players)]:
            self.players[int(player)] = str(name)

    def check_whole(self, name: str) -> None:
        """Raise if anything but the tail is lost."""
        losses = [f"bytes {damage.start} to {damage.end} are corrupt" for damage in self.damage[:3]]
        losses += [f"ticks {first} to {last} are lost" for first, last in self.gaps[:3]]
        if self.first_tick is None:
            losses.append("it has no keyframe to start from")
        if losses:
            raise RecordingError(f"{name} is damaged: {', '.join(losses)}")


def summarise(
    reader: Reader, start: int = PREAMBLE.size, progress: Callable[[int], object] | None = None
) -> Summary:
    summary = Summary()
    for item in reader.items([Kind.SNAPSHOTS], start):
        if summary.add(item) and progress:
            progress(summary.last_tick)
    return summary
