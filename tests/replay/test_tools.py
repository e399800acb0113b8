"""The commands that read a recording."""

import csv
import io
import json
import os
import re
import subprocess
import sys

import pygame
import pytest
from PIL import Image

from truetick.cli import progress
from truetick.cli.csv_writer import safe_cell
from truetick.replay import Recording
from truetick.testing import Rig
from truetick.timing.clocks import Clock

from tests.games import Churn, Thing
from tests.processes import TRUETICK, environment
from tests.replay.test_recording import spoilt
from tests.test_commands import SAMPLE, has_gold, own_pong, recorded_here

FASTER = ("ball.x += ball.vx * world.dt", "ball.x += ball.vx * world.dt * (1 + (world.tick > 100) / 8)")
CRASH = ("        ball, score =", "        share = 1 / (world.tick - 200)\n        ball, score =")


@pytest.fixture
def churn(tmp_path):
    (tmp_path / "churn.py").write_text("from tests.games import Churn\n", encoding="utf-8")
    return f"--game={tmp_path / 'churn.py'}"


def record(rules, *options, seconds=4):
    script = f"from truetick.testing import Rig; Rig({str(rules)!r}, {', '.join(options)}).run({seconds})"
    subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)


def test_state_is_exact_and_filters(call, churned, churn):
    state = json.loads(call("state", churned, churn, "--tick=130", "--json")[1])
    with Recording(churned, Churn) as recording:
        things = recording.seek(130).world[Thing]
    assert [thing["x"] for thing in state["entities"]["Thing"]] == things.x.tolist()
    assert (state["matches"], state["happened"]) == (True, {"Bang": [{"number": 13}]})
    status, out, _ = call("state", churned, churn, "--tick=130", "--id=2")
    assert (status, len(out.splitlines()), repr(things.x[1].item()) in out) == (0, 5, True)
    assert "\x1b" not in call("state", churned, churn)[1]


def test_find_names_the_first_tick_and_entity_or_every_run(call):
    first = json.loads(call("find", SAMPLE, "(Paddle.y > 300).any()", "--json")[1])
    every = json.loads(call("find", SAMPLE, "Paddle.y > 300", "--all", "--json")[1])
    with Recording(SAMPLE) as recording:
        ticks, ids, y = recording.history("Paddle.y")
    assert every["ticks"] == sorted(set(ticks[y > 300].tolist()))
    assert (first["tick"], first["ids"]) == (every["ticks"][0], [ids[y > 300][0]])
    looped = json.loads(call("find", SAMPLE, "any(p.y > 300 for p in Paddle for _ in Ball)", "--json")[1])
    assert looped == first
    assert call("find", SAMPLE, "Ball.y < -1")[:2] == (0, "it never holds, from tick 0 to 420\n")


@pytest.mark.slow
def test_trace_as_a_table_csv_and_plot(call, tmp_path):
    status, out, _ = call("trace", SAMPLE, "Ball.x", "--from=10", "--to=12")
    assert (status, out.split()[4:]) == (
        0,
        ["10", "2", "450.0", "control", "11", "2", "455.0", "control", "12", "2", "460.0", "control"],
    )
    assert call("trace", SAMPLE, "Paddle.y", "--owner=1", "--csv=y.csv", "--plot=y.png")[0] == 0
    with Recording(SAMPLE) as recording, (tmp_path / "y.csv").open() as file:
        values = recording.history("Paddle.y", owner=1).values
        assert [float(row["y"]) for row in csv.DictReader(file)] == values.tolist()
    assert pygame.image.load(tmp_path / "y.png").width > 1000


@pytest.mark.parametrize("old", [[], ["--old=pong"]])
def test_diff_of_rules_gives_the_tick_entity_field_values_and_line(call, tmp_path, old):
    status, out, _ = call("diff", SAMPLE, "--game", own_pong(tmp_path, *FASTER), *old, "--json")
    result = json.loads(out)
    (difference,) = result["differences"]
    assert (status, result["tick"], difference["field"], difference["id"]) == (1, 101, "Ball.x", 2)
    assert abs(difference["new"] - difference["old"]) == pytest.approx(5 / 8)
    assert result["writes"][0]["source"] == FASTER[1]
    assert call("diff", SAMPLE)[:2] == (0, "the same from tick 0 to 420\n")


