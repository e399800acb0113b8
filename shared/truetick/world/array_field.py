"""The `Array` field, which holds a grid of numbers where every other type of field holds one value."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from truetick.errors import GameError, Malformed
from truetick.text import brief
from truetick.world.fields import Column, Field, Visible, check_finite
from truetick.world.renaming import Was
from truetick.world.setting import Setting

ARRAY_CELLS_MAX = 2**24

Size: TypeAlias = int | str | Setting[int]


class Array(Field[Column]):
    """A fixed grid of numbers. Each size is an int, a Setting, or a Setting's name."""

    def __init__(
        self,
        shape: Size | tuple[Size, ...],
        dtype: DTypeLike = np.float64,
        default: float = 0,
        *,
        visible: Visible = "all",
        was: Was = None,
    ) -> None:
        if not isinstance(shape, tuple | list):
            shape = (shape,)
        self.sizes = tuple(shape)
        try:
            self.dtype = np.dtype(dtype)
        except TypeError:
            self.dtype = np.dtype(object)  # The check below refuses it.
        if self.dtype.kind not in "biuf" or self.dtype.itemsize > 8 or not self.dtype.isnative:
            raise GameError(f"An Array holds bools, integers or floats, not {brief(dtype)}.")
        super().__init__(default, visible, was)

    def size_names(self) -> tuple[int | str, ...]:
        """Return the sizes, with each Setting replaced by its name."""
        return tuple(size.name if isinstance(size, Setting) else size for size in self.sizes)

    def shape(self, settings: Mapping[str, Any]) -> tuple[int, ...]:
        sizes: list[Any] = []
        for size in self.size_names():
            if isinstance(size, str) and size in settings:
                size = settings[size]
            sizes.append(size)
        shape = tuple(sizes)
        are_counts = all(type(size) is int and size > 0 for size in shape)
        if not shape or not are_counts or math.prod(shape) > ARRAY_CELLS_MAX:
            raise GameError(
                f"{self.label} has the shape {brief(shape)}. Each size must be a positive int or one of the "
                f"game's Settings, and there may be {ARRAY_CELLS_MAX:,} cells in all."
            )
        return shape

    def clean(self, value: Any) -> Column:
        try:
            given = np.asarray(value)
        except ValueError:  # Its rows differ in length.
            raise self.wrong(f"numbers that fit in {self.dtype}", value) from None
        if given.dtype.kind in "biuf":
            with np.errstate(all="ignore"):
                grid = given.astype(self.dtype, order="C")
            self.tidy(grid)
            # A float may be rounded to fit. Any other type must hold the very number that was given.
            if self.dtype.kind == "f" or np.array_equal(grid, given):
                return grid
        raise self.wrong(f"numbers that fit in {self.dtype}", value)

    def fill(self, column: Column, values: Any) -> None:
        grid = self.clean(values)
        try:
            column[...] = grid
        except ValueError:
            raise self.wrong(f"the shape {column.shape[1:]}", grid.shape) from None

    def tidy(self, column: Column) -> None:
        if self.dtype.kind == "f":
            check_finite(self, column)

    def to_plain(self, value: Column) -> bytes:
        return value.tobytes()

    def from_plain(self, plain: Any) -> Column:
        """Return the cells in one flat row. `grid_from_plain` also gives them their shape."""
        try:
            cells = np.frombuffer(plain, self.dtype)
        except (TypeError, ValueError) as error:  # It is not bytes, or not a whole number of cells.
            raise Malformed(str(error)) from None
        return super().from_plain(cells)

    def grid_from_plain(self, plain: Any, shape: tuple[int, ...]) -> Column:
        """Undo `to_plain`, for a grid of that shape. Raises Malformed if it does not fit."""
        cells = self.from_plain(plain)
        try:
            return cells.reshape(shape)
        except ValueError as error:
            raise Malformed(str(error)) from None

    def describe(self) -> dict[str, Any]:
        return {**super().describe(), "shape": self.size_names(), "dtype": self.dtype.name}
