"""Tables, histories and events in Arrow, pandas, polars and Parquet."""

import enum
import json

import pytest

import truetick as tt
from truetick.cli import parquet_files
from truetick.replay import Recording, arrow_tables

from tests.agents.test_forks import Spies, Spy
from tests.games import Keys

pytestmark = pytest.mark.slow  # Importing Arrow takes seconds.


class Ware(enum.Enum):
    AXE = 1
    GEM = 2


class Stall(tt.Entity):
    x = tt.Float()
    name = tt.Text(8)
    ware = tt.Choice(Ware)
    note = tt.Value()
    wait = tt.Timer()
    grid = tt.Array((2, 3), "uint8")
    bag = tt.Dict(tt.Choice(Ware), tt.Int(), 4)
    rivals = tt.List(tt.Ref("Stall"), 4)


class Purse(tt.Entity, saved=True):
    coins = tt.Int()


class Sold(tt.Event):
    stall = tt.Ref(Stall)
    wares = tt.List(tt.Choice(Ware), 4)


class Buy(tt.Command):
    ware = tt.Choice(Ware)


class Market(tt.Game):
    input = Keys
    entities = (Stall, Purse)
    events = (Sold,)
    commands = (Buy,)

    def start(self, world):
        stall = world.spawn(Stall, name="ünï", note=(1, "a", b"\x01"), wait=1, bag={Ware.GEM: 2})
        stall.rivals.append(stall)
        stall.grid[1, 2] = 9

    def command(self, world, player, command):
        world.emit(Sold(stall=world.one(Stall), wares=[command.ware]))

    def step(self, world, inputs):
        world.one(Stall).x += 0.5


STALL = {
    "id": 1,
    "owner": 0,
    "x": 15.0,
    "name": "ünï",
    "ware": "AXE",
    "note": json.dumps([1, "a", "0x01"]),
    "wait": 0.5,
    "grid": [[0, 0, 0], [0, 0, 9]],
    "bag": [("GEM", 2)],
    "rivals": [1],
}


@pytest.fixture
def arrow():
    import pyarrow

    return pyarrow


@pytest.fixture
def run(tmp_path):
    with tt.Run(Market, record=tmp_path / "a.ttr") as run:
        player = run.join("ann", saved={Purse: {"coins": 3}})
        run.step(ticks=9)
        run.send(player, Buy(ware=Ware.GEM))
        run.step(ticks=21)
    return run


def test_a_table_and_live_events_become_data_frames(tmp_path):
    with tt.Run(Market, record=tmp_path / "b.ttr") as run:
        run.send(run.join(), Buy(ware=Ware.GEM))
        events = run.step(ticks=30)
    assert list(run.world[Stall].to_pandas().columns) == run.world[Stall].to_polars().columns == list(STALL)
    assert tt.event_table(events * 2, Sold).to_pylist() == [{"stall": 1, "wares": ["GEM"]}] * 2
    assert tt.event_table([], Sold).schema == tt.event_table(events, Sold).schema
    with Recording(tmp_path / "b.ttr", Market) as recording:
        assert recording.table(Sold) == recording.table("Sold")
    with pytest.raises(tt.TruetickError, match="a class of event"):
        tt.event_table(events, "Sold")


def test_a_table_is_a_copy_with_a_type_for_each_field(run, arrow):
    table = arrow.table(run.world[Stall])
    run.world.one(Stall).x = 0
    assert table.to_pylist() == [STALL]


def test_each_table_of_a_recording(run, tmp_path, monkeypatch):
    monkeypatch.setattr(arrow_tables, "BATCH_BYTES", 4000)
    monkeypatch.setattr(parquet_files, "HELD_BYTES_MAX", 1000)
    with Recording(tmp_path / "a.ttr", Market) as recording:
        stalls = recording.table("Stall")
        assert stalls["x"].to_pylist() == [tick / 2 for tick in range(31)]
        assert stalls.to_pylist()[-1] == {"tick": 30, **STALL}
        assert recording.table("Sold").to_pylist() == [{"tick": 10, "stall": 1, "wares": ["GEM"]}]
        assert recording.table("Buy").to_pylist() == [{"tick": 10, "player": 1, "ware": "GEM"}]
        assert recording.table("Purse.loaded").to_pylist() == [{"tick": 1, "player": 1, "coins": 3}]
        assert recording.table("players", first=30).to_pylist() == [
            {"tick": 30, "player": 1, "name": "ann", "connected": True}
        ]
        assert len(recording.table("inputs", first=5, last=6)) == 2
        assert recording.table("Sold", last=3).schema == recording.table("Sold").schema
        with pytest.raises(tt.TruetickError, match="Did you mean 'Stall'"):
            recording.table("Stal")
    with Recording(tmp_path / "a.ttr") as without_rules:
        assert without_rules.table("Stall").schema == stalls.schema


def test_pandas_and_polars_take_each_in_one_call(run, tmp_path):
    import pandas
    import polars

    with Recording(tmp_path / "a.ttr", Market) as recording:
        history = recording.history("Stall.ware", first=30)
        events = recording.table("Sold")
    for frame in (pandas.DataFrame.from_arrow(run.world[Stall]), polars.DataFrame(run.world[Stall])):
        assert list(frame["x"]) == [15]
    assert list(history.to_pandas()["value"]) == list(history.to_polars()["value"]) == ["AXE"]
    assert list(events.to_pandas()["tick"]) == list(polars.DataFrame(events)["tick"]) == [10]


def test_export_writes_parquet(run, call, tmp_path):
    from pyarrow import parquet

    assert call("export", "a.ttr", "--kind=Sold", "-o", "sold.parquet")[0] == 0
    assert parquet.read_table(tmp_path / "sold.parquet").to_pylist() == [
        {"tick": 10, "stall": 1, "wares": ["GEM"]}
    ]
    assert call("export", "a.ttr", "-o", "all.parquet")[0] == 0
    assert parquet.read_table(tmp_path / "all.parquet/Stall.parquet").to_pylist()[-1] == {"tick": 30, **STALL}
    assert len(list((tmp_path / "all.parquet").iterdir())) == 7
    assert call("export", "a.ttr", "--format=parquet")[0] == 2


def test_a_table_shows_its_values_but_none_that_are_hidden(arrow):
    run = tt.Run(Spies)
    for _ in range(2):
        run.join()
    run.step()
    seen = run.visible_to(1)[Spy]
    assert repr(seen).splitlines() == [
        "<table of 2 Spy",
        "  Spy(id=1, owner=1, plan=1, is_hiding=False)",
        "  Spy(id=2, owner=2, is_hiding=False)>",
    ]
    assert arrow.table(seen).column_names == ["id", "owner", "is_hiding"]
    assert "plan" in dir(run.world[Spy])
    run.world.spawn_many(Spy, 20)
    assert repr(run.world[Spy]).endswith("and 12 more>")
