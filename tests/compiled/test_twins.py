"""Each twin that is a function of its arguments alone, against the plain function."""

import copy
import importlib
import math
import types

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import truetick as tt
from truetick import compiled
from truetick.codec import batch, delta, marks, planes
from truetick.codec.layout import Layout, WireRows
from truetick.codec.section import SectionEncoder
from truetick.errors import GameError, Malformed
from truetick.protocol.from_server import Trailer
from truetick.protocol.server.admission import Admission
from truetick.protocol.server.broadcast import Broadcast
from truetick.protocol.server.peer import Peer, PeerState
from truetick.recording import reader
from truetick.recording.format import Chunk, ChunkKind
from truetick.rules import inputs
from truetick.simulation import record
from truetick.timing.schedule import Schedule
from truetick.world import blend, fields, random, rows
from truetick.world.space.sorted_table import SortedTable

pytestmark = pytest.mark.skipif(not compiled.IS_COMPILED, reason=f"ticks run in {compiled.IN_USE}")

edges = st.sampled_from(
    [s * 2**bits + d for bits in (5, 7, 8, 15, 16, 31, 32, 53) for s in (1, -1) for d in (-1, 0, 1)]
)
int64 = st.integers(-(2**63), 2**63 - 1) | st.integers(-3, 3) | edges
finite = (
    st.floats(allow_nan=False, allow_infinity=False) | st.floats(-20, 20) | st.sampled_from([0.125, -0.0])
)
ids = st.sets(st.integers(1, 14)).map(lambda chosen: np.array(sorted(chosen), np.int64))
plain_values = st.recursive(
    st.none() | st.booleans() | int64 | st.floats() | st.binary(max_size=300) | st.text(max_size=40),
    lambda inner: (
        st.lists(inner, max_size=17) | st.tuples(inner) | st.dictionaries(st.text(max_size=3), inner)
    ),
    max_leaves=20,
)
LAYOUTS = [
    Layout(
        {"owner": tt.Int(), "x": tt.Float(precision=0.25), "y": tt.Float(wrap=7), "on": tt.Bool()}, {}, exact
    )
    for exact in (False, True)
]


