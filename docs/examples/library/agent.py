"""An asyncio agent among people. With `truetick serve pong` running: python agent.py [URL]"""

import asyncio
import sys

import truetick_client
from truetick.games.pong import Ball, Controls, Paddle, Pong


async def main() -> None:
    async with truetick_client.connect_async(*sys.argv[1:], game=Pong, name="agent") as client:
        async for frame in client.frames(fps=30):
            ball, paddle = frame.world.one(Ball), frame.world.one(Paddle, owner=frame.player)
            client.controls = Controls(move=(ball.y - paddle.y) / 20)
            for event in frame.events:
                print(event)


asyncio.run(main())
