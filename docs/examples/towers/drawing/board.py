"""The map, and all that stands on it."""

import itertools

import pygame
import pytmx  # type: ignore[import-untyped]

from truetick_client import Frame, Sprites

from drawing import paint, sprites
from rules.kinds import Hero, Loot, Monster, Shot, Tower
from rules.level import CRYSTAL, GATES, MAP_FILE, TILE, Tile, centre_of
from rules.paths import paths_in


class Board:
    """Keeps the map's picture, and a group of sprites for each kind of entity."""

    def __init__(self) -> None:
        self.ground = draw_ground()
        self.groups = (
            Sprites(Loot, lambda loot: sprites.LootSprite()),
            Sprites(Tower, lambda tower: sprites.TowerSprite()),
            Sprites(Monster, lambda monster: sprites.MonsterSprite()),
            Sprites(Hero, lambda hero: sprites.HeroSprite()),
            Sprites(Shot, lambda shot: sprites.ShotSprite()),
        )

    def draw(self, screen: pygame.Surface, frame: Frame, planned: list[Tile]) -> None:
        screen.blit(self.ground, (0, 0))
        draw_routes(screen, frame, planned)
        for gate in GATES:
            paint.put(screen, paint.picture("gate"), center=centre_of(gate))
        paint.put(screen, paint.picture("crystal"), center=centre_of(CRYSTAL))

        for group in self.groups:
            group.sync(frame)
            group.update(frame)
        # What is lower on the screen is nearer, so it is drawn later.
        for sprite in sorted(itertools.chain(*self.groups), key=lambda sprite: sprite.entity.y):
            screen.blit(sprite.image, sprite.rect)
        draw_labels(screen, frame)


def draw_ground() -> pygame.Surface:
    tiled_map = pytmx.load_pygame(str(MAP_FILE))
    ground = pygame.Surface(paint.FIELD.size)
    for layer in tiled_map.visible_tile_layers:
        for column, row, image in tiled_map.layers[layer].tiles():
            ground.blit(image, (column * TILE, row * TILE))
    return ground


def draw_routes(screen: pygame.Surface, frame: Frame, planned: list[Tile]) -> None:
    """Dots that march along the monsters' routes, as those would be with the planned tower."""
    paths = paths_in(frame.world, *planned)
    tiles = {tile for gate in GATES for tile in paths.route(gate)}
    for tile in tiles:
        start = pygame.Vector2(centre_of(tile))
        for head_start in (0, 0.5):
            dot = start.lerp(centre_of(paths.after(tile)), (0.8 * frame.time + head_start) % 1)
            pygame.draw.aacircle(screen, "#5f8f45", (dot.x, dot.y + 1), 4)
            pygame.draw.aacircle(screen, "#fff3c4", dot, 3)


def draw_labels(screen: pygame.Surface, frame: Frame) -> None:
    world = frame.world
    for monster in world[Monster]:
        if monster.hp < monster.full_hp:
            paint.meter(
                screen, (monster.x - 15, monster.y - 27, 30, 6), monster.hp / monster.full_hp, paint.RED
            )
    for hero in world[Hero]:
        name = "You" if hero.owner == frame.player else paint.name_of(world, hero.owner)
        paint.write(screen, name, 20, paint.color_of(world, hero.owner), midbottom=(hero.x, hero.y - 33))