def exactly(value):
    """Something that is equal only if every type and every bit is."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind, value.shape, value.tobytes()
    if isinstance(value, dict):
        return [(key, exactly(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [exactly(item) for item in value]
    return value.label if isinstance(value, tt.Float) else repr(value)


def agree(twin, *arguments):
    """Return what both give, having checked that it and their effect on the arguments are the same."""
    outcomes = []
    for function in (twin.__wrapped__, twin):
        own = [copy.deepcopy(one) if isinstance(one, np.ndarray | dict) else one for one in arguments]
        try:
            result = function(*own)
        except (GameError, Malformed, IndexError, TypeError, ValueError, OverflowError) as error:
            result = error
        outcomes.append((exactly(result), exactly(own[1:])))
    assert outcomes[0] == outcomes[1]
    return result


@st.composite
def tables(draw):
    chosen = draw(ids)

    def column(values, dtype):
        return np.array(draw(st.lists(values, min_size=len(chosen), max_size=len(chosen))), dtype)

    owners = column(st.integers(0, 2), np.int64)
    return {
        "id": chosen,
        "owner": owners,
        "x": column(finite, float),
        "y": column(finite, float),
        "on": owners > 1,
    }


def test_every_twin_has_a_plain_function():
    for name in (
        "truetick_server.server",
        "truetick.testing.rig",
        "truetick.recording.run",
        "truetick.recording.rerun",
    ):
        importlib.import_module(name)
    module = vars(compiled._module)
    twins = {
        name
        for name, value in module.items()
        if type(value) is type(rows.take) and value.__globals__ is module
    }
    assert twins - {"living"} | {"Hasher"} == set(vars(compiled._module.plain))
    assert [name for name, value in module.items() if value is None and not name.startswith("__")] == []


@given(st.integers(1, 3), st.lists(int64, max_size=30), st.data())
def test_planes(row_count, values, data):
    count = len(values) // row_count
    matrix = np.array(values[: row_count * count], np.int64).reshape(row_count, count)
    agree(planes.pack_run, matrix[0])
    packed = agree(planes.pack_planes, matrix)
    agree(planes.unpack_planes, packed, row_count, count)
    at = data.draw(st.integers(0, len(packed)))
    spoilt = packed[:at] + data.draw(st.binary(max_size=2)) + packed[at + data.draw(st.integers(0, 2)) :]
    agree(planes.unpack_planes, spoilt, row_count, count)


@given(st.sampled_from(LAYOUTS), st.lists(tables(), max_size=4), st.integers(0, 2**40))
def test_deltas_and_marks(layout, steps, tick):
    old = delta.empty_baseline(layout)
    for table in [*steps, *steps[-1:]]:
        new = agree(Layout.capture, layout, table, old.rows.ids)
        agree(marks.encode_marks, layout, new, table["owner"], old.rows, tick)
        seen = [table["on"].nonzero()[0], np.arange(len(table["id"]))]
        agree(batch.encode_deltas, layout, [old, old], WireRows(new.ids, new.numbers, []), seen)
        _, old = agree(delta.encode_delta, layout, old, new)


@given(tables(), tables(), st.lists(st.integers(-2, 14)), st.integers(0, 2), st.floats(-2, 2))
def test_rows(table, other, wanted, player, share):
    index = np.array(wanted, np.int64)
    agree(rows.positions, table["id"], index)
    agree(rows.has_row, table["id"], player + 1)
    agree(rows.take, table, index)
    agree(rows.join, [table, other])
    agree(rows.copy_rows, table)
    agree(rows.owned_by, table, player)
    with np.errstate(all="ignore"):
        moved = agree(blend.advance, table, table, share, {"x": tt.Float(), "y": tt.Float(wrap=7)})
    for present in (moved, other):
        agree(blend.with_own, table, rows.owned_by(present, player), player, present["id"])


@given(st.lists(st.floats() | st.floats(-1, 1), max_size=9))
def test_checking_a_column(values):
    agree(fields.check_finite, tt.Float(), np.array(values, float))


@given(*[st.floats() | int64 | st.booleans() | st.integers()] * 3)
def test_math(a, b, c):
    agree(tt.math.clamp, a, b, c)
    agree(tt.math.hypot, a, b)


@given(
    st.integers(1, 1000),
    st.floats(0.05, 16),
    st.integers(0, 2**62),
    st.integers(0, 2**64) | st.integers(0, 10**7),
)
def test_deadlines(rate, speed, start_ns, tick):
    schedule = Schedule(rate, 0)
    schedule.restart(1000, start_ns, speed)
    agree(Schedule.due_ns, schedule, tick)


@given(st.lists(plain_values, min_size=1, max_size=3))
def test_packing(tables):
    assert SectionEncoder([], compress=False).seal(tables)[1:] == msgpack.packb(tables)


@given(int64, int64, int64)
def test_a_trailer(input_tick, early_ns, applied):
    peer = Peer(0, Admission(), PeerState.PLAYING, in_step=True, input_tick=input_tick, early_ns=early_ns)
    peer.inputs = types.SimpleNamespace(applied_number=applied)
    outbox = []
    sender = types.SimpleNamespace(
        _connections=types.SimpleNamespace(outbox=outbox), _laggards=types.SimpleNamespace(unseen_ticks_max=9)
    )
    assert Broadcast._deliver_to_steady(sender, [peer], 3, b"", {}, {}) == []
    assert outbox[0][2] == Trailer.encode(
        msgpack.packb, b"\x90", (), False, input_tick, early_ns // 1000, applied
    )


odd = st.sampled_from(
    [(), 0, 1, -1, 2**62, 2**63, True, None, b"", 1.0, (1,), ((1, 2),), ((0, ()),), ((1, (2,)),)]
)


@given(st.lists(st.lists(odd | st.just(()) | st.integers(0, 2), max_size=8).map(tuple), max_size=4))
def test_records(entries):
    for entry in entries:
        agree(record.parse_record, entry)
    agree(reader._parse_ticks, Chunk(ChunkKind.TICKS, 0, 0, b"".join(map(msgpack.packb, entries))), None)


@given(st.lists(st.tuples(int64, int64), min_size=1))
def test_columns_of_inputs(codes):
    agree(inputs._flat_codes, codes)


@given(
    st.integers(0, 1500),
    st.sampled_from([None, 10.0]),
    st.integers(0, 9),
    st.floats(0, 12),
    st.integers(0, 99),
)
def test_who_is_within_reach(count, period, centre, distance, seed):
    x, y = np.random.default_rng(seed).integers(0, 40, (2, count)) / 4
    table = object.__new__(SortedTable)
    table._rows = x.argsort()
    table._x, table._y, table._periods = x[table._rows], y[table._rows], (period, period)
    table._x_values = table._x.data
    for reach in (distance, math.floor(distance)):
        agree(SortedTable._in_strip, table, float(centre), 5.0, float(reach), reach * (1 + 1e-12) + 1e-150)


@given(st.lists(st.integers(0, 2**64 - 1)), st.floats(-1e9, 1e9), st.floats(-1e9, 1e9))
def test_random_floats(words, scale, low):
    agree(random._floats_from, np.array(words, np.uint64), 11, scale, low)
