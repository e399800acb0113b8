"""What game code reads from a `Dict` field."""

from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, MutableMapping, ValuesView
from typing import TYPE_CHECKING, Any, Self, TypeVar

from truetick.errors import GameError
from truetick.world.containers.container import Contents, Convert

K = TypeVar("K")
V = TypeVar("V")

_NOT_GIVEN: Any = object()
_NO_SUCH_KEY: Any = object()  # Stands for a key that the field would refuse, and so cannot have.


class DictValue(Contents[dict[Any, Any]], MutableMapping[K, V]):
    """It acts as a Python dict does, and checks each change. A copy or a union is a plain dict.

    A missing key reads as the default of the value's field. Reading it does not add it.
    """

    __slots__ = ()

    def _entries(self) -> dict[K, V]:
        """Return the entries as game code sees them. They are shared, so do not change them."""
        if self._lookup is None:
            return self._stored()
        return dict(self._listed(self._read))

    def _as_stored(self, key: object) -> Any:
        """Return the key under which a write would store this one, such as a tuple for a list."""
        try:
            return self._field.key.clean(key)
        except GameError:
            return _NO_SUCH_KEY

    def _listed(self, convert: Convert) -> list[Any]:
        field = self._field
        return [
            [convert(field.key, key), convert(field.value, value)] for key, value in self._stored().items()
        ]

    # Reading

    def __len__(self) -> int:
        return len(self._stored())

    def __getitem__(self, key: K) -> V:
        stored = self._stored().get(self._as_stored(key), self._field.value.default)
        value: V = self._read(self._field.value, stored)
        return value

    def __contains__(self, key: object) -> bool:
        return self._as_stored(key) in self._stored()

    def __iter__(self) -> Iterator[K]:
        """Visit the keys that are there when the loop begins, so the loop may change the dict."""
        return iter(self._stored())

    def __reversed__(self) -> Iterator[K]:
        keys: Iterator[K] = reversed(self._stored())
        return keys

    def keys(self) -> KeysView[K]:
        return self._stored().keys()

    def values(self) -> ValuesView[V]:
        return self._entries().values()

    def items(self) -> ItemsView[K, V]:
        return self._entries().items()

    def copy(self) -> dict[K, V]:
        return dict(self._entries())

    def __reduce__(self) -> tuple[Any, ...]:
        """Have `copy` and `pickle` make a plain dict, which is tied to no entity."""
        return dict, (self.copy(),)

    def __repr__(self) -> str:
        return repr(self._entries())

    def __or__(self, other: Mapping[K, V]) -> dict[K, V]:
        if not isinstance(other, Mapping):
            return NotImplemented
        return {**self._entries(), **other}

    def __ror__(self, other: Mapping[K, V]) -> dict[K, V]:
        if not isinstance(other, Mapping):
            return NotImplemented
        return {**other, **self._entries()}

    # Changing

    def __setitem__(self, key: K, value: V) -> None:
        self._store({**self._stored(), self._field.key.clean(key): self._field.value.clean(value)})

    def __delitem__(self, key: K) -> None:
        if key not in self:
            raise KeyError(key)
        entries = dict(self._stored())
        del entries[self._as_stored(key)]
        self._store(entries)

    def update(self, other: Any = (), /, **more: V) -> None:
        cleaned = self._field.cleaned(other) | self._field.cleaned(more)
        self._store(self._stored() | cleaned)

    def __ior__(self, other: Mapping[K, V] | Iterable[tuple[K, V]]) -> Self:
        self.update(other)
        return self

    def popitem(self) -> tuple[K, V]:
        entries = dict(self._stored())
        key, stored = entries.popitem()
        self._store(entries)
        return key, self._read(self._field.value, stored)

    def clear(self) -> None:
        self._store({})

    # The base class's versions of these three wait for a KeyError, which a missing key does not raise here.
    # They are hidden from type checkers, because its signatures are right.
    if not TYPE_CHECKING:

        def get(self, key, default=None):
            if key not in self:
                return default
            return self[key]

        def pop(self, key, default=_NOT_GIVEN):
            if default is not _NOT_GIVEN and key not in self:
                return default
            value = self[key]
            del self[key]
            return value

        def setdefault(self, key, default=_NOT_GIVEN):
            if key not in self:
                self[key] = self[key] if default is _NOT_GIVEN else default
            return self[key]
