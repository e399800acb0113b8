"""What all the drawing shares: the layout, colours, pictures, sounds, text and panels."""

from functools import cache, lru_cache
from pathlib import Path

import pygame
from pygame.typing import Point, RectLike

import truetick as tt
from truetick_client import Font

from rules.kinds import Defender
from rules.level import COLUMNS, ROWS, TILE

FOLDER = Path(__file__).parents[1]
FIELD = pygame.Rect(0, 0, COLUMNS * TILE, ROWS * TILE)
BAR = pygame.Rect(0, FIELD.bottom, FIELD.width, 99)

INK = "#241c33"
PANEL = "#352b4d"
RAISED = "#4a3e69"
WHITE = "#fff8ec"
DIM = "#b9aed6"
GOLD = "#ffd43b"
GREEN = "#69db7c"
RED = "#ff7b7b"
ICE = "#8ff5ff"
PLAYER_COLORS = ("#8cc2ff", "#ff9494", "#ffd866", "#d5adff")


def color_of(world: tt.World, player: int) -> str:
    for defender in world.all(Defender, owner=player):
        return PLAYER_COLORS[defender.color]
    return DIM


def name_of(world: tt.World, player: int) -> str:
    if player in world.players and world.players[player].name:
        return world.players[player].name
    return f"Player {player}"


@cache
def picture(name: str) -> pygame.Surface:
    return pygame.image.load(FOLDER / "pictures" / f"{name}.png").convert_alpha()


@cache
def icon(image: pygame.Surface, side: int) -> pygame.Surface:
    """A picture without its margins, scaled to fit a square."""
    cropped = image.subsurface(image.get_bounding_rect())
    return pygame.transform.smoothscale_by(cropped, side / max(cropped.size))


@cache
def sound(name: str) -> pygame.Sound:
    return pygame.Sound(FOLDER / "sounds" / f"{name}.wav")


@cache
def font(size: int) -> Font:
    return Font(None, size)  # Unlike pygame's, it can draw whatever a player writes.


def forget() -> None:
    """Fonts and sounds last only as long as pygame's window, and this may not be the program's first."""
    font.cache_clear()
    sound.cache_clear()


@lru_cache(maxsize=256)
def lettering(words: str, size: int, color: str) -> pygame.Surface:
    """Text with a dark edge, which can be read on any background."""
    words += " "  # It parts this text from any that is drawn after it.
    large = font(3 * size)  # To draw large and then shrink gives evener letters.
    edge = pygame.transform.smoothscale_by(large.render(words, True, INK), 1 / 3)
    face = pygame.transform.smoothscale_by(large.render(words, True, color), 1 / 3)
    reach = 1 + size // 40
    result = pygame.Surface((edge.width + 2 * reach, edge.height + 2 * reach), pygame.SRCALPHA)
    result.blits([(edge, (x, y)) for x in range(2 * reach + 1) for y in range(2 * reach + 1)])
    result.blit(face, (reach, reach))
    return result


def write(screen: pygame.Surface, words: str, size: int, color: str = WHITE, **anchor: Point) -> pygame.Rect:
    """Draw text at an anchor such as `midleft=(10, 20)`, and return where it went."""
    return put(screen, lettering(words, size, color), **anchor)


def put(screen: pygame.Surface, image: pygame.Surface, **anchor: Point) -> pygame.Rect:
    rect = image.get_rect(**anchor)
    screen.blit(image, rect)
    return rect


def panel(screen: pygame.Surface, rect: RectLike, color: str = PANEL, edge: str = INK) -> None:
    pygame.draw.rect(screen, color, rect, border_radius=12)
    pygame.draw.rect(screen, edge, rect, width=3, border_radius=12)


def meter(screen: pygame.Surface, rect: RectLike, share: float, color: str) -> None:
    outside = pygame.Rect(rect)
    filled = outside.inflate(-2, -2)
    filled.width = round(filled.width * share)
    pygame.draw.rect(screen, INK, outside, border_radius=4)
    pygame.draw.rect(screen, color, filled, border_radius=3)


def button(screen: pygame.Surface, rect: pygame.Rect, words: str, mouse: Point, *, is_on: bool) -> None:
    panel(screen, rect, RAISED if is_on else "#2f9e57", WHITE if rect.collidepoint(mouse) else INK)
    write(screen, words, 26, center=rect.center)
