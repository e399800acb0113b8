"""A counter that leaks: a bullet that flies off the map is never counted as gone, until the gun jams."""

import truetick as tt

FLYING_MAX = 5


class Controls(tt.Input):
    up = tt.Button()
    fire = tt.Press()


class Gun(tt.Entity):
    flying = tt.Int()


class Bullet(tt.Entity):
    y = tt.Float()
    speed = tt.Float()


class LeakingCounter(tt.Game):
    input = Controls
    entities = (Gun, Bullet)

    def join(self, world, player):
        world.spawn(Gun, owner=player)

    def step(self, world, inputs):
        for gun in world[Gun]:
            controls = inputs[gun.owner]
            if controls.fire and gun.flying < FLYING_MAX:
                gun.flying += 1
                world.spawn(Bullet, owner=gun.owner, y=10, speed=1 if controls.up else -1)
        for bullet in world[Bullet]:
            bullet.y += bullet.speed
            gun = world.one(Gun, owner=bullet.owner)
            if bullet.y < 0:
                gun.flying -= 1
                world.despawn(bullet)
            elif bullet.y > 30:
                # FIX: gun.flying -= 1
                world.despawn(bullet)


FIND = "any(gun.flying == FLYING_MAX and not world.all(Bullet, owner=gun.owner) for gun in Gun)"


def play(run, dice):
    players = [run.join() for _ in range(2)]
    for _ in range(150):
        controls = {player: Controls(up=dice.random() < 0.15, fire=dice.random() < 0.4) for player in players}
        run.step(controls, ticks=10)
