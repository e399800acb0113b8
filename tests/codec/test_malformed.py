"""Bad data raises Malformed, and nothing else does."""

import copy

import numpy as np
import pytest

import truetick as tt
from truetick import packing
from truetick.codec import delta, section
from truetick.codec.layout import Layout
from truetick.codec.planes import pack_planes, pack_run
from truetick.codec.private import PrivateCodec
from truetick.codec.section import SectionDecoder
from truetick.codec.snapshot import SnapshotDecoder
from truetick.errors import Malformed, ProtocolError, parsing
from truetick.packing import decompress, pack, unpack
from truetick.rules import description
from truetick.rules.schema import Schema
from truetick.world import fields

from tests.codec import fuzz
from tests.games import Team


@pytest.mark.parametrize("target", fuzz.TARGETS, ids=lambda target: target.__name__)
def test_mutated_data_is_refused_as_malformed_or_is_safe_to_use(target):
    outcomes = {fuzz.is_accepted(target, seed) for seed in range(150)}
    assert outcomes == {True, False}


class Unchanged:
    """A mutator that changes nothing."""

    dice = fuzz.Mutator(0).dice
    value = packed = bytes = staticmethod(lambda data: data)


@pytest.mark.parametrize("target", fuzz.TARGETS, ids=lambda target: target.__name__)
def test_the_data_that_is_mutated_is_valid(target):
    target(Unchanged)


@pytest.mark.parametrize("bug", [AttributeError, TypeError, IndexError, KeyError, ValueError])
@pytest.mark.parametrize(
    ("target", "owner", "name"),
    [
        (fuzz.recorded_sections, delta, "_realigned"),
        (fuzz.recorded_sections, section, "check_starts"),
        (fuzz.recorded_sections, packing, "_unpacker"),
        (fuzz.private_rows, PrivateCodec, "_defaults"),
        (fuzz.settings, tt.Array, "size_names"),
        (fuzz.events, fields, "normalise"),
        (fuzz.events, tt.Array, "tidy"),
        (fuzz.description, tt.Int, "set_bounds"),
        (fuzz.description, description, "_is_reserved_by_enum"),
    ],
)
def test_a_bug_in_a_decoder_comes_out_as_itself(monkeypatch, target, owner, name, bug):
    fuzz.stream()
    planted = bug("planted")
    is_armed = False

    def broken(*arguments, working=getattr(owner, name)):  # noqa: B008
        if is_armed:
            raise planted
        return working(*arguments)

    class Arming(Unchanged):
        """A target makes its data first, and that must not meet the bug."""

        @staticmethod
        def value(data):
            nonlocal is_armed
            is_armed = True
            return data

        packed = value

    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(bug) as caught, parsing(ProtocolError, "a message"):
        target(Arming)
    assert caught.value is planted


def run(*values):
    return pack_run(np.array(values, np.int64))


def planes(*rows):
    return pack_planes(np.array(rows, np.int64))


def marks(ids, ages):
    return [run(*ids), planes(ages, [0] * len(ids)), None]


def decode(field, *deltas, exact=False):
    """Decode a table of one field, from a sync on tick 10 and deltas 10 ticks apart."""
    decoder = SectionDecoder([Layout({"f": field}, {}, exact)])
    for number, parts in enumerate(deltas, start=1):
        updates = decoder.decode(10 * number, b"\0" + pack([(0, parts)]), sync=number == 1)
    return updates[0]


TWO_ROWS = {"new": [run(1, 2), planes([0, 0])]}


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"new": [run(4, 3), planes([0, 0])]}, "must ascend"),
        ({"new": [run(0), planes([0])]}, "must ascend, from 1"),
        ({"new": [run(2**62 - 1, 2**62), planes([0, 0])]}, "must ascend"),
        ({"new": [run(2), planes([0])]}, "in the table already"),
        ({"gone": run(2)}, "from 0 to 1"),
        ({"gone": run(0, 0)}, "must ascend"),
        ({"ends": marks([1], [10])}, "age must be at most 9"),
        ({"ends": marks([1], [-1])}, "age must be at least 0"),
        ({"starts": marks([1], [5])}, "starts twice"),
        ({"starts": marks([3, 3], [5, 4])}, "starts twice"),
        ({"starts": marks([1], [5]), "ends": marks([1], [4])}, "starts twice"),
        ({"miss": planes([0, 10])}, "at most 9"),
    ],
)
def test_a_delta_that_is_well_formed_but_impossible_is_refused(parts, cause):
    with pytest.raises(Malformed, match=cause):
        decode(tt.Int(min=0, max=9), TWO_ROWS, parts)


