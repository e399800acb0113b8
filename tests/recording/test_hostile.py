"""Files that were made to hurt the reader: their checksums are right, and their contents are not."""

import io
import random

import pytest

from truetick import packing
from truetick.codec import section
from truetick.codec.planes import pack_planes
from truetick.codec.sheet import Layout
from truetick.errors import RecordingError, TruetickError
from truetick.loading.rules import load_rules
from truetick.packing import compressor, pack, unpack
from truetick.recording import format
from truetick.recording.reader import Reader
from truetick.replay import Recording
from truetick.testing import Rig

from tests.games import Thing
from tests.recording.fuzz import build, chunks, game, read_every_way


@pytest.mark.slow
def test_edited_contents_give_a_named_error_or_play():
    dice = random.Random(1)
    outcomes = [read_every_way(build(dice.randbytes(10))) for _ in range(150)]
    assert read_every_way(build(b"")) == max(outcomes) == 7
    assert min(outcomes) == 0


@pytest.mark.parametrize("counter", ["drawn", "next_id", "next_player"])
def test_a_counter_out_of_range_is_refused(counter):
    *before, keyframe = (chunk for chunk in chunks() if chunk.kind <= format.Kind.KEYFRAME)
    body = unpack(keyframe.payload)
    body["world"][counter] = -1
    sealed = (format.seal(c, compressor()) for c in (before[0], keyframe._replace(payload=pack(body))))
    reader = Reader(io.BytesIO(build(b"")[: format.PREAMBLE.size] + b"".join(sealed)), "edited.ttr")
    with pytest.raises(RecordingError, match=f"{counter} is out of range"):
        Recording._of(reader, load_rules(game())).seek(keyframe.first_tick)


def test_a_chunk_cannot_expand_past_its_limit(monkeypatch):
    monkeypatch.setattr(format, "CHUNK_BYTES_MAX", 10_000)
    bomb = format.seal(format.Chunk(format.Kind.TICKS, 0, 0, bytes(10_001)), compressor())
    with pytest.raises(RecordingError, match="within 10,000 bytes"):
        list(Reader(io.BytesIO(build(b"") + bomb), "bomb.ttr").items())
    assert max(len(chunk.payload) for chunk in chunks()) < 10_000


def test_small_values_cannot_unpack_into_gigabytes(monkeypatch):
    monkeypatch.setattr(packing, "VALUES_MAX", 100)
    assert len(unpack(pack([{"a": bytes(1000)}] * 33))) == 33
    with pytest.raises(ValueError, match="more than 100 values"):
        unpack(pack([{}] * 100))


def test_all_the_kinds_of_a_snapshot_share_one_limit(monkeypatch):
    layout = Layout({"owner": Thing._columns["owner"]}, {})
    monkeypatch.setattr(section, "DECODED_BYTES_MAX", 1500 * layout.row_bytes)
    nothing = pack_planes(layout.empty().numbers)
    thousand = {"new": [[1000, 1, nothing], nothing]}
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
