"""A small game, edits to it, and folders in which its rooms are open. For the tests of deploying."""

from dataclasses import replace

from truetick.loading.rules import load_rules_apart
from truetick.recording.format import SHUTDOWN, Header
from truetick.recording.writer import Writer
from truetick.rules.setup import Setup
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation
from truetick_server.storage.claims import Claims
from truetick_server.storage.folder import Folder

GAME = """
import ctypes, os
import truetick as tt

class Keys(tt.Input):
    move = tt.Axis()

class Earn(tt.Command):
    pass

class Hero(tt.Entity):
    coins = tt.Int()
    steps = tt.Int()

class Purse(tt.Game):
    input = Keys
    entities = [Hero]
    commands = [Earn]

    def join(self, world, player):
        world.spawn(Hero, owner=player)

    def leave(self, world, player):
        pass  # leave

    def command(self, world, player, command):
        world.one(Hero, owner=player).coins += 1

    def step(self, world, inputs):
        pass  # step
"""


def write_rules(folder, *edits):
    """Write purse.py with those replacements, each an old text and a new one."""
    source = GAME
    for old, new in edits:
        assert source.count(old) == 1
        source = source.replace(old, new)
    folder.mkdir(exist_ok=True)
    path = folder / "purse.py"
    path.write_text(source, encoding="utf-8")
    return path


def line_of(text):
    return GAME[: GAME.index(text)].count("\n") + 1


def leave_open(path, rules_file, room, *, in_cluster=False, last_tick=30):
    """Leave a room as a server does that is stopped on that tick. Its player earned a coin on tick 5."""
    rules = load_rules_apart(str(rules_file))
    setup = Setup.of(rules.game, seed=1)
    header = Header(rules.identity, rules.schema.describe(), setup, room, "2030-01-01T00:00:00+00:00", True)
    header = replace(header, run=room.encode().hex().zfill(8)[-8:])
    folder = Folder(path, "purse", shared=in_cluster)
    part = folder.name_for(header)
    writer = Writer(part, header, Simulation.start(rules, setup))
    writer.advance(TickRecord(1, joins=((1, "ann"),)))
    for tick in range(2, last_tick + 1):
        writer.advance(TickRecord(tick, commands=((1, 1, 0, ()),) if tick == 5 else ()))
    writer.recorder.keyframe()
    writer.close(SHUTDOWN)
    if in_cluster:
        Claims(folder).take(room, create=True).remember(part)
    else:
        folder.remember(room, part)
    folder.close()
    return part
