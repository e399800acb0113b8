"""A teammate that builds beside the monsters' path, gathers loot, and blasts what comes near."""

import truetick as tt
from truetick_client import Bot, Frame

from rules import building
from rules.balance import BLAST_REACH, BUILD_REACH, TOWER_LEVEL_MAX, TOWERS, Design
from rules.combat import monsters_near
from rules.kinds import Defender, Hero, Loot, Monster, Phase, Round, Tower
from rules.level import COLUMNS, GATES, ROWS, SOLID, Tile, centre_of, tile_at
from rules.messages import Build, Controls, Ready, Upgrade
from rules.paths import paths_in

THINK_SECONDS = (
    0.8  # Longer than a round trip, so that it sees what one command did before it sends the next.
)
LINGER_SECONDS = 4  # In the lobby and at the results, so that people have time to join.
SITES_TRIED = 12
UPGRADE_CHANCE = 0.3

Plan = tuple[Tile, Build | Upgrade]


class TowersBot(Bot):
    def __init__(self, seed: int = 0) -> None:
        super().__init__(seed)
        self.plan: Plan | None = None
        self.until_thought = 0.0
        self.lingered = 0.0

    def controls(self, frame: Frame) -> Controls:
        world = frame.world
        hero = world.one(Hero, owner=frame.player)
        defender = world.one(Defender, owner=frame.player)
        if not world.one(Round).is_running:
            self.plan = None
            self.lingered += frame.dt
            if self.lingered > LINGER_SECONDS:
                self.lingered = 0
                frame.send(Ready(ready=True))
            return Controls()

        self.until_thought -= frame.dt
        if self.until_thought <= 0:
            self.until_thought = THINK_SECONDS
            self.think(frame, hero, defender)
        dx, dy = heading(hero, self.destination(world, hero))
        return Controls(dx=dx, dy=dy, blast=bool(monsters_near(world, hero, 0.7 * BLAST_REACH)))

    def think(self, frame: Frame, hero: Hero, defender: Defender) -> None:
        if self.plan is None:
            self.plan = self.make_plan(frame.world, defender)
        if self.plan is not None:
            tile, command = self.plan
            x, y = centre_of(tile)
            if tt.math.hypot(x - hero.x, y - hero.y) < 0.7 * BUILD_REACH:
                frame.send(command)
                self.plan = None
        elif frame.world.one(Round).phase is Phase.BREAK and not defender.ready:
            frame.send(Ready(ready=True))

    def make_plan(self, world: tt.World, defender: Defender) -> Plan | None:
        """Choose something that it can pay for: now and then an upgrade, and otherwise a new tower."""
        for tower in world.all(Tower, owner=defender.owner):
            cost = building.price(tower.design, tower.level + 1)
            if (
                tower.level < TOWER_LEVEL_MAX
                and building.can_pay(defender, cost)
                and self.random.random() < UPGRADE_CHANCE
            ):
                return tower.tile, Upgrade(tower=tower)
        for design in (Design.FROST, Design.CANNON, Design.ARCHER):
            if building.can_pay(defender, TOWERS[design].cost):
                tiles = [
                    (self.random.randrange(COLUMNS), self.random.randrange(ROWS)) for _ in range(SITES_TRIED)
                ]
                column, row = max(tiles, key=lambda tile: worth(world, tile))
                return (column, row), Build(design=design, column=column, row=row)
        return None

    def destination(self, world: tt.World, hero: Hero) -> Tile:
        if self.plan is not None:
            return self.plan[0]
        places = [(loot.x, loot.y) for loot in world[Loot]] or [(it.x, it.y) for it in world[Monster]]
        if not places:
            return tile_at(hero.x, hero.y)
        return tile_at(*places[hero.owner % len(places)])  # So that bots do not all chase the same one.


def worth(world: tt.World, tile: Tile) -> int:
    """How many tiles of the monsters' routes a tower there would have close by."""
    try:
        building.check_site(world, tile)
    except tt.Refuse:
        return -1
    paths = paths_in(world, tile)
    walked = [step for gate in GATES for step in paths.route(gate)]
    return sum(abs(column - tile[0]) + abs(row - tile[1]) <= 2 for column, row in walked)


def heading(hero: Hero, goal: Tile) -> tuple[float, float]:
    """Which way to walk to a tile, round the scenery."""
    column, row = tile_at(hero.x, hero.y)
    if (column, row) == goal:
        return 0, 0
    flow = tt.space.flow_field(SOLID, goal, diagonal=True)
    x, y = centre_of((column + flow.dx[row, column], row + flow.dy[row, column]))
    return tt.math.normalize(x - hero.x, y - hero.y)
