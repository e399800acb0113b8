"""python key_players.py URL COUNT: players of the firing range whose keys change four times a second.

Each line on stdin, `press` or `idle`, says what to do next, and is answered with the totals so far. It stops
with stdin. This file imports nothing of the tests, so that a release's Python can run it too.
"""

import json
import queue
import random
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import truetick_client

FPS = 60
FROZEN_SECONDS = 0.0999  # This far past the newest snapshot, a client stops extrapolating.


class KeyPlayer:
    """Starts and stops running, and adds up how each frame went."""

    def __init__(self, seed):
        self.presses = True
        self._dice = random.Random(seed)
        self._running = False
        self._toggle_at = 0.0
        self._sums = {"buffered": 0.0, "lead": 0.0, "frozen_frames": 0}

    def run(self, now):
        """The value of the input's axis."""
        if now >= self._toggle_at:
            self._running = self.presses and not self._running
            self._toggle_at = now + self._dice.uniform(0.15, 0.35) - 0.5 / FPS
        return self._running

    def saw(self, vitals):
        self._vitals = vitals
        self._sums["buffered"] += vitals.buffered
        self._sums["frozen_frames"] += vitals.buffered < -FROZEN_SECONDS
        # From the newest snapshot to the tick predicted: how long an input takes to be seen confirmed.
        self._sums["lead"] += vitals.lead - vitals.buffered

    def totals(self):
        counts = {name: getattr(self._vitals, name) for name in ("frames", "starved_frames", "corrections")}
        return self._sums | counts


def play(url, count):
    orders = queue.SimpleQueue()

    def read_orders():
        for line in sys.stdin:
            orders.put(line.strip())
        orders.put("stop")

    threading.Thread(target=read_orders, daemon=True).start()
    rules = Path(__file__).with_name("firing_range.py")
    with ExitStack() as stack:
        clients = [stack.enter_context(truetick_client.connect(url, game=rules)) for _ in range(count)]
        players = [KeyPlayer(seed) for seed in range(count)]
        input_types = {}
        due = time.perf_counter()
        while True:
            for client, player in zip(clients, players, strict=True):
                input_type = input_types.get(client)
                if frame := client.update(input_type and input_type(run=player.run(due))):
                    input_types[client] = frame._schema.input
                    player.saw(client._link.vitals()[0])
            if len(input_types) == count and not orders.empty():
                order = orders.get()
                if order == "stop":
                    return
                for player in players:
                    player.presses = order == "press"
                print(json.dumps([player.totals() for player in players]), flush=True)
            due = max(due + 1 / FPS, time.perf_counter())
            time.sleep(max(0.0, due - time.perf_counter()))


if __name__ == "__main__":
    play(sys.argv[1], int(sys.argv[2]))
