"""The Python API under the replay tools."""

import random

import numpy as np
import pytest

import truetick as tt
from truetick.errors import RecordingError
from truetick.recording import format, reader
from truetick.replay import Moment, Recording
from truetick.replay.clip import clip
from truetick.replay.playback import Playback
from truetick.replay.watch import FieldWatch
from truetick.testing import Network, Rig

from tests.games import Bang, Blank, Churn, Keys, Say, Team, Thing, game_with


@pytest.fixture
def recording(churned):
    with Recording(churned, Churn) as opened:
        yield opened


def spoilt(path, folder, share):
    data = bytearray(path.read_bytes())
    data[data.index(format.MARKER + b"\3", int(len(data) * share)) + 45] ^= 1
    (folder / "spoilt.ttr").write_bytes(data)
    return folder / "spoilt.ttr"


def test_seeking_to_100_random_ticks_gives_the_digests_of_playing_straight_through(recording):
    straight = list(recording)
    assert [moment.tick for moment in straight] == list(range(301))
    assert all(moment.matches for moment in straight)
    for tick in random.Random(1).sample(range(301), 100):
        sought = recording.seek(tick)
        assert (sought.digest, sought.inputs, sought.events) == (
            straight[tick].digest,
            straight[tick].inputs,
            straight[tick].events,
        )
        assert sought.world["Thing"].x.tolist() == straight[tick].world[Thing].x.tolist()


def test_seeking_works_when_the_index_has_been_thinned(churned, monkeypatch):
    monkeypatch.setattr(reader, "KEYFRAMES_INDEXED_MAX", 2)
    with Recording(churned, Churn) as recording:
        assert len(recording._reader.index.ticks) == 2
        assert recording.seek(199).matches


def test_a_moment_is_read_only_and_a_tick_out_of_range_is_named(recording):
    with pytest.raises(tt.GameError, match="a recording is the past"):
        recording.seek(50).world.all(Thing)[0].x = 1.0
    with pytest.raises(tt.TruetickError, match="has ticks 0 to 300, not 301"):
        recording.seek(301)
    with pytest.raises(tt.TruetickError, match="a tick is a whole number"):
        recording.seek(1.5)
    with pytest.raises(tt.TruetickError, match="is cut short"):
        recording.run(to=301)
    with pytest.raises(tt.GameError, match="Did you mean 'hp'"):
        recording.history("Thing.hps")


def test_a_history_is_what_each_moment_has(recording):
    ticks, ids, values = recording.history("Thing.grid", first=100, last=130)
    moments = list(recording.moments(100, 130))
    assert ids.tolist() == [id for moment in moments for id in moment.world[Thing].id]
    assert np.array_equal(values, np.concatenate([moment.world[Thing].grid for moment in moments]))
    assert np.array_equal(ticks, np.repeat(range(100, 131), [len(m.world[Thing]) for m in moments]))
    owned = recording.history("Thing.x", owner=1)
    assert (owned.ticks[-1], owned.values[-1]) == (200, recording.seek(200).world.one(Thing, owner=1).x)
    assert (
        recording.history("inputs.move", owner=2, first=50, last=50).values
        == recording.seek(50).inputs[2].move
    )
    assert len(recording.history("Thing.x", id=10**6).values) == 0


@pytest.mark.parametrize(
    ("expression", "twin"),
    [
        ("(Thing.hp < 8).any()", lambda m: any(thing.hp < 8 for thing in m.world[Thing])),
        ("Thing.team == Team.BLUE", lambda m: any(thing.team is Team.BLUE for thing in m.world[Thing])),
        ("any(bang.number % 7 == 0 for bang in Bang)", lambda m: m.tick % 70 == 0 < m.tick),
        ("[thing.hp < 8 for thing in Thing]", lambda m: any(thing.hp < 8 for thing in m.world[Thing])),
        ("Bang.number > 28", lambda m: m.tick in (290, 300)),
        ("Say", lambda m: any(type(command) is Say for _, command in m.commands)),
        ("inputs[2].fire and tick > 100", lambda m: m.tick > 100 and m.inputs[2].fire),
        ("world.one(Thing, owner=1).label", lambda m: 1 in m.world.players),
    ],
)
def test_an_expression_finds_what_a_function_finds(recording, expression, twin):
    found = [moment.tick for moment in recording.find(expression)]
    assert found == [moment.tick for moment in recording.find(twin)]
    assert 0 < len(found) < 301


