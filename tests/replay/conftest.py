import pytest

from truetick.testing import Network, Rig

from tests.games import Churn, Keys, Say


@pytest.fixture(scope="session")
def churned(tmp_path_factory):
    """Fifteen seconds at 20 Hz: 300 ticks, a keyframe every 60, two players, a command and a bookmark."""
    path = tmp_path_factory.mktemp("recordings") / "churn.ttr"
    rig = Rig(Churn, seed=3, tick_rate=20, snapshot_rate=10, record=path)
    ann, bob = rig.join("ann", network=Network(lag=0.2), fps=20), rig.join("=bob()", fps=20)
    ann.controls = lambda frame: Keys(move=frame.time % 1, fire=frame.world.tick % 7 == 0)
    rig.run(2)
    ann.send(Say(text="\x1b[2J;=1+1"))
    rig.run(3)
    ann.bookmark()
    rig.run(5)
    bob.disconnect()
    rig.run(5)
    rig.close()
    return path
