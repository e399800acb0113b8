"""A pygame sprite for each kind of entity. `Sprites` makes, places and kills them, and sets `entity`."""

import math
from functools import lru_cache

import pygame

from truetick_client import Frame

from drawing.paint import picture, put
from rules.balance import Design
from rules.kinds import Defender, Hero, Loot, Monster, Shot, Tower

TURRET_HEIGHT = 17  # How far above the ground a tower's weapon is drawn.
FLASH_SECONDS = 0.08


class Figure(pygame.sprite.Sprite):
    """A sprite whose `update` chooses its picture for each frame."""

    image: pygame.Surface
    rect: pygame.FRect

    def __init__(self) -> None:
        super().__init__()
        self.rect = pygame.FRect()

    def show(self, image: pygame.Surface, lift: float = 0) -> None:
        self.image = image
        self.rect = image.get_frect(center=self.rect.center).move(0, -lift)


def bearing(start: Tower | Shot, end: Monster) -> float:
    """In degrees, as `pygame.transform` takes them."""
    return math.degrees(math.atan2(start.y - end.y, end.x - start.x))


class HeroSprite(Figure):
    entity: Hero

    def update(self, frame: Frame) -> None:
        color = frame.world.one(Defender, owner=self.entity.owner).color
        image = pygame.transform.flip(picture(f"hero_{color}"), self.entity.faces_left, False)
        swing = math.sin(frame.time * 14) * self.entity.is_walking
        self.show(pygame.transform.rotozoom(image, 6 * swing, 1), lift=4 * abs(swing))


class MonsterSprite(Figure):
    entity: Monster
    faces_left = False
    flash_seconds = 0.0

    def update(self, frame: Frame) -> None:
        monster = self.entity
        before = frame.previous(monster) or monster
        if abs(monster.x - before.x) > abs(monster.y - before.y) / 2:
            self.faces_left = monster.x < before.x
        self.flash_seconds -= frame.dt
        if monster.hp < before.hp:
            self.flash_seconds = FLASH_SECONDS

        image = pygame.transform.flip(picture(monster.breed.value), self.faces_left, False)
        if monster.chill > 0:
            image.fill((150, 190, 220), special_flags=pygame.BLEND_RGB_MULT)
            image.fill((20, 80, 130), special_flags=pygame.BLEND_RGB_ADD)
        if self.flash_seconds > 0:
            image.fill((110, 110, 110), special_flags=pygame.BLEND_RGB_ADD)
        bounce = math.sin(frame.time * 9 + monster.id)
        self.show(pygame.transform.smoothscale_by(image, (1 - 0.07 * bounce, 1 + 0.07 * bounce)), lift=bounce)


class TowerSprite(Figure):
    entity: Tower
    degrees = 180.0

    def update(self, frame: Frame) -> None:
        tower = self.entity
        if tower.target is not None and tower.design is not Design.FROST:
            turn = (bearing(tower, tower.target) - self.degrees + 180) % 360 - 180
            self.degrees += turn * min(1, 20 * frame.dt)
        self.show(tower_picture(tower.design, tower.level, round(self.degrees / 5) * 5 % 360))


@lru_cache(maxsize=512)
def tower_picture(design: Design, level: int = 1, degrees: int = 180) -> pygame.Surface:
    if design is Design.WALL:
        return picture("wall")
    image = picture(f"{design.value}_{level}").copy()
    top = picture(f"{design.value}_top")
    if design is not Design.FROST:
        top = pygame.transform.rotozoom(top, degrees, 1)
    put(image, top, center=image.get_rect().move(0, -TURRET_HEIGHT).center)
    return image


class ShotSprite(Figure):
    entity: Shot
    degrees = 0.0

    def update(self, frame: Frame) -> None:
        shot = self.entity
        if shot.target is not None:
            self.degrees = bearing(shot, shot.target)
        image = pygame.transform.rotozoom(picture(f"{shot.design.value}_shot"), self.degrees, 1)
        self.show(image, lift=TURRET_HEIGHT / 2)


class LootSprite(Figure):
    entity: Loot

    def update(self, frame: Frame) -> None:
        loot = self.entity
        image = picture(loot.item.value)
        if loot.lasts < 3 and loot.lasts % 0.3 < 0.15:  # It blinks before it goes.
            image = image.copy()
            image.set_alpha(70)
        self.show(image, lift=3 + 3 * math.sin(frame.time * 5 + loot.id))
