"""For .ci/release: joins a server with the library, and waits until it shows the input and the command sent.

python -m tests.release.visiting URL GAME
"""

import sys

from truetick.games import arena, pong
from truetick_client import connect

from tests.processes import wait_until
from tests.release.games import fog

GREETING = "hello"


def play_until(client, controls, has_happened):
    return wait_until(lambda: (frame := client.update(controls)) and has_happened(frame))


def visit_pong(url):
    """Pong has no commands, and its own paddle is predicted, so only the recording can show the input."""
    with connect(url, name="visitor") as client:
        first = wait_until(client.update).world.tick
        play_until(client, pong.Controls(move=1), lambda frame: frame.world.tick > first + 30)


def visit_arena(url):
    with connect(url, name="visitor") as client:
        first = wait_until(client.update).world.tick
        play_until(client, arena.Controls(dx=1), lambda frame: frame.world.tick > first + 30)
        client.send(arena.Say(text=GREETING))
        play_until(client, None, lambda frame: GREETING in [getattr(one, "text", "") for one in frame.events])


def visit_fog(url):
    """Walk away until all the moths are out of sight."""
    with connect(url, name="visitor", game=fog.Fog) as client:
        client.send(fog.Say(text=GREETING))
        play_until(client, None, lambda frame: len(frame.world[fog.Moth]) > 0)
        play_until(client, fog.Keys(move=-1), lambda frame: len(frame.world[fog.Moth]) == 0)
        play_until(client, fog.Keys(move=-1), lambda frame: own_scout(frame).steps > 5)
        play_until(client, None, lambda frame: own_scout(frame).said == GREETING)


def own_scout(frame):
    return frame.world.one(fog.Scout, owner=frame.player)


if __name__ == "__main__":
    url, game = sys.argv[1:]
    visits = {"pong": visit_pong, "arena": visit_arena, "tests.release.games.fog": visit_fog}
    visits[game](url)
