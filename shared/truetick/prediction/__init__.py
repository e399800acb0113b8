"""Turns snapshots into frames: blending between them, predicting ahead of them, and smoothing.

The server sends the state of the world, a snapshot, perhaps 20 times a second, and each is old when it
arrives. A client that only drew the newest one would stutter, and would answer a key press a whole round
trip late. Four techniques hide that.

Interpolation delay. The client draws the world a little in the past, so that it nearly always has a snapshot
on each side of the moment that it draws, and can blend the two. `timeline.py` chooses that moment, from the
travel times that `lag.py` measures. `scene.py` holds the snapshots and blends them.

Prediction. The player's own entities must not be in the past. So the client takes the newest snapshot, and
runs the game's `control` hook on it with the inputs that the server has not yet confirmed. It draws the
result, which is what the server will most likely have once those inputs reach it. `predictor.py` drives
this, and `control_run.py` runs the hook.

Reconciliation. The server is always right, so each new snapshot replaces the prediction with one that starts
from that snapshot. An entity or event that was predicted is matched with the server's own, so that it shows
only once. `spawns.py` matches entities, and `events.py` events.

Smoothing. Where the new prediction differs from the old, the entity is not made to jump. It is drawn where it
was, and glides to where it should be. That is `smoothing.py`.

`frame.py` is the result: what a game's view is given to draw.
"""
