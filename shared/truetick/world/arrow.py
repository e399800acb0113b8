"""Turns columns into Arrow's, which pandas, polars and Parquet all take. It needs the extra `data`."""

import importlib
import json
from collections.abc import Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from truetick.errors import TruetickError
from truetick.text import brief
from truetick.world.array_field import Array
from truetick.world.containers.container import Container
from truetick.world.containers.dict_field import Dict
from truetick.world.containers.list_field import List
from truetick.world.fields import Choice, Column, Field, Text, Value
from truetick.world.message import Event
from truetick.world.timer_field import Timer


def library(name: str, needed_for: str) -> ModuleType:
    """Import one that truetick does not bring with it."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise TruetickError(f"{needed_for} {name}. Run: pip install {name}") from error


def pyarrow() -> ModuleType:
    return library("pyarrow", "Arrow tables and Parquet need")


def as_pandas(table: Any) -> Any:
    library("pandas", "to_pandas needs")
    return table.to_pandas()


def as_polars(table: Any) -> Any:
    return library("polars", "to_polars needs").DataFrame(table)


def arrow_column(field: Field[Any] | None, column: Column) -> Any:
    """A timer's column must be in seconds already. A column of numbers needs no `field`."""
    arrow = pyarrow()
    if field is not None and column.dtype == object:
        return arrow.array([_cell(field, value) for value in column], _type_of(field))
    # Arrow would share a flat array's memory, and the game goes on changing that.
    array = arrow.array(column.ravel().copy())
    for size in reversed(column.shape[1:]):
        array = arrow.FixedSizeListArray.from_arrays(array, size)
    return array


def arrow_table(fields: Mapping[str, Field[Any]], columns: Mapping[str, Column]) -> Any:
    return pyarrow().table({name: arrow_column(fields.get(name), column) for name, column in columns.items()})


def event_table(events: Iterable[Event], event_type: type[Event]) -> Any:
    """Return those of the events that are of that class, as an Arrow table with a column for each field."""
    if not (isinstance(event_type, type) and issubclass(event_type, Event)):
        raise TruetickError(
            f"event_table takes the events and then a class of event, not {brief(event_type)}"
        )
    chosen = [vars(event) for event in events if type(event) is event_type]
    fields = event_type._fields
    columns = {
        name: column_of(field, [values[name] for values in chosen], {}) for name, field in fields.items()
    }
    return arrow_table(fields, columns)


def column_of(field: Field[Any], values: Sequence[Any], settings: Mapping[str, Any]) -> Column:
    """From values as they are stored, but for a timer's, which are in seconds."""
    shape = field.shape(settings) if isinstance(field, Array) else ()
    column = np.empty((len(values), *shape), np.float64 if isinstance(field, Timer) else field.dtype)
    for row, value in enumerate(values):
        column[row] = value
    return column


def _type_of(field: Field[Any]) -> Any:
    arrow = pyarrow()
    if isinstance(field, List):
        return arrow.list_(_type_of(field.item))
    if isinstance(field, Dict):
        return arrow.map_(_type_of(field.key), _type_of(field.value))
    if isinstance(field, Text | Choice | Value):
        return arrow.string()
    return arrow.from_numpy_dtype(np.float64 if isinstance(field, Timer) else field.dtype)


def _cell(field: Field[Any], value: Any) -> Any:
    """A Choice is its member's name. A Value may be of any type and a column has one, so it is JSON."""
    if isinstance(field, Container):
        items = value._listed(_cell)
        return list(map(tuple, items)) if isinstance(field, Dict) else items
    if isinstance(field, Choice):
        return value.name
    if isinstance(field, Value):
        return json.dumps(value, default=lambda data: f"0x{data.hex()}")
    return int(value) if field.refs else value
