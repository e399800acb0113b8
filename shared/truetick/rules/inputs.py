"""What players are doing on a tick.

An input travels and is recorded as codes, one small int for each field. Both ends turn codes into values with
the same arithmetic, so the server, a predicting client and a replay all see the same bits.
"""

import math
from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, ValuesView
from itertools import chain
from typing import Any, ClassVar, Generic, NamedTuple, Never, Self, TypeAlias, TypeVar, overload

import numpy as np

from truetick.errors import GameError
from truetick.text import brief
from truetick.world.fields import Bool, Choice, Column, Field, Float, Int
from truetick.world.message import Message, unknown_field
from truetick.world.store import positions

Codes: TypeAlias = tuple[int, ...]

INPUT_FIELDS_MAX = 64


class Axis(Float):
    """From −1 to 1. It lapses to 0 when the player goes silent."""

    options = ()

    def __init__(self) -> None:
        super().__init__(min=-1, max=1)


class Button(Bool):
    """True while held. It lapses to False when the player goes silent."""

    def __init__(self) -> None:
        super().__init__()


class Press(Bool):
    """True on exactly one tick for each press, however short. Quick presses queue."""

    def __init__(self) -> None:
        super().__init__()


class Coding(NamedTuple):
    """How one field's values map to the codes from `low` to `high`."""

    low: int
    high: int
    encode: Callable[[Any], int]
    decode: Callable[[Any], Any]
    decode_column: Callable[[Column], Column]


def _coding(field: Field[Any]) -> Coding:
    if isinstance(field, Bool):
        return Coding(0, 1, lambda value: int(field.clean(value)), bool, lambda codes: codes != 0)
    if isinstance(field, Choice):
        members = field.clean_column(field.members)
        return Coding(
            0, len(members) - 1, lambda v: field.to_plain(field.clean(v)), members.item, members.take
        )
    if isinstance(field, Float) and field.wrap is not None:
        unit = field.wrap / 65536
        return Coding(
            0, 65535, lambda v: round(field.clean(v) / unit) % 65536, lambda c: c * unit, lambda c: c * unit
        )
    if not isinstance(field, Float | Int):
        raise GameError(
            f"{field.label} cannot be an input. Use Axis, Button, Press, Choice, Angle, or a Float or Int "
            "with min and max. Send anything else as a Command."
        )
    if field.min is None or field.max is None:
        raise GameError(f"{field.label} needs bounds to be an input: give it min= and max=.")
    if isinstance(field, Int):
        return Coding(field.min, field.max, field.clean, int, np.copy)
    return _analogue_coding(field)


def _analogue_coding(field: Float) -> Coding:
    low, high = field.min, field.max
    if not 1e-9 < high - low < 1e18 or max(abs(low), abs(high)) > (high - low) * 1e9:
        raise GameError(f"{field.label}: 16 bits cannot cover the range from {low} to {high}.")
    # A power of two keeps whole numbers exact. An axis has only −1, 0 and 1 to keep, and uses every code.
    scale = 32767.0 if isinstance(field, Axis) else math.ldexp(0.5, math.frexp(65533 / (high - low))[1])
    lowest, highest = math.floor(low * scale), math.ceil(high * scale)
    unbounded = Float()
    unbounded.label = field.label

    def encode(value: Any) -> int:
        number = unbounded.clean(value)
        return lowest if number <= low else highest if number >= high else round(number * scale)

    if lowest / scale == low and highest / scale == high:
        return Coding(lowest, highest, encode, scale.__rtruediv__, lambda codes: codes / scale)
    return Coding(
        lowest,
        highest,
        encode,
        lambda code: min(max(code / scale, low), high),
        lambda codes: np.minimum(np.maximum(codes / scale, low), high),
    )


