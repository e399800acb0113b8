"""`world.cached` as game code meets it."""

from functools import partial

import pytest

import truetick as tt
from truetick.errors import GameCrash, GameError
from truetick.testing import Rig
from truetick.world.cache import BUILDS_MAX

from tests.cached.coasting import DROP_TICKS, Coasting, Puck, Solver


def test_it_is_built_once_and_again_after_each_drop():
    built_on = []

    def build(world):
        built_on.append(world.tick)
        return object()

    class Game(Coasting):
        def start(self, world):
            world.cached(build)

        def step(self, world, inputs):
            assert world.cached(build) is world.cached(build)
            assert world.cached(self.make) is world.cached(self.make) is not world.cached(build)

        def make(self, world):
            return object()

    tt.Run(Game).step(ticks=2 * DROP_TICKS + 5)
    assert built_on == [0, 1, DROP_TICKS + 1, 2 * DROP_TICKS + 1]


def test_a_run_is_the_same_whether_or_not_it_records(tmp_path):
    def last_digest(record):
        with tt.Run(Coasting, record=record) as run:
            run.step(ticks=DROP_TICKS + 50)
            return run._simulation.digest()

    rig = Rig(Coasting)
    while rig.world.tick < DROP_TICKS + 50:
        rig.run(0.05)
    assert last_digest(None) == last_digest(tmp_path / "run.ttr") == rig._simulation.digest()


def test_a_look_from_outside_a_hook_changes_nothing():
    run = tt.Run(Coasting)
    unkept = run.world.cached(Solver)
    run.step(ticks=3)
    assert (unkept.age, run.world.cached(Solver).age) == (0, 3)


def with_a_lambda(world):
    world.cached(lambda world: 1)


def with_a_local_class(world):
    class Local(Solver):
        pass

    world.cached(Local)


def new_class():
    return type("New", (Solver,), {})


@pytest.mark.parametrize(
    ("use", "tick", "message"),
    [
        (with_a_lambda, 1, "new function each time"),
        (with_a_local_class, 1, "new function each time"),
        (lambda world: world.cached(partial(Solver)), 2, "new function each time"),
        (lambda world: world.cached(new_class()), BUILDS_MAX + 1, "new function each time"),
        (lambda world: world.cached(Solver(world)), 1, "takes a class or function"),
    ],
)
def test_a_build_that_could_never_be_found_again_raises(use, tick, message):
    class Game(Coasting):
        def step(self, world, inputs):
            use(world)

    with pytest.raises(GameCrash) as raised:
        tt.Run(Game).step(ticks=100)
    assert raised.value.tick == tick
    assert message in str(raised.value.error)


def test_two_lasting_builds_may_share_their_code():
    builds = [partial(lambda number, world: number, number) for number in (1, 2)]

    class Game(Coasting):
        def step(self, world, inputs):
            world.one(Puck).x = 10 * world.cached(builds[0]) + world.cached(builds[1])

    run = tt.Run(Game)
    run.step(ticks=3)
    assert run.world.one(Puck).x == 12


@pytest.mark.parametrize("hook", ["control", "visible", "audience"])
def test_it_raises_in_a_hook_that_has_only_the_fields(hook):
    hooks = {"visible": lambda self, world, player: {}}
    hooks[hook] = lambda self, world, *_: world.cached(Solver)
    run = tt.Run(type("Game", (Coasting,), hooks))
    run.join()
    with pytest.raises(GameCrash) as raised:  # noqa: PT012
        run.step()
        run._simulation.check_sight()
    assert raised.value.where == hook
    assert "world.cached is not available" in str(raised.value.error)


def test_it_raises_in_a_view():
    rig = Rig(Coasting)
    client = rig.join()
    rig.run(1)
    with pytest.raises(GameError, match=r"world\.cached is not available"):
        client.frame.world.cached(Solver)
