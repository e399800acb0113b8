"""Files that were made to hurt the reader: their checksums are right, and their contents are not."""

import io
import math
import struct
from collections import Counter

import msgpack
import numpy as np
import pytest

import truetick as tt
from truetick import packing
from truetick.codec import section
from truetick.codec.layout import Layout
from truetick.codec.planes import pack_planes, pack_run
from truetick.errors import Malformed, RecordingError, TruetickError
from truetick.packing import compressor, pack, unpack
from truetick.recording import format
from truetick.recording.format import RECORD, ChunkKind
from truetick.recording.reader import Reader
from truetick.replay import Recording
from truetick.simulation.simulation import Simulation
from truetick.testing import Rig

from tests.games import Thing, advance, game_with, simulate
from tests.recording.fuzz import WAYS, Edited, Fuzzed, chunks, read_every_way, rules, run, sealed


def edited(kind, tick, edit):
    """The fuzzer's valid file, after `edit` has changed the first value in a chunk of that kind and tick.

    In a chunk of ticks, that is the first tick record.
    """
    parts = list(chunks())
    places = [place for place, chunk in enumerate(parts) if (chunk.kind, chunk.last_tick) == (kind, tick)]
    place = 0 if kind == ChunkKind.HEADER else places[-1]
    values = list(msgpack.Unpacker(io.BytesIO(parts[place].payload)))
    edit(next(value for value in values if kind != ChunkKind.TICKS or value[0] == RECORD))
    parts[place] = parts[place]._replace(payload=b"".join(map(pack, values)))
    return sealed(parts)


def setting(path, value):
    def edit(container):
        *steps, last = path
        for step in steps:
            container = container[step]
        container[last] = value(container[last]) if callable(value) else value

    return edit


def read(data):
    return Reader(io.BytesIO(data), "edited.ttr")


def test_the_fuzzers_own_file_is_read_in_every_way():
    assert read_every_way(sealed(chunks())) == {"read": len(WAYS)}


@pytest.mark.parametrize("seeds", [range(30), pytest.param(range(30, 500), marks=pytest.mark.slow)], ids=str)
def test_edited_contents_give_a_named_error_or_play(seeds):
    outcomes = sum(map(run, seeds), Counter())
    assert outcomes.keys() >= {"read", "refused"}


NAN = struct.pack("<d", math.nan)
BAD_WORLDS = [
    (["drawn"], -1, "drawn must be an integer"),
    (["next_id"], -1, "next_id must be an integer"),
    (["next_player"], -1, "next_player must be an integer"),
    (["next_id"], 2, "the ids of Thing must ascend"),
    (["next_player"], 2, "given out already"),
    (["open"], 1, "open must be true or false"),
    (["players", 0, 1], 5, "name must be text"),
    (["inputs"], [], "must be those of the players"),
    (["inputs", 0, 1, 0], 10**6, "Keys.move"),
    (["kicked"], [[9, "bye"]], "not playing"),
    (["delays"], [[2, "far"]], "wrong type"),
    (["events", 0, 0], 2, "an event's type"),
    (["events", 0, 2], ["all"], "recipient"),
    (["tables", 0, 2], lambda x: NAN + x[8:], "Thing.x takes a finite number"),
    (["tables", 0, 2], lambda x: x[1:], "Thing.x must have"),
    (["tables", 0, 6], lambda lit: b"\2" + lit[1:], "neither true nor false"),
    (["tables", 0, 7], pack([]), "Thing.label must have"),
    (["rewind", "history", 0, 0], 25, "the tick of a past snapshot"),
    (["rewind", "history", 0, 1, 0, 0], None, "the columns of Target"),
    (["rewind", "history", 0, 1, 0, 2, 2], lambda x: NAN + x[8:], "a mark of Target"),
    (["rewind", "marks"], [], "must have 1 items"),
]


@pytest.mark.parametrize("game", [Fuzzed, Edited])
@pytest.mark.parametrize(("path", "value", "message"), BAD_WORLDS, ids=[case[2] for case in BAD_WORLDS])
def test_a_world_that_no_game_could_have_saved_is_refused(path, value, message, game):
    reader = read(edited(ChunkKind.KEYFRAME, 24, setting(["world", *path], value)))
    with pytest.raises(RecordingError, match=f"the keyframe at tick 24.* is malformed: .*{message}"):
        Recording._of(reader, rules(game)).seek(25)


# The record of tick 25 is [RECORD, tick, leaves, joins, inputs, commands, delays, links, loads].
BAD_RECORDS = [
    ([2], [True], "a player who leaves"),
    ([3, 0, 0], 2, "a new player's id"),
    ([3, 0, 1], b"cat", "wrong type"),
    ([4, 0, 0], 0, "out of range"),
    ([4, 0, 1], [0], "Keys"),
    ([5, 0, 1], "one", "a command's number"),
    ([5, 0, 2], 2, "no command of type 2"),
    ([5, 0, 2], 1, "Prize cannot come from player 2"),
    ([5, 0, 3], [7], "Say.text"),
    ([slice(6, None)], [[[2, 0.5]]], "the delays"),
    ([slice(6, None)], [[], [[2, 0]]], "the links"),
    ([8, 0, 0], 0, "a load's player"),
    ([8, 0, 2, 3], b"\7", "cannot reshape"),
    ([slice(6, None)], [[], [], [], []], "1 to 8 items"),
]


