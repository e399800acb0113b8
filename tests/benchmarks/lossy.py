"""python -m tests.benchmarks.lossy: play with real packet loss, beside the same on the rig. It needs root.

The round trip is 80 ms, and keys change four times a second. Only inputs that change something count as late
or in time, so that sending more repeats cannot flatter the figure.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter

from truetick.testing import Network, Rig

from tests.benchmarks import firing_range, key_players, namespaces
from tests.benchmarks.key_players import KeyPlayer
from tests.benchmarks.late_inputs import counting_inputs
from tests.benchmarks.measuring import HERE, PIPES, ask
from tests.processes import started

ROUND_TRIP = 0.08
WARM_UP_SECONDS = 5
IDLE_SECONDS = 5


def added(totals, counts):
    """All players' totals and the server's counts, as one Counter."""
    result = Counter(counts)
    for one in totals:
        result.update(one)
    return result


def figures(step, players, seconds):
    """`step(order, seconds)` has the players press keys or be idle for that long, and returns the totals."""
    before = step("press", WARM_UP_SECONDS)
    busy = step("press", seconds)
    busy.subtract(before)
    before = step("idle", 1)
    idle = step("idle", IDLE_SECONDS)
    idle.subtract(before)
    result = {
        "frames extrapolated or frozen, %": 100 * busy["starved_frames"] / busy["frames"],
        "frames frozen, %": 100 * busy["frozen_frames"] / busy["frames"],
        "buffer, ms": 1000 * busy["buffered"] / busy["frames"],
        "lead past the newest snapshot, ms": 1000 * busy["lead"] / busy["frames"],
        "changed inputs a second": busy["changes"] / players / seconds,
        "changed inputs late, %": 100 * busy["late changes"] / busy["changes"],
        "all messages late, %": 100 * busy["late messages"] / busy["messages"],
        "own corrections a minute": 60 * busy["corrections"] / players / seconds,
        "messages up a second": busy["messages"] / players / seconds,
        "idle messages up a second": idle["messages"] / players / IDLE_SECONDS,
    }
    for unit in ("packets", "bytes"):
        if unit in idle:
            result[f"idle {unit} up a second, with TCP's own"] = idle[unit] / players / IDLE_SECONDS
    return result


def on_real_link(network, players, seconds, python=sys.executable):
    """The players run under that Python. The server is always today's."""
    with (
        namespaces.lossy_link(network.lag, network.loss) as (near, far),
        tempfile.TemporaryDirectory() as folder,
    ):
        serve = [sys.executable, "-m", "tests.benchmarks.late_inputs", "serve", firing_range.__file__]
        serve += [f"--host={far.address}", "--port=0", "--json", "--no-record"]
        with started([*far.enter, *serve], cwd=HERE.parents[1], stderr=subprocess.DEVNULL, **PIPES) as server:
            url = json.loads(server.stdout.readline())["url"]
            play = [*near.enter, python, key_players.__file__, url, players]
            with started(play, cwd=folder, **PIPES) as clients:

                def tell(order):
                    print(order, file=clients.stdin, flush=True)
                    return json.loads(clients.stdout.readline())

                def step(order, seconds):
                    tell(order)
                    time.sleep(seconds)
                    sent = dict(zip(("bytes", "packets"), near.sent(), strict=True))
                    return added(tell(order), ask(server) | sent)

                return figures(step, players, seconds)


def join_rig(rig, network, seed):
    player, client = KeyPlayer(seed), rig.join(network=network, fps=key_players.FPS)
    client.controls = lambda frame: firing_range.Controls(run=player.run(rig.time))
    client.on_frame = lambda frame: player.saw(client.vitals)
    return player


def on_rig(network, players, seconds):
    with counting_inputs() as counts:
        rig = Rig(firing_range.Range)
        joined = []
        for seed in range(players):
            joined.append(join_rig(rig, network, seed))
            rig.run(0.0437)  # So that each one's frames begin at another point of the tick.

        def step(order, seconds):
            for player in joined:
                player.presses = order == "press"
            rig.run(seconds)
            return added([player.totals() for player in joined], counts)

        return figures(step, players, seconds)


def loss():
    """The target is for this link: under 2% of changed inputs late, and under 10 corrections a minute."""
    namespaces.require()
    return on_real_link(Network(lag=ROUND_TRIP, loss=0.02), players=4, seconds=120)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loss", type=float, nargs="+", default=[0, 1, 2, 5], metavar="PERCENT")
    parser.add_argument("--players", type=int, default=4)
    parser.add_argument("--seconds", type=float, default=120, help="of pressing keys, for each column")
    parser.add_argument("--release", metavar="FOLDER", help="a virtual environment whose client plays too")
    arguments = parser.parse_args()
    namespaces.require()
    for percent in arguments.loss:
        run = (Network(lag=ROUND_TRIP, loss=percent / 100), arguments.players, arguments.seconds)
        columns = {"real": on_real_link(*run), "rig": on_rig(*run)}
        if arguments.release:
            columns["release"] = on_real_link(*run, os.path.abspath(f"{arguments.release}/bin/python"))
        print(f"{f'{percent:g}% loss':46}" + "".join(f"{name:>9}" for name in columns))
        for figure in columns["real"]:
            cells = [f"{column[figure]:9.2f}" if figure in column else " " * 9 for column in columns.values()]
            print(f"  {figure:44}" + "".join(cells), flush=True)


if __name__ == "__main__":
    main()
