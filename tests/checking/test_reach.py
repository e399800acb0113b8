"""Getting past a lobby, with a bot or a recording, and saying what never ran."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import truetick as tt
from truetick.checking.playing import play
from truetick.checking.reach import Reach, measured_run, never_accepted, never_ran
from truetick.checking.recorded import choose_start
from truetick.checking.runs import Runs
from truetick.loading.rules import load_rules, load_rules_apart

from tests.checking.planted import LOBBY, LOBBY_BOT, RUNNERS, job_for, line_of, played, write

MENDED = LOBBY.replace("//= 0", "//= 1")


def reach_of(runs):
    reach = Reach()
    with measured_run(runs, reach) as run:
        list(run)
    return reach


def record_a_match(folder, ticks=5):
    """A recording in which two people get past the lobby, under rules that do not raise."""
    (folder / "old").mkdir()
    rules = load_rules_apart(str(write(folder / "old", "lobby", MENDED)))
    with tt.Run(rules.game, record=folder / "match.ttr") as run:
        for player in (run.join(), run.join()):
            run.send(player, rules.module.Ready(word=7_000_000 + player))
        run.step(ticks=ticks)
    return folder / "match.ttr"


def test_lines_that_no_play_ran_are_listed_and_the_bot_reaches_them(tmp_path):
    folder = tmp_path / "odd [name]"
    folder.mkdir()
    path = write(folder, "lobby", MENDED)
    write(folder, "lobby_bot", LOBBY_BOT)
    at_random = reach_of(played(path))
    missed = [(stretch.function, len(stretch.lines)) for stretch in never_ran([at_random])]
    assert missed == [("Lobby.command", 1), ("Lobby.step", 2), ("Lobby.step", 1)]
    assert list(never_accepted([at_random])) == ["Ready"]
    with_bot = reach_of(played(path, 2, play="bot", recording=str(folder / "bot.ttr")))
    assert (never_ran([at_random, with_bot]), never_accepted([at_random, with_bot])) == ([], {})


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ("frame.world[Seat].secret", "visible='server'"),
        ("frame.world[Seat].ready = True", "only what a player sees"),
        ("frame.send(Seat)", "frame.send takes"),
    ],
)
def test_a_bot_that_raises_gets_a_warning_and_random_players_go_on(mistake, words, tmp_path):
    write(tmp_path, "lobby_bot", f"{LOBBY_BOT}        {mistake}\n")
    job = job_for(write(tmp_path, "lobby", LOBBY), 3, play="bot")
    (finding,) = play(job)
    assert (finding.cause, finding.fails, line_of(finding)) == ("bot", False, mistake)
    assert words in finding.traceback
    assert Runs(job).last_tick == 40


def test_recorded_people_find_the_crash_under_edited_rules(tmp_path):
    recording = record_a_match(tmp_path)
    path = write(tmp_path, "lobby", LOBBY.replace("    age = ", "    added = tt.Int()\n    age = "))
    source, offset = choose_start(recording, load_rules(path), 600)
    (finding,) = play(job_for(path, play="recording", source=source, source_offset=offset))
    assert (finding.cause, line_of(finding)) == ("crash", "match.age //= 0  # here")


def test_the_end_of_a_long_recording_is_played_from_a_keyframe(tmp_path):
    recording = record_a_match(tmp_path, ticks=200)
    path = write(tmp_path, "lobby", MENDED)
    source, offset = choose_start(recording, load_rules(path), 2)
    job = replace(job_for(path), play="recording", source=source, source_offset=offset)
    assert list(play(job)) == []
    runs = Runs(job)
    assert (runs.first_tick, runs.last_tick) == (120, 200)
    assert runs.first_divergence(runs.play(), runs.recorded_digests, runs.last_tick) is None


def test_from_refuses_what_it_cannot_play(call, tmp_path):
    recording = record_a_match(tmp_path, ticks=200)
    whole = recording.read_bytes()
    middle = len(whole) // 2
    Path("damaged.ttr").write_bytes(whole[:middle] + bytes(40) + whole[middle + 40 :])
    path = write(tmp_path, "lobby", MENDED)
    for arguments, words in [
        (("pong", "--from", recording), "wrong game"),
        ((path, "--from", "absent.ttr"), "cannot open"),
        ((path, "--from", "damaged.ttr"), "is damaged"),
        ((path, "--from", recording, "--seed=3"), "omit --seed"),
        ((path, "--from", recording, "--against=."), "not both"),
    ]:
        status, _, err = call("check", *arguments)
        assert (status, words in err) == (2, True), err


@pytest.mark.slow
def test_the_verdict_on_a_lobby_is_no_plain_ok_and_the_bot_finds_the_crash(call, tmp_path):
    write(tmp_path, "lobby", LOBBY)
    write(tmp_path, "lobby_bot", LOBBY_BOT)
    status, out, _ = call("check", "lobby.py", "--seconds=3", "--no-bot")
    assert status == 0
    assert "lobby.py:35-36, in Lobby.step: match.age += 1" in out
    assert out.splitlines()[-1].startswith("ok only in part: 4 of ")

    status, out, _ = call("check", "lobby.py", "--seconds=3", "--json")
    report = json.loads(out)
    (finding,) = report["findings"]
    assert (status, report["ok"], report["complete"], report["never_ran"]) == (1, False, False, None)
    assert (finding["cause"], finding["play"], finding["line"]) == ("crash", "bot", 36)
    status, out, err = call("verify", report["recording"], "--game=lobby.py")
    assert "ZeroDivisionError" in out + err


@pytest.mark.slow
def test_the_end_of_a_recording_goes_through_every_trial(call, tmp_path):
    """The wall is too far for random players, and the other faults come only there."""
    wall = "    def in_step(self, world, runner):\n        runner.x = min(runner.x, 900)\n"
    path = write(tmp_path, "runners", RUNNERS + wall)
    rules = load_rules_apart(str(path))
    with tt.Run(rules.game, record="far.ttr") as run:
        run.step({run.join(): rules.module.Keys(move=1)}, ticks=200)
    status, out, _ = call("check", path, "--from=far.ttr", "--seconds=2", "--json")
    report = json.loads(out)
    (finding,) = report["findings"]
    assert (status, report["plays"]) == (0, [{"play": "recording", "first_tick": 120, "last_tick": 200}])
    assert (finding["cause"], finding["tick"], finding["ticks"]) == ("held back", 181, 20)
    assert [stretch["function"] for stretch in report["never_ran"]] == ["Runners.start", "Runners.join"]

    faults = "        if runner.x == 900:\n            SEEN.append(0)\n            runner.score = len(SEEN)\n"
    write(tmp_path, "runners", f"{RUNNERS}{wall}{faults}SEEN = []\n")
    status, out, _ = call("check", path, "--from=far.ttr", "--seconds=2")
    assert (status, "the global `SEEN`" in out, "SEEN.append(0)" in out) == (1, True, True)
