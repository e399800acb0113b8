"""Seeded runs of random faults in memory: drops, stalls, freezes, packet loss, narrow links and large worlds.

    python -m tests.protocol.faults FIRST END [--processes N]

runs the seeds from FIRST up to END, and names each that fails. One seed alone gets a full traceback.
"""

import argparse
import math
import random
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

from truetick.protocol.server.requests import Pause
from truetick.testing import Network, Rig

from tests.games import Say, assert_agrees
from tests.protocol.fault_game import Truth, fault_game
from tests.protocol.fault_view import CheckingView

FAULTS = 10  # In each run.
JOIN_SECONDS_MAX = 30
RECOVERY_SECONDS_MAX = 30
# Besides a small one, the worlds that a seed may have. The narrow link takes seconds to carry either.
LARGE_WORLDS = ({"terrain_bytes": 150_000}, {"rocks": 8000})
NARROW_BYTES_PER_SECOND = 70_000
STARVED_BYTES_PER_SECOND = 400  # Less than the deltas of a small world need.


def run_faults(seed):
    """Raises if anything is wrong, and otherwise returns how many commands were sent."""
    dice = random.Random(seed)
    truth = Truth()
    hides = dice.random() < 0.2
    rapid_fire = seed % 5 == 4
    game = fault_game(truth, hides=hides, churns=dice.random() < 0.2, rapid_fire=rapid_fire)
    settings = dice.choice(LARGE_WORLDS) if dice.random() < 0.25 else {}
    rig = Rig(game, seed=seed, settings=settings, tick_rate=20, snapshot_rate=10)
    views = {}
    for spectate in [False, False, True][: dice.choice([2, 2, 2, 3])]:
        network = _random_network(dice, is_large=bool(settings))
        fps = dice.choice([7, 7, 12, 24])
        client = rig.join(network=network, fps=fps, clock_rate=dice.uniform(0.999, 1.001), spectate=spectate)
        views[client] = CheckingView(client, truth, hides=hides, rapid_fire=rapid_fire)
    _run_until(rig, lambda: all(client.frame for client in views), JOIN_SECONDS_MAX, "a client never joined")
    players = sorted(client.player for client in views if client.player)

    sent = defaultdict(list)
    for number in range(FAULTS):
        client = dice.choice(rig.clients)
        views[client].move = dice.choice([0, dice.uniform(-1, 1)])
        views[client].wants_to_fire = dice.random() < 0.7
        if client.player:
            client.send(Say(text=str(number)))
            sent[client.player].append(str(number))
        rig.run(dice.uniform(0, 0.5))
        # A drop may lose a press, and then the ship gives that shot's number to the next.
        _cause_a_fault(dice, rig, client, may_starve=not settings, may_drop=not rapid_fire)
        rig.run(dice.choice([0, 0, dice.uniform(0, 1)]))

    # The pause at the end would cut short the prediction of a shot.
    _recover(rig, lambda: truth.commands == sent and not any(view.is_firing for view in views.values()))
    assert truth.commands == sent, "a command did not run exactly once"
    assert sorted(client.player for client in views if client.player) == list(rig.world.players) == players
    for client, view in views.items():
        if not hides:
            assert_agrees(client._machine._session.newest, rig.world, client.player)
        view.check_at_the_end(rig.world)
    return sum(map(len, sent.values()))


def _random_network(dice, *, is_large):
    narrow_rate = NARROW_BYTES_PER_SECOND if is_large else NARROW_BYTES_PER_SECOND / 10
    return Network(
        lag=dice.uniform(0, 0.3),
        jitter=dice.uniform(0, 0.05),
        stall=dice.choice([0, 0.4]),
        stall_every=2,
        loss=dice.choice([0, 0, 0.02, 0.02 if is_large else 0.1]),
        bytes_per_second=dice.choice([math.inf, narrow_rate]),
    )


def _cause_a_fault(dice, rig, client, *, may_starve, may_drop):
    seconds = dice.uniform(0, 1.5)
    drops = [
        lambda: client.drop(seconds),
        lambda: client.drop(seconds / 10),
        lambda: client.drop(seconds, noticed=False),
    ]
    faults = [
        *(drops if may_drop else ()),
        lambda: client.stall(seconds, up=dice.random() < 0.5),
        lambda: client.stall(seconds, down=False),
        lambda: client.freeze(seconds),
        lambda: client.hitch(seconds),
        lambda: rig.freeze(seconds / 3),
    ]
    if may_starve:
        faults.append(lambda: client.set_network(Network(lag=0.1, bytes_per_second=STARVED_BYTES_PER_SECOND)))
    dice.choice(faults)()


def _recover(rig, commands_have_run):
    """Let every client catch up, and then stop the clock so that all of them draw the same tick."""

    def have_drawn(tick):
        return all(client.frame.connected and client.world.tick >= tick for client in rig.clients)

    for client in rig.clients:
        # Only a link that cannot carry the deltas is mended. On any other, the client must catch up as it is.
        if client._network.bytes_per_second == STARVED_BYTES_PER_SECOND:
            client.set_network(Network())
    _run_until(rig, commands_have_run, RECOVERY_SECONDS_MAX, "a command did not run exactly once")
    # The second round is for any press that was still on its way during the first.
    for _ in range(2):
        soon = rig.world.tick + 4
        _run_until(rig, lambda: have_drawn(soon), RECOVERY_SECONDS_MAX, "a client never caught up")  # noqa: B023
    rig._server.room.request(Pause())

    def all_stand_still():
        return have_drawn(rig.world.tick) and all(client.frame.speed == 0 for client in rig.clients)

    _run_until(rig, all_stand_still, RECOVERY_SECONDS_MAX, "a client never drew the last tick")


def _run_until(rig, condition, seconds_max, complaint):
    give_up_at = rig.time + seconds_max
    while not condition():
        assert rig.time < give_up_at, complaint
        rig.run(0.1)


def _failure_of(seed):
    try:
        run_faults(seed)
    except Exception as error:
        return f"seed {seed}: {error!r}"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int, nargs="?", help="One past the last seed.")
    parser.add_argument("--processes", type=int, default=1)
    arguments = parser.parse_args()
    if not __debug__:
        parser.error("the checks are assertions, so run this without -O")
    if arguments.end is None:
        run_faults(arguments.first)
        print("it passed")
        return 0
    seeds = range(arguments.first, arguments.end)
    if not seeds or arguments.processes < 1:
        parser.error("give at least one seed and one process")
    began = time.monotonic()
    failures = 0
    with ProcessPoolExecutor(arguments.processes) as pool:
        for failure in filter(None, pool.map(_failure_of, seeds, chunksize=10)):
            failures += 1
            print(failure, flush=True)
    print(f"{len(seeds) - failures} of {len(seeds)} seeds passed, in {time.monotonic() - began:.0f} s")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
