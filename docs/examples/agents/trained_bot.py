"""Plays the trained policy on a live server. Start `truetick serve pong` first."""

import sys
import time

import numpy as np
from policy import decide, observe

from truetick import rl
from truetick.games.pong import Controls, Paddle
from truetick_client import connect

weights = np.load("weights.npy")
with connect(*sys.argv[1:], name="policy") as client:
    controls = None
    while True:
        frame = client.update(controls)
        if frame and frame.world.all(Paddle, owner=frame.player):
            controls = rl.controls_for(Controls, decide(weights, observe(frame.world, frame.player)))
        time.sleep(1 / 60)
