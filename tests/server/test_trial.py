"""Trying rules on open rooms with `check --against`, and going back to rules that a room has run."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from truetick.checking.job import Job
from truetick.cli.check import print_verdicts
from truetick.errors import TruetickError
from truetick.loading.rules import load_rules_apart
from truetick.recording.format import EARLIER_RULES_MAX
from truetick.recording.reader import Reader
from truetick.recording.resume import resume
from truetick_server.hosting.parked import ParkedRooms
from truetick_server.recipe import Recipe
from truetick_server.storage.folder import Folder
from truetick_server.storage.standing import Standing
from truetick_server.trial.playing import RoomTrial
from truetick_server.trial.rooms import open_rooms
from truetick_server.trial.running import Trial
from truetick_server.trial.worker import Plan

from tests.processes import get, run, serving, wait_until
from tests.server.deploys import leave_open, line_of, write_rules
from tests.test_commands import posix

STEP = "pass  # step"
ADDITIONS = (
    (
        "steps = tt.Int()",
        "steps = tt.Int()\n    gems = tt.Int(3)\n\nclass Pet(tt.Entity):\n    age = tt.Int()",
    ),
    ("entities = [Hero]", "entities = [Hero, Pet]\n    luck = tt.Setting(2)"),
    ("move = tt.Axis()", "jump = tt.Press()\n    move = tt.Axis()"),
)


@pytest.fixture
def folder(tmp_path):
    """It has the room `main`, as one server leaves it, and `den`, as a cluster does."""
    old = write_rules(tmp_path / "old")
    leave_open(tmp_path / "recordings", old, "main")
    leave_open(tmp_path / "recordings", old, "den", in_cluster=True)
    return tmp_path / "recordings"


def contents(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")
    }


def prepared(folder, *edits):
    rules = load_rules_apart(str(write_rules(folder.parent / "new", *edits)))
    rooms = [room for room, _ in open_rooms(Folder(folder, "purse", read_only=True))]
    return rules, Job.of(rules, 0, 1, 0, {}, folder), rooms


def verdicts_in_process(folder, *edits):
    rules, job, rooms = prepared(folder, *edits)
    trial = RoomTrial(Recipe(rules), job, 60, lambda *_: None)
    return [trial.verdict(room) for room in rooms]


def test_rules_that_add_things_play_on_in_both_sorts_of_folder_and_nothing_is_changed(folder):
    (folder / ".truetick" / "lock").unlink()
    before = contents(folder)
    verdicts = verdicts_in_process(folder, *ADDITIONS)
    assert [(one.room, one.outcome, one.tick) for one in verdicts] == [("main", "ok", 92), ("den", "ok", 92)]
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("old", "new", "tick", "made_up"),
    [
        (STEP, "one", 1, False),
        ("coins += 1", "coins += one", 5, False),
        (STEP, "world.tick < 70 or one", 70, True),
        ("pass  # leave", "one", 91, True),
    ],
)
def test_a_typo_is_found_with_its_tick_and_line(folder, old, new, tick, made_up):
    verdict = verdicts_in_process(folder, (old, new))[0]
    assert (verdict.outcome, verdict.tick, verdict.in_made_up_play) == ("failed", tick, made_up)
    assert (Path(verdict.file).name, verdict.line) == ("purse.py", line_of(old))
    assert "NameError" in verdict.cause


def test_a_typo_in_start_is_found_though_no_open_room_runs_it(tmp_path):
    start = "def start(self, world):\n        one\n\n    def join"
    leave_open(tmp_path / "recordings", write_rules(tmp_path / "old"), "main", last_tick=1000)
    (verdict,) = verdicts_in_process(tmp_path / "recordings", ("def join", start))
    assert (verdict.outcome, verdict.line) == ("failed", line_of("def join") + 1)
    assert not verdict.in_made_up_play
    assert "could not be opened anew: start raised NameError" in verdict.cause


def test_it_names_the_commands_that_it_did_not_try_and_says_when_players_need_the_rules(folder, capsys):
    def notes(*edits):
        assert print_verdicts(verdicts_in_process(folder, *edits), as_json=False) == 0
        return [line for line in capsys.readouterr().out.splitlines() if line.startswith("note: ")]

    assert notes((STEP, "pass")) == []
    declared = ("class Hero", "class Spend(tt.Command):\n    pass\n\nclass Hero")
    untried, players = notes(declared, ("[Earn]", "[Spend, Earn]"))
    assert untried.endswith("sent them lately: Spend")
    assert "players are disconnected" in players


def test_a_parked_rooms_line_says_how_to_bring_it_back_and_how_to_end_it(caplog):
    ParkedRooms().add("code", Standing(room="den", run="1", version="new").failed("it raised"))
    assert "Deploy the old rules, or mended ones" in caplog.text
    assert "`truetick admin give-up --room=den`" in caplog.text
    caplog.clear()
    ParkedRooms().add("code", Standing(room="den", reason="the disk failed"))
    assert "old rules" not in caplog.text
    assert "--room=NAME" in caplog.text


def test_a_field_that_is_gone_is_named_and_not_the_error_that_it_causes(folder):
    verdict = verdicts_in_process(folder, ("coins = tt.Int()", ""))[0]
    assert verdict.describe() == "room 'main' fails: the rules no longer have Hero.coins"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("sum(range(10**13))", "it hung for 1 s"),
        pytest.param("ctypes.string_at(0)", "killed by signal 11", marks=posix),
        pytest.param("os.kill(os.getpid(), 9)", "killed by signal 9", marks=posix),
        ("os._exit(0)", "exited with status 0"),
    ],
)
def test_a_hang_or_a_kill_is_found_with_its_tick_and_line(folder, fault, cause):
    rules, job, rooms = prepared(folder, (STEP, f"world.tick == 40 and {fault}"))
    (verdict,) = Trial(job, Plan(rules.identity.source, {}, 60, 1)).verdicts(rooms[:1])
    assert (verdict.room, verdict.outcome, verdict.tick, verdict.line) == (
        "main",
        "failed",
        40,
        line_of(STEP),
    )
    assert cause in verdict.cause


@pytest.mark.slow
def test_the_command_says_ok_only_of_rooms_that_it_has_tried(folder, tmp_path):
    def check(*edits, against=folder):
        return run("check", write_rules(tmp_path / "new", *edits), "--against", against, "--json")

    good = check((STEP, "print('[\"verdict\", 1]')"))
    assert (good.returncode, json.loads(good.stdout)["ok"]) == (0, True)
    bad = check((STEP, "one"))
    assert bad.returncode == 1
    assert [room["outcome"] for room in json.loads(bad.stdout)["rooms"]] == ["failed", "failed"]
    empty = check(against=tmp_path)
    assert empty.returncode == 2
    assert "nothing was tried" in empty.stderr
    next(folder.glob("*-main-*.ttr")).write_bytes(b"damaged")
    damaged = check()
    assert damaged.returncode == 2
    assert [room["outcome"] for room in json.loads(damaged.stdout)["rooms"]] == ["unjudged", "ok"]


@pytest.mark.slow
def test_a_deploy_that_added_things_can_be_taken_back_but_only_to_rules_that_the_room_ran(tmp_path):
    def serve(name, *edits):
        rules = write_rules(tmp_path / name, *edits)
        with serving(rules, "--resume", cwd=tmp_path, stderr=subprocess.PIPE) as server:
            log = server.communicate()[1]
        return tmp_path / server.recording, log

    leave_open(tmp_path / "recordings", write_rules(tmp_path / "old"), "main")
    serve("new", *ADDITIONS)
    part, _ = serve("newer", *ADDITIONS, (STEP, "pass"))
    stranger = load_rules_apart(str(write_rules(tmp_path / "stranger", (STEP, "pass"))))
    with Reader.open(part) as reader, pytest.raises(TruetickError, match=r"no longer have Hero\.gems"):
        resume(reader, stranger, {})
    part, log = serve("old")
    assert "has lost Hero.gems, the kind Pet" in log
    with Reader.open(part) as reader:
        world = resume(reader, load_rules_apart(str(tmp_path / "old" / "purse.py")), {}).simulation
    assert list(world.stores[0].rows()["coins"]) == [1]


@pytest.mark.slow
def test_a_parked_room_is_tried_as_a_server_would_resume_it(folder, tmp_path):
    typo = (STEP, "world.tick == 35 and one")
    with serving(write_rules(tmp_path / "bad", typo), "--resume", cwd=tmp_path) as server:
        wait_until(lambda: json.loads(get(server.url, "/stats"))["parked"])
        server.communicate()
    assert prepared(folder)[2][0].is_parked
    assert verdicts_in_process(folder)[0].outcome == "ok"
    assert verdicts_in_process(folder, typo)[0].tick == 35


def test_a_header_remembers_only_so_many_earlier_rules_and_each_once(folder):
    with Reader.open(folder) as reader:
        header = reader.header
    for source in [*map(str, range(100)), "98", "99"]:
        game = replace(header.game, source=source)
        header = replace(header, game=game, earlier_rules=header.rules_before(game))
    assert header.earlier_rules == tuple(map(str, range(99 - EARLIER_RULES_MAX, 99)))
