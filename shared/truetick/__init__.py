"""The game API: what a rules file uses, as `import truetick as tt`.

A game is a subclass of `tt.Game`. Its hooks change a `tt.World`, which holds your subclasses of `tt.Entity`,
in answer to each player's `tt.Input`.
"""

from typing import TYPE_CHECKING

from truetick.lazy import lazy_exports

# Names load on first use, so that the command line starts without importing numpy. Editors and type checkers
# cannot follow that, so they get plain imports. A new export goes in both branches, and in `__all__`.
if TYPE_CHECKING:
    from truetick.errors import GameCrash, GameError, Refuse, TruetickError
    from truetick.recording.run import Run
    from truetick.rules.game import Game
    from truetick.rules.inputs import Axis, Button, Input, Inputs, Press
    from truetick.world import math, space
    from truetick.world.array_field import Array
    from truetick.world.arrow import event_table
    from truetick.world.containers.dict_field import Dict
    from truetick.world.containers.list_field import List
    from truetick.world.entity import Entity
    from truetick.world.fields import Angle, Bool, Choice, Float, Int, Text, Value
    from truetick.world.message import Command, Event
    from truetick.world.ref_field import Ref
    from truetick.world.setting import Setting
    from truetick.world.table import Table
    from truetick.world.timer_field import Timer
    from truetick.world.world import World
else:
    __getattr__, __dir__ = lazy_exports(
        globals(),
        {
            "errors": "GameCrash GameError Refuse TruetickError",
            "recording.run": "Run",
            "world.arrow": "event_table",
            "rules.game": "Game",
            "rules.inputs": "Axis Button Input Inputs Press",
            "world": "math space",
            "world.array_field": "Array",
            "world.containers.dict_field": "Dict",
            "world.containers.list_field": "List",
            "world.entity": "Entity",
            "world.fields": "Angle Bool Choice Float Int Text Value",
            "world.message": "Command Event",
            "world.ref_field": "Ref",
            "world.setting": "Setting",
            "world.table": "Table",
            "world.timer_field": "Timer",
            "world.world": "World",
        },
    )

__version__ = "0.1.0"
__all__ = [
    "Angle",
    "Array",
    "Axis",
    "Bool",
    "Button",
    "Choice",
    "Command",
    "Dict",
    "Entity",
    "Event",
    "Float",
    "Game",
    "GameCrash",
    "GameError",
    "Input",
    "Inputs",
    "Int",
    "List",
    "Press",
    "Ref",
    "Refuse",
    "Run",
    "Setting",
    "Table",
    "Text",
    "Timer",
    "TruetickError",
    "Value",
    "World",
    "event_table",
    "math",
    "space",
]
