"""Towers and heroes hurt monsters."""

import truetick as tt

from rules.balance import (
    BLAST_CHILL_SECONDS,
    BLAST_REACH,
    DAMAGE_BY_LEVEL,
    LOOT_CHANCE,
    LOOT_SECONDS,
    MONSTERS,
    SHOT_SPEED,
    TOWERS,
    Design,
    blast_damage,
)
from rules.kinds import Defender, Hero, Loot, Monster, Progress, Round, Shot, Tower
from rules.level import tile_at
from rules.messages import Hit
from rules.paths import paths_in

LOOK_SECONDS = 0.1  # An idle tower need not look for a target on every tick.


def monsters_near(world: tt.World, centre: Hero | Monster | Tower, distance: float) -> list[Monster]:
    monsters = world.all(Monster)
    return [monsters[row] for row in tt.space.within(world[Monster], centre, distance)]


def hurt(world: tt.World, monster: Monster, damage: int, chill_seconds: float, player: int) -> None:
    monster.hp -= damage
    monster.chill = max(monster.chill, chill_seconds)
    if monster.hp <= 0:
        for defender in world.all(Defender, owner=player):  # There is none if the tower's builder has left.
            defender.kills += 1
        if world.random.chance(LOOT_CHANCE):
            item = MONSTERS[monster.breed].loot
            world.spawn(Loot, item=item, x=monster.x, y=monster.y, lasts=LOOT_SECONDS)
        world.despawn(monster)


def land_blasts(world: tt.World) -> None:
    """A blast hits the monsters that were in reach on its player's screen, however slow their network is."""
    for hero in world[Hero]:
        if hero.is_blasting:
            damage = blast_damage(world.one(Progress, owner=hero.owner).rank, world.one(Round).wave)
            for seen in monsters_near(world.seen_by(hero.owner), hero, BLAST_REACH):
                monster = world.get(Monster, seen.id)
                if monster is not None:
                    hurt(world, monster, damage, BLAST_CHILL_SECONDS, hero.owner)


def fire_towers(world: tt.World) -> None:
    """Each tower that has reloaded fires at the monster, of those in reach, that has the least way to go."""
    if not world[Monster]:
        return
    paths = paths_in(world)
    for tower in world[Tower]:
        if tower.design is Design.WALL or tower.reload > 0:
            continue
        stats = TOWERS[tower.design]
        in_reach = monsters_near(world, tower, stats.reach)
        tower.target = min(in_reach, key=lambda it: paths.distance(tile_at(it.x, it.y)), default=None)
        if tower.target is None:
            tower.reload = LOOK_SECONDS
        else:
            tower.reload = stats.reload_seconds
            shot = world.spawn(Shot, owner=tower.owner, design=tower.design, x=tower.x, y=tower.y)
            shot.damage = round(stats.damage * DAMAGE_BY_LEVEL[tower.level])
            shot.target = tower.target


def fly_shots(world: tt.World) -> None:
    stride = SHOT_SPEED * world.dt
    for shot in world[Shot]:
        target = shot.target
        if target is None:
            world.despawn(shot)  # Something else got there first.
        elif tt.math.hypot(target.x - shot.x, target.y - shot.y) <= stride:
            land_shot(world, shot, target)
        else:
            dx, dy = tt.math.normalize(target.x - shot.x, target.y - shot.y)
            shot.x += dx * stride
            shot.y += dy * stride


def land_shot(world: tt.World, shot: Shot, target: Monster) -> None:
    stats = TOWERS[shot.design]
    world.emit(Hit(design=shot.design, x=target.x, y=target.y))
    victims = monsters_near(world, target, stats.splash) if stats.splash else [target]
    for monster in victims:
        hurt(world, monster, shot.damage, stats.chill_seconds, shot.owner)
    world.despawn(shot)
