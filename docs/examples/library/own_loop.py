"""pong inside a pygame loop of your own. With `truetick serve pong` running: python own_loop.py [URL]"""

import sys

import pygame

import truetick_client
from truetick.games.pong import HEIGHT, REACH, WIDTH, Ball, Controls, Paddle, Pong

pygame.init()
screen, clock = pygame.display.set_mode((WIDTH, HEIGHT)), pygame.time.Clock()

with truetick_client.connect(*sys.argv[1:], game=Pong) as client:
    while not any(event.type == pygame.QUIT for event in pygame.event.get()):
        keys = pygame.key.get_pressed()
        frame = client.update(Controls(move=keys[pygame.K_DOWN] - keys[pygame.K_UP]))
        screen.fill("black")
        if frame is not None:
            ball = frame.world.one(Ball)
            pygame.draw.circle(screen, "white", (ball.x, ball.y), 8)
            for paddle in frame.world[Paddle]:
                pygame.draw.rect(screen, "gold", (paddle.x - 5, paddle.y - REACH, 10, 2 * REACH))
        pygame.display.flip()
        clock.tick(60)
