"""Shows the tick on which a recorded game crashed, although that tick never gave a world."""

from contextlib import suppress

from truetick.errors import GameCrash
from truetick.recording.rerun import rerun
from truetick.recording.summary import Summary
from truetick.replay.moment import Moment
from truetick.replay.recording import Recording
from truetick.simulation.record import TickRecord


def before_the_crash(recording: Recording) -> Moment:
    """Return the world that the unfinished tick began with, and the inputs and commands that it had."""
    moment = recording.seek(recording.last_tick)
    record = _unfinished_record(recording)
    moment._records = (record,)
    moment._codes.update(record.inputs)
    moment._events = ()  # These events came from the tick before.
    return moment


def _unfinished_record(recording: Recording) -> TickRecord:
    """Run to the end, to get the last tick record in the form that today's rules are given it."""
    reader = recording._reader
    _, start = reader.cold_keyframe_before(recording.last_tick)
    begun: list[TickRecord] = []
    with suppress(GameCrash):
        for _step in rerun(reader, recording._rules, Summary(), start, begun):
            pass
    (record,) = begun
    return record
