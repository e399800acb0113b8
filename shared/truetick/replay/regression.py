"""Plays a recording as a regression test: the work of `Recording.run`."""

from truetick.errors import GameCrash, RecordingError
from truetick.loading.rules import Rules
from truetick.recording.reader import Reader
from truetick.recording.rerun import rerun
from truetick.recording.summary import Summary
from truetick.replay.condition import Condition
from truetick.replay.moment import Moment


def run_as_test(reader: Reader, rules: Rules, tail: Summary, to: int | None, never: str | None) -> None:
    """`tail` sums up the ticks after the last keyframe. `Recording.run` describes the rest."""
    __tracebackhide__ = True
    if to is not None and tail.last_tick < to:
        raise RecordingError(f"{reader.name} is cut short: it ends on tick {tail.last_tick}, not {to}")
    try:
        tick = _run_until(reader, rules, never)
    except GameCrash as crash:
        # Raise the game's own exception, so that pytest shows the game's line and locals.
        crash.error.add_note(f"truetick: {crash}")
        raise crash.error from None
    if tick is not None:
        raise AssertionError(f"on tick {tick}: {never}")


def _run_until(reader: Reader, rules: Rules, expression: str | None) -> int | None:
    """Run from the start. Return the first tick on which the expression holds, or None at the end."""
    condition = None if expression is None else Condition(expression, rules.schema, rules.module)
    summary = Summary()
    before = None
    for step in rerun(reader, rules, summary):
        if condition is not None:
            moment = Moment._of(step.simulation, step.record)
            if condition.holds(moment, before or moment):
                return moment.tick
            before = moment
    summary.check_whole(reader.name)
    if condition is not None:
        condition.check_ever_evaluated()
    return None
