"""Whether a client's rules fit a server's, and what it plays by if they do not."""

from typing import Any, TypeVar

from truetick.errors import GameError, TruetickError
from truetick.loading.rules import Rules, built_in_rules
from truetick.protocol.client.endings import Disconnected
from truetick.protocol.from_server import WelcomeMessage
from truetick.protocol.messages import Close
from truetick.rules.inputs import Input
from truetick.rules.schema import Schema
from truetick.simulation.adapting import converted
from truetick.text import brief
from truetick.world.message import Message

M = TypeVar("M", bound=Message)


def rules_to_play_by(welcome: WelcomeMessage, given: Rules | None) -> Rules | None:
    """The rules that were given, or else a built-in game's if they fit, or else None.

    Raises Disconnected if rules were given and do not fit.
    """
    rules = given or built_in_rules(welcome.game)
    if rules is None:
        return None
    difference = misfit(rules, welcome)
    if difference is None:
        return rules
    if given is not None:
        raise wrong_game(welcome.game.name, difference)
    return None


def misfit(rules: Rules, welcome: WelcomeMessage) -> str | None:
    """Why those rules cannot be a client's for that server, or None if they can."""
    if rules.schema.for_clients.describe() != welcome.schema:
        return schema_difference(welcome.schema, rules.schema)
    for name, setting in rules.game._settings().items():
        if setting.visible == "all" and name not in welcome.settings:
            return f"the setting {name} is here, but the server lacks or hides it"
    return None


def schema_difference(served: dict[str, Any], ours: Schema) -> str | None:
    return Schema.build(served).difference(ours.for_clients, "on the server", "here")


def wrong_game(name: str, difference: str | None) -> Disconnected:
    return Disconnected(f"wrong game: the server runs {name!r}, and {difference}", Close.WRONG_GAME)


def checked_controls(controls: object, kind: type[Input]) -> Input:
    """None stands for the defaults. Raises GameError for anything that is not the game's input."""
    if controls is None:
        return kind()
    if not isinstance(controls, kind):
        raise GameError(
            f"Controls must be an instance of the game's input, made with {kind.__name__}(...), "
            f"not {brief(controls)}."
        )
    return controls


def brought_up_to_date(message: Message, current: type[M]) -> M | None:
    """An input or a command as an instance of its reloaded class, or None if its values do not fit that.

    After a reload, a view goes on making them with the old classes until it is reloaded too.
    """
    if isinstance(message, current):
        return message
    try:
        updated: M = converted(message, current)
    except TruetickError:
        return None
    return updated
