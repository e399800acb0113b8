"""A top-down shooter. Flying and firing are predicted, and the beam hits what its shooter saw."""

import enum
import math

import truetick as tt

WIDTH, HEIGHT = 2000, 1400
SHIP_RADIUS, PICKUP_RADIUS = 18, 16
THRUST, DRAG, DASH_SPEED, BOUNCE = 1000, 2.6, 620, 0.55
BULLET_SPEED, BULLET_SECONDS, BULLET_DAMAGE, SPREAD = 900, 0.8, 12, 0.14
BEAM_RANGE, BEAM_DAMAGE = 760, 45
FULL_HP, REPAIR_HP, PICKUPS = 100, 50, 4
# Seconds.
GUN_RELOAD, BEAM_RELOAD, DASH_RELOAD = 0.17, 2.5, 1.5
RESPAWN, SPAWN_SHIELD, JOIN_SHIELD = 2.5, 1.5, 5
POWER, PICKUP_EVERY, BREAK, CHAT_EVERY = 8, 6, 7, 0.5


class Controls(tt.Input):
    dx = tt.Axis()
    dy = tt.Axis()
    aim = tt.Angle()
    fire = tt.Button()
    beam = tt.Press()
    dash = tt.Press()


class Power(enum.Enum):
    REPAIR = enum.auto()
    SHIELD = enum.auto()
    SPREAD = enum.auto()


class Ship(tt.Entity, predicted="owner", rewind=True):
    x = tt.Float(precision=1 / 16)
    y = tt.Float(precision=1 / 16)
    vx = tt.Float(precision=1)
    vy = tt.Float(precision=1)
    aim = tt.Angle(precision=math.tau / 512)
    hp = tt.Int(FULL_HP)  # 0 is a wreck, waiting to respawn.
    shielded = tt.Bool()
    # Ticks left. They count down in `control`, so their owner sees them in the present.
    gun_wait = tt.Int(visible="owner")
    beam_wait = tt.Int(visible="owner")
    dash_wait = tt.Int(visible="owner")
    spread_left = tt.Int(visible="owner")
    beaming = tt.Bool(visible="owner")  # `control` fired the beam on this tick, for `step` to follow up.


class Pilot(tt.Entity):
    """What lasts from one life to the next."""

    color = tt.Int()
    kills = tt.Int()
    deaths = tt.Int()
    respawn_at = tt.Int()
    shield_until = tt.Int(visible="server")
    quiet_until = tt.Int(visible="server")


class Bullet(tt.Entity, predicted="owner"):
    x = tt.Float(precision=1 / 4)
    y = tt.Float(precision=1 / 4)
    vx = tt.Float(precision=8)
    vy = tt.Float(precision=8)
    gone_at = tt.Int()


class Rock(tt.Entity):
    """In whole units, so that a predicting client has exactly what the server has."""

    x = tt.Int()
    y = tt.Int()
    radius = tt.Int()


class Pickup(tt.Entity):
    x = tt.Float()
    y = tt.Float()
    power = tt.Choice(Power)


class Match(tt.Entity):
    round = tt.Int()
    playing = tt.Bool()  # Otherwise it is the break after a round.
    ends_at = tt.Int()
    winner = tt.Int()


class Beam(tt.Event):
    player = tt.Int()
    x = tt.Float()
    y = tt.Float()
    aim = tt.Angle()
    length = tt.Float()


class Dash(tt.Event):
    player = tt.Int()


class Hit(tt.Event):
    player = tt.Int()
    by = tt.Int()
    damage = tt.Int()
    fatal = tt.Bool()


class Collected(tt.Event):
    player = tt.Int()
    power = tt.Choice(Power)


class Said(tt.Event):
    player = tt.Int()
    text = tt.Text(80)


class Say(tt.Command):
    text = tt.Text(80)


