"""The `Dict` field."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from truetick.errors import GameError, Malformed
from truetick.text import brief
from truetick.world.containers.container import Container, Convert
from truetick.world.containers.dict_value import DictValue
from truetick.world.containers.list_value import ListValue
from truetick.world.fields import Field, Visible
from truetick.world.renaming import Was

K = TypeVar("K")
V = TypeVar("V")

_WANTED = "a dict, or pairs of a key and a value"


class Dict(Container[DictValue[K, V]]):
    """A dict of up to `max_length` entries, such as `tt.Dict(tt.Text(16), tt.Int(), 8)`.

    Change it in place, as you would a Python dict. A missing key reads as the default of `value`, so
    `bag["log"] += 1` works. The keys stay in the order in which they were added.
    """

    options = ("max_length",)
    part_names: ClassVar[dict[str, str]] = {"key": "A key", "value": "A value"}
    contents_type = DictValue

    def __init__(
        self,
        key: Field[K],
        value: Field[V],
        max_length: int,
        *,
        default: Mapping[K, V] | None = None,
        visible: Visible = "all",
        was: Was = None,
    ) -> None:
        self.key: Field[K] = self.take_part(key)
        if self.key.refs:
            raise GameError(
                "A Dict's key cannot be a Ref, since all that are despawned would become the one key None. "
                "Use tt.Int(), with each entity's id."
            )
        self.value: Field[V] = self.take_part(value)
        super().__init__(max_length, {} if default is None else default, visible, was)

    if TYPE_CHECKING:  # It reads as a DictValue, but any dict may be assigned to it.

        def __set__(self, instance: object, value: Mapping[K, V] | Iterable[tuple[K, V]]) -> None: ...

    def cleaned(self, given: Any, convert: Convert | None = None) -> dict[K, V]:
        pairs = given.items() if isinstance(given, Mapping) else self.iterate(given, _WANTED)
        cleaned = {}
        for pair in pairs:
            if not isinstance(pair, tuple | list | ListValue) or len(pair) != 2:
                raise self.wrong(_WANTED, given)
            key, value = pair
            if convert is not None:
                key = convert(self.key, key)
                value = convert(self.value, value)
            cleaned[self.key.clean(key)] = self.value.clean(value)
            if len(cleaned) > self.max_length:
                self.refuse_more()
        return cleaned

    def fitted(self, cleaned: dict[K, V]) -> DictValue[K, V]:
        if len(cleaned) > self.max_length:
            self.refuse_more()
        return DictValue(self, cleaned)

    def is_one_for_each(self, values: list[Any]) -> bool:
        return all(isinstance(value, Mapping) for value in values)

    def to_plain(self, value: DictValue[K, V]) -> tuple[Any, ...]:
        """Return pairs. A msgpack map would not be sure to keep its order, or take every type of key."""
        entries = value._stored()
        keys = map(self.key.to_plain, entries)
        return tuple(zip(keys, map(self.value.to_plain, entries.values()), strict=True))

    def from_plain(self, plain: Any) -> DictValue[K, V]:
        entries = {}
        for pair in self.plain_items(plain):
            if type(pair) is not tuple or len(pair) != 2:
                raise Malformed(str(self.wrong("pairs of a key and a value", pair)))
            key = self.key.from_plain(pair[0])
            if key in entries:
                raise Malformed(f"{self.label} has the key {brief(key)} twice.")
            entries[key] = self.value.from_plain(pair[1])
        return DictValue(self, entries)

    def describe(self) -> dict[str, Any]:
        # No other default of an entity is described. This one is, because it is what a missing key reads as.
        return super().describe() | {"missing": self.value.to_plain(self.value.default)}
