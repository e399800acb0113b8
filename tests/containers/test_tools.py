"""Lists and dicts in the tools that read a recording, and under the type checker."""

import csv
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import truetick as tt
from truetick.checking.players import RandomPlayers
from truetick.recording.reader import Reader
from truetick.replay import Recording
from truetick.replay.tables import plain
from truetick.testing import check
from truetick_client.viewer.value_rows import one_line, whole_value_rows

from tests.containers import pedlars
from tests.containers.pedlars import Keys, Ledger, Pedlars, Sell, Ware
from tests.games import game_with, simulate

RULES = Path(pedlars.__file__)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The player picks a gem on tick 2, and sells on tick 3."""
    path = tmp_path_factory.mktemp("pedlars") / "run.ttr"
    with tt.Run(Pedlars, record=path) as run:
        ann = run.join("ann", saved={Ledger: {"prices": {9: 1}}})
        run.step()
        run.step({ann: Keys(pick=True)})
        run.send(ann, Sell(wares=[Ware.AXE], prices={30: 1, -2: 0.1}))
        run.step(ticks=5)
    return path


@pytest.fixture
def tool(call, recorded, tmp_path):
    """Runs a command on the recording, with a copy of the rules, and returns what it printed."""
    shutil.copy(RULES, tmp_path)

    def run(name, *arguments):
        status, printed, errors = call(name, recorded, *arguments, "--game", "pedlars.py")
        assert status == 0, errors
        return printed

    return run


def test_state_and_export_keep_the_order(tool):
    state = json.loads(tool("state", "--tick", 3, "--json"))
    (ledger,) = state["entities"]["Ledger"]
    assert list(ledger["prices"].items()) == [("9", 1.0), ("30", 1.0), ("-2", 0.1)]
    assert state["happened"]["Sold"] == [{"wares": {"GEM": 1}}]
    assert state["happened"]["Sell"][0]["wares"] == ["AXE"]
    last_row = list(csv.DictReader(io.StringIO(tool("export", "--kind", "Ledger", "-o", "-"))))[-1]
    assert (last_row["prices"], last_row["wares"]) == ('{"9": 1.0, "30": 1.0, "-2": 0.1}', '["AXE"]')


def test_trace_names_the_line_that_changed_it(tool):
    printed = tool("trace", "Pedlar.bag", "--tick", 2)
    assert "{} -> {'GEM': 1} in control" in printed
    assert "pedlar.bag[Ware.GEM] += 1" in printed


def test_find_looks_inside(tool):
    assert "tick 2 " in tool("find", "any(pedlar.bag[Ware.GEM] for pedlar in Pedlar)")
    assert "tick 3 " in tool("find", "any(Ware.AXE in wares for wares in Sell.wares)")


def test_diff_shows_the_value_that_edited_rules_change(call, recorded, tmp_path):
    edited = RULES.read_text(encoding="utf-8").replace(
        "ledger.wares += command.wares", "ledger.wares.clear()"
    )
    (tmp_path / "pedlars.py").write_text(edited, encoding="utf-8")
    _, printed, _ = call("diff", recorded, "--game", "pedlars.py", "--json")
    assert json.loads(printed)["differences"] == [
        {"field": "Ledger.wares", "id": 1, "old": ["AXE"], "new": []}
    ]


HOARD = """
import truetick as tt

class Chest(tt.Entity):
    bag = tt.Dict(tt.Text(8), tt.Int(), 30, default={f"ware{number}": 0 for number in range(30)})
    log = tt.List(tt.Int(), 50, drop_oldest=True, default=range(50))
    note = tt.Text(9000, "a" * 8000)

class Hoard(tt.Game):
    entities = (Chest,)

    def start(self, world):
        world.spawn(Chest)

    def step(self, world, inputs):
        chest = world.one(Chest)
        if world.tick == 1:
            chest.bag["ware15"] += 41
            chest.log.append(999)
            chest.note += "b"
        if world.tick == 2:
            chest.bag["ware20"] = chest.bag.pop("ware20")
        if world.tick == 3:
            chest.bag = sorted(chest.bag.items(), key=lambda entry: int(entry[0][4:]))