class Arena(tt.Game):
    input = Controls
    entities = (Ship, Pilot, Bullet, Rock, Pickup, Match)
    events = (Beam, Dash, Hit, Collected, Said)
    commands = (Say,)
    max_players = 12
    kills_to_win = tt.Setting(10, min=1)
    round_seconds = tt.Setting(180, min=1, max=86_400)
    rocks = tt.Setting(16, min=0, max=100)

    def start(self, world: tt.World) -> None:
        world.spawn(Match)
        self.begin_round(world)

    def join(self, world: tt.World, player: int) -> None:
        color = min(set(range(self.max_players)) - {pilot.color for pilot in world[Pilot]})
        world.spawn(Pilot, owner=player, color=color)
        respawn(world, world.spawn(Ship, owner=player, hp=0), JOIN_SHIELD)

    def command(self, world: tt.World, player: int, command: Say) -> None:
        pilot = world.one(Pilot, owner=player)
        if world.tick < pilot.quiet_until:
            raise tt.Refuse("not so fast")
        pilot.quiet_until = world.tick + ticks(world, CHAT_EVERY)
        world.emit(Said(player=player, text=command.text))

    def control(self, world: tt.World, inputs: tt.Inputs[Controls]) -> None:
        rocks = rocks_of(world)
        for player, controls in inputs.items():
            for bullet in world.all(Bullet, owner=player):
                move_bullet(world, bullet, rocks)
            ship = world.one(Ship, owner=player)
            if ship.hp > 0:
                fly(world, ship, controls, rocks)
                shoot(world, ship, controls, rocks)

    def step(self, world: tt.World, inputs: tt.Inputs[Controls]) -> None:
        match = world.one(Match)
        ships = [(ship, ship.x, ship.y) for ship in world[Ship]]
        land_bullets(world, ships)
        hand_out_pickups(world, ships)
        for pilot in world[Pilot]:
            ship = world.one(Ship, owner=pilot.owner)
            if ship.beaming:
                land_beam(world, ship)
            if ship.shielded and world.tick >= pilot.shield_until:
                ship.shielded = False
            if ship.hp == 0 and world.tick >= pilot.respawn_at:
                respawn(world, ship)
        if not match.playing:
            if world.tick >= match.ends_at:
                self.begin_round(world)
        elif world.tick >= match.ends_at or any(pilot.kills >= self.kills_to_win for pilot in world[Pilot]):
            best = max(world[Pilot], key=lambda pilot: (pilot.kills, -pilot.deaths), default=None)
            match.winner = best.owner if best and best.kills else 0
            match.playing, match.ends_at = False, world.tick + ticks(world, BREAK)

    def begin_round(self, world: tt.World) -> None:
        match = world.one(Match)
        match.round, match.playing, match.winner = match.round + 1, True, 0
        match.ends_at = world.tick + ticks(world, self.round_seconds)
        for kind in (Rock, Pickup, Bullet):
            world.despawn(world[kind].id)
        for _ in range(self.rocks):
            x, y = open_spot(world, margin=150)
            world.spawn(Rock, x=round(x), y=round(y), radius=world.random.integers(40, 100))
        world[Pilot].kills = world[Pilot].deaths = 0
        for ship in world[Ship]:
            respawn(world, ship)


Rocks = list[tuple[int, int, int]]
Places = list[tuple[Ship, float, float]]


def ticks(world: tt.World, seconds: float) -> int:
    return max(1, round(seconds / world.dt))


def rocks_of(world: tt.World) -> Rocks:
    return [(rock.x, rock.y, rock.radius) for rock in world[Rock]]


def ray_to_circle(x: float, y: float, dx: float, dy: float, circle: tuple[float, float, float]) -> float:
    """How far a ray from (x, y) goes in the unit direction (dx, dy) before it meets the circle, if ever."""
    to_x, to_y, radius = circle[0] - x, circle[1] - y, circle[2]
    along, aside = to_x * dx + to_y * dy, to_x * dy - to_y * dx
    if along < 0 or abs(aside) > radius:
        return math.inf
    return max(0.0, along - math.sqrt(radius * radius - aside * aside))


def clear_range(x: float, y: float, dx: float, dy: float, rocks: Rocks) -> float:
    """How far a beam would reach."""
    walls = [
        ((size if way > 0 else 0) - at) / way for at, way, size in ((x, dx, WIDTH), (y, dy, HEIGHT)) if way
    ]
    return min([BEAM_RANGE, *walls, *(ray_to_circle(x, y, dx, dy, rock) for rock in rocks)])


# Predicted: these run on clients too.


