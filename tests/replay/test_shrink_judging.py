"""After an edit to the rules, a shrunk test fails, passes or says that it cannot judge, and is right."""

import itertools
import sys

import pytest

import truetick as tt
from truetick.loading.rules import load_rules
from truetick.replay import Recording
from truetick.replay.shrink import save, shrink

RULES = """
import truetick as tt

class Controls(tt.Input):
    jump = tt.Press()
    dig = tt.Press()

class Hero(tt.Entity):
    armed = tt.Int()
    hp = tt.Int(1)

class Trap(tt.Entity):
    pass

class Bird(tt.Entity):
    pass

class Progress(tt.Entity, saved=True):
    level = tt.Int()

class Arm(tt.Command):
    trap = tt.Ref(Trap)
    power = tt.Int()

class Wave(tt.Command):
    pass

class Mine(tt.Game):
    input = Controls
    entities = (Hero, Trap, Bird, Progress)
    commands = (Arm, Wave)
    danger = tt.Setting(0)

    def join(self, world, player):
        world.spawn(Hero, owner=player)
        world.spawn(Trap)

    def command(self, world, player, command):
        if isinstance(command, Arm) and command.trap:
            world.one(Hero).armed = command.power * world.one(Progress).level * self.danger

    def step(self, world, inputs):
        for hero in world[Hero]:
            if inputs[hero.owner].dig:
                hero.hp -= hero.armed
"""
NEVER = "Hero.hp.min() < 0"
FIX = ("hero.hp -= hero.armed", "hero.hp = max(0, hero.hp - hero.armed)")
_numbers = itertools.count()


def rules_with(folder, *edits):
    source = RULES
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    path = folder / f"mine_{next(_numbers)}.py"
    path.write_text(source)
    return path


@pytest.fixture(scope="module")
def shrunk(tmp_path_factory):
    """A folder with the recording, and with it shrunk from a new game and from the world of tick 3."""
    folder = tmp_path_factory.mktemp("judging")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", list(sys.path))
        rules = load_rules(rules_with(folder))
    names = rules.module
    with tt.Run(rules.game, settings={"danger": 2}, record=folder / "run.ttr") as run:
        player = run.join(saved={names.Progress: {"level": 1}})
        run.step({player: names.Controls(jump=True)})
        run.send(player, names.Wave())
        run.send(player, names.Arm(trap=run.world.one(names.Hero).id))  # It leads to no trap.
        run.send(player, names.Arm(trap=run.world.one(names.Trap), power=1))
        run.step(ticks=3)
        run.step({player: names.Controls(dig=True)})
    with Recording(folder / "run.ttr", rules.game) as recording:
        for name, first in (("new.ttr", None), ("late.ttr", 3)):
            save(recording, shrink(recording, NEVER, first, lambda: lambda: 0.0), folder / name)
    return folder


@pytest.fixture
def judge(shrunk, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(file, *edits, never=NEVER):
        with Recording(shrunk / file, rules_with(tmp_path, *edits)) as recording:
            recording.run(to=recording.last_tick, never=never)

    return run


@pytest.mark.parametrize(
    ("file", "edit", "cause"),
    [
        ("new.ttr", ("dig", "burrow"), "the input dig"),
        ("run.ttr", ("dig", "burrow"), "the input dig"),
        ("new.ttr", ("Arm", "Prime"), "the command Arm,"),
        ("new.ttr", ("power", "force"), "the command Arm.power"),
        ("new.ttr", ("Arm(tt.Command", "Arm(tt.Command, sent_by='server'"), "the command Arm,"),
        ("new.ttr", ("level", "rank"), "a load of Progress.level"),
        ("new.ttr", ("Progress", "Career"), "a load of Progress,"),
        ("new.ttr", ("danger", "peril"), "the setting danger=2"),
        ("new.ttr", ("world.spawn(Trap)", "world.spawn(Bird); world.spawn(Trap)"), "that id to a Bird"),
        ("late.ttr", ("armed", "primed"), "Hero.armed in its starting world"),
    ],
)
def test_it_cannot_judge_rules_that_lose_what_set_the_bug_off(judge, file, edit, cause):
    with pytest.raises(tt.TruetickError, match=f"cannot judge .*{cause}"):
        judge(file, edit)


def test_it_cannot_judge_a_starting_world_that_loses_a_kind(judge):
    with pytest.raises(tt.TruetickError, match="Hero in its starting world"):
        judge("late.ttr", ("Hero", "Miner"), never="Miner.hp < 0")


def test_it_cannot_judge_if_the_expression_has_no_answer_on_the_tick_of_the_failure(judge):
    vanish = ("hero.hp -= hero.armed", "world.despawn(hero)")
    with pytest.raises(tt.TruetickError, match=r"cannot judge .*used to hold"):
        judge("late.ttr", vanish)
    judge("late.ttr", vanish, never="Hero.hp < 0")


@pytest.mark.parametrize(
    ("file", "edits", "never"),
    [
        ("new.ttr", [("hp", "health"), ("armed", "primed")], "Hero.health < 0"),
        ("new.ttr", [("Hero", "Miner")], "Miner.hp < 0"),
        ("new.ttr", [("dig = tt.Press()", "burrow = tt.Press(was='dig')"), (".dig", ".burrow")], NEVER),
        ("new.ttr", [("Arm", "Prime"), ("Prime(tt.Command", "Prime(tt.Command, was='Arm'")], NEVER),
        ("late.ttr", [("armed", "primed"), ("primed = tt.Int()", "primed = tt.Int(was='armed')")], NEVER),
    ],
)
def test_it_still_fails_after_a_rename_that_loses_nothing(judge, file, edits, never):
    with pytest.raises(AssertionError, match="on tick"):
        judge(file, *edits, never=never)


def test_an_expression_with_an_old_name_is_an_error(judge):
    with pytest.raises(tt.TruetickError, match="no field 'hp'"):
        judge("new.ttr", ("hp", "health"))
    alias = ("class Trap", "Hero = Miner\nclass Trap")
    with pytest.raises(tt.TruetickError, match="no kind, event or command 'Hero'"):
        judge("new.ttr", ("Hero", "Miner"), alias, never="Hero.hp == -1")


@pytest.mark.parametrize("file", ["new.ttr", "late.ttr"])
def test_a_fix_may_add_things_and_remove_what_the_test_does_not_use(judge, file):
    judge(
        file,
        FIX,
        ("    hp =", "    shield = tt.Int(5)\n    hp ="),
        ("    power =", "    quietly = tt.Bool()\n    power ="),
        ("    level =", "    gems = tt.Int()\n    level ="),
        ("    danger =", "    mercy = tt.Setting(7)\n    danger ="),
        ("jump = tt.Press()", "duck = tt.Button()"),
        ("(Arm, Wave)", "(Arm,)"),
        ("Trap, Bird,", "Trap,"),
    )
