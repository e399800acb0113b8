"""Draws riders on their carriers from frame to frame, and glides those that get on or off.

`world/riding.py` says how far to shift a rider. That changes all at once when it gets on or off, which would
be a jump. So the change is taken back at first, and then let through at a steady speed. That is a glide.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from truetick import shapes
from truetick.prediction.control_run import ControlRun
from truetick.prediction.saved_parts import load_float, load_numbers, save_numbers
from truetick.world.fields import Column
from truetick.world.ref_field import NO_ID
from truetick.world.riding import (
    NO_IDS,
    Kind,
    Layers,
    Picture,
    RiddenField,
    RowsOf,
    Shifts,
    glide_ticks,
    kept,
    ridden_fields,
    shifted,
    short_way,
)
from truetick.world.rows import positions

_CORRECTION_SECONDS = 0.2  # In which a rider glides to where a snapshot says that it stands on its carrier.
_GLIDE_TICKS_MIN = 1e-6
_SAVED_DTYPES = (np.int64, np.int64, np.int64, np.float64, np.float64)  # Of the columns of a `_LastFrame`.


class Changes(NamedTuple):
    """What has happened since the last frame, other than movement."""

    teleported_past: Collection[int]  # The ids that teleported as the past moved on.
    teleported_ahead: Collection[int]
    renamed: Mapping[int, int]  # For each predicted spawn whose id changed: the new, and the old.


class _Glide(NamedTuple):
    """Something to add to each entity's shift, which falls steadily to nothing."""

    amounts: Column
    end: float  # On the clock of `Riding`.
    ticks: float


class _LastFrame(NamedTuple):
    """One field of the last frame, in order of id."""

    ids: Column
    carrier_ids: Column
    is_ahead: Column
    offsets: Column
    shifts: Column  # Without the entity's own glides.


class Riding:
    """The riders in one player's frames. A predictor has one, and so has a replay that shows their view."""

    def __init__(self, kinds: Sequence[Kind], tick_rate: int) -> None:
        self._fields = ridden_fields(kinds)
        self._tick_rate = tick_rate
        self.kinds = [kind for kind in kinds if any(kind in field.refs for field in self._fields)]
        self._clock = 0.0  # Ticks that have been shown. It goes forward even while a replay goes back.
        self.forget()

    def forget(self) -> None:
        """The next frame does not follow on from the last, so nothing is to glide."""
        self.tick: int | None = None  # That the last frame's past was on.
        self._fraction = 0.0
        self._tracks = {field: _Track(field) for field in self._fields}

    def correct(self, old: RowsOf, new: RowsOf, renamed: Mapping[int, int]) -> None:
        """Take two predictions of one tick. A rider whose offset differs will glide to the new one."""
        for track in self._tracks.values():
            track.correct(old, new, renamed)

    def ahead(self, run: ControlRun, fraction: float) -> RowsOf:
        """Return every rider and carrier as that run has them, that far through its last tick.

        One that the tick spawned or teleported took no step, but must still go back with its carrier.
        """
        between = {kind: run.all_between(kind, fraction) for kind in self.kinds}.__getitem__
        arrived_ids = np.concatenate([run.arrived_ids(kind) for kind in self.kinds])
        if not len(arrived_ids):
            return between
        picture = Picture(drawn=between, past=between, ahead=run.all_rows, ahead_ids=arrived_ids)
        shifts = {}
        for field in self._fields:
            layers = Layers(field, picture)
            shifts[field] = Shifts(layers.drawn.ids, layers.link(layers.drawn.carrier_ids).shifts())
        return {kind: shifted(kind, between(kind), shifts) for kind in self.kinds}.__getitem__

    def draw(
        self, picture: Picture, tick: int, fraction: float, lead_ticks: float, changes: Changes
    ) -> RowsOf:
        """Return the rows to draw. The past is at `tick` and `fraction`, and `lead_ticks` behind the rest."""
        elapsed = 0.0
        if self.tick is not None:
            elapsed = abs(tick - self.tick + fraction - self._fraction)
        self.tick = tick
        self._fraction = fraction
        self._clock += elapsed
        timing = _Timing(
            now=self._clock,
            start=self._clock - min(fraction, elapsed),  # A Ref changes on a whole tick.
            glide_ticks=glide_ticks(lead_ticks, self._tick_rate),
            correction_ticks=_CORRECTION_SECONDS * self._tick_rate,
        )
        shifts = {field: track.shifts(picture, timing, changes) for field, track in self._tracks.items()}
        drawn = picture.drawn
        return kept(lambda kind: shifted(kind, drawn(kind), shifts))

    def save(self) -> tuple[Any, ...] | None:
        """Call it just after `draw`. It gives None in a game where nothing rides."""
        if self.tick is None:
            return None
        return self.tick, self._fraction, self._clock, [track.save() for track in self._tracks.values()]

    def restore(self, plain: object) -> None:
        self.forget()
        if plain is None:
            return
        tick, fraction, clock, tracks = shapes.array(plain, "the riders", 4)
        self.tick = shapes.integer(tick, "the riders' tick")
        self._fraction = load_float(fraction, "the riders' fraction of a tick")
        self._clock = load_float(clock, "the riders' clock")
        shapes.array(tracks, "the ridden fields", len(self._tracks))
        for track, saved in zip(self._tracks.values(), tracks, strict=True):
            track.restore(saved)


class _Timing(NamedTuple):
    """When this frame is, and when and for how long its new glides run."""

    now: float
    start: float
    glide_ticks: float
    correction_ticks: float


