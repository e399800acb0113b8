"""Recordings outlive edits: the kept rules, the tools without rules, and the viewer under changed ones."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pygame
import pytest

import truetick as tt
from truetick.errors import TruetickError
from truetick.loading import kept
from truetick.loading.modules import forget_modules
from truetick.loading.rules import load_rules, load_rules_apart
from truetick.recording.reader import Reader
from truetick.replay import Recording
from truetick.replay.playback import Playback
from truetick.testing import Network, Rig

from tests.games import Churn
from tests.processes import run
from tests.replay.drawn import Walk, Walker, Walled

RULES = """\
import enum
import truetick as tt
from pace import SPEED

class Side(enum.Enum):
    RED = 1
    BLUE = 2

class Ghost(tt.Entity):
    x = tt.Float()
    hp = tt.Int(100)
    side = tt.Choice(Side)

class Boo(tt.Event):
    hp = tt.Int()

class Haunt(tt.Game):
    entities = (Ghost,)
    events = (Boo,)
    assets = ("maps/a.txt",)
    tick_rate = 1000
    snapshot_rate = 10

    def start(self, world):
        world.spawn(Ghost)

    def step(self, world, inputs):
        ghost = world.one(Ghost)
        ghost.x += SPEED
        if world.tick == 250:
            ghost.hp = 0
            ghost.side = Side.BLUE
            world.emit(Boo(hp=ghost.hp))
"""
VIEW = """\
from haunt import Ghost
from truetick_client import View

class HauntView(View):
    size = (8, 8)

    def draw(self, screen, frame):
        screen.fill((int(frame.world.one(Ghost).x) % 256, 200, 0))
