"""What players are doing on a tick.

An input travels and is recorded as codes: one small integer for each field, as `coding.py` defines them. A
field's place is its position among the fields, and so also among the codes.
"""

from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, ValuesView
from itertools import chain
from typing import Any, ClassVar, Generic, Never, Self, TypeAlias, TypeVar, overload

import numpy as np

from truetick.compiled import quicken_reads, twinned
from truetick.errors import GameError, Malformed
from truetick.rules.coding import Coding, axis_coding, coding_of
from truetick.text import brief
from truetick.world.fields import Bool, Column, Float
from truetick.world.message import Message, unknown_field
from truetick.world.renaming import Was
from truetick.world.rows import positions
from truetick.world.setting import python_number

Codes: TypeAlias = tuple[int, ...]

INPUT_FIELDS_MAX = 64


class Axis(Float):
    """From −1 to 1. It lapses to 0 when the player goes silent."""

    options = ()

    def __init__(self, *, was: Was = None) -> None:
        super().__init__(min=-1, max=1, was=was)


class Button(Bool):
    """True while held. It lapses to False when the player goes silent."""

    def __init__(self, *, was: Was = None) -> None:
        super().__init__(was=was)


class Press(Bool):
    """True on exactly one tick for each press, however short. Quick presses queue."""

    def __init__(self, *, was: Was = None) -> None:
        super().__init__(was=was)


class Input(Message):
    """Subclass this to declare a game's controls. Analogue values are clamped and rounded on the way in."""

    _codings: ClassVar[dict[str, Coding]] = {}
    # These two repeat `_codings` as flat tuples, which are quicker to loop over for every input that arrives.
    _ranges: ClassVar[tuple[tuple[int, str, int, int], ...]] = ()  # Place, name, lowest and highest code.
    _decoders: ClassVar[tuple[tuple[int, str, Callable[[int], Any]], ...]] = ()  # Place, name and `decode`.
    _neutral: ClassVar[Codes] = ()  # The codes of the defaults.
    _presses: ClassVar[tuple[int, ...]] = ()  # The places of the Press fields.
    _lapsing: ClassVar[tuple[int, ...]] = ()  # The places of the axes and buttons.

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        fields = cls._fields.values()
        if len(fields) > INPUT_FIELDS_MAX:
            raise GameError(f"{cls.__name__} has more than {INPUT_FIELDS_MAX} fields.")
        cls._codings = {}
        ranges = []
        decoders = []
        neutral = []
        for place, (name, field) in enumerate(cls._fields.items()):
            coding = axis_coding(field) if isinstance(field, Axis) else coding_of(field)
            cls._codings[name] = coding
            ranges.append((place, name, coding.low, coding.high))
            decoders.append((place, name, coding.decode))
            neutral.append(coding.encode(field.default))
        cls._ranges = tuple(ranges)
        cls._decoders = tuple(decoders)
        cls._neutral = tuple(neutral)
        cls._presses = tuple(place for place, field in enumerate(fields) if isinstance(field, Press))
        cls._lapsing = tuple(place for place, field in enumerate(fields) if isinstance(field, Axis | Button))
        quicken_reads(cls)

    def __init__(self, *unnamed: Never, **values: Any) -> None:
        self._check_names(unnamed, values)
        for (name, coding), neutral in zip(self._codings.items(), self._neutral, strict=True):
            # Going through the code rounds the value to exactly what the server will see.
            code = coding.encode(python_number(values[name])) if name in values else neutral
            vars(self)[name] = coding.decode(code)

    def _codes(self) -> Codes:
        values = self.__dict__
        codes = []
        for name, coding in self._codings.items():
            codes.append(coding.encode(values[name]))
        return tuple(codes)

    @classmethod
    def _from_codes(cls, codes: Codes) -> Self:
        """Make an input from codes that are known to be in range."""
        controls = object.__new__(cls)
        values = controls.__dict__
        for place, name, decode in cls._decoders:
            values[name] = decode(codes[place])
        return controls

    @classmethod
    def _check_codes(cls, codes: object) -> None:
        """Raise Malformed unless these are codes that a client of ours could have made."""
        if type(codes) is not tuple or len(codes) != len(cls._codings):
            raise Malformed(f"{cls.__name__} takes a list of {len(cls._codings)} integers")
        for place, name, low, high in cls._ranges:
            code = codes[place]
            if type(code) is not int or not low <= code <= high:
                raise Malformed(f"{cls.__name__}.{name} takes an integer from {low} to {high}")


