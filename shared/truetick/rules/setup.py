"""What, besides the rules and the players, decides how a run goes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from truetick.errors import TruetickError
from truetick.rules.game import Game
from truetick.text import brief, suggest

TICK_RATE_MAX = 1000
SEED_MAX = 2**64 - 1


@dataclass(frozen=True)
class Setup:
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
        """The game's own values, with these overrides."""
        declared, given = game._settings(), settings or {}
        for name in given:
            if name not in declared:
                raise TruetickError(f"{game.__name__} has no setting {name!r}. {suggest(name, declared)}")
        if not isinstance(game.spectators, bool | None):
            raise TruetickError(f"{game.__name__}.spectators is True or False, not {game.spectators!r}.")
        if game.audience is not Game.audience and not game._hides():
            raise TruetickError(f"{game.__name__} has `audience` but no `visible`, so it would hide nothing.")
        check_range(f"{game.__name__}.max_players", game.max_players, 0, 1_000_000)
        check_range(f"{game.__name__}.tick_rate", game.tick_rate, 1, TICK_RATE_MAX)
        check_range(f"{game.__name__}.snapshot_rate", game.snapshot_rate, 1, TICK_RATE_MAX)
        tick_rate = game.tick_rate if tick_rate is None else tick_rate
        return cls(
            seed,
            tick_rate,
            min(game.snapshot_rate, tick_rate) if snapshot_rate is None else snapshot_rate,
            {name: setting._clean(given.get(name, setting.default)) for name, setting in declared.items()},
        )

    def is_snapshot_tick(self, tick: int) -> bool:
        return tick * self.snapshot_rate % self.tick_rate < self.snapshot_rate

    def ticks(self, seconds: float) -> int:
        """About that long in ticks, and at least one."""
        return max(1, round(seconds * self.tick_rate))


def check_range(what: str, value: object, low: int, high: int) -> None:
    if type(value) is not int or not low <= value <= high:
        raise TruetickError(f"{what} must be a whole number from {low} to {high}, not {brief(value)}")