"""
GIT = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("haunt")
    (folder / "maps").mkdir()
    files = {"haunt.py": RULES, "haunt_view.py": VIEW, "pace.py": "SPEED = 1 / 3\n", "maps/a.txt": "#"}
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    if shutil.which("git"):
        for words in (["init"], ["add", "."], ["commit", "-m", "a"]):
            subprocess.run([*GIT, *words], cwd=folder, check=True, capture_output=True)
    result = run("serve", "haunt.py", "--port=0", "--ticks=400", cwd=folder)
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture
def edit(served, tmp_path, monkeypatch):
    shutil.copytree(served, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def forget():
        forget_modules(lambda name, _: name.partition(".")[0] in ("haunt", "haunt_view", "pace", "spooky"))

    def change(old, new, name="haunt.py"):
        text = (tmp_path / name).read_text(encoding="utf-8")
        assert old in text
        (tmp_path / name).write_text(text.replace(old, new), encoding="utf-8")
        forget()

    yield change
    forget()


def ghost(call, *options):
    status, out, err = call("state", "recordings", "--json", *options)
    assert status == 0, err
    state = json.loads(out)
    return state | state["entities"]["Ghost"][0]


def test_the_header_names_the_commit_and_no_path(call, edit, served, needs, tmp_path):
    needs("git")
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=served, text=True).strip()
    assert json.loads(call("info", "recordings", "--json")[1])["commit"] == commit
    with Reader.open(served / "recordings") as reader:
        assert served.name.encode() not in reader.header.encode()
    edit("3", "4", "pace.py")
    assert kept.commit_of(load_rules_apart(str(tmp_path / "haunt.py"))) == commit + "+edits"


def test_as_recorded_runs_the_kept_copy_on_every_tool(call, edit, tmp_path):
    edit("hp", "health")
    (tmp_path / "pace.py").unlink()
    shutil.rmtree(tmp_path / "maps")
    assert ghost(call, "--as-recorded", "--game=haunt.py")["matches"] is True
    for command, expected in {
        "verify": "ok, 400 ticks",
        "verify --all": "ok, 400 ticks",
        "info": "haunt",
        "find Ghost.hp==0": "tick 250",
        "why Ghost.hp": "ghost.hp = 0",
        "trace Ghost.hp": "250",
        "export --kind=Boo": "250,0",
        "diff": "same",
        "clip --from=5 --to=9": "clip-5-9.ttr",
        "replay --png=a.png --tick=301": "",
    }.items():
        name, *options = command.split()
        status, out, err = call(name, "recordings", "--as-recorded", *options)
        assert (status, expected in out + err) == (0, True), (command, out, err)
    assert pygame.image.load("a.png").get_at((0, 0))[:3] == (100, 200, 0)


def test_the_copy_does_not_get_todays_neighbours_nor_they_its(edit, tmp_path):
    edit("1 / 3", "2", "pace.py")
    load_rules(tmp_path / "haunt.py")
    with Recording(tmp_path / "recordings", as_recorded=True) as recording:
        assert recording.seek(301).matches
    assert (sys.modules["haunt"].SPEED, sys.modules["pace"].SPEED) == (2, 2)


def test_the_copy_is_never_run_unasked_and_must_be_the_recorded_one(call, edit, tmp_path, monkeypatch):
    (copy,) = tmp_path.glob("recordings/recorded-rules/*/game/pace.py")
    copy.write_text("SPEED = 1\nopen('ran', 'w').close()\n", encoding="utf-8")
    monkeypatch.setenv("TRUETICK_AS_RECORDED", "1")
    assert ghost(call)["rounded"]
    assert call("verify", "recordings")[0] == 2
    assert not (tmp_path / "ran").exists()
    assert "has been changed" in call("verify", "recordings", "--as-recorded")[2]
    shutil.rmtree(tmp_path / "recordings/recorded-rules")
    assert "Copy the server's recorded-rules folder" in call("verify", "recordings", "--as-recorded")[2]
    assert call("verify", "recordings", "--as-recorded", "--game=haunt.py")[0] == 0


def test_each_version_is_kept_once_and_the_oldest_go(edit, tmp_path, monkeypatch):
    monkeypatch.setattr(kept, "VERSIONS_MAX", 2)
    sources = []
    for speed in ("1 / 3", "1 / 3", "2", "3"):
        (tmp_path / "pace.py").write_text(f"SPEED = {speed}\n", encoding="utf-8")
        rules = load_rules_apart(str(tmp_path / "haunt.py"))
        kept.keep_rules(rules, tmp_path / "recordings")
        sources.append(rules.identity.source)
    assert {path.name for path in (tmp_path / "recordings/recorded-rules").iterdir()} == set(sources[2:])


def test_a_game_in_a_package_is_kept_too(call, edit, tmp_path):
    (tmp_path / "spooky").mkdir()
    edit("from pace", "from .pace")
    for name in ("haunt.py", "pace.py", "maps"):
        (tmp_path / name).rename(tmp_path / "spooky" / name)
    (tmp_path / "spooky/__init__.py").touch()
    assert run("serve", "spooky.haunt", "--port=0", "--ticks=5", "--record=new", cwd=tmp_path).returncode == 0
    edit("3", "4", "spooky/pace.py")
    assert call("verify", "new", "--as-recorded")[0] == 0


def test_state_find_and_export_need_no_rules_and_say_that_it_is_rounded(call, edit):
    state = ghost(call, "--tick=350")
    assert (state["tick"], state["rounded"], state["hp"]) == (300, True, 0)
    assert state["x"] == pytest.approx(100, abs=0.01)
    status, out, err = call("find", "recordings", "any(one.side.name == 'BLUE' for one in Ghost)", "--all")
    assert (status, out, "rounded" in err) == (
        0,
        "ticks 300 to 400 (0:00.30), of the ticks that the file stores: Ghost 1\n",
        True,
    )
    assert "on those ticks that the file stores" in call("find", "recordings", "tick == 250")[1]
    assert call("export", "recordings", "--kind=Boo")[1].split() == ["tick,hp", "250,0"]
    ticks = [
        line.split(",")[0] for line in call("export", "recordings", "--kind=Ghost", "--every=150")[1].split()
    ]
    assert ticks == ["tick", "0", "200", "300"]
    assert "--as-recorded" in call("why", "recordings", "Ghost.hp")[2]


def test_commands_are_there_without_rules(call, churned):
    with Recording(churned, Churn) as recording:
        (tick,) = [moment.tick for moment in recording if moment.commands]
    assert json.loads(call("export", churned, "--kind=Say", "--format=jsonl")[1])["tick"] == tick


def test_state_says_which_values_are_not_the_recorded_ones(call, edit):
    edit("ghost.hp = 0", "pass")
    assert ghost(call, "--game=haunt.py")["not_recorded"] == ["Ghost.hp"]
    edit("1 / 3", "0.5", "pace.py")
    assert "This is not what was recorded" in call("why", "recordings", "--game=haunt.py", "Ghost.x")[1]
    assert "This is not" not in call("why", "recordings", "--as-recorded", "Ghost.x")[1]
    edit("0.5", "1 / 3", "pace.py")
    edit("hp", "health")
    assert ghost(call, "--game=haunt.py")["not_recorded"] == ["Ghost.health"]
    _, out, err = call("state", "recordings", "--game=haunt.py")
    assert "health*" in out
    assert "not the recorded values" in out
    assert "today's rules lack the recorded Ghost.hp" in err


def shown(tmp_path, tick, **options):
    """The moment of the viewer's playback, under the rules as they are now."""
    with Reader.open(tmp_path / "recordings") as reader:
        recording = Recording._of(reader, load_rules_apart(str(tmp_path / "haunt.py")))
        playback = Playback(recording, 0, 400, **options)
        playback.pause_at(tick)
        playback.advance(0)
        return playback.moment


