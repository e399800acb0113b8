"""What, besides the rules and the players, decides how a run goes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from truetick.errors import TruetickError
from truetick.rules.game import Game
from truetick.text import brief, suggest
from truetick.world.setting import python_number

TICK_RATE_MAX = 1000
SEED_MAX = 2**64 - 1
_PLAYERS_MAX = 1_000_000  # The most that a game may give as `max_players`.


@dataclass(frozen=True, slots=True)
class Setup:
    """The seed, the rates and the settings of one run of a game. A recording stores them, to run it again.

    The seed and the rates are always in range. `Setup.of` also checks the settings against a game.
    """

    seed: int
    tick_rate: int
    snapshot_rate: int
    settings: Mapping[str, Any]

    def __post_init__(self) -> None:
        check_range("the seed", self.seed, 0, SEED_MAX)
        check_range("the tick rate", self.tick_rate, 1, TICK_RATE_MAX)
        check_range(
            "the snapshot rate, which cannot pass the tick rate,", self.snapshot_rate, 1, self.tick_rate
        )

    @classmethod
    def of(
        cls,
        game: type[Game],
        *,
        seed: int,
        tick_rate: int | None = None,
        snapshot_rate: int | None = None,
        settings: Mapping[str, object] | None = None,
    ) -> Self:
        """Return the game's own values, with these overrides. Raises TruetickError if any is not valid."""
        declared = game._settings()
        overrides = settings or {}
        for name in overrides:
            if name not in declared:
                raise TruetickError(f"{game.__name__} has no setting {name!r}. {suggest(name, declared)}")
        _check_attributes(game)

        if tick_rate is None:
            tick_rate = game.tick_rate
        if snapshot_rate is None:
            snapshot_rate = min(game.snapshot_rate, tick_rate)
        values = {}
        for name, setting in declared.items():
            values[name] = setting._clean(overrides.get(name, setting.default))
        return cls(python_number(seed), python_number(tick_rate), python_number(snapshot_rate), values)

    def is_snapshot_tick(self, tick: int) -> bool:
        """Return whether a snapshot is taken after this tick.

        One is taken each time that tick × snapshot_rate / tick_rate reaches a new whole number. That spreads
        them as evenly as can be, even when one rate does not divide the other.
        """
        return tick * self.snapshot_rate % self.tick_rate < self.snapshot_rate

    def ticks(self, seconds: float) -> int:
        """Return the nearest number of ticks to that many seconds, and at least one."""
        return max(1, round(seconds * self.tick_rate))


def _check_attributes(game: type[Game]) -> None:
    """Raise if the game class has a rate, a limit or a mix of hooks that cannot work."""
    name = game.__name__
    if not isinstance(game.spectators, bool | None):
        raise TruetickError(f"{name}.spectators is True or False, not {game.spectators!r}.")
    if game.audience is not Game.audience and not game._hides():
        raise TruetickError(f"{name} has `audience` but no `visible`, so it would hide nothing.")
    check_range(f"{name}.max_players", game.max_players, 0, _PLAYERS_MAX)
    check_range(f"{name}.tick_rate", game.tick_rate, 1, TICK_RATE_MAX)
    check_range(f"{name}.snapshot_rate", game.snapshot_rate, 1, TICK_RATE_MAX)


def check_range(what: str, value: object, low: int, high: int) -> None:
    """Raise unless `value` is an int from `low` to `high`. A bool does not count as one."""
    if type(value) is not int or not low <= value <= high:
        raise TruetickError(f"{what} must be a whole number from {low} to {high}, not {brief(value)}")