def fly(world: tt.World, ship: Ship, controls: Controls, rocks: Rocks) -> None:
    dt, dx, dy = world.dt, controls.dx, controls.dy
    if dx * dx + dy * dy > 1:
        dx, dy = tt.math.normalize(dx, dy)
    vx, vy = ship.vx + (dx * THRUST - ship.vx * DRAG) * dt, ship.vy + (dy * THRUST - ship.vy * DRAG) * dt
    if ship.dash_wait:
        ship.dash_wait -= 1
    elif controls.dash:
        dx, dy = tt.math.normalize(dx, dy) if dx or dy else (tt.math.cos(ship.aim), tt.math.sin(ship.aim))
        vx, vy = vx + dx * DASH_SPEED, vy + dy * DASH_SPEED
        ship.dash_wait = ticks(world, DASH_RELOAD)
        world.emit(Dash(player=ship.owner))
    x, y = ship.x + vx * dt, ship.y + vy * dt
    for rock_x, rock_y, radius in rocks:
        reach = radius + SHIP_RADIUS
        if -reach < x - rock_x < reach and tt.math.hypot(x - rock_x, y - rock_y) < reach:
            out_x, out_y = tt.math.normalize(x - rock_x, y - rock_y)
            x, y = rock_x + out_x * reach, rock_y + out_y * reach
            inward = min(0.0, vx * out_x + vy * out_y) * (1 + BOUNCE)
            vx, vy = vx - inward * out_x, vy - inward * out_y
    if not SHIP_RADIUS <= x <= WIDTH - SHIP_RADIUS:
        x, vx = tt.math.clamp(x, SHIP_RADIUS, WIDTH - SHIP_RADIUS), -vx * BOUNCE
    if not SHIP_RADIUS <= y <= HEIGHT - SHIP_RADIUS:
        y, vy = tt.math.clamp(y, SHIP_RADIUS, HEIGHT - SHIP_RADIUS), -vy * BOUNCE
    ship.x, ship.y, ship.vx, ship.vy, ship.aim = x, y, vx, vy, controls.aim


def shoot(world: tt.World, ship: Ship, controls: Controls, rocks: Rocks) -> None:
    if ship.spread_left:
        ship.spread_left -= 1
    if ship.gun_wait:
        ship.gun_wait -= 1
    elif controls.fire:
        ship.gun_wait = ticks(world, GUN_RELOAD)
        for turn in (-SPREAD, 0, SPREAD) if ship.spread_left else (0,):
            dx, dy = tt.math.cos(ship.aim + turn), tt.math.sin(ship.aim + turn)
            world.spawn(
                Bullet,
                owner=ship.owner,
                x=ship.x + dx * SHIP_RADIUS,
                y=ship.y + dy * SHIP_RADIUS,
                vx=dx * BULLET_SPEED,
                vy=dy * BULLET_SPEED,
                gone_at=world.tick + ticks(world, BULLET_SECONDS),
            )
    if ship.beam_wait:
        ship.beam_wait -= 1
        if ship.beaming:
            ship.beaming = False
    elif controls.beam:
        ship.beaming, ship.beam_wait = True, ticks(world, BEAM_RELOAD)
        length = clear_range(ship.x, ship.y, tt.math.cos(ship.aim), tt.math.sin(ship.aim), rocks)
        world.emit(Beam(player=ship.owner, x=ship.x, y=ship.y, aim=ship.aim, length=length))


def move_bullet(world: tt.World, bullet: Bullet, rocks: Rocks) -> None:
    bullet.x = x = bullet.x + bullet.vx * world.dt
    bullet.y = y = bullet.y + bullet.vy * world.dt
    if world.tick >= bullet.gone_at or not (0 <= x <= WIDTH and 0 <= y <= HEIGHT):
        world.despawn(bullet)
    for rock_x, rock_y, radius in rocks:
        if -radius < x - rock_x < radius and tt.math.hypot(x - rock_x, y - rock_y) < radius:
            world.despawn(bullet)


# The server's alone.


def land_bullets(world: tt.World, ships: Places) -> None:
    for bullet in world[Bullet]:
        for ship in touching(ships, bullet.x, bullet.y, SHIP_RADIUS + 4):
            if bullet.alive and ship.owner != bullet.owner:
                hurt(world, ship, bullet.owner, BULLET_DAMAGE)
                world.despawn(bullet)


