"""Frames that show one tick just as it is, with no blending, rounding or prediction."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from truetick.codec.snapshot import Snapshot
from truetick.loading.rules import Rules
from truetick.prediction.frame import Frame, Refused, Settings, events_in, frame_dt
from truetick.rules.schema import Schema
from truetick.simulation.outlook import EVENTS_KEPT_MAX, Outlook, Shown
from truetick.simulation.sending import sent_settings, world_of
from truetick.simulation.simulation import Simulation
from truetick.world.message import Command
from truetick.world.rows import copy_rows
from truetick.world.world import World


class ExactFrames:
    """Makes one player's frames from what they are shown, whether that came over a socket or not."""

    def __init__(
        self,
        rules: Rules | None,
        schema: Schema,
        settings: Mapping[str, Any],
        *,
        tick_rate: int,
        player: int,
        hides: bool,
        code: str | None = None,
    ) -> None:
        self._constants: dict[str, Any] = {
            "settings": Settings(settings),
            "code": code,
            "_rules": rules,
            "_schema": schema,
        }
        self._schema = schema
        self._tick_rate = tick_rate
        self._player = player
        self._hides = hides
        self._last: Frame | None = None

    def frame(self, shown: Shown, send: Callable[[Command], None], refusals: Sequence[Refused] = ()) -> Frame:
        """The frame takes over the tables."""
        tick_rate = self._tick_rate
        world = world_of(self._schema, shown.tables, shown.tick, tick_rate, shown.players, self._player)
        if self._last is None:
            self._last = Frame(world=world, player=self._player, dt=0.0, time=0.0, **self._constants)
            previous = None
        else:
            previous = self._last.world
            _break_cycles(self._last._previous)
        fates = [Snapshot(shown.tick, [], shown.players, shown.born, shown.died)] if self._hides else None
        # An agent makes thousands a second, and `dataclasses.replace` would take several times as long.
        frame = object.__new__(Frame)
        vars(frame).update(
            vars(self._last),
            world=world,
            dt=0.0 if previous is None else frame_dt((shown.tick - previous.tick) / tick_rate),
            time=shown.tick / tick_rate,
            events=events_in(world, shown.events, {}),
            events_lost=shown.events_lost,
            refusals=refusals,
            _previous=previous,
            _recent_snapshots=fates,
            _send=send,
        )
        self._last = frame
        return frame


def _break_cycles(world: World | None) -> None:
    """Spare the garbage collector an old frame's world. Where Refs lead across it, it must stay as it is."""
    if world is not None:
        for store in world._state.stores.values():
            if store.lookup is None:
                store.forget_entities()


class LocalFrames:
    """One player's frames of a simulation in this process. It must `listen` after every tick."""

    def __init__(self, simulation: Simulation, player: int, send: Callable[[Command], None]) -> None:
        self.player = player
        self._send = send
        self._outlook = Outlook(simulation, player)
        self._refusals: list[Refused] = []
        self._frames = ExactFrames(
            simulation.rules,
            simulation.schema,
            sent_settings(simulation.rules.game, simulation.setup),
            tick_rate=simulation.setup.tick_rate,
            player=player,
            hides=simulation.game._hides(),
        )

    def listen(self, refusals: list[Refused]) -> None:
        """`refusals` has the player's commands that the game refused on that tick."""
        self._outlook.listen()
        self._refusals += refusals
        del self._refusals[:-EVENTS_KEPT_MAX]

    def next_frame(self) -> Frame:
        shown = self._outlook.look()
        self._outlook.confirm()
        refusals = self._refusals
        self._refusals = []
        tables = [copy_rows(rows) for rows in shown.tables]
        return self._frames.frame(shown._replace(tables=tables), self._send, refusals)
