"""For a game that hides entities: what spawned and despawned in a listener's sight, kept for after a gap."""

FATES_REMEMBERED_MAX = 16_384  # Ids, for one listener. Over: the oldest seem only to have entered or left.

# The ids that spawned in sight, and those that despawned in it.
Fates = tuple[list[int], list[int]]


class FateLog:
    """The fates that one listener's deltas told of, or would have if it had been sent them.

    Those that were sent are kept too, because a connection is dead for a while before the server knows it.
    """

    def __init__(self) -> None:
        self._by_tick: dict[int, Fates] = {}
        self._id_count = 0

    def add(self, tick: int, fates: Fates, confirmed_tick: int) -> None:
        """Keep one snapshot's. The client has those up to `confirmed_tick`, and so will not ask for them."""
        by_tick = self._by_tick
        if tick in by_tick:  # Spectators share a log, and each of them is sent the same.
            return
        by_tick[tick] = fates
        self._id_count += len(fates[0]) + len(fates[1])
        while by_tick:
            oldest = next(iter(by_tick))
            if oldest > confirmed_tick and self._id_count <= FATES_REMEMBERED_MAX:
                break
            born, died = by_tick.pop(oldest)
            self._id_count -= len(born) + len(died)

    def between(self, after_tick: int, last_tick: int) -> Fates:
        """Those of several snapshots as one. What both came and went is left out, since it never shows."""
        born: set[int] = set()
        died: set[int] = set()
        for tick, fates in self._by_tick.items():
            if after_tick < tick <= last_tick:
                born.update(fates[0])
                died.update(fates[1])
        return sorted(born - died), sorted(died - born)
