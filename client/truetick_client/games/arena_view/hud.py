"""All that is drawn over the arena: scores, the clock, gauges, the map and banners."""

import math

import pygame

from truetick.games import arena
from truetick.games.arena import Hit, Match, Pickup, Pilot, Rock, Said, Ship
from truetick_client import Frame
from truetick_client.games.arena_view import art
from truetick_client.games.arena_view.art import DANGER, DIM, INK, WHITE, Color, write
from truetick_client.games.arena_view.chat import Chat

Colors = dict[int, Color]  # Of each player.

MAP_SCALE = 0.09
NAME_CHARACTERS_MAX = 14
LOW_HP = 30  # At this or less, the hull's gauge turns red.
HIT_MARKER_SECONDS = 0.15
HELP_SECONDS = 12
LEFT_TO_RIGHT = "\u200e"  # It starts an English line, which an Arabic name would otherwise turn round.
FLY_KEYS = ("key_w", "key_a", "key_s", "key_d")
HELP = "{}: fly    click: fire    right click: beam    space: dash    enter: chat    F1: more"


class Hud:
    """The heads-up display. The view draws it on each frame, after the world, in screen coordinates."""

    def __init__(self) -> None:
        self.chat = Chat()
        self._seconds_shown = 0.0
        self._hit_marker_seconds_left = 0.0
        self._killer = 0  # Who last shot us down. No player has the id 0.

    def confirm_hit(self) -> None:
        """Show a marker on the sight for a moment, because one of our shots did damage."""
        self._hit_marker_seconds_left = HIT_MARKER_SECONDS

    def draw(self, screen: pygame.Surface, frame: Frame, colors: Colors, corner: pygame.Vector2) -> None:
        """`corner` is the point of the world that is at the screen's top left."""
        self._seconds_shown += frame.dt
        self._hit_marker_seconds_left -= frame.dt
        self._read_news(frame, colors)
        match = frame.world.one(Match)

        self.chat.draw(screen, frame)
        _draw_scores(screen, frame, colors)
        _draw_map(screen, frame, colors, corner)
        if match.playing:
            _draw_clock(screen, frame, match)
        else:
            _draw_result(screen, frame, match, colors)
        for ship in frame.world.all(Ship, owner=frame.player):
            _draw_gauges(screen, frame, ship, colors.get(ship.owner, WHITE))
            if ship.hp == 0 and match.playing:
                self._draw_respawn(screen, frame, ship, colors)
            if self._seconds_shown < HELP_SECONDS:
                _draw_help(screen, frame)

    def _read_news(self, frame: Frame, colors: Colors) -> None:
        """Add a line to the chat for each thing that was said, kill, newcomer and refusal."""

        def named(player: int) -> tuple[str, Color]:
            return _name_of(frame, player), colors.get(player, DIM)

        for event in frame.events:
            if isinstance(event, Said):
                # The colon is a piece of its own, or it would go to the far end of a line of Arabic.
                self.chat.add(frame, [named(event.player), (": ", WHITE), (event.text, WHITE)])
            elif isinstance(event, Hit) and event.fatal:
                self.chat.add(frame, [named(event.by), (" shot down ", DIM), named(event.player)])
                if event.player == frame.player:
                    self._killer = event.by
        for pilot in frame.spawned(Pilot):
            self.chat.add(frame, [named(pilot.owner), (" joined", DIM)])
        for refusal in frame.refusals:
            self.chat.add(frame, [(refusal.reason, DIM)])

    def _draw_respawn(self, screen: pygame.Surface, frame: Frame, ship: Ship, colors: Colors) -> None:
        pilot = frame.world.one(Pilot, owner=ship.owner)
        seconds = _seconds_until(frame, pilot.respawn_at)
        if 0 < seconds <= arena.RESPAWN:
            headline = f"shot down by {_name_of(frame, self._killer)}"
            _draw_banner(screen, headline, colors.get(self._killer, WHITE), f"back in {math.ceil(seconds)}")

    def draw_tag(
        self, screen: pygame.Surface, frame: Frame, ship: Ship, at: pygame.Vector2, color: Color
    ) -> None:
        """Draw a ship's name and health above it. One that is off the screen gets a pointer at the edge."""
        inside = screen.get_rect().inflate(-28, -28)
        if inside.inflate(60, 60).collidepoint(at):
            x = round(at.x)
            y = round(at.y)
            _draw_bar(screen, pygame.Rect(x - 20, y - 38, 40, 4), ship.hp / arena.FULL_HP, color)
            if ship.owner != frame.player:
                write(screen, _name_of(frame, ship.owner), 20, color, midbottom=(x, y - 41))
        else:
            _draw_pointer(screen, inside, at, color)

    def draw_sight(self, screen: pygame.Surface, at: pygame.Vector2, ship: Ship) -> None:
        """Draw where our ship aims. The ring is bright when the beam is ready."""
        if ship.beam_wait:
            pygame.draw.aacircle(screen, DIM, at, 11, 1)
        else:
            pygame.draw.aacircle(screen, WHITE, at, 11, 2)
        pygame.draw.aacircle(screen, WHITE, at, 2)
        if self._hit_marker_seconds_left > 0:
            for degrees in (45, 135, 225, 315):
                outward = pygame.Vector2(1, 0).rotate(degrees)
                pygame.draw.line(screen, DANGER, at + outward * 13, at + outward * 22, 3)


