"""A game as a Gymnasium environment: one agent, with bots in the other seats."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import gymnasium
from gymnasium import spaces

from truetick.checking.bots import bot_class_of
from truetick.errors import TruetickError
from truetick.recording.rerun import GameSource
from truetick.recording.run import Run
from truetick.rl.parallel import Act, GameEnv, Observe, Remade, Reward, Task
from truetick.rules.setup import check_range
from truetick.world.setting import python_number
from truetick.world.world import World

_AGENT = "player_1"
_SEED_END = 2**62


def gym_env(
    game: GameSource,
    *,
    observe: Observe,
    reward: Reward,
    players: int = 1,
    opponents: Callable[[int], Any] | None = None,
    done: Callable[[World], bool] | None = None,
    ticks: int = 1,
    act: Act | None = None,
    action_space: spaces.Space[Any] | None = None,
    observation_space: spaces.Space[Any] | None = None,
    max_steps: int | None = None,
    settings: Mapping[str, object] | None = None,
    record: str | os.PathLike[str] | None = None,
    render_mode: str | None = None,
) -> "SingleEnv":
    """Return a Gymnasium environment in which the agent is player 1. The arguments are as for `parallel_env`.

    The other `players` are bots of the class `opponents`, or else of the game's own.
    """
    remake = partial(gym_env, **locals())
    run = Run(game, settings=settings)
    rules = run._simulation.rules
    players = python_number(players)
    check_range("players", players, 1, rules.game.max_players)
    if players == 1 and opponents is not None:
        raise TruetickError("`opponents` need seats: give `players`, which counts the agent too")
    if players > 1 and opponents is None:
        opponents = bot_class_of(rules)
        if opponents is None:
            raise TruetickError(f"{rules.identity.name} has no bot, so give a subclass of Bot as `opponents`")

    def make_bots(seed: int) -> list[Any]:
        return [opponents(seed + seat) for seat in range(1, players)] if opponents else []

    task = Task(observe, reward, done, act, python_number(ticks), python_number(max_steps))
    env = SingleEnv(GameEnv(run, 1, task, action_space, observation_space, record, render_mode, make_bots))
    env._remake = remake
    return env


class SingleEnv(Remade, gymnasium.Env[Any, Any]):
    """What `gym_env` gives: the one agent of a `GameEnv`."""

    def __init__(self, parallel: GameEnv) -> None:
        self.run = parallel.run
        self.metadata = parallel.metadata
        self.render_mode = parallel.render_mode
        self.action_space = parallel.action_space(_AGENT)
        self.observation_space = parallel.observation_space(_AGENT)
        self._parallel = parallel

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        seed = python_number(seed)
        super().reset(seed=seed)
        if seed is None:
            seed = int(self.np_random.integers(_SEED_END))
        observations, infos = self._parallel.reset(seed)
        return observations[_AGENT], infos[_AGENT]

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = (
            part[_AGENT] for part in self._parallel.step({_AGENT: action})
        )
        return observation, reward, terminated, truncated, info

    def render(self) -> Any:
        return self._parallel.render()

    def close(self) -> None:
        self._parallel.close()
