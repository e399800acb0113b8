"""Reduces a failing recording to the fewest ticks, players and inputs that still fail.

One tick would always do, from the world as it stood just before. But that world may be spoilt already, and
then no fix could make the test pass. So the start is the last world that does not fail by itself, and the
inputs that are left are the cause.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from truetick.errors import GameCrash, TruetickError
from truetick.packing import pack
from truetick.recording.format import PREAMBLE, this_platform
from truetick.recording.rerun import rerun, setup_for
from truetick.recording.summary import Summary
from truetick.recording.writer import Writer
from truetick.replay.condition import Condition
from truetick.replay.moment import Moment
from truetick.replay.recording import Recording
from truetick.replay.trial import Act, Case, Judge, case_from
from truetick.simulation.outside import Outside
from truetick.simulation.record import TickRecord

LOOK_BACK_SECONDS = 120  # Of game time before the failure, unless a start is given.
LEAD_UP_BYTES_MAX = 2**28  # Of saved worlds. Over: the look back is shorter.
_SAVE_SECONDS = 3
_SLACK_SECONDS = 1  # With no inputs, the same failure may come this much later.
_SEARCH_SHARE = 0.4  # Of the time allowed, for finding the start.


class Shrunk(NamedTuple):
    case: Case
    failed_tick: int  # In the original.
    failure: Condition | GameCrash
    finished: bool  # Otherwise time ran out, and it might have got smaller.


class _LeadUp:
    """The run up to the failure, under today's rules."""

    def __init__(self, recording: Recording, condition: Condition | None, first: int | None) -> None:
        self.saves: deque[tuple[int, bytes]] = deque()
        self.records: deque[TickRecord] = deque()  # From just after the first save.
        self._recording, self._first, self._saved_bytes = recording, first, 0
        failure = self._run(condition)
        if failure is None and condition and condition.errors == condition.tries > 0:
            raise TruetickError(str(condition.error))
        if failure is None:
            advice = (
                "the expression never holds"
                if condition
                else "it does not raise. Say what is wrong with --find"
            )
            raise TruetickError(f"there is nothing to shrink in {recording.path}: {advice}")
        self.failure = failure
        if not self.records:
            raise TruetickError(
                f"{recording.path} has failed already on the first tick, so there is nothing to shrink"
            )

    def _run(self, condition: Condition | None) -> Condition | GameCrash | None:
        recording, reader, first = self._recording, self._recording._reader, self._first
        start, before, summary = PREAMBLE.size, None, Summary()
        if first is not None:
            start = reader.keyframe_before(first)[1]
        elif condition is None and recording._tail.aborted_tick and recording._same_rules:
            start = reader.keyframe_before(recording.last_tick - LOOK_BACK_SECONDS * recording.tick_rate)[1]
        begun: list[TickRecord] = []
        try:
            for simulation, _, record in rerun(reader, recording._rules, summary, start, begun):
                if recording._progress:
                    recording._progress(simulation.tick)
                if simulation.tick < (first or 0):
                    continue
                if record is None or not self.saves:
                    self.saves, self.records, self._saved_bytes = deque(), deque(), 0
                else:
                    self.records.append(record)
                if condition is not None:
                    if condition.holds(moment := Moment._of(simulation, record), before or moment):
                        return condition
                    before = moment
                if not self.saves or (
                    first is None and simulation.tick % (_SAVE_SECONDS * recording.tick_rate) == 0
                ):
                    self._save(simulation.tick, pack(simulation.save()))
        except GameCrash as crash:
            if condition is not None:
                raise
            self.records += begun if self.saves else ()
            return crash
        return None

    def _save(self, tick: int, saved: bytes) -> None:
        saves = self.saves
        saves.append((tick, saved))
        self._saved_bytes += len(saved)
        earliest = tick - LOOK_BACK_SECONDS * self._recording.tick_rate
        while len(saves) > 2 and (saves[1][0] <= earliest or self._saved_bytes > LEAD_UP_BYTES_MAX):
            self._saved_bytes -= len(saves.popleft()[1])
        while self.records and self.records[0].tick <= saves[0][0]:
            self.records.popleft()

    def case_at(self, judge: Judge, start: int) -> Case:
        tick, saved = max(save for save in self.saves if save[0] <= start)
        simulation, records = judge.restore(saved), islice(self.records, tick - self.saves[0][0], None)
        for record in islice(records, start - tick):
            simulation.advance(record)
        return case_from(simulation, list(records))


