"""Seeded random players. They do only what a client, a service or a save could do, extremes included."""

import math
import random
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np

from truetick.errors import GameError
from truetick.protocol.from_client import ARRAY_ITEMS_MAX
from truetick.rules.inputs import Codes, zeroed
from truetick.simulation.record import SERVER, Load, TickRecord
from truetick.simulation.simulation import Simulation
from truetick.world.array_field import Array
from truetick.world.containers.container import Container, Contents
from truetick.world.containers.list_field import List
from truetick.world.entity import Entity
from truetick.world.fields import Bool, Choice, Field, Float, Int, Text, Value
from truetick.world.keywords import is_server_only
from truetick.world.ref_field import NO_ID, Ref
from truetick.world.rewind import delay_steps_max
from truetick.world.rows import default_rows
from truetick.world.timer_field import Timer

# The mean time until an empty seat is taken, and between the times that a player does each other thing.
_JOIN_SECONDS = 0.5
_LEAVE_SECONDS = 40
_NEW_INPUT_SECONDS = 0.4
_COMMAND_SECONDS = 1
_NEW_DELAY_SECONDS = 2
_LOAD_AGAIN_SECONDS = 20  # A player's saved values are loaded again, as they can be after a resume.

_NEWCOMER_CHANCE = 0.25  # That a player who joins has nothing saved.

# A game refuses most made-up values, so commands often carry one that is found in the world. The chances:
_SAVED_SECONDS = (0.0, 0.0, 0.001, 1.0, 10.0, 3600.0)  # What a saved Timer may have left.
_FROM_WORLD_CHANCE = 0.7
_OWN_ENTITY_CHANCE = 0.75  # That it is taken from one of the player's own entities.
_ITEM_CHANCE = 0.9  # That an item of a tuple is taken, and not the whole.

_AWKWARD_TEXTS = ("", "a", "hello there", " ", "0", "-1", "Zoë 漢字", "x" * 200)
_UNBOUNDED = 10**6  # The limit for a number whose field has none.


