"""A bug in the engine comes out as itself. It is never blamed on the file, and it costs no room."""

import io

import pytest

from truetick.errors import GameCrash
from truetick.recording.reader import Reader
from truetick.world.column_store import ColumnStore
from truetick_server.options import Options
from truetick_server.recipe import Recipe
from truetick_server.server import Server

from tests.recording.fuzz import WAYS, chunks, outcome, read_every_way, rules, sealed

ERRORS = [AttributeError, TypeError, KeyError, ValueError]
# Each piece of the engine, and the ways of reading that go through it.
PIECES = {
    "truetick.recording.format.Header.decode": ["summarise"],
    "truetick.rules.schema.Schema.build": ["summarise"],
    "truetick.recording.reader.decompress": ["summarise"],
    "truetick.recording.reader.parse_record": ["summarise", "resume"],
    "truetick.recording.summary.load_players": ["summarise", "resume"],
    "truetick.recording.rerun.check_runnable": ["verify", "resume"],
    "truetick.simulation.saving._TableLoader.rows": ["seek", "stored moments", "clip", "resume"],
    "truetick.simulation.adapting.Adapter._rows": ["seek under edited rules", "resume under edited rules"],
    "truetick.simulation.simulation.Simulation.from_saved": ["seek", "clip", "resume"],
    "truetick.simulation.simulation.Simulation.advance": ["verify", "seek", "clip", "resume"],
    "truetick.simulation.simulation.Simulation.digest": ["verify", "resume"],
    "truetick.world.state.State.end_hook": ["verify", "resume"],
    "truetick.codec.snapshot.SnapshotDecoder.decode": ["stored moments", "watch with no rules"],
    "truetick.codec.snapshot.SnapshotDecoder.decode_events": ["stored moments"],
    "truetick.recording.writer.Writer.advance": ["clip"],
    "truetick.recording.resume.carry_over": ["resume"],
}
RESUME_PIECES = [piece for piece, ways in PIECES.items() if "resume" in ways]


def plant(monkeypatch, piece, error):
    def broken(*arguments, **keywords):
        raise error

    monkeypatch.setattr(piece, broken)


@pytest.mark.parametrize("error_type", ERRORS)
@pytest.mark.parametrize("piece", PIECES)
def test_a_planted_bug_comes_out_as_itself_and_fails_the_fuzzer(piece, error_type, monkeypatch):
    data = sealed(chunks())
    bug = error_type("planted")
    plant(monkeypatch, piece, bug)
    for way in PIECES[piece]:
        with pytest.raises(error_type) as caught:
            read_every_way(data, [way])
        assert caught.value is bug


def test_the_fuzzer_does_not_take_the_engine_failing_under_a_hook_for_the_games_crash(monkeypatch):
    reader = Reader(io.BytesIO(sealed(chunks())), "valid.ttr")
    monkeypatch.delattr(ColumnStore, "assign")
    with pytest.raises(GameCrash, match="AttributeError"):
        outcome(lambda: WAYS["verify"](reader))


@pytest.mark.slow
async def test_a_server_that_meets_a_bug_while_resuming_deletes_nothing(tmp_path, monkeypatch, caplog):
    def server():
        return Server(Recipe(rules()), Options(port=0, record=tmp_path, resume=True))

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.suffix in (".ttr", ".room")}

    async with server():
        pass
    # The server closed its file with a keyframe. This one has ticks after the last, for a resume to run.
    (part,) = tmp_path.glob("*.ttr")
    part.write_bytes(sealed(chunks()))
    before = files()
    assert len(before) == 2
    for piece in RESUME_PIECES:
        for error_type in ERRORS:
            caplog.clear()
            with monkeypatch.context() as patch:
                plant(patch, piece, error_type("planted"))
                async with server():
                    pass
            (parked,) = [record for record in caplog.records if "PARKED" in record.message]
            assert "a bug in truetick" in parked.message
            assert "in broken" in parked.traceback
            assert files() == before
    async with server():
        pass
    (resumed,) = set(tmp_path.glob("*.ttr")) - {part}
    with Reader.open(resumed) as reader:
        assert reader.header.parent["tick"] == 26
