"""Every tool, on a recording that has loads, the server's commands and the server's events."""

import csv
import json
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest

import truetick as tt
from truetick.checking.check import run_check
from truetick.checking.job import Job
from truetick.checking.players import RandomPlayers
from truetick.loading.rules import load_rules_apart
from truetick.recording.format import SHUTDOWN, Header
from truetick.recording.writer import Writer
from truetick.replay import Recording
from truetick.replay.playback import Playback
from truetick.rules.setup import Setup
from truetick.simulation.record import SERVER, TickRecord, check_runnable
from truetick.simulation.simulation import Simulation
from truetick_server.recipe import Recipe
from truetick_server.storage.folder import Folder
from truetick_server.trial.playing import RoomTrial
from truetick_server.trial.rooms import open_rooms

from tests.games import game_with, simulate
from tests.processes import serving, stats, wait_until

CAMP = Path(__file__).parents[2] / "docs" / "examples" / "camp" / "camp.py"
PROGRESS = 0
GIVE, GIFT, TALLY = range(3)
LAST_TICK = 200
# Ann and Bob bring saved values, and Cy none. Ann wins on tick 30. Bob's are loaded again on tick 190.
RECORDS = [
    TickRecord(1, joins=((1, "ann"),), loads=((1, PROGRESS, (40, 2)),)),
    TickRecord(5, joins=((2, "bob"), (3, "cy")), loads=((2, PROGRESS, (7, 1)),)),
    TickRecord(10, commands=((SERVER, 1, GIFT, (2, 5)), (1, 1, GIVE, (3, 4)))),
    TickRecord(26, inputs=((1, (1,)),)),
    TickRecord(31, inputs=((1, (0,)),)),
    TickRecord(32, commands=((SERVER, 1, TALLY, (9,)),)),
    TickRecord(190, loads=((2, PROGRESS, (99, 8)),)),
    TickRecord(195, leaves=(3,)),
]


def write_camp(folder, *edits):
    source = CAMP.read_text(encoding="utf-8")
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    folder.mkdir()
    (folder / "camp.py").write_text(source, encoding="utf-8")
    return folder / "camp.py"


def record(folder_path, records=RECORDS):
    """Leave a room of camp open in that folder, and return its part."""
    rules = load_rules_apart(str(CAMP))
    setup = Setup.of(rules.game, seed=1)
    started = "2030-01-01T00:00:00+00:00"
    header = Header(rules.identity, rules.schema.describe(), setup, "main", started, True, run="0000abcd")
    folder = Folder(folder_path, "camp")
    part = folder.name_for(header)
    writer = Writer(part, header, Simulation.start(rules, setup))
    by_tick = {one.tick: one for one in records}
    for tick in range(1, LAST_TICK + 1):
        writer.advance(by_tick.get(tick, TickRecord(tick)))
    writer.close(SHUTDOWN)
    folder.remember("main", part)
    folder.close()
    return part


@pytest.fixture(scope="module")
def part(tmp_path_factory):
    return record(tmp_path_factory.mktemp("recordings"))


@pytest.fixture
def tool(call, part, tmp_path):
    """Runs a command on the recording, which must succeed and make no database. Returns what it printed."""
    rules = write_camp(tmp_path / "same")

    def run(command, *arguments, game=rules, status=0, typed=""):
        options = [f"--game={game}"] if game else []
        outcome, out, errors = call(command, part, *arguments, *options, typed=typed)
        assert outcome == status, errors
        assert not [*tmp_path.rglob("*.sqlite*"), *part.parent.rglob("*.sqlite*")]
        return json.loads(out) if "--json" in arguments else out

    return run


def test_info_counts_them_with_no_rules_and_verify_passes(tool):
    facts = tool("info", "--json", game=None)
    assert [facts[key] for key in ("format", "commands", "server_commands", "loads")] == [2, 3, 2, 3]
    words = tool("info", game=None)
    assert "Progress (saved), Pile" in words
    assert "3 commands (2 from the server), 3 loads of saved values" in words
    assert tool("verify", "--json")["ticks"] == LAST_TICK


def test_state_and_export_list_them(tool, tmp_path):
    def happened(tick):
        return tool("state", f"--tick={tick}", "--json")["happened"]

    assert happened(5) == {"Progress.loaded": [{"player": 2, "xp": 7, "visits": 1}]}
    assert happened(10)["Gift"] == [{"player": 0, "_player": 2, "xp": 5}]
    assert happened(30) == {"Result": [{"winner": 1}]}
    tool("export", "-o", "tables", "--every=50")
    with (tmp_path / "tables" / "Progress.loaded.csv").open(encoding="utf-8-sig") as file:
        assert [(row["tick"], row["xp"]) for row in csv.DictReader(file)] == [
            ("1", "40"),
            ("5", "7"),
            ("190", "99"),
        ]


