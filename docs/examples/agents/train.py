"""Trains the policy against itself, and saves its weights and one recorded episode."""

import numpy as np
from policy import INPUTS, decide, observe

from truetick import rl

ROUNDS = 8
TRIES = 24  # In each round. The best few of them set where the next round looks.
BEST = 5


def reward(world, player, events):
    """Pong's only event is a goal. Both players lose by one, so they learn to keep the ball in play."""
    return -len(events)


def make_env(**options):
    return rl.parallel_env(
        "pong", players=2, observe=observe, reward=reward, ticks=4, max_steps=400, **options
    )


def play(env, weights, seed):
    observations, _ = env.reset(seed=seed)
    total = 0
    while env.agents:
        actions = {agent: decide(weights, seen) for agent, seen in observations.items()}
        observations, rewards, *_ = env.step(actions)
        total += rewards["player_1"]
    return total


env = make_env()
dice = np.random.default_rng(0)
mean = np.zeros(INPUTS)
spread = np.full(INPUTS, 10.0)
for number in range(ROUNDS):
    tries = dice.normal(mean, spread, (TRIES, INPUTS))
    scores = np.array(
        [play(env, weights, 2 * number) + play(env, weights, 2 * number + 1) for weights in tries]
    )
    best = tries[scores.argsort()[-BEST:]]
    mean = best.mean(axis=0)
    spread = best.std(axis=0) + 0.5
    print(f"round {number + 1}: {-scores.mean() / 2:.1f} goals in a game")

np.save("weights.npy", mean)
goals = abs(play(make_env(record="episodes"), mean, seed=100))
print(f"the trained policy let in {goals:.0f}")
