"""Checks the settings that a player asks a room to have."""

import unicodedata
from collections.abc import Mapping
from typing import Any

from truetick.errors import TruetickError
from truetick.rules.game import Game
from truetick.text import brief, escaped, suggest

TEXT_CHARACTERS_MAX = 100  # Of a text setting that has no choices. Over: refuse it.


def open_to_players(game: type[Game]) -> list[str]:
    """The names of the settings that whoever opens a room may choose."""
    return [name for name, setting in game._settings().items() if setting.set_by == "player"]


def checked_choice(game: type[Game], asked: Mapping[str, object]) -> dict[str, Any]:
    """Return the values as a room would hold them. Raises TruetickError unless a player may choose each."""
    allowed = open_to_players(game)
    chosen = {}
    for name, value in asked.items():
        # The answer is the same whether or not there is such a setting, since it may be hidden from clients.
        if name not in allowed:
            advice = suggest(name, allowed) if allowed else "This game has none with set_by='player'."
            raise TruetickError(f"{brief(name)} is not a setting that players may set. {advice}")
        setting = game._settings()[name]
        chosen[name] = setting._clean(value)
        if isinstance(chosen[name], str) and setting.choices is None:
            chosen[name] = _checked_text(name, chosen[name])
    return chosen


def _checked_text(name: str, typed: str) -> str:
    """Other players will see it in the listing, and a quick match compares it with what they have typed."""
    text = unicodedata.normalize("NFC", typed).strip()
    if len(text) > TEXT_CHARACTERS_MAX:
        raise TruetickError(f"the setting {name} takes at most {TEXT_CHARACTERS_MAX} characters")
    if escaped(text) != text:
        raise TruetickError(f"the setting {name} cannot hold control characters")
    return text
