"""The game in the guide to physics runs as shown."""

import truetick as tt
from truetick.replay import Recording

from tests.test_docs import MAKING, python_in


def test_the_balls_land_and_a_seek_past_a_drop_matches(tmp_path):
    rules = tmp_path / "balls.py"
    rules.write_text("".join(python_in(MAKING / "physics.md")), encoding="utf-8")
    with tt.Run(rules, tick_rate=20, record=tmp_path / "balls.ttr") as run:
        controls = run._simulation.schema.input
        player = run.join()
        run.step(ticks=560)
        for _ in range(5):
            run.step({player: controls(drop=True)}, ticks=25)
        balls = run.world.all(run.world.kinds[0])
        assert 0 < len(balls) <= 5
        assert any(460 < ball.y < 490 and abs(ball.vy) < 1 for ball in balls)
    with Recording(tmp_path / "balls.ttr", rules) as recording:
        assert recording.seek(680).matches