def test_diff_with_neither_old_rules_nor_the_same_fields_reads_values_from_the_file(call, tmp_path):
    rules = own_pong(tmp_path, "800, 450", "800, 460")
    record(rules, "seed=1", "record='run.ttr'")
    source = rules.read_text().replace(*FASTER)
    for text, tick in ((source, 101), (source.replace("    left =", "    new = tt.Int()\n    left ="), 102)):
        rules.write_text(text)
        result = json.loads(call("diff", "run.ttr", "--game", rules, "--json")[1])
        assert (result["tick"], result["values_tick"], result["rounded"]) == (tick, 102, True)
        assert [difference["field"] for difference in result["differences"]] == ["Ball.x"]


def test_diff_keeps_two_versions_of_a_neighbour_apart(call, tmp_path):
    for name, speed in (("old", 300), ("new", 301)):
        rules = own_pong(tmp_path / name, "vx=300", "vx=tuning.SPEED")
        rules.write_text(rules.read_text().replace("import truetick", "import tuning\nimport truetick"))
        (tmp_path / name / "tuning.py").write_text(f"SPEED = {speed}")
    result = json.loads(call("diff", SAMPLE, "--old=old/pong.py", "--game=new/pong.py", "--json")[1])
    assert result["differences"] == [{"field": "Ball.vx", "id": 2, "old": 300, "new": 301}]


def test_diff_of_two_recordings_says_what_went_in_differently(call, tmp_path):
    Rig("pong", seed=1, record=tmp_path / "alone.ttr").run(1)
    status, out, _ = call("diff", SAMPLE, "alone.ttr")
    assert status == 1
    assert "Paddle.alive" in out
    assert "what players did first differs on tick 1: joins" in out


@pytest.mark.slow
def test_verify_suits_git_bisect(tmp_path, needs):
    needs("git")

    def git(*arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True).stdout

    git("init")
    for message, old, new in (
        ("good", "", ""),
        ("unloadable", "REACH = 40", "REACH = = 40"),
        ("harmless", "smallest", "tiniest!"),
        ("culprit", "vx=300", "vx=301"),
        ("later", "vx=300", "vx=302"),
    ):
        own_pong(tmp_path, old, new)
        git("add", "pong.py")
        git("commit", "-m", message)
    git("bisect", "start", "HEAD", "HEAD~4")
    assert (
        "culprit"
        in git("bisect", "run", *TRUETICK, "verify", SAMPLE, "--game=pong.py", "--bisect").split("first bad")[
            1
        ]
    )


