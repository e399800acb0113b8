"""Reads the class keywords by which a game reaches the outside: `saved`, `visible` and `sent_by`.

Each is kept on the class under a name with double underscores, and is read through a function here. An
ordinary name, even one that starts with an underscore, might be one that an author's class has already.
"""

from truetick.errors import GameError
from truetick.text import brief

_SAVED = "__truetick_saved__"
_SERVER_ONLY = "__truetick_server_only__"


def is_saved(kind: type) -> bool:
    """Whether a kind of entity was declared with `saved=True`."""
    return getattr(kind, _SAVED, False)


def is_server_only(message_class: type) -> bool:
    """Whether an event was declared with `visible="server"`, or a command with `sent_by="server"`."""
    return getattr(message_class, _SERVER_ONLY, False)


def declare_saved(kind: type, saved: object) -> None:
    """Take a kind's `saved` keyword. If it was left out, it is None, and the kind inherits it."""
    if saved is None:
        return
    if not isinstance(saved, bool):
        raise GameError(f"{kind.__name__} takes saved=True or False, not {brief(saved)}.")
    setattr(kind, _SAVED, saved)


def declare_server_only(message_class: type, keyword: str, value: object, usual: str) -> None:
    """Take an event's `visible` or a command's `sent_by`. If it is None, the class inherits it."""
    if value is None:
        return
    if not isinstance(value, str) or value not in (usual, "server"):
        name = message_class.__name__
        raise GameError(f"{name} takes {keyword}={usual!r} or 'server', not {brief(value)}.")
    setattr(message_class, _SERVER_ONLY, value == "server")
