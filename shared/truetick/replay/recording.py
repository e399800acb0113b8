"""An open recording, with the rules to run it by. Every replay tool is built on this."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from truetick.errors import GameCrash, GameError, RecordingError, TruetickError
from truetick.loading.rules import Rules, built_in_rules, load_rules
from truetick.recording.format import PREAMBLE, Kind, this_platform
from truetick.recording.reader import Damage, Keyframe, Reader
from truetick.recording.rerun import GameSource, Step, fitting, rerun, rules_for
from truetick.recording.summary import LISTED_MAX, Summary, summarise
from truetick.replay.condition import Condition
from truetick.replay.marks import Mark, scan
from truetick.replay.moment import Moment, kind_named
from truetick.simulation.outside import Outside
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation
from truetick.text import brief, count, printable, suggest
from truetick.world.entity import Entity
from truetick.world.fields import Column, Rows
from truetick.world.message import unknown_field

log = logging.getLogger("truetick")

HISTORY_BYTES_MAX = 2**30
_ARRAY_BYTES = 128  # What numpy takes for an array, besides its cells.


class History(NamedTuple):
    """Three arrays of one length: an entry for each entity on each tick that it was alive."""

    ticks: Column
    ids: Column
    values: Column


def _check_whole_numbers(*ticks: object) -> None:
    for tick in ticks:
        if not isinstance(tick, int | np.integer):
            raise TruetickError(f"a tick is a whole number, not {brief(tick)}")


class Recording:
    """`path` is a file, or a folder for its newest. A game that is not built in needs `game`.

    The rules may have changed since. Then what is shown is what today's rules make of the recorded inputs,
    and a warning says where that leaves the recording.
    """

    def __init__(self, path: str | os.PathLike[str], game: GameSource | None = None) -> None:
        self._reader = reader = Reader.open(path)
        try:
            self._begin(built_in_rules(reader.header.game) if game is None else load_rules(game))
        except BaseException:
            reader.close()
            raise

    @classmethod
    def _of(cls, reader: Reader, rules: Rules | None) -> Self:
        recording = object.__new__(cls)
        recording._reader = reader
        recording._begin(rules)
        return recording

    def _begin(self, rules: Rules | None) -> None:
        reader = self._reader
        self._loaded = rules and fitting(reader, rules, same_fields=False)
        self._tail = tail = summarise(reader, reader.last_keyframe[1])
        if tail.first_tick is None:
            tail.check_whole(reader.name)
        keyframes = (
            item for item in reader.items([Kind.TICKS, Kind.SNAPSHOTS]) if isinstance(item, Keyframe)
        )
        self.path = Path(reader.name)
        self.first_tick: int = min(next((keyframe.tick for keyframe in keyframes), 0), tail.first_tick or 0)
        self.last_tick: int = max(0, tail.last_tick - (tail.aborted_tick is not None))  # That finished.
        self.tick_rate = reader.header.setup.tick_rate
        self.settings: Mapping[str, Any] = reader.header.setup.settings
        self._progress: Callable[[int], object] | None = None  # Told each tick that runs.
        self._outside: Outside | None = None
        self._warned: set[object] = set()
        self._from_start = False  # Whether every run begins on the first tick.
        self._lost: list[tuple[int, int]] = []  # The ranges of ticks that have been passed over.

    def close(self) -> None:
        self._reader.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Moment]:
        return self.moments()

    def seek(self, tick: int, *, from_start: bool = False) -> Moment:
        """Runs from the nearest keyframe, or with `from_start` from the first."""
        return self._moment(*self._step_at(tick, from_start=from_start))

    def moments(self, first: int | None = None, last: int | None = None) -> Iterator[Moment]:
        """Each tick from `first` to `last`, both included, less any that are lost to damage."""
        steps = self._steps(*self._range(first, last))
        return (self._moment(step, digest) for step, digest in steps)

    def find(
        self, condition: str | Callable[[Moment], object], first: int | None = None, last: int | None = None
    ) -> Iterator[Moment]:
        """The moments at which an expression, or a function of the moment, is true."""
        if callable(condition):
            return filter(condition, self.moments(first, last))
        return self._find(Condition(condition, self._rules), *self._range(first, last))

    def history(
        self,
        field: str,
        *,
        id: int | None = None,
        owner: int | None = None,
        first: int | None = None,
        last: int | None = None,
    ) -> History:
        """A field such as "Ship.hp" over time: of one entity, of one player's, or of all.

        For "inputs.NAME", the ids are the players.
        """
        name, rows_of = self._source(field)
        parts: list[tuple[Column, Column, Column]] = []
        size_bytes = 0
        for (simulation, _, _), _ in self._steps(*self._range(first, last)):
            rows = rows_of(simulation)
            chosen = np.ones(len(rows["id"]), bool) if id is None else rows["id"] == id
            if owner is not None:
                chosen &= rows["owner"] == owner
            ids = rows["id"][chosen]
            if len(ids) or not parts:
                parts.append((np.full(len(ids), simulation.tick, np.int64), ids, rows[name][chosen]))
                size_bytes += sum(_ARRAY_BYTES + array.nbytes for array in parts[-1])
            if size_bytes > HISTORY_BYTES_MAX:
                raise TruetickError(f"the history of {field} is over 1 GiB: ask for one id, or fewer ticks")
        if not parts:
            raise RecordingError(f"{self.path} is damaged: all of those ticks are lost")
        return History(*map(np.concatenate, zip(*parts, strict=True)))

    def marks(self) -> Iterator[Mark]:
        """Joins, leaves, ticks with events, late ticks, bookmarks, changes of speed, damage and a crash."""
        return (mark for mark in scan(self._reader) if mark is not None)

    def run(self, *, to: int | None = None, never: str | None = None) -> None:
        """A regression test: play every tick, a crashed one too, under today's rules.

        Raises what they raise, or AssertionError if the expression `never` comes true.
        With `to`, a recording that stops short of that tick is an error.
        """
        __tracebackhide__ = True
        if to is not None and self._tail.last_tick < to:
            raise RecordingError(
                f"{self.path} is cut short: it ends on tick {self._tail.last_tick}, not {to}"
            )
        try:
            tick = self._first_failure(never)
        except GameCrash as crash:  # As itself, so that pytest shows the game's line and locals.
            crash.error.add_note(f"truetick: {crash}")
            raise crash.error from None
        if tick is not None:
            raise AssertionError(f"on tick {tick}: {never}")

    def _first_failure(self, never: str | None) -> int | None:
        condition, before = None if never is None else Condition(never, self._rules), None
        for simulation, _, record in rerun(self._reader, self._rules, summary := Summary()):
            if condition is not None:
                moment = Moment._of(simulation, record)
                if condition.holds(moment, before or moment):
                    return moment.tick
                before = moment
        summary.check_whole(self._reader.name)
        if condition is not None and condition.errors == condition.tries:
            raise TruetickError(str(condition.error))
        return None

    # For the tools

    @property
    def _rules(self) -> Rules:
        return self._loaded or rules_for(self._reader, None)

    @property
    def _same_rules(self) -> bool:
        rules, header = self._loaded, self._reader.header
        return bool(rules and rules.identity.source == header.game.source and self._same_fields)

    @property
    def _same_fields(self) -> bool:
        return self._loaded is not None and self._loaded.schema.describe() == self._reader.header.schema

    def _range(self, first: int | None, last: int | None) -> tuple[int, int]:
        """A range may reach past either end, as long as some of it is there."""
        _check_whole_numbers(*(tick for tick in (first, last) if tick is not None))
        low, high = self.first_tick if first is None else first, self.last_tick if last is None else last
        if first is not None and last is not None and first > last:
            raise TruetickError(f"the first tick, {first}, is after the last, {last}")
        self._check_tick(max(low, self.first_tick))
        self._check_tick(min(high, self.last_tick))
        return max(low, self.first_tick), min(high, self.last_tick)

    def _check_tick(self, tick: int) -> None:
        _check_whole_numbers(tick)
        if not self.first_tick <= tick <= self.last_tick:
            advice = "; that one never finished, so use `truetick debug`" * (tick == self._tail.aborted_tick)
            raise TruetickError(
                f"{self.path} has ticks {self.first_tick} to {self.last_tick}, not {tick}{advice}"
            )

    def _source(self, label: str) -> tuple[str, Callable[[Simulation], Rows]]:
        controls = self._rules.schema.input
        if not label.startswith("inputs."):
            kind, name = self._field(label)
            return name, lambda simulation: simulation.state.stores[kind].rows()
        if (name := label.removeprefix("inputs.")) not in controls._fields:
            raise unknown_field(controls, name, controls._fields)

        def rows(simulation: Simulation) -> Rows:
            players = np.array(list(simulation.inputs), np.int64)
            return {"id": players, "owner": players, "_held": getattr(simulation.inputs[players], name)}

        return "_held", rows

    def _field(self, label: str) -> tuple[type[Entity], str]:
        kinds = self._rules.schema.entities
        kind_name, dot, name = label.partition(".")
        if not dot:
            known = [f"{kind.__name__}.{field}" for kind in kinds for field in kind._fields]
            same = [one for one in known if one.endswith(f".{label}")]
            raise GameError(f"A field is written Kind.field, not {label!r}. {suggest(label, same or known)}")
        kind = kind_named(kinds, kind_name)
        if name not in kind._columns:
            raise GameError(f"{kind_name} has no field {name!r}. {suggest(name, kind._columns)}")
        return kind, name

    def _steps(
        self, first: int, last: int, *, start: int | None = None, quiet: bool = False
    ) -> Iterator[tuple[Step, bytes]]:
        """Each with its digest under today's rules. With no `start`, it begins in time to run `first`."""
        rules, reader, summary = self._rules, self._reader, Summary()
        self._outside = self._outside or Outside(rules)
        start = PREAMBLE.size if self._from_start else start or reader.keyframe_before(first - 1)[1]
        if not quiet and not self._same_fields:
            change = reader.schema.difference(rules.schema, "in the recording", "in the rules")
            self._warn("fields", f"{change}, so no tick can be checked against what was recorded")
        elif not quiet and not self._same_rules:
            self._warn("rules", "the rules have changed since this was recorded, and today's are what run")
        for step in rerun(reader, rules, summary, start):
            tick, digest = step.simulation.tick, step.simulation.digest()
            if step.record is None:
                self._warn_of_losses(summary.gaps[-1:], summary.damage[-1:])
            if step.digest not in (None, digest) and not quiet and "differs" not in self._warned:
                self._warn(
                    "differs", f"from tick {tick} this is not what was recorded: {self._why_it_differs()}"
                )
            if self._progress:
                self._progress(tick)
            if first <= tick <= last:
                yield step, digest
            if tick >= last:
                break
        if last == self.last_tick:
            self._warn_of_losses(self._tail.gaps, self._tail.damage)

    def _step_at(self, tick: int, *, from_start: bool = False, quiet: bool = False) -> tuple[Step, bytes]:
        self._check_tick(tick)
        if found := list(self._steps(tick, tick, start=PREAMBLE.size * from_start, quiet=quiet)):
            return found[0]
        raise RecordingError(f"{self.path} is damaged: tick {tick} is lost")

    @staticmethod
    def _moment(step: Step, digest: bytes) -> Moment:
        moment = Moment._of(step.simulation, step.record)
        moment.digest, moment.matches = digest, None if step.digest is None else digest == step.digest
        return moment

    def _before_the_crash(self) -> Moment:
        """The world that the unfinished tick began with, and the inputs and commands that it had."""
        begun: list[TickRecord] = []
        moment, start = self.seek(self.last_tick), self._reader.keyframe_before(self.last_tick)[1]
        with suppress(GameCrash):
            deque(rerun(self._reader, self._rules, Summary(), start, begun), maxlen=0)
        (record,) = begun
        moment._record, moment._happenings = record, ()
        moment._codes.update(record.inputs)
        return moment

    def _find(self, condition: Condition, first: int, last: int) -> Iterator[Moment]:
        before = None
        for moment in self.moments(first - 1, last):
            if moment.tick >= first and condition.holds(moment, before or moment):
                yield moment
            before = moment
        if condition.errors and condition.errors == condition.tries:
            raise TruetickError(str(condition.error))
        if condition.errors:
            self._warn(
                condition, f"{condition.error}. It counts as false on {count(condition.errors, 'such tick')}"
            )

    def _why_it_differs(self) -> str:
        if not self._same_rules:
            return "the rules have changed"
        if self._outside and (changed := self._outside.changed()):
            return f"{changed[0]} changes as ticks run, and no keyframe holds it. Try --from-start"
        if self._reader.header.platform != this_platform():
            return "it was recorded on another platform, and the rules may not be deterministic"
        return "the rules are not deterministic"

    def _warn_of_losses(self, gaps: list[tuple[int, int]], damage: list[Damage]) -> None:
        for start, end, _ in damage:
            self._warn(("bytes", start), f"{self.path} is damaged: bytes {start} to {end} are corrupt")
        for first, last in gaps:
            if ("ticks", first) not in self._warned and len(self._lost) < LISTED_MAX:
                self._lost.append((first, last))
            self._warn(("ticks", first), f"ticks {first} to {last} of {self.path} are lost")

    def _warn(self, topic: object, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            log.warning("%s", printable(message))
