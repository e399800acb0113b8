"""Plays the firing range and measures how it feels. Tests run this on the rig, and benchmarks on sockets."""

import random

import numpy as np

from truetick.testing import Network

from tests.benchmarks.firing_range import SPEED, Controls, Runner, Target, gap

BAD = Network(lag=0.15, jitter=0.03)


class Tester:
    """Starts and stops running at random moments, and fires at the centre of the target as drawn."""

    __test__ = False

    def __init__(self, seed=0):
        self.dice = random.Random(seed)
        self.running, self.toggle_at, self.fire_at = False, 0.0, 0.0
        self.pressed = None  # When, and where the runner stood.
        self.responses, self.track = [], []
        self.frame, self.aiming, self.firing = None, True, False

    def controls(self, now):
        """A key goes down between two frames, at `toggle_at`, and the first frame after that sees it."""
        if self.frame is None:
            return None
        if now >= self.toggle_at:
            self.running = not self.running
            self.pressed = (self.toggle_at, self.runner().x) if self.running else None
            self.toggle_at = now + self.dice.uniform(0.15, 0.5)
        fire = self.firing and now >= self.fire_at
        if fire:
            self.fire_at = now + self.dice.uniform(0.05, 0.2)
        return Controls(run=self.running, fire=fire, aim=self.frame.world.one(Target).x * self.aiming)

    def runner(self):
        return self.frame.world.one(Runner, owner=self.frame.player)

    def saw(self, now, frame):
        self.frame = frame
        self.track.append((now, frame.world.one(Target).x))
        if self.pressed and self.runner().x != self.pressed[1]:
            self.responses.append(now - self.pressed[0])
            self.pressed = None

    def begin(self, vitals):
        """Forget all before now, and open fire."""
        self.responses, self.track, self.before, self.firing = [], [], vitals, True

    def speed_errors(self):
        times, places = np.array(self.track).T
        return np.abs(gap(places[1:], places[:-1]) / np.diff(times) / SPEED - 1)

    def figures(self, vitals):
        """Stop firing a second before calling this, so that the last shots have been judged."""
        before = self.before
        return {
            "key press to movement, worst, ms": 1000 * max(self.responses),
            "corrections": vitals.corrections - before.corrections,
            "starved frames, %": 100
            * (vitals.starved_frames - before.starved_frames)
            / (vitals.frames - before.frames),
            "frames within 5% of true speed, %": 100 * (self.speed_errors() <= 0.05).mean(),
            "beam hits, %": 100 * self.runner().hits / self.runner().shots,
        }


def on_rig(rig, **options):
    """A client of the rig, and the tester that plays it."""
    tester, client = Tester(), rig.join(**options)
    client.controls = lambda frame: tester.controls(rig.time)
    client.on_frame = lambda frame: tester.saw(rig.time, frame)
    return client, tester