def test_an_expression_can_look_one_tick_back(recording):
    jumps = [
        m.tick for m in recording.find("any(abs(t.x - was(t).x) > 9 for t in Thing if t.owner == 2)", 61)
    ]
    ticks, _, x = recording.history("Thing.x", owner=2, first=60)
    assert jumps == ticks[1:][abs(np.diff(x)) > 9].tolist() != []


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("hp < 0", "Did you mean 'Thing.hp'"),
        ("Thing.hpp < 0", "Did you mean 'hp'"),
        ("Thing.hp <", "not a Python expression"),
        ("Thing.hp > 0 and Thing.lit", r"\(a < b\) & \(c < d\)"),
        ("(Thing.hp < 0).any", "lacks a pair of brackets"),
        ("Thing.team == 'BLUE'", "write Team.BLUE"),
        ("1 / 0", "raised ZeroDivisionError on tick 0"),
    ],
)
def test_a_slip_in_an_expression_is_named(recording, expression, cause):
    with pytest.raises(tt.TruetickError, match=cause):
        list(recording.find(expression))


def test_an_engine_bug_is_not_taken_for_an_expression_that_is_false(recording, monkeypatch):
    def broken(moment):
        if moment.tick == 5:
            raise KeyError("a bug of ours")
        return []

    monkeypatch.setattr(Moment, "events", property(broken))
    with pytest.raises(KeyError, match="a bug of ours"):
        list(recording.find("Bang"))


def test_marks_need_no_rules(churned):
    with Recording(churned) as recording:
        marks = list(recording.marks())
        with pytest.raises(tt.TruetickError, match="name its rules file with --game"):
            recording.history("Thing.x")
    assert [mark.tick for mark in marks if mark.what == "event"] == list(range(10, 301, 10))
    others = [mark for mark in marks if mark.what != "event"]
    assert [(mark.what, mark.value) for mark in others] == [
        ("join", 1),
        ("join", 2),
        ("bookmark", 2),
        ("leave", 1),
    ]
    assert 90 < others[2].tick < 100  # What ann saw on tick 100.


def test_damage_is_named_and_reading_resumes_at_the_next_keyframe(churned, tmp_path, caplog):
    with Recording(spoilt(churned, tmp_path, 0.3), Churn) as recording:
        ticks = [moment.tick for moment in recording if moment.matches]
        first, *_, last = sorted(set(range(301)) - set(ticks))
        assert (last + 1) % 60 == 0
        assert f"ticks {first} to {last + 1} of" in caplog.text
        assert "are corrupt" in caplog.text
        assert recording.seek(last + 1).matches
        with pytest.raises(RecordingError, match=f"tick {last} is lost"):
            recording.seek(last)
        playback = Playback(recording, 0, 300)
        for speed, end in ((1, 300), (-1, 0)):
            playback.paused, playback.speed = False, speed
            shown = {playback.advance(0.05).world.tick for _ in range(310)}
            assert (shown | {300 - end}, playback.tick) == (set(ticks), end)


def test_rules_whose_fields_have_changed_run_on_what_still_fits(churned, recording, caplog):
    controls = type("Keys", (tt.Input,), {"added": tt.Axis(), "fire": tt.Press(), "move": tt.Axis()})
    thing = type("Thing", (tt.Entity,), {"age": tt.Int(7), "team": tt.Choice(Team), "hp": tt.Float()})
    changed = game_with(commands=(), events=())
    changed.input, changed.entities = controls, (thing,)
    with Recording(churned, changed) as today:
        new, old = today.seek(125), recording.seek(125)
    assert new.matches is None
    kept = recording.seek(120).world[Thing]
    assert new.world[thing].hp.tolist() == kept.hp.tolist()
    assert (new.world[thing].team.tolist(), set(new.world[thing].age)) == (kept.team.tolist(), {7})
    assert (new.inputs[2].move, new.inputs[2].added) == (old.inputs[2].move, 0)
    assert "Thing.age is not in the recording" in caplog.text
    changed.entities = (type("Thing", (tt.Entity,), {"x": tt.Int()}),)
    with (
        Recording(churned, changed) as today,
        pytest.raises(tt.TruetickError, match=r"Thing\.x takes a whole"),
    ):
        today.seek(125)


