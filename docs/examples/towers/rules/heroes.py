"""The players' heroes, who walk, blast and gather loot."""

import truetick as tt

from rules.balance import BLAST_SECONDS, FIRST_BAG, HERO_SPEED, LOOT_REACH
from rules.kinds import Defender, Hero, Loot
from rules.level import CAMP, SOLID, TILE, centre_of
from rules.messages import Blasted, Controls

HERO_RADIUS = 12


def arrive(world: tt.World, player: int) -> None:
    """Give a newcomer a hero and a full bag, so that they can help even in the middle of a round."""
    taken = [defender.color for defender in world[Defender]]
    color = next(number for number in range(len(taken) + 1) if number not in taken)
    world.spawn(Defender, owner=player, color=color, bag=FIRST_BAG)
    x, y = centre_of(CAMP)
    world.spawn(Hero, owner=player, x=x + TILE * color, y=y)


def control(world: tt.World, hero: Hero, controls: Controls) -> None:
    walk(hero, controls, world.dt)
    hero.is_blasting = controls.blast and hero.blast_cooldown == 0
    if hero.is_blasting:
        hero.blast_cooldown = BLAST_SECONDS
        world.emit(Blasted(player=hero.owner, x=hero.x, y=hero.y))


def walk(hero: Hero, controls: Controls, dt: float) -> None:
    """Only the map stops a hero. A client hears late of a new tower, and would mispredict a bump."""
    tilt = tt.math.hypot(controls.dx, controls.dy)
    stride = HERO_SPEED * dt / max(1, tilt)  # Two keys at once are no faster than one.
    corner = (hero.x - HERO_RADIUS, hero.y - HERO_RADIUS)
    size = (2 * HERO_RADIUS, 2 * HERO_RADIUS)
    moved = tt.space.move_box(SOLID, TILE, corner, size, (controls.dx * stride, controls.dy * stride))
    hero.x = moved.x + HERO_RADIUS
    hero.y = moved.y + HERO_RADIUS
    hero.is_walking = tilt > 0
    if controls.dx:
        hero.faces_left = controls.dx < 0


def gather_loot(world: tt.World) -> None:
    """Whoever picks something up, everybody gets one, so friends need not race each other."""
    for loot in world[Loot]:
        nearest = tt.space.nearest(world[Hero], loot)
        if nearest.distance <= LOOT_REACH:
            finder = world.all(Hero)[nearest.row].owner
            world.one(Defender, owner=finder).gathered += 1
            for defender in world[Defender]:
                defender.bag[loot.item] += 1
            world.despawn(loot)
        elif loot.lasts == 0:
            world.despawn(loot)
