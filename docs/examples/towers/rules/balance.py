"""The numbers that make the game easy or hard. Distances are in pixels, and times in seconds."""

import enum
from typing import NamedTuple


class Item(enum.Enum):
    WOOD = "wood"
    STONE = "stone"
    GEM = "gem"


class Design(enum.Enum):
    ARCHER = "archer"
    CANNON = "cannon"
    FROST = "frost"
    WALL = "wall"


class Breed(enum.Enum):
    SLIME = "slime"
    IMP = "imp"
    OGRE = "ogre"


class TowerStats(NamedTuple):
    cost: dict[Item, int]
    damage: int = 0
    reach: float = 0
    reload_seconds: float = 0
    splash: float = 0  # Monsters this near to the target are hit too.
    chill_seconds: float = 0


class MonsterStats(NamedTuple):
    hp: int
    speed: float
    bite: int  # The lives that it takes, if it gets to the crystal.
    loot: Item


TOWERS = {
    Design.ARCHER: TowerStats({Item.WOOD: 4}, damage=8, reach=135, reload_seconds=0.6),
    Design.CANNON: TowerStats(
        {Item.WOOD: 2, Item.STONE: 4}, damage=20, reach=115, reload_seconds=1.5, splash=55
    ),
    Design.FROST: TowerStats(
        {Item.STONE: 2, Item.GEM: 1}, 4, reach=115, reload_seconds=1, splash=45, chill_seconds=2
    ),
    Design.WALL: TowerStats({Item.WOOD: 1}),
}
TOWER_LEVEL_MAX = 3
DAMAGE_BY_LEVEL = {1: 1.0, 2: 2.5, 3: 6.0}  # What a tower's damage is multiplied by.
SHOT_SPEED = 420

MONSTERS = {
    Breed.SLIME: MonsterStats(hp=30, speed=62, bite=1, loot=Item.WOOD),
    Breed.IMP: MonsterStats(hp=20, speed=115, bite=1, loot=Item.STONE),
    Breed.OGRE: MonsterStats(hp=220, speed=42, bite=3, loot=Item.GEM),
}
CHILLED_SPEED = 0.5  # As a share of the usual speed.
DIFFICULTIES = {"easy": 0.7, "normal": 1.0, "hard": 1.4}  # What a monster's hp is multiplied by.
WAVE_MONSTERS_MAX = 50
RELEASE_SECONDS = 0.5  # From one monster to the next.

LIVES = 15
BREAK_SECONDS = 20
FIRST_BAG = {Item.WOOD: 10, Item.STONE: 6, Item.GEM: 1}
WAVE_PAY = {Item.WOOD: 3, Item.STONE: 1}
LOOT_CHANCE = 0.5
LOOT_SECONDS = 15

HERO_SPEED = 230
BUILD_REACH = 190
LOOT_REACH = 44
BLAST_REACH = 100
BLAST_SECONDS = 4
BLAST_CHILL_SECONDS = 1

XP_PER_WAVE = 10
XP_FOR_WINNING = 50


def monsters_of(wave: int) -> list[Breed]:
    breeds = [Breed.SLIME] * (7 + wave) + [Breed.IMP] * (3 * wave - 3) + [Breed.OGRE] * (wave // 2)
    return breeds[-WAVE_MONSTERS_MAX:]


def toughness(wave: int, players: int) -> float:
    """What a monster's hp is multiplied by. More players build more towers, so they meet tougher monsters."""
    return (0.8 + 0.16 * wave + 0.04 * wave * wave) * (1.3 * players - 0.3)


def xp_for(rank: int) -> int:
    """The experience with which a player has that rank: 0, 50, 150, 300 and so on."""
    return 25 * rank * (rank - 1)


def blast_damage(rank: int, wave: int) -> int:
    return 12 + 6 * wave + 2 * min(rank, 10)
