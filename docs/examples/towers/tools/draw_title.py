"""Draws title.png and icon.png, from which `truetick launch` makes the title screen."""

from pathlib import Path

import pygame
import pytmx  # type: ignore[import-untyped]

GAME = Path(__file__).parent.parent
DUSK = "#6a6aa8"  # The map is multiplied by this, so that the title stands out.

pygame.display.set_mode((1, 1), pygame.HIDDEN)
tiled_map = pytmx.load_pygame(str(GAME / "map/meadow.tmx"))
side = tiled_map.tilewidth
title = pygame.Surface((tiled_map.width * side, tiled_map.height * side))
for layer in tiled_map.visible_tile_layers:
    for column, row, image in tiled_map.layers[layer].tiles():
        title.blit(image, (column * side, row * side))
title.fill(DUSK, special_flags=pygame.BLEND_MULT)
pygame.image.save(title, GAME / "title.png")
pygame.image.save(pygame.image.load(GAME / "pictures/crystal.png"), GAME / "icon.png")
