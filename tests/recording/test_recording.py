import io
import random
from pathlib import Path

import pytest

import truetick as tt
from truetick.errors import GameCrash, RecordingError, TruetickError
from truetick.loading.rules import load_rules
from truetick.packing import compressor
from truetick.protocol.server.machine import RoomMachine
from truetick.recording import format
from truetick.recording.reader import Reader
from truetick.recording.recorder import Recorder
from truetick.recording.rerun import rules_for
from truetick.recording.summary import summarise
from truetick.recording.verify import verify
from truetick.replay import Recording
from truetick.replay.playback import Playback
from truetick.testing import Network, Rig

from tests.games import Churn, Keys, Say, Thing, game_with, simulate
from tests.market import Market

TICKS = 140


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Seven seconds at 20 Hz, with four keyframes, two players, inputs, a command and a leave."""
    path = tmp_path_factory.mktemp("recordings") / "churn.ttr"
    rig = Rig(Churn, seed=3, tick_rate=20, snapshot_rate=10, record=path)
    ann, bob = rig.join("ann", network=Network(lag=0.1, jitter=0.03), fps=20), rig.join("bob", fps=20)
    ann.controls = lambda frame: Keys(move=frame.time % 1, fire=frame.world.tick % 7 == 0)
    rig.run(2)
    ann.send(Say(text="hello"))
    bob.disconnect()
    rig.run(5)
    rig.close()
    return path.read_bytes()


def read(data):
    return Reader(io.BytesIO(data), "test.ttr")


def check(data, game=Churn):
    return verify(read(data), load_rules(game))


def test_a_recording_replays_bit_for_bit_twice_in_one_process(data):
    for _ in range(2):
        verdict = check(data)
        assert (verdict.ok, verdict.ticks) == (True, TICKS)
    summary = verdict.summary
    summary.check_whole("test.ttr")
    assert (sorted(summary.players.values()), summary.commands, summary.keyframes) == (["ann", "bob"], 1, 4)
    assert summary.end.reason == "shutdown"


def test_verify_names_the_first_tick_and_the_fields_that_differ(data):
    class Changed(Churn):
        def step(self, world, inputs):
            super().step(world, inputs)
            if world.tick >= 77:
                world[Thing].x += 1e-6
                world[Thing].lit = True

    verdict = check(data, Changed)
    assert (verdict.ticks, verdict.first_bad_tick, verdict.fields) == (76, 77, ["Thing.x", "Thing.lit"])
    assert check(data, game_with(Churn, start=lambda world: world.random.uniform())).first_bad_tick == 0


def test_rules_come_only_from_the_user_and_must_fit(data):
    with pytest.raises(TruetickError, match="name its rules file with --game"):
        rules_for(read(data), None)
    with pytest.raises(TruetickError, match=r"wrong game: .* Keys is in the recording but not in the rules"):
        rules_for(read(data), "pong")


def test_a_file_cut_anywhere_verifies_up_to_the_cut(data):
    header_end = data.index(format.MARKER, 20)
    reached = []
    for size in range(header_end, len(data), len(data) // 20):
        verdict = check(data[:size])
        assert verdict.ok
        assert (verdict.summary.damage, verdict.summary.end) == ([], None)
        reached.append(verdict.ticks)
    assert reached == sorted(reached)
    assert reached[-1] > TICKS * 0.9
    for size in (0, 5, 16, header_end - 1):
        with pytest.raises(RecordingError, match=r"empty|not a truetick recording|header is cut short"):
            read(data[:size])


def test_any_flipped_byte_is_found_and_reading_resumes_at_the_next_keyframe(data):
    dice, header_end = random.Random(5), data.index(format.MARKER, 20)
    for _ in range(25):
        spoilt, at = bytearray(data), dice.randrange(header_end, len(data) // 2)
        spoilt[at] ^= 1 << dice.randrange(8)
        verdict = check(bytes(spoilt))
        (damage,) = verdict.summary.damage
        assert damage.start <= at < damage.end
        assert (verdict.ok, verdict.summary.last_tick) == (True, TICKS)
        assert verdict.ticks >= TICKS - 60
        with pytest.raises(RecordingError, match=f"bytes {damage.start} to {damage.end} are corrupt"):
            verdict.summary.check_whole("test.ttr")


def test_a_flipped_byte_in_the_magic_number_or_a_header_loses_no_tick(data):
    for at in (0, 11, 16, 30, 100, data.index(format.MARKER, 20) + 100):
        verdict = check(data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :])
        (damage,) = verdict.summary.damage
        assert (verdict.ticks, damage.start <= at < damage.end) == (TICKS, True)


def test_a_newer_format_says_so(data):
    with pytest.raises(RecordingError, match=r"format 3.*needs a newer truetick"):
        read(data[:12] + b"\3" + data[13:])


def test_a_crash_ends_the_recording_on_its_tick_and_replays(tmp_path):
    broken = game_with(step=lambda world, inputs: 1 / (world.tick - 25))
    with pytest.raises(GameCrash):
        Rig(broken, record=tmp_path / "crash.ttr").run(1)
    data = (tmp_path / "crash.ttr").read_bytes()
    summary = summarise(read(data))
    assert (summary.last_tick, summary.aborted_tick, summary.end.hook) == (25, 25, "step")
    assert summary.end.error == "ZeroDivisionError: division by zero"
    verdict = check(data, broken)
    assert (verdict.ticks, verdict.first_bad_tick, type(verdict.crash.error)) == (24, 25, ZeroDivisionError)
    assert check(data, game_with()).ok


def test_a_disk_that_falls_behind_costs_a_named_gap_and_bounded_memory():
    simulation = simulate(Churn, tick_rate=10)
    header = format.Header(
        simulation.rules.identity, simulation.schema.describe(), simulation.setup, "main", "", True
    )
    recorder = Recorder(header, simulation, backlog_bytes_max=6000)
    room = RoomMachine(simulation, 0, recorder=recorder)
    chunks = []
    for tick in range(1, 201):
        room.handle_timer(room.timer_ns)
        assert recorder.backlog_bytes < 9000
        if not 20 < tick < 150:
            chunks += recorder.drain()
    sealed = b"".join(format.seal(chunk, compressor()) for chunk in chunks)
    verdict = check(recorder.header.preamble() + sealed)
    ((first, last),) = verdict.summary.gaps
    assert (verdict.ok, verdict.summary.last_tick, last) == (True, 200, 151)
    assert 20 < first < 150


def test_the_stored_stream_shows_what_running_the_rules_shows_hidden_fields_too(data):
    exact, stored = (
        Playback(Recording._of(read(data), rules), 0, TICKS) for rules in (load_rules(Churn), None)
    )
    events = 0
    while not exact.paused:
        ours, theirs = exact.advance(0.1), stored.advance(0.1)
        things, (their_things,) = ours.world[Thing], (theirs.world[kind] for kind in theirs.world.kinds)
        assert ours.world.tick == theirs.world.tick
        assert (exact.moment.rounded, stored.moment.rounded) == (False, True)
        assert their_things.x == pytest.approx(things.x, abs=1 / 256)
        assert (things.secret.tolist(), things.hand.tolist()) == (
            their_things.secret.tolist(),
            their_things.hand.tolist(),
        )
        assert repr(ours.events) == repr(theirs.events)
        events += len(ours.events)
    assert (ours.world.tick, events) == (TICKS, TICKS // 10)


def test_rules_with_other_fields_get_no_verdict(data):
    extra = type("Extra", (tt.Entity,), {"size": tt.Int()})
    with pytest.raises(TruetickError, match="the fields have changed"):
        check(data, game_with(Churn, entities=(*Churn.entities, extra)))


def test_the_checked_in_recording_of_each_format_verifies():
    games = {1: None, 2: Market}
    for version in range(1, format.VERSION + 1):
        with Reader.open(Path(__file__).with_name(f"format-{version}.ttr")) as reader:
            verdict = verify(reader, rules_for(reader, games[version]))
        assert (reader.version, verdict.ok, verdict.ticks) == (version, True, 420)


def test_a_large_keyframe_that_is_finished_later_has_the_same_bytes(tmp_path, monkeypatch):
    for name, cells in (("small", 10**9), ("large", 0)):
        monkeypatch.setattr("truetick.recording.recorder.LARGE_CELLS", cells)
        rig = Rig("swarm", settings={"bodies": 9000}, tick_rate=5, record=tmp_path / f"{name}.ttr")
        rig.run(4)
        rig.close()
    assert (tmp_path / "small.ttr").read_bytes() == (tmp_path / "large.ttr").read_bytes()
