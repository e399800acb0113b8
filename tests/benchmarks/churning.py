"""swarm in which 5% of the bodies are replaced for each snapshot, a third of them on each tick."""

from truetick.games.swarm import SIZE, TOP_SPEED, Body, Swarm


class Churning(Swarm):
    def step(self, world, inputs):
        super().step(world, inputs)
        count = self.bodies // 60
        world.despawn(world[Body].id[:count])
        x, y = world.random.uniform(0, SIZE, size=(2, count))
        vx, vy = world.random.uniform(-TOP_SPEED, TOP_SPEED, size=(2, count))
        world.spawn_many(Body, count, x=x, y=y, vx=vx, vy=vy)