class _Shrinker:
    def __init__(self, judge: Judge, case: Case, spent: Callable[[], float]) -> None:
        self.case, self._judge, self._spent = case, judge, spent

    def run(self, *, keep_start: bool) -> bool:
        """Return whether it got as far as it can."""
        passes = [self._players, self._acts, self._later_start, self._idle_ticks, self._values]
        if keep_start:
            passes.remove(self._later_start)
        before = None
        while before != self.case:
            before = self.case
            for candidates in passes:
                for candidate in candidates():  # Each is made from the case as it stands by then.
                    if self._spent() >= 1:
                        return False
                    if (ticks := self._judge.ticks_to_fail(candidate)) is not None:
                        acts = tuple(act for act in candidate.acts if act.offset <= ticks)
                        self.case = replace(candidate, acts=acts, ticks=ticks)
        return True

    def _players(self) -> Iterator[Case]:
        for players in _stretches(lambda: self.case.players):
            case = self.case
            gone = set(case.players[players])
            simulation = self._judge.restore(case.saved)
            with suppress(GameCrash):
                for player in sorted(gone & set(case.present)):
                    simulation.remove(player)
                acts = tuple(act for act in case.acts if act.player not in gone)
                yield replace(case_from(simulation, []), acts=acts, ticks=case.ticks)

    def _acts(self) -> Iterator[Case]:
        for stretch in _stretches(lambda: self.case.acts):
            yield replace(self.case, acts=self.case.acts[: stretch.start] + self.case.acts[stretch.stop :])

    def _later_start(self) -> Iterator[Case]:
        """Let the world run on untouched, and then act: on the same ticks as before, or as long after."""
        for ticks in _halves(self.case.ticks - 1):
            if ticks < (case := self.case).ticks:
                simulation = self._judge.restore(case.saved)
                with suppress(GameCrash):
                    for record in replace(case, acts=(), ticks=ticks).records():
                        simulation.advance(record)
                    later = replace(case_from(simulation, []), ticks=case.ticks - ticks)
                    yield replace(later, acts=_earlier(case.acts, 0, ticks))
                    if self.case is case:
                        yield replace(later, acts=case.acts)

    def _idle_ticks(self) -> Iterator[Case]:
        for place in range(len(self.case.acts)):
            acts = self.case.acts
            gap = acts[place].offset - (acts[place - 1].offset if place else 1) if place < len(acts) else 0
            for ticks in _halves(gap):
                if place < len(self.case.acts) and ticks < self.case.ticks:
                    yield replace(
                        self.case, acts=_earlier(self.case.acts, place, ticks), ticks=self.case.ticks - 1
                    )

    def _values(self) -> Iterator[Case]:
        neutral = self._judge.rules.schema.input._neutral
        for place in range(len(self.case.acts)):
            for field, plain in enumerate(neutral):
                acts = list(self.case.acts)
                if (
                    place < len(acts)
                    and (act := acts[place]).part == "inputs"
                    and act.entry[1][field] != plain
                ):
                    codes = (*act.entry[1][:field], plain, *act.entry[1][field + 1 :])
                    acts[place] = act._replace(entry=(act.player, codes))
                    yield replace(self.case, acts=tuple(acts))


def _earlier(acts: tuple[Act, ...], place: int, ticks: int) -> tuple[Act, ...]:
    """Those from that place on come that much sooner, though still in order."""
    floor = acts[place - 1].offset if place else 1
    return (*acts[:place], *(act._replace(offset=max(floor, act.offset - ticks)) for act in acts[place:]))


def _halves(size: int) -> Iterator[int]:
    while size > 0:
        yield size
        size = (size + 1) // 2 if size > 1 else 0


def _stretches(items: Callable[[], list[int] | tuple[Act, ...]]) -> Iterator[slice]:
    """All, then halves, then quarters and so on, of a list that may lose each stretch as it is tried."""
    for size in _halves(len(items())):
        start = 0
        while start < (length := len(items())):
            yield slice(start, start + size)
            start += size if len(items()) == length else 0


def shrink(
    recording: Recording, expression: str | None, first: int | None, timer: Callable[[], Callable[[], float]]
) -> Shrunk:
    """`timer` is called when the failure is found, and gives the share of the allowed time that is spent."""
    rules = recording._rules
    recording._outside = Outside(rules)
    if first is not None:
        recording._check_tick(first)
    lead_up = _LeadUp(recording, None if expression is None else Condition(expression, rules), first)
    judge, spent = Judge(rules, setup_for(recording._reader, rules), lead_up.failure), timer()
    failed = lead_up.records[-1].tick
    try:
        start = _last_sound_world(lead_up, judge, spent) if first is None else lead_up.saves[0][0]
        case = lead_up.case_at(judge, failed - 1 if start is None else start)
    except GameCrash as crash:  # On a tick that had run well the first time.
        raise unrepeatable(recording) from crash
    if judge.ticks_to_fail(case) is None:
        raise unrepeatable(recording)
    shrinker = _Shrinker(judge, case, spent)
    finished = shrinker.run(keep_start=first is not None)
    return Shrunk(shrinker.case, failed, lead_up.failure, finished)


def unrepeatable(recording: Recording) -> TruetickError:
    outside = recording._outside.changed() if recording._outside else []
    cause = f"{outside[0]} changes as ticks run" if outside else "the rules are not deterministic"
    return TruetickError(
        f"the failure does not repeat, because {cause}. Run `truetick check`, and mend that first"
    )


def _last_sound_world(lead_up: _LeadUp, judge: Judge, spent: Callable[[], float]) -> int | None:
    """The last tick from which, with no inputs, it does not fail. None if there is none in reach."""
    earliest, failed = lead_up.saves[0][0], lead_up.records[-1].tick

    def is_sound(start: int) -> bool:
        case = lead_up.case_at(judge, start)
        ticks = case.ticks + judge.setup.ticks(_SLACK_SECONDS)
        return judge.ticks_to_fail(replace(case, acts=(), ticks=ticks)) is None

    spoilt, sound = failed, failed - 1
    while not is_sound(sound):
        if sound == earliest or spent() >= _SEARCH_SHARE:
            return None
        spoilt, sound = sound, max(earliest, 2 * sound - failed)
    while spoilt - sound > 1 and spent() < _SEARCH_SHARE:
        middle = (sound + spoilt) // 2
        sound, spoilt = (middle, spoilt) if is_sound(middle) else (sound, middle)
    return sound


def save(recording: Recording, shrunk: Shrunk, path: Path) -> None:
    """As a recording of today's rules."""
    rules, case = recording._rules, shrunk.case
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
    writer = Writer(path, header, Judge(rules, setup, shrunk.failure).restore(case.saved))
    with suppress(GameCrash):  # It has ended the recording.
        for record in case.records():
            last = record.tick == case.start + case.ticks
            writer.advance(record, last=last, look=last and isinstance(shrunk.failure, GameCrash))
        writer.close("clipped")
