"""When each tick is due. Deadlines are absolute integers, so no error builds up."""

CATCH_UP_NS_MAX = 250_000_000
CATCH_UP_TICKS_MIN = 2  # At low rates, where one tick is longer than that.


class Schedule:
    def __init__(self, rate: int, start_ns: int, start_tick: int = 0) -> None:
        self.rate = rate
        # Ticks' worth of time given up so far. The game loses no tick; it runs that much later.
        self.slip = 0
        self.restart(start_tick, start_ns)

    def restart(self, tick: int, now_ns: int, speed: float = 1.0) -> None:
        """Go on as if that tick had been due now."""
        self._start_ns, self._start_tick = now_ns, tick + self.slip
        self._millihertz = round(self.rate * speed * 1000)
        self._catch_up_ticks = max(CATCH_UP_TICKS_MIN, CATCH_UP_NS_MAX * self._millihertz // 10**12)
        self.tick_ns = 10**12 // self._millihertz

    def due_ns(self, tick: int) -> int:
        return self._start_ns + (tick - self._start_tick + self.slip) * 10**12 // self._millihertz

    def give_up_excess(self, tick: int, now_ns: int) -> int:
        """If `tick` is too late to catch up from, make it due about now. Return the ticks given up."""
        behind = (now_ns - self.due_ns(tick)) * self._millihertz // 10**12
        if behind <= self._catch_up_ticks:
            return 0
        self.slip += behind
        return behind
