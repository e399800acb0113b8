"""The replay tools and the check, on a game with timers."""

import csv
import json
from pathlib import Path

import pytest

import truetick as tt
from truetick.replay import Recording
from truetick.replay.playback import Playback
from truetick.testing import Network, Rig, check

from tests.timers import games
from tests.timers.games import Gun, Keys, Range, Round
from tests.timers.test_saves import Inn

GAME = f"--game={games.__file__}"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Ann fires on ticks 11 and 61."""
    path = tmp_path_factory.mktemp("timers") / "range.ttr"
    with tt.Run(Range, record=path) as game:
        ann = game.join("ann")
        for tick in range(1, 121):
            game.step({ann: Keys(fire=tick in (11, 20, 61))})
    return path


def test_state_export_find_and_history_give_seconds(recorded, call):
    assert '"left": 99.5' in json.dumps(json.loads(call("state", recorded, GAME, "--tick=30", "--json")[1]))
    assert call("export", recorded, GAME, "--kind=Round", "-o", "round.csv")[0] == 0
    rows = {row["tick"]: row["left"] for row in csv.DictReader(Path("round.csv").read_text().splitlines())}
    assert (rows["60"], rows["120"]) == ("99.0", "98.0")
    with Recording(recorded, Range) as recording:
        assert [moment.tick for moment in recording.find("Gun.reload == 0.25")] == [26, 76]
        ran_out = recording.find("any(was(gun).reload and not gun.reload for gun in Gun)")
        assert [moment.tick for moment in ran_out] == [41, 91]
        assert recording.history("Gun.reload", first=10, last=12).values.tolist() == [0, 0.5, 29 / 60]


def test_trace_lists_where_a_timer_was_set_and_ran_out(recorded, call):
    changes = json.loads(call("trace", recorded, "Gun.reload", GAME, "--json")[1])["changes"]
    assert [(one["tick"], one["value"], one["hooks"]) for one in changes] == [
        (1, 0, ["join"]),
        (11, 0.5, ["control"]),
        (41, 0, []),
        (61, 0.5, ["control"]),
        (91, 0, []),
    ]
    out = call("trace", recorded, "Gun.reload", GAME, "--tick=61")[1]
    assert out.count("\n") == 1
    assert "0.0 -> 0.5 in control" in out
    assert "gun.reload = RELOAD_SECONDS" in out
    assert "26,2,0.25,\n" in call("trace", recorded, "Gun.reload", GAME, "--csv=-")[1].replace("\r", "")


def test_diff_shows_seconds_and_the_line(recorded, call, tmp_path):
    source = Path(games.__file__).read_text(encoding="utf-8")
    (tmp_path / "slower.py").write_text(source.replace("RELOAD_SECONDS = 0.5", "RELOAD_SECONDS = 0.75"))
    facts = json.loads(call("diff", recorded, "--game=slower.py", f"--old={games.__file__}", "--json")[1])
    assert (facts["tick"], facts["fields"]) == (11, ["Gun.reload"])
    assert facts["differences"] == [{"field": "Gun.reload", "id": 2, "old": 0.5, "new": 0.75}]
    assert [write["source"] for write in facts["writes"]] == ["gun.reload = RELOAD_SECONDS"]
    # Without the old rules, their classes are built from the file, and the values are a snapshot's.
    facts = json.loads(call("diff", recorded, "--game=slower.py", "--json")[1])
    assert facts["differences"] == [{"field": "Gun.reload", "id": 2, "old": 29 / 60, "new": 44 / 60}]


@pytest.mark.slow
def test_a_clip_and_a_shrunk_recording_keep_running_timers(recorded, call, verified):
    assert call("clip", recorded, GAME, "--from=26", "--to=70", "-o", "clip.ttr")[0] == 0
    assert verified(Path("clip.ttr"), Range) == 44
    with Recording("clip.ttr", Range) as clip:
        assert clip.seek(26).world.one(Gun).reload == 0.25
    condition = "(Gun.reload == 0.25) & (Gun.x == -20)"
    status, _, err = call("shrink", recorded, f"--find={condition}", GAME, "-o", "small.ttr")
    assert status == 0, err
    assert verified(Path("small.ttr"), Range) < 76
    with Recording("small.ttr", Range) as small:
        assert [moment.tick for moment in small.find(condition)] == [small.last_tick]


def test_the_viewer_shows_a_players_own_timers_in_the_present_and_the_rest_in_the_past(tmp_path):
    rig = Rig(Range, record=tmp_path / "run.ttr")
    ann = rig.join(network=Network(lag=0.1))
    rig.run(1.5)
    rig.close()
    with Recording(tmp_path / "run.ttr", Range) as recording:
        playback = Playback(recording, 60, 80)
        playback.player = ann.player
        seen = playback.advance(0.025).world
        truth = playback.truth
        assert truth.one(Round).left == pytest.approx(
            100 - (playback.tick + playback.fraction) / 60, abs=1e-4
        )
        assert playback.delay_seconds > 0.1
        assert seen.one(Round).left == pytest.approx(truth.one(Round).left + playback.delay_seconds, abs=1e-4)
        assert seen.one(Gun).charge == truth.one(Gun).charge


@pytest.mark.slow
@pytest.mark.parametrize("game", [Range, Inn])
def test_the_check_passes(game, call):
    check(game, seconds=3)
