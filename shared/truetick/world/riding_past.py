"""Puts riders on their carriers in `world.seen_by`, as the player's client did.

A client glides a rider that gets on or off, at a steady speed for a known time. The server has no frames to
remember that by. But it comes to the same as the mean of the shifts for whatever the rider rode during that
time, and the history says what that was.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from truetick.world.blend import MARK_TICK
from truetick.world.fields import Column, Rows
from truetick.world.riding import NO_IDS, Layers, Picture, RiddenField, RowsOf, Shifts
from truetick.world.rows import positions


class Sample(NamedTuple):
    """The kinds that have a past, on the tick of a snapshot or in the present."""

    tick: int
    rows: RowsOf
    ends: Sequence[Rows]  # The marks of what teleported or despawned since the sample before.


def seen_shifts(
    field: RiddenField, picture: Picture, samples: Sequence[Sample], seen_moment: float, glide_ticks: float
) -> Shifts:
    """Return the shifts in a player's picture. `samples` are oldest first, and end with the present."""
    layers = Layers(field, picture)
    now = samples[-1].tick
    # What is drawn in the past changes carrier on a snapshot's tick. What is predicted does so on some tick
    # between two snapshots, and the middle is the best guess. An age is a time before either moment.
    past_ages = [seen_moment - sample.tick for sample in samples]
    ahead_ages = [now - (earlier.tick + later.tick) / 2 for earlier, later in pairwise(samples)]
    bounds = sorted({0.0, glide_ticks, *(age for age in past_ages + ahead_ages if 0 < age < glide_ticks)})

    history = _CarrierHistory(field, layers, samples)
    shares: dict[bytes, float] = {}  # Usually nobody got on or off, and there is only one.
    for younger, older in pairwise(bounds):
        past_index = max(sum(age >= older for age in past_ages) - 1, 0)
        ahead_index = sum(age >= older for age in ahead_ages)
        carrier_ids = np.where(
            layers.is_ahead, history.at(ahead_index, now), history.at(past_index, seen_moment)
        )
        key = carrier_ids.tobytes()
        shares[key] = shares.get(key, 0.0) + (older - younger) / glide_ticks

    amounts = np.zeros(len(layers.drawn.ids))
    for key, share in shares.items():
        amounts += layers.link(np.frombuffer(key, np.int64)).shifts() * share
    return Shifts(layers.drawn.ids, amounts)


class _CarrierHistory:
    """What each entity of a picture rode in each sample."""

    def __init__(self, field: RiddenField, layers: Layers, samples: Sequence[Sample]) -> None:
        self._field = field
        self._drawn = layers.drawn
        self._samples = samples
        self._carrier_ids: dict[tuple[bytes, ...], Column] = {}  # Most samples are alike in this.
        marks = [ends for sample in samples for ends in sample.ends]
        self._end_ids = np.concatenate([NO_IDS, *(ends["id"] for ends in marks)])
        self._end_ticks = np.concatenate([NO_IDS, *(ends[MARK_TICK] for ends in marks)])

    def at(self, index: int, moment: float) -> Column:
        """One that has spawned or teleported between then and `moment` did not glide, so it is as drawn."""
        sample = self._samples[index]
        drawn = self._drawn
        refs = self._field.refs
        key = tuple(sample.rows(kind)[name].tobytes() for kind in refs for name in ("id", *refs[kind]))
        if key not in self._carrier_ids:
            then = self._field.places(sample.rows)
            rows = positions(then.ids, drawn.ids)
            carrier_ids = drawn.carrier_ids.copy()
            carrier_ids[rows >= 0] = then.carrier_ids[rows[rows >= 0]]
            self._carrier_ids[key] = carrier_ids
        teleported = self._end_ids[(sample.tick < self._end_ticks) & (self._end_ticks <= moment)]
        if not len(teleported):
            return self._carrier_ids[key]
        return np.where(np.isin(drawn.ids, teleported), drawn.carrier_ids, self._carrier_ids[key])
