"""`truetick why` and `debug --watch`: the last write to a field."""

import json
import subprocess
import sys

import pytest

RULES = """\
import truetick as tt

class Keys(tt.Input):
    hit = tt.Press()

class Hero(tt.Entity):
    hp = tt.Int(100)
    flicker = tt.Int()
    turn = tt.Float(wrap=10)
    map = tt.Array((2, 2), int)

class Level(tt.Entity):
    depth = tt.Int()

def hurt(hero, damage):
    hero.hp -= damage

class Dungeon(tt.Game):
    input = Keys
    entities = (Hero, Level)
    tick_rate = 10

    def start(self, world):
        world.spawn(Level, depth=3)

    def join(self, world, player):
        world.spawn(Hero, owner=player)

    def step(self, world, inputs):
        for hero in world[Hero]:
            if inputs[hero.owner].hit:
                for damage in (5, 20):
                    hurt(hero, damage)
                hero.map[1, 0] = 7
        if world.tick in (70, 72):
            world[Hero].flicker = world.tick == 70
        if world.tick == 50:
            world[Hero].turn[:] += 12
        if world.tick == 200:
            world[Level].depth += 1
            raise ValueError
"""
PLAY = """\
import truetick as tt
from dungeon import Dungeon, Keys
with tt.Run(Dungeon, record="run.ttr") as run:
    ann, bob = run.join(), run.join()
    run.step(ticks=29)
    run.step({bob: Keys(hit=True)})
    run.step(ticks=200)
"""


def line_of(text):
    return next(number for number, line in enumerate(RULES.splitlines(), 1) if text in line)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("why")
    (folder / "dungeon.py").write_text(RULES, encoding="utf-8")
    subprocess.run([sys.executable, "-c", PLAY], cwd=folder, capture_output=True, check=False)
    return folder


@pytest.fixture
def tool(call, folder):
    def run(command, *arguments, **options):
        return call(command, folder / "run.ttr", f"--game={folder / 'dungeon.py'}", *arguments, **options)

    return run


def test_it_gives_the_write_with_its_stack_locals_and_inputs(tool):
    found = json.loads(tool("why", "Hero.hp", "--id=3", "--tick=190", "--json")[1])
    assert (found["tick"], found["before"], found["after"], found["hook"]) == (30, 95, 75, "step")
    outer, inner = found["stack"]
    assert (outer["function"], outer["line"]) == ("step", line_of("        hurt(hero, damage)"))
    assert (inner["function"], inner["line"], inner["locals"]["damage"]) == ("hurt", line_of("hp -="), 20)
    assert inner["locals"]["hero"].startswith("Hero(id=3, owner=2, hp=75")
    assert [held["values"]["hit"] for held in found["inputs"]] == [False, True]

    status, out, _ = tool("why", "Hero.hp", "--owner=2")
    assert status == 0
    for expected in (
        "tick 30 (0:03.00), 169 ticks earlier",
        "    damage = 20\n",
        "100 -> 95 in step",
        "2       True",
    ):
        assert expected in out


@pytest.mark.parametrize(
    ("question", "tick", "source"),
    [
        ("Hero.hp --id=3 --tick=30", 30, "hero.hp -= damage"),
        ("Hero.hp --id=3 --tick=31", 30, "hero.hp -= damage"),
        ("Hero.hp --id=3 --tick=29", 1, "world.spawn(Hero, owner=player)"),
        ("Hero.hp --id=3 --from-start", 30, "hero.hp -= damage"),
        ("Hero.map --id=3", 30, "hero.map[1, 0] = 7"),
        ("Hero.flicker --id=2", 72, "world[Hero].flicker = world.tick == 70"),  # Between two keyframes.
        ("Hero.turn --id=2", 50, "world[Hero].turn[:] += 12"),  # The engine wraps it afterwards.
        ("Level.depth", 0, "world.spawn(Level, depth=3)"),
        ("Level.depth --tick=200", 200, "world[Level].depth += 1"),  # That tick crashed.
    ],
)
def test_each_sort_of_write_is_found(tool, question, tick, source):
    found = json.loads(tool("why", *question.split(), "--json")[1])
    assert (found["tick"], found["stack"][-1]["source"]) == (tick, source)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ("Hero.hp", "choose with --id or --owner"),
        ("Hero.hp --id=9", "no such Hero from tick 0 to 199"),
        ("Hero.hpp --id=2", "Did you mean 'hp'"),
        ("Hero.hp --id=2 --tick=900", "ticks 0 to 199, not 900"),
    ],
)
def test_a_question_with_no_answer_says_why(tool, question, message):
    status, out, err = tool("why", *question.split())
    assert (status, out) == (2, "")
    assert message in err


def test_a_write_before_the_file_begins_is_not_guessed(tool, call, folder):
    tool("clip", "--from=100", "--to=150", "-o", "clip.ttr")
    status, _, err = call("why", "clip.ttr", f"--game={folder / 'dungeon.py'}", "Hero.hp", "--id=3")
    assert (status, "has not changed since tick 100" in err) == (2, True)


def test_debug_stops_before_each_write_of_that_tick(tool):
    typed = "p hero.hp, damage\nn\nc\np hero.hp, damage\nc\n"
    status, out, _ = tool("debug", "--watch=Hero.hp", "--id=3", "--tick=100", typed=typed)
    assert status == 0
    assert (
        out.index("Hero.hp 100 -> 95") < out.index("(100, 5)") < out.index("95 -> 75") < out.index("(95, 20)")
    )
    assert out.count("the next line changes") == 2
