"""All the state of a game."""

import enum

import truetick as tt

from rules import balance
from rules.balance import Breed, Design, Item
from rules.level import Tile, tile_at


class Phase(enum.Enum):
    LOBBY = 0
    BREAK = 1  # The time to build, before each wave.
    WAVE = 2
    WON = 3
    LOST = 4


class Round(tt.Entity):
    """There is just one. A rematch uses it again."""

    phase = tt.Choice(Phase)
    wave = tt.Int()
    lives = tt.Int(balance.LIVES)
    waiting = tt.List(tt.Choice(Breed), balance.WAVE_MONSTERS_MAX)  # Those yet to come through a gate.
    until_wave = tt.Timer()
    until_monster = tt.Timer(visible="server")

    @property
    def is_running(self) -> bool:
        return self.phase in (Phase.BREAK, Phase.WAVE)


class Defender(tt.Entity):
    """What one player has, and has done, in this round."""

    color = tt.Int()
    ready = tt.Bool()
    bag = tt.Dict(tt.Choice(Item), tt.Int(min=0), len(Item), visible="owner")
    kills = tt.Int()
    built = tt.Int()
    gathered = tt.Int()
    xp_earned = tt.Int()
    chat_pause = tt.Timer(visible="server")


class Progress(tt.Entity, saved=True):
    """What a player still has tomorrow. The engine spawns, loads and saves one for each."""

    xp = tt.Int()
    wins = tt.Int()

    @property
    def rank(self) -> int:
        rank = 1
        while self.xp >= balance.xp_for(rank + 1):
            rank += 1
        return rank


class Hero(tt.Entity, predicted="owner"):
    """A player's body on the map."""

    x = tt.Float()
    y = tt.Float()
    faces_left = tt.Bool(True)
    is_walking = tt.Bool()
    is_blasting = tt.Bool()  # True for one tick, to tell `step` what `control` has allowed.
    blast_cooldown = tt.Timer()


class Monster(tt.Entity, rewind=True):
    x = tt.Float()
    y = tt.Float()
    breed = tt.Choice(Breed)
    hp = tt.Int()
    full_hp = tt.Int()
    chill = tt.Timer()


class Tower(tt.Entity):
    x = tt.Float()
    y = tt.Float()
    design = tt.Choice(Design)
    level = tt.Int(1)
    target = tt.Ref(Monster)  # It becomes None by itself when the monster is gone.
    reload = tt.Timer()

    @property
    def tile(self) -> Tile:
        return tile_at(self.x, self.y)


class Shot(tt.Entity):
    x = tt.Float()
    y = tt.Float()
    design = tt.Choice(Design)
    damage = tt.Int(visible="server")
    target = tt.Ref(Monster)


class Loot(tt.Entity):
    x = tt.Float()
    y = tt.Float()
    item = tt.Choice(Item)
    lasts = tt.Timer()
