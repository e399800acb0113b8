"""A game whose step takes a set time, and which notes when each tick really began."""

import atexit
import json
import time

import truetick as tt

starts = []
atexit.register(lambda: print(json.dumps(starts)))


class Busy(tt.Game):
    step_ms = tt.Setting(0.0)

    def step(self, world, inputs):
        starts.append(start := time.monotonic())
        while time.monotonic() - start < self.step_ms / 1000:
            pass
