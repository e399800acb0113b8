"""Two policies play a minute of pong, with no network and as fast as it goes: python experiment.py"""

import truetick as tt
from truetick.games.pong import Ball, Controls, Paddle, Pong, Score

with tt.Run(Pong, seed=1, record="experiment.ttr") as run:
    eagerness = {run.join("keen"): 1 / 20, run.join("lazy"): 1 / 400}
    run.step()
    while run.world.tick < 3600:
        ball = run.world.one(Ball)
        run.step({p.owner: Controls(move=(ball.y - p.y) * eagerness[p.owner]) for p in run.world[Paddle]})
    print(run.world.one(Score))