class Input(Message):
    """Subclass this to declare a game's controls. Analogue values are clamped and rounded on the way in."""

    _codings: ClassVar[dict[str, Coding]] = {}
    _ranges: ClassVar[tuple[tuple[int, str, int, int], ...]] = ()
    _decoders: ClassVar[tuple[tuple[int, str, Callable[[int], Any]], ...]] = ()
    _neutral: ClassVar[Codes] = ()
    _presses: ClassVar[tuple[int, ...]] = ()  # Where the Press fields stand.
    _lapsing: ClassVar[tuple[int, ...]] = ()  # Likewise the axes and buttons.

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        fields = cls._fields.values()
        if len(fields) > INPUT_FIELDS_MAX:
            raise GameError(f"{cls.__name__} has more than {INPUT_FIELDS_MAX} fields.")
        cls._codings = {name: _coding(field) for name, field in cls._fields.items()}
        cls._ranges = tuple((i, name, c.low, c.high) for i, (name, c) in enumerate(cls._codings.items()))
        cls._decoders = tuple((i, name, c.decode) for i, (name, c) in enumerate(cls._codings.items()))
        cls._neutral = tuple(cls._codings[name].encode(field.default) for name, field in cls._fields.items())
        cls._presses = tuple(i for i, field in enumerate(fields) if isinstance(field, Press))
        cls._lapsing = tuple(i for i, field in enumerate(fields) if isinstance(field, Axis | Button))

    def __init__(self, *unnamed: Never, **values: Any) -> None:
        self._check_names(unnamed, values)
        for (name, coding), neutral in zip(self._codings.items(), self._neutral, strict=True):
            vars(self)[name] = coding.decode(coding.encode(values[name]) if name in values else neutral)

    def _codes(self) -> Codes:
        return tuple(coding.encode(vars(self)[name]) for name, coding in self._codings.items())

    @classmethod
    def _from_codes(cls, codes: Codes) -> Self:
        controls = object.__new__(cls)
        values = controls.__dict__
        for place, name, decode in cls._decoders:
            values[name] = decode(codes[place])
        return controls

    @classmethod
    def _check_codes(cls, codes: object) -> None:
        """Raise ValueError unless these are codes that a client of ours could have made."""
        if type(codes) is not tuple or len(codes) != len(cls._codings):
            raise ValueError(f"{cls.__name__} takes a list of {len(cls._codings)} integers")
        for place, name, low, high in cls._ranges:
            if type(code := codes[place]) is not int or not low <= code <= high:
                raise ValueError(f"{cls.__name__}.{name} takes an integer from {low} to {high}")


def zeroed(codes: Codes, places: tuple[int, ...]) -> Codes:
    return tuple(0 if place in places else code for place, code in enumerate(codes)) if places else codes


C = TypeVar("C", bound=Input)


class InputColumns:
    """Inputs lined up with a table: each field is a numpy column."""

    def __init__(self, kind: type[Input], codes: Column) -> None:
        self._kind = kind
        for (name, coding), column in zip(kind._codings.items(), codes, strict=True):
            setattr(self, name, coding.decode_column(column))

    def __getattr__(self, name: str) -> Any:
        raise unknown_field(self._kind, name, self._kind._fields)


class Inputs(Generic[C]):
    """Every player's input on this tick, in order of joining. Anyone else reads as neutral."""

    def __init__(self, kind: type[C]) -> None:
        self._kind = kind
        self._codes: dict[int, Codes] = {}
        self._decoded: dict[int, C] = {}
        self._undecoded: set[int] = set()  # A game that reads only columns never pays for decoding.
        self._neutral = kind._from_codes(kind._neutral)
        self._players: Column | None = None
        self._matrix: Column | None = None  # A column of codes for each player, and last a neutral one.

    def _set(self, player: int, codes: Codes) -> None:
        if player not in self._codes:
            self._players, self._decoded[player] = None, self._neutral
        self._codes[player] = codes
        self._undecoded.add(player)
        self._matrix = None

    def _change(self, changes: Iterable[tuple[int, Codes]]) -> None:
        """Those of anybody who is not playing are passed over."""
        held, undecoded = self._codes, self._undecoded
        for player, codes in changes:
            if player in held:
                held[player] = codes
                undecoded.add(player)
        self._matrix = None

    def _remove(self, player: int) -> None:
        del self._codes[player], self._decoded[player]
        self._undecoded.discard(player)
        self._players = self._matrix = None

    def _all(self) -> dict[int, C]:
        while self._undecoded:
            player = self._undecoded.pop()
            self._decoded[player] = self._kind._from_codes(self._codes[player])
        return self._decoded

    @overload
    def __getitem__(self, who: int) -> C: ...
    @overload
    def __getitem__(self, who: Column) -> InputColumns: ...
    def __getitem__(self, who: int | Column) -> C | InputColumns:
        if type(who) is int or isinstance(who, np.integer):
            return self._all().get(who, self._neutral)
        owners = np.asarray(who)
        if owners.ndim != 1 or (len(owners) and owners.dtype.kind not in "iu"):
            raise GameError(f"inputs[...] takes a player, or a table's `owner` column, not {brief(who)}.")
        if self._players is None:
            self._players = np.array(list(self._codes), np.int64)
        if self._matrix is None:
            codes = np.fromiter(chain(*self._codes.values(), self._kind._neutral), np.int64)
            self._matrix = codes.reshape(len(self._codes) + 1, len(self._kind._neutral)).T
        if owners.dtype == np.int64 and owners.tobytes() == self._players.tobytes():  # One entity each.
            return InputColumns(self._kind, self._matrix[:, : len(owners)])
        return InputColumns(self._kind, self._matrix[:, positions(self._players, owners)])

    def __repr__(self) -> str:
        return repr(self._all())

    def __len__(self) -> int:
        return len(self._codes)

    def __iter__(self) -> Iterator[int]:
        return iter(self._codes)

    def __contains__(self, player: object) -> bool:
        return player in self._codes

    def keys(self) -> KeysView[int]:
        return self._codes.keys()

    def values(self) -> ValuesView[C]:
        return self._all().values()

    def items(self) -> ItemsView[int, C]:
        return self._all().items()
