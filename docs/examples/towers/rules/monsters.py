"""Monsters come through the gates, and walk to the crystal."""

import truetick as tt

from rules.balance import CHILLED_SPEED, MONSTERS, RELEASE_SECONDS, toughness
from rules.kinds import Monster, Phase, Round
from rules.level import CRYSTAL, GATES, centre_of, tile_at
from rules.messages import Leaked
from rules.paths import paths_in


def release(world: tt.World, difficulty: float) -> None:
    state = world.one(Round)
    if state.phase is not Phase.WAVE or not state.waiting or state.until_monster > 0:
        return
    state.until_monster = RELEASE_SECONDS
    breed = state.waiting.pop()
    hp = round(MONSTERS[breed].hp * toughness(state.wave, len(world.players)) * difficulty)
    x, y = centre_of(world.random.choice(GATES))
    world.spawn(Monster, breed=breed, x=x, y=y, hp=hp, full_hp=hp)


def walk(world: tt.World) -> None:
    """Each heads for the next tile. It remembers no route, so it turns as soon as a tower is built."""
    state = world.one(Round)
    paths = paths_in(world)
    for monster in world[Monster]:
        stats = MONSTERS[monster.breed]
        tile = tile_at(monster.x, monster.y)
        if tile == CRYSTAL:
            state.lives = max(0, state.lives - stats.bite)
            world.emit(Leaked(lives=stats.bite))
            world.despawn(monster)
            continue
        stride = stats.speed * world.dt
        if monster.chill > 0:
            stride *= CHILLED_SPEED
        x, y = centre_of(paths.after(tile))
        dx, dy = tt.math.normalize(x - monster.x, y - monster.y)
        monster.x += dx * stride
        monster.y += dy * stride
