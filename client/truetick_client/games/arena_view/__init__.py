"""How the arena is drawn, heard and steered."""

import math

import pygame

import truetick as tt
from truetick.games import arena
from truetick.games.arena import Beam, Bullet, Collected, Controls, Dash, Hit, Pickup, Pilot, Rock, Ship
from truetick_client import Frame, View
from truetick_client.games.arena_view import art
from truetick_client.games.arena_view.effects import Effects
from truetick_client.games.arena_view.hud import Hud
from truetick_client.games.arena_view.sound import Sounds

Vector = pygame.Vector2

MIDDLE = Vector(art.SIZE) / 2
CAMERA_SECONDS = 0.12
LOOK_AHEAD = 70  # Toward where the ship aims.
BEYOND_WALLS = 300  # How far the camera shows, so that a ship in a corner is not under a panel.
HEARING = 1100


class ArenaView(View):
    size = art.SIZE

    def start(self) -> None:
        self.backdrop, self.effects, self.hud, self.sounds = art.Backdrop(), Effects(), Hud(), Sounds()
        self.camera: Vector | None = None
        self.corner = Vector()  # Of the screen, in the world.
        self.shake = 0.0
        self.aim, self.aiming_with_mouse, self.mouse = 0.0, True, Vector()
        self.colors: dict[int, pygame.Color] = {}

    def to_screen(self, x: float, y: float) -> tuple[float, float]:
        return x - self.corner.x, y - self.corner.y

    def controls(self, frame: Frame) -> Controls:
        if self.hud.chat.read(frame):
            return Controls(aim=self.aim)
        stick = Vector(frame.axis("right_x"), frame.axis("right_y"))
        if stick.length() > 0.3:
            self.aim, self.aiming_with_mouse = math.atan2(stick.y, stick.x), False
        elif self.mouse != Vector(frame.mouse):
            self.aiming_with_mouse = True
        self.mouse = Vector(frame.mouse)
        for ship in frame.world.all(Ship, owner=frame.player) if self.aiming_with_mouse else ():
            towards = self.mouse - self.to_screen(ship.x, ship.y)
            self.aim = math.atan2(towards.y, towards.x)

        def held(*keys: int | str) -> bool:
            return any(map(frame.held, keys))

        def pressed(*keys: int | str) -> bool:
            return any(map(frame.pressed, keys))

        return Controls(
            dx=held(pygame.K_d, pygame.K_RIGHT) - held(pygame.K_a, pygame.K_LEFT) + frame.axis("left_x"),
            dy=held(pygame.K_s, pygame.K_DOWN) - held(pygame.K_w, pygame.K_UP) + frame.axis("left_y"),
            aim=self.aim,
            fire=held("mouse_left", pygame.K_f) or frame.axis("right_trigger") > 0.3,
            beam=pressed("mouse_right", pygame.K_e, "pad_rb"),
            dash=pressed(pygame.K_SPACE, "pad_lb", "pad_a"),
        )

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        world = frame.world
        self.colors = {pilot.owner: art.pilot_color(pilot.color) for pilot in world[Pilot]}
        ships = {ship.owner: ship for ship in world[Ship]}
        self.follow(frame, ships)
        self.react(frame, ships)
        self.backdrop.draw(screen, self.corner)
        for rock in world[Rock]:
            art.stamp(screen, art.rock(rock.id, rock.radius), self.to_screen(rock.x, rock.y))
        for pickup in world[Pickup]:
            place = self.to_screen(pickup.x, pickup.y + 4 * math.sin(frame.time * 3 + pickup.id))
            art.shine(screen, art.POWER_COLORS[pickup.power], 44, place)
            art.stamp(screen, art.pickup(pickup.power), place)
        self.effects.draw(screen, self.corner, frame.dt)
        for bullet in world[Bullet]:
            head, color = Vector(self.to_screen(bullet.x, bullet.y)), self.color_of(bullet.owner)
            art.shine(screen, color, 18, head)
            pygame.draw.line(screen, color, head, head - Vector(bullet.vx, bullet.vy) * 0.022, 4)
            pygame.draw.aacircle(screen, "white", head, 3)
        for ship in ships.values():
            if ship.hp > 0:
                self.draw_ship(screen, frame, ship)
        self.hud.draw(screen, frame, self.colors, self.corner)
        own = ships.get(frame.player or 0)
        pygame.mouse.set_visible(own is None)
        if own:
            ahead = Vector(self.to_screen(own.x, own.y)) + Vector(160, 0).rotate_rad(self.aim)
            self.hud.draw_sight(screen, Vector(frame.mouse) if self.aiming_with_mouse else ahead, own)

    def color_of(self, player: int) -> pygame.Color:
        return self.colors.get(player, art.DIM)

    def follow(self, frame: Frame, ships: dict[int, Ship]) -> None:
        """The camera is on our ship, or for a spectator on the leader's."""
        leader = max(frame.world[Pilot], key=lambda pilot: pilot.kills, default=None)
        target = Vector(arena.WIDTH, arena.HEIGHT) / 2
        if ship := ships.get(frame.player or (leader.owner if leader else 0)):
            target = Vector(ship.x, ship.y) + Vector(LOOK_AHEAD * bool(frame.player), 0).rotate_rad(ship.aim)
        target.x = tt.math.clamp(target.x, MIDDLE.x - BEYOND_WALLS, arena.WIDTH - MIDDLE.x + BEYOND_WALLS)
        target.y = tt.math.clamp(target.y, MIDDLE.y - BEYOND_WALLS, arena.HEIGHT - MIDDLE.y + BEYOND_WALLS)
        self.camera = (
            target if self.camera is None else target.lerp(self.camera, math.exp(-frame.dt / CAMERA_SECONDS))
        )
        self.shake *= math.exp(-frame.dt * 9)
        self.corner = (
            self.camera - MIDDLE + Vector(math.sin(frame.time * 71), math.cos(frame.time * 59)) * self.shake
        )

    def react(self, frame: Frame, ships: dict[int, Ship]) -> None:
        """Particles and sound for what has just happened."""
        effects = self.effects
        for bullet in {bullet.owner: bullet for bullet in frame.spawned(Bullet)}.values():
            effects.flash(Vector(bullet.x, bullet.y), self.color_of(bullet.owner), 30, 0.07)
            self.hear("shot", Vector(bullet.x, bullet.y))
        for bullet in frame.despawned(Bullet):
            effects.burst(Vector(bullet.x, bullet.y), self.color_of(bullet.owner), 5, 160, 0.3)
        for event in frame.events:
            if not isinstance(event, Beam | Dash | Hit | Collected) or event.player not in ships:
                continue
            ship, color = ships[event.player], self.color_of(event.player)
            place, ours = Vector(ship.x, ship.y), event.player == frame.player
            if isinstance(event, Beam):
                start = Vector(event.x, event.y)
                effects.beam(start, start + Vector(event.length, 0).rotate_rad(event.aim), color)
                self.hear("beam", start)
                self.shake += 5 * ours
            elif isinstance(event, Dash):
                effects.ring(place, color, 60, 0.3)
                self.hear("dash", place)
            elif isinstance(event, Collected):
                effects.ring(place, art.POWER_COLORS[event.power], 80, 0.45)
                self.hear("pickup", place)
            elif event.fatal:
                effects.explosion(place, color)
                self.hear("boom", place)
                self.shake += 18 if ours else 6 * (event.by == frame.player)
            else:
                effects.burst(place, color if event.damage else art.SHIELD, 4 + event.damage // 2, 280, 0.4)
                effects.flash(place, art.WHITE, 40, 0.1)
                self.hear("hit" if event.damage else "block", place)
                self.shake += event.damage / 3 * ours
            if isinstance(event, Hit) and event.by == frame.player and event.damage:
                self.hud.confirm_hit()

    def hear(self, name: str, place: Vector) -> None:
        offset = place - self.corner - MIDDLE
        self.sounds.play(name, 1 - offset.length() / HEARING, offset.x / MIDDLE.x)

    def draw_ship(self, screen: pygame.Surface, frame: Frame, ship: Ship) -> None:
        place, color = Vector(self.to_screen(ship.x, ship.y)), self.color_of(ship.owner)
        self.effects.exhaust(Vector(ship.x, ship.y), Vector(ship.vx, ship.vy), color, frame.dt)
        art.shine(screen, color, 52, place)
        art.stamp(screen, art.ship(color, ship.aim), place)
        if ship.shielded:
            pygame.draw.aacircle(screen, art.SHIELD, place, 29 + round(math.sin(frame.time * 12)), 2)
        self.hud.draw_tag(screen, frame, ship, place, color)
