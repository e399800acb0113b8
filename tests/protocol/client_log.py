"""Logs each message that a real `ClientMachine` receives, with what it then holds, as plain values.

The values have the names and the shapes of the independent decoder's attributes.
"""

import enum
from collections import defaultdict
from collections.abc import Mapping, MutableSequence
from typing import NamedTuple
from unittest import mock

import numpy as np

from truetick.prediction.scene import Scene
from truetick.protocol import from_server
from truetick.protocol.client.events import Finished, Reconnecting
from truetick.protocol.client.machine import ClientMachine
from truetick.world.blend import MARK_TICK


class Entry(NamedTuple):
    """One message, and what the client held just after it."""

    data: bytes
    held: dict


class ClientLog:
    """Follows one machine, while its own driver goes on running it."""

    def __init__(self):
        self.entries = []
        self.undelivered = []  # The machine's events that were read here, and that its driver still needs.
        self._refusals = []

    def add(self, machine, data, timed_events, new_refusals):
        message = from_server.decode_message(data)
        held = {}
        match message:
            case from_server.SnapshotMessage():
                held["events"] = [_event(timed) for timed in timed_events]
            case from_server.RefusedMessage(number):
                # The machine keeps the command itself in place of its number.
                self._refusals += [[number, refused.reason] for refused in new_refusals]
            case from_server.PlacesMessage():
                held["places"] = list(machine.places)
            case from_server.ByeMessage():
                held |= _ending(self.undelivered)
            # The machine acts on these two and keeps neither, so they are taken from its parser.
            case from_server.MismatchMessage(game_name, schema):
                held["server_game"] = game_name
                held["server_schema"] = schema
            case from_server.ReloadMessage(epoch):
                held["reload_epoch"] = epoch
        held["refusals"] = list(self._refusals)

        session = machine._session
        if session is not None:
            held["player"] = session.welcome.player
            held["server_game"] = session.welcome.game.name
            held["server_schema"] = session.schema.describe()
        if session is not None and session.newest is not None:
            held["speed"] = session.clock.speed
            held["paused"] = session.clock.paused
            held |= _newest_snapshot(session)
        self.entries.append(Entry(data, held))


def log_clients(run, player=None):
    """Call `run`, and return the entries of each client in it, or only of those that are that player."""
    logs = defaultdict(ClientLog)
    timed_events = []
    real_receive = ClientMachine.receive
    real_events = ClientMachine.events
    real_add = Scene.add

    def receive(machine, data, now_ns):
        refusals_before = len(_refusals(machine))
        timed_events.clear()
        real_receive(machine, data, now_ns)
        if player is None or (machine._session and machine.game.welcome.player == player):
            log = logs[machine]
            log.undelivered += real_events(machine)
            log.add(machine, data, timed_events, _refusals(machine)[refusals_before:])

    def events(machine):
        undelivered = []
        if machine in logs:
            undelivered = logs[machine].undelivered
            logs[machine].undelivered = []
        return undelivered + real_events(machine)

    def add(scene, snapshot, events):
        timed_events.extend(events)
        real_add(scene, snapshot, timed_events)

    with (
        mock.patch.multiple(ClientMachine, receive=receive, events=events),
        mock.patch.object(Scene, "add", add),
    ):
        run()
    return [log.entries for log in logs.values()]


def _refusals(machine):
    if machine._session is None:
        return []
    return list(machine._commands._refusals)


def _ending(events):
    """Return why the connection ended. A machine that a mismatch has finished makes nothing of a goodbye."""
    for event in events:
        if isinstance(event, Finished):
            return {"closed": [int(event.error.code), str(event.error)]}
        if isinstance(event, Reconnecting):
            return {"closed": [int(event.cause.code), str(event.cause)]}
    return {}


def _newest_snapshot(session):
    snapshot = session.newest
    players = {}
    for number, player in snapshot.players.items():
        players[number] = {"name": player.name, "connected": player.connected}
    entities = {}
    starts = {}
    ends = {}
    for kind, update in zip(session.schema.describe()["entities"], snapshot.tables, strict=True):
        entities[kind["name"]] = _entities(kind, update.rows, session.welcome.player)
        starts[kind["name"]] = _marks(kind, update.starts)
        ends[kind["name"]] = _marks(kind, update.ends)
    return {
        "tick": snapshot.tick,
        "players": players,
        "entities": entities,
        "starts": starts,
        "ends": ends,
        "born": snapshot.born,
        "died": snapshot.died,
    }


def _entities(kind, rows, player):
    entities = {}
    for row, entity_id in enumerate(rows["id"].tolist()):
        visibilities = ["all"]
        if rows["owner"][row] == player:
            visibilities.append("owner")
        entities[entity_id] = _values(kind, rows, row, visibilities)
    return entities


def _marks(kind, rows):
    if rows is None:
        return []
    return [
        {"id": entity_id, "tick": _plain(rows[MARK_TICK][row]), "values": _values(kind, rows, row, ["all"])}
        for row, entity_id in enumerate(rows["id"].tolist())
    ]


def _values(kind, rows, row, visibilities):
    names = [name for name, field in kind["fields"].items() if field["visible"] in visibilities]
    return {name: _plain(rows[name][row]) for name in ("owner", *names)}


def _event(timed):
    values = {name: _plain(value) for name, value in vars(timed.event).items()}
    return {"tick": timed.tick, "type": type(timed.event).__name__, "values": values}


def _plain(value):
    """Return one of our values in Python's own types, with a Choice as its name."""
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, MutableSequence):
        return list(map(_plain, value))
    if isinstance(value, Mapping):
        return [[_plain(key), _plain(item)] for key, item in value.items()]
    return value
