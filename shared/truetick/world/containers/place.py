"""Ties a list or dict that game code holds to the entity's field that it came from."""

from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from truetick.errors import GameError

if TYPE_CHECKING:
    from truetick.world.entity import Entity


class Place:
    """One List or Dict field of one entity. It writes through the entity, so it follows when rows move.

    In Python, a list that was fetched before `ship.cargo = []` keeps its items, and swapping two lists
    depends on that. So when a field is given a whole new value, its place is closed, and keeps the old one.
    """

    __slots__ = ("__weakref__", "entity", "is_closed", "name", "value")

    def __init__(self, entity: "Entity", name: str, value: Any) -> None:
        self.entity = entity
        self.name = name
        self.value = value  # The one that is stored.
        self.is_closed = False

    def is_in_hook(self) -> bool:
        """Whether a hook that may change the entity's world is running."""
        reference = self.entity._store.state
        state = None if reference is None else reference()
        return state is not None and state.hook != ""

    def put(self, value: Any, *, needs_hook: bool) -> None:
        """Store a value that the field has cleaned. Raises GameError if it may not change.

        A list that a hook fetched `needs_hook`: the game could keep it, and change it from a view or from
        `visible`, where no recording would show the change. A test sets its scene with no hook at all.
        """
        if self.is_closed:
            raise self._refusal(
                "was given a new value after this one was fetched, so a change here would be lost. "
                "Fetch it from the entity again, or change a copy."
            )
        if needs_hook and not self.is_in_hook():
            raise self._refusal(
                "was fetched in a hook, and cannot be changed from a view, `visible`, `audience` or anywhere "
                "else outside the hooks that change its world."
            )
        self.entity._store.change_in_place(self.entity, self.name, value)
        self.value = value

    def _refusal(self, reason: str) -> GameError:
        return GameError(f"{type(self.entity).__name__}.{self.name} {reason}")


class Places:
    """The open places of one store. All that is fetched from one field of one entity shares one place.

    They are held weakly, so a place goes when game code drops the last list or dict that uses it.
    """

    def __init__(self) -> None:
        self._open: WeakValueDictionary[tuple[int, str], Place] = WeakValueDictionary()

    def open(self, entity: "Entity", name: str, value: Any) -> Place:
        place = self._open.get((entity.id, name))
        if place is None:
            place = Place(entity, name, value)
            self._open[entity.id, name] = place
        return place

    def close(self, entity_id: int, name: str, given: object = None) -> None:
        """Note that a field was assigned `given`. If that is its own value, as in `+=`, it stays open."""
        place = self._open.get((entity_id, name))
        if place is not None and getattr(given, "_place", None) is not place:
            place.is_closed = True
            del self._open[entity_id, name]

    def close_column(self, name: str) -> None:
        for entity_id, _ in list(self._open):
            self.close(entity_id, name)
