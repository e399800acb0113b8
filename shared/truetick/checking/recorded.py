"""`truetick check --from`: the people in a recording play again, under today's rules.

Only what they did is taken from the file. The rules may have been edited since, so the worlds need not come
out as recorded, and the trials compare with this new play.
"""

import os
from collections.abc import Iterator

from truetick.errors import TruetickError
from truetick.loading.rules import Rules
from truetick.recording.format import ChunkKind
from truetick.recording.reader import HungRecord, Keyframe, Reader, Tick
from truetick.recording.rerun import RecordingLoader, check_rules_fit
from truetick.recording.summary import Summary, summarise
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation


def choose_start(path: str | os.PathLike[str], rules: Rules, seconds: float) -> tuple[str, int]:
    """The file that `path` stands for, and the offset of a keyframe about that long before its end.

    Raises TruetickError if it is of another game, or if the ticks from there on are not whole.
    """
    with Reader.open(path) as reader:
        check_rules_fit(reader, rules, same_fields=False)
        _, tail_offset = reader.last_keyframe
        last_tick = summarise(reader, tail_offset).last_tick
        _, offset = reader.cold_keyframe_before(last_tick - reader.header.setup.ticks(seconds))
        summary = summarise(reader, offset)
        summary.check_whole(reader.name)
        if not summary.ticks:
            raise TruetickError(f"{reader.name} has no ticks to play")
        return os.path.abspath(reader.name), offset


def replayed(reader: Reader, offset: int, rules: Rules) -> tuple[Simulation, Iterator[TickRecord]]:
    """The world at the keyframe with that offset, and the records that follow. Run each before the next."""
    loader = RecordingLoader(reader, rules)
    summary = Summary()
    items = filter(summary.add, reader.items([ChunkKind.SNAPSHOTS], offset))
    keyframe = next(item for item in items if isinstance(item, Keyframe))
    if keyframe.tick == 0:
        simulation = loader.start()
    else:
        simulation = loader.restore(keyframe)
    is_edited = rules.identity.source != reader.header.game.source

    def records() -> Iterator[TickRecord]:
        for item in items:
            if not isinstance(item, Tick):
                continue
            record = item.record
            if isinstance(record, HungRecord) and is_edited:
                # A replay would not run the hook that hung. The edit may have mended it, and a trial that
                # hangs is stopped.
                record = TickRecord(*record)
            yield loader.runnable(record, simulation)

    return simulation, records()
