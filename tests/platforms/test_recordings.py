"""Recordings that were made on x86-64 with AVX-512. .ci/platforms verifies them on other platforms too."""

from pathlib import Path

import numpy as np
import pytest

import truetick as tt
from truetick.checking.check import plain_cpu
from truetick.games.pong import Paddle
from truetick.loading.rules import BUILT_IN
from truetick.replay import Recording
from truetick.replay.playback import Playback
from truetick.testing import Network, Rig

from tests.games import Blank, Keys, Thing, advance, game_with, simulate
from tests.processes import run

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", [*BUILT_IN, "kitchen", "labyrinth"])
def test_each_verifies_under_another_hash_seed_with_the_cpus_fast_paths_off(name):
    game = name if name in BUILT_IN else HERE / f"{name}.py"
    result = run("verify", HERE / f"{name}.ttr", "--game", game, PYTHONHASHSEED="77", **plain_cpu())
    assert (result.returncode, "replayed bit for bit" in result.stdout) == (0, True), result.stderr


def test_a_digest_treats_both_zeros_alike_wherever_they_are():
    grid = type("Grid", (tt.Entity,), {"cells": tt.Array(2), "x": tt.Float()})
    noise = type(
        "Noise", (tt.Event,), {"x": tt.Float(), "value": tt.Value(), "cells": tt.Array(1, np.float32)}
    )

    def digest(zero):
        def step(world, inputs):
            world.spawn(Thing, x=zero, lap=zero, path=(zero, [np.float32(zero)]))
            world.spawn(grid).cells[1] = zero
            world[grid].x[:] = zero
            world.emit(noise(x=zero, value=zero, cells=[zero]))

        simulation = simulate(game_with(entities=(Thing, grid), events=(noise,), step=step))
        advance(simulation)
        return simulation.digest()

    assert digest(-0.0) == digest(0.0) != digest(5e-324)


def test_ticks_and_ids_past_32_bits_work_on_the_wire_in_the_view_and_in_the_file(tmp_path):
    shot = type("Shot", (tt.Entity,), {"x": tt.Float(), "born": tt.Int()}, predicted="owner")

    class Shots(Blank):
        entities = (shot, Paddle)

        def control(self, world, inputs):
            world[shot].x += 1
            for player, keys in inputs.items():
                if keys.fire:
                    world.spawn(shot, owner=player, born=world.tick)

    rig = Rig(Shots, record=tmp_path / "run.ttr", _first_tick=2**32 - 40, _first_id=2**32 - 2)
    ann, watcher = rig.join(network=Network(lag=0.1)), rig.join(spectate=True)
    for _ in range(5):
        rig.run(0.25)
        ann.controls = Keys(fire=True)
        rig.run(1 / 60)
        ann.controls = None
    rig.run(1)
    rig.close()
    ids, born = list(range(2**32 - 2, 2**32 + 3)), rig.world[shot].born.tolist()
    with Recording(tmp_path, Shots) as exact, Recording(tmp_path) as stored:
        moment = exact.seek(2**32 + 80)
        shown = Playback(stored, moment.tick, moment.tick).advance(0).world
        assert moment.matches
    for table in (ann.world[shot], watcher.world[shot], moment.world[shot], shown[shown.kinds[0]]):
        assert (table.id.tolist(), table.born.tolist()) == (ids, born)
    assert (born[0] < 2**32 < born[-1], ann.vitals.corrections) == (True, 0)
