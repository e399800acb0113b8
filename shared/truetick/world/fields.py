"""The types of field, and what each lets into the world.

Whatever a field accepts, it normalises: no NaN, no negative zero, no mutable value. Equal states therefore
have equal bytes, and saving and restoring changes nothing.

A value from game code goes through `clean`, which raises `GameError`. One from a socket or a file goes
through `from_plain`, which raises `Malformed`.

`Array`, the one type that holds a whole grid for each entity, is in `array_field.py`.
"""

import enum
import math
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from truetick.compiled import twinned
from truetick.errors import GameError, Malformed
from truetick.text import brief
from truetick.world.renaming import Was, former_names
from truetick.world.values import INT_MAX, INT_MIN, UnfitValue, is_unicode, normalise

T = TypeVar("T")
E = TypeVar("E", bound=enum.Enum)
Column: TypeAlias = NDArray[Any]
Rows: TypeAlias = dict[str, Column]  # Some entities of one kind: a column for each field, in order of id.
Visible: TypeAlias = Literal["all", "owner", "server"]
Range: TypeAlias = tuple[type, Any, Any]  # A type, and its least and greatest value.
Lookup: TypeAlias = Callable[[str, int], Any]  # Given a kind's name and an id, it finds the entity, or None.

TEXT_CHARACTERS_MAX = 65_536
_PRECISION_MIN = 1e-300  # The codec multiplies by 1 / precision, which must be finite.

_NUMBERS = (int, float, np.integer, np.floating, np.bool_)


class Field(Generic[T]):
    """One named, typed value of an entity, input, event or command.

    An author makes one as a class attribute. It holds no data: it checks the values that go into a column or
    a message, and converts them for msgpack.
    """

    dtype: np.dtype[Any] = np.dtype(object)
    options: ClassVar[tuple[str, ...]] = ()  # The constructor's arguments that both ends must agree on.
    refs: tuple[Any, ...] = ()  # The Refs that this field is, or holds.

    def __init__(self, default: object, visible: Visible, was: Was = None) -> None:
        if visible not in ("all", "owner", "server"):
            raise GameError(f"A field takes visible='all', 'owner' or 'server', not {brief(visible)}.")
        self.visible = visible
        self.was = former_names(was)  # It is in no description, so both ends need not agree on it.
        # Errors call the field by its label. It becomes "Class.name" once a class has collected the field.
        self.label = f"The default of a {type(self).__name__}"
        self.default = self.clean(default)

    if TYPE_CHECKING:  # So that a type checker sees `ship.x` as a float, and not as a Float.

        def __get__(self, instance: object, owner: type) -> T: ...
        def __set__(self, instance: object, value: T) -> None: ...

    def clean(self, value: Any) -> T:
        """Return `value` as it is stored, or raise a GameError."""
        raise NotImplementedError

    def plain_range(self) -> Range | None:
        """Return the values that `clean` would leave as they are but for −0.0, if they make one range."""
        return None

    def fill(self, column: Column, values: Any) -> None:
        """Write one value, or one for each row, to a column. On an error, nothing is written."""
        if not isinstance(values, list | np.ndarray):
            column.fill(self.clean(values))
        elif len(values) != len(column):
            raise self.wrong(f"one value, or one for each of {len(column)} entities", len(values), "values")
        else:
            column[:] = self.clean_column(values)

    def clean_column(self, values: Any) -> Column:
        """Return a new column that holds each of the values, cleaned."""
        return np.fromiter(map(self.clean, values), self.dtype, len(values))

    def tidy(self, column: Column) -> None:
        """Check and normalise, in place, a column that game code has had its hands on."""
        column[:] = self.clean_column(column)

    def read(self, stored: Any, lookup: Lookup) -> Any:
        """Return a stored value as game code reads it, with an entity or None for each id in a Ref."""
        return stored

    def to_plain(self, value: T) -> object:
        """Return a stored value as msgpack can carry it."""
        return value

    def from_plain(self, plain: Any) -> T:
        """Undo `to_plain`, for a value from a socket or a file. Raises Malformed if it does not fit."""
        try:
            return self.clean(plain)
        except GameError as refusal:
            raise Malformed(str(refusal)) from None

    def shape(self, settings: Mapping[str, Any]) -> tuple[int, ...]:
        """Return the shape of one entity's value."""
        return ()

    def checked_shape(self, settings: Mapping[str, Any]) -> tuple[int, ...]:
        """Return `shape`, for a field or settings from a socket or a file. Raises Malformed for a bad one."""
        try:
            return self.shape(settings)
        except GameError as refusal:
            raise Malformed(str(refusal)) from None

    def describe(self) -> dict[str, Any]:
        """Return this field's entry in a schema's description."""
        options = {name: getattr(self, name) for name in self.options}
        return {"type": type(self).__name__, "visible": self.visible, **options}

    def wrong(self, wanted: str, value: object, unit: str = "") -> GameError:
        """Make the error for a value that this field does not take."""
        given = brief(value)
        if unit:
            given += f" {unit}"
        return GameError(f"{self.label} takes {wanted}, not {given}.")


