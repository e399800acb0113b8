"""Seeded random players. They do only what a client could make a server do, extremes included."""

import math
import random
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np

from truetick.errors import GameError
from truetick.rules.inputs import Codes, zeroed
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation
from truetick.world.fields import Array, Bool, Choice, Field, Float, Int, Text, Value
from truetick.world.rewind import delay_steps_max

# How often each player does each, in seconds.
_JOIN, _LEAVE, _CHANGE, _COMMAND, _LAG = 0.5, 40, 0.4, 1, 2
_TEXTS = ("", "a", "hello there", " ", "0", "-1", "Zoë 漢字", "x" * 200)


class RandomPlayers:
    def __init__(self, simulation: Simulation, count: int, seed: int) -> None:
        self._simulation, self._dice = simulation, random.Random(seed)
        self._count = min(count, simulation.rules.game.max_players)
        self.sent, self.accepted = Counter[int](), Counter[int]()  # Commands, by type.
        self._last_sent: dict[int, int] = {}

    def _now(self, seconds: float) -> bool:
        return self._dice.random() * seconds < self._simulation.state.dt

    def next_record(self) -> TickRecord:
        simulation, dice = self._simulation, self._dice
        state, schema = simulation.state, simulation.schema
        refused = {refusal.player for refusal in simulation.refusals}
        self.accepted.update(kind for player, kind in self._last_sent.items() if player not in refused)
        self._last_sent = {}
        leaves = tuple(player for player in state.players if self._now(_LEAVE))
        players = [player for player in state.players if player not in leaves and player not in state.kicked]
        joins: list[tuple[int, str]] = []
        while state.open and len(players) < self._count and self._now(_JOIN / (self._count - len(players))):
            players.append(simulation.next_player + len(joins))
            joins.append((players[-1], dice.choice((f"player {players[-1]}", "Zoë", "x" * 32))))
        inputs, commands, delays = [], [], []
        for player in players:
            held = simulation.inputs._codes.get(player, schema.input._neutral)
            codes = self._input() if self._now(_CHANGE) else zeroed(held, schema.input._presses)
            inputs += [(player, codes)] * (codes != held)
            if schema.commands and self._now(_COMMAND):
                kinds = range(len(schema.commands))  # Those that are hard to get right are tried the most.
                (kind,) = dice.choices(kinds, [1 / (1 + self.accepted[kind]) for kind in kinds])
                self._last_sent[player] = kind
                self.sent[kind] += 1
                values = {
                    name: self._value(field, player) for name, field in schema.commands[kind]._fields.items()
                }
                number = simulation.command_numbers.get(player, 0) + 1
                commands.append((player, number, kind, schema.commands[kind](**values)._to_plain()))
            if self._now(_LAG):
                delays.append((player, dice.randint(0, delay_steps_max(simulation.setup.tick_rate))))
        return TickRecord(state.tick + 1, leaves, tuple(joins), tuple(inputs), tuple(commands), tuple(delays))

    def _input(self) -> Codes:
        dice, kind = self._dice, self._simulation.schema.input
        return tuple(
            dice.choice((coding.low, coding.high, neutral, dice.randint(coding.low, coding.high)))
            for coding, neutral in zip(kind._codings.values(), kind._neutral, strict=True)
        )

    def _found(self, player: int) -> object:
        """Some text or part of a Value that is in the world, most often the player's own: a card, a name."""
        dice, cells = self._dice, []
        own_only = dice.random() < 0.75
        for store in self._simulation.stores:
            rows = store.owned_by(player) if own_only else range(len(store))
            for name, field in store.fields.items() if rows else ():
                if isinstance(field, Text | Value):
                    cells.append(store.rows()[name][dice.choice(rows)])
        value = dice.choice(cells) if cells else None
        while isinstance(value, tuple) and value and dice.random() < 0.9:
            value = dice.choice(value)
        return value

    def _value(self, field: Field[Any], player: int) -> Any:
        dice = self._dice
        if isinstance(field, Text | Value | Int) and dice.random() < 0.7 and (found := self._found(player)):
            with suppress(GameError):
                return field.clean(found)
        if isinstance(field, Bool | Choice):
            return dice.choice(field.members if isinstance(field, Choice) else (False, True))
        if isinstance(field, Text):
            return dice.choice(_TEXTS)[: field.max_length]
        if isinstance(field, Array):
            shape = field.shape({})
            return np.reshape([dice.randint(0, 1) for _ in range(math.prod(shape))], shape)
        if not isinstance(field, Int | Float):
            return dice.choice((field.default, field.default, None, 1, "a", (), (1, 2)))
        low = -(10**6) if field.min is None else field.min
        high = 10**6 if field.max is None else field.max
        low, high = min(low, high), max(low, high)
        # A number is often an index, or an entity's id.
        likely = (dice.randint(-1, 10), dice.randrange(self._simulation.state.next_id), dice.uniform(0, 1000))
        value = min(max(dice.choice((*likely, *likely, low, high, dice.uniform(low, high))), low), high)
        return min(max(int(value), low), high) if isinstance(field, Int) else value
