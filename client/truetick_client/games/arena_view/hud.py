"""All that is drawn over the arena: scores, the clock, gauges, the map and banners."""

import math

import pygame

from truetick.games import arena
from truetick.games.arena import Hit, Match, Pickup, Pilot, Rock, Said, Ship
from truetick_client import Frame
from truetick_client.games.arena_view import art
from truetick_client.games.arena_view.art import DIM, INK, WHITE, Color, write
from truetick_client.games.arena_view.chat import Chat

MAP_SCALE = 0.09
HELP_SECONDS = 12
HELP = "WASD: fly    click: fire    right click: beam    space: dash    enter: chat    F1: more"


def name_of(frame: Frame, player: int) -> str:
    entry = frame.world.players.get(player)
    return entry.name[:14] if entry else "somebody"


def bar(screen: pygame.Surface, rect: pygame.Rect, share: float, color: Color) -> None:
    pygame.draw.rect(screen, color.lerp(INK, 0.78), rect, border_radius=3)
    if share > 0:
        pygame.draw.rect(
            screen, color, (*rect.topleft, math.ceil(rect.width * share), rect.height), border_radius=3
        )


class Hud:
    def __init__(self) -> None:
        self.chat = Chat()
        self._age = self._hit_seconds = 0.0
        self._killer = 0

    def confirm_hit(self) -> None:
        self._hit_seconds = 0.15

    def draw(
        self, screen: pygame.Surface, frame: Frame, colors: dict[int, Color], corner: pygame.Vector2
    ) -> None:
        self._age += frame.dt
        self._hit_seconds -= frame.dt
        self._read_news(frame, colors)
        self.chat.draw(screen, frame)
        _draw_scores(screen, frame, colors)
        _draw_map(screen, frame, colors, corner)
        middle, match = screen.width / 2, frame.world.one(Match)
        seconds = max(0, math.ceil((match.ends_at - frame.world.tick) * frame.world.dt))
        if match.playing:
            write(screen, f"{seconds // 60}:{seconds % 60:02}", 40, WHITE, midtop=(middle, 14))
            goal = f"round {match.round}, first to {frame.settings.kills_to_win}"
            write(screen, goal, 20, DIM, midtop=(middle, 46))
        else:
            result = f"{name_of(frame, match.winner)} wins" if match.winner else "nobody wins"
            _banner(
                screen,
                result,
                colors.get(match.winner, WHITE),
                f"round {match.round + 1} starts in {seconds}",
            )
        for ship in frame.world.all(Ship, owner=frame.player):
            _draw_gauges(screen, frame, ship, colors.get(ship.owner, WHITE))
            if ship.hp == 0 and match.playing:
                pilot = frame.world.one(Pilot, owner=ship.owner)
                wait = (pilot.respawn_at - frame.world.tick) * frame.world.dt
                if 0 < wait <= arena.RESPAWN:
                    killer = f"shot down by {name_of(frame, self._killer)}"
                    _banner(screen, killer, colors.get(self._killer, WHITE), f"back in {math.ceil(wait)}")
            if self._age < HELP_SECONDS:
                box = pygame.Rect(0, 0, art.font(22).size(HELP)[0] + 28, 32).move_to(midtop=(middle, 76))
                art.panel(screen, box)
                write(screen, HELP, 22, WHITE, center=box.center)

    def _read_news(self, frame: Frame, colors: dict[int, Color]) -> None:
        def named(player: int) -> tuple[str, Color]:
            return name_of(frame, player), colors.get(player, DIM)

        for event in frame.events:
            if isinstance(event, Said):
                self.chat.add(frame, [named(event.player), (f": {event.text}", WHITE)])
            elif isinstance(event, Hit) and event.fatal:
                self.chat.add(frame, [named(event.by), (" shot down ", DIM), named(event.player)])
                self._killer = event.by if event.player == frame.player else self._killer
        for pilot in frame.spawned(Pilot):
            self.chat.add(frame, [named(pilot.owner), (" joined", DIM)])
        for refusal in frame.refusals:
            self.chat.add(frame, [(refusal.reason, DIM)])

    def draw_tag(
        self, screen: pygame.Surface, frame: Frame, ship: Ship, at: pygame.Vector2, color: Color
    ) -> None:
        """A ship's name and health. One that is off the screen gets a pointer at the edge."""
        inside = screen.get_rect().inflate(-28, -28)
        if inside.inflate(60, 60).collidepoint(at):
            x, y = round(at.x), round(at.y)
            bar(screen, pygame.Rect(x - 20, y - 38, 40, 4), ship.hp / arena.FULL_HP, color)
            if ship.owner != frame.player:
                write(screen, name_of(frame, ship.owner), 20, color, midbottom=(x, y - 41))
        elif crossing := inside.clipline(inside.center, at):
            tip, way = pygame.Vector2(crossing[1]), (at - inside.center).normalize() * 14
            pygame.draw.polygon(screen, color, [tip, tip - way.rotate(28), tip - way.rotate(-28)])

    def draw_sight(self, screen: pygame.Surface, at: pygame.Vector2, ship: Ship) -> None:
        pygame.draw.aacircle(screen, DIM if ship.beam_wait else WHITE, at, 11, 1 if ship.beam_wait else 2)
        pygame.draw.aacircle(screen, WHITE, at, 2)
        for degrees in (45, 135, 225, 315) if self._hit_seconds > 0 else ():
            way = pygame.Vector2(1, 0).rotate(degrees)
            pygame.draw.line(screen, "#ff5c7a", at + way * 13, at + way * 22, 3)


