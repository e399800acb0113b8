"""Writes small games to files, and runs the check's trials on them in this process, which is quicker."""

import linecache
from dataclasses import replace

from truetick.checking.job import Job
from truetick.checking.playing import play
from truetick.checking.runs import Runs
from truetick.loading.rules import load_rules

RUNNERS = """import truetick as tt

class Keys(tt.Input):
    move = tt.Axis()

class Runner(tt.Entity, predicted="owner"):
    x = tt.Float()
    column = tt.Int()
    score = tt.Int()

class Wall(tt.Entity):
    x = tt.Float(precision=8)
    real_x = tt.Float(visible="server")

class Runners(tt.Game):
    input = Keys
    entities = (Runner, Wall)
    tick_rate = 20

    def start(self, world):
        world.spawn(Wall, x=43, real_x=43)

    def join(self, world, player):
        world.spawn(Runner, owner=player)

    def control(self, world, inputs):
        for player, keys in inputs.items():
            runner = world.one(Runner, owner=player)
            runner.x += keys.move * 100 * world.dt
            runner.column += round(keys.move)
            self.in_control(world, runner)

    def step(self, world, inputs):
        for runner in world[Runner]:
            self.in_step(world, runner)

    def in_control(self, world, runner): pass
    def in_step(self, world, runner): pass
"""

# Random players never guess the word, so they never get to the match.
LOBBY = """import truetick as tt

class Seat(tt.Entity):
    ready = tt.Bool()
    word = tt.Int(visible="owner")
    secret = tt.Int(visible="server")

class Match(tt.Entity):
    age = tt.Int()

class Ready(tt.Command):
    word = tt.Int()

class Welcome(tt.Event):
    player = tt.Int()

class Lobby(tt.Game):
    entities = (Seat, Match)
    commands = (Ready,)
    events = (Welcome,)
    tick_rate = 20

    def join(self, world, player):
        world.spawn(Seat, owner=player, word=7_000_000 + player)
        world.emit(Welcome(player=player), to=player)

    def command(self, world, player, command):
        seat = world.one(Seat, owner=player)
        if command.word != seat.word:
            raise tt.Refuse("wrong word")
        seat.ready = True

    def step(self, world, inputs):
        for match in world[Match]:
            match.age += 1
            match.age //= 0  # here
        if len(world.players) >= 2 and world[Seat].ready.all() and not world[Match]:
            world.spawn(Match)

if __name__ == "__main__":
    print("Run this with truetick.")
"""

LOBBY_BOT = """from lobby import Ready, Seat
from truetick_client import Bot

class LobbyBot(Bot):
    def controls(self, frame):
        for event in frame.events:
            assert event.player == frame.player
            frame.send(Ready(word=0))
        for refusal in frame.refusals:
            assert refusal == (Ready(word=0), "wrong word")
            frame.send(Ready(word=frame.world.one(Seat, owner=frame.player).word))
"""


def write(folder, name, source):
    path = folder / f"{name}.py"
    path.write_text(source, encoding="utf-8")
    return path


def job_for(path, seconds=10, **changes):
    return replace(Job.of(load_rules(path), 0, seconds, 2, {}, path.with_name("run.ttr")), **changes)


def played(path, seconds=10, **changes):
    job = job_for(path, seconds, **changes)
    assert list(play(job)) == []
    return Runs(job)


def line_of(finding):
    linecache.checkcache(finding.file)
    return linecache.getline(finding.file, finding.line).strip()
