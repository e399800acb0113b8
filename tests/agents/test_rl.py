"""Games as PettingZoo and Gymnasium environments."""

import pickle
from copy import deepcopy

import numpy as np
import pytest
from gymnasium import spaces

import truetick as tt
from truetick import rl
from truetick.games import arena, pong
from truetick.replay import Recording

from tests.agents.test_forks import Spies, Spy
from tests.games import Churn, Keys, Say


def see_pong(world, player):
    ball = world.one(pong.Ball)
    return [world.one(pong.Paddle, owner=player).y, ball.x, ball.y]


def see_arena(world, player):
    ships = world.all(arena.Ship, owner=player)
    return {"place": (ships[0].x, ships[0].y) if ships else (0, 0), "bullets": [len(world[arena.Bullet])]}


def count_events(world, player, events):
    return len(events)


GAMES = {"pong": see_pong, "arena": see_arena}


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
def test_the_libraries_own_checks_pass(game, window_of):
    from gymnasium.utils.env_checker import check_env
    from pettingzoo.test import parallel_api_test, parallel_seed_test

    options = {"players": 2, "observe": GAMES[game], "reward": count_events, "max_steps": 30, "ticks": 2}
    parallel_api_test(rl.parallel_env(game, **options), num_cycles=40)
    parallel_seed_test(lambda: rl.parallel_env(game, **options), num_cycles=40)
    check_env(rl.gym_env(game, render_mode="rgb_array", **options))


def test_environments_that_share_a_folder_never_take_one_name(tmp_path, monkeypatch):
    monkeypatch.setattr("os.path.lexists", lambda path: False)  # As when both look at the same moment.
    for _ in range(2):
        env = rl.gym_env("pong", observe=see_pong, reward=count_events, record=tmp_path)
        env.reset()
        env.close()
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("make", [rl.parallel_env, rl.gym_env])
def test_a_pickled_environment_is_a_new_one_with_the_same_arguments(make):
    env = make("pong", players=2, observe=see_pong, reward=count_events, ticks=3)
    twin = pickle.loads(pickle.dumps(env))
    assert (type(twin), str(twin.reset(seed=4))) == (type(env), str(env.reset(seed=4)))
    assert twin.run is not env.run


def test_a_deep_copy_of_a_run_is_a_fork_and_what_cannot_be_copied_says_what_to_do():
    run = tt.Run("pong")
    run.step({run.join(): pong.Controls(move=np.array(0.5))})
    assert deepcopy(run)._simulation.digest() == run._simulation.digest()
    assert repr(run.world) == "<world on tick 1, of Paddle, Ball, Score>"
    with pytest.raises(tt.TruetickError, match="from_recording"):
        pickle.dumps(run)
    with pytest.raises(tt.GameError, match="fork"):
        deepcopy(run.world)


@pytest.mark.parametrize(
    ("observe", "reward", "said"),
    [
        (lambda world, player: [0] * world.tick, count_events, "gave the shape"),
        (see_pong, lambda *_: None, "a number"),
    ],
)
def test_a_wrong_observation_or_reward_is_named(observe, reward, said):
    env = rl.gym_env("pong", observe=observe, reward=reward)
    env.reset()
    with pytest.raises(tt.GameError, match=said):
        env.step({})


def test_an_episode_is_the_run_with_those_inputs_and_is_recorded(tmp_path, verified):
    def done(world):
        return world.tick > 100

    env = rl.parallel_env(
        "pong", players=2, observe=see_pong, reward=count_events, done=done, ticks=4, record=tmp_path
    )
    run = tt.Run("pong", seed=5)
    run.join()
    run.join()
    run.step()
    env.reset(seed=5)
    while env.agents:
        observations, rewards, ended, cut, _ = env.step({"player_2": {"move": np.array([0.5], np.float32)}})
        assert rewards["player_1"] == len(run.step({2: pong.Controls(move=0.5)}, ticks=4))
        assert observations["player_2"] == pytest.approx(see_pong(run.world, 2))
    assert (ended["player_1"], cut["player_1"]) == (True, False)
    assert verified(tmp_path / "episode-000001.ttr", "pong") == 101
    with pytest.raises(tt.TruetickError, match=r"call reset\(\)"):
        env.step({})


def test_observe_gets_one_players_view_and_reward_the_whole():
    env = rl.parallel_env(
        Spies,
        players=3,
        observe=lambda world, player: [len(world[Spy])],
        reward=lambda world, *_: world[Spy].luck.sum(),
    )
    env.reset()
    observations, rewards, *_ = env.step({})
    assert ([seen[0] for seen in observations.values()], rewards["player_1"]) == ([2, 2, 3], 21)


def test_act_gives_inputs_and_commands(tmp_path):
    def act(world, player, action):
        return [Keys(move=1), Say(text="hi")] if action else None

    options = {"observe": lambda *_: [0], "reward": count_events, "record": tmp_path}
    env = rl.gym_env(Churn, act=act, action_space=spaces.Discrete(2), **options)
    env.reset(seed=1)
    env.step(0)
    env.step(1)
    env.close()
    with Recording(tmp_path, Churn) as recording:
        assert [(len(one.commands), one.inputs[1].move) for one in recording.moments(2)] == [(0, 0), (1, 1)]
    with pytest.raises(tt.TruetickError, match="go together"):
        rl.gym_env(Churn, act=act, **options)


def test_the_games_bot_plays_the_other_seat_and_its_view_renders(window_of):
    env = rl.gym_env(
        "pong", players=2, observe=see_pong, reward=count_events, ticks=10, render_mode="rgb_array"
    )
    env.reset(seed=3)
    for _ in range(6):
        env.step({"move": 0})
    assert [paddle.y == pong.HEIGHT / 2 for paddle in env.run.world[pong.Paddle]] == [True, False]
    picture = env.render()
    assert picture.shape == (pong.HEIGHT, pong.WIDTH, 3)
    assert picture[225, 20].sum() > picture[30, 20].sum()
