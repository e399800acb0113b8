"""What a player can ask the title screen for. The pages make a plan, and the loop carries it out."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Join:
    """Play on somebody else's server. The fields are arguments of `play`."""

    address: str
    any_room: bool = False
    private: bool = False
    code: str | None = field(default=None, repr=False)
    settings: Mapping[str, object] | None = None
    password: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Host:
    """Run a server on this machine, and play on it. Other machines can reach it only if it `is_open`."""

    is_open: bool
    settings: Mapping[str, object]
    port: int
    password: str | None = field(default=None, repr=False)


Plan = Join | Host
