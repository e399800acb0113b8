"""Everything that goes on from a recording, for a game whose cache has hidden state."""

import json
from dataclasses import replace

import pytest

import truetick as tt
from truetick.errors import GameCrash, RecordingError
from truetick.loading.rules import load_rules
from truetick.packing import pack, unpack
from truetick.recording.format import CHUNK_HEAD_BYTES, Chunk, ChunkKind
from truetick.recording.reader import Keyframe, Reader
from truetick.recording.resume import resume
from truetick.recording.verify import verify
from truetick.recording.writer import NewFile
from truetick.replay import Recording
from truetick.replay.branch import branch
from truetick.replay.clip import clip
from truetick.replay.moment_cache import MomentCache
from truetick.replay.moment_sources import AsItHappened
from truetick.replay.shrink import save, shrink
from truetick.simulation.simulation import Simulation

from tests.cached import coasting
from tests.cached.broken import Brittle, Fragile
from tests.cached.coasting import DROP_TICKS, Coasting, Controls

LAST_TICK = 2 * DROP_TICKS + 50  # The last keyframe is on tick 630.
GAME = f"--game={coasting.__file__}"


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """A recording, and the digest that each tick had live."""
    path = tmp_path_factory.mktemp("cached") / "run.ttr"
    with tt.Run(Coasting, record=path) as run:
        player = run.join()
        digests = [run._simulation.digest()]
        for tick in range(LAST_TICK):
            run.step({player: Controls(push=tick // 40 % 3 - 1)})
            digests.append(run._simulation.digest())
    return path, digests


def keyframes(path):
    with Reader.open(path) as reader:
        return [item for item in reader.items() if isinstance(item, Keyframe)]


def damaged(path, folder, kind, tick):
    """A copy in which the chunk of that kind that holds that tick is corrupt."""
    data = bytearray(path.read_bytes())
    with Reader.open(path) as reader:
        for offset, head in reader._scanner.heads():
            if head.kind == kind and head.first_tick <= tick <= head.last_tick:
                data[offset + CHUNK_HEAD_BYTES] ^= 1
    copy = folder / "damaged.ttr"
    copy.write_bytes(data)
    return copy


def test_each_drop_has_a_cold_keyframe_and_the_others_would_not_do(played):
    path, digests = played
    found = keyframes(path)
    assert [keyframe.tick for keyframe in found if keyframe.is_cold] == [0, DROP_TICKS, 2 * DROP_TICKS]
    assert found[-1].replay_from == 2 * DROP_TICKS
    with Recording(path, Coasting) as recording:
        simulation = Simulation.restore(recording._rules, recording._reader.header.setup, found[-1].world)
        simulation.advance(recording.seek(simulation.tick + 1)._records[0])
    assert simulation.digest() != digests[simulation.tick]


def test_a_game_that_caches_nothing_has_nothing_more_in_its_keyframes(tmp_path):
    with tt.Run("pong", tick_rate=10, record=tmp_path / "pong.ttr") as run:
        run.step(ticks=40)
    with Reader.open(tmp_path / "pong.ttr") as reader:
        bodies = [unpack(chunk.payload) for chunk in reader.chunks() if chunk.kind == ChunkKind.KEYFRAME]
    assert [list(body) for body in bodies] == [["world", "digest", "sync"]] * 2


def test_seeks_and_branches_give_the_live_world(played, verified):
    path, digests = played
    assert verified(path, Coasting) == LAST_TICK
    with Recording(path, Coasting) as recording:
        for tick in (0, 1, 95, DROP_TICKS, DROP_TICKS + 1, DROP_TICKS + 31, LAST_TICK):
            assert recording.seek(tick).digest == digests[tick]
        assert branch(recording, 345, {})[0].digest() == digests[345]


def test_the_viewer_steps_back_over_a_drop_and_jumps_ahead_without_starting_again(played):
    path, digests = played
    with Recording(path, Coasting) as recording:
        moments = MomentCache(recording, AsItHappened(recording), 0)
        for tick in range(DROP_TICKS + 70, DROP_TICKS - 70, -1):
            assert moments.around(tick)[0].digest == digests[tick]
        moments.around(DROP_TICKS + 5)
        ticks_run = []
        recording._progress = ticks_run.append
        assert moments.around(DROP_TICKS + 100)[0].digest == digests[DROP_TICKS + 100]
        assert min(ticks_run) > DROP_TICKS + 5


@pytest.mark.parametrize(
    ("first", "last", "start"), [(50, 60, 0), (DROP_TICKS, 333, DROP_TICKS), (400, 640, DROP_TICKS)]
)
def test_a_clip_starts_on_the_drop_before_it(played, first, last, start, tmp_path, verified):
    path, digests = played
    with Recording(path, Coasting) as recording:
        assert clip(recording, tmp_path / "clip.ttr", first, last) == start
    assert verified(tmp_path / "clip.ttr", Coasting) == last - start
    with Recording(tmp_path / "clip.ttr", Coasting) as cut:
        assert cut.seek(last).digest == digests[last]


def test_the_commands_see_the_live_world(played, call):
    path, _ = played
    with Recording(path, Coasting) as recording:
        x = recording.seek(380, from_start=True).world["Puck"].x[0].item()
    found = call("find", path, f"Puck.x[0] == {x!r}", "--from=370", "--json", GAME)
    traced = call("trace", path, "Puck.x", "--from=380", "--to=380", "--json", GAME)
    debugged = call("debug", path, "--tick=380", "--hook=step", GAME, typed="p world.cached(Solver).age\nc\n")
    assert json.loads(found[1])["tick"] == 380
    assert repr(x) in traced[1]
    assert f" {380 - DROP_TICKS - 1}\n" in debugged[1]
    assert call("diff", path, GAME)[0] == 0
    assert "world.cached" in call("clip", path, "--from=340", "--to=350", GAME)[2]


def resumed(path, rules):
    with Reader.open(path) as reader:
        return resume(reader, rules, {})


def test_a_resume_reaches_the_last_tick_and_under_other_rules_the_last_keyframe(played):
    path, digests = played
    rules = load_rules(Coasting)
    same = resumed(path, rules)
    assert (same.simulation.digest(), same.lost_ticks) == (digests[LAST_TICK], 0)
    assert same.simulation.cache.is_cold
    other = resumed(path, replace(rules, identity=replace(rules.identity, source="edited")))
    assert (other.simulation.digest(), other.lost_ticks) == (digests[630], 20)


def test_a_resume_that_cannot_repeat_the_ticks_since_the_drop_starts_cold(played, tmp_path, monkeypatch):
    path, digests = played
    with_a_gap = damaged(path, tmp_path, ChunkKind.TICKS, 615)
    assert resumed(with_a_gap, load_rules(Coasting)).simulation.digest() == digests[630]
    monkeypatch.setattr(coasting.Solver, "step", lambda *_: None)  # As with another version of a library.
    assert resumed(path, load_rules(Coasting)).simulation.digest() == digests[630]


def test_a_library_that_has_changed_is_named_as_a_cause(played, monkeypatch, caplog):
    monkeypatch.setattr(coasting.Solver, "step", lambda *_: None)
    with Recording(played[0], Coasting) as recording:
        assert not recording.seek(5).matches
    assert "a library in world.cached may have another version" in caplog.text
    with Reader.open(played[0]) as reader:
        assert verify(reader, load_rules(Coasting)).has_cached


def test_lost_ticks_cost_all_up_to_the_next_drop_and_are_not_blamed_on_the_rules(played, tmp_path):
    path, digests = played
    copy = damaged(path, tmp_path, ChunkKind.TICKS, 345)
    with Reader.open(copy) as reader:
        verdict = verify(reader, load_rules(Coasting))
    assert (verdict.ok, verdict.summary.gaps) == (True, [(341, 2 * DROP_TICKS)])
    with Recording(copy, Coasting) as recording:
        assert recording.seek(610).digest == digests[610]
        with pytest.raises(RecordingError, match="tick 500 is lost"):
            recording.seek(500)


@pytest.mark.parametrize("keyframe_tick", [0, DROP_TICKS])
def test_a_seek_goes_round_a_lost_cold_keyframe(played, keyframe_tick, tmp_path):
    path, digests = played
    copy = damaged(path, tmp_path, ChunkKind.KEYFRAME, keyframe_tick)
    with Recording(copy, Coasting) as recording:
        assert recording.seek(400).digest == digests[400]
        assert all(moment.matches for moment in recording)


@pytest.mark.parametrize("replay_from", [30, -1, "0"])
def test_a_keyframe_that_is_reached_from_no_earlier_tick_is_refused(played, replay_from, tmp_path):
    with Reader.open(played[0]) as reader:
        file = NewFile(tmp_path / "wrong.ttr", reader.header)
        for chunk in reader.chunks():
            if chunk[:2] == (ChunkKind.KEYFRAME, 30):
                chunk = Chunk(*chunk[:3], pack(unpack(chunk.payload) | {"replay_from": replay_from}))
            file.add([chunk])
    with Recording(file.path, Coasting) as recording, pytest.raises(RecordingError, match="is reached"):
        recording.seek(40)


@pytest.mark.parametrize(
    ("game", "first", "ticks"), [(Fragile, None, 1), (Brittle, None, 101), (Brittle, 440, 101)]
)
def test_shrinking_starts_on_the_drop_only_if_the_failure_needs_it(game, first, ticks, tmp_path):
    with tt.Run(game, record=tmp_path / "crash.ttr") as run:
        player = run.join()
        run.step({player: Controls(push=1)}, ticks=DROP_TICKS + 150)
        with pytest.raises(GameCrash):
            run.step({player: Controls(push=-1)})
    with Recording(tmp_path / "crash.ttr", game) as recording:
        result = shrink(recording, None, first, lambda: lambda: 0)
        save(recording, result, tmp_path / "small.ttr")
    assert (result.case.ticks, len(result.case.actions)) == (ticks, 1 if first else 2)
    with Recording(tmp_path / "small.ttr", game) as small, pytest.raises(ValueError, match=r"worn|pulled"):
        small.run()
