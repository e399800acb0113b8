"""What game code reads from a `List` field."""

import operator
import sys
from collections.abc import Callable, Iterable, Iterator, MutableSequence
from typing import Any, Self, SupportsIndex, TypeVar, overload

from truetick.world.containers.container import Contents, Convert

T = TypeVar("T")


class ListValue(Contents[tuple[Any, ...]], MutableSequence[T]):
    """It acts as a Python list does, and checks each change. A slice, a copy or a sum is a plain list.

    Each change is tried on a plain list of the stored items, so indexes and errors are Python's own.
    """

    __slots__ = ()

    def _items(self) -> tuple[T, ...]:
        """Return the items as game code sees them."""
        if self._lookup is None:
            return self._stored()
        return tuple(self._listed(self._read))

    def _listed(self, convert: Convert) -> list[Any]:
        return [convert(self._field.item, item) for item in self._stored()]

    # Reading

    def __len__(self) -> int:
        return len(self._stored())

    @overload
    def __getitem__(self, index: SupportsIndex) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(self._items()[index])
        items = self._stored()
        try:
            stored = items[operator.index(index)]
        except IndexError:
            raise IndexError(f"{self._field.label} has no index {index}: its len is {len(items)}") from None
        return self._read(self._field.item, stored)

    def __iter__(self) -> Iterator[T]:
        """Visit the items that are there when the loop begins, so the loop may change the list."""
        return iter(self._items())

    def __reversed__(self) -> Iterator[T]:
        return reversed(self._items())

    def __contains__(self, item: object) -> bool:
        return item in self._items()

    def index(self, value: Any, start: int = 0, stop: int = sys.maxsize) -> int:
        return self.copy().index(value, start, stop)

    def count(self, value: Any) -> int:
        return self._items().count(value)

    def copy(self) -> list[T]:
        return list(self._items())

    def __reduce__(self) -> tuple[Any, ...]:
        """Have `copy` and `pickle` make a plain list, which is tied to no entity."""
        return list, (self.copy(),)

    def __repr__(self) -> str:
        return repr(self.copy())

    def _compare(self, compare: Callable[[Any, Any], bool], other: object) -> Any:
        if not isinstance(other, list | ListValue):
            return NotImplemented
        return compare(self.copy(), list(other))

    def __eq__(self, other: object) -> Any:
        return self._compare(operator.eq, other)

    def __lt__(self, other: "list[T] | ListValue[T]") -> Any:
        return self._compare(operator.lt, other)

    def __le__(self, other: "list[T] | ListValue[T]") -> Any:
        return self._compare(operator.le, other)

    def __gt__(self, other: "list[T] | ListValue[T]") -> Any:
        return self._compare(operator.gt, other)

    def __ge__(self, other: "list[T] | ListValue[T]") -> Any:
        return self._compare(operator.ge, other)

    def __add__(self, other: Iterable[T]) -> list[T]:
        if not isinstance(other, list | ListValue):
            return NotImplemented
        return [*self, *other]

    def __radd__(self, other: list[T]) -> list[T]:
        if not isinstance(other, list):
            return NotImplemented
        return [*other, *self]

    def __mul__(self, times: SupportsIndex) -> list[T]:
        return self.copy() * times

    __rmul__ = __mul__

    # Changing

    @overload
    def __setitem__(self, index: SupportsIndex, value: T) -> None: ...
    @overload
    def __setitem__(self, index: slice, value: Iterable[T]) -> None: ...
    def __setitem__(self, index: Any, value: Any) -> None:
        is_slice = isinstance(index, slice)
        cleaned = self._field.cleaned(value) if is_slice else self._field.item.clean(value)
        items = list(self._stored())
        items[index] = cleaned
        self._store(tuple(items))

    def __delitem__(self, index: SupportsIndex | slice) -> None:
        items = list(self._stored())
        del items[index]
        self._store(tuple(items))

    def append(self, value: T) -> None:
        self._store((*self._stored(), self._field.item.clean(value)))

    def insert(self, index: SupportsIndex, value: T) -> None:
        items = list(self._stored())
        items.insert(index, self._field.item.clean(value))
        self._store(tuple(items))

    def extend(self, values: Iterable[T]) -> None:
        cleaned = self._field.cleaned(values)  # This comes first, because a generator may change the list.
        self._store(self._stored() + cleaned)

    def __iadd__(self, values: Iterable[T]) -> Self:
        self.extend(values)
        return self

    def __imul__(self, times: SupportsIndex) -> Self:
        # Any more repeats than this would be refused or dropped too, so they are not made.
        enough = self._field.max_length // max(len(self), 1) + 1
        self._store(self._stored() * min(operator.index(times), enough))
        return self

    def pop(self, index: SupportsIndex = -1) -> T:
        item = self[operator.index(index)]
        del self[index]
        return item

    def remove(self, value: T) -> None:
        del self[self.index(value)]

    def clear(self) -> None:
        self._store(())

    def reverse(self) -> None:
        self._store(self._stored()[::-1])

    def sort(self, *, key: Callable[[T], Any] | None = None, reverse: bool = False) -> None:
        keys: list[Any] = self.copy() if key is None else list(map(key, self))
        self._reorder(sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse))

    def _reorder(self, order: Iterable[int]) -> None:
        stored = self._stored()
        self._store(tuple(stored[index] for index in order))
