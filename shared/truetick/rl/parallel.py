"""A game as a PettingZoo environment, in which all the players act at once."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from truetick.checking.bots import from_client_package
from truetick.errors import GameError, TruetickError
from truetick.prediction.exact_frames import LocalFrames
from truetick.prediction.frame import Refused
from truetick.recording.format import SUFFIX
from truetick.recording.rerun import GameSource
from truetick.recording.run import TICKS_AT_ONCE_MAX, Run
from truetick.recording.writer import NameTaken
from truetick.rl.actions import action_space_of, controls_for
from truetick.rules.inputs import Input
from truetick.rules.setup import check_range
from truetick.simulation.sending import keeps_secrets
from truetick.text import brief
from truetick.world.message import Command, Event
from truetick.world.setting import python_number
from truetick.world.world import World

Observe = Callable[[World, int], Any]
Reward = Callable[[World, int, list[Event]], float]
Act = Callable[[World, int, Any], object]

_SEED_END = 2**63  # For the seeds that it draws by itself.
_FLOAT32_MAX = float(np.finfo(np.float32).max)


class Task(NamedTuple):
    """What the user wants learnt: the arguments of `parallel_env` that have these names."""

    observe: Observe
    reward: Reward
    done: Callable[[World], bool] | None
    act: Act | None
    ticks: int
    max_steps: int | None


def parallel_env(
    game: GameSource,
    *,
    players: int,
    observe: Observe,
    reward: Reward,
    done: Callable[[World], bool] | None = None,
    ticks: int = 1,
    act: Act | None = None,
    action_space: spaces.Space[Any] | None = None,
    observation_space: spaces.Space[Any] | None = None,
    max_steps: int | None = None,
    settings: Mapping[str, object] | None = None,
    record: str | os.PathLike[str] | None = None,
    render_mode: str | None = None,
) -> "GameEnv":
    """Return a PettingZoo environment with an agent for each player, from "player_1" on.

    `observe(world, player)` gets only what that player may see. `reward(world, player, events)` and
    `done(world)` get the whole world. A step runs `ticks` ticks. An action is a dict of the input's fields,
    unless `act(world, player, action)` turns one of `action_space` into an input, a command or a list.
    """
    remake = partial(parallel_env, **locals())
    run = Run(game, settings=settings)
    players = python_number(players)
    check_range("players", players, 1, run._simulation.rules.game.max_players)
    task = Task(observe, reward, done, act, python_number(ticks), python_number(max_steps))
    env = GameEnv(run, players, task, action_space, observation_space, record, render_mode)
    env._remake = remake
    return env


class Remade:
    """Pickling or copying an environment makes a new one with the same arguments, as in Gymnasium's own."""

    _remake: Callable[[], Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return self._remake, ()


class GameEnv(Remade, ParallelEnv):  # type: ignore[misc]
    """What `parallel_env` gives. It drives one `Run`, which is reset for each episode."""

    def __init__(
        self,
        run: Run,
        players: int,
        task: Task,
        action_space: spaces.Space[Any] | None,
        observation_space: spaces.Space[Any] | None,
        record: str | os.PathLike[str] | None,
        render_mode: str | None,
        make_bots: Callable[[int], list[Any]] = lambda seed: [],
    ) -> None:
        """`make_bots` is given each episode's seed, and returns a bot for each seat after the agents'."""
        check_range("ticks", task.ticks, 1, TICKS_AT_ONCE_MAX)
        if task.max_steps is not None:
            check_range("max_steps", task.max_steps, 1, TICKS_AT_ONCE_MAX)
        if (task.act is None) != (action_space is None):
            raise TruetickError("`act` and `action_space` go together: give both, or neither")
        if render_mode not in (None, "rgb_array"):
            raise TruetickError(f"render_mode is None or 'rgb_array', not {brief(render_mode)}")
        simulation = run._simulation
        rules = simulation.rules
        self.metadata = {
            "name": f"truetick_{rules.identity.name}",
            "render_modes": ["rgb_array"],
            "render_fps": max(1, round(simulation.setup.tick_rate / task.ticks)),
        }
        self.render_mode = render_mode
        self.run = run
        self._players = {f"player_{player}": player for player in range(1, players + 1)}
        self.possible_agents = list(self._players)
        self.agents: list[str] = []
        self._make_bots = make_bots
        self._task = task
        self._input_type = rules.schema.input
        self._hides = keeps_secrets(simulation)
        self._seeds = np.random.default_rng()
        self._steps = 0
        self._observations: dict[str, Any] = {}
        self._folder: Path | None = None
        self._episodes = 0
        self._bots: list[tuple[Any, LocalFrames]] = []
        self._shown: LocalFrames | None = None
        self._view: Any = None
        if action_space is None:
            action_space = action_space_of(self._input_type)
        self._set_spaces(action_space, observation_space)
        if record is not None:
            self._record_to(Path(record))

    def _set_spaces(
        self, action_space: spaces.Space[Any], observation_space: spaces.Space[Any] | None
    ) -> None:
        """With no observation space, it plays the first tick of a game to see what an observation is like."""
        if observation_space is None:
            self._start(0)
            observation_space = _space_like(self._task.observe(self._world_of(1), 1))
        self._observation_space = observation_space
        # Each agent's space has a random generator of its own.
        self.action_spaces = {agent: deepcopy(action_space) for agent in self._players}
        self.observation_spaces = {agent: deepcopy(observation_space) for agent in self._players}

    def _record_to(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise TruetickError(f"cannot make the folder {folder}: {error.strerror}") from error
        self._folder = folder

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
        """With no seed, the game's comes from a generator that the last given seed began."""
        if seed is None:
            seed = int(self._seeds.integers(_SEED_END))
        else:
            self._seeds = np.random.default_rng(seed)
        self._start(seed)
        self.agents = self.possible_agents.copy()
        self._steps = 0
        self._observations = {agent: self._observation(player) for agent, player in self._players.items()}
        return self._observations.copy(), {agent: {} for agent in self.agents}

    def _reset_run(self, seed: int) -> None:
        """Environments in several processes may share the folder, so a name is ours only once it is made."""
        while self._folder is not None:
            self._episodes += 1
            path = self._folder / f"episode-{self._episodes:06}{SUFFIX}"
            if not os.path.lexists(path):
                with suppress(NameTaken):
                    return self.run.reset(seed, record=path)
        return self.run.reset(seed)

    def _start(self, seed: int) -> None:
        """A game's first tick is the one on which the players join."""
        run = self.run
        self._reset_run(seed)
        for _ in self._players:
            run.join()
        self._bots = [(bot, self._frames_of(run.join())) for bot in self._make_bots(seed)]
        self._shown = self._frames_of(1) if self.render_mode else None
        self._advance({}, 1)

    def _frames_of(self, player: int) -> LocalFrames:
        return LocalFrames(self.run._simulation, player, partial(self.run.send, player))

    def _world_of(self, player: int) -> World:
        """Copying is most of a small game's step, so a game that hides nothing is spared it."""
        return self.run.visible_to(player) if self._hides else self.run.world

    def _observation(self, player: int) -> Any:
        return _fitted(self._task.observe(self._world_of(player), player), self._observation_space)

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        """An agent that is given no action goes on holding its last input."""
        agents = self.agents
        if not agents:
            raise TruetickError("no episode is under way: call reset()")
        run = self.run
        events = self._advance(self._controls(actions), self._task.ticks)
        self._steps += 1
        world = run.world
        present = world.players
        is_over = run.ended or (self._task.done is not None and bool(self._task.done(world)))
        is_cut = self._steps == self._task.max_steps and not is_over

        observations = {}
        rewards = {}
        terminations = {}
        for agent in agents:
            player = self._players[agent]
            rewards[agent] = 0.0
            # One who has been kicked out has no view of the world, and keeps their last.
            if player in present:
                self._observations[agent] = self._observation(player)
                rewards[agent] = _as_reward(self._task.reward(world, player, events))
            observations[agent] = self._observations[agent]
            terminations[agent] = is_over or player not in run._held
        self.agents = [] if is_cut else [agent for agent in agents if not terminations[agent]]
        if not self.agents:
            run.close()
        return (
            observations,
            rewards,
            terminations,
            dict.fromkeys(agents, is_cut),
            {agent: {} for agent in agents},
        )

    def _controls(self, actions: Mapping[str, Any]) -> dict[int, Input]:
        controls = {}
        for agent, action in actions.items():
            if agent not in self._players:
                raise TruetickError(f"there is no agent {brief(agent)}: they are {', '.join(self._players)}")
            player = self._players[agent]
            if agent not in self.agents:
                continue
            if self._task.act is None:
                controls[player] = controls_for(self._input_type, action)
                continue
            acted = self._task.act(self._world_of(player), player, action)
            for one in acted if isinstance(acted, list | tuple) else [acted]:
                if isinstance(one, Command):
                    self.run.send(player, one)
                elif isinstance(one, self._input_type):
                    controls[player] = one
                elif one is not None:
                    raise GameError(
                        f"`act` returns an input, a command, a list of those or None, not {brief(one)}."
                    )
        for bot, frames in self._bots:
            if frames.player in self.run._held:
                controls[frames.player] = bot.controls(frames.next_frame()) or self._input_type()
        return controls

    def _advance(self, controls: dict[int, Input], ticks: int) -> list[Event]:
        run = self.run
        if not self._bots and self._shown is None:
            return run.step(controls, ticks=ticks)
        listeners = [frames for _, frames in self._bots] + ([self._shown] if self._shown else [])
        events = []
        for tick in range(ticks):
            events += run.step(None if tick else controls)
            for frames in listeners:
                if frames.player in run.world.players:
                    own = [one for one in run.refusals if one.player == frames.player]
                    frames.listen([Refused(one.command, one.reason) for one in own])
            if run.ended:
                break
        return events

    def render(self) -> Any:
        """Return the picture that the game's view draws for the first player, or None with no render mode."""
        if self._shown is None or self._shown.player not in self.run.world.players:
            return None
        if self._view is None:
            make_view = from_client_package("desktop.off_screen", "OffScreenView")
            self._view = make_view(self.run._simulation.rules)
        return self._view.picture_of(self._shown.next_frame())

    def close(self) -> None:
        self.run.close()


def _as_reward(given: Any) -> float:
    try:
        return float(given)
    except (TypeError, ValueError):
        raise GameError(f"`reward` returns a number, not {brief(given)}.") from None


def _space_like(observation: Any) -> spaces.Space[Any]:
    if isinstance(observation, Mapping):
        return spaces.Dict([(name, _space_like(part)) for name, part in observation.items()])
    try:
        shape = np.array(observation, np.float32).shape
    except (TypeError, ValueError):
        raise GameError(
            f"`observe` returns numbers, or a dict of them, not {brief(observation)}. "
            "For anything else, give `observation_space`."
        ) from None
    return spaces.Box(-_FLOAT32_MAX, _FLOAT32_MAX, shape, np.float32)


def _fitted(observation: Any, space: spaces.Space[Any]) -> Any:
    """Return a copy with the space's dtypes. It may be a column of the world, which the next tick changes."""
    if isinstance(space, spaces.Box):
        fitted = np.array(observation, space.dtype)
        if fitted.shape != space.shape:
            raise GameError(
                f"`observe` gave the shape {fitted.shape}, but the observation space has {space.shape}. "
                "Pad or cut what varies, such as the entities in sight."
            )
        return fitted
    if isinstance(space, spaces.Dict):
        return {name: _fitted(observation[name], part) for name, part in space.items()}
    return deepcopy(observation)
