"""Reduces a failing recording to the fewest ticks, players and inputs that still fail.

One tick would always do, from the world as it stood just before. But that world may be spoilt already, and
then no fix could make the test pass. So the start is the last world that does not fail by itself, and the
inputs that are left are the cause.

There are three steps. `lead_up` runs the recording to the failure, this module chooses the start, and
`reducer` drops whatever the failure can do without. What they work on is a `case`.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from truetick.errors import GameCrash, Hung, TruetickError
from truetick.recording.format import this_platform
from truetick.recording.rerun import setup_for
from truetick.recording.writer import Writer
from truetick.replay.condition import Condition
from truetick.replay.recording import Recording
from truetick.replay.shrink.case import Case, CaseRunner, Failure
from truetick.replay.shrink.lead_up import LeadUp
from truetick.replay.shrink.reducer import Reducer, TimeSpent
from truetick.simulation.outside import Outside

_SLACK_SECONDS = 1  # With no inputs, the same failure may come this much later.
_SEARCH_SHARE = 0.4  # Of the time allowed, for finding the start.


class ShrinkResult(NamedTuple):
    """The smallest case that was found, and the failure that it shows."""

    case: Case
    failed_tick: int  # In the original recording.
    failure: Failure
    finished: bool  # Otherwise time ran out, and it might have got smaller.


def shrink(
    recording: Recording, expression: str | None, first: int | None, start_timer: Callable[[], TimeSpent]
) -> ShrinkResult:
    """Shrink the first time that `expression` holds, or with no expression that the game raises.

    With `first`, the case starts from the world at that tick. `start_timer` is called once the failure has
    been found, so that the run up to it does not count against the time allowed.
    """
    rules = recording._rules
    recording._outside = Outside(rules)
    if first is not None:
        recording._check_tick(first)
    condition = None if expression is None else Condition(expression, rules.schema, rules.module)
    lead_up = LeadUp(recording, condition, first)
    if isinstance(lead_up.failure, GameCrash) and isinstance(lead_up.failure.error, Hung):
        raise TruetickError(
            f"{lead_up.failure}: {lead_up.failure.error}. That cannot be shrunk, because each try would hang"
        )
    runner = CaseRunner(rules, setup_for(recording._reader, rules), lead_up.failure)
    time_spent = start_timer()
    try:
        start = lead_up.earliest_tick
        if first is None:
            start = _choose_start(lead_up, runner, time_spent)
        case = _failing_case(lead_up, runner, start)
    except GameCrash as crash:  # It raised on a tick that had run well the first time.
        raise unrepeatable(recording) from crash
    if case is None:
        raise unrepeatable(recording)
    reducer = Reducer(runner, case, time_spent)
    finished = reducer.run(keep_start=first is not None)
    return ShrinkResult(reducer.case, lead_up.failed_tick, lead_up.failure, finished)


def _failing_case(lead_up: LeadUp, runner: CaseRunner, start: int) -> Case | None:
    """Return a case that fails, from that tick if it can be.

    A case starts with nothing cached. If the failure needs what was, it must start where that was so too.
    """
    case = lead_up.case_at(runner, start)
    if runner.ticks_to_fail(case) is not None:
        return case
    if lead_up.has_cached:
        case = lead_up.case_at(runner, lead_up.cold_tick_before(start))
        if runner.ticks_to_fail(case) is not None:
            return case
    return None


def unrepeatable(recording: Recording) -> TruetickError:
    """Return the error for a failure that does not come again when the same ticks are run again."""
    changed = recording._outside.changed() if recording._outside else []
    cause = "the rules are not deterministic"
    if changed:
        cause = f"{changed[0]} changes as ticks run"
    return TruetickError(
        f"the failure does not repeat, because {cause}. Run `truetick check`, and mend that first"
    )


def _choose_start(lead_up: LeadUp, runner: CaseRunner, time_spent: TimeSpent) -> int:
    """Return the last tick whose world is sound, which means that it does not fail if left with no inputs.

    The search goes back twice as far each time until it finds a sound world, and then bisects. If there is
    none in reach, the inputs may not matter at all, and the start is the tick before the failure.
    """
    failed = lead_up.failed_tick

    def is_sound(start: int) -> bool:
        case = lead_up.case_at(runner, start)
        untouched = replace(case, actions=(), ticks=case.ticks + runner.setup.ticks(_SLACK_SECONDS))
        return runner.ticks_to_fail(untouched) is None

    spoilt = failed
    guess = failed - 1
    while not is_sound(guess):
        if guess == lead_up.earliest_tick or time_spent() >= _SEARCH_SHARE:
            return failed - 1
        spoilt = guess
        guess = max(lead_up.earliest_tick, failed - 2 * (failed - guess))

    sound = guess
    while spoilt - sound > 1 and time_spent() < _SEARCH_SHARE:
        middle = (sound + spoilt) // 2
        if is_sound(middle):
            sound = middle
        else:
            spoilt = middle
    return sound


def save(recording: Recording, result: ShrinkResult, path: Path) -> None:
    """Write the case to a new file, as a recording made by today's rules."""
    rules = recording._rules
    case = result.case
    setup = setup_for(recording._reader, rules)
    header = replace(
        recording._reader.header,
        game=rules.identity,
        schema=rules.schema.describe(),
        setup=setup,
        snapshots=True,
        platform=this_platform(),
        origin="shrink",
    )
    simulation = CaseRunner(rules, setup, result.failure).restore(case.saved)
    writer = Writer(path, header, simulation)
    is_a_crash = isinstance(result.failure, GameCrash)
    with suppress(GameCrash):  # The writer has ended the recording with the crash.
        for record in case.records():
            is_last = record.tick == case.last_tick
            writer.advance(record, last=is_last, look=is_last and is_a_crash)
        writer.close("clipped")
