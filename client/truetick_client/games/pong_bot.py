"""A pong player that follows the ball, a little off centre, and can be beaten."""

import truetick as tt
from truetick.games.pong import HEIGHT, REACH, Ball, Controls, Paddle
from truetick_client import Bot, Frame


class PongBot(Bot):
    offset = 0.0

    def controls(self, frame: Frame) -> Controls:
        ball = frame.world.one(Ball)
        for paddle in frame.world.all(Paddle, owner=frame.player):
            coming = (paddle.x - ball.x) * ball.vx > 0
            if not coming:
                self.offset = self.random.uniform(-1.1, 1.1) * REACH
            target = ball.y + self.offset if coming else HEIGHT / 2
            return Controls(move=tt.math.clamp((target - paddle.y) / 60, -0.7, 0.7))
        return Controls()
