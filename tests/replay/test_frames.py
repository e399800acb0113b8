"""A bookmark puts the client's frames in the recording, and they are drawn again just as they were."""

import random
from pathlib import Path

import pytest

from truetick.errors import RecordingError
from truetick.loading.rules import load_rules
from truetick.packing import compressor, decompress, pack, unpack
from truetick.protocol.client import journal
from truetick.protocol.from_client import FramesMessage
from truetick.protocol.server.limits import Limits
from truetick.replay import Recording
from truetick.replay.clip import clip
from truetick.replay.redrawing import CannotRedraw
from truetick.replay.screens import Screens
from truetick.testing import Network, Rig
from truetick_client.app.view import Bot, find_companion, for_controls

from tests.games import Churn, Keys, Say
from tests.replay.drawn import Walk, Walled, contents

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
BAD = Network(lag=0.2, jitter=0.03, stall=0.6, stall_every=3)


@pytest.fixture
def short_span(monkeypatch):
    monkeypatch.setattr(journal, "SPAN_SECONDS", 2)
    monkeypatch.setattr(journal, "_CHECKPOINT_SECONDS", 0.3)


def watched(client):
    drawn = []
    client.on_frame = lambda frame: drawn.append(contents(frame))
    return drawn


def redrawn(path, game, player):
    with Recording(path, game) as recording:
        frames = list(recording.frames(player))  # All are made first, since a view may look at one late.
    return list(map(contents, frames))


def with_a_bot(client, game, seed):
    bot = find_companion(load_rules(game), "bot", Bot)(seed)
    client.controls = lambda frame: bot.controls(for_controls(frame))


