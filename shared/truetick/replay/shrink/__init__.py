"""Reduces a failing recording to the fewest ticks, players and inputs that still fail.

One tick would always do, from the world as it stood just before. But the bug may have spoilt that world long
ago, and then no fix could make the test pass. So a case starts from a new game wherever it can. Every value
in it is then one that the rules have made, and mended rules make other values.

`lead_up` runs the recording to the failure, and makes a `case` of it. `reducer` drops whatever the failure
can do without, and has `runner` try each smaller case.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from truetick.errors import GameCrash, Hung, TruetickError
from truetick.loading.rules import Rules
from truetick.recording.format import this_platform
from truetick.recording.rerun import setup_for
from truetick.recording.writer import Writer
from truetick.replay.condition import Condition
from truetick.replay.recording import Recording
from truetick.replay.shrink.case import FIRST_OFFSET, Action, Case, case_from
from truetick.replay.shrink.failure import Failure
from truetick.replay.shrink.lead_up import LateStart, LeadUp
from truetick.replay.shrink.reducer import Reducer
from truetick.replay.shrink.runner import CaseRunner, TimeIsUp, TimeSpent, starting_world
from truetick.rules.setup import Setup
from truetick.simulation.outside import Outside
from truetick.simulation.simulation import Simulation


class ShrinkResult(NamedTuple):
    """The smallest case that was found, and the failure that it shows."""

    case: Case
    failed_tick: int  # In the original recording.
    failure: Failure
    finished: bool  # Otherwise time ran out, and it might have got smaller.
    late_start: LateStart | None  # Why the case does not start from a new game, if it does not.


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
    setup = setup_for(recording._reader, rules)
    runner = CaseRunner(rules, setup, lead_up.failure, start_timer(), only_playable=lead_up.is_playable)
    reducer = Reducer(runner, lead_up.case)
    can_try_a_new_game = first is None and lead_up.case.start > 0
    finished = True
    try:
        if can_try_a_new_game:
            reducer.try_endings(_in_a_new_game(lead_up.case, rules, setup))
        reducer.run()
    except TimeIsUp:
        finished = False
    late_start = lead_up.late_start if reducer.case.start > 0 else None
    return ShrinkResult(reducer.case, lead_up.failed_tick, lead_up.failure, finished, late_start)


def _in_a_new_game(case: Case, rules: Rules, setup: Setup) -> Case:
    """Return a case in which the same players join a new game, and do the same things.

    If that fails too, then the cause is among those things, and the recorded world is not needed.
    """
    joins = []
    for player, entry in starting_world(case, rules, setup).state.players.items():
        joins.append(Action(FIRST_OFFSET, "joins", (player, entry.name)))
        if not entry.connected:  # A link takes effect before the joins of its tick, so it needs the next.
            joins.append(Action(FIRST_OFFSET + 1, "links", (player, False)))
    later = [action._replace(offset=action.offset + 1) for action in case.actions]
    actions = sorted([*joins, *later], key=lambda action: action.offset)
    return replace(case_from(Simulation.start(rules, setup)), actions=tuple(actions), ticks=case.ticks + 1)


def unrepeatable(recording: Recording) -> TruetickError:
    """Return the error for a failure that does not come again when the same ticks are run again."""
    changed = recording._outside.changed() if recording._outside else []
    cause = "the rules are not deterministic"
    if changed:
        cause = f"{changed[0]} changes as ticks run"
    return TruetickError(
        f"the failure does not repeat, because {cause}. Run `truetick check`, and mend that first"
    )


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
    writer = Writer(path, header, starting_world(case, rules, setup))
    is_a_crash = isinstance(result.failure, GameCrash)
    with suppress(GameCrash):  # The writer has ended the recording with the crash.
        for record in case.records():
            is_last = record.tick == case.last_tick
            writer.advance(record, last=is_last, look=is_last and is_a_crash)
        writer.close("clipped")