class Number(Field[T]):
    """The base of Float, Int and Bool: optional bounds, and columns checked without a Python loop."""

    min: Any = None
    max: Any = None

    def set_bounds(self, low: Any, high: Any) -> Any:
        """Take the bounds, and return the value within them that is nearest to zero."""
        if low is not None:
            low = self.clean(low)
        if high is not None:
            high = self.clean(high)
        if low is not None and high is not None and low >= high:
            raise GameError(f"A field's min must be less than its max, not {low} and {high}.")
        self.min = low
        self.max = high
        if low is not None and low > 0:
            return low
        if high is not None and high < 0:
            return high
        return 0

    def check_bounds(self, lowest: Any, highest: Any) -> None:
        """Raise unless the least and the greatest of some values are both within the bounds."""
        if self.min is not None and lowest < self.min:
            raise self.wrong(f"at least {self.min}", lowest)
        if self.max is not None and highest > self.max:
            raise self.wrong(f"at most {self.max}", highest)

    def tidy(self, column: Column) -> None:
        if (self.min is not None or self.max is not None) and len(column):
            self.check_bounds(column.min().item(), column.max().item())

    def clean_column(self, values: Any) -> Column:
        if isinstance(values, np.ndarray) and values.ndim == 1 and np.can_cast(values.dtype, self.dtype):
            column = values.astype(self.dtype)
            self.tidy(column)
            return column
        return super().clean_column(values)


class Float(Number[float]):
    """A float64. `precision` rounds only what is sent. `wrap=w` keeps the value in [0, w)."""

    dtype = np.dtype(np.float64)
    options: ClassVar[tuple[str, ...]] = ("precision", "wrap", "min", "max")
    wrap: float | None = None

    def __init__(
        self,
        default: float | None = None,
        precision: float = 1 / 256,
        wrap: float | None = None,
        *,
        min: float | None = None,
        max: float | None = None,
        visible: Visible = "all",
        was: Was = None,
    ) -> None:
        self.label = "An option of a Float"
        self.precision = self.clean(precision)
        # `clean` applies self.wrap and the bounds, so they are set only after the options have been cleaned.
        period = None
        if wrap is not None:
            period = self.clean(wrap)
        if self.precision < _PRECISION_MIN or (period is not None and period <= 0):
            raise GameError("A Float's precision and wrap must be greater than zero.")
        nearest_zero = self.set_bounds(min, max)
        if period is not None and (min is not None or max is not None):
            raise GameError("A Float takes either wrap, or min and max.")
        self.wrap = period
        super().__init__(nearest_zero if default is None else default, visible, was)

    def clean(self, value: Any) -> float:
        if not isinstance(value, _NUMBERS):
            raise self.wrong("a finite number", value)
        try:
            number = float(value) + 0.0  # Adding zero turns −0.0 into 0.0.
        except OverflowError:
            number = math.inf
        if not math.isfinite(number):
            raise self.wrong("a finite number", value)
        if self.wrap is not None:
            # Twice, because a tiny negative number comes to `wrap` itself the first time.
            return number % self.wrap % self.wrap
        self.check_bounds(number, number)
        return number

    def plain_range(self) -> Range | None:
        if type(self).clean is not Float.clean:
            return None
        if self.wrap is not None:
            return float, 0.0, math.nextafter(self.wrap, 0)
        low = -sys.float_info.max if self.min is None else self.min
        high = sys.float_info.max if self.max is None else self.max
        return float, low, high

    def tidy(self, column: Column) -> None:
        check_finite(self, column)
        if self.wrap is not None:
            outside = np.flatnonzero((column < 0) | (column >= self.wrap))
            column[outside] = column[outside] % self.wrap % self.wrap
        super().tidy(column)


class Angle(Float):
    """Radians in [0, τ)."""

    options = ("precision",)

    def __init__(
        self,
        default: float = 0.0,
        precision: float = math.tau / 65536,
        *,
        visible: Visible = "all",
        was: Was = None,
    ) -> None:
        super().__init__(default, precision, math.tau, visible=visible, was=was)


