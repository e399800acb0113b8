"""The rows in which whoever opens a room chooses the settings that are `set_by="player"`."""

import math
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from truetick.errors import TruetickError
from truetick.rules.game import Game
from truetick.world.setting import Setting
from truetick_client.launcher.menu import Chooser, Field
from truetick_client.launcher.pad_keyboard import NUMBER_KEYS

SETTING_CHARACTERS_MAX = 64  # Over: no more can be typed.
_STEPS_ACROSS_A_RANGE = 10  # At least, for a float. An int goes in ones.


class BadSetting(Exception):
    """The text in `row` is not a value of its setting. The exception's text tells the player what is."""

    def __init__(self, row: Chooser | Field, sentence: str) -> None:
        super().__init__(sentence)
        self.row = row


class SettingRows:
    """A row for each setting that players may set. They keep their values from one game to the next."""

    def __init__(self, game: type[Game]) -> None:
        self._settings = [setting for setting in game._settings().values() if setting.set_by == "player"]
        self.rows = [_row_for(setting) for setting in self._settings]

    def show(self, values: Mapping[str, object]) -> None:
        """Put in those of these values that the settings allow."""
        for setting, row in zip(self._settings, self.rows, strict=True):
            with suppress(KeyError, TruetickError):
                value = setting._clean(values[setting.name])
                if isinstance(row, Chooser):
                    row.index = [option for option, _ in row.options].index(value)
                else:
                    row.text = str(value)

    def values(self) -> dict[str, object]:
        """Return every value as it is shown, or raise BadSetting."""
        values = {}
        for setting, row in zip(self._settings, self.rows, strict=True):
            if isinstance(row, Chooser):
                values[setting.name] = row.value
                continue
            try:
                values[setting.name] = _value_in(setting, row.text)
            except TruetickError:
                raise BadSetting(row, f"{row.label} must be {_allowed(setting)}.") from None
        return values


def _row_for(setting: Setting[Any]) -> Chooser | Field:
    label = _words(setting.name)
    choices = setting.choices
    if choices is None and isinstance(setting.default, bool):
        choices = (False, True)
    if choices is not None:
        return Chooser(label, [(value, _words(value)) for value in choices], choices.index(setting.default))
    if isinstance(setting.default, str):
        return Field(label, setting.default, max_length=max(SETTING_CHARACTERS_MAX, len(setting.default)))
    return Field(
        label,
        str(setting.default),
        max_length=SETTING_CHARACTERS_MAX,
        hint=f"This can be {_allowed(setting)}.",
        keys=NUMBER_KEYS,
        stepped=partial(_stepped, setting),
    )


def _words(value: object) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    text = str(value).replace("_", " ").strip()
    return text[:1].upper() + text[1:]


def _allowed(setting: Setting[Any]) -> str:
    if isinstance(setting.default, str):
        return "plain text"
    number = "a whole number" if isinstance(setting.default, int) else "a number"
    if setting.min is not None and setting.max is not None:
        return f"{number} from {setting.min} to {setting.max}"
    if setting.min is not None:
        return f"{number} from {setting.min} up"
    if setting.max is not None:
        return f"{number} up to {setting.max}"
    return number


def _value_in(setting: Setting[Any], typed: str) -> Any:
    if not isinstance(setting.default, str):
        typed = unicodedata.normalize("NFKC", typed).replace(",", ".")  # Many countries write 0,5.
    return setting._clean(typed.strip())


def _stepped(setting: Setting[Any], typed: str, steps: int) -> str:
    """Return the text so many steps up, or at the end of the range. What is no value becomes the default."""
    try:
        value = _value_in(setting, typed)
    except TruetickError:
        return str(setting.default)
    low = -math.inf if setting.min is None else setting.min
    high = math.inf if setting.max is None else setting.max
    if isinstance(value, int):
        if low <= value + steps <= high:
            value += steps
        return str(value)
    span = high - low
    if not 0 < span < math.inf:
        span = abs(setting.default) or 1
    digits = -math.floor(math.log10(span) - math.log10(_STEPS_ACROSS_A_RANGE))
    with suppress(OverflowError):
        value = round(value + steps * 10.0**-digits, digits)
    return str(float(min(max(value, low), high)))