def at_random(client, game, seed):
    dice = random.Random(seed)
    input_type = load_rules(game).schema.input
    held = [input_type._neutral]

    def controls(frame):
        if dice.random() < 0.15:
            held[0] = tuple(
                dice.choice((low, high, (low + high) // 2)) for _, _, low, high in input_type._ranges
            )
        return input_type._from_codes(held[0])

    client.controls = controls


def play_and_compare(path, game, steer, seed, seconds=6):
    """Bookmarks that come close together begin from many checkpoints, and overlap."""
    rig = Rig(game, seed=seed, record=path)
    ann = rig.join("ann", network=BAD, fps=47)
    steer(ann, game, seed)
    steer(rig.join("bob", fps=20), game, seed + 1)
    drawn = watched(ann)
    ends = []
    for _ in range(seconds // 3):
        rig.run(3.1)
        ann.bookmark()
        ends.append(len(drawn))
    rig.close()
    with Recording(path, game) as recording:
        screens = Screens(recording)
        places = recording._reader.uploads
        assert len(places) == len(ends)
        for place, end in zip(places, ends, strict=True):
            frames = [contents(one.frame) for one in screens.of(place).span.frames]
            assert len(frames) >= 2 * 47
            assert frames == drawn[end - len(frames) : end]


def test_the_arena_on_a_bad_network(tmp_path, short_span):
    play_and_compare(tmp_path / "a.ttr", "arena", with_a_bot, 1, seconds=3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "game",
    [
        "arena",
        "pong",
        Churn,
        *(EXAMPLES / name / f"{name}.py" for name in ("camp", "cards", "crates", "platformer")),
    ],
    ids=lambda game: Path(str(game)).stem,
)
def test_other_games(tmp_path, short_span, game):
    play_and_compare(tmp_path / "a.ttr", game, at_random, 1, seconds=12)


def test_the_span_is_20_seconds_and_overlapping_bookmarks_give_each_frame_once(tmp_path):
    rig = Rig(Walled, tick_rate=20, snapshot_rate=10, record=tmp_path / "a.ttr")
    ann = rig.join(network=BAD, fps=10)
    ann.controls = Walk(move=1)
    drawn = watched(ann)
    rig.run(26)
    ann.bookmark()
    rig.run(2)
    ann.bookmark()
    end = len(drawn)
    rig.run(2)
    frames = redrawn(tmp_path / "a.ttr", Walled, 1)
    assert 220 <= len(frames) <= 250
    assert frames == drawn[end - len(frames) : end]
    assert max(frame["Walker"]["x"][0] for frame in frames) > 750
    assert redrawn(tmp_path / "a.ttr", Walled, 2) == []


def test_a_drop_refusals_and_an_upload_that_a_drop_cuts_short(tmp_path):
    rig = Rig(Churn, tick_rate=20, snapshot_rate=10, record=tmp_path / "a.ttr")
    ann = rig.join(network=Network(lag=0.2), fps=20)
    ann.controls = lambda frame: Keys(move=frame.time % 1, fire=frame.world.tick % 7 == 0)
    drawn = watched(ann)
    rig.run(1)
    ann.drop(1)
    for _ in range(70):
        ann.send(Say(text="hello"))
    rig.run(4)
    ann.bookmark()
    end = len(drawn)
    rig.run(0.06)
    ann.drop(0.2)
    rig.run(4)
    assert redrawn(tmp_path / "a.ttr", Churn, 1) == drawn[:end]
    assert not all(frame["flags"][1] for frame in drawn[:end])


def test_a_large_world_gives_a_shorter_span(tmp_path):
    limits = Limits(frames_bytes_max=30_000)
    rig = Rig("swarm", settings={"bodies": 1000}, record=tmp_path / "a.ttr", _limits=limits)
    ann = rig.join(fps=10)
    times = []
    ann.on_frame = lambda frame: times.append((frame.time, frame.world[frame.world.kinds[0]].x.sum()))
    rig.run(3)
    ann.bookmark()
    rig.close()
    with Recording(tmp_path / "a.ttr") as recording:
        (place,) = recording._reader.uploads
        assert len(recording._reader.upload_at(place)) <= 30_000
        frames = [(frame.time, frame.world[frame.world.kinds[0]].x.sum()) for frame in recording.frames(1)]
    assert 2 <= len(frames) < 15
    assert frames == times[-len(frames) :]


@pytest.fixture(scope="module")
def walled(tmp_path_factory):
    """Ann has a stall, and then pushes at the wall. Her token and her journal come with the path."""
    path = tmp_path_factory.mktemp("walled") / "a.ttr"
    rig = Rig(Walled, record=path)
    ann = rig.join("ann", network=Network(lag=0.2), fps=30)
    rig.run(1)
    ann.stall(0.3, down=False)
    ann.controls = Walk(move=1)
    rig.run(3)
    ann.bookmark()
    rig.close()
    with Recording(path, Walled) as recording:
        body = unpack(decompress(recording._reader.upload_at(recording._reader.uploads[0]), 2**24))
    return path, ann._machine.game.welcome.token, body


def test_the_first_wrong_field_is_one_that_control_changes_and_a_late_input_is_told_apart(walled):
    with Recording(walled[0], Walled) as recording:
        screen = Screens(recording).at(1, 200)
        at_the_wall = next(recording.find("Walker.x == 700")).tick
    wrong = screen.first_misprediction()
    assert (wrong.label, wrong.tick, wrong.predicted, wrong.true) == ("Walker.x", at_the_wall + 1, 705, 700)
    assert screen.mispredictions[0].input_was_late
    assert screen.span.late_inputs[0].seconds > 0.2
    assert screen.span.frames[-1].ping == pytest.approx(0.2, abs=0.02)


def test_a_long_burst_of_wrong_predictions_is_named_before_an_earlier_short_one(walled):
    with Recording(walled[0], Walled) as recording:
        screen = Screens(recording).at(1, 200)
    at_the_wall = screen.first_misprediction()
    nudge = at_the_wall._replace(tick=at_the_wall.tick - 100)
    assert (
        screen._replace(mispredictions=[nudge, *screen.mispredictions]).first_misprediction() == at_the_wall
    )


def test_an_upload_has_no_token_and_a_clip_keeps_it(walled, tmp_path):
    path, token, body = walled
    assert token
    assert token not in pack(body)
    with Recording(path, Walled) as recording:
        clip(recording, tmp_path / "with.ttr", 100, recording.last_tick)
        clip(recording, tmp_path / "without.ttr", 10, 50)
    assert redrawn(tmp_path / "with.ttr", Walled, 1) == redrawn(path, Walled, 1)
    assert redrawn(tmp_path / "without.ttr", Walled, 1) == []


def test_rules_that_predict_otherwise_give_no_frames_that_are_false(walled):
    class Slower(Walled):
        def control(self, world, inputs):
            for walker in world[Walled.entities[0]]:
                walker.x += 200 * inputs[walker.owner].move * world.dt

    with pytest.raises(CannotRedraw, match="does not predict here what it did there"):
        redrawn(walled[0], Slower, 1)
    with pytest.raises(CannotRedraw, match="--game or --as-recorded"):
        redrawn(walled[0], None, 1)


def test_an_upload_does_not_make_inputs_late_on_a_narrow_link(tmp_path):
    rig = Rig(Walled, record=tmp_path / "a.ttr")
    ann = rig.join(network=Network(lag=0.1, bytes_per_second=100_000), fps=90)
    ann.controls = lambda frame: Walk(move=1 if frame.world.tick % 20 < 10 else -1)
    rig.run(6)
    ann.bookmark()
    rig.run(2)
    ann.bookmark()
    rig.close()
    with Recording(tmp_path / "a.ttr", Walled) as recording:
        first, second = recording._reader.uploads
        assert len(recording._reader.upload_at(first)) > 8000  # Sent at once, it would hold up the inputs.
        span = Screens(recording).of(second).span
    assert [late for late in span.late_inputs if late.tick > first.tick] == []


def test_the_quota_keeps_the_bookmark_and_drops_its_frames(tmp_path):
    limits = Limits(room_frames_bytes_per_hour_max=9000)
    rig = Rig(Walled, tick_rate=20, snapshot_rate=5, record=tmp_path / "a.ttr", _limits=limits)
    ann = rig.join(fps=5)
    for _ in range(4):
        rig.run(1.1)
        ann.bookmark()
    rig.close()
    with Recording(tmp_path / "a.ttr", Walled) as recording:
        assert sum(mark.what == "bookmark" for mark in recording.marks()) == 4
        assert len(recording._reader.uploads) == 2


@pytest.mark.parametrize(
    ("records", "pieces", "reason"),
    [
        (False, [(2, 0, b"ab")], "did not ask for frames"),
        (True, [(500_001, 0, b"a")], "from 1 to 500000 bytes"),
        (True, [(4, 0, b"ab"), (4, 3, b"c")], "follow one another"),
        (True, [(1, 0, b"ab")], "add up to its size"),
    ],
)
def test_a_bad_piece_closes_that_connection(tmp_path, records, pieces, reason):
    rig = Rig(Walled, record=tmp_path / "a.ttr" if records else None)
    ann = rig.join()
    rig.run(0.2)
    for piece in pieces:
        ann._wire.up.put(FramesMessage(1, *piece).encode(), rig._server.now_ns)
    rig.run(0.2)
    assert reason in ann.closed


def spoilt(value, dice):
    """A copy with one value, at any depth, replaced."""
    if isinstance(value, dict) and value and dice.random() < 0.95:
        key = dice.choice(list(value))
        return {**value, key: spoilt(value[key], dice)}
    if isinstance(value, tuple) and value and dice.random() < 0.9:
        index = dice.randrange(len(value))
        return (*value[:index], spoilt(value[index], dice), *value[index + 1 :])
    if isinstance(value, bytes) and value and dice.random() < 0.7:
        index = dice.randrange(len(value))
        return value[:index] + dice.choice((b"", b"\xff", b"\x7f", b"\0")) + value[index + 1 :]
    odd = (
        None,
        True,
        -1,
        0,
        1,
        2,
        5,
        2**62,
        2**64 - 1,
        -(2**63),
        1e300,
        -1e9,
        float("nan"),
        "x",
        b"",
        (),
        {},
    )
    return dice.choice(odd)


@pytest.mark.parametrize(
    ("game", "rounds"),
    [
        ("arena", 40),
        *(
            pytest.param(game, 600, marks=pytest.mark.slow)
            for game in ("arena", EXAMPLES / "platformer/platformer.py")
        ),
    ],
    ids=["quick", "arena", "platformer"],
)
def test_a_spoilt_journal_is_refused_or_drawn_and_nothing_else(tmp_path, monkeypatch, game, rounds):
    monkeypatch.setattr(journal, "SPAN_SECONDS", 0.1)
    monkeypatch.setattr(journal, "_CHECKPOINT_SECONDS", 0.1)
    rig = Rig(game, record=tmp_path / "a.ttr")
    ann = rig.join(network=Network(lag=0.1), fps=20)
    at_random(ann, game, 1)
    rig.run(1.5)
    ann.bookmark()
    rig.close()
    dice = random.Random(1)
    refused = 0
    with Recording(tmp_path / "a.ttr", game) as recording:
        body = unpack(decompress(recording._reader.upload_at(recording._reader.uploads[0]), 2**24))
        assert body["start"] is not None
        for _ in range(rounds):
            key = dice.choice(("start", "start", "entries", "entries", dice.choice(list(body))))
            data = compressor().compress(pack({**body, key: spoilt(body[key], dice)}))
            monkeypatch.setattr(recording._reader, "upload_at", lambda place, data=data: data)
            try:
                for frame in recording.frames(1):
                    for kind in frame.world.kinds:
                        assert len(frame.spawned(kind)) <= len(frame.world[kind])
            except (RecordingError, CannotRedraw):
                refused += 1
    assert rounds / 3 < refused < rounds