@pytest.mark.parametrize(
    "change", [("import enum", "import enum  # A comment."), ("    x = tt", "    age = tt.Int()\n    x = tt")]
)
def test_the_viewer_has_the_games_view_and_is_exact_while_the_rules_reproduce_it(
    call, edit, tmp_path, change
):
    edit(*change)
    assert (shown(tmp_path, 301).tick, shown(tmp_path, 301).rounded) == (301, False)
    edit("ghost.hp = 0", "ghost.hp = 1")
    before, after = shown(tmp_path, 249), shown(tmp_path, 301)
    assert (before.tick, before.rounded) == (249, False)
    assert (after.tick, after.rounded, after.world.one("Ghost").hp) == (300, True, 0)
    status, _, err = call("replay", "recordings", "--game=haunt.py", "--png=a.png", "--tick=301")
    assert (status, "stored snapshots" in err) == (0, True)
    assert pygame.image.load("a.png").get_at((0, 0))[:3] == (100, 200, 0)


def test_the_rules_are_tried_again_at_the_next_keyframe(churned):
    class Mended(Churn):
        def step(self, world, inputs):
            super().step(world, inputs)
            if world.tick == 71:
                world.random.uniform(0, 1)

    with Recording(churned, Mended) as recording:
        moments = list(Playback(recording, 0, 300).source.moments_from(0))
    assert [moment.tick for moment in moments] == [*range(71), *range(72, 121, 2), *range(121, 301)]
    assert [moment.tick for moment in moments if moment.rounded] == list(range(72, 121, 2))


def test_a_rerun_never_goes_back_to_the_recorded_keyframes(call, edit, tmp_path, churned):
    edit("1 / 3", "0.5", "pace.py")
    assert call("replay", "recordings", "--game=haunt.py", "--rerun", "--png=a.png", "--tick=300")[0] == 0
    assert pygame.image.load("a.png").get_at((0, 0))[:3] == (150, 200, 0)

    class Mended(Churn):
        def step(self, world, inputs):
            super().step(world, inputs)
            world.random.uniform(0, 1)

    with Recording(churned, Mended) as recording:
        drawn = {tick: recording.seek(tick, from_start=True)._counters for tick in (290, 130, 5, 181)}
        playback = Playback(recording, 0, 300, rerun_from=0)
        for tick, counters in drawn.items():
            playback.cache._restart(tick)
            assert playback.cache.around(tick)[0]._counters == counters


def test_seen_by_gives_in_find_what_it_gave_in_the_rules(tmp_path):
    seen = {}

    class Looking(Walled):
        def step(self, world, inputs):
            super().step(world, inputs)
            if len(world.players) == 2:
                seen[world.tick] = world.seen_by(1)[Walker].x.tolist()

    rig = Rig(Looking, record=tmp_path / "a.ttr")
    for _ in range(2):
        rig.join(network=Network(lag=0.2), fps=20).controls = Walk(move=1)
    rig.run(1.5)
    live = dict(seen)
    with Recording(tmp_path / "a.ttr", Looking) as recording:
        assert {
            one.tick: one.world.seen_by(1)["Walker"].x.tolist() for one in recording.moments(min(live))
        } == live
        assert (
            next(recording.find("tick > 30 and (world.seen_by(1)[Walker].x < Walker.x - 40).any()")).tick > 30
        )
    with Recording(tmp_path / "a.ttr") as recording, pytest.raises(TruetickError, match="needs the rules"):
        next(recording.find("world.seen_by(1)[Walker].x > 0"))


def test_numpys_numbers_are_taken_as_pythons(tmp_path):
    digests = []
    for number in (int, np.int64, np.uint8):
        options = {"seed": number(3), "settings": {"bodies": number(20)}, "tick_rate": number(30)}
        with tt.Run("swarm", record=tmp_path / f"{number.__name__}.ttr", **options) as one:
            one.step(ticks=number(4))
            digests.append(one._simulation.digest())
        Rig("swarm", **options).run(0.01)
    assert len(set(digests)) == 1
