"""A policy for pong: what it looks at, and what it does about that. Training finds its weights."""

import numpy as np

from truetick.games.pong import HEIGHT, WIDTH, Ball, Paddle

INPUTS = 4


def observe(world, player):
    """It reads only what a client has too, so the same function serves in training and in live play."""
    paddle = world.one(Paddle, owner=player)
    ball = world.one(Ball)
    return [paddle.y / HEIGHT - 0.5, ball.y / HEIGHT - 0.5, ball.vy / 300, abs(ball.x - paddle.x) / WIDTH]


def decide(weights, observation):
    return {"move": np.tanh(weights @ observation)}
