"""The bar under the map, during a round: lives, the wave, the designs, the bag and the blast."""

import math

import pygame

from truetick_client import Frame

from drawing import paint
from drawing.paint import BAR, icon, picture, put, write
from drawing.sprites import tower_picture
from rules import building
from rules.balance import BLAST_SECONDS, TOWERS, Breed, Design, Item
from rules.kinds import Defender, Hero, Monster, Phase, Round

TOP = BAR.top + 11
HEIGHT = 79
CARDS = {design: pygame.Rect(240 + 152 * number, TOP, 146, HEIGHT) for number, design in enumerate(Design)}
BAG = pygame.Rect(854, TOP, 86, HEIGHT)
BLAST = pygame.Rect(946, TOP, 92, HEIGHT)
READY_BUTTON = pygame.Rect(1050, TOP + 31, 138, 48)
PURPOSES = {
    Design.ARCHER: "Quick",
    Design.CANNON: "Splashes",
    Design.FROST: "Slows",
    Design.WALL: "For mazes",
}


def draw(screen: pygame.Surface, frame: Frame, chosen: Design) -> None:
    screen.fill(paint.PANEL, BAR)
    screen.fill(paint.INK, (BAR.topleft, (BAR.width, 4)))
    state = frame.world.one(Round)
    draw_wave(screen, frame, state)
    if frame.player is None:
        write(screen, "You are watching", 30, paint.DIM, center=BAR.center)
        return
    defender = frame.world.one(Defender, owner=frame.player)
    for number, design in enumerate(Design, start=1):
        draw_card(screen, defender, design, number, is_chosen=design is chosen)
    draw_bag(screen, defender)
    draw_blast(screen, frame.world.one(Hero, owner=frame.player))

    x = READY_BUTTON.centerx
    if state.phase is Phase.BREAK:
        write(screen, f"Wave in {math.ceil(state.until_wave)}", 28, paint.GOLD, center=(x, TOP + 14))
        words = "Waiting..." if defender.ready else f"Ready ({frame.key_label('key_r')})"
        paint.button(screen, READY_BUTTON, words, frame.mouse, is_on=defender.ready)
    else:
        write(screen, str(len(state.waiting) + len(frame.world[Monster])), 48, center=(x, TOP + 28))
        write(screen, "monsters left", 22, paint.DIM, center=(x, TOP + 60))


def draw_wave(screen: pygame.Surface, frame: Frame, state: Round) -> None:
    put(screen, icon(picture("heart"), 24), center=(28, TOP + 18))
    write(screen, str(state.lives), 36, midleft=(44, TOP + 20))
    write(screen, f"Wave {state.wave} of {frame.settings.waves}", 27, paint.GOLD, midright=(232, TOP + 20))
    coming = [breed for breed in Breed if breed in state.waiting]
    for number, breed in enumerate(coming):
        x = 30 + 72 * number
        put(screen, icon(picture(breed.value), 32), center=(x, TOP + 58))
        write(screen, str(state.waiting.count(breed)), 26, midleft=(x + 18, TOP + 60))


def draw_card(
    screen: pygame.Surface, defender: Defender, design: Design, key: int, *, is_chosen: bool
) -> None:
    card = CARDS[design]
    paint.panel(screen, card, paint.RAISED, paint.GOLD if is_chosen else paint.INK)
    put(screen, icon(tower_picture(design), 48), center=(card.left + 31, card.centery + 5))
    write(screen, str(key), 20, paint.GOLD, topleft=(card.left + 7, card.top + 6))
    left = card.left + 58
    color = paint.WHITE if building.can_pay(defender, TOWERS[design].cost) else paint.DIM
    write(screen, design.value.title(), 25, color, topleft=(left, card.top + 9))
    write(screen, PURPOSES[design], 18, paint.DIM, topleft=(left, card.top + 30))
    for item, count in TOWERS[design].cost.items():
        put(screen, icon(picture(item.value), 18), midleft=(left, card.top + 59))
        color = paint.WHITE if defender.bag[item] >= count else paint.RED
        left = write(screen, str(count), 23, color, midleft=(left + 20, card.top + 60)).right + 4


def draw_bag(screen: pygame.Surface, defender: Defender) -> None:
    paint.panel(screen, BAG, paint.INK)
    for row, item in enumerate(Item):
        y = BAG.top + 16 + 23 * row
        put(screen, icon(picture(item.value), 20), center=(BAG.left + 23, y))
        write(screen, str(defender.bag[item]), 27, midleft=(BAG.left + 40, y + 1))


def draw_blast(screen: pygame.Surface, hero: Hero) -> None:
    is_charged = hero.blast_cooldown == 0
    paint.panel(screen, BLAST, paint.RAISED, paint.ICE if is_charged else paint.INK)
    write(screen, "Blast", 25, paint.ICE if is_charged else paint.DIM, center=(BLAST.centerx, BLAST.top + 19))
    write(screen, "Space", 18, paint.DIM, center=(BLAST.centerx, BLAST.top + 38))
    meter = (BLAST.left + 12, BLAST.top + 53, BLAST.width - 24, 12)
    paint.meter(screen, meter, 1 - hero.blast_cooldown / BLAST_SECONDS, paint.ICE)