"""


def test_trace_and_diff_show_the_part_of_a_long_value_that_changed(call, tmp_path):
    (tmp_path / "hoard.py").write_text(HOARD, encoding="utf-8")
    (tmp_path / "richer.py").write_text(HOARD.replace("41", "42"), encoding="utf-8")
    with tt.Run(str(tmp_path / "hoard.py"), record=tmp_path / "run.ttr") as run:
        run.step(ticks=3)

    def trace(*arguments):
        return call("trace", "run.ttr", *arguments, "--game", "hoard.py")[1]

    assert "'ware15': 41" in trace("Chest.bag")
    assert "'ware19': 0, 'ware20': 0" in trace("Chest.bag", "--tick", 3)  # Only the order changes.
    assert "49, 999]" in trace("Chest.log")
    assert "aab in step" in trace("Chest.note", "--tick", 1)
    _, printed, _ = call("diff", "run.ttr", "--game", "richer.py", "--old", "hoard.py")
    _, _, row, write = printed.splitlines()
    assert "'ware15': 41" in row
    assert "'ware15': 42" in row
    assert "'ware15': 42" in write


def test_a_history_has_each_ticks_own_value(recorded):
    with Recording(recorded, Pedlars) as recording:
        assert recording.history("Pedlar.picks").values.tolist()[:3] == [[], [1], [1]]
        assert one_line(recording.seek(3).world.one(Ledger).wares) == "1: ['AXE']"


def test_the_inspector_shows_a_whole_inventory_however_long():
    class Chest(tt.Entity):
        bag = tt.Dict(tt.Text(8), tt.Int(), 20)
        coins = tt.List(tt.Int(), 2000)

    bag = {f"ware{number}": number for number in range(20)}
    chest = tt.Run(game_with(entities=(Chest,))).world.spawn(Chest, bag=bag, coins=range(2000))
    for value, items in ((chest.bag, bag.items()), (chest.coins, [(f"[{n}]", n) for n in range(2000)])):
        rows = whole_value_rows(value, 40)
        assert [rows.at(index)[:2] for index in range(rows.length)] == [
            (f"  {key}", str(item)) for key, item in items
        ]


def test_keys_that_are_values_stay_apart_in_json():
    walls = tt.Dict(tt.Value(), tt.Int(), 3).clean({1: 1, "1": 2, (3, 4): 3})
    assert json.dumps(plain(walls)) == """{"1": 1, "'1'": 2, "(3, 4)": 3}"""


def test_such_a_file_says_that_it_needs_a_newer_reader(tmp_path):
    hand = type("Hand", (tt.Entity,), {"cards": tt.List(tt.Int(), 1)})
    tt.Run(game_with(entities=(hand,)), record=tmp_path / "run.ttr").close()
    with Reader.open(tmp_path / "run.ttr") as reader:
        assert reader.version == 2


def test_random_players_send_them_empty_and_full():
    simulation = simulate(Pedlars)
    players = RandomPlayers(simulation, 4, seed=1)
    sent = []
    for _ in range(300):
        record = players.next_record()
        simulation.advance(record)
        sent += [Sell._from_plain(values) for _, _, index, values in record.commands if index == 0]
    assert {len(command.wares) for command in sent} == {0, 1, 2, 3, 4}
    assert any(command.prices for command in sent)


@pytest.mark.slow
def test_the_check_passes_and_finds_a_dict_that_players_can_overfill(tmp_path):
    check(str(RULES), seconds=10)
    careless = RULES.read_text(encoding="utf-8").replace("command.prices) > 8", "command.prices) > 80")
    (tmp_path / "careless.py").write_text(careless, encoding="utf-8")
    with pytest.raises(AssertionError, match=r"Ledger\.prices holds at most 8"):
        check(str(tmp_path / "careless.py"), seconds=30)


MISTAKES = """
def mistakes(pedlar: Pedlar, sell: Sell) -> None:
    pedlar.picks.append("one")
    pedlar.picks = ["one"]
    pedlar.bag["log"] += 1
    pedlar.bag = {Ware.LOG: "one"}
    sell.wares[0].no_such_thing
"""


@pytest.mark.slow
def test_mypy_passes_the_game_and_finds_each_mistake(tmp_path):
    source = RULES.read_text(encoding="utf-8")
    (tmp_path / "typed.py").write_text(source + MISTAKES, encoding="utf-8")
    command = [sys.executable, "-m", "mypy", "--strict", f"--cache-dir={tmp_path.parent}/mypy", "typed.py"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    first = source.count("\n") + 3
    faulty_lines = {int(line.split(":")[1]) for line in printed.splitlines() if ": error:" in line}
    assert faulty_lines == set(range(first, first + 5)), printed
