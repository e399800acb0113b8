"""The class that a rules file subclasses, and the checks that catch a slip in it when the file loads."""

import inspect
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from truetick.errors import GameError
from truetick.rules.inputs import Input, Inputs
from truetick.rules.spelling import check_spelling
from truetick.world.entity import Entity
from truetick.world.fields import Field
from truetick.world.message import Command, Event
from truetick.world.setting import Setting
from truetick.world.world import World

HOOKS = ("start", "leave", "join", "command", "control", "step")
SIGHT_HOOKS = ("visible", "audience")  # These change nothing, so they are no part of a tick.
ATTRIBUTES = (
    "input",
    "entities",
    "events",
    "commands",
    "max_players",
    "tick_rate",
    "snapshot_rate",
    "assets",
    "spectators",
)


class Game:
    """A game's rules. Every hook is optional. All state belongs in the world, none on `self`."""

    input: ClassVar[type[Input]] = Input
    entities: ClassVar[Sequence[type[Entity]]] = ()
    events: ClassVar[Sequence[type[Event]]] = ()
    commands: ClassVar[Sequence[type[Command]]] = ()
    assets: ClassVar[Sequence[str]] = ()
    max_players: ClassVar[int] = 64
    tick_rate: ClassVar[int] = 60
    snapshot_rate: ClassVar[int] = 20
    spectators: ClassVar[bool | None] = (
        None  # Whether anybody may watch. None is yes, unless it has `visible`.
    )

    def start(self, world: World) -> None:
        """Runs once, before tick 1."""

    def leave(self, world: World, player: int) -> None:
        """What the player still owns afterwards is despawned."""

    def join(self, world: World, player: int) -> None:
        """The player is already in `world.players`."""

    def command(self, world: World, player: int, command: Any) -> None:
        """Runs for each command. Raise `Refuse` to say no."""

    def control(self, world: World, inputs: Inputs[Any]) -> None:
        """Runs on the server, and again on clients to predict."""

    def step(self, world: World, inputs: Inputs[Any]) -> None:
        """Runs on the server only."""

    def visible(self, world: World, player: int) -> Mapping[type[Entity], Any]:
        """A mask, or the rows, of what that player sees of each kind. Kinds left out are seen whole."""
        return {}

    def audience(self, world: World, player: int) -> Hashable:
        """Players who get the same key share one answer from `visible`."""
        return player

    @classmethod
    def _hides(cls) -> bool:
        return cls.visible is not Game.visible

    def __init_subclass__(cls) -> None:
        for name, value in vars(cls).items():
            if not name.startswith("_"):
                _check_member(cls, name, value)

    @classmethod
    def _settings(cls) -> dict[str, Setting[Any]]:
        members = {name: value for base in reversed(cls.__mro__) for name, value in vars(base).items()}
        return {name: value for name, value in members.items() if isinstance(value, Setting)}

    @classmethod
    def _create(cls, settings: Mapping[str, Any]) -> Self:
        """An instance that has its settings before `__init__` runs, and is frozen after."""
        game = object.__new__(cls)
        vars(game).update(settings)
        cls.__init__(game)
        vars(game)["_frozen"] = True
        return game

    if not TYPE_CHECKING:

        def __setattr__(self, name, value):
            if "_frozen" in vars(self):
                raise GameError(
                    f"A hook cannot set self.{name}, because a recording would not hold it. "
                    "Keep it in a field of an entity: one-off state is a kind with one entity."
                )
            object.__setattr__(self, name, value)


def _check_member(game: type[Game], name: str, value: object) -> None:
    label = f"{game.__name__}.{name}"
    if isinstance(value, Field):
        raise GameError(f"{label}: a field belongs on an Entity. For a constant of the game, use tt.Setting.")
    if isinstance(value, Setting):
        if name in HOOKS + SIGHT_HOOKS + ATTRIBUTES:
            raise GameError(f"{label} cannot be a Setting: the engine uses that name.")
    elif name in HOOKS + SIGHT_HOOKS:
        if inspect.iscoroutinefunction(value) or inspect.isgeneratorfunction(value):
            raise GameError(f"{label} must finish within its tick, so it cannot be `async` or use `yield`.")
        wanted = list(inspect.signature(getattr(Game, name)).parameters)
        try:
            inspect.signature(getattr(game, name)).bind(*wanted[isinstance(value, staticmethod) :])
        except TypeError:
            raise GameError(f"{label} must be written `def {name}({', '.join(wanted)})`.") from None
    else:
        check_spelling(game, Game, name, HOOKS + SIGHT_HOOKS + ATTRIBUTES)
