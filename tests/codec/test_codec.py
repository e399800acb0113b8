from unittest import mock

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from truetick.codec import delta
from truetick.codec.batch import encode_deltas
from truetick.codec.collector import ChangeCollector
from truetick.codec.layout import Layout, WireRows
from truetick.codec.planes import LONG_ROW_MIN, SHORT_ROW_MAX, pack_planes, unpack_planes
from truetick.codec.section import SectionDecoder, SectionEncoder, public_layouts
from truetick.codec.snapshot import SnapshotDecoder
from truetick.errors import Malformed
from truetick.packing import decompress, pack, pack_pieces, unpack
from truetick.world.blend import Segments, Update
from truetick.world.fields import Float, Int

from tests.games import Blank, Churn, Thing, advance, simulate

int64 = st.integers(-(2**63), 2**63 - 1) | st.integers(-300, 300)


def plain_planes(rows):
    zigzags = [[2 * value if value >= 0 else -2 * value - 1 for value in row] for row in rows]
    widths = [(max(row).bit_length() + 7) // 8 for row in zigzags]
    planes = [
        value >> 8 * plane & 255
        for row, width in zip(zigzags, widths, strict=True)
        for plane in range(width)
        for value in row
    ]
    return bytes(widths + planes)


@given(st.lists(st.tuples(int64, int64, int64), min_size=1, max_size=4), st.sampled_from([1, SHORT_ROW_MAX]))
def test_planes_match_a_plain_loop_and_come_back(triples, repeats):
    rows = [triple * repeats for triple in triples]
    packed = pack_planes(np.array(rows, np.int64))
    assert packed == plain_planes(rows)
    assert unpack_planes(packed, len(rows), 3 * repeats).tolist() == [list(row) for row in rows]


@pytest.mark.parametrize("top", [0, 127, 128, 2**15, 2**23, 2**31, 2**40, 2**63 - 1])
def test_long_planes_match_a_plain_loop(top):
    rows = [[0, top, -1] * LONG_ROW_MIN, [-top, 0, 0] * LONG_ROW_MIN, [-top - 1, 0, 0] * LONG_ROW_MIN]
    assert pack_planes(np.array(rows, np.int64)) == plain_planes(rows)


def listed(rows):
    return {name: repr(column.tolist()) for name, column in rows.items()}


floats = st.floats(allow_nan=False, allow_infinity=False) | st.floats(-9, 9)


@given(st.lists(st.floats(-40, 40) | st.sampled_from([0, 9.9, 10, -0.1]), max_size=6))
def test_wrapped_floats_are_sent_as_a_plain_loop_would_round_them(values):
    layout = Layout({"x": Float(wrap=10, precision=0.25)}, {})
    captured = layout.capture({"id": np.arange(len(values)), "x": np.array(values, float)})
    assert captured.numbers.tolist() == [[round(value * 4) % 40 for value in values]]


@given(st.lists(st.tuples(st.sets(st.integers(1, 12)), floats, int64), max_size=12), st.booleans())
def test_deltas_equal_full_snapshots_whichever_entities_come_and_go(steps, exact):
    simulation = simulate(Blank)
    world = simulation.world
    world.spawn_many(Thing, 12, label=[str(n) for n in range(12)])
    layouts = public_layouts(simulation.schema, simulation.setup.settings)[:1]
    layouts = [Layout(layouts[0].numeric | layouts[0].extra, simulation.setup.settings, exact)]
    encoder, veterans = SectionEncoder(layouts), []
    for tick, (present, x, hp) in enumerate(steps):
        thing = world.get(Thing, hp % 12 + 1)
        thing.x, thing.lap, thing.hp, thing.path, thing.grid = x, x, hp, (x,), hp % 256
        world[Thing].heading += 0.25
        shown = np.isin(world[Thing].id, list(present))
        rows = {name: column[shown] for name, column in simulation.stores[0].rows().items()}
        section = encoder.encode(tick, [Update(rows)])
        full = listed(layouts[0].expand(layouts[0].capture(rows)))
        for veteran in veterans:
            assert listed(veteran.decode(tick, section, sync=False)[0].rows) == full
        veterans.append(SectionDecoder(layouts))
        assert listed(veterans[-1].decode(tick, encoder.sync(), sync=True)[0].rows) == full


@given(st.lists(st.tuples(st.integers(0, 9), floats, int64), max_size=20), st.booleans())
def test_long_tables_are_encoded_to_the_same_bytes_as_any_other(steps, exact):
    simulation = simulate(Blank)
    simulation.world.spawn_many(Thing, 3)
    layouts, thing = (
        public_layouts(simulation.schema, simulation.setup.settings)[:1],
        simulation.world.get(Thing, 2),
    )
    layouts = [Layout(layouts[0].numeric | layouts[0].extra, simulation.setup.settings, exact)]
    plain, long = SectionEncoder(layouts, for_interest_sets=True), SectionEncoder(layouts)
    for tick, (what, x, hp) in enumerate(steps):
        if what > 3:
            thing.x, thing.lap, thing.hp = x, x, hp
        elif what == 3:
            thing.label = str(hp % 3)
        updates = [Update(simulation.stores[0].rows())]
        wanted = plain.encode(tick, updates), plain.sync()
        with mock.patch.object(delta, "LONG_ROW_MIN", 1):
            assert (long.encode(tick, updates), long.sync_later()()) == wanted


@given(st.lists(st.lists(st.sets(st.integers(0, 7)), min_size=3, max_size=3), max_size=4), int64)
def test_a_batch_of_interest_sets_is_encoded_as_each_would_be_alone(steps, scale):
    layout = Layout({"owner": Int(), "x": Float()}, {})
    olds, ids = [delta.empty_baseline(layout)] * 3, np.arange(8) ** 4 + 1
    for tick, seen in enumerate(steps):
        whole = WireRows(ids, np.stack([ids % 3 * tick, ids**tick]) * np.int64(scale), [])
        seen = [np.array(sorted(rows), np.int64) for rows in seen]
        together = encode_deltas(layout, olds, whole, seen)
        for old, rows, (parts, reached) in zip(olds, seen, together, strict=True):
            alone = delta.encode_delta(layout, old, WireRows(ids[rows], whole.numbers[:, rows], []))
            assert (parts, repr(reached)) == (alone[0], repr(alone[1]))
        olds = [reached for _, reached in together]


def test_pieces_join_to_what_msgpack_makes():
    value = {"a": [np.arange(9000).data, bytes(65_535), bytes(65_536), (1, "x")], "b": [[]] * 20, "c": None}
    assert b"".join(pack_pieces(value)) == pack(value)


@pytest.mark.parametrize("seed", range(3))
def test_marks_carry_every_entity_on_every_tick_between_snapshots(seed):
    """The blend is held against the server's own tables, tick by tick."""
    simulation = simulate(Churn, seed)
    collector, settings = ChangeCollector(simulation), simulation.setup.settings
    encoder, decoder = (
        SectionEncoder(public_layouts(simulation.schema, settings)),
        SnapshotDecoder(simulation.schema, settings),
    )
    encoder.encode(0, collector.collect().updates)
    before, truth = decoder.decode(0, [encoder.sync()], sync=True), {0: {}}
    for tick in range(1, 361):
        advance(simulation)
        truth[tick] = {thing.id: thing.x for thing in simulation.world[Thing]}
        collector.note_tick(last=tick % 6 == 0)
        if tick % 6 == 0:
            after = decoder.decode(tick, [encoder.encode(tick, collector.collect().updates)], sync=False)
            segments = Segments(Thing, before.tables[0].rows, before.tick, after.tables[0], tick)
            for between in range(before.tick, tick):
                rows = segments.at(between, 0.5)
                assert rows["id"].tolist() == list(truth[between])
                assert rows["x"].tolist() == pytest.approx(list(truth[between].values()), abs=8)
            before = after


def test_a_wrapped_value_stays_below_its_wrap_after_rounding():
    simulation = simulate(Blank)
    simulation.world.spawn(Thing, lap=99.999, heading=-1e-9)
    layout = public_layouts(simulation.schema, simulation.setup.settings)[0]
    rows = layout.expand(layout.capture(simulation.stores[0].rows()))
    assert (rows["lap"][0], rows["heading"][0]) == (0, 0)


def test_swarm_costs_under_1_7_bytes_a_body():
    simulation = simulate("swarm")
    collector, encoder = ChangeCollector(simulation), SectionEncoder(public_layouts(simulation.schema, {}))
    for _ in range(10):
        for _ in range(3):
            advance(simulation)
        size = len(encoder.encode(simulation.tick, collector.collect().updates))
    assert size / 1000 <= 1.7


def test_foreign_bytes_cannot_claim_more_memory_than_the_limit():
    with pytest.raises(Malformed, match="within 1,024 bytes"):
        decompress(zstandard.compress(bytes(2**20)), 1024)
    with pytest.raises(Malformed, match="ends early"):
        unpack(b"\xdc\x0f\xff" * 500 + bytes(4000))
