"""What a recording holds and what it has lost, worked out in one pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from truetick import shapes
from truetick.compiled import twinned
from truetick.errors import RecordingError, parsing
from truetick.recording.format import BOOKMARK, GAVE_UP, KILLED, LATE, PREAMBLE, ChunkKind
from truetick.recording.reader import Damage, End, Item, Keyframe, Note, Reader, Tick
from truetick.simulation.record import SERVER
from truetick.simulation.saving import load_players

LISTED_MAX = 100  # Players, bookmarks, gaps and damaged ranges. Past it they are only counted, or not listed.
_LOSSES_NAMED_MAX = 3  # Of each sort, in an error's message.


@dataclass(slots=True)
class Summary:
    """Counts the items of a recording, which whoever reads it adds in file order.

    It also decides which of them can be run: a tick only if it follows straight on from a keyframe or from
    another such tick. After a gap, that keyframe must be cold.

    Its size is bounded, however long the recording is.
    """

    first_tick: int | None = None  # None until there is a world to start from.
    last_tick: int = 0
    ticks: int = 0
    keyframes: int = 0
    joins: int = 0
    commands: int = 0
    server_commands: int = 0  # They are counted among the commands too.
    loads: int = 0
    ticks_given_up: int = 0
    late_ticks: int = 0
    bookmarks: list[tuple[int, int]] = field(default_factory=list)  # Tick, player.
    players: dict[int, str] = field(default_factory=dict)
    gaps: list[tuple[int, int]] = field(default_factory=list)  # First and last tick that cannot be run.
    damage: list[Damage] = field(default_factory=list)
    cut_bytes: int = 0  # Of a last chunk that was never finished. That does not count as damage.
    aborted_tick: int | None = None  # The last tick, if it began and never finished.
    end: End | None = None
    _awaits_cold_keyframe: bool = False  # What was cached is lost in a gap, so no tick can be run.

    @property
    def last_finished_tick(self) -> int:
        """It is −1 if even `start` raised."""
        return self.last_tick if self.aborted_tick is None else self.last_tick - 1

    @twinned()
    def add(self, item: Item) -> bool:
        """Count an item. Return whether there is something in it to run."""
        if isinstance(item, Tick):
            return self._add_tick(item)
        if isinstance(item, Keyframe):
            return self._add_keyframe(item)
        if isinstance(item, End):
            return self._add_end(item)
        if isinstance(item, Damage):
            self._add_damage(item)
        elif isinstance(item, Note):
            self._add_note(item)
        return False

    def _add_tick(self, tick: Tick) -> bool:
        record = tick.record
        if self.first_tick is None or record.tick != self.last_tick + 1:
            return False
        if self._awaits_cold_keyframe:
            self._add_gap_up_to(record.tick)
            self.last_tick = record.tick
            return False
        self.last_tick = record.tick
        self.ticks += 1
        self.aborted_tick = record.tick if tick.digest is None else None
        if record.commands:
            self.commands += len(record.commands)
            self.server_commands += sum(player == SERVER for player, _, _, _ in record.commands)
        self.loads += len(record.loads)
        if record.joins:
            self._add_players(record.joins)
        return True

    def _add_keyframe(self, keyframe: Keyframe) -> bool:
        if self.first_tick is None:
            self.first_tick = keyframe.tick
            with parsing(RecordingError, f"the keyframe at tick {keyframe.tick}"):
                players = load_players(shapes.mapping(keyframe.world, "a saved world", "players")["players"])
            self._add_players([(player, entry.name) for player, entry in players.items()])
        elif keyframe.tick < self.last_tick:
            return False
        elif keyframe.tick > self.last_tick or self._awaits_cold_keyframe:
            self._add_gap_up_to(keyframe.tick)
            self._awaits_cold_keyframe = not keyframe.is_cold
        self.last_tick = keyframe.tick
        self.keyframes += 1
        return not self._awaits_cold_keyframe

    def _add_end(self, end: End) -> bool:
        self.end = end
        if self.first_tick is not None:
            if end.reason != KILLED:
                self._add_gap_up_to(end.tick)
            return False
        # If `start` raised there is no keyframe, but `start` can be run again.
        start_raised = end.tick == 0 and end.error is not None
        if start_raised:
            self.first_tick = 0
            self.aborted_tick = 0
        return start_raised

    def _add_damage(self, damage: Damage) -> None:
        if damage.is_tail:
            self.cut_bytes = damage.end - damage.start
        elif len(self.damage) < LISTED_MAX:
            self.damage.append(damage)

    def _add_note(self, note: Note) -> None:
        if note.what == GAVE_UP:
            self.ticks_given_up += note.value
        elif note.what == LATE:
            self.late_ticks += 1
        elif note.what == BOOKMARK and len(self.bookmarks) < LISTED_MAX:
            self.bookmarks.append((note.tick, note.value))

    def _add_gap_up_to(self, tick: int) -> None:
        """The run is known to have reached that tick, so any ticks since the last one are lost."""
        if tick <= self.last_tick:
            return
        if self._awaits_cold_keyframe and self.gaps[-1][1] == self.last_tick:
            self.gaps[-1] = (self.gaps[-1][0], tick)
        elif len(self.gaps) < LISTED_MAX:
            self.gaps.append((self.last_tick + 1, tick))

    def _add_players(self, players: Sequence[tuple[int, str]]) -> None:
        self.joins += len(players)
        self.players.update(players[: LISTED_MAX - len(self.players)])

    def check_whole(self, name: str) -> None:
        """Raise `RecordingError` if anything but the tail is lost."""
        losses = []
        for damage in self.damage[:_LOSSES_NAMED_MAX]:
            losses.append(f"bytes {damage.start} to {damage.end} are corrupt")
        for first, last in self.gaps[:_LOSSES_NAMED_MAX]:
            losses.append(f"ticks {first} to {last} are lost")
        if self.first_tick is None:
            losses.append("it has no keyframe to start from")
        if losses:
            raise RecordingError(f"{name} is damaged: {', '.join(losses)}")


def summarise(
    reader: Reader, start: int = PREAMBLE.size, progress: Callable[[int], object] | None = None
) -> Summary:
    """Read a recording from that offset to its end, running nothing. `progress` is told each tick."""
    summary = Summary()
    for item in reader.items([ChunkKind.SNAPSHOTS], start):
        if summary.add(item) and progress:
            progress(summary.last_tick)
    return summary
