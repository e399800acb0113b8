"""A tile-map platformer: jump for coins and keep off the spikes."""

from pathlib import Path

import numpy as np

import truetick as tt

TILE = 32
WIDTH, HEIGHT = 20, 26  # Of a hero, whose x and y are its top left corner.
RUN, GRIP = 240, 2400
JUMP, GRAVITY, FALL = 680, 1900, 900
GRACE = 6  # Ticks by which a jump may be early or late.
COIN_TICKS = 600  # Until a taken coin is back.


def read_level(path: Path) -> np.ndarray:
    """A grid of symbols: # is ground, ^ is spikes, o is a coin, S is the start and . is air."""
    try:
        # "utf-8-sig" drops the byte order mark that some Windows editors put at the start of a file.
        rows = path.read_text(encoding="utf-8-sig").split()
    except UnicodeDecodeError:
        raise ValueError(f"{path.name} must be saved as UTF-8") from None
    if not rows:
        raise ValueError(f"{path.name} is empty")
    for number, row in enumerate(rows, start=1):
        if len(row) != len(rows[0]):
            raise ValueError(
                f"row {number} of {path.name} has {len(row)} tiles, but row 1 has {len(rows[0])}"
            )
    if "S" not in "".join(rows):
        raise ValueError(f"{path.name} has no S, for where the heroes start")
    return np.array([list(row) for row in rows])


LEVEL = read_level(Path(__file__).with_name("level.txt"))
SOLID = LEVEL == "#"


def tiles(symbol: str) -> list[tuple[int, int]]:
    """The top left corner of each tile of one sort."""
    return [(column * TILE, row * TILE) for row, column in np.argwhere(symbol == LEVEL).tolist()]


START_X, START_Y = tiles("S")[0]


class Controls(tt.Input):
    move = tt.Axis()
    jump = tt.Press()
    higher = tt.Button()


class Hero(tt.Entity, predicted="owner"):
    """All that `control` remembers is a field, so that a client can run it again from any snapshot."""

    x = tt.Float(START_X)
    y = tt.Float(START_Y)
    vx = tt.Float()
    vy = tt.Float()
    footing = tt.Int()  # Ticks left in which to jump, after leaving the ground.
    urge = tt.Int()  # Ticks left in which to land, after pressing jump.
    coins = tt.Int()


class Coin(tt.Entity):
    x = tt.Float()
    y = tt.Float()
    away = tt.Int()  # Ticks until it is back.


class Taken(tt.Event):
    x = tt.Float()
    y = tt.Float()


class Died(tt.Event):
    x = tt.Float()
    y = tt.Float()


def move(hero: Hero, controls: Controls, dt: float) -> None:
    hero.vx += tt.math.clamp(controls.move * RUN - hero.vx, -GRIP * dt, GRIP * dt)
    hero.urge = GRACE if controls.jump else max(0, hero.urge - 1)
    if hero.urge and hero.footing:
        hero.vy, hero.urge, hero.footing = -JUMP, 0, 0
    gravity = 2 * GRAVITY if hero.vy < 0 and not controls.higher else GRAVITY
    hero.vy = min(hero.vy + gravity * dt, FALL)

    moved = tt.space.move_box(SOLID, TILE, hero, (WIDTH, HEIGHT), (hero.vx * dt, hero.vy * dt))
    hero.x, hero.y = moved.x, moved.y
    hero.footing = GRACE if moved.hit_y and hero.vy > 0 else max(0, hero.footing - 1)
    if moved.hit_x:
        hero.vx = 0
    if moved.hit_y:
        hero.vy = 0


class Platformer(tt.Game):
    input = Controls
    entities = (Hero, Coin)
    events = (Taken, Died)
    assets = ("level.txt",)

    def start(self, world: tt.World) -> None:
        for x, y in tiles("o"):
            world.spawn(Coin, x=x + TILE / 2, y=y + TILE / 2)

    def join(self, world: tt.World, player: int) -> None:
        world.spawn(Hero, owner=player)

    def control(self, world: tt.World, inputs: tt.Inputs[Controls]) -> None:
        """Clients run this too, so a jump starts at once."""
        for player, controls in inputs.items():
            move(world.one(Hero, owner=player), controls, world.dt)

    def step(self, world: tt.World, inputs: tt.Inputs[Controls]) -> None:
        """Only the server says who got a coin, and who died."""
        coins = world[Coin]
        coins.away = np.maximum(coins.away - 1, 0)
        for hero in world[Hero]:
            x, y = hero.x + WIDTH / 2, hero.y + HEIGHT / 2
            for row in tt.space.within(coins, (x, y), 22):
                if not coins.away[row]:
                    coins.away[row] = COIN_TICKS
                    hero.coins += 1
                    world.emit(Taken(x=coins.x[row], y=coins.y[row]))
            if LEVEL[int(y // TILE), int(x // TILE)] == "^":
                world.emit(Died(x=x, y=y))
                world.teleport(hero, x=START_X, y=START_Y, vx=0, vy=0)
