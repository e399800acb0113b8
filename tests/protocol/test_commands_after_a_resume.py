"""However far back a resume goes, each command runs once and in order, or the view is told."""

import pytest

import truetick as tt
from truetick.packing import pack
from truetick.protocol.client import commands
from truetick.protocol.server.limits import Limits
from truetick.testing import Network, Rig

from tests.games import Blank, Say
from tests.protocol.test_reconnection import restart


class Log(tt.Entity):
    heard = tt.Value(())


class Logging(Blank):
    entities = (Log,)
    tick_rate = 20

    def start(self, world):
        world.spawn(Log)

    def command(self, world, player, command):
        if command.text.startswith("no"):
            raise tt.Refuse("not that")
        world.one(Log).heard += (int(command.text),)


def say(rig, numbers):
    """At a pace that the server takes."""
    for number in numbers:
        rig.clients[0].send(Say(text=str(number)))
        if number % 8 == 0:
            rig.run(0.05)
    rig.run(0.3)


def lose(count):
    """A rig whose server has just gone back to before that many commands."""
    rig = Rig(Logging)
    ann = rig.join(network=Network(lag=0.1), fps=20)
    rig.run(0.5)
    saved = pack(rig._simulation.save())
    say(rig, range(count))
    assert rig.world.one(Log).heard == tuple(range(count))
    restart(rig, saved, 1)
    return rig, ann


@pytest.mark.parametrize(
    "trouble",
    [
        lambda ann: None,
        lambda ann: ann.stall(1.5, down=False),
        lambda ann: ann.drop(0.2),
        lambda ann: ann.hitch(60),
    ],
    ids=["nothing", "stall", "drop", "no frames"],
)
def test_hundreds_of_lost_commands_run_again_before_later_ones(trouble):
    rig, ann = lose(300)
    trouble(ann)
    say(rig, range(300, 310))
    while len(rig.world.one(Log).heard) < 310 and rig.time < 30:
        rig.run(1)
    assert rig.world.one(Log).heard == tuple(range(310))
    assert not ann.refusals


def test_a_backlog_keeps_under_the_limit_on_messages():
    rig = Rig(Logging, tick_rate=240, snapshot_rate=60)
    ann = rig.join()
    rig.run(0.1)
    saved = pack(rig._simulation.save())
    say(rig, range(200))
    restart(rig, saved, 1)  # This lets half a second pass.
    assert 32 < len(rig.world.one(Log).heard) <= Limits().messages_per_second_max / 2
    assert not ann.refusals


@pytest.mark.parametrize(
    ("limit", "value"), [("COMMANDS_REMEMBERED_MAX", 40), ("COMMAND_BYTES_REMEMBERED_MAX", 40 * 8)]
)
def test_lost_commands_that_were_forgotten_are_counted(monkeypatch, limit, value):
    monkeypatch.setattr(commands, limit, value)
    rig = Rig(Logging)
    ann = rig.join(fps=20)
    lost = []
    ann.on_frame = lambda frame: lost.append(frame.commands_lost)
    rig.run(0.5)
    saved = pack(rig._simulation.save())
    say(rig, range(100))
    restart(rig, saved, 1)
    rig.run(1)
    assert (sum(lost), rig.world.one(Log).heard) == (60, tuple(range(60, 100)))


def test_hundreds_of_refusals_that_a_drop_cut_off_all_come_once():
    rig = Rig(Logging)
    ann = rig.join(fps=20)
    rig.run(0.5)
    ann.stall(5, up=False)
    for number in range(300):
        ann.send(Say(text=f"no {number}"))
        if number % 8 == 0:
            rig.run(0.05)
    for _ in range(2):
        rig.run(0.3)
        ann.drop(0.1)
    rig.run(0.5)
    assert [command.text for command, _ in ann.refusals] == [f"no {number}" for number in range(300)]
