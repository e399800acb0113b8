"""An arena pilot that hunts, circles, leads its shots and grabs pickups, and is human enough to beat."""

import math

import truetick as tt
from truetick.games import arena
from truetick.games.arena import Controls, Hit, Pickup, Power, Say, Ship
from truetick_client import Bot, Frame

TAUNTS = ("got you", "too slow", "sorry, not sorry", "nice try", "who's next?")
TURN_SPEED = 5  # Radians a second.


class ArenaBot(Bot):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.aim, self.aim_error, self.circling, self.rethink_at = 0.0, 0.0, 1, 0.0
        self.favourite_range = self.random.uniform(220, 380)
        self.trigger_happy = True

    def controls(self, frame: Frame) -> Controls:
        ships = [ship for ship in frame.world[Ship] if ship.hp > 0]
        me = next((ship for ship in ships if ship.owner == frame.player), None)
        if me is None:
            return Controls(aim=self.aim)
        if frame.time >= self.rethink_at:
            self.rethink_at = frame.time + self.random.uniform(0.4, 1.2)
            self.aim_error = self.random.gauss(0, 0.09)
            self.circling = self.random.choice((self.circling, self.circling, -self.circling))
            self.trigger_happy = self.random.random() < 0.75
        hits = [event for event in frame.events if isinstance(event, Hit)]
        if any(hit.fatal and hit.by == me.owner for hit in hits) and self.random.random() < 0.15:
            frame.send(Say(text=self.random.choice(TAUNTS)))

        def distance(thing: Ship | Pickup) -> float:
            return math.hypot(thing.x - me.x, thing.y - me.y)

        rocks = arena.rocks_of(frame.world)
        target = min((ship for ship in ships if ship != me), key=distance, default=None)
        wanted = [p for p in frame.world[Pickup] if p.power is not Power.REPAIR or me.hp < arena.FULL_HP]
        pickup = min(wanted, key=distance, default=None)
        go_x, go_y = tt.math.normalize(arena.WIDTH / 2 - me.x, arena.HEIGHT / 2 - me.y)
        lined_up = False
        if target:
            far = distance(target)
            to_x, to_y = tt.math.normalize(target.x - me.x, target.y - me.y)
            in_sight = arena.clear_range(me.x, me.y, to_x, to_y, rocks) > far
            closer = tt.math.clamp((far - self.favourite_range) / 120, -1, 1) if in_sight else 1
            go_x, go_y = (
                to_x * closer - to_y * self.circling * 0.7,
                to_y * closer + to_x * self.circling * 0.7,
            )
            lead = far / arena.BULLET_SPEED * bool(me.beam_wait)  # The beam needs none.
            angle = math.atan2(target.y + target.vy * lead - me.y, target.x + target.vx * lead - me.x)
            turn = tt.math.angle_diff(angle + self.aim_error, self.aim)
            self.aim += tt.math.clamp(turn, -TURN_SPEED * frame.dt, TURN_SPEED * frame.dt)
            lined_up = in_sight and abs(turn) < 0.15 and far < 600
        if pickup and (distance(pickup) < 300 or me.hp < 40 or not target):
            go_x, go_y = tt.math.normalize(pickup.x - me.x, pickup.y - me.y)
        for x, y, radius in rocks:
            push = max(0.0, 1 - (math.hypot(me.x - x, me.y - y) - radius) / 90) * 1.6
            away_x, away_y = tt.math.normalize(me.x - x, me.y - y)
            go_x += (away_x + away_y * self.circling * 0.5) * push
            go_y += (away_y - away_x * self.circling * 0.5) * push
        go_x, go_y = tt.math.normalize(go_x, go_y)
        return Controls(
            dx=round(go_x * 0.85, 1),
            dy=round(go_y * 0.85, 1),
            aim=self.aim,
            fire=lined_up and self.trigger_happy,
            beam=lined_up and not me.beam_wait and self.random.random() < frame.dt,
            dash=any(hit.player == me.owner for hit in hits) and self.random.random() < 0.3,
        )
