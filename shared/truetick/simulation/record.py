"""The tick record: everything that enters the simulation on one tick. Nothing else gets in."""

from typing import Any, NamedTuple

from truetick.rules.inputs import Codes


class TickRecord(NamedTuple):
    """Plain data, exactly as a recording holds it, so live play and replay see the same thing."""

    tick: int
    leaves: tuple[int, ...] = ()
    joins: tuple[tuple[int, str], ...] = ()  # Player, name.
    inputs: tuple[tuple[int, Codes], ...] = ()  # Player, codes: only those that changed.
    commands: tuple[tuple[int, int, int, tuple[Any, ...]], ...] = ()  # Player, number, type, values.
    delays: tuple[tuple[int, int], ...] = ()  # Player, how far their view is behind: only those that changed.
    links: tuple[tuple[int, bool], ...] = ()  # Player, whether connected: only those that changed.