class RandomPlayers:
    """Makes up each tick record of the "play" trial: who joins, who leaves, and what they all do.

    It looks at the simulation and never changes it. One seed and one game always give the same records.
    """

    def __init__(self, simulation: Simulation, count: int, seed: int) -> None:
        # How many commands of each type were accepted. A type is its place in the game's `commands`.
        self._accepted = Counter[int]()
        self._simulation = simulation
        self._random = random.Random(seed)
        self._seats = min(count, simulation.rules.game.max_players)
        self._just_sent: dict[int, int] = {}  # For each player who sent a command on the last tick, its type.
        self._player_command_types: list[int] = []
        self._server_command_types: list[int] = []
        for command_type, command_class in enumerate(simulation.schema.commands):
            if is_server_only(command_class):
                self._server_command_types.append(command_type)
            else:
                self._player_command_types.append(command_type)

    def next_record(self) -> TickRecord:
        """The record of the next tick. The simulation must have run the one before."""
        simulation = self._simulation
        state = simulation.state
        self._count_accepted_commands()
        leaves = tuple(player for player in state.players if self._happens_every(_LEAVE_SECONDS))
        staying = [player for player in state.players if player not in leaves and player not in state.kicked]
        joins = self._joins(self._seats - len(staying))
        joining = [player for player, _ in joins]

        input_type = simulation.schema.input
        inputs = []
        commands = []
        delays = []
        if self._server_command_types and self._happens_every(_COMMAND_SECONDS):
            commands.append(self._command(SERVER, self._server_command_types))
        for player in staying + joining:
            held = simulation.inputs._codes.get(player, input_type._neutral)
            if self._happens_every(_NEW_INPUT_SECONDS):
                codes = self._input()
            else:
                codes = zeroed(held, input_type._presses)  # A press lasts for one tick.
            if codes != held:
                inputs.append((player, codes))
            if self._player_command_types and self._happens_every(_COMMAND_SECONDS):
                commands.append(self._command(player, self._player_command_types))
            if self._happens_every(_NEW_DELAY_SECONDS):
                delays.append((player, self._random.randint(0, delay_steps_max(simulation.setup.tick_rate))))
        return TickRecord(
            state.tick + 1,
            leaves,
            tuple(joins),
            tuple(inputs),
            tuple(commands),
            tuple(delays),
            loads=self._loads(staying, joining),
        )

    def _happens_every(self, seconds: float) -> bool:
        """Whether something that happens about that often does so on this tick."""
        return self._random.random() * seconds < self._simulation.state.dt

    def _count_accepted_commands(self) -> None:
        refused = {refusal.player for refusal in self._simulation.refusals}
        for player, command_type in self._just_sent.items():
            if player not in refused:
                self._accepted[command_type] += 1
        self._just_sent = {}

    def _joins(self, empty_seats: int) -> list[tuple[int, str]]:
        """The id and name of each player who joins on this tick."""
        simulation = self._simulation
        joins: list[tuple[int, str]] = []
        while simulation.state.open and empty_seats > 0 and self._happens_every(_JOIN_SECONDS / empty_seats):
            player = simulation.next_player + len(joins)
            name = self._random.choice((f"player {player}", "Zoë", "x" * 32))
            joins.append((player, name))
            empty_seats -= 1
        return joins

    def _loads(self, staying: list[int], joining: list[int]) -> tuple[Load, ...]:
        """Made-up saved values for most who join, and now and then for somebody who is playing."""
        schema = self._simulation.schema
        if not schema.saved_kinds:
            return ()
        players = [player for player in staying if self._happens_every(_LOAD_AGAIN_SECONDS)]
        players += [player for player in joining if self._random.random() >= _NEWCOMER_CHANCE]
        loads = []
        for player in players:
            for kind in schema.saved_kinds:
                values = tuple(self._saved_value(kind, name) for name in kind._fields)
                loads.append((player, schema.entities.index(kind), values))
        return tuple(loads)

    def _saved_value(self, kind: type[Entity], name: str) -> object:
        """A value that an account could have for that field, as a load holds it."""
        simulation = self._simulation
        field = kind._fields[name]
        if isinstance(field, Timer):
            return self._random.choice(_SAVED_SECONDS)
        has_declared_range = isinstance(field, Int | Float | Bool | Choice)
        if has_declared_range:
            return field.to_plain(field.clean(self._value(field, SERVER)))
        # Only the rules write a save, and the form that they give to any other field is declared nowhere.
        # A value that was made up would be a false alarm, so it is the default or some player's own.
        default = default_rows(kind, [name], 1, simulation.setup.settings)[name]
        held = simulation.state.stores[kind].rows()[name]
        return field.to_plain(self._random.choice([*default, *held]))

    def _input(self) -> Codes:
        """An input in which each field is at one of its ends, at rest, or anywhere."""
        input_type = self._simulation.schema.input
        codes = []
        for coding, neutral in zip(input_type._codings.values(), input_type._neutral, strict=True):
            anywhere = self._random.randint(coding.low, coding.high)
            codes.append(self._random.choice((coding.low, coding.high, neutral, anywhere)))
        return tuple(codes)

    def _command(self, player: int, types: list[int]) -> tuple[int, int, int, Any]:
        """A command as a tick record holds it: the player, its number, its type and its values."""
        classes = self._simulation.schema.commands
        # The types that are seldom accepted are tried the most.
        weights = [1 / (1 + self._accepted[command_type]) for command_type in types]
        (command_type,) = self._random.choices(types, weights)
        self._just_sent[player] = command_type
        command_class = classes[command_type]
        values = {name: self._value(field, player) for name, field in command_class._fields.items()}
        number = self._simulation.command_numbers.get(player, 0) + 1
        return player, number, command_type, command_class(**values)._to_plain()

    def _value(self, field: Field[Any], player: int) -> Any:
        """A value that this field of a command can hold."""
        choice = self._random.choice
        if isinstance(field, Text | Value | Int) and self._random.random() < _FROM_WORLD_CHANCE:
            found = self._value_from_world(player)
            if found:
                with suppress(GameError):  # If it does not fit the field, one is made up below.
                    return field.clean(found)
        if isinstance(field, Ref):
            return self._entity_id(field, player)
        if isinstance(field, Choice):
            return choice(field.members)
        if isinstance(field, Bool):
            return choice((False, True))
        if isinstance(field, Text):
            return choice(_AWKWARD_TEXTS)[: field.max_length]
        if isinstance(field, Container):
            return self._contents(field, player)
        if isinstance(field, Array):
            shape = field.shape({})
            return np.reshape([self._random.randint(0, 1) for _ in range(math.prod(shape))], shape)
        if isinstance(field, Int | Float):
            return self._number(field)
        return choice((field.default, field.default, None, 1, "a", (), (1, 2)))

    def _entity_id(self, field: Ref[Any], player: int) -> int:
        """Most often the id of an entity of the right kind. Otherwise none, or any, as a cheat might."""
        state = self._simulation.state
        if self._random.random() < _FROM_WORLD_CHANCE:
            rows = state.stores[state.stores.kinds_by_name[field.kind]].rows()
            ids = rows["id"][rows["owner"] == player]
            if not len(ids) or self._random.random() >= _OWN_ENTITY_CHANCE:
                ids = rows["id"]
            if len(ids):
                return int(self._random.choice(ids.tolist()))
        return self._random.choice((NO_ID, self._random.randrange(state.next_id + 1)))

    def _contents(self, field: Container[Any], player: int) -> list[Any]:
        """The items of a List, or the pairs of a Dict: most often a few, and sometimes all that fit."""
        most = min(field.max_length, ARRAY_ITEMS_MAX)
        count = min(self._random.choice((0, 1, 1, 2, 2, 3, most)), most)
        if isinstance(field, List):
            return [self._value(field.item, player) for _ in range(count)]
        return [[self._value(part, player) for part in field.parts.values()] for _ in range(count)]

    def _value_from_world(self, player: int) -> object:
        """Some text or item that is in the world, such as a name or a card, if there is any."""
        own_only = self._random.random() < _OWN_ENTITY_CHANCE
        candidates = []
        for store in self._simulation.stores:
            rows = store.owned_by(player) if own_only else range(len(store))
            if not rows:
                continue
            for name, field in store.fields.items():
                if isinstance(field, Text | Value | Container):
                    candidates.append(store.rows()[name][self._random.choice(rows)])
        if not candidates:
            return None
        value = self._random.choice(candidates)
        if isinstance(value, Contents):
            value = value._listed(lambda _, item: item)
        while isinstance(value, tuple | list) and value and self._random.random() < _ITEM_CHANCE:
            value = self._random.choice(value)
        return value

    def _number(self, field: Int | Float) -> float:
        """A number within the field's limits: most often a likely one, and sometimes an extreme."""
        low = -_UNBOUNDED if field.min is None else field.min
        high = _UNBOUNDED if field.max is None else field.max
        if field.min is None:  # The field's one limit may lie beyond _UNBOUNDED.
            low = min(low, high)
        high = max(low, high)
        index = self._random.randint(-1, 10)
        entity_id = self._random.randrange(self._simulation.state.next_id)
        coordinate = self._random.uniform(0, 1000)
        anywhere = self._random.uniform(low, high)
        likely = (index, entity_id, coordinate)
        value = self._random.choice((*likely, *likely, low, high, anywhere))
        value = min(max(value, low), high)
        if isinstance(field, Int):
            value = min(max(int(value), low), high)  # As a float, a huge value may have rounded past a limit.
        return value