def touching(ships: Places, x: float, y: float, reach: float) -> list[Ship]:
    return [
        ship
        for ship, ship_x, ship_y in ships
        if -reach < x - ship_x < reach and tt.math.hypot(x - ship_x, y - ship_y) < reach and ship.hp > 0
    ]


def land_beam(world: tt.World, ship: Ship) -> None:
    """The beam goes through ships. It hits them where the shooter saw them, not where they are now."""
    ship.beaming = False
    dx, dy = tt.math.cos(ship.aim), tt.math.sin(ship.aim)
    length = clear_range(ship.x, ship.y, dx, dy, rocks_of(world))
    for seen in world.seen_by(ship.owner)[Ship]:
        distance = ray_to_circle(ship.x, ship.y, dx, dy, (seen.x, seen.y, SHIP_RADIUS + 4))
        target = world.get(Ship, seen.id)
        if target and target != ship and distance <= length and seen.hp > 0 and target.hp > 0:
            hurt(world, target, ship.owner, BEAM_DAMAGE)


def hurt(world: tt.World, ship: Ship, by: int, damage: int) -> None:
    if ship.shielded or not world.one(Match).playing:
        damage = 0
    ship.hp = max(0, ship.hp - damage)
    world.emit(Hit(player=ship.owner, by=by, damage=damage, fatal=ship.hp == 0))
    if ship.hp == 0:
        ship.vx = ship.vy = 0
        pilot = world.one(Pilot, owner=ship.owner)
        pilot.deaths, pilot.respawn_at = pilot.deaths + 1, world.tick + ticks(world, RESPAWN)
        world.one(Pilot, owner=by).kills += 1


def respawn(world: tt.World, ship: Ship, shield_seconds: float = SPAWN_SHIELD) -> None:
    """At the one of a few open spots that is furthest from danger."""
    rivals = [(other.x, other.y) for other in world[Ship] if other != ship and other.hp > 0]

    def safety(spot: tuple[float, float]) -> float:
        return min((tt.math.hypot(spot[0] - x, spot[1] - y) for x, y in rivals), default=0)

    x, y = max((open_spot(world, margin=60) for _ in range(3)), key=safety)
    world.teleport(
        ship, x=x, y=y, vx=0, vy=0, hp=FULL_HP, shielded=True, beam_wait=0, dash_wait=0, spread_left=0
    )
    world.one(Pilot, owner=ship.owner).shield_until = world.tick + ticks(world, shield_seconds)


def hand_out_pickups(world: tt.World, ships: Places) -> None:
    if world.tick % ticks(world, PICKUP_EVERY) == 1 and len(world[Pickup]) < PICKUPS:
        x, y = open_spot(world, margin=60)
        world.spawn(Pickup, x=x, y=y, power=world.random.choice(list(Power)))
    for pickup in world[Pickup]:
        if takers := touching(ships, pickup.x, pickup.y, SHIP_RADIUS + PICKUP_RADIUS):
            collect(world, takers[0], pickup)


def collect(world: tt.World, ship: Ship, pickup: Pickup) -> None:
    if pickup.power is Power.REPAIR:
        ship.hp = min(FULL_HP, ship.hp + REPAIR_HP)
    elif pickup.power is Power.SPREAD:
        ship.spread_left = ticks(world, POWER)
    else:
        ship.shielded = True
        world.one(Pilot, owner=ship.owner).shield_until = world.tick + ticks(world, POWER / 2)
    world.emit(Collected(player=ship.owner, power=pickup.power))
    world.despawn(pickup)


def open_spot(world: tt.World, margin: float) -> tuple[float, float]:
    """A random place that far from the walls and, if a few tries can find one, from every rock."""
    rocks = rocks_of(world)
    for _ in range(20):
        x, y = world.random.uniform(margin, WIDTH - margin), world.random.uniform(margin, HEIGHT - margin)
        if all(tt.math.hypot(x - rock_x, y - rock_y) > radius + margin for rock_x, rock_y, radius in rocks):
            break
    return x, y