@pytest.mark.parametrize("way", ["verify", "rerun under edited rules", "resume"])
@pytest.mark.parametrize(("path", "value", "message"), BAD_RECORDS, ids=[case[2] for case in BAD_RECORDS])
def test_a_record_that_no_server_could_have_made_is_refused(path, value, message, way):
    # A fault of shape is reported by its chunk, which begins with the owner of a seat on tick 24.
    with pytest.raises(RecordingError, match=f"tick 2[45].* is malformed: .*{message}"):
        WAYS[way](read(edited(ChunkKind.TICKS, 25, setting(path, value))))


BAD_HEADERS = [
    (["setup", "snapshot_rate"], 5, "the snapshot rate"),
    (["setup", "settings", "side"], "wide", "Thing.grid has the shape"),
    (["game", "name"], None, "the game's name"),
    (["run"], "../elsewhere", "the run"),
    (["parent"], {"tick": "one"}, "the parent's tick"),
    (["nonces"], [[1]], "the nonces"),
]


@pytest.mark.parametrize(("path", "value", "message"), BAD_HEADERS, ids=[case[2] for case in BAD_HEADERS])
def test_a_header_that_no_server_could_have_made_is_refused(path, value, message):
    with pytest.raises(RecordingError, match=f"the header of edited.ttr is malformed: {message}"):
        read(edited(ChunkKind.HEADER, 0, setting(path, value)))


def test_what_a_newer_truetick_may_add_is_passed_over():
    entries = pack([9, "unknown"]) + pack([format.NOTE, 26, "new", 1, "extra"])
    additions = [format.Chunk(9, 26, 26, b"anything"), format.Chunk(ChunkKind.TICKS, 26, 26, entries)]
    for data in (
        sealed([*chunks(), *additions]),
        edited(ChunkKind.HEADER, 0, setting(["new"], 1)),
        edited(ChunkKind.KEYFRAME, 24, setting(["world", "new"], 1)),
    ):
        assert read_every_way(data, ["verify", "resume"]) == {"read": 2}


def test_a_value_that_was_out_of_bounds_when_its_entity_was_despawned_can_be_restored():
    mortal = type("Mortal", (tt.Entity,), {"hp": tt.Int(min=0)}, rewind=True)

    def step(world, inputs):
        world[mortal].hp[:] = -1
        world.despawn(world[mortal].id)

    simulation = simulate(game_with(entities=(mortal,), start=lambda world: world.spawn(mortal), step=step))
    advance(simulation)
    saved = pack(simulation.save())
    assert pack(Simulation.restore(simulation.rules, simulation.setup, unpack(saved)).save()) == saved


def test_a_chunk_cannot_expand_past_its_limit(monkeypatch):
    monkeypatch.setattr(format, "CHUNK_BYTES_MAX", 10_000)
    bomb = format.seal(format.Chunk(format.ChunkKind.TICKS, 0, 0, bytes(10_001)), compressor())
    with pytest.raises(RecordingError, match="within 10,000 bytes"):
        list(Reader(io.BytesIO(sealed(chunks()) + bomb), "bomb.ttr").items())
    assert max(len(chunk.payload) for chunk in chunks()) < 10_000


def test_small_values_cannot_unpack_into_gigabytes(monkeypatch):
    monkeypatch.setattr(packing, "VALUES_MAX", 100)
    assert len(unpack(pack([{"a": bytes(1000)}] * 33))) == 33
    with pytest.raises(ValueError, match="more than 100 values"):
        unpack(pack([{}] * 1000))


def test_small_data_unpacks_as_it_would_the_slower_way(monkeypatch):
    def outcome(data):
        try:
            return repr(unpack(data))
        except Malformed as error:
            return str(error)

    whole = pack([1, {"a": [b"x", 2.5, None]}, "ü", [[]]])
    variants = [
        whole[:at] + bytes([byte]) + whole[at + 1 :] for at in range(len(whole)) for byte in range(256)
    ]
    quick = list(map(outcome, variants))
    monkeypatch.setattr(packing, "_SMALL_BYTES_MAX", -1)
    assert quick == list(map(outcome, variants))


def test_all_the_kinds_of_a_snapshot_share_one_limit(monkeypatch):
    layout = Layout({"owner": Thing._columns["owner"]}, {})
    monkeypatch.setattr(section, "DECODED_BYTES_MAX", 1500 * layout.row_bytes)
    nothing = pack_planes(layout.empty().numbers)
    thousand = {"new": [pack_run(np.arange(1, 1001)), nothing]}
    section.SectionDecoder([layout]).decode(1, b"\0" + pack([(0, thousand)]), sync=True)
    with pytest.raises(ValueError, match="more than 500 rows"):
        section.SectionDecoder([layout] * 2).decode(
            1, b"\0" + pack([(0, thousand), (1, thousand)]), sync=True
        )


def test_a_setting_from_a_file_cannot_keep_a_built_in_game_busy(tmp_path):
    Rig("arena", record=tmp_path / "run.ttr").close()
    with Recording(tmp_path) as recording:
        recording.settings["rocks"] = 10**12
        with pytest.raises(TruetickError, match="rocks takes at most 100"):
            recording.seek(0)