@pytest.mark.parametrize(
    ("expression", "ticks"),
    [("loads", [1, 5, 190]), ("loads[2]['Progress']['xp'] > 9", [190]), ("Tally", [32]), ("Result", [30])],
)
def test_find_sees_them(tool, expression, ticks):
    assert tool("find", expression, "--all", "--json")["ticks"] == ticks


def test_trace_does_not_blame_a_hook_for_a_load(tool):
    changes = tool("trace", "Progress.xp", "--owner=2", "--json")["changes"]
    assert [(one["tick"], one["value"], one["hooks"]) for one in changes] == [
        (5, 7, ["load"]),
        (10, 12, ["command"]),
        (190, 99, ["load"]),
    ]
    writes = tool("trace", "Progress.visits", "--owner=3", "--tick=5", "--json")["writes"]
    assert [(write["hook"], write["after"]) for write in writes] == [("load", 0), ("join", 1)]
    assert "12 -> 99 when the engine loaded" in tool("trace", "Progress.xp", "--owner=2", "--tick=190")


def test_diff_says_what_came_from_outside(tool, tmp_path):
    other_load = [*RECORDS[:6], TickRecord(190, loads=((2, PROGRESS, (98, 8)),)), *RECORDS[7:]]
    other_tally = [*RECORDS[:5], TickRecord(32, commands=((SERVER, 1, TALLY, (8,)),)), *RECORDS[6:]]
    for name, records, cause in [
        ("load", other_load, "the saved values that were loaded first differ on tick 190"),
        ("tally", other_tally, "the server's commands first differ on tick 32"),
    ]:
        facts = tool("diff", record(tmp_path / name, records), "--json", game=None, status=1)
        assert facts["causes"] == [cause]


@pytest.mark.parametrize("has_rules", [True, False])
def test_a_clip_keeps_them(tool, call, tmp_path, has_rules):
    options = {} if has_rules else {"game": None}
    tool("clip", "--from=185", "--to=192", "-o", "clip.ttr", **options)
    assert json.loads(call("info", "clip.ttr", "--json")[1])["format"] == 2
    with Recording(tmp_path / "clip.ttr", tmp_path / "same" / "camp.py") as clip:
        moment = clip.seek(190)
    assert (moment.matches, moment.loads) == (True, {2: {"Progress": {"xp": 99, "visits": 8}}})


def test_edited_rules_get_the_loads_under_their_new_names(tool, tmp_path):
    edited = write_camp(
        tmp_path / "edited",
        ("    xp = tt.Int()\n    visits", "    gems = tt.Int(3)\n    xp = tt.Int()\n    visits"),
        ("visits = tt.Int(", "stays = tt.Int(was='visits', "),
        (".visits", ".stays"),
        ("(Progress, Pile)", "(Pile, Progress)"),
        ("(Give, Gift, Tally)", "(Tally, Gift, Give)"),
    )
    state = tool("state", "--tick=190", "--json", game=edited)
    assert state["happened"] == {"Progress.loaded": [{"player": 2, "gems": 3, "xp": 99, "stays": 8}]}
    assert [row["xp"] for row in state["entities"]["Progress"]] == [41, 99, 4]
    assert tool("state", "--tick=40", "--json", game=edited)["entities"]["Pile"][0]["rounds_ever"] == 9


def test_debug_stops_in_a_command_of_the_servers(tool):
    out = tool("debug", "--tick=32", "--hook=command", typed="p player, command\nc\n")
    assert "(0, Tally(rounds=9))" in out


@pytest.mark.slow
def test_shrink_keeps_only_the_load_and_the_command_that_matter(tool, tmp_path):
    edited = write_camp(
        tmp_path / "edited",
        ("case Gift():\n", "case Gift():\n                1 / (world.one(Progress, owner=2).xp - 7)\n"),
    )
    out = tool("shrink", "--from=0", "-o", "gift.ttr", game=edited)
    assert [line.partition(": ")[2] for line in out.splitlines()[1:-1]] == [
        "player 2 joins",
        "player 2 loads Progress(xp=7)",
        "the server sends Gift(player=2, xp=5)",
        "ZeroDivisionError in command",
    ]
    with pytest.raises(ZeroDivisionError):
        runpy.run_path(str(tmp_path / "test_gift.py"))["test_gift"]()


