"""The store of a kind that was declared with `saved=True`, which has exactly one entity for each player."""

from collections.abc import Mapping
from typing import Any, NoReturn

from truetick.errors import GameError
from truetick.world.column_store import K
from truetick.world.fields import Column, Rows
from truetick.world.rows import plain_row
from truetick.world.store import Store


class SavedStore(Store[K]):
    """Lets the engine add and remove players' entities, and refuses game code that tries to.

    An entity that the rules made, removed or gave away would leave an account with two sets of values, or
    with none. The checks are in a subclass, so that other kinds pay nothing for them.
    """

    _fixed_names = (*Store._fixed_names, "owner")

    # For the engine

    def add(self, entity_id: int, player: int, values: Mapping[str, object]) -> None:
        """Spawn a player's entity. Fields that `values` leaves out get their defaults."""
        super().spawn(entity_id, values)
        self._write("owner", self.count - 1, player)  # A spawn is checked as game code's would be.

    def overwrite(self, player: int, values: Mapping[str, object]) -> None:
        """Set those fields of a player's entity."""
        (row,) = self.owned_by(player)
        for name, value in values.items():
            self._write(name, row, value)

    def plain_values(self, player: int) -> tuple[Any, ...]:
        """Return a player's values in the order of the fields, as a tick record carries them."""
        (row,) = self.owned_by(player)
        return plain_row(self.kind, self._saved_columns(), row)

    def plain_by_player(self) -> dict[int, tuple[Any, ...]]:
        """Return `plain_values` for every player, without searching for each one's row."""
        owners = self.buffers["owner"][: self.count].tolist()
        columns = self._saved_columns()
        return {
            owner: plain_row(self.kind, columns, row)
            for row, owner in enumerate(owners)
            if row not in self.dead
        }

    def _saved_columns(self) -> Rows:
        """A timer is saved as its seconds left, because its end means nothing in another room."""
        if not self.timers:
            return self.buffers
        return self.buffers | {
            name: cells.clock.seconds_column(cells.ends) for name, cells in self.timers.items()
        }

    def despawn_owned_by(self, player: int) -> None:
        super().despawn(self.owned_by(player))

    # For game code

    def spawn(self, entity_id: int, values: Mapping[str, object]) -> K:
        self._refuse_spawn()

    def spawn_many(self, first_id: int, count: int, values: Mapping[str, object]) -> Column:
        self._refuse_spawn()

    def despawn(self, rows: list[int]) -> None:
        if rows:  # To despawn by id, the world asks every store, and most find no row.
            raise GameError(
                f"{self.kind.__name__} is saved, so the rules cannot despawn it: it goes when its player "
                "leaves. To start their progress again, set its fields."
            )

    def lend(self, name: str, row: int | None = None) -> Column:
        loan = super().lend(name, row)
        if name == "owner":
            loan.flags.writeable = False
        return loan

    def _refuse_spawn(self) -> NoReturn:
        name = self.kind.__name__
        raise GameError(
            f"{name} is saved, so the rules cannot spawn it: each player has one already when `join` runs. "
            f"Get it with world.one({name}, owner=player)."
        )

    def _is_fixed(self, name: str | None) -> GameError:
        if name != "owner":
            return super()._is_fixed(name)
        return GameError(
            f"{self.kind.__name__} is saved, so its owner cannot change. To give something to another "
            "player, take it from the fields of this one and add it to theirs."
        )
