"""The `List` field."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np

from truetick.errors import GameError
from truetick.text import brief
from truetick.world.containers.container import Container, Convert
from truetick.world.containers.list_value import ListValue
from truetick.world.fields import Field, Value, Visible
from truetick.world.renaming import Was

T = TypeVar("T")


class List(Container[ListValue[T]]):
    """A list of up to `max_length` values of one field, such as `tt.List(tt.Int(), 8)`.

    Change it in place, as you would a Python list. With `drop_oldest=True`, a change that makes it too long
    drops items from the front, where it would otherwise raise.
    """

    options = ("max_length", "drop_oldest")
    part_names: ClassVar[dict[str, str]] = {"item": "An item"}
    contents_type = ListValue

    def __init__(
        self,
        field: Field[T],
        max_length: int,
        drop_oldest: bool = False,
        *,
        default: Iterable[T] = (),
        visible: Visible = "all",
        was: Was = None,
    ) -> None:
        if not isinstance(drop_oldest, bool):
            raise GameError(f"A List takes drop_oldest=True or False, not {brief(drop_oldest)}.")
        self.item: Field[T] = self.take_part(field)
        self.drop_oldest = drop_oldest
        super().__init__(max_length, default, visible, was)

    if TYPE_CHECKING:  # It reads as a ListValue, but any list may be assigned to it.

        def __set__(self, instance: object, value: Iterable[T]) -> None: ...

    def cleaned(self, given: Any, convert: Convert | None = None) -> tuple[T, ...]:
        if isinstance(given, Mapping):
            raise self.wrong("a list", given)
        items = self.iterate(given, "a list")
        if convert is not None:
            items = (convert(self.item, item) for item in items)
        if self.drop_oldest:
            return tuple(map(self.item.clean, items))
        cleaned = tuple(map(self.item.clean, islice(items, self.max_length + 1)))
        if len(cleaned) > self.max_length:
            self.refuse_more()
        return cleaned

    def fitted(self, cleaned: tuple[T, ...]) -> ListValue[T]:
        if len(cleaned) > self.max_length and not self.drop_oldest:
            self.refuse_more()
        return ListValue(self, cleaned[-self.max_length :])

    def is_one_for_each(self, values: list[Any]) -> bool:
        lists: tuple[type, ...] = (list, ListValue, np.ndarray)
        if not isinstance(self.item, Value):  # For a Value, a tuple is an item.
            lists += (tuple,)
        return all(isinstance(value, lists) for value in values)

    def to_plain(self, value: ListValue[T]) -> tuple[Any, ...]:
        return tuple(map(self.item.to_plain, value._stored()))

    def from_plain(self, plain: Any) -> ListValue[T]:
        return ListValue(self, tuple(map(self.item.from_plain, self.plain_items(plain))))
