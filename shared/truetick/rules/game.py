"""The class that a rules file subclasses, and the checks that catch a mistake in it when the file loads."""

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

HOOKS = ("start", "leave", "join", "command", "control", "step")  # In the order in which they run.
SIGHT_HOOKS = ("visible", "audience")  # These only read the world, as it is between two ticks.
_ATTRIBUTES = (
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
_ENGINE_NAMES = HOOKS + SIGHT_HOOKS + _ATTRIBUTES


class Game:
    """Subclass this to write a game's rules. A rules file has one such class.

    Its attributes say what the game is made of. Its hooks, which are all optional, say what happens. `start`
    runs once, and then each tick runs `leave`, `join` and `command` as needed, then `control`, then `step`.

    A replay runs the hooks again, so nothing but the world and the inputs may decide what they do. Keep all
    state in entities: a hook cannot set attributes of `self`. An `__init__(self)` can, and sees the settings.
    """

    input: ClassVar[type[Input]] = Input
    """Your subclass of `tt.Input`: the controls that each player has on each tick."""
    entities: ClassVar[Sequence[type[Entity]]] = ()
    """A tuple of your subclasses of `tt.Entity`: every kind of thing that the game spawns."""
    events: ClassVar[Sequence[type[Event]]] = ()
    """A tuple of your subclasses of `tt.Event`: what `world.emit` may send to views."""
    commands: ClassVar[Sequence[type[Command]]] = ()
    """A tuple of your subclasses of `tt.Command`: what players may send to the `command` hook."""
    assets: ClassVar[Sequence[str]] = ()
    """Files that the rules read, such as a level, relative to the rules file. They count as its source."""
    max_players: ClassVar[int] = 64
    """How many players a room holds. Spectators do not count."""
    tick_rate: ClassVar[int] = 60
    """How many ticks run each second, from 1 to 1,000."""
    snapshot_rate: ClassVar[int] = 20
    """How many times a second the world is sent to clients, which draw smooth motion in between."""
    spectators: ClassVar[bool | None] = None
    """Whether anybody may watch. None means yes, unless the game hides things with `visible`."""

    def start(self, world: World) -> None:
        """Set up the world. This runs once, before tick 1 and before anybody has joined."""

    def leave(self, world: World, player: int) -> None:
        """Respond to a player leaving for good. They are still in `world.players`.

        Whatever they own afterwards is despawned. To keep an entity, set its `owner` to 0.
        """

    def join(self, world: World, player: int) -> None:
        """Respond to a new player, usually by spawning something with `owner=player`.

        They are already in `world.players`. A player who reconnects while their seat is held does not join
        again.
        """

    def command(self, world: World, player: int, command: Any) -> None:
        """Carry out a command that a player sent. It is an instance of one of the classes in `commands`.

        Raise `tt.Refuse("reason")` to tell them no. That undoes nothing, so refuse before you write.
        """

    def control(self, world: World, inputs: Inputs[Any]) -> None:
        """Apply the players' inputs. Put here whatever must answer a player at once, such as their movement.

        This runs on each tick on the server. Each client also runs it, with only its own player in `inputs`,
        to show the kinds declared with `predicted=` before the server has answered. So it cannot use what
        clients lack: `world.random`, `world.seen_by`, and fields or settings that are hidden from them.
        """

    def step(self, world: World, inputs: Inputs[Any]) -> None:
        """Run the rest of the tick, such as collisions, damage and scoring.

        This runs after `control`, on the server only, so it can use everything in the world.
        """

    def visible(self, world: World, player: int) -> Mapping[type[Entity], Any]:
        """Return which entities a player may see. The others are never sent to them.

        For each kind, give a mask of bools, one bool, or a list of rows, which are places in the table and
        not ids. Kinds that you leave out are seen whole, and players always see their own entities. This
        runs for each snapshot, and can only read the world. A spectator is player 0.
        """
        return {}

    def audience(self, world: World, player: int) -> Hashable:
        """Return a key, such as a team, that is equal for players who see the same things.

        `visible` is then asked about only one of them, so the key must hold everything that it goes by.
        """
        return player

    def __init_subclass__(cls) -> None:
        for name, value in vars(cls).items():
            if not name.startswith("_"):
                _check_member(cls, name, value)

    @classmethod
    def _hides(cls) -> bool:
        """Return whether the game has a `visible` hook of its own."""
        return cls.visible is not Game.visible

    @classmethod
    def _settings(cls) -> dict[str, Setting[Any]]:
        """Return the game's settings by name, with those that it inherits first."""
        members: dict[str, Any] = {}
        for base in reversed(cls.__mro__):
            members.update(vars(base))
        return {name: value for name, value in members.items() if isinstance(value, Setting)}

    @classmethod
    def _create(cls, settings: Mapping[str, Any]) -> Self:
        """Make an instance that has its settings before `__init__` runs, and is frozen after."""
        game = object.__new__(cls)
        vars(game).update(settings)
        cls.__init__(game)
        vars(game)["_frozen"] = True
        return game

    if not TYPE_CHECKING:  # Hidden, so that a type checker still reports a misspelt attribute.

        def __setattr__(self, name, value):
            if "_frozen" in vars(self):
                raise GameError(
                    f"A hook cannot set self.{name}, because a recording would not hold it. "
                    "Keep it in a field of an entity: one-off state is a kind with one entity."
                )
            object.__setattr__(self, name, value)


def _check_member(game: type[Game], name: str, value: object) -> None:
    """Raise if something that the author put in their game class is likely to be a mistake."""
    label = f"{game.__name__}.{name}"
    if isinstance(value, Field):
        raise GameError(f"{label}: a field belongs on an Entity. For a constant of the game, use tt.Setting.")
    if isinstance(value, Setting):
        if name in _ENGINE_NAMES:
            raise GameError(f"{label} cannot be a Setting: the engine uses that name.")
    elif name in HOOKS + SIGHT_HOOKS:
        _check_hook(game, name, value)
    else:
        check_spelling(game, Game, name, _ENGINE_NAMES)


def _check_hook(game: type[Game], name: str, hook: object) -> None:
    """Raise unless the hook is an ordinary function that takes the arguments that the engine will pass."""
    label = f"{game.__name__}.{name}"
    if inspect.iscoroutinefunction(hook) or inspect.isgeneratorfunction(hook):
        raise GameError(f"{label} must finish within its tick, so it cannot be `async` or use `yield`.")
    parameters = list(inspect.signature(getattr(Game, name)).parameters)
    passed = parameters
    if isinstance(hook, staticmethod):
        passed = parameters[1:]  # A static method is not given `self`.
    try:
        inspect.signature(getattr(game, name)).bind(*passed)
    except TypeError:
        raise GameError(f"{label} must be written `def {name}({', '.join(parameters)})`.") from None
