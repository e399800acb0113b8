"""A pong player that follows the ball, a little off centre, and can be beaten."""

import truetick as tt
from truetick.games.pong import HEIGHT, REACH, Ball, Controls, Paddle
from truetick_client import Bot, Frame

EFFORT_MAX = 0.7  # Of a paddle's full speed.
SLOWING_DISTANCE = 60  # The paddle slows as it nears its target, so that it does not overshoot.


class PongBot(Bot):
    """Meets the ball as it comes, and waits in the middle as it goes away."""

    offset = 0.0  # How far from the paddle's middle it tries to meet the ball. Beyond REACH, it misses.

    def controls(self, frame: Frame) -> Controls:
        paddles = frame.world.all(Paddle, owner=frame.player)
        if not paddles:
            return Controls()
        paddle = paddles[0]
        ball = frame.world.one(Ball)

        ball_is_coming = (paddle.x - ball.x) * ball.vx > 0
        if ball_is_coming:
            target_y = ball.y + self.offset
        else:
            target_y = HEIGHT / 2
            self.offset = self.random.uniform(-1.1, 1.1) * REACH
        move = (target_y - paddle.y) / SLOWING_DISTANCE
        return Controls(move=tt.math.clamp(move, -EFFORT_MAX, EFFORT_MAX))