def _name_of(frame: Frame, player: int) -> str:
    entry = frame.world.players.get(player)
    if entry is None:
        return "somebody"
    return entry.name[:NAME_CHARACTERS_MAX]


def _seconds_until(frame: Frame, tick: int) -> float:
    return (tick - frame.world.tick) * frame.world.dt


def _countdown(frame: Frame, match: Match) -> int:
    """Return the whole seconds that are left of the round, or of the break after it."""
    return max(0, math.ceil(_seconds_until(frame, match.ends_at)))


def _draw_bar(screen: pygame.Surface, box: pygame.Rect, share: float, color: Color) -> None:
    """Draw a bar that is filled to that share, from 0 to 1."""
    pygame.draw.rect(screen, color.lerp(INK, 0.78), box, border_radius=3)
    if share > 0:
        filled = (box.left, box.top, math.ceil(box.width * share), box.height)
        pygame.draw.rect(screen, color, filled, border_radius=3)


def _draw_pointer(screen: pygame.Surface, box: pygame.Rect, target: pygame.Vector2, color: Color) -> None:
    """Draw an arrowhead where the line from a box's middle to the target leaves the box."""
    line_in_box = box.clipline(box.center, target)
    if line_in_box:
        tip = pygame.Vector2(line_in_box[1])
        side = (target - box.center).normalize() * 14
        pygame.draw.polygon(screen, color, [tip, tip - side.rotate(28), tip - side.rotate(-28)])


def _draw_banner(screen: pygame.Surface, headline: str, color: Color, detail: str) -> None:
    box = pygame.Rect(0, 0, 620, 104).move_to(center=(screen.width / 2, 180))
    art.panel(screen, box)
    write(screen, headline, 56, color, center=(box.centerx, box.top + 40))
    write(screen, detail, 26, DIM, center=(box.centerx, box.top + 80))


def _draw_clock(screen: pygame.Surface, frame: Frame, match: Match) -> None:
    minutes, seconds = divmod(_countdown(frame, match), 60)
    goal = f"round {match.round}, first to {frame.settings.kills_to_win}"
    write(screen, f"{minutes}:{seconds:02}", 40, WHITE, midtop=(screen.width / 2, 14))
    write(screen, goal, 20, DIM, midtop=(screen.width / 2, 46))


def _draw_result(screen: pygame.Surface, frame: Frame, match: Match, colors: Colors) -> None:
    winner = _name_of(frame, match.winner) if match.winner else "nobody"
    detail = f"round {match.round + 1} starts in {_countdown(frame, match)}"
    _draw_banner(screen, f"{LEFT_TO_RIGHT}{winner} wins", colors.get(match.winner, WHITE), detail)


def _draw_help(screen: pygame.Surface, frame: Frame) -> None:
    text = HELP.format("".join(map(frame.key_label, FLY_KEYS)))
    text_width, _ = art.font(22).size(text)
    box = pygame.Rect(0, 0, text_width + 28, 32).move_to(midtop=(screen.width / 2, 76))
    art.panel(screen, box)
    write(screen, text, 22, WHITE, center=box.center)


