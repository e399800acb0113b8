"""The action space that follows from a game's input, and the input that an action stands for."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from gymnasium import spaces

from truetick.errors import GameError
from truetick.rules.inputs import Input
from truetick.text import brief
from truetick.world.fields import Choice, Field, Float
from truetick.world.message import unknown_field

C = TypeVar("C", bound=Input)


def action_space_of(input_type: type[Input]) -> spaces.Dict:
    """A space for each field. A float is a Box of one number, and all else is Discrete."""
    if not input_type._fields:
        raise GameError("This game has no input to make actions from, so give `act` and `action_space`.")
    return spaces.Dict(
        [(name, _space_of(input_type, name, field)) for name, field in input_type._fields.items()]
    )


def _space_of(input_type: type[Input], name: str, field: Field[Any]) -> spaces.Space[Any]:
    if not isinstance(field, Float):
        coding = input_type._codings[name]
        return spaces.Discrete(coding.high - coding.low + 1, start=coding.low)
    if field.wrap is not None:
        return spaces.Box(0, np.float32(field.wrap), shape=(1,))
    return spaces.Box(np.float32(field.min), np.float32(field.max), shape=(1,))


def controls_for(input_type: type[C], action: Mapping[str, Any] | C) -> C:
    """Return the input that an action of the default space stands for. A bot uses this to play a policy."""
    if isinstance(action, input_type):
        return action
    if not isinstance(action, dict | Mapping):
        names = ", ".join(input_type._fields)
        raise GameError(
            f"An action is a dict with the keys {names}, or a {input_type.__name__}, not {brief(action)}."
        )
    values = {}
    for name, given in action.items():
        field = input_type._fields.get(name)
        if field is None:
            raise unknown_field(input_type, name, input_type._fields)
        value = given
        if isinstance(given, np.ndarray | np.generic) and given.size == 1:
            value = given.item()
        if isinstance(field, Choice) and type(value) is int and 0 <= value < len(field.members):
            value = field.members[value]
        values[name] = value
    return input_type(**values)
