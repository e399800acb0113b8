"""What an environment's step, a fork and a reset cost, and the memory that Parquet takes."""

import random
import subprocess
import sys
import tempfile
import timeit

import numpy as np

import truetick as tt
from truetick.games import arena, pong

from tests.processes import TRUETICK


def least_us(work, number):
    return min(timeit.repeat(work, number=number, repeat=7)) * 1e6 / number


def step_us(env):
    env.reset(seed=1)
    actions = {agent: env.action_space(agent).sample() for agent in env.agents}

    def step():
        if not env.agents:
            env.reset()
        env.step(actions)

    return least_us(step, 2000)


def observe(world, player):
    paddle = world.one(pong.Paddle, owner=player)
    ball = world.one(pong.Ball)
    return np.array([paddle.x, paddle.y, ball.x, ball.y, ball.vx, ball.vy])


def environments():
    from mpe2 import simple_push_v3

    from truetick import rl

    ours = step_us(
        rl.parallel_env("pong", players=2, observe=observe, reward=lambda world, player, events: len(events))
    )
    theirs = step_us(simple_push_v3.parallel_env(max_cycles=1000))
    run = tt.Run("pong")
    players = [run.join(), run.join()]
    controls = dict.fromkeys(players, pong.Controls(move=1))
    tick = least_us(lambda: run.step(controls), 2000)
    fork = least_us(run.fork, 500)
    reset = least_us(run.reset, 500)
    return {
        "steps a second of pong": 1e6 / ours,
        "against simple_push": theirs / ours,
        "a tick, µs": tick,
        "a fork, in ticks": fork / tick,
        "a reset, in ticks": reset / tick,
        "a new Run, µs": least_us(lambda: tt.Run("pong"), 50),
    }


def record_arena(path, minutes):
    """Eight players who change their keys at random, four times a second."""
    dice = random.Random(1)
    with tt.Run("arena", record=path) as run:
        players = [run.join() for _ in range(8)]
        for _ in range(minutes * 240):
            controls = {
                player: arena.Controls(
                    dx=dice.uniform(-1, 1),
                    dy=dice.uniform(-1, 1),
                    aim=dice.uniform(0, 6),
                    fire=dice.random() < 0.5,
                )
                for player in players
            }
            run.step(controls, ticks=15)
    return path


def parquet():
    watch = (
        "import resource, subprocess as s, sys; s.check_call(sys.argv[1:]); print(resource.getrusage(-1)[2])"
    )
    figures = {}
    for minutes in (6, 60):
        with tempfile.TemporaryDirectory() as folder:
            export = [
                *TRUETICK,
                "export",
                record_arena(f"{folder}/a.ttr", minutes),
                "--format=parquet",
                "-o",
                folder,
            ]
            kilobytes = subprocess.check_output([sys.executable, "-c", watch, *export], text=True)
        figures[f"{minutes} minutes of the arena, MB of memory"] = int(kilobytes) / 1000
    return figures