@pytest.mark.parametrize("has_rules", [True, False])
def test_the_viewer_marks_them_and_gives_the_view_no_server_event(tool, part, tmp_path, has_rules):
    rules = tmp_path / "same" / "camp.py" if has_rules else None
    tool("replay", "--png=camp.png", "--tick=40", game=rules)
    assert (tmp_path / "camp.png").stat().st_size
    with Recording(part, rules) as recording:
        marks = [mark for mark in recording.marks() if mark.what in ("load", "event")]
        assert marks == [(1, "load", 1), (5, "load", 2), (30, "event", 0), (190, "load", 2)]
        playback = Playback(recording, 20, 40)
        in_moments = set()
        while not playback.paused:
            assert not playback.advance(1 / 60).events
            in_moments.update(map(repr, playback.moment.events))
    assert in_moments == {"Result(winner=1)"}


def test_a_trial_runs_the_recorded_loads_and_commands(part, tmp_path):
    def verdict(name, *edits):
        rules = load_rules_apart(str(write_camp(tmp_path / name, *edits)))
        ((room, _),) = open_rooms(Folder(part.parent, "camp", read_only=True))
        job = Job.of(rules, 0, 4, 0, {}, part.parent)
        return RoomTrial(Recipe(rules), job, 60, lambda *_: None).verdict(room)

    # Only made-up saved values would be negative, and only the server gets the added command.
    good = verdict(
        "good",
        (".visits += 1", ".visits += 1\n        assert world.one(Progress, owner=player).xp >= 0"),
        ("class Result", "class News(tt.Command, sent_by='server'):\n    pass\n\n\nclass Result"),
        ("(Give, Gift, Tally)", "(News, Give, Gift, Tally)"),
    )
    assert (good.outcome, good.untried_commands, good.players_need_rules) == ("ok", ["News"], False)
    bad = verdict("bad", ("command.rounds", "command.round"))
    assert (bad.outcome, bad.tick) == ("failed", 32)


def test_random_play_makes_records_that_a_server_could_with_loads_of_every_type():
    fields = {
        "level": tt.Int(min=1, max=9),
        "aim": tt.Angle(),
        "title": tt.Text(5, "none"),
        "bag": tt.Value(()),
        "map": tt.Array((2, 3), np.uint8, 4),
    }
    hero = type("Hero", (tt.Entity,), fields, saved=True)
    say = type("Say", (tt.Command,), {})
    news = type("News", (tt.Command,), {}, sent_by="server")
    senders = set()
    levels = set()

    def join(world, player):
        mine = world.one(hero, owner=player)
        levels.add(mine.level)
        mine.bag += (player,)  # This would raise for a made-up value that is no tuple.

    def command(world, player, one):
        senders.add((type(one), player == SERVER))

    simulation = simulate(game_with(entities=(hero,), commands=(news, say), join=join, command=command))
    players = RandomPlayers(simulation, count=8, seed=0)
    loaded_again = False
    for _ in range(1500):
        made = players.next_record()
        check_runnable(
            made, simulation.schema, {}, after_tick=simulation.tick, next_player=simulation.next_player
        )
        loaded_again |= any(player in simulation.state.players for player, _, _ in made.loads)
        simulation.advance(made)
    assert senders == {(say, False), (news, True)}
    assert loaded_again
    assert {1, 9} <= levels


@pytest.mark.slow
def test_check_passes_camp_and_finds_a_fault_behind_a_saved_value_or_a_server_command(tmp_path):
    def findings(name, *edits):
        return run_check(write_camp(tmp_path / name, *edits), 0, 10, 4, {}, tmp_path).findings

    assert [finding for finding in findings("same") if finding.fails] == []
    (saved,) = findings("saved", (".visits += 1", ".visits += [1][world.one(Progress, owner=player).xp]"))
    assert "IndexError in join" in saved.culprit
    assert "min= or max=" in saved.advice
    (tally,) = findings("tally", ("command.rounds", "command.round"))
    assert "in command" in tally.culprit


@pytest.mark.slow
def test_serving_from_a_recording_keeps_its_values_and_opens_no_saves(part, tmp_path):
    with serving(CAMP, "--from", part, "--tick=192", cwd=tmp_path, stderr=subprocess.PIPE) as server:
        wait_until(lambda: stats(server.url)["tick"] > LAST_TICK)
        server.communicate()
    assert not list(tmp_path.rglob("*.sqlite*"))
    with Recording(tmp_path / server.recording, write_camp(tmp_path / "same")) as recording:
        moment = recording.seek(LAST_TICK)
    assert (moment.matches, moment.world["Progress"].xp.tolist()) == (True, [41, 99, 4])