def zeroed(codes: Codes, places: tuple[int, ...]) -> Codes:
    """Return the codes, with those at the given places set to 0."""
    if not places:
        return codes
    changed = list(codes)
    for place in places:
        changed[place] = 0
    return tuple(changed)


@twinned()
def _flat_codes(all_codes: list[Codes]) -> Column:
    return np.fromiter(chain(*all_codes), np.int64)


C = TypeVar("C", bound=Input)


class InputColumns:
    """What `inputs[table.owner]` gives: each field is a numpy column, lined up with the table's rows."""

    def __init__(self, kind: type[Input], codes: Column) -> None:
        self._kind = kind
        for (name, coding), column in zip(kind._codings.items(), codes, strict=True):
            setattr(self, name, coding.decode_column(column))

    def __getattr__(self, name: str) -> Any:
        raise unknown_field(self._kind, name, self._kind._fields)


class Inputs(Generic[C]):
    """Every player's input on this tick, in order of joining. Anyone else reads as neutral.

    The simulation, or a predicting client, keeps the codes up to date, and the game's hooks read them. Codes
    become `Input` objects or columns only when a hook asks, so a game pays only for the form that it uses.
    """

    __slots__ = (
        "_codes",
        "_decoded",
        "_kind",
        "_matrix",
        "_neutral",
        "_players",
        "_undecoded",
    )

    def __init__(self, kind: type[C]) -> None:
        self._kind = kind
        self._codes: dict[int, Codes] = {}
        self._decoded: dict[int, C] = {}  # It has the same keys as `_codes`, in the same order.
        self._undecoded: set[int] = set()  # The players whose entry in `_decoded` is out of date.
        self._neutral = kind._from_codes(kind._neutral)
        # These two serve `inputs[column]`. Each is None when it is out of date.
        self._players: Column | None = None
        self._matrix: Column | None = None  # A column of codes for each player, and last a neutral one.

    def _set(self, player: int, codes: Codes) -> None:
        """Set a player's input, and add the player if they are new."""
        if player not in self._codes:
            self._players = None
            self._decoded[player] = self._neutral
        self._codes[player] = codes
        self._undecoded.add(player)
        self._matrix = None

    def _change(self, changes: Iterable[tuple[int, Codes]]) -> None:
        """Set the inputs of several players. Those of anybody who is not playing are ignored."""
        held = self._codes
        undecoded = self._undecoded
        for player, codes in changes:
            if player in held:
                held[player] = codes
                undecoded.add(player)
        self._matrix = None

    def _remove(self, player: int) -> None:
        del self._codes[player]
        del self._decoded[player]
        self._undecoded.discard(player)
        self._players = None
        self._matrix = None

    @twinned()
    def _all(self) -> dict[int, C]:
        """Return every player's input, after decoding those that have changed."""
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
            codes = _flat_codes([*self._codes.values(), self._kind._neutral])
            self._matrix = codes.reshape(len(self._codes) + 1, len(self._kind._neutral)).T
        if owners.dtype == np.int64 and owners.tobytes() == self._players.tobytes():
            # Each player owns one entity, in order, so there is nothing to look up.
            return InputColumns(self._kind, self._matrix[:, : len(owners)])
        # An owner who is not playing has the position −1, which picks the neutral column.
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

    @twinned()
    def items(self) -> ItemsView[int, C]:
        return self._all().items()
