"""Frames of a run that has no client, for the bots in an environment and for its view."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

from truetick.prediction.frame import Frame, Refused, Settings, events_in, frame_dt
from truetick.prediction.scene import EVENTS_WAITING_MAX
from truetick.recording.run import Run
from truetick.simulation.sending import events_sent_to, sent_settings
from truetick.world.message import Event
from truetick.world.world import World


def from_client_package(module: str, name: str) -> Callable[..., Any]:
    """Views and bots are classes of the client's package. The core needs it only for a game that has one."""
    found: Callable[..., Any] = getattr(importlib.import_module(f"truetick_client.{module}"), name)
    return found


class PlayerFrames:
    """Makes one player's frames. It must `listen` after every tick, so that no event is missed."""

    def __init__(self, run: Run, player: int) -> None:
        self.player = player
        self._run = run
        self._events: list[Event] = []
        self._refusals: list[Refused] = []
        self._world: World | None = None  # Of the last frame.

    def listen(self) -> None:
        self._events += events_sent_to(self._run._simulation, self.player)
        for player, command, reason in self._run.refusals:
            if player == self.player:
                self._refusals.append(Refused(command, reason))
        del self._events[:-EVENTS_WAITING_MAX]
        del self._refusals[:-EVENTS_WAITING_MAX]

    def next_frame(self) -> Frame:
        simulation = self._run._simulation
        world = self._run.visible_to(self.player)
        previous = self._world
        frame = Frame(
            world=world,
            player=self.player,
            settings=Settings(sent_settings(simulation.rules.game, simulation.setup)),
            dt=frame_dt((world.tick - previous.tick) * world.dt) if previous else 0.0,
            time=world.tick * world.dt,
            events=events_in(world, self._events, {}),
            refusals=self._refusals,
            _rules=simulation.rules,
            _schema=simulation.schema,
            _previous=previous,
            _send=partial(self._run.send, self.player),
        )
        self._world = world
        self._events = []
        self._refusals = []
        return frame
