"""`Ref`, the field that refers to another entity.

What is stored and sent is the entity's id, or 0 for none. It becomes an entity only when it is read, by
looking in the world that it is read from. Ids are never reused, so a despawn need not clear any Ref.
"""

from collections.abc import Sequence
from typing import Any, TypeVar, overload

import numpy as np

from truetick.errors import GameError, Malformed
from truetick.text import brief
from truetick.world.entity import Entity
from truetick.world.fields import Column, Lookup, Number, Visible
from truetick.world.renaming import Was
from truetick.world.values import INT_MAX

K = TypeVar("K", bound=Entity)

NO_ID = 0


class _Id(int):
    """An id that a Ref has accepted, and so will accept again. Any other number is taken for a mistake."""

    __slots__ = ()


class Ref(Number[K | None]):
    """An entity of one kind, or None. Give the kind's class, or its name if it is not defined yet.

    It reads None once that entity is despawned, and on a client that does not see it. Its column holds ids.

    With `drawn_relative=("x", "y")`, every client draws those fields relative to that entity, so a rider
    stays on its lift whichever of the two is predicted. That moves nothing in the world.
    """

    dtype = np.dtype(np.int64)
    options = ("kind", "drawn_relative")
    min = NO_ID

    @overload
    def __init__(
        self, kind: type[K], *, drawn_relative: Sequence[str] = (), visible: Visible = "all", was: Was = None
    ) -> None: ...

    @overload
    def __init__(
        self: "Ref[Any]",
        kind: str,
        *,
        drawn_relative: Sequence[str] = (),
        visible: Visible = "all",
        was: Was = None,
    ) -> None: ...

    def __init__(
        self,
        kind: type[K] | str,
        *,
        drawn_relative: Sequence[str] = (),
        visible: Visible = "all",
        was: Was = None,
    ) -> None:
        self.kind = _name_of(kind)  # A name means the same in rules that were reloaded, or described.
        self.drawn_relative = _field_names(drawn_relative)
        self.takes_ids = False  # One in a message does, since a service or an operator has no entities.
        self.refs = (self,)
        super().__init__(None, visible, was)

    def clean(self, value: Any) -> Any:
        if value is None:
            return self._stored(NO_ID)
        if isinstance(value, Entity) and type(value).__name__ == self.kind:
            return self._stored(value.id)
        if type(value) is _Id or (self.takes_ids and _is_id(value)):
            return self._stored(value)
        or_id = ", its id" if self.takes_ids else ""
        refusal = self.wrong(f"an entity of the kind {self.kind}{or_id}, or None", value)
        if _is_id(value):
            raise GameError(f"{refusal} For an id, write world.get({self.kind}, id).")
        raise refusal

    def _stored(self, entity_id: Any) -> int:
        return int(entity_id) if self.takes_ids else _Id(entity_id)

    def fill(self, column: Column, values: Any) -> None:
        super().fill(column, _Id(values) if _is_id(values) else values)

    def clean_column(self, values: Any) -> Column:
        if isinstance(values, np.ndarray) and values.dtype.kind == "i":
            return super().clean_column(values)
        return super().clean_column([_Id(value) if _is_id(value) else value for value in values])

    def read(self, stored: Any, lookup: Lookup) -> Any:
        return lookup(self.kind, int(stored)) if stored else None

    def to_plain(self, value: Any) -> int:
        return int(value)

    def from_plain(self, plain: Any) -> Any:
        if not _is_id(plain):
            raise Malformed(str(self.wrong("an entity's id, or 0", plain)))
        return self._stored(plain)


def _is_id(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool) and 0 <= int(value) <= INT_MAX


def _name_of(kind: object) -> str:
    if isinstance(kind, type) and issubclass(kind, Entity) and kind is not Entity:
        return kind.__name__
    if isinstance(kind, str) and kind.isidentifier():
        return str(kind)
    raise GameError(f'A Ref takes a kind of entity, such as Ship, or its name, "Ship", not {brief(kind)}.')


def _field_names(given: object) -> tuple[str, ...]:
    names = (given,) if isinstance(given, str) else given
    if not isinstance(names, tuple | list) or not all(type(name) is str for name in names):
        raise GameError(f'`drawn_relative` takes names of fields, such as ("x", "y"), not {brief(given)}.')
    return tuple(dict.fromkeys(names))