class Int(Number[int]):
    """An int64."""

    dtype = np.dtype(np.int64)
    options = ("min", "max")

    def __init__(
        self,
        default: int | None = None,
        *,
        min: int | None = None,
        max: int | None = None,
        visible: Visible = "all",
        was: Was = None,
    ) -> None:
        self.label = "A bound of an Int"
        nearest_zero = self.set_bounds(min, max)
        super().__init__(nearest_zero if default is None else default, visible, was)

    def clean(self, value: Any) -> int:
        if not (isinstance(value, _NUMBERS) and INT_MIN <= value <= INT_MAX and value == int(value)):
            raise self.wrong("a whole number that fits in 64 bits", value)
        self.check_bounds(int(value), int(value))
        return int(value)

    def plain_range(self) -> Range | None:
        if type(self).clean is not Int.clean:
            return None
        low = INT_MIN if self.min is None else self.min
        high = INT_MAX if self.max is None else self.max
        return int, low, high


class Bool(Number[bool]):
    """True or False."""

    dtype = np.dtype(np.bool_)

    def __init__(self, default: bool = False, *, visible: Visible = "all", was: Was = None) -> None:
        super().__init__(default, visible, was)

    def clean(self, value: Any) -> bool:
        if not (isinstance(value, int | np.integer | np.bool_) and value in (0, 1)):
            raise self.wrong("True or False", value)
        return bool(value)

    def plain_range(self) -> Range | None:
        if type(self).clean is not Bool.clean:
            return None
        return bool, False, True


class Text(Field[str]):
    """A str of at most `max_length` characters."""

    options = ("max_length",)

    def __init__(
        self, max_length: int, default: str = "", *, visible: Visible = "all", was: Was = None
    ) -> None:
        if type(max_length) is not int or not 0 < max_length <= TEXT_CHARACTERS_MAX:
            raise GameError(f"A Text's max_length is 1 to {TEXT_CHARACTERS_MAX}, not {brief(max_length)}.")
        self.max_length = max_length
        super().__init__(default, visible, was)

    def clean(self, value: Any) -> str:
        if not isinstance(value, str) or len(value) > self.max_length or not is_unicode(value):
            raise self.wrong(f"text of at most {self.max_length} characters", value)
        if type(value) is str:
            return value
        return "".join(value)  # Unlike str(), this gives the characters of any subclass, such as an enum.


class Choice(Field[E]):
    """A member of an enum. The default is its first."""

    options = ("names",)

    def __init__(
        self, choices: type[E], default: E | None = None, *, visible: Visible = "all", was: Was = None
    ) -> None:
        if not isinstance(choices, enum.EnumMeta) or not len(choices):
            raise GameError(f"A Choice takes an Enum class with members, not {brief(choices)}.")
        self.choices = choices
        self.members: list[E] = list(choices)
        self.names = tuple(member.name for member in self.members)
        self.indexes = {member: index for index, member in enumerate(self.members)}
        super().__init__(self.members[0] if default is None else default, visible, was)

    def clean(self, value: Any) -> E:
        # numpy turns the members of an IntEnum or StrEnum into plain values, which a lookup turns back.
        try:
            return self.members[self.indexes[value]]
        except (KeyError, TypeError):
            raise self.wrong(f"a member of {self.choices.__name__}", value) from None

    def to_plain(self, value: E) -> int:
        return self.indexes[value]

    def from_plain(self, plain: Any) -> E:
        if type(plain) is not int or not 0 <= plain < len(self.members):
            refusal = self.wrong(f"a member's number, from 0 to {len(self.members) - 1}", plain)
            raise Malformed(str(refusal))
        return self.members[plain]


class Value(Field[Any]):
    """A small immutable value: None, a bool, number, str or bytes, or nested tuples of them."""

    def __init__(self, default: object = None, *, visible: Visible = "all", was: Was = None) -> None:
        super().__init__(default, visible, was)

    def clean(self, value: Any) -> Any:
        try:
            return normalise(value)
        except UnfitValue as error:
            raise GameError(f"{self.label} cannot hold {error}.") from None


@twinned()
def check_finite(field: Field[Any], column: Column) -> None:
    """Refuse NaN and infinity, and turn −0.0 into 0.0."""
    finite = np.isfinite(column)
    if not finite.all():
        raise field.wrong("a finite number", column[~finite].flat[0].item())
    column += 0.0
