"""Hides the jump in time that an entity makes when the player gains or loses it.

The player's entities are drawn ahead of the server, and all others behind it. So an entity that changes owner
would skip a stretch of its path, or go back over one. It glides there instead, unless that stretch has a
teleport in it:

- One that is gained jumps to where it is predicted.
- One that is lost stands where it was drawn, until the drawn time has passed the teleport. To go back at once
  would show the teleport backwards, and then a second time.
"""

from collections import deque
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from truetick import shapes
from truetick.prediction.saved_parts import load_numbers, save_numbers
from truetick.prediction.scene import RowsByKind
from truetick.prediction.smoothing import Smoother
from truetick.world.entity import Entity
from truetick.world.fields import Column, Rows
from truetick.world.rows import in_id_order, positions, take

TELEPORT_NOTES_MAX = 1024  # That the drawn time has yet to pass. Over: nothing glides until it has.
_NO_IDS: Column = np.empty(0, np.int64)


class _Teleports(NamedTuple):
    """Some entities, and the tick on which each teleports."""

    ids: Column
    ticks: Column


class _Drawn(NamedTuple):
    """What the last frame had."""

    tick: int
    rows: RowsByKind
    predicted_ids: Column


class OwnerChanges:
    """Smooths the changes of owner in one kind with `predicted="owner"`.

    The predictor tells it of each teleport, whether the server's or a predicted one, and passes each frame's
    rows through `smooth`.
    """

    def __init__(self, kind: type[Entity]) -> None:
        self.smoother = Smoother(kind)
        self.held_frames = 0  # How many frames have put an entity where the frame before had it.
        self._kind = kind
        self._teleports: deque[_Teleports] = deque()
        self._unknown_until_tick = 0  # Up to this tick, anything may have teleported.
        self._standing_ids = _NO_IDS
        self._last: _Drawn | None = None

    def note_teleports(self, ids: Column, ticks: Column) -> None:
        self._teleports.append(_Teleports(ids, ticks))
        if len(self._teleports) > TELEPORT_NOTES_MAX:
            self.note_gap(int(self._teleports.popleft().ticks.max(initial=0)))

    def note_gap(self, tick: int) -> None:
        """There is no telling what teleported up to that tick."""
        self._unknown_until_tick = max(self._unknown_until_tick, tick)

    def smooth(self, rows: RowsByKind, predicted_ids: Column, view_tick: int) -> RowsByKind:
        """The rows to draw. `view_tick` is the one on which the entities that are not predicted are."""
        last = self._last
        if last is None or last.tick < self._unknown_until_tick:
            self.smoother = Smoother(self._kind)
            self._standing_ids = _NO_IDS
        else:
            have_switched = predicted_ids.tobytes() != last.predicted_ids.tobytes()
            if have_switched or self.smoother.has_errors or len(self._standing_ids):
                self._set_errors(last, rows, predicted_ids, view_tick)
        while self._teleports and self._teleports[0].ticks.max(initial=0) <= view_tick:
            self._teleports.popleft()

        if not self.smoother.has_errors:
            self._last = _Drawn(view_tick, rows, predicted_ids)
            return rows
        smoother = copy(self.smoother)
        own_kind = self._kind

        def smoothed(kind: type[Entity]) -> Rows:
            if kind is own_kind:
                return smoother.apply(rows(kind))
            return rows(kind)

        self._last = _Drawn(view_tick, smoothed, predicted_ids)
        return smoothed

    def _set_errors(self, last: _Drawn, rows: RowsByKind, predicted_ids: Column, view_tick: int) -> None:
        passed, ahead = self._teleporting(last.tick, view_tick)
        lost = np.setdiff1d(last.predicted_ids, predicted_ids)
        switched = np.setxor1d(last.predicted_ids, predicted_ids)
        # A predicted entity is drawn beyond every teleport that is known.
        jumping = np.union1d(passed, np.intersect1d(ahead, predicted_ids))
        may_stand = np.setdiff1d(np.union1d(lost, self._standing_ids), predicted_ids)
        standing = np.intersect1d(may_stand, ahead)
        self.smoother.forget(np.concatenate([jumping, switched, standing, self._standing_ids]))
        # One that has been standing was waiting for a teleport, so it does not glide either.
        gliding = np.setdiff1d(switched, np.union1d(jumping, self._standing_ids))
        self._standing_ids = standing
        self._draw_as_last(np.union1d(gliding, standing), last.rows, rows)

    def _teleporting(self, last_tick: int, view_tick: int) -> tuple[Column, Column]:
        """The ids whose teleports the drawn time passes on this frame, and those with one still ahead."""
        if not self._teleports:
            return _NO_IDS, _NO_IDS
        ids = np.concatenate([teleports.ids for teleports in self._teleports])
        ticks = np.concatenate([teleports.ticks for teleports in self._teleports])
        return ids[(last_tick < ticks) & (ticks <= view_tick)], ids[ticks > view_tick]

    def _draw_as_last(self, ids: Column, last_rows: RowsByKind, rows: RowsByKind) -> None:
        """Give those entities the errors that put them where the last frame had them."""
        if not len(ids):
            return
        before = last_rows(self._kind)
        now = rows(self._kind)
        # The others among those were spawned or despawned.
        ids = ids[(positions(before["id"], ids) >= 0) & (positions(now["id"], ids) >= 0)]
        if not len(ids):
            return
        self.held_frames += 1
        # Correct from a picture that is like this frame's, but has those entities where they were.
        others_now = take(now, (positions(ids, now["id"]) < 0).nonzero()[0])
        old = in_id_order([others_now, take(before, positions(before["id"], ids))])
        self.smoother.correct(old, now, np.arange(len(now["id"])))

    def save(self) -> tuple[Any, ...]:
        """The last frame's rows may be many, and are left out.

        So what is saved will do only if the next frame has no use for them, which `held_frames` shows.
        """
        assert self._last is not None
        teleports = [[save_numbers(column, np.int64) for column in note] for note in self._teleports]
        return (
            self.smoother.save(),
            teleports,
            self._unknown_until_tick,
            save_numbers(self._standing_ids, np.int64),
            self._last.tick,
            save_numbers(self._last.predicted_ids, np.int64),
        )

    def restore(self, plain: object) -> None:
        smoother, teleports, unknown_until_tick, standing_ids, tick, predicted_ids = shapes.array(
            plain, "the changes of owner", 6
        )
        self.smoother.restore(smoother)
        self._teleports.clear()
        for note in shapes.array(teleports, "the teleports")[-TELEPORT_NOTES_MAX:]:
            plain_ids, ticks = shapes.array(note, "some teleports", 2)
            ids = load_numbers(plain_ids, np.int64)
            self._teleports.append(_Teleports(ids, load_numbers(ticks, np.int64, len(ids))))
        self._unknown_until_tick = shapes.integer(unknown_until_tick, "the end of a gap")
        self._standing_ids = load_numbers(standing_ids, np.int64)
        shapes.integer(tick, "the tick that was drawn")
        self._last = _Drawn(tick, lambda _: {"id": _NO_IDS}, load_numbers(predicted_ids, np.int64))
