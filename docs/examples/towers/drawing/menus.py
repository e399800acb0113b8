"""The lobby and the results, which are one table of players with different columns."""

import pygame

from truetick_client import Frame

from drawing import paint
from drawing.paint import BAR, icon, picture, put, write
from rules.balance import LIVES, xp_for
from rules.kinds import Defender, Phase, Progress, Round

SHEET = pygame.Rect(250, 36, 700, 470)
READY_BUTTON = pygame.Rect(SHEET.centerx - 110, SHEET.bottom - 74, 220, 54)
ROWS = [pygame.Rect(SHEET.left + 24, SHEET.top + 132 + 62 * row, SHEET.width - 48, 57) for row in range(4)]
WALK_KEYS = ("key_w", "key_a", "key_s", "key_d")
HELP = (
    ("1 to 4", "Choose a tower"),
    ("Click", "Build or upgrade"),
    ("Right click", "Sell"),
    ("Space", "Blast"),
    ("Enter", "Chat"),
)


def draw(screen: pygame.Surface, frame: Frame) -> None:
    state = frame.world.one(Round)
    screen.fill((150, 145, 185), paint.FIELD, pygame.BLEND_RGB_MULT)
    paint.panel(screen, SHEET)
    draw_heading(screen, frame, state)
    defenders = frame.world.all(Defender)
    for row, defender in zip(ROWS, defenders, strict=False):
        draw_player(screen, frame, row, defender)
        if state.phase is not Phase.LOBBY:
            draw_scores(screen, row, defender)
        else:
            progress = frame.world.one(Progress, owner=defender.owner)
            write(screen, f"{progress.xp} XP", 24, paint.GOLD, center=(row.left + 330, row.centery))
            write(screen, f"Wins: {progress.wins}", 24, center=(row.left + 450, row.centery))
    for row in ROWS[len(defenders) :]:
        paint.panel(screen, row, paint.PANEL, paint.RAISED)
        words = f"Friends can join with the code {frame.code}" if frame.code else "Room for a friend"
        write(screen, words, 22, paint.DIM, center=row.center)

    for defender in frame.world.all(Defender, owner=frame.player):
        action = "Ready" if state.phase is Phase.LOBBY else "Rematch"
        words = f"{action} ({frame.key_label('key_r')})"
        if defender.ready:
            words = "Waiting for others..."
        paint.button(screen, READY_BUTTON, words, frame.mouse, is_on=defender.ready)
    draw_help(screen, frame)


def draw_heading(screen: pygame.Surface, frame: Frame, state: Round) -> None:
    settings = frame.settings
    if state.phase is Phase.LOBBY:
        title, color, mascot = "Towers", paint.GOLD, "crystal"
        line = f"Keep the monsters from the crystal.   Waves: {settings.waves}, {settings.difficulty}"
    elif state.phase is Phase.WON:
        title, color, mascot = "Victory!", paint.GREEN, "crystal"
        line = f"The crystal stands. Lives left: {state.lives} of {LIVES}."
    else:
        title, color, mascot = "Defeat", paint.RED, "ogre"
        line = f"The crystal fell in wave {state.wave} of {settings.waves}."
    rect = write(screen, title, 84, color, center=(SHEET.centerx + 8, SHEET.top + 54))
    for x in (rect.left - 50, rect.right + 34):
        put(screen, icon(picture(mascot), 62), center=(x, SHEET.top + 50))
    write(screen, line, 25, paint.DIM, center=(SHEET.centerx, SHEET.top + 106))


def draw_player(screen: pygame.Surface, frame: Frame, row: pygame.Rect, defender: Defender) -> None:
    world = frame.world
    color = paint.color_of(world, defender.owner)
    paint.panel(screen, row, paint.RAISED, color if defender.owner == frame.player else paint.INK)
    put(screen, icon(picture(f"hero_{defender.color}"), 46), center=(row.left + 34, row.centery))
    name = paint.lettering(paint.name_of(world, defender.owner), 27, color)
    screen.blit(name, (row.left + 66, row.top + 8), (0, 0, 190, name.height))  # A long name is cut off.

    progress = world.one(Progress, owner=defender.owner)
    rank = progress.rank
    share = (progress.xp - xp_for(rank)) / (xp_for(rank + 1) - xp_for(rank))
    write(screen, f"Rank {rank}", 19, paint.DIM, midleft=(row.left + 66, row.top + 41))
    paint.meter(screen, (row.left + 124, row.top + 36, 110, 9), share, paint.GOLD)

    if not world.players[defender.owner].connected:
        write(screen, "Away", 24, paint.RED, midright=(row.right - 12, row.centery))
    elif defender.ready:
        write(screen, "Ready", 24, paint.GREEN, midright=(row.right - 12, row.centery))
    else:
        write(screen, "Not ready", 22, paint.DIM, midright=(row.right - 12, row.centery))


def draw_scores(screen: pygame.Surface, row: pygame.Rect, defender: Defender) -> None:
    scores = {
        "kills": defender.kills,
        "built": defender.built,
        "loot": defender.gathered,
        "XP": defender.xp_earned,
    }
    for column, (label, score) in enumerate(scores.items()):
        x = row.left + 295 + 70 * column
        write(screen, str(score), 30, paint.GOLD if label == "XP" else paint.WHITE, center=(x, row.top + 21))
        write(screen, label, 18, paint.DIM, center=(x, row.top + 42))


def draw_help(screen: pygame.Surface, frame: Frame) -> None:
    screen.fill(paint.INK, BAR)
    walk_keys = "".join(map(frame.key_label, WALK_KEYS))  # It is ZQSD on a French keyboard.
    columns = [(walk_keys, "Walk, and gather loot"), *HELP]
    for column, (key, meaning) in enumerate(columns):
        x = BAR.width * (column + 0.7) / (len(columns) + 0.4)
        paint.panel(screen, (x - 58, BAR.top + 16, 116, 38), paint.RAISED, paint.PANEL)
        write(screen, key, 24, paint.GOLD, center=(x + 2, BAR.top + 36))
        write(screen, meaning, 22, paint.DIM, center=(x + 2, BAR.top + 73))
