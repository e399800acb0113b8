"""How each room's world is made."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field

from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from truetick import __version__
from truetick.loading.rules import Rules
from truetick.recording.format import Header
from truetick.rules.setup import SEED_MAX, Setup

MAIN = "main"  # The room that a server opens by itself, and that a client joins unless it names another.


@dataclass(frozen=True)
class Recipe:
    """The rules, and what the operator has overridden. None is the game's own value, or a random seed."""

    rules: Rules
    seed: int | None = None
    tick_rate: int | None = None
    snapshot_rate: int | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    seeds_by_name: bool = False  # Whether a room's name alone decides its seed, as experiments need.

    @property
    def rates(self) -> dict[str, int | None]:
        return {"tick_rate": self.tick_rate, "snapshot_rate": self.snapshot_rate}

    @property
    def version(self) -> str:
        """A digest of all that a deploy can change in a room that is resumed."""
        described = (__version__, self.rules.identity.source, sorted(self.settings.items()), self.rates)
        return xxh3_64_hexdigest(ascii(described).encode())

    def made(self, header: Header) -> bool:
        """Whether the part with that header ran these rules, with the settings and rates that are given."""
        recorded = header.setup
        ours = self.setup()
        given = header.without_own(self.settings)
        return (
            header.game.source == self.rules.identity.source
            and all(recorded.settings.get(name) == ours.settings[name] for name in given)
            and self.tick_rate in (None, recorded.tick_rate)
            and self.snapshot_rate in (None, recorded.snapshot_rate)
        )

    def setup(self, room: str = MAIN, opened: int = 0, chosen: Mapping[str, object] | None = None) -> Setup:
        """For the room of that name, when that many have been opened before it.

        A given seed is that of the first `main`, and decides those of the rest. `chosen` has the settings of
        the player who opens the room, which come before the operator's.
        """
        seed = secrets.randbits(63) if self.seed is None else self.seed
        if self.seeds_by_name:
            opened = 0
        if self.seeds_by_name and room.isascii() and room.isdigit():
            seed = (seed + int(room)) % (SEED_MAX + 1)
        elif opened or room != MAIN:
            seed = xxh3_64_intdigest(f"{seed}/{room}/{opened}".encode()) >> 1
        return Setup.of(
            self.rules.game,
            seed=seed,
            tick_rate=self.tick_rate,
            snapshot_rate=self.snapshot_rate,
            settings={**self.settings, **(chosen or {})},
        )
