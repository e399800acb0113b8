"""Sparks, rings, floating words and sounds. They live only in the view, so they cost no bandwidth."""

import random

import pygame
from pygame.typing import Point

from truetick_client import Frame

from drawing import paint
from rules.balance import BLAST_REACH, TOWERS, Breed, Design
from rules.kinds import Loot, Monster, Phase, Round, Shot, Tower
from rules.level import CRYSTAL, centre_of
from rules.messages import Blasted, Hit, Leaked

BREED_COLORS = {Breed.SLIME: "#f272c8", Breed.IMP: "#ff7043", Breed.OGRE: "#9486e8"}
HIT_COLORS = {Design.ARCHER: "#fff3c4", Design.CANNON: "#ffb347", Design.FROST: paint.ICE}
PHASE_SOUNDS = {Phase.WAVE: "wave", Phase.WON: "won", Phase.LOST: "lost"}


class Particle(pygame.sprite.Sprite):
    """A picture that drifts, and fades away."""

    image: pygame.Surface
    rect: pygame.FRect

    def __init__(self, image: pygame.Surface, place: Point, velocity: Point, seconds: float) -> None:
        super().__init__()
        self.image = image.copy()
        self.rect = image.get_frect(center=place)
        self.velocity = pygame.Vector2(velocity)
        self.seconds = seconds
        self.age = 0.0

    def update(self, dt: float) -> None:
        self.age += dt
        self.rect.move_ip(self.velocity * dt)
        self.image.set_alpha(int(255 * min(1, 2 - 2 * self.age / self.seconds)))
        if self.age >= self.seconds:
            self.kill()


class Ring(Particle):
    """A circle that spreads to its full size as it fades."""

    def __init__(self, place: Point, radius: float, color: str) -> None:
        self.full = pygame.Surface((2 * radius, 2 * radius), pygame.SRCALPHA)
        pygame.draw.circle(self.full, (*pygame.Color(color)[:3], 70), (radius, radius), radius)
        pygame.draw.circle(self.full, color, (radius, radius), radius, width=4)
        super().__init__(self.full, place, (0, 0), seconds=0.3)

    def update(self, dt: float) -> None:
        self.image = pygame.transform.smoothscale_by(self.full, min(1, 0.3 + 1.4 * self.age / self.seconds))
        self.rect = self.image.get_frect(center=self.rect.center)
        super().update(dt)


class Effects:
    """Looks at what has happened since the last frame, and makes a show of it."""

    def __init__(self) -> None:
        self.particles: pygame.sprite.Group[Particle] = pygame.sprite.Group()

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        self.show_events(frame)
        self.show_changes(frame)
        self.show_phase(frame)
        self.particles.update(frame.dt)
        self.particles.draw(screen)

    def show_events(self, frame: Frame) -> None:
        for event in frame.events:
            match event:
                case Blasted():
                    self.particles.add(Ring((event.x, event.y), BLAST_REACH, paint.ICE))
                    paint.sound("blast").play()
                case Hit():
                    self.sparks((event.x, event.y), HIT_COLORS[event.design], 3)
                    if splash := TOWERS[event.design].splash:
                        self.particles.add(Ring((event.x, event.y), splash, HIT_COLORS[event.design]))
                case Leaked():
                    self.particles.add(Ring(centre_of(CRYSTAL), 80, paint.RED))
                    self.words(f"-{event.lives}", 44, paint.RED, centre_of(CRYSTAL))
                    paint.sound("leak").play()
        for refusal in frame.refusals:
            self.words(refusal.reason, 26, paint.RED, frame.mouse)
            paint.sound("refused").play()

    def show_changes(self, frame: Frame) -> None:
        """Most things need no event, because the frame knows what came, went and changed."""
        for shot in frame.spawned(Shot):
            paint.sound(shot.design.value).play()
        for monster in frame.despawned(Monster):
            self.sparks((monster.x, monster.y), BREED_COLORS[monster.breed], 12)
            paint.sound("pop").play()
        for loot in frame.despawned(Loot):
            if loot.lasts > 0.2:  # Otherwise nobody picked it up: its time ran out.
                self.particles.add(Particle(paint.picture(loot.item.value), (loot.x, loot.y), (0, -90), 0.5))
                self.words("+1", 24, paint.GOLD, (loot.x + 20, loot.y))
                paint.sound("loot").play()
        upgraded = [tower for tower in frame.world[Tower] if frame.changed(tower, "level")]
        for tower in frame.spawned(Tower) + frame.despawned(Tower) + upgraded:
            self.sparks((tower.x, tower.y), "#f4ead0", 14)
            paint.sound("build").play()

    def show_phase(self, frame: Frame) -> None:
        state = frame.world.one(Round)
        if not frame.changed(state, "phase"):
            return
        if state.phase in PHASE_SOUNDS:
            paint.sound(PHASE_SOUNDS[state.phase]).play()
        if state.is_running:
            words = f"Wave {state.wave}" if state.phase is Phase.WAVE else "Time to build"
            banner = paint.lettering(words, 84, paint.GOLD)
            self.particles.add(Particle(banner, (paint.FIELD.centerx, 200), (0, -15), 2))

    def sparks(self, place: Point, color: str, count: int) -> None:
        spark = pygame.Surface((8, 8), pygame.SRCALPHA)
        pygame.draw.aacircle(spark, color, (4, 4), 3)
        for _ in range(count):
            velocity = pygame.Vector2(random.uniform(40, 130), 0).rotate(random.uniform(0, 360))
            self.particles.add(Particle(spark, place, velocity, random.uniform(0.2, 0.45)))

    def words(self, text: str, size: int, color: str, place: Point) -> None:
        self.particles.add(Particle(paint.lettering(text, size, color), place, (0, -45), 1))