@pytest.mark.parametrize(("game", "start"), [(Churn, 77), (None, 60)])
def test_a_clip_stands_alone_and_keeps_its_bookmark(churned, recording, tmp_path, verified, game, start):
    with Recording(churned, game) as source:
        assert clip(source, tmp_path / "clip.ttr", 77, 131) == start
    assert verified(tmp_path / "clip.ttr", Churn) == 131 - start
    assert (tmp_path / "clip.ttr").stat().st_size < churned.stat().st_size / 2
    with Recording(tmp_path / "clip.ttr") as clipped:
        assert "bookmark" in {mark.what for mark in clipped.marks()}
        frame = Playback(clipped, 130, 130).advance(0)
    (kind,) = frame.world.kinds
    assert frame.world[kind].x == pytest.approx(recording.seek(130).world[Thing].x, abs=0.01)


@pytest.mark.parametrize("with_rules", [True, False])
def test_a_clip_of_the_end_has_the_crash(tmp_path, with_rules):
    broken = game_with(step=lambda world, inputs: 1 / (world.tick - 200))
    with pytest.raises(tt.GameCrash):
        Rig(broken, record=tmp_path / "crash.ttr").run(4)
    with Recording(tmp_path / "crash.ttr", broken if with_rules else None) as source:
        clip(source, tmp_path / "clip.ttr", 190, source.last_tick)
    with Recording(tmp_path / "clip.ttr", broken) as clipped:
        assert (clipped.last_tick, list(clipped.marks())) == (199, [(200, "crash", 0)])
        with pytest.raises(ZeroDivisionError):
            clipped.run()


def test_each_change_is_put_down_to_its_hook_and_line(tmp_path):
    def nudge(thing):
        thing.lap += 30

    class Laps(Blank):
        def start(self, world):
            world.spawn(Thing, lap=50)

        def control(self, world, inputs):
            if world.tick == 2:
                nudge(world.one(Thing))

        def step(self, world, inputs):
            laps = world[Thing].lap
            laps += 40 * (world.tick == 2)
            world.emit(Bang())

    rig = Rig(Laps, record=tmp_path / "laps.ttr")
    rig.run(0.1)
    with Recording(tmp_path / "laps.ttr", Laps) as recording:
        watch = FieldWatch(recording, "Thing.lap", None, None)
        assert [sample.hooks for sample in watch.samples(1, 3)] == [[], ["control", "step"], []]
        assert [(write.hook, write.source, write.after.value) for write in watch.writes(2)] == [
            ("control", "thing.lap += 30", 80),
            ("step", "laps += 40 * (world.tick == 2)", 120),
            ("step", "", 20),
        ]


@pytest.mark.parametrize("game", [Churn, None])
def test_playing_backwards_shows_what_playing_forwards_did(churned, game):
    with Recording(churned, game) as recording:
        playback = Playback(recording, 0, 300)

        def play(speed):
            playback.paused, playback.speed, shown = False, speed, {}
            while not playback.paused:
                frame = playback.advance(1 / 40)
                shown[round(frame.time * 40)] = (
                    frame.world[frame.world.kinds[0]].x.tolist(),
                    playback.moment.inputs,
                )
            return shown

        forwards, backwards = play(1), play(-1)
    assert len(forwards) == 600
    assert all(backwards[time] == forwards[time] for time in range(1, 600))


@pytest.mark.parametrize("rewind", [False, True])
def test_a_players_view_is_what_their_client_drew(tmp_path, rewind):
    mover = type("Mover", (tt.Entity,), {"x": tt.Float(), "secret": tt.Int(visible="server")}, rewind=rewind)

    def step(world, inputs):
        world[mover].x += 1

    game = game_with(entities=(mover,), start=lambda world: world.spawn(mover), step=step)
    rig = Rig(game, record=tmp_path / "run.ttr")
    ann = rig.join(network=Network(lag=0.2))
    rig.run(4)
    drawn, ann.controls = ann.world.one(mover).x, lambda frame: Keys(fire=frame.world.one(mover).x == drawn)
    rig.run(1)
    with Recording(tmp_path / "run.ttr", game) as recording:
        (shot,) = recording.find("inputs and inputs[1].fire")
        playback = Playback(recording, shot.tick, shot.tick)
        playback.player = 1
        seen = playback.advance(0).world.one(mover)
    assert playback.truth.one(mover).x - drawn > 12
    assert seen.x == pytest.approx(drawn, abs=0.1 if rewind else 1.6)
    with pytest.raises(tt.GameError):
        _ = seen.secret
