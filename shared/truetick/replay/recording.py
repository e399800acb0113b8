"""An open recording, with the rules to run it by. Every replay tool is built on this."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from truetick.errors import RecordingError, TruetickError
from truetick.loading.rules import Rules, built_in_rules, load_rules
from truetick.prediction.frame import Frame
from truetick.recording.format import PREAMBLE, ChunkKind, this_platform
from truetick.recording.reader import Keyframe, Reader
from truetick.recording.rerun import (
    GameSource,
    RerunStep,
    check_rules_fit,
    recorded_rules,
    rerun,
    rules_for,
    schema_change,
    setup_for,
)
from truetick.recording.summary import Summary, summarise
from truetick.replay.arrow_tables import ArrowBatcher, fullest
from truetick.replay.condition import Condition
from truetick.replay.field_match import FieldMatch
from truetick.replay.history import History, HistoryBuilder
from truetick.replay.marks import Mark, scan
from truetick.replay.moment import Moment
from truetick.replay.redrawing import drawn_frames
from truetick.replay.regression import run_as_test
from truetick.replay.stored import moment_without_rules, moments_without_rules
from truetick.replay.tables import Tables
from truetick.replay.warning_log import WarningLog
from truetick.rules.schema import Schema
from truetick.simulation.outside import Outside
from truetick.text import brief, count
from truetick.world.arrow import pyarrow

TABLE_BYTES_MAX = 2**32  # Over: an error that asks for less.


class Recording:
    """A recorded game, in which you can look at the world on any tick.

        with Recording("recordings", game="ships.py") as recording:
            moment = next(recording.find("(Ship.hp < 0).any()"))
            print(moment.tick, recording.seek(moment.tick - 1).world["Ship"].hp)

    `path` is a file, or a folder for its newest. `game` is the rules file, its module's name or the `Game`
    class, and a built-in game needs none. With `as_recorded`, the rules are the copy that the server kept
    beside the file. That runs the copy's code, so use it only on a folder that you trust.

    The file holds what the players did on each tick, and every few seconds a keyframe, which is the whole
    world. To show a tick, this restores the keyframe before it and runs your rules from there. So a `print`
    or a breakpoint in the rules works as it would in live play, and an exception in them is raised as
    `GameCrash`. If you have edited the rules since, you see what today's rules make of the recorded inputs,
    and a warning names the first tick that differs. Damaged ticks are passed over, with a warning too.

    With no rules, moments come from the snapshots that the file stores. Those are fewer, and `rounded`.

    `first_tick` and `last_tick` are the ends of what can be shown. The tick on which a game crashed never
    finished, so it is one after `last_tick`. `tick_rate` and `settings` are as they were recorded.
    """

    def __init__(
        self, path: str | os.PathLike[str], game: GameSource | None = None, *, as_recorded: bool = False
    ) -> None:
        reader = Reader.open(path)
        try:
            if as_recorded:
                self._begin(reader, recorded_rules(reader, game))
            elif game is None:
                self._begin(reader, built_in_rules(reader.header.game))
            else:
                self._begin(reader, load_rules(game))
        except BaseException:
            reader.close()
            raise

    @classmethod
    def _of(cls, reader: Reader, rules: Rules | None) -> Self:
        """Make one from a reader that is open and rules that are loaded."""
        recording = object.__new__(cls)
        recording._begin(reader, rules)
        return recording

    def _begin(self, reader: Reader, rules: Rules | None) -> None:
        self._reader = reader
        self._loaded: Rules | None = None  # Marks and the snapshot stream can be read with no rules.
        # Whether today's rules have the recorded fields, so that digests can be compared.
        self._same_fields = False
        self._match = FieldMatch(reader.schema, rules.schema if rules else reader.schema)
        if rules is not None:
            check_rules_fit(reader, rules, same_fields=False)
            self._loaded = rules
            self._same_fields = schema_change(reader, rules) is None

        # Only the ticks after the last keyframe are read now, so that a long file opens quickly.
        _, tail_offset = reader.last_keyframe
        self._tail = summarise(reader, tail_offset)
        if self._tail.first_tick is None:
            self._tail.check_whole(reader.name)

        self.path = Path(reader.name)
        self.first_tick: int = min(first_keyframe_tick(reader), self._tail.first_tick or 0)
        self.last_tick: int = max(0, self._tail.last_finished_tick)
        self.tick_rate = reader.header.setup.tick_rate
        self.settings: Mapping[str, Any] = reader.header.setup.settings
        self._progress: Callable[[int], object] | None = None  # It is called with each tick that runs.
        # If set, every run begins at this offset, and not at the keyframe before the ticks that are wanted.
        self._fixed_start: int | None = None
        self._outside: Outside | None = None  # Watches for state that the rules keep outside the world.
        self._warnings = WarningLog(self.path)

    def close(self) -> None:
        """Close the file. Moments and histories that you have already got stay valid."""
        self._reader.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Moment]:
        return self.moments()

    def seek(self, tick: int, *, from_start: bool = False) -> Moment:
        """Return the world as it was after that tick, with the tick's inputs, commands and events.

        Use `from_start` if the rules keep state outside the world, such as in a global. No keyframe holds
        that, so every earlier tick must run. To visit many ticks in order, `moments` is much quicker.
        """
        if self._loaded is None:
            return self._stored_moment(tick)
        step, digest = self._step_at(tick, from_start=from_start)
        return self._moment(step, digest)

    def moments(self, first: int | None = None, last: int | None = None) -> Iterator[Moment]:
        """Yield each tick from `first` to `last`, both included, less any that are lost to damage."""
        first, last = self._range(first, last)
        if self._loaded is None:
            return self._stored_moments(first, last)
        return (self._moment(step, digest) for step, digest in self._steps(first, last))

    def find(
        self, condition: str | Callable[[Moment], object], first: int | None = None, last: int | None = None
    ) -> Iterator[Moment]:
        """Yield the moments at which a condition is true. Take the first with `next`.

        The condition is a function of the moment, or an expression as for `truetick find`, such as
        "(Ship.hp < 0).any()". Ticks run only as far as you iterate.
        """
        if callable(condition):
            return filter(condition, self.moments(first, last))
        return self._find(self._condition(condition), *self._range(first, last))

    def history(
        self,
        field: str,
        *,
        id: int | None = None,
        owner: int | None = None,
        first: int | None = None,
        last: int | None = None,
    ) -> History:
        """Return the values of a field such as "Ship.hp" on each tick, as arrays to search or plot.

        It covers every entity of the kind, unless you give one entity's `id` or one player as `owner`.
        "inputs.NAME" gives a field of the input, and then the ids are the players.
        """
        builder = HistoryBuilder(self._rules.schema, field, id, owner)
        for step, _ in self._steps(*self._range(first, last)):
            builder.add(step.simulation)
        history = builder.finish()
        if history is None:
            raise RecordingError(f"{self.path} is damaged: all of those ticks are lost")
        return history

    def table(self, name: str | type, *, first: int | None = None, last: int | None = None) -> Any:
        """Return a kind, an event or a command over time, as an Arrow table with a column `tick`.

        "inputs" and "players" are tables too. `pl.DataFrame` takes the result, and it has `to_pandas`.
        """
        arrow = pyarrow()
        name = name.__name__ if isinstance(name, type) else name
        batcher = self._batcher(Tables(self._schema, [name]), name)
        batches = []
        size_bytes = 0
        for moment in self.moments(first, last):
            batcher.add(moment)
            if fullest({name: batcher}):
                batches.append(batcher.take())
                size_bytes += batches[-1].nbytes
                if size_bytes > TABLE_BYTES_MAX:
                    raise TruetickError(
                        f"the table {name} is over 4 GiB: ask for fewer ticks, or export Parquet"
                    )
        return arrow.concat_tables([*batches, batcher.take()])

    def frames(self, player: int) -> Iterator[Frame]:
        """Yield the frames that this player's client really drew, before each of their bookmarks.

        They come in order, and each comes once. They are drawn again from what the client was given, so if
        it predicted, that takes rules which predict the same. With others, this raises.
        """
        return drawn_frames(self._reader, self._loaded, player)

    def marks(self) -> Iterator[Mark]:
        """Yield the places that may be worth a look. This runs no ticks, and so needs no rules.

        They are joins, leaves, ticks with events, late ticks, bookmarks, changes of speed, damage and a
        crash.
        """
        return (mark for mark in scan(self._reader) if mark is not None)

    def run(self, *, to: int | None = None, never: str | None = None) -> None:
        """Play every tick, a crashed one too, under today's rules. Call this from a regression test.

        It raises what the rules raise, or AssertionError if the expression `never` comes true.
        With `to`, a recording that stops short of that tick is an error. So is any change to the rules that
        keeps it from judging, such as an input that they no longer have.
        """
        __tracebackhide__ = True
        run_as_test(self._reader, self._rules, self._tail, to, never)

    # The rest is for the engine's own tools: the commands and the viewer.

    @property
    def _rules(self) -> Rules:
        """Today's rules. If there are none, this raises the error that asks for `--game`."""
        return self._loaded or rules_for(self._reader, None)

    @property
    def _schema(self) -> Schema:
        """That of today's rules, or with none, the recorded one."""
        return self._loaded.schema if self._loaded else self._reader.schema

    def _batcher(self, tables: Tables, name: str) -> ArrowBatcher:
        settings = setup_for(self._reader, self._loaded).settings if self._loaded else self.settings
        return ArrowBatcher(tables, name, self._schema, settings)

    def _condition(self, expression: str) -> Condition:
        if self._loaded is not None:
            return Condition(expression, self._loaded.schema, self._loaded.module)
        return Condition(expression, self._schema, None)

    @property
    def _same_rules(self) -> bool:
        """Whether today's rules have the very source that made the recording."""
        if self._loaded is None:
            return False
        return self._loaded.identity.source == self._reader.header.game.source and self._same_fields

    def _range(self, first: int | None, last: int | None) -> tuple[int, int]:
        """Cut a range down to the recording. It may reach past either end, as long as some of it is there."""
        for tick in (first, last):
            if tick is not None:
                _check_whole_number(tick)
        if first is not None and last is not None and first > last:
            raise TruetickError(f"the first tick, {first}, is after the last, {last}")
        if first is None or first < self.first_tick:
            first = self.first_tick
        if last is None or last > self.last_tick:
            last = self.last_tick
        self._check_tick(first)
        self._check_tick(last)
        return first, last

    def _check_tick(self, tick: int) -> None:
        _check_whole_number(tick)
        if not self.first_tick <= tick <= self.last_tick:
            message = f"{self.path} has ticks {self.first_tick} to {self.last_tick}, not {tick}"
            if tick == self._tail.aborted_tick:
                message += "; that one never finished, so use `truetick debug`"
            raise TruetickError(message)

    def _steps(
        self, first: int, last: int, *, start: int | None = None, quiet: bool = False
    ) -> Iterator[tuple[RerunStep, bytes]]:
        """Run the ticks, and yield each from `first` to `last` with its digest under today's rules.

        The steps share a simulation that runs on, so copy what you need before asking for the next.
        `start` is the offset of the keyframe to begin at. By default it is the last cold one before `first`,
        so that `first` really runs, and has its record. `quiet` leaves out warnings that the replay differs.
        """
        rules = self._rules
        if self._outside is None:
            self._outside = Outside(rules)
        if self._fixed_start is not None:
            start = self._fixed_start
        elif start is None:
            _, start = self._reader.cold_keyframe_before(first - 1)
        if not quiet:
            self._warn_if_rules_changed()

        summary = Summary()
        for step in rerun(self._reader, rules, summary, start):
            tick = step.simulation.tick
            digest = step.simulation.digest()
            if step.record is None:  # The run has begun again at a keyframe, as it does after damage.
                self._warnings.warn_of_losses(summary.gaps[-1:], summary.damage[-1:])
            if not quiet and "differs" not in self._warnings.topics and self._differs(step, digest):
                message = f"from tick {tick} this is not what was recorded: {self._why_it_differs(step)}"
                self._warnings.warn("differs", message)
            if self._progress:
                self._progress(tick)
            if first <= tick <= last:
                yield step, digest
            if tick >= last:
                break
        if last == self.last_tick:
            self._warnings.warn_of_losses(self._tail.gaps, self._tail.damage)

    def _step_at(
        self, tick: int, *, from_start: bool = False, quiet: bool = False
    ) -> tuple[RerunStep, bytes]:
        """Like `_steps`, for one tick. The caller may keep the simulation."""
        self._check_tick(tick)
        start = PREAMBLE.size if from_start else None
        steps = list(self._steps(tick, tick, start=start, quiet=quiet))
        if not steps:
            raise RecordingError(f"{self.path} is damaged: tick {tick} is lost")
        return steps[0]

    def _differs(self, step: RerunStep, digest: bytes) -> bool:
        if step.recorded_digest is None:
            return False
        if step.has_same_fields:
            return digest != step.recorded_digest
        return bool(self._match.differing(digest, step.recorded_digest))

    def _moment(self, step: RerunStep, digest: bytes) -> Moment:
        moment = Moment._of(step.simulation, step.record)
        moment.digest = digest
        moment._not_recorded = self._match.added
        if step.recorded_digest is not None and self._differs(step, digest):
            moment._differs = True
            moment._not_recorded = self._match.added + self._match.differing(digest, step.recorded_digest)
        if step.digest is not None:
            moment.matches = not moment._differs
        return moment

    def _stored_moment(self, tick: int) -> Moment:
        self._check_tick(tick)
        self._warnings.warn_of_no_rules(self._reader.header)
        moment = moment_without_rules(self._reader, tick)
        if moment is None:
            raise RecordingError(f"{self.path} is damaged: tick {tick} is lost")
        if moment.tick != tick:
            self._warnings.warn(
                "earlier", f"the file holds no world for tick {tick}, so this is tick {moment.tick}"
            )
        return moment

    def _stored_moments(self, first: int, last: int) -> Iterator[Moment]:
        self._warnings.warn_of_no_rules(self._reader.header)
        summary = summarise(self._reader)
        self._warnings.warn_of_losses(
            [gap for gap in summary.gaps if gap[0] <= last and gap[1] >= first], summary.damage
        )
        for moment in moments_without_rules(self._reader, first, last):
            if self._progress:
                self._progress(moment.tick)
            yield moment

    def _find(self, condition: Condition, first: int, last: int) -> Iterator[Moment]:
        before = None
        # An expression may look back to the moment before. Stored ones are at most a second apart.
        ticks_back = 1 if self._loaded else self.tick_rate
        for moment in self.moments(first - ticks_back, last):
            if moment.tick >= first and condition.holds(moment, before or moment):
                yield moment
            before = moment
        condition.check_ever_evaluated()
        if condition.errors:
            ticks = count(condition.errors, "such tick")
            self._warnings.warn(condition, f"{condition.first_error}. It counts as false on {ticks}")

    def _warn_if_rules_changed(self) -> None:
        if not self._same_fields:
            change = self._match.describe() or schema_change(self._reader, self._rules)
            may_be_a_rename = bool(self._match.added and self._match.dropped)
            self._warnings.warn_of_other_fields(change, may_be_a_rename=may_be_a_rename)
        elif not self._same_rules:
            message = "the rules have changed since this was recorded, and today's are what run"
            self._warnings.warn("rules", message)

    def _why_it_differs(self, step: RerunStep) -> str:
        if not self._same_rules:
            return "the rules have changed"
        changed = self._outside.changed() if self._outside else []
        if changed:
            return f"{changed[0]} changes as ticks run, and no keyframe holds it. Try --from-start"
        if step.simulation.cache.was_used:
            return "a library in world.cached may have another version here, or give other last bits"
        if self._reader.header.platform != this_platform():
            return "it was recorded on another platform, and the rules may not be deterministic"
        return "the rules are not deterministic"


def first_keyframe_tick(reader: Reader) -> int:
    """Return the tick of the first keyframe that can be read, or 0 if there is none."""
    for item in reader.items([ChunkKind.TICKS, ChunkKind.SNAPSHOTS]):
        if isinstance(item, Keyframe):
            return item.tick
    return 0


def _check_whole_number(tick: object) -> None:
    if not isinstance(tick, int | np.integer):
        raise TruetickError(f"a tick is a whole number, not {brief(tick)}")
