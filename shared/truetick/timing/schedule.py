"""When each tick is due."""

from truetick.compiled import twinned

# A server that falls behind runs its late ticks back to back, but only up to this much of them.
CATCH_UP_NS_MAX = 250_000_000
CATCH_UP_TICKS_MIN = 2  # It always catches up this many, even at a rate where they last longer than that.

# Rates are kept in millihertz, so that a game in slow motion still has a whole number for a rate. One tick
# at one millihertz lasts this long.
_TICK_NS_AT_ONE_MILLIHERTZ = 10**12


class Schedule:
    """Says when each of a room's ticks is due. It reads no clock: the room tells it the time.

    Each deadline is worked out afresh, in integers, from one starting point. So neither rounding nor a late
    tick delays the ticks that follow. Only `restart` and `give_up_excess` move the deadlines.
    """

    __slots__ = (
        "_catch_up_ticks",
        "_millihertz",
        "_start_ns",
        "_start_tick",
        "rate",
        "slip",
        "tick_ns",
    )

    def __init__(self, rate: int, start_ns: int, start_tick: int = 0) -> None:
        self.rate = rate
        # How many ticks' worth of time has been given up so far. The game loses no tick, but runs that much
        # later. Clients are told this, so that they can move their own clocks to match.
        self.slip = 0
        self.restart(start_tick, start_ns)

    def restart(self, tick: int, now_ns: int, speed: float = 1.0) -> None:
        """Go on as if that tick had been due now, at `speed` times the normal rate."""
        self._start_ns = now_ns
        self._start_tick = tick + self.slip  # Adding the slip so far cancels it out of `due_ns`.
        self._millihertz = round(self.rate * speed * 1000)
        self.tick_ns = _TICK_NS_AT_ONE_MILLIHERTZ // self._millihertz
        catch_up_ticks = CATCH_UP_NS_MAX * self._millihertz // _TICK_NS_AT_ONE_MILLIHERTZ
        self._catch_up_ticks = max(CATCH_UP_TICKS_MIN, catch_up_ticks)

    @twinned()
    def due_ns(self, tick: int) -> int:
        """Return the time at which that tick should run."""
        ticks_since_start = tick - self._start_tick + self.slip
        return self._start_ns + ticks_since_start * _TICK_NS_AT_ONE_MILLIHERTZ // self._millihertz

    def give_up_excess(self, tick: int, now_ns: int) -> int:
        """If `tick` is too late to catch up from, make it due about now. Return the ticks' worth given up."""
        late_ns = now_ns - self.due_ns(tick)
        ticks_behind = late_ns * self._millihertz // _TICK_NS_AT_ONE_MILLIHERTZ
        if ticks_behind <= self._catch_up_ticks:
            return 0
        self.slip += ticks_behind
        return ticks_behind
