import numpy as np
import pygame
from flock import Bird, Controls, Flock, Hawk
from flock_view import SKY, FlockView

import truetick as tt
from truetick_client import RigWindow


def agreement(birds):
    """From 0 if neighbours head anywhere, to 1 if they head the same way."""
    i, j = tt.space.pairs(birds, 16)
    return np.mean(birds.dx[i] * birds.dx[j] + birds.dy[i] * birds.dy[j])


def test_neighbours_come_to_fly_together():
    with tt.Run(Flock) as run:
        run.step()
        assert agreement(run.world[Bird]) < 0.3
        run.step(ticks=60)
        assert agreement(run.world[Bird]) > 0.7


def test_a_hawk_steers_and_its_catch_is_replaced():
    with tt.Run(Flock) as run:
        ann = run.join("ann")
        run.step({ann: Controls(dy=1)}, ticks=30)
        hawk = run.world.one(Hawk)
        assert np.isclose(hawk.heading, np.pi / 2)
        assert hawk.caught > 0
        assert len(run.world[Bird]) == 5000


def test_the_view_draws(truetick_rig):
    rig = truetick_rig(Flock)
    window = RigWindow(rig.join("ann", fps=10), FlockView)
    rig.run(0.3)
    assert (pygame.surfarray.array3d(window.screen) != SKY).any(axis=2).sum() > 5000