@pytest.mark.parametrize(
    ("field", "number", "cause"),
    [
        (tt.Choice(Team), -1, "at least 0"),
        (tt.Choice(Team), 2, "at most 1"),
        (tt.Float(), np.array(np.nan).view(np.int64), "finite"),
        (tt.Float(max=1), np.array(2.0).view(np.int64), "at most 1"),
    ],
)
def test_a_number_that_its_field_cannot_hold_is_refused(field, number, cause):
    with pytest.raises(Malformed, match=cause):
        decode(field, {"new": [run(1), planes([number])]}, exact=True)


def test_an_entity_may_end_beyond_its_bounds():
    """A hook may take `hp` below zero in a column and then despawn the dead, before anything checks it."""
    ends = [run(1), planes([3], [-5]), None]
    assert decode(tt.Int(min=0), TWO_ROWS, {"gone": run(0), "ends": ends}).ends["f"].tolist() == [-5]


def test_all_the_tables_of_a_section_share_one_limit(monkeypatch):
    layout = Layout({"owner": tt.Int()}, {})
    monkeypatch.setattr(section, "DECODED_BYTES_MAX", 1500 * layout.row_bytes)
    thousand = {"new": [run(*range(1, 1001)), planes([0] * 1000)]}
    SectionDecoder([layout]).decode(1, b"\0" + pack([(0, thousand)]), sync=True)
    with pytest.raises(Malformed, match="more than 500 rows"):
        SectionDecoder([layout] * 2).decode(1, b"\0" + pack([(0, thousand), (1, thousand)]), sync=True)


def test_a_refused_section_leaves_the_decoder_as_it_was():
    stream = fuzz.stream()
    decoder = SnapshotDecoder(stream.schema, stream.settings)
    decoder.decode(3, stream.partial[0], sync=True)
    with pytest.raises(Malformed, match="lacks table 1"):
        decoder.decode(6, [b"\0" + pack([(0, {})])], sync=True)
    assert list(decoder.decode(6, stream.partial[1], sync=False).players) == [1, 2]


@pytest.mark.parametrize("data", [None, 1, "x", b"", b"\xc1", b"\xa1\xff", b"\x81\x90\0", b"\x91" * 5000])
def test_packing_refuses_what_is_not_its_format(data):
    with pytest.raises(Malformed, match=r"\w"):
        unpack(data)
    with pytest.raises(Malformed, match=r"\w"):
        decompress(data, 1000)


@pytest.mark.parametrize(
    ("group", "field", "options", "cause"),
    [
        ("entities", "team", {"names": ("A", "A")}, "cannot have the member 'A'"),
        ("entities", "team", {"names": ("_order_",)}, "cannot have the member"),
        ("entities", "team", {"names": ("A",) * (description.MEMBERS_MAX + 1)}, "members in all"),
        ("entities", "grid", {"shape": (1,) * 100}, "dimensions at most"),
        ("entities", "grid", {"dtype": "(2,"}, "bools, integers or floats"),
        ("entities", "hp", {"min": 5, "max": 5}, "min must be less than its max"),
        ("events", "number", {"visible": "owner"}, "only the fields of an entity"),
        ("input", "zoom", {"type": "Timer"}, "cannot be an input"),
        ("input", "zoom", {"type": "Ref"}, "cannot be an input"),
        ("input", "zoom", {"wrap": 5e-324, "min": None, "max": None}, "16 bits cannot cover"),
    ],
)
def test_a_description_that_no_game_could_have_is_refused(group, field, options, cause):
    described = copy.deepcopy(fuzz.stream().schema.describe())
    described[group][0]["fields"][field].update(options)
    with pytest.raises(Malformed, match=cause):
        Schema.build(described)


@pytest.mark.parametrize("side", [0, 2**24, 2.0, True, None, "side"])
def test_a_setting_that_cannot_size_an_array_is_refused(side):
    with pytest.raises(Malformed, match=r"Thing\.grid has the shape"):
        SnapshotDecoder(fuzz.stream().schema, {"side": side})


def test_private_arrays_cannot_fill_memory():
    stream = fuzz.stream()
    tables = SnapshotDecoder(stream.schema, stream.settings).decode(3, stream.partial[0], sync=True).tables
    with pytest.raises(Malformed, match=r"Ship\.hold is too large"):
        PrivateCodec(stream.schema, {"side": 2**24}).merge(tables, None, ())
