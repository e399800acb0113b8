"""All that a server is told on starting."""

import secrets
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from xxhash import xxh3_64_intdigest

from truetick.loading.rules import Rules
from truetick.protocol.server.limits import Limits
from truetick.rules.setup import Setup
from truetick_server.http.access import Access
from truetick_server.storage.keeping import Keep


@dataclass(frozen=True)
class Recipe:
    """How each room's world is made. None is the game's own value, or for the seed a random one."""

    rules: Rules
    seed: int | None = None
    tick_rate: int | None = None
    snapshot_rate: int | None = None
    settings: Mapping[str, object] = field(default_factory=dict)

    @property
    def rates(self) -> dict[str, int | None]:
        return {"tick_rate": self.tick_rate, "snapshot_rate": self.snapshot_rate}

    def setup(self, room: str = "main", opened: int = 0) -> Setup:
        """A given seed is that of the first `main`, and decides those of the rest."""
        seed = secrets.randbits(63) if self.seed is None else self.seed
        return Setup.of(
            self.rules.game,
            seed=xxh3_64_intdigest(f"{seed}/{room}/{opened}".encode()) >> 1
            if opened or room != "main"
            else seed,
            tick_rate=self.tick_rate,
            snapshot_rate=self.snapshot_rate,
            settings=self.settings,
        )


@dataclass(frozen=True)
class Cluster:
    redis_url: str = field(repr=False)
    node: str | None = None
    advertise: str | None = None


@dataclass(frozen=True, kw_only=True)
class Options:
    host: str = "127.0.0.1"
    port: int = 8765
    tls: ssl.SSLContext | None = None
    access: Access = field(default_factory=Access)
    record: Path | None = None
    record_snapshots: bool = True
    resume: bool = False
    keep: Keep = field(default_factory=Keep)
    ticks: int | None = None
    clock: str | None = None
    portable_timer: bool = False
    cluster: Cluster | None = None
    reload: bool = False
    profile: bool = False
    paused: bool = False
    limits: Limits = field(default_factory=Limits)
