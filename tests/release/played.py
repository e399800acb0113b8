"""For .ci/release: checks in a recording that each client joined and was heard, and that the window drew.

python -m tests.release.played RECORDING GAME SCREENSHOT
"""

import sys

import pygame

from truetick.replay import Recording

if __name__ == "__main__":
    path, game, screenshot = sys.argv[1:]
    joined = set()
    steered = set()
    commanded = set()
    with Recording(path, game) as recording:
        for moment in recording:
            names = {number: player.name for number, player in moment.world.players.items()}
            joined.update(names.values())
            steered.update(names[number] for number, keys in moment.inputs.items() if keys != type(keys)())
            commanded.update(names[number] for number, _ in moment.commands)
    assert joined == {"visitor", "bot 1", "bot 2", "window"}, joined
    assert "visitor" in steered, steered
    assert steered & {"bot 1", "bot 2"}, steered  # In pong, one of the two may have no need to move.
    assert "visitor" in commanded or game == "pong", commanded
    pixels = pygame.surfarray.array3d(pygame.image.load(screenshot))
    assert (pixels != pixels[0, 0]).any(), "the window is blank, so it had no snapshot to draw"
