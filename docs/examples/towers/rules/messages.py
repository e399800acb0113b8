"""What players tell the rules, and what the rules tell the views."""

import truetick as tt

from rules.balance import Design
from rules.kinds import Tower
from rules.level import COLUMNS, ROWS

CHAT_CHARACTERS_MAX = 60


class Controls(tt.Input):
    dx = tt.Axis()
    dy = tt.Axis()
    blast = tt.Press()


class Ready(tt.Command):
    """Ready for the round, for the next wave or for a rematch."""

    ready = tt.Bool()


class Build(tt.Command):
    design = tt.Choice(Design)
    column = tt.Int(min=0, max=COLUMNS - 1)
    row = tt.Int(min=0, max=ROWS - 1)


class Upgrade(tt.Command):
    tower = tt.Ref(Tower)


class Sell(tt.Command):
    tower = tt.Ref(Tower)


class Say(tt.Command):
    text = tt.Text(CHAT_CHARACTERS_MAX)


class Said(tt.Event):
    player = tt.Int()
    text = tt.Text(CHAT_CHARACTERS_MAX)


class Blasted(tt.Event):
    player = tt.Int()
    x = tt.Float()
    y = tt.Float()


class Hit(tt.Event):
    """A shot has landed."""

    design = tt.Choice(Design)
    x = tt.Float()
    y = tt.Float()


class Leaked(tt.Event):
    """A monster has reached the crystal."""

    lives = tt.Int()