def test_verify_never_runs_stale_bytecode_and_tells_bisect_what_it_cannot_judge(call, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    for speed, status in (("vx=300", 0), ("vx=301", 1), ("vx==30", 125)):
        os.utime(rules := own_pong(tmp_path, "vx=300", speed), (0, 0))
        assert call("verify", SAMPLE, "--game", rules, "--bisect")[0] == status
    assert call("verify", "missing.ttr", "--bisect")[0] == 255


@pytest.mark.parametrize(
    ("use", "status"), [("ball.vy += len(SEEN) / 1000", 1), ("pass  # A harmless record.", 0)]
)
def test_verify_finds_state_in_a_global_though_it_replays_straight_through(call, tmp_path, use, status):
    rules = own_pong(
        tmp_path,
        "        if 0 <= ball.x <= W",
        f"        SEEN.append(1)\n        {use}\n        if 0 <= ball.x <= W",
    )
    rules.write_text(rules.read_text() + "SEEN = []\n")
    record(rules, "record='run.ttr'")
    result, _, err = call("verify", "run.ttr", "--game", rules)
    assert (result, "the global `SEEN` in pong.py" in err) == (status, bool(status))
    for options, matches in (([], not status), (["--from-start"], True)):
        assert (
            json.loads(call("state", "run.ttr", "--game", rules, "--json", *options)[1])["matches"] is matches
        )


@pytest.mark.slow
def test_shrink_writes_no_test_that_would_pass_because_a_global_starts_afresh(call, tmp_path):
    counting = "        SEEN.append(1)\n        assert len(SEEN) < 100\n        ball, score ="
    rules = own_pong(tmp_path, "        ball, score =", counting)
    rules.write_text(rules.read_text() + "SEEN = []\n")
    record(rules, "record='run.ttr'")
    status, _, err = call("shrink", "run.ttr", "--game", rules)
    assert (status, "the global `SEEN`" in err, list(tmp_path.glob("*bug*"))) == (2, True, [])


def test_no_tool_passes_over_damage_in_silence(call, tmp_path):
    spoilt(SAMPLE, tmp_path, 0.5)
    for arguments, wanted in (
        (["diff", SAMPLE], 2),
        (["diff"], 2),
        (["find", "tick < 0"], 0),
        (["clip", "--from=100"], 0),
        (["export", "--kind=Ball"], 0),
    ):
        status, _, err = call(arguments[0], "spoilt.ttr", *arguments[1:])
        assert (status, bool(re.search(r"ticks \d+ to \d+ .*are lost", err))) == (wanted, True), err
    assert call("replay", "spoilt.ttr", "--png=a.png", "--tick=350")[0] == 2


def test_a_change_to_a_grid_is_shown_by_its_cell(call, churned, churn):
    assert re.search(r"\[1, \d\] 0 -> \d+ +step", call("trace", churned, churn, "Thing.grid", "--id=2")[1])


def test_an_edited_copy_of_a_built_in_game_keeps_its_view(call, tmp_path):
    rules = own_pong(tmp_path, "vx=300", "vx=301")
    (tmp_path / "pong_view.py").unlink()
    for game in (rules, "pong"):
        assert call("replay", SAMPLE, "--game", game, "--png=a.png", "--tick=30", "--player=1")[0] == 0
        assert has_gold(tmp_path / "a.png")


def test_debug_stops_in_the_hook_on_that_tick(call):
    status, out, _ = call("debug", SAMPLE, "--tick=200", "--hook=step", typed="n\np world.tick, ball.id\nq\n")
    assert (status, "(200, 2)" in out, "step()" in out, "control()" in out) == (0, True, True, False)
    out = call(
        "debug", SAMPLE, "--tick=200", "--break=control, world.tick > 0", typed="p 'at', world.tick\nc\n"
    )[1]
    assert "('at', 200)" in out
    assert "start()" in call("debug", SAMPLE, "--tick=0", typed="c\n")[1]


def test_plain_debug_opens_the_post_mortem_and_says_when_the_crash_is_mended(call, tmp_path):
    rules = own_pong(tmp_path, *CRASH)
    record(rules, "record='run.ttr'")
    status, out, err = call("debug", "run.ttr", "--game", rules, typed="p world.tick * 2\nq\n")
    assert (status, "(Pdb) 400" in out, "ZeroDivisionError in step on tick 200" in err) == (1, True, True)
    assert "in control" in call("trace", "run.ttr", "--game", rules, "Ball.x", "--tick=200")[1]
    assert json.loads(call("state", "run.ttr", "--game", rules, "--tick=200", "--json")[1])["tick"] == 199
    with pytest.raises(ZeroDivisionError):
        call("debug", "run.ttr", "--game", rules, "--ide")
    status, _, err = call("debug", "run.ttr", "--game", own_pong(tmp_path))
    assert (status, "tick 200 no longer raises" in err) == (0, True)


def test_debug_for_an_ide_calls_its_breakpoint_on_that_tick_alone(call, monkeypatch):
    stops = []
    monkeypatch.setattr(
        sys,
        "breakpointhook",
        lambda: stops.append((sys._getframe(1).f_code.co_name, sys._getframe(1).f_locals["world"].tick)),
    )
    assert call("debug", SAMPLE, "--tick=200", "--ide")[0] == 0
    assert stops == [("control", 200), ("step", 200)]


def test_export_has_every_table_and_no_text_that_could_act(call, churned, churn, tmp_path):
    assert call("export", churned, churn, "--to=60", "--every=20", "--output=out")[0] == 0
    texts = {path.stem: path.read_text(encoding="utf-8") for path in (tmp_path / "out").iterdir()}
    tables = {name: list(csv.DictReader(io.StringIO(text))) for name, text in texts.items()}
    assert set(tables) == {"Thing", "players", "inputs", "Bang", "Say"}
    assert {row["name"] for row in tables["players"]} == {"ann", "'=bob()"}
    assert [row["text"] for row in tables["Say"]] == ["'\\x1b[2J;'=1+1"]
    assert ({row["tick"] for row in tables["Thing"]}, len(tables["Bang"])) == ({"20", "40", "60"}, 6)
    out = call("export", churned, churn, "--format=jsonl", "--kind=Say")[1]
    assert (json.loads(out)["text"], "\x1b" in out + "".join(texts.values())) == ("\x1b[2J;=1+1", False)


def test_text_that_a_spreadsheet_would_run_or_convert_stays_text():
    for text in ("=1", "+1", "-1", "@a", "\t=1", " =1", "007", "1-2", "TRUE", "Mar 5", "\uff1d1"):
        assert safe_cell(text).startswith("'"), text
    assert [safe_cell(value) for value in ("Zoë", "march", -1.5, "")] == ["Zoë", "march", -1.5, ""]


def test_pictures_need_no_display(call, tmp_path):
    assert call("replay", SAMPLE, "--png=a.png", "--tick=30", "--player=1")[0] == 0
    assert call("replay", SAMPLE, "--png=b.png", "--tick=30")[0] == 0
    assert (has_gold(tmp_path / "a.png"), has_gold(tmp_path / "b.png")) == (True, False)
    assert call("replay", SAMPLE, "--gif=a.gif", "--from=10", "--to=70")[0] == 0
    with Image.open(tmp_path / "a.gif") as gif:
        assert (gif.n_frames, gif.size) == (26, (640, 360))


def test_a_bar_shows_on_a_terminal_once_the_work_is_long(call, monkeypatch, tmp_path):
    recording = recorded_here(tmp_path)
    times = iter(range(0, 10**12, 10**7))
    monkeypatch.setattr(progress, "named_clock", lambda: Clock("virtual", lambda: next(times), 1))
    assert call("verify", recording)[2] == ""
    monkeypatch.setattr(type(sys.stderr), "isatty", lambda _: True)
    err = call("verify", recording)[2]
    *_, bar, blank, end = err.split("\r")
    assert "ticks  [####" in bar
    assert blank == " " * len(bar.removeprefix("\033[?25l"))
    if sys.platform == "win32":
        assert "\033" not in err
    else:
        assert end == "\033[?25h"


def test_bad_input_gets_one_line_and_status_2_and_loses_nothing(call, tmp_path):
    (tmp_path / "taken.ttr").write_text("mine")
    for arguments, cause in (
        (["state", "--tick=421"], "has ticks 0 to 420"),
        (["state", "--tick=x"], "not a tick"),
        (["state", "--kind=Bal"], "Did you mean 'Ball'"),
        (["state", "--id=99"], "no such entity"),
        (["state", "--game=swarm"], "wrong game"),
        (["find", "Ball.x", "--from=9", "--to=3"], "is after the last"),
        (["trace", "y"], "Kind.field"),
        (["trace", "Paddle.y"], "choose with --id or --owner: 3 (owner 1), 4 (owner 2)"),
        (["trace", "Paddle.y", "--id=2"], "no such Paddle"),
        (["trace", "Ball.x", "--csv=taken.ttr"], "not written over"),
        (["debug"], "say which tick"),
        (["debug", "--tick=5", "--hook=join"], "ran no join"),
        (["debug", "--tick=5", "--break=nowhere"], "no function 'nowhere'"),
        (["clip", "--output=taken.ttr"], "exists already"),
        (["shrink"], "does not raise"),
        (["shrink", "--find=Ball.x"], "failed already"),
        (["export"], "choose a --kind"),
        (["replay", "--png=a.png", "--player=7"], "player 7 is not in the game"),
        (["replay", "--gif=a.gif", "--speed=0.07"], "--from and --to"),
    ):
        status, out, err = call(arguments[0], SAMPLE, *arguments[1:])
        assert (status, out, err.count("\n")) == (2, "", 1), (arguments, err)
        assert cause in err
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("taken.ttr", "mine")]
