"""All that a server is told on starting, apart from its game."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path

from truetick.protocol.server.limits import Limits
from truetick_server.http.access import Access
from truetick_server.saves.place import DEFAULT_SAVES
from truetick_server.storage.retention import Retention


@dataclass(frozen=True)
class Cluster:
    """`--cluster`, `--node` and `--advertise`."""

    redis_url: str = field(repr=False)  # It may hold a password.
    node: str | None = None
    advertise: str | None = None


@dataclass(frozen=True, kw_only=True)
class Options:
    """The flags of `truetick serve`, checked and parsed. `flags.py` makes it."""

    host: str = "127.0.0.1"
    port: int = 8765
    tls: ssl.SSLContext | None = None
    access: Access = field(default_factory=Access)
    record: Path | None = None
    record_snapshots: bool = True
    resume: bool = False
    retention: Retention = field(default_factory=Retention)
    saves: str = field(default=DEFAULT_SAVES, repr=False)  # As it was typed. It may hold a password.
    ticks: int | None = None
    clock: str | None = None
    portable_timer: bool = False
    cluster: Cluster | None = None
    reload: bool = False
    profile: bool = False
    paused: bool = False
    lockstep: int | None = None
    keeps_main: bool = True
    log_format: str = "text"
    limits: Limits = field(default_factory=Limits)
