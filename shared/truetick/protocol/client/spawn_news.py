"""For a game that hides entities: what spawned and despawned in sight, kept until a frame has told of it."""

from collections import deque

from truetick.codec.snapshot import Snapshot

SPAWN_NEWS_IDS_MAX = 16_384  # Over: the oldest seem only to have entered or left.


class SpawnNews:
    """The snapshots that tell of spawns or despawns, without their rows.

    They outlast the scene's own, because the frame after a long stall tells of all that happened in it.
    """

    def __init__(self, snapshots_min: int) -> None:
        """The newest `snapshots_min` are kept however many ids they have."""
        self._snapshots: deque[Snapshot] = deque()
        self._snapshots_min = snapshots_min
        self._id_count = 0

    def add(self, snapshot: Snapshot) -> None:
        self._snapshots.append(snapshot._replace(tables=[], players={}))
        self._id_count += len(snapshot.born) + len(snapshot.died)
        while self._id_count > SPAWN_NEWS_IDS_MAX and len(self._snapshots) > self._snapshots_min:
            self._drop_oldest()

    def extend(self, later: "SpawnNews") -> None:
        for snapshot in later._snapshots:
            self.add(snapshot)

    def take(self, drawn_tick: int, last_tick: int) -> tuple[Snapshot, ...]:
        """Return those up to `last_tick`. No later frame needs those up to `drawn_tick`, so they go."""
        news = tuple(snapshot for snapshot in self._snapshots if snapshot.tick <= last_tick)
        while self._snapshots and self._snapshots[0].tick <= drawn_tick:
            self._drop_oldest()
        return news

    def _drop_oldest(self) -> None:
        oldest = self._snapshots.popleft()
        self._id_count -= len(oldest.born) + len(oldest.died)