class _Track:
    """Follows one field from frame to frame."""

    def __init__(self, field: RiddenField) -> None:
        self._field = field
        self._last: _LastFrame | None = None
        self._glides: list[_Glide] = []  # Row for row with the last frame.
        self._corrections: Shifts | None = None  # For the next frame.

    def save(self) -> tuple[Any, ...]:
        assert self._last is not None
        columns = list(map(save_numbers, self._last, _SAVED_DTYPES))
        glides = [(save_numbers(amounts, np.float64), end, ticks) for amounts, end, ticks in self._glides]
        return columns, glides

    def restore(self, plain: object) -> None:
        columns, glides = shapes.array(plain, "a ridden field", 2)
        shapes.array(columns, "a ridden field's columns", len(_SAVED_DTYPES))
        count = len(load_numbers(columns[0], np.int64))
        last = _LastFrame(*map(load_numbers, columns, _SAVED_DTYPES, [count] * len(columns)))
        self._last = last._replace(is_ahead=last.is_ahead != 0)
        for glide in shapes.array(glides, "the glides"):
            amounts, end, ticks = shapes.array(glide, "a glide", 3)
            self._glides.append(
                _Glide(
                    load_numbers(amounts, np.float64, count),
                    load_float(end, "a glide's end"),
                    load_float(ticks, "a glide's length", least=_GLIDE_TICKS_MIN),
                )
            )

    def correct(self, old_rows: RowsOf, new_rows: RowsOf, renamed: Mapping[int, int]) -> None:
        old = self._field.places(old_rows)
        new = self._field.places(new_rows)
        if not len(old.ids):
            return
        rows = positions(old.ids, _former_ids(new.ids, renamed))
        carriers = positions(new.ids, new.carrier_ids)
        rides_the_same = old.carrier_ids[rows] == _former_ids(new.carrier_ids, renamed)
        rides_the_same &= (rows >= 0) & (carriers >= 0)
        errors = short_way(old.values[rows] - new.values, new.wraps)
        self._corrections = Shifts(new.ids, (errors - errors[carriers]) * rides_the_same)

    def shifts(self, picture: Picture, timing: _Timing, changes: Changes) -> Shifts:
        layers = Layers(self._field, picture)
        drawn = layers.drawn
        links = layers.link(drawn.carrier_ids)
        rides = links.carriers >= 0
        carrier_ids = np.where(rides, drawn.carrier_ids, NO_ID)
        this = _LastFrame(drawn.ids, carrier_ids, layers.is_ahead, links.offsets, links.pulls)
        last, follows = self._line_up(this, timing.now, changes)

        has_switched = follows & (last.carrier_ids != _former_ids(carrier_ids, changes.renamed))
        stays_on = follows & rides & ~has_switched
        # A rider whose owner changes is drawn at the other moment, when it may have stood somewhere else.
        moved = short_way(short_way(last.offsets - this.offsets, drawn.wraps), drawn.wraps[links.carriers])
        started = moved * (stays_on & (last.is_ahead != this.is_ahead))
        self._start_corrections(drawn.ids, stays_on & last.is_ahead & this.is_ahead, timing)

        totals = np.zeros(len(drawn.ids))
        for glide in self._glides:
            totals += glide.amounts * ((glide.end - timing.now) / glide.ticks)
        end = timing.start + timing.glide_ticks
        share_left = (end - timing.now) / timing.glide_ticks
        for depth, level in enumerate(links.levels):
            if depth:
                this.shifts[level] += totals[links.carriers[level]]
            switched = level[has_switched[level]]
            started[switched] = last.shifts[switched] - this.shifts[switched]
            totals[level] += this.shifts[level] + started[level] * max(share_left, 0.0)
        if started.any():
            self._glides.append(_Glide(started, end, timing.glide_ticks))
        self._last = this
        return Shifts(drawn.ids, totals)

    def _line_up(self, this: _LastFrame, now: float, changes: Changes) -> tuple[_LastFrame, Column]:
        """Put the last frame and the glides in this frame's rows. Also return which rows follow on."""
        last = self._last
        if last is None or not len(last.ids):
            self._glides = []
            return this, np.zeros(len(this.ids), bool)
        rows = positions(last.ids, _former_ids(this.ids, changes.renamed))
        follows = rows >= 0
        if changes.teleported_past:
            follows &= this.is_ahead | ~np.isin(this.ids, list(changes.teleported_past))
        if changes.teleported_ahead:
            follows &= ~this.is_ahead | ~np.isin(this.ids, list(changes.teleported_ahead))
        running = [glide for glide in self._glides if glide.end > now]
        self._glides = [glide._replace(amounts=glide.amounts[rows] * follows) for glide in running]
        return _LastFrame(*(column[rows] for column in last)), follows

    def _start_corrections(self, ids: Column, applies: Column, timing: _Timing) -> None:
        corrected_ids, errors = self._corrections or (NO_IDS, NO_IDS)
        self._corrections = None
        if errors.any():
            amounts = np.append(errors, 0.0)[positions(corrected_ids, ids)] * applies
            self._glides.append(
                _Glide(amounts, timing.now + timing.correction_ticks, timing.correction_ticks)
            )


def _former_ids(ids: Column, renamed: Mapping[int, int]) -> Column:
    """Return what each id was before. One that was then another entity's becomes −1, which none has."""
    if not renamed:
        return ids
    former = dict.fromkeys(renamed.values(), -1) | dict(renamed)
    return np.array([former.get(one, one) for one in ids.tolist()], np.int64)
