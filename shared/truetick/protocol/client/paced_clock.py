"""A client's clock, made to run at the server's speed."""


class PacedClock:
    """Turns real time into the time that all of a session keeps. It never jumps when the speed changes."""

    def __init__(self) -> None:
        self.speed = 1.0
        self.paused = False  # The clock goes on all the same.
        self._offset = 0.0

    def at(self, now: float) -> float:
        return now * self.speed + self._offset

    def change(self, speed: float, paused: bool, now: float) -> bool:
        """Return whether the pace is another than before, since the server repeats it each second."""
        is_news = speed != self.speed or paused != self.paused
        self._offset += now * (self.speed - speed)
        self.speed = speed
        self.paused = paused
        return is_news
