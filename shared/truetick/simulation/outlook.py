"""Follows a game as one player may see it, exactly, for an agent or a bot that is sent no snapshots."""

from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from truetick.simulation.sending import keeps_secrets, seen_by, tables_sent_to
from truetick.simulation.sight import Seen
from truetick.simulation.simulation import Simulation
from truetick.world.entity import Entity
from truetick.world.fields import Column, Rows
from truetick.world.keywords import is_server_only
from truetick.world.message import Event
from truetick.world.rows import has_row, positions
from truetick.world.state import Player, subject_of

EVENTS_KEPT_MAX = 16_384  # For a player who does not look. Over: the oldest are dropped, and they are told.


class Shown(NamedTuple):
    """The world after one tick as a player may see it, and what has happened since they last saw it."""

    tick: int
    tables: list[Rows]  # One for each kind.
    players: Mapping[int, Player]
    events: list[Event]
    events_lost: bool
    # Where a game hides entities: those that spawned, and despawned, in sight.
    born: tuple[int, ...] = ()
    died: tuple[int, ...] = ()


class Look(NamedTuple):
    """What an outlook remembers of one look."""

    tick: int
    next_id: int
    ids: list[Column]  # For each kind, those in sight. There are none if the game hides nothing.


class Outlook:
    """Call `listen` after every tick, `look` to show the player the world, and `confirm` once they have it.

    Until a look is confirmed, the next one tells its news again. So nothing is lost with a connection.
    Both `listen` and `look` may run the game's `visible`, and raise GameCrash if that does.
    """

    def __init__(self, simulation: Simulation, player: int, ask: Callable[[int], Seen] | None = None) -> None:
        """`ask` says what a player sees now, for a room that knows that already."""
        self._ask = ask or partial(seen_by, simulation)
        self._simulation = simulation
        self._player = player
        self._hides = simulation.game._hides()
        self._keeps_secrets = keeps_secrets(simulation)
        self._events: deque[tuple[int, Event]] = deque()  # Each with its tick.
        self._lost_tick = 0  # Of the newest event that was dropped.
        self._seen: Seen = {}
        self._seen_tick: int | None = None
        self._last = self._confirmed = Look(0, 0, [])

    def listen(self) -> None:
        state = self._simulation.state
        if not state.emitted:
            return
        subjects = {entity.id: entity for entity in state.subjects}
        for event, to, _ in state.emitted:
            subject = subject_of(to)
            if subject is not None:
                is_told = self._is_witness_of(subjects[subject])
            else:
                is_told = to is None or self._player in to
            if is_told and not is_server_only(type(event)):
                self._events.append((state.tick, event))
        while len(self._events) > EVENTS_KEPT_MAX:
            self._lost_tick, _ = self._events.popleft()

    def _is_witness_of(self, entity: Entity) -> bool:
        """As with snapshots: its owner, and whoever sees it, or saw it until it was despawned."""
        index = self._simulation.schema.entities.index(type(entity))
        seen_rows = self._what_is_seen().get(index)
        if seen_rows is None or entity.owner == self._player:
            return True
        ids = self._simulation.stores[index].rows()["id"]
        if has_row(ids, entity.id):
            return has_row(ids[seen_rows], entity.id)
        return bool(self._confirmed.ids) and has_row(self._confirmed.ids[index], entity.id)

    def _what_is_seen(self) -> Seen:
        if self._seen_tick != self._simulation.tick:
            self._seen = self._ask(self._player)
            self._seen_tick = self._simulation.tick
        return self._seen

    def look(self) -> Shown:
        """Its tables share the world's columns, so copy or encode them before the next tick."""
        state = self._simulation.state
        if self._keeps_secrets:
            tables = tables_sent_to(self._simulation, self._player, self._what_is_seen())
        else:
            tables = [store.rows() for store in self._simulation.stores]
        events = [event for _, event in self._events]
        shown = Shown(state.tick, tables, state.players, events, self._lost_tick > self._confirmed.tick)
        if not self._hides:
            self._last = Look(state.tick, state.next_id, [])
            return shown
        self._last = Look(state.tick, state.next_id, [rows["id"].copy() for rows in tables])
        return self._with_fates(shown) if self._confirmed.ids else shown

    def _with_fates(self, shown: Shown) -> Shown:
        in_sight = np.concatenate(self._last.ids)
        born = in_sight[in_sight >= self._confirmed.next_id].tolist()
        died = []
        for store, ids in zip(self._simulation.stores, self._confirmed.ids, strict=True):
            died += ids[positions(store.rows()["id"], ids) < 0].tolist()
        return shown._replace(born=tuple(born), died=tuple(died))

    def confirm(self) -> None:
        self._confirmed = self._last
        while self._events and self._events[0][0] <= self._last.tick:
            self._events.popleft()
