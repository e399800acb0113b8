"""Finds, picks, joins and makes rows, which are some entities of one kind as a column for each field."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from truetick.compiled import twinned
from truetick.world.entity import Entity
from truetick.world.fields import Column, Rows


@twinned()
def positions(ids: Column, wanted: Column) -> Column:
    """Return where each of `wanted` stands in the ascending `ids`, or −1 for one that is not there."""
    if not len(ids):
        return np.full(len(wanted), -1)
    at = np.minimum(ids.searchsorted(wanted), len(ids) - 1)
    return np.where(ids[at] == wanted, at, -1)


@twinned()
def has_row(rows: Column, row: int) -> bool:
    """Return whether `row` is among the ascending `rows`."""
    at = rows.searchsorted(row)
    return bool(at < len(rows) and rows[at] == row)


@twinned()
def take(rows: Rows, index: Column) -> Rows:
    """Return the rows that `index` picks, from every column."""
    return {name: column[index] for name, column in rows.items()}


@twinned()
def owned_by(rows: Rows, player: int) -> Rows:
    """Return a copy of the rows that have that owner."""
    return take(rows, (rows["owner"] == player).nonzero()[0])


@twinned()
def copy_rows(rows: Rows) -> Rows:
    """Return rows that stay as they are when these change."""
    return {name: column.copy() for name, column in rows.items()}


@twinned()
def join(parts: Sequence[Rows]) -> Rows:
    """Put several sets of rows end to end. If there is only one, it is returned without a copy."""
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def in_id_order(parts: Sequence[Rows]) -> Rows:
    """Join several sets of rows, and sort them by id."""
    rows = join(parts)
    return take(rows, rows["id"].argsort(kind="stable"))


def plain_row(kind: type[Entity], rows: Rows, row: int) -> tuple[Any, ...]:
    """Return one entity's values in the order of the declared fields, as msgpack can carry them."""
    values = []
    for name, field in kind._fields.items():
        column = rows[name]
        is_array = column.ndim > 1
        values.append(field.to_plain(column[row] if is_array else column.item(row)))
    return tuple(values)


def default_rows(kind: type[Entity], names: Iterable[str], count: int, settings: Mapping[str, Any]) -> Rows:
    """Return a column for each of those fields, holding its default `count` times."""
    rows = {}
    for name in names:
        field = kind._columns[name]
        rows[name] = np.empty((count, *field.shape(settings)), field.dtype)
        rows[name].fill(field.default)
    return rows
