"""What the viewer says of the players: each one's input, and how the chosen one's connection stood."""

from typing import Any, NamedTuple

from truetick.replay.playback import Playback
from truetick.replay.tables import values_of
from truetick.world.rewind import DELAY_STEPS_PER_TICK, delay_steps_max
from truetick.world.riding import kinds_with_a_past

_RECENT_SECONDS = 1  # A late input is worth a warning for this long.


class Fact(NamedTuple):
    name: str
    text: str
    is_bad: bool = False


def describe_input(playback: Playback, player: int) -> str:
    """Return the fields of that player's input that are not at rest."""
    if player not in playback.moment.inputs:
        return "-"
    neutral = values_of(playback.cache.schema.input())
    values: dict[str, Any] = values_of(playback.moment.inputs[player])
    words = []
    for name, value in values.items():
        if value == neutral[name]:
            continue
        if value is True:
            words.append(name)
        elif isinstance(value, float):
            words.append(f"{name} {value:.2f}")
        else:
            words.append(f"{name} {value}")
    return "  ".join(words) or "-"


def connection_facts(playback: Playback, player: int) -> list[Fact]:
    """The server knows how far it rewound. The rest is known only where the player's own frames are."""
    facts = []
    drawn = playback.drawn
    tick_rate = playback.cache.tick_rate
    if drawn is not None and playback.screen is not None:
        ping = "not yet measured" if drawn.ping is None else _milliseconds(drawn.ping)
        facts.append(
            Fact("ping", f"{ping}, and others are drawn {_milliseconds(drawn.behind_seconds)} behind")
        )
        if not drawn.frame.connected:
            facts.append(Fact("stall", "the connection is lost", is_bad=True))
        elif drawn.starved_seconds:
            facts.append(
                Fact("stall", f"out of snapshots for {_milliseconds(drawn.starved_seconds)}", is_bad=True)
            )
        late = [one for one in playback.screen.span.late_inputs if one.tick <= playback.tick]
        if late:
            text = (
                f"{len(late)} so far; the one for tick {late[-1].tick} by {_milliseconds(late[-1].seconds)}"
            )
            facts.append(
                Fact("late inputs", text, playback.tick - late[-1].tick < _RECENT_SECONDS * tick_rate)
            )
        else:
            facts.append(Fact("late inputs", "none so far"))
        facts.append(Fact("corrections", f"{drawn.corrections} so far"))
    if kinds_with_a_past(playback.cache.schema.entities):
        facts.insert(min(1, len(facts)), _rewind_fact(playback, player, tick_rate))
    return facts


def _rewind_fact(playback: Playback, player: int, tick_rate: int) -> Fact:
    steps_max = delay_steps_max(tick_rate)
    steps = min(max(playback.moment._delays.get(player, 0), 0), steps_max)
    rewound_ticks = steps / DELAY_STEPS_PER_TICK
    text = _milliseconds(rewound_ticks / tick_rate)
    seen_ticks = playback.screen.span.delays.get(playback.moment.tick) if playback.screen else None
    if seen_ticks is not None and seen_ticks > rewound_ticks + 1:
        return Fact(
            "rewind",
            f"capped at {text}, though they aimed {_milliseconds(seen_ticks / tick_rate)} back",
            True,
        )
    if steps == steps_max:
        return Fact("rewind", f"capped at {text}: they saw further back than that", is_bad=True)
    return Fact("rewind", f"world.seen_by goes {text} back")


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms"
