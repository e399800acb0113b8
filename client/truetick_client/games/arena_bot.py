"""An arena pilot that hunts, circles, leads its shots and grabs pickups, and is human enough to beat."""

import math

import truetick as tt
from truetick.games import arena
from truetick.games.arena import Controls, Hit, Pickup, Power, Say, Ship
from truetick_client import Bot, Frame

Direction = tuple[float, float]

TAUNTS = ("got you", "too slow", "sorry, not sorry", "nice try", "who's next?")
TAUNT_CHANCE = 0.15  # After a kill.
DODGE_CHANCE = 0.3  # Of dashing after being hit.
THROTTLE = 0.85  # Of a ship's full thrust.
TURN_SPEED = 5  # Radians a second.
AIM_TOLERANCE = 0.15  # Radians. It fires only when its aim is this close.
FIRING_RANGE = 600
PICKUP_RANGE = 300  # It breaks off a fight for a pickup that is this near.
LOW_HP = 40  # Below this, it goes for a pickup however far that is.
ROCK_MARGIN = 90  # It starts to steer away this far from a rock's edge.


class ArenaBot(Bot):
    """Circles the nearest ship and shoots at it. About once a second it changes its mind a little."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.favourite_range = self.random.uniform(220, 380)
        self.aim = 0.0
        self.rethink_at = 0.0
        # `rethink` changes these.
        self.aim_error = 0.0
        self.circling = 1  # Which way it goes round its target: 1 or −1.
        self.wants_to_fire = True

    def controls(self, frame: Frame) -> Controls:
        ships = [ship for ship in frame.world[Ship] if ship.hp > 0]
        me = next((ship for ship in ships if ship.owner == frame.player), None)
        if me is None:
            return Controls(aim=self.aim)
        if frame.time >= self.rethink_at:
            self.rethink(frame.time)
        hits = [event for event in frame.events if isinstance(event, Hit)]
        made_a_kill = any(hit.fatal and hit.by == me.owner for hit in hits)
        was_hit = any(hit.player == me.owner for hit in hits)
        if made_a_kill and self.chance(TAUNT_CHANCE):
            frame.send(Say(text=self.random.choice(TAUNTS)))

        rocks = arena.rocks_of(frame.world)
        others = [ship for ship in ships if ship != me]
        target = min(others, key=lambda ship: distance(me, ship), default=None)
        pickup = nearest_useful_pickup(frame, me)

        # With nothing better to do, it heads for the middle.
        heading = tt.math.normalize(arena.WIDTH / 2 - me.x, arena.HEIGHT / 2 - me.y)
        has_a_shot = False
        if target:
            in_sight = arena.clear_range(me.x, me.y, *direction(me, target), rocks) > distance(me, target)
            heading = self.circle(me, target, in_sight)
            is_aimed = self.turn_toward(me, target, frame.dt)
            has_a_shot = in_sight and is_aimed and distance(me, target) < FIRING_RANGE
        if pickup and (distance(me, pickup) < PICKUP_RANGE or me.hp < LOW_HP or not target):
            heading = direction(me, pickup)
        for x, y, radius in rocks:
            heading = self.avoid_rock(me, heading, x, y, radius)

        dx, dy = tt.math.normalize(*heading)
        return Controls(
            dx=round(dx * THROTTLE, 1),
            dy=round(dy * THROTTLE, 1),
            aim=self.aim,
            fire=has_a_shot and self.wants_to_fire,
            # A chance of `dt` on each frame comes up about once a second, at any frame rate.
            beam=has_a_shot and not me.beam_wait and self.chance(frame.dt),
            dash=was_hit and self.chance(DODGE_CHANCE),
        )

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def rethink(self, now: float) -> None:
        self.rethink_at = now + self.random.uniform(0.4, 1.2)
        self.aim_error = self.random.gauss(0, 0.09)
        self.circling *= self.random.choice((1, 1, -1))
        self.wants_to_fire = self.chance(0.75)

    def circle(self, me: Ship, target: Ship, in_sight: bool) -> Direction:
        """Return a heading that goes round the target, and closes in or backs off to our favourite range."""
        approach = 1.0  # From −1, straight away from the target, to 1.
        if in_sight:
            approach = tt.math.clamp((distance(me, target) - self.favourite_range) / 120, -1, 1)
        sideways = self.circling * 0.7
        to_x, to_y = direction(me, target)
        return to_x * approach - to_y * sideways, to_y * approach + to_x * sideways

    def turn_toward(self, me: Ship, target: Ship, dt: float) -> bool:
        """Turn the aim toward where a shot would meet the target. Return whether it was nearly there."""
        flight_seconds = 0.0  # The beam hits at once.
        if me.beam_wait:
            flight_seconds = distance(me, target) / arena.BULLET_SPEED
        x = target.x + target.vx * flight_seconds
        y = target.y + target.vy * flight_seconds
        wanted = math.atan2(y - me.y, x - me.x) + self.aim_error
        turn = tt.math.angle_diff(wanted, self.aim)
        self.aim += tt.math.clamp(turn, -TURN_SPEED * dt, TURN_SPEED * dt)
        return abs(turn) < AIM_TOLERANCE

    def avoid_rock(self, me: Ship, heading: Direction, x: float, y: float, radius: float) -> Direction:
        """Return the heading, bent away from a rock and round it. The nearer the rock, the more it bends."""
        gap = math.hypot(me.x - x, me.y - y) - radius
        push = max(0.0, 1 - gap / ROCK_MARGIN) * 1.6
        sideways = self.circling * 0.5
        away_x, away_y = tt.math.normalize(me.x - x, me.y - y)
        dx, dy = heading
        dx += (away_x + away_y * sideways) * push
        dy += (away_y - away_x * sideways) * push
        return dx, dy


def distance(me: Ship, thing: Ship | Pickup) -> float:
    return math.hypot(thing.x - me.x, thing.y - me.y)


def direction(me: Ship, thing: Ship | Pickup) -> Direction:
    return tt.math.normalize(thing.x - me.x, thing.y - me.y)


def nearest_useful_pickup(frame: Frame, me: Ship) -> Pickup | None:
    is_damaged = me.hp < arena.FULL_HP
    useful = [pickup for pickup in frame.world[Pickup] if pickup.power is not Power.REPAIR or is_damaged]
    return min(useful, key=lambda pickup: distance(me, pickup), default=None)
