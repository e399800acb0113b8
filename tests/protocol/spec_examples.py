"""Makes the worked examples of docs/protocol.md with the real server, client and codec."""

from collections import namedtuple
from contextlib import contextmanager
from unittest import mock

import msgpack
import numpy as np

import truetick as tt
from truetick.codec.section import SectionDecoder, SectionEncoder, public_layouts
from truetick.protocol import messages
from truetick.protocol.from_server import MismatchMessage, PaceMessage, PlacesMessage, ReloadMessage
from truetick.protocol.network import Pipe
from truetick.rules.schema import Schema
from truetick.testing import Rig
from truetick.world.blend import Update

Snapshot = namedtuple("Snapshot", "number tick slip cost control_ids sync sections events trailer")


class Keys(tt.Input):
    move = tt.Axis()
    honk = tt.Press()


class Car(tt.Entity):
    x = tt.Float(precision=1 / 4)
    sign = tt.Text(8)
    lap = tt.Int()
    fuel = tt.Int(visible="owner")
    luck = tt.Int(visible="server")


class Said(tt.Event):
    player = tt.Int()
    text = tt.Text(8)


class Say(tt.Command):
    text = tt.Text(8)


class Race(tt.Game):
    """The page's game. It follows a script, so that each snapshot shows one more part of the codec."""

    input = Keys
    entities = (Car,)
    events = (Said,)
    commands = (Say,)
    tick_rate = 20
    snapshot_rate = 10

    def start(self, world):
        world.spawn(Car, x=10, sign="a")

    def join(self, world, player):
        world.spawn(Car, owner=player, sign="b", fuel=50)

    def command(self, world, player, command):
        if not command.text:
            raise tt.Refuse("empty")
        world.emit(Said(player=player, text=command.text))

    def step(self, world, inputs):
        world[Car].x += 1
        if world.tick == 7:
            world.despawn(1)
            world.spawn(Car, x=5, sign="c")
        if world.tick == 8:
            world.get(Car, 2).lap = 1
        if world.tick == 12:
            world.kick(1, "rude")


class FoggyRace(Race):
    def visible(self, world, player):
        return {Car: world[Car].x > 11}


@contextmanager
def wiretap(edit):
    """Pass each of a rig's messages, both ways, through `edit`, which returns bytes or None to drop it."""
    put = Pipe.put

    def tapped(pipe, data, now_ns):
        edited = edit(data)
        if edited is not None:
            put(pipe, edited, now_ns)

    with mock.patch.object(Pipe, "put", tapped):
        yield


class Conversation:
    """Every message between a server and one player, ann, over a run of the script."""

    def __init__(self, game):
        self._sent = []
        with wiretap(self._keep):
            rig = Rig(game)
            ann = rig.join("ann")
            ann.controls = Keys(move=-0.5)
            rig.run(0.42)
            ann.bookmark()
            ann.send(Say(text="hi"))
            ann.send(Say(text=""))
            rig.run(0.3)

    def _keep(self, data):
        self._sent.append(data)
        return data

    def message(self, *opening):
        """The first message that opens with those items."""
        return next(data for data in self._sent if tuple(msgpack.unpackb(data)[: len(opening)]) == opening)

    def snapshot(self, tick):
        return Snapshot(*msgpack.unpackb(self.message(messages.SNAPSHOT, tick)))

    def section(self, tick):
        (section,) = self.snapshot(tick).sections
        return section


def encode_table(fields, *states, predicted=None):
    """Encode each state of one kind's table in turn, as a server does. A state has a list for each column.

    Return the parts that the last state needed, and the rows that a client then has.
    """
    kind = type("Thing", (tt.Entity,), dict(fields), predicted=predicted)
    layouts = public_layouts(Schema(Keys, (kind,), (), ()), {})
    encoder = SectionEncoder(layouts, compress=False)
    for tick, state in enumerate(states):
        rows = {name: np.array(state[name], field.dtype) for name, field in fields.items()}
        rows["id"] = np.array(state["id"], np.int64)
        rows["owner"] = np.zeros_like(rows["id"])
        section = encoder.encode(tick, [Update(rows), None])
    ((_, parts),) = msgpack.unpackb(section[1:])
    decoded = SectionDecoder(layouts).decode(tick, encoder.sync(), sync=True)
    return parts, decoded[0].rows


def examples():
    """The bytes of each example, by the name that its block has on the page."""
    race = Conversation(Race)
    last_table_in_fog = msgpack.unpackb(Conversation(FoggyRace).section(8)[1:])[-1]
    integers, _ = encode_table(
        {"a": tt.Int(), "b": tt.Int()}, {"id": [5, 6, 9], "a": [1, -1, 3], "b": [300, 0, -2]}
    )
    run, planes = integers["new"]
    grids, _ = encode_table(
        {"cells": tt.Array(2, np.int16)},
        {"id": [1, 2], "cells": [[1, 2], [3, 4]]},
        {"id": [1, 2], "cells": [[1, 2], [3, 260]]},
    )
    empty_schema = Schema(type("Keys", (tt.Input,), {}), (), (), ())
    return {
        "bookmark": race.message(messages.BOOKMARK),
        "mismatch": MismatchMessage("idle", empty_schema.describe()).encode(),
        "pace": PaceMessage(tick=6, slip=0, speed=0.5, paused=False).encode(),
        "reload": ReloadMessage(epoch=2).encode(),
        "places": PlacesMessage("?node=a ?node=b").encode(),
        "seen": race.message(messages.SEEN),
        "input": race.message(messages.INPUT),
        "command": race.message(messages.COMMAND, 2),
        "refusal": race.message(messages.REFUSED),
        "snapshot": race.message(messages.SNAPSHOT, 6),
        "goodbye": race.message(messages.BYE),
        "event": msgpack.packb(race.snapshot(10).events[0]),
        "rows": msgpack.packb(race.snapshot(2).trailer[0]),
        "sync": race.section(2),
        "miss": race.section(4),
        "steady": race.section(6),
        "turnover": race.section(8),
        "fates": msgpack.packb(last_table_in_fog),
        "planes": planes,
        "run": msgpack.packb(run),
        "array": msgpack.packb(grids["extra"]),
    }