def _banner(screen: pygame.Surface, headline: str, color: Color, detail: str) -> None:
    box = pygame.Rect(0, 0, 620, 104).move_to(center=(screen.width / 2, 180))
    art.panel(screen, box)
    write(screen, headline, 56, color, center=(box.centerx, box.top + 40))
    write(screen, detail, 26, DIM, center=(box.centerx, box.top + 80))


def _draw_scores(screen: pygame.Surface, frame: Frame, colors: dict[int, Color]) -> None:
    pilots = sorted(frame.world[Pilot], key=lambda pilot: (-pilot.kills, pilot.deaths))
    box = pygame.Rect(screen.width - 252, 12, 240, 36 + 24 * len(pilots))
    art.panel(screen, box)
    for words, right in (("kills", 66), ("deaths", 12)):
        write(screen, words, 20, DIM, topright=(box.right - right, box.top + 9))
    for row, pilot in enumerate(pilots):
        y, color = box.top + 30 + 24 * row, colors[pilot.owner]
        if pilot.owner == frame.player:
            pygame.draw.rect(
                screen, color.lerp(INK, 0.8), (box.left + 5, y - 4, box.width - 10, 23), border_radius=4
            )
        write(screen, name_of(frame, pilot.owner), 24, color, topleft=(box.left + 12, y))
        write(screen, str(pilot.kills), 24, WHITE, topright=(box.right - 66, y))
        write(screen, str(pilot.deaths), 24, DIM, topright=(box.right - 12, y))


def _draw_gauges(screen: pygame.Surface, frame: Frame, ship: Ship, color: Color) -> None:
    dt = frame.world.dt
    gauges = [
        ("hull", 200, ship.hp / arena.FULL_HP, color if ship.hp > 30 else Color("#ff5c7a")),
        ("beam", 80, 1 - ship.beam_wait * dt / arena.BEAM_RELOAD, DIM if ship.beam_wait else WHITE),
        ("dash", 80, 1 - ship.dash_wait * dt / arena.DASH_RELOAD, DIM if ship.dash_wait else WHITE),
    ]
    box = pygame.Rect(0, 0, 416, 50).move_to(midbottom=(screen.width / 2, screen.height - 14))
    art.panel(screen, box)
    left = box.left + 14
    for words, width, share, shade in gauges:
        write(screen, words, 20, DIM, topleft=(left, box.top + 9))
        bar(screen, pygame.Rect(left, box.top + 28, width, 11), share, shade)
        left += width + 14
    if ship.spread_left:
        share = ship.spread_left * dt / arena.POWER
        bar(
            screen,
            pygame.Rect(box.left, box.top - 9, box.width, 5),
            share,
            art.POWER_COLORS[arena.Power.SPREAD],
        )


def _draw_map(screen: pygame.Surface, frame: Frame, colors: dict[int, Color], corner: pygame.Vector2) -> None:
    box = pygame.Rect(0, 0, arena.WIDTH * MAP_SCALE, arena.HEIGHT * MAP_SCALE)
    box.bottomright = (screen.width - 12, screen.height - 14)
    art.panel(screen, box)

    def dot(x: float, y: float, radius: float, color: Color | str) -> None:
        pygame.draw.aacircle(screen, color, (box.left + x * MAP_SCALE, box.top + y * MAP_SCALE), radius)

    for rock in frame.world[Rock]:
        dot(rock.x, rock.y, rock.radius * MAP_SCALE, "#2c3a66")
    in_view = pygame.Rect(corner * MAP_SCALE + box.topleft, pygame.Vector2(screen.size) * MAP_SCALE)
    pygame.draw.rect(screen, "#465ca0", in_view.clip(box), 1)
    for pickup in frame.world[Pickup]:
        dot(pickup.x, pickup.y, 2, art.POWER_COLORS[pickup.power])
    for ship in frame.world[Ship]:
        if ship.hp > 0:
            dot(ship.x, ship.y, 4 if ship.owner == frame.player else 3, colors.get(ship.owner, DIM))
