"""Shows game code one store's column of a Timer as seconds, though it holds ends."""

from truetick.world.fields import Column
from truetick.world.timer_field import Clock, Timer


class TimerCells:
    """The cells of a Timer field. A store keeps one for each, and sends that field's reads and writes here.

    Game code that asks for the whole column is lent a column of seconds, and may change it in place. Until
    the store calls `take_back`, that column is the truth, so entities read from it and write to it too.
    """

    def __init__(self, field: Timer, ends: Column) -> None:
        self.clock = Clock()  # `Stores` replaces this with the clock of its world.
        self.ends = ends  # The store's buffer.
        self._field = field
        self._lent: Column | None = None

    def __getitem__(self, row: int) -> float:
        if self._lent is not None:
            seconds: float = self._lent.item(row)
            return max(seconds, 0.0)
        return self.clock.seconds_until(self.ends.item(row))

    def write(self, row: int, value: object, *, is_new: bool) -> None:
        """Set one timer. `is_new` says that the row is being spawned, so what it holds means nothing."""
        seconds = self._field.clean(value)
        if self._lent is not None:
            self._lent[row] = self.clock.seconds_until(self.clock.end_after(seconds))
        elif is_new or seconds != self[row]:  # Stopping one that has run out must make nothing to be sent.
            self.ends[row] = self.clock.end_after(seconds)

    def lend(self, count: int) -> Column:
        """Return the seconds of the `count` rows that are in use."""
        if self._lent is None:
            self._lent = self.clock.seconds_column(self.ends[:count])
        return self._lent

    def start(self, first_row: int, count: int, values: object) -> None:
        """Set the timers of new rows to one value, or to one for each."""
        ends = self.ends[first_row : first_row + count]
        seconds = ends.astype(float)
        self._field.fill(seconds, values)
        ends[:] = self.clock.end_column(seconds)

    def store_lent(self, dead: set[int]) -> None:
        """Check the seconds that were lent, and put those that have changed into the ends."""
        if self._lent is None:
            return
        seconds = self._lent.copy()  # Game code may still hold the loan, which must stay as it is.
        ends = self.ends[: len(seconds)]
        before = self.clock.seconds_column(ends)
        # Despawning is a fair way for a game to deal with a NaN, so the dead are not checked.
        seconds[list(dead)] = before[list(dead)]
        self._field.tidy(seconds)
        changed = (seconds != before).nonzero()[0]
        if len(changed):
            ends[changed] = self.clock.end_column(seconds[changed])

    def take_back(self, dead: set[int]) -> None:
        """Do `store_lent`, and go back to reading the ends."""
        try:
            self.store_lent(dead)
        finally:
            self._lent = None
