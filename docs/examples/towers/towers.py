"""Co-op tower defence: build a maze together, and keep the monsters from the crystal.

This file has the hooks, which say what happens in which order. The details are in the folder `rules`.
"""

import truetick as tt

from rules import building, combat, heroes, monsters, rounds
from rules.balance import DIFFICULTIES
from rules.kinds import Defender, Hero, Loot, Monster, Progress, Round, Shot, Tower
from rules.messages import Blasted, Build, Controls, Hit, Leaked, Ready, Said, Say, Sell, Upgrade

CHAT_PAUSE_SECONDS = 0.5


class Towers(tt.Game):
    input = Controls
    entities = (Round, Defender, Progress, Hero, Tower, Monster, Shot, Loot)
    commands = (Ready, Build, Upgrade, Sell, Say)
    events = (Blasted, Hit, Leaked, Said)
    assets = ("map",)  # Pictures and sounds are left out, because the rules do not read them.
    max_players = 4
    waves = tt.Setting(8, min=1, max=20, set_by="player")
    difficulty = tt.Setting("normal", choices=tuple(DIFFICULTIES), set_by="player")

    def start(self, world: tt.World) -> None:
        world.spawn(Round)

    def join(self, world: tt.World, player: int) -> None:
        heroes.arrive(world, player)

    def leave(self, world: tt.World, player: int) -> None:
        # What a player owns leaves with them, and the others still need these towers.
        for tower in world.all(Tower, owner=player):
            tower.owner = 0

    def command(self, world: tt.World, player: int, command: tt.Command) -> None:
        defender = world.one(Defender, owner=player)
        match command:
            case Ready():
                defender.ready = command.ready
            case Build():
                building.build(world, defender, command.design, (command.column, command.row))
            case Upgrade():
                building.upgrade(world, defender, command.tower)
            case Sell():
                building.sell(world, defender, command.tower)
            case Say():
                if defender.chat_pause > 0:
                    raise tt.Refuse("Not so fast")
                defender.chat_pause = CHAT_PAUSE_SECONDS
                world.emit(Said(player=player, text=command.text))

    def control(self, world: tt.World, inputs: tt.Inputs[Controls]) -> None:
        """Each client runs this too, so its own hero answers the keys at once."""
        for player, controls in inputs.items():
            heroes.control(world, world.one(Hero, owner=player), controls)

    def step(self, world: tt.World, inputs: tt.Inputs[Controls]) -> None:
        """Only the server runs this, so it alone says who was hit and who has won."""
        monsters.release(world, DIFFICULTIES[self.difficulty])
        monsters.walk(world)
        combat.land_blasts(world)
        combat.fire_towers(world)
        combat.fly_shots(world)
        heroes.gather_loot(world)
        rounds.advance(world, self.waves)
