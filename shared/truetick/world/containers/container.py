"""What `List` and `Dict` have in common."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NoReturn, TypeAlias, TypeVar

import numpy as np

from truetick.errors import GameError, Malformed
from truetick.text import brief
from truetick.world.array_field import Array
from truetick.world.containers.place import Place
from truetick.world.fields import Angle, Bool, Choice, Column, Field, Float, Int, Lookup, Text, Value, Visible
from truetick.world.renaming import Was

if TYPE_CHECKING:
    from truetick.world.entity import Entity

T = TypeVar("T")
S = TypeVar("S")

# Given the field of an item, a key or a value, and one of those, this returns it in another form.
Convert: TypeAlias = Callable[[Field[Any], Any], Any]

ITEMS_MAX = 65_536  # The greatest `max_length`.

_PART_TYPES = (Angle, Bool, Choice, Float, Int, Text, Value)  # And Ref, whose module imports this one.


class Contents(Generic[S]):
    """The base of what a List or a Dict holds. It is either fixed, or live and tied to a `Place`."""

    __slots__ = ("_field", "_fixed", "_in_hook", "_lookup", "_place")

    def __init__(
        self, field: Any, fixed: Any, place: Place | None = None, lookup: Lookup | None = None
    ) -> None:
        self._field = field
        self._fixed = fixed  # None if it is live.
        self._place = place
        self._lookup = lookup  # It finds the entities for Refs. A column has none, and so gives their ids.
        self._in_hook = place is not None and place.is_in_hook()  # Whether it was fetched in one.

    def _read(self, part: Field[Any], stored: Any) -> Any:
        """Return one stored item or value as game code sees it."""
        return stored if self._lookup is None else part.read(stored, self._lookup)

    def _stored(self) -> S:
        """Return the cleaned items as they are now. They are shared, so do not change them."""
        stored: S = self._fixed if self._place is None else self._place.value._fixed
        return stored

    def _listed(self, convert: Convert) -> list[Any]:
        """Return the stored items in a plain list, each converted. A dict's entries become lists of two."""
        raise NotImplementedError

    def _store(self, cleaned: S) -> None:
        """Make these the items, or raise GameError. Every change goes through here, as its last step."""
        if self._place is None:
            raise GameError(
                f"This value of {self._field.label} cannot be changed, since it comes from an event, a "
                "command or a column. Change a copy, or fetch the field from an entity."
            )
        self._place.put(self._field.fitted(cleaned), needs_hook=self._in_hook)


class Container(Field[T]):
    """A field that holds up to `max_length` values of other fields, which are called its parts."""

    part_names: ClassVar[dict[str, str]]  # The attributes that hold the parts, and what errors call each.
    contents_type: ClassVar[type[Contents[Any]]]

    def __init__(self, max_length: int, default: object, visible: Visible, was: Was) -> None:
        if type(max_length) is not int or not 0 < max_length <= ITEMS_MAX:
            name = type(self).__name__
            raise GameError(f"A {name}'s max_length is 1 to {ITEMS_MAX}, not {brief(max_length)}.")
        self.max_length = max_length
        super().__init__(default, visible, was)

    def take_part(self, part: Any) -> Any:
        """Check a field that the author gave as a part. Return a copy, since we give it a label."""
        name = type(self).__name__
        if isinstance(part, type) and issubclass(part, Field):
            raise GameError(f"The field in a {name} needs brackets: write tt.{part.__name__}().")
        if not isinstance(part, Field):
            raise GameError(f"A {name} takes a field, such as tt.Int() or tt.Text(16), not {brief(part)}.")
        held = type(part).__name__
        article = "an" if held[0] in "AEIOU" else "a"
        if isinstance(part, Container | Array):
            raise GameError(
                f"A {name} cannot hold {article} {held}. Use tt.Value(), which holds tuples, or make "
                "each item an entity."
            )
        if type(part) not in _PART_TYPES and not part.refs:
            allowed = ", ".join(part_type.__name__ for part_type in _PART_TYPES)
            raise GameError(f"A {name} cannot hold {article} {held}. It takes {allowed} or Ref.")
        if part.visible != "all" or part.was:
            raise GameError(f"Give `visible` and `was` to the {name} itself, not to the field in it.")
        copied = copy.copy(part)
        if part.refs:
            copied.refs = (copied,)
            self.refs = (copied,)
        return copied

    @property
    def parts(self) -> dict[str, Field[Any]]:
        return {name: getattr(self, name) for name in self.part_names}

    @property
    def label(self) -> str:
        return self._label

    @label.setter
    def label(self, label: str) -> None:
        self._label = label
        whole = label.replace("The default of ", "the default of ")  # It no longer begins the sentence.
        for name, part in self.parts.items():
            part.label = f"{self.part_names[name]} of {whole}"

    def fetch(self, entity: "Entity", name: str) -> Any:
        """Return the live value that game code reads from an entity."""
        store = entity._store
        return self.contents_type(self, None, store.place(entity, name), store.lookup if self.refs else None)

    def read(self, stored: Any, lookup: Lookup) -> Any:
        return self.contents_type(self, stored._fixed, None, lookup)

    def clean(self, value: Any) -> T:
        if isinstance(value, Contents) and value._field is self:  # Its items have been checked already.
            cleaned = value._stored()
        else:
            cleaned = self.cleaned(value)
        return self.fitted(cleaned)

    def converted(self, given: Any, convert: Convert) -> T:
        """Like `clean`, for a value whose items are in another form, such as JSON's or that of old rules."""
        return self.fitted(self.cleaned(given, convert))

    def cleaned(self, given: Any, convert: Convert | None = None) -> Any:
        """Check each item of what was given as a whole value, and return them for `fitted`."""
        raise NotImplementedError

    def fitted(self, cleaned: Any) -> T:
        """Return the fixed value with those items. Raises GameError if there are too many."""
        raise NotImplementedError

    def is_one_for_each(self, values: list[Any]) -> bool:
        """Whether a Python list that was given for a column has a whole value for each entity."""
        raise NotImplementedError

    def fill(self, column: Column, values: Any) -> None:
        is_for_each = isinstance(values, list) and values and self.is_one_for_each(values)
        if is_for_each or (isinstance(values, np.ndarray) and values.ndim):
            super().fill(column, values)
        else:
            column.fill(self.clean(values))

    def describe(self) -> dict[str, Any]:
        return super().describe() | {name: part.describe() for name, part in self.parts.items()}

    def iterate(self, given: Any, wanted: str) -> Iterable[Any]:
        """Return an iterator over what an author gave, or raise if it is no ordered collection."""
        if isinstance(given, set | frozenset):
            raise GameError(
                f"{self.label} does not take a set, whose order can differ from one run to the next. "
                "Give it sorted(...)."
            )
        if isinstance(given, str | bytes):
            raise self.wrong(wanted, given)
        try:
            items: Iterable[Any] = iter(given)
        except TypeError:
            raise self.wrong(wanted, given) from None
        return items

    def refuse_more(self) -> NoReturn:
        raise GameError(
            f"{self.label} holds at most {self.max_length:,}, which is its max_length. "
            "Check its len() first, or raise max_length."
        )

    def plain_items(self, plain: object) -> Sequence[Any]:
        """Check the length of a value from a socket or a file, before any work is done on its items."""
        if type(plain) is not tuple or len(plain) > self.max_length:
            raise Malformed(str(self.wrong(f"an array of at most {self.max_length:,} items", plain)))
        return plain
