"""How the arena is drawn, heard and steered."""

import math

import pygame

from truetick.games.arena import Beam, Bullet, Collected, Controls, Dash, Hit, Pickup, Pilot, Rock, Ship
from truetick_client import Frame, View
from truetick_client.games.arena_view import art
from truetick_client.games.arena_view.camera import HALF_SCREEN, Camera
from truetick_client.games.arena_view.effects import Effects
from truetick_client.games.arena_view.hud import Hud
from truetick_client.games.arena_view.sound import Sounds

Vector = pygame.Vector2

PAD_THRESHOLD = 0.3  # How far the right stick or the trigger must move before it counts.
PAD_SIGHT_DISTANCE = 160  # From the ship to the sight, when a stick aims.
BULLET_TAIL_SECONDS = 0.022
HEARING_DISTANCE = 1100  # From the middle of the screen. Sounds fade to nothing there.


class ArenaView(View):
    """Reads the controls and draws the world, with a camera, effects and sounds that only this client has."""

    size = art.SIZE

    def start(self) -> None:
        pygame.key.stop_text_input()  # Otherwise an input method, as for Korean, takes the letter keys.
        self.backdrop = art.Backdrop()
        self.camera = Camera()
        self.effects = Effects()
        self.hud = Hud()
        self.sounds = Sounds()
        self.colors: dict[int, pygame.Color] = {}  # Of each player.
        self.aim = 0.0
        self.aiming_with_mouse = True
        self.last_mouse = Vector()

    def to_screen(self, x: float, y: float) -> tuple[float, float]:
        corner = self.camera.corner
        return x - corner.x, y - corner.y

    def controls(self, frame: Frame) -> Controls:
        frame = self.hud.chat.read_keys(frame)
        if self.hud.chat.box.is_open:
            return Controls(aim=self.aim)
        self.update_aim(frame)

        def held(*keys: str) -> bool:
            return any(map(frame.held, keys))

        def pressed(*keys: str) -> bool:
            return any(map(frame.pressed, keys))

        return Controls(
            dx=held("key_d", "key_right") - held("key_a", "key_left") + frame.axis("left_x"),
            dy=held("key_s", "key_down") - held("key_w", "key_up") + frame.axis("left_y"),
            aim=self.aim,
            fire=held("mouse_left", "key_f") or frame.axis("right_trigger") > PAD_THRESHOLD,
            beam=pressed("mouse_right", "key_e", "pad_rb"),
            dash=pressed("key_space", "pad_lb", "pad_a"),
        )

    def update_aim(self, frame: Frame) -> None:
        """Aim with the right stick or with the mouse, whichever was moved last."""
        stick = Vector(frame.axis("right_x"), frame.axis("right_y"))
        mouse = Vector(frame.mouse)
        if stick.length() > PAD_THRESHOLD:
            self.aiming_with_mouse = False
            self.aim = math.atan2(stick.y, stick.x)
        elif mouse != self.last_mouse:
            self.aiming_with_mouse = True
        self.last_mouse = mouse

        if self.aiming_with_mouse:
            for ship in frame.world.all(Ship, owner=frame.player):
                to_mouse = mouse - self.to_screen(ship.x, ship.y)
                self.aim = math.atan2(to_mouse.y, to_mouse.x)

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        world = frame.world
        self.colors = {pilot.owner: art.pilot_color(pilot.color) for pilot in world[Pilot]}
        ships = {ship.owner: ship for ship in world[Ship]}
        self.camera.follow(frame, ships)
        self.react_to_bullets(frame)
        self.react_to_events(frame, ships)

        # The rest is drawn from back to front.
        self.backdrop.draw(screen, self.camera.corner)
        for rock in world[Rock]:
            art.blit_centered(screen, art.rock(rock.id, rock.radius), self.to_screen(rock.x, rock.y))
        for pickup in world[Pickup]:
            self.draw_pickup(screen, frame, pickup)
        self.effects.draw(screen, self.camera.corner, frame.dt)
        for bullet in world[Bullet]:
            self.draw_bullet(screen, bullet)
        for ship in ships.values():
            if ship.hp > 0:
                self.draw_ship(screen, frame, ship)
        self.hud.draw(screen, frame, self.colors, self.camera.corner)

        # A player has a sight in place of the mouse's pointer.
        if frame.player in ships:
            pygame.mouse.set_visible(False)
            self.draw_sight(screen, frame, ships[frame.player])
        else:
            pygame.mouse.set_visible(True)

    def color_of(self, player: int) -> pygame.Color:
        return self.colors.get(player, art.DIM)

    def react_to_bullets(self, frame: Frame) -> None:
        """Add a flash and a sound where a bullet was fired, and sparks where one ended."""
        # A spread shot is three bullets at once, so take only one from each player.
        fired = {bullet.owner: bullet for bullet in frame.spawned(Bullet)}
        for bullet in fired.values():
            place = Vector(bullet.x, bullet.y)
            self.effects.flash(place, self.color_of(bullet.owner), radius=30, seconds=0.07)
            self.play_sound("shot", place)
        for bullet in frame.despawned(Bullet):
            place = Vector(bullet.x, bullet.y)
            self.effects.burst(place, self.color_of(bullet.owner), count=5, speed=160, seconds=0.3)

    def react_to_events(self, frame: Frame, ships: dict[int, Ship]) -> None:
        """Add effects and sounds for what has just happened to ships."""
        for event in frame.events:
            if not isinstance(event, Beam | Dash | Hit | Collected) or event.player not in ships:
                continue
            ship = ships[event.player]
            place = Vector(ship.x, ship.y)
            color = self.color_of(event.player)
            if isinstance(event, Beam):
                start = Vector(event.x, event.y)
                self.effects.beam(start, start + Vector(event.length, 0).rotate_rad(event.aim), color)
                self.play_sound("beam", start)
                if event.player == frame.player:
                    self.camera.shake += 5
            elif isinstance(event, Dash):
                self.effects.ring(place, color, radius=60, seconds=0.3)
                self.play_sound("dash", place)
            elif isinstance(event, Collected):
                self.effects.ring(place, art.POWER_COLORS[event.power], radius=80, seconds=0.45)
                self.play_sound("pickup", place)
            else:
                self.react_to_hit(frame, event, place)

    def react_to_hit(self, frame: Frame, hit: Hit, place: Vector) -> None:
        color = self.color_of(hit.player)
        we_were_hit = hit.player == frame.player
        we_fired = hit.by == frame.player
        if hit.fatal:
            self.effects.explosion(place, color)
            self.play_sound("boom", place)
            if we_were_hit:
                self.camera.shake += 18
            elif we_fired:
                self.camera.shake += 6
        else:
            blocked = hit.damage == 0  # The ship's shield was up.
            spark_color = art.SHIELD if blocked else color
            self.effects.burst(place, spark_color, count=4 + hit.damage // 2, speed=280, seconds=0.4)
            self.effects.flash(place, art.WHITE, radius=40, seconds=0.1)
            self.play_sound("block" if blocked else "hit", place)
            if we_were_hit:
                self.camera.shake += hit.damage / 3
        if we_fired and hit.damage:
            self.hud.confirm_hit()

    def play_sound(self, name: str, place: Vector) -> None:
        """Play a sound as if it came from that point of the world."""
        offset = place - self.camera.corner - HALF_SCREEN
        self.sounds.play(name, volume=1 - offset.length() / HEARING_DISTANCE, pan=offset.x / HALF_SCREEN.x)

    def draw_pickup(self, screen: pygame.Surface, frame: Frame, pickup: Pickup) -> None:
        bob = 4 * math.sin(frame.time * 3 + pickup.id)  # The id keeps pickups from bobbing in step.
        place = self.to_screen(pickup.x, pickup.y + bob)
        art.add_glow(screen, art.POWER_COLORS[pickup.power], 44, place)
        art.blit_centered(screen, art.pickup(pickup.power), place)

    def draw_bullet(self, screen: pygame.Surface, bullet: Bullet) -> None:
        head = Vector(self.to_screen(bullet.x, bullet.y))
        tail = head - Vector(bullet.vx, bullet.vy) * BULLET_TAIL_SECONDS
        color = self.color_of(bullet.owner)
        art.add_glow(screen, color, 18, head)
        pygame.draw.line(screen, color, head, tail, 4)
        pygame.draw.aacircle(screen, "white", head, 3)

    def draw_ship(self, screen: pygame.Surface, frame: Frame, ship: Ship) -> None:
        place = Vector(self.to_screen(ship.x, ship.y))
        color = self.color_of(ship.owner)
        self.effects.exhaust(Vector(ship.x, ship.y), Vector(ship.vx, ship.vy), color, frame.dt)
        art.add_glow(screen, color, 52, place)
        art.blit_centered(screen, art.ship(color, ship.aim), place)
        if ship.shielded:
            pulse = round(math.sin(frame.time * 12))
            pygame.draw.aacircle(screen, art.SHIELD, place, 29 + pulse, 2)
        self.hud.draw_tag(screen, frame, ship, place, color)

    def draw_sight(self, screen: pygame.Surface, frame: Frame, ship: Ship) -> None:
        if self.aiming_with_mouse:
            place = Vector(frame.mouse)
        else:
            ahead = Vector(PAD_SIGHT_DISTANCE, 0).rotate_rad(self.aim)
            place = Vector(self.to_screen(ship.x, ship.y)) + ahead
        self.hud.draw_sight(screen, place, ship)