def _draw_scores(screen: pygame.Surface, frame: Frame, colors: Colors) -> None:
    pilots = sorted(frame.world[Pilot], key=lambda pilot: (-pilot.kills, pilot.deaths))
    row_height = 24
    box = pygame.Rect(screen.width - 252, 12, 240, 36 + row_height * len(pilots))
    kills_right = box.right - 66
    deaths_right = box.right - 12
    art.panel(screen, box)
    write(screen, "kills", 20, DIM, topright=(kills_right, box.top + 9))
    write(screen, "deaths", 20, DIM, topright=(deaths_right, box.top + 9))
    for row, pilot in enumerate(pilots):
        y = box.top + 30 + row_height * row
        color = colors[pilot.owner]
        if pilot.owner == frame.player:
            highlight = (box.left + 5, y - 4, box.width - 10, row_height - 1)
            pygame.draw.rect(screen, color.lerp(INK, 0.8), highlight, border_radius=4)
        write(screen, _name_of(frame, pilot.owner), 24, color, topleft=(box.left + 12, y))
        write(screen, str(pilot.kills), 24, WHITE, topright=(kills_right, y))
        write(screen, str(pilot.deaths), 24, DIM, topright=(deaths_right, y))


def _draw_gauges(screen: pygame.Surface, frame: Frame, ship: Ship, color: Color) -> None:
    """Draw our ship's health, how far its beam and dash have reloaded, and what is left of a spread."""
    tick_seconds = frame.world.dt
    box = pygame.Rect(0, 0, 416, 50).move_to(midbottom=(screen.width / 2, screen.height - 14))
    art.panel(screen, box)

    def gauge(label: str, left: int, width: int, share: float, shade: Color) -> None:
        write(screen, label, 20, DIM, topleft=(box.left + left, box.top + 9))
        _draw_bar(screen, pygame.Rect(box.left + left, box.top + 28, width, 11), share, shade)

    health = ship.hp / arena.FULL_HP
    beam = 1 - ship.beam_wait * tick_seconds / arena.BEAM_RELOAD
    dash = 1 - ship.dash_wait * tick_seconds / arena.DASH_RELOAD
    gauge("hull", left=14, width=200, share=health, shade=color if ship.hp > LOW_HP else DANGER)
    gauge("beam", left=228, width=80, share=beam, shade=DIM if ship.beam_wait else WHITE)
    gauge("dash", left=322, width=80, share=dash, shade=DIM if ship.dash_wait else WHITE)
    if ship.spread_left:
        spread = ship.spread_left * tick_seconds / arena.POWER
        above = pygame.Rect(box.left, box.top - 9, box.width, 5)
        _draw_bar(screen, above, spread, art.POWER_COLORS[arena.Power.SPREAD])


def _draw_map(screen: pygame.Surface, frame: Frame, colors: Colors, corner: pygame.Vector2) -> None:
    """Draw the whole arena in small, with an outline round the part that is on the screen."""
    box = pygame.Rect(0, 0, arena.WIDTH * MAP_SCALE, arena.HEIGHT * MAP_SCALE)
    box.bottomright = (screen.width - 12, screen.height - 14)
    art.panel(screen, box)

    def dot(x: float, y: float, radius: float, color: Color | str) -> None:
        pygame.draw.aacircle(screen, color, (box.left + x * MAP_SCALE, box.top + y * MAP_SCALE), radius)

    for rock in frame.world[Rock]:
        dot(rock.x, rock.y, rock.radius * MAP_SCALE, "#2c3a66")
    on_screen = pygame.Rect(corner * MAP_SCALE + box.topleft, pygame.Vector2(screen.size) * MAP_SCALE)
    pygame.draw.rect(screen, "#465ca0", on_screen.clip(box), 1)
    for pickup in frame.world[Pickup]:
        dot(pickup.x, pickup.y, 2, art.POWER_COLORS[pickup.power])
    for ship in frame.world[Ship]:
        if ship.hp > 0:
            radius = 4 if ship.owner == frame.player else 3
            dot(ship.x, ship.y, radius, colors.get(ship.owner, DIM))
