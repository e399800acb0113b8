"""Building, upgrading and selling towers.

A refusal undoes nothing, so each action makes all its checks first. The checks only read the world, so the
view and the bot use them too, to know beforehand what the server is likely to say.
"""

import math

import truetick as tt

from rules.balance import BUILD_REACH, TOWER_LEVEL_MAX, TOWERS, Design, Item
from rules.kinds import Defender, Hero, Monster, Round, Tower
from rules.level import CRYSTAL, GATES, SOLID, Tile, centre_of, tile_at
from rules.paths import paths_in


def tower_on(world: tt.World, tile: Tile) -> Tower | None:
    return next((tower for tower in world[Tower] if tower.tile == tile), None)


def price(design: Design, level: int = 1) -> dict[Item, int]:
    """What it costs to build a tower, or to raise it to that level."""
    return {item: count * max(1, level - 1) for item, count in TOWERS[design].cost.items()}


def can_pay(defender: Defender, cost: dict[Item, int]) -> bool:
    return all(defender.bag[item] >= count for item, count in cost.items())


def check_work(world: tt.World, defender: Defender, tile: Tile, cost: dict[Item, int]) -> None:
    if not world.one(Round).is_running:
        raise tt.Refuse("Wait for the round to begin")
    hero = world.one(Hero, owner=defender.owner)
    x, y = centre_of(tile)
    if tt.math.hypot(x - hero.x, y - hero.y) > BUILD_REACH:
        raise tt.Refuse("Walk closer")
    for item, count in cost.items():
        if defender.bag[item] < count:
            raise tt.Refuse(f"Needs {count} {item.value}")


def check_site(world: tt.World, tile: Tile) -> None:
    column, row = tile
    if SOLID[row, column] or tile in (CRYSTAL, *GATES) or tower_on(world, tile):
        raise tt.Refuse("There is no room")
    monster_tiles = [tile_at(monster.x, monster.y) for monster in world[Monster]]
    if tile in monster_tiles:
        raise tt.Refuse("A monster is in the way")
    paths = paths_in(world, tile)
    if any(paths.distance(start) == math.inf for start in GATES + monster_tiles):
        raise tt.Refuse("That would close the last path")


def check_build(world: tt.World, defender: Defender, design: Design, tile: Tile) -> None:
    check_site(world, tile)
    check_work(world, defender, tile, price(design))


def check_upgrade(world: tt.World, defender: Defender, tower: Tower) -> None:
    if tower.design is Design.WALL or tower.level == TOWER_LEVEL_MAX:
        raise tt.Refuse("It cannot be upgraded")
    check_work(world, defender, tower.tile, price(tower.design, tower.level + 1))


def pay(defender: Defender, cost: dict[Item, int]) -> None:
    for item, count in cost.items():
        defender.bag[item] -= count
    defender.built += 1


def build(world: tt.World, defender: Defender, design: Design, tile: Tile) -> None:
    check_build(world, defender, design, tile)
    pay(defender, price(design))
    x, y = centre_of(tile)
    world.spawn(Tower, owner=defender.owner, design=design, x=x, y=y)


def upgrade(world: tt.World, defender: Defender, tower: Tower | None) -> None:
    if tower is None:
        raise tt.Refuse("That tower is gone")  # It was sold while the command was on its way.
    check_upgrade(world, defender, tower)
    tower.level += 1
    pay(defender, price(tower.design, tower.level))


def sell(world: tt.World, defender: Defender, tower: Tower | None) -> None:
    """Take a tower down, for half of what it cost to build."""
    if tower is None:
        raise tt.Refuse("That tower is gone")
    if tower.owner not in (defender.owner, 0):
        raise tt.Refuse("That is not your tower")
    check_work(world, defender, tower.tile, cost={})
    for item, count in price(tower.design).items():
        defender.bag[item] += count // 2
    world.despawn(tower)
