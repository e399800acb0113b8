"""Real servers, clients and databases."""

import asyncio
import json
import os
import shutil
import sqlite3
from contextlib import asynccontextmanager, closing
from pathlib import Path

import pytest

from truetick.errors import TruetickError
from truetick.loading.rules import load_rules, load_rules_apart
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.requests import Pause, Resume
from truetick.recording.reader import Reader
from truetick_client import Disconnected, connect, connect_async
from truetick_server.options import Options
from truetick_server.recipe import Recipe
from truetick_server.saves.database import Unavailable
from truetick_server.saves.holds import Holds
from truetick_server.server import Server

from tests.processes import free_port, serving, wait_until
from tests.saves.databases import query
from tests.saving import market
from tests.saving.market import Fumble, Give, Market
from tests.server.test_sockets import until

SOURCE = Path(market.__file__).read_text(encoding="utf-8")


def serve(saves, rules=None, **options):
    recipe = Recipe(rules or load_rules(Market), tick_rate=100)
    return Server(recipe, Options(**{"port": 0, "saves": str(saves)} | options))


def edited(folder, *edits):
    """Write market.py there with those replacements, each an old text and a new one."""
    source = SOURCE
    for old, new in edits:
        assert source.count(old) == 1
        source = source.replace(old, new)
    path = folder / "market.py"
    path.write_text(source, encoding="utf-8")
    return path


def stored(saves):
    rows = query(str(saves), "SELECT name, saved FROM truetick_accounts")
    return {name: json.loads(saved).get("Progress", {}).get("xp") for name, saved in rows}


def results(saves):
    rows = query(str(saves), "SELECT body FROM truetick_outbox ORDER BY number")
    return [json.loads(body)["values"]["xp"] for (body,) in rows]


def in_world(server, room="main"):
    simulation = server.rooms[room].simulation
    players = simulation.state.players
    return {players[one.owner].name: one.xp for one in simulation.world.all(simulation.schema.entities[0])}


def execute(saves, statement, *values):
    with closing(sqlite3.connect(saves, isolation_level=None)) as database:
        database.execute(statement, values)


@asynccontextmanager
async def player(server, name, room=None):
    async with connect_async(server.url, name=name, room=room, game=Market, reconnect=0) as client:
        yield client


@pytest.fixture
def file(tmp_path):
    return tmp_path / "saves.sqlite"


async def test_progress_outlasts_the_server_and_a_result_has_its_accounts(saves):
    async with serve(saves) as server, player(server, "ann") as ann, player(server, "bob") as bob:
        ann.send(Give(player=bob.player, xp=30))
        await until(lambda: results(saves) == [30])
        await until(lambda: stored(saves) == {"ann": 70, "bob": 130})
    before = stored(saves)  # Bob may have left Ann a bequest before the server stopped.
    (body,) = query(saves, "SELECT body FROM truetick_outbox ORDER BY number")[0]
    assert [account["name"] for account in json.loads(body)["accounts"]] == ["ann", "bob"]
    assert sum(before.values()) == 200
    async with serve(saves) as server, player(server, "bob"):
        await until(lambda: in_world(server) == {"bob": before["bob"]})


async def test_joining_another_room_takes_the_player_out_of_the_first(saves, tmp_path, monkeypatch):
    async with serve(saves) as server, player(server, "ann") as first, player(server, "bob"):
        other_machine = shutil.copytree(os.environ["TRUETICK_HOME"], tmp_path / "other machine")
        monkeypatch.setenv("TRUETICK_HOME", str(other_machine))
        async with player(server, "ann", "side"):
            await until(lambda: in_world(server, "side") == {"ann": 99})
            assert in_world(server) == {"bob": 101}
            with pytest.raises(Disconnected, match="joined again from elsewhere"):
                async for _ in first.frames():
                    pass


@pytest.mark.parametrize(
    ("damaged", "cause"), [('{"Progress": {"xp": "much"}}', r"Progress\.xp.*much"), ("{", "not JSON")]
)
async def test_a_stored_value_that_does_not_fit_refuses_that_join_and_is_kept(file, damaged, cause):
    async with serve(file) as server, player(server, "ann"):
        pass
    execute(file, "UPDATE truetick_accounts SET saved = ?", damaged)
    async with serve(file) as server:
        with pytest.raises(Disconnected, match=f"ann cannot join: .*{cause}.*stays as it is"):
            async with player(server, "ann"):
                pass
        async with player(server, "bob"):
            await until(lambda: in_world(server) == {"bob": 100})
    assert query(str(file), "SELECT saved FROM truetick_accounts WHERE name = 'ann'") == [(damaged,)]


@pytest.mark.slow
async def test_while_the_store_is_down_rooms_play_on_and_a_join_is_refused(file):
    limits = Limits(load_seconds_max=1.5)
    async with serve(file, limits=limits) as server:
        async with player(server, "cy", "side"):
            pass
        async with player(server, "ann") as ann, player(server, "bob") as bob:
            with closing(sqlite3.connect(file, isolation_level=None)) as lock:
                lock.execute("BEGIN IMMEDIATE")
                for xp in (1, 2, 3):
                    ann.send(Give(player=bob.player, xp=xp))
                with pytest.raises(Disconnected, match=r"could not be loaded in 1\.5 s"):
                    async with player(server, "cy"):
                        pass
                assert (in_world(server), results(file)) == ({"ann": 94, "bob": 106}, [])
            await until(lambda: results(file) == [1, 2, 3])
            async with player(server, "cy", "side"):
                assert stored(file) == {"ann": 94, "bob": 106, "cy": 100}


@pytest.mark.slow
def test_a_server_that_is_killed_in_an_outage_saves_its_recording_as_it_resumes(tmp_path, file, call):
    def start():
        return serving(edited(tmp_path), "--resume", f"--port={port}", cwd=tmp_path)

    port = free_port()
    with (
        start() as first,
        connect(first.url, name="ann", game=Market) as ann,
        connect(first.url, name="bob", game=Market) as bob,
    ):
        wait_until(lambda: stored(file) == {"ann": 100, "bob": 100})
        with closing(sqlite3.connect(file, isolation_level=None)) as lock:
            lock.execute("BEGIN IMMEDIATE")
            ann.send(Give(player=bob.player, xp=30))
            tick = wait_until(ann.update).world.tick
            wait_until(lambda: ann.update().world.tick > tick + 70)  # Past the next keyframe.
            first.kill()
            first.wait()
        assert results(file) == []
        with start():
            assert (stored(file), results(file)) == ({"ann": 70, "bob": 130}, [30])
            bob.send(Give(player=ann.player, xp=5))
            wait_until(lambda: bob.update() and results(file) == [30, 5])
            assert (ann.player, bob.player, stored(file)) == (1, 2, {"ann": 75, "bob": 125})
    assert call("verify", "recordings", "--all", "--game=market.py")[0] == 0


@asynccontextmanager
async def left_in_their_seats(file, rules=None, **options):
    """A server on which Ann has given Bob 30. It stops before they hang up."""
    async with asyncio.TaskGroup() as group:
        async with serve(file, rules, **options) as server:
            clients = []

            async def stay(name):
                async with player(server, name) as client:
                    clients.append(client)
                    await has_stopped.wait()

            has_stopped = asyncio.Event()
            for count, name in enumerate(("ann", "bob"), start=1):
                group.create_task(stay(name))
                await until(lambda count=count: len(clients) == count)
            clients[0].send(Give(player=2, xp=30))
            await until(lambda: results(file) == [30])
            yield server, clients[0]
        has_stopped.set()


async def test_the_store_wins_a_resume_and_a_player_who_went_elsewhere_leaves(tmp_path, file):
    options = {"record": tmp_path / "recordings", "resume": True}
    async with left_in_their_seats(file, **options):
        pass
    async with serve(file) as elsewhere, player(elsewhere, "ann"):
        await until(lambda: in_world(elsewhere) == {"ann": 70})
    execute(file, "UPDATE truetick_accounts SET saved = ? WHERE name = 'bob'", '{"Progress": {"xp": 7}}')
    async with serve(file, **options) as server:
        await until(lambda: in_world(server) == {"bob": 7})
    assert (stored(file), results(file)) == ({"ann": 70, "bob": 7}, [30])


@pytest.mark.slow
async def test_a_room_that_could_not_resume_without_the_store_comes_back_by_itself(
    tmp_path, file, monkeypatch, caplog
):
    monkeypatch.setattr("truetick_server.placement.directory.STORE_RETRY_SECONDS", 0.02)
    monkeypatch.setattr("truetick_server.saves.worker.RETRY_SECONDS", 0.02)
    options = {"record": tmp_path / "recordings", "resume": True}
    async with left_in_their_seats(file, **options):
        pass

    def unavailable(*_):
        raise Unavailable("it has gone away")

    real_open = Holds.open
    monkeypatch.setattr(Holds, "open", unavailable)
    async with serve(file, limits=Limits(load_seconds_max=0.5), **options) as server:
        assert (list(server.rooms), list(server.rooms.parked.stats())) == ([], ["main"])
        monkeypatch.setattr(Holds, "open", real_open)
        await until(lambda: "main" in server.rooms and not server.rooms["main"].store_link.ledger.must_load)
        assert (in_world(server), server.rooms.parked.stats()) == ({"ann": 70, "bob": 130}, {})
    assert "Mend that, and it comes back" in caplog.text


@pytest.mark.slow
async def test_an_account_can_leave_a_paused_room_for_another(file, tmp_path, monkeypatch):
    async with left_in_their_seats(file) as (server, _):
        other_machine = shutil.copytree(os.environ["TRUETICK_HOME"], tmp_path / "other machine")
        monkeypatch.setenv("TRUETICK_HOME", str(other_machine))
        server.rooms["main"].machine.request(Pause())
        async with player(server, "ann", "side"):
            await until(lambda: in_world(server, "side") == {"ann": 70})
            server.rooms["main"].machine.request(Resume())
            await until(lambda: in_world(server) == {"bob": 130})


@pytest.mark.slow
async def test_a_reload_keeps_seats_and_finds_a_field_that_earlier_rules_stored(tmp_path, file):
    def rules(*edits):
        return load_rules_apart(str(edited(tmp_path, *edits)))

    gold = ("    xp = tt.Int(START_XP)", "    gold = tt.Int(3)\n    xp = tt.Int(START_XP)")
    async with serve(file, rules()) as server, connect_async(server.url, name="ann"):
        server.rooms.reload(rules(gold))
        room = server.rooms["main"]
        await until(lambda: not room.store_link.ledger.must_load)
        room.simulation.world.all(room.simulation.schema.entities[0])[0].gold = 9
        await until(lambda: query(str(file), "SELECT 1 FROM truetick_accounts WHERE saved LIKE '%gold\":9%'"))
        for edits in ((), (gold,)):
            server.rooms.reload(rules(*edits))
            await until(lambda: not room.store_link.ledger.must_load)
        assert room.simulation.world.all(room.simulation.schema.entities[0])[0].gold == 9


async def test_a_reload_to_the_first_saved_kind_asks_for_a_restart(tmp_path, file):
    unsaved = load_rules_apart(str(edited(tmp_path, (", saved=True", ""), (', visible="server"', ""))))
    async with serve(file, unsaved) as server:
        with pytest.raises(TruetickError, match="first saved kind needs a restart"):
            server.rooms.reload(load_rules(Market))
        with pytest.raises(TruetickError, match="first server event needs a restart"):
            server.rooms.reload(load_rules_apart(str(edited(tmp_path, (", saved=True", "")))))
    assert not file.exists()


@pytest.mark.slow
async def test_a_crash_under_reload_saves_nothing_of_its_tick(tmp_path, file):
    rules = load_rules_apart(str(edited(tmp_path)))
    mending = (("xp -= 7", "xp -= 0"), ('raise ValueError("butterfingers")', "pass"))
    async with left_in_their_seats(file, rules, reload=True) as (server, ann):
        ann.send(Fumble())
        room = server.rooms["main"]
        await until(lambda: room.awaits_mending)
        server.rooms.reload(load_rules_apart(str(edited(tmp_path, *mending))))
        await until(lambda: not room.store_link.ledger.must_load)
        assert in_world(server) == {"ann": 70, "bob": 130}
    assert stored(file) == {"ann": 70, "bob": 130}


@pytest.mark.slow
async def test_with_only_server_events_nothing_is_claimed_and_a_resume_knows_the_accounts(tmp_path, file):
    spawn = "    def join(self, world, player):\n        world.spawn(Progress, owner=player)\n\n    def heir("
    rules = load_rules_apart(str(edited(tmp_path, (", saved=True", ""), ("    def heir(", spawn))))
    options = {"record": tmp_path / "recordings", "resume": True}
    async with left_in_their_seats(file, rules, **options):
        pass
    async with serve(file, rules, limits=Limits(reconnect_seconds_max=0.05), **options):
        await until(lambda: results(file) == [30, 1])  # Ann's seat has run out, and Bob has her bequest.
    (body,) = query(str(file), "SELECT body FROM truetick_outbox ORDER BY number")[1]
    known = [(account["name"], account["guest"]) for account in json.loads(body)["accounts"]]
    assert (known, stored(file)) == ([("ann", False), ("bob", False)], {})


@pytest.mark.slow
async def test_a_parked_room_gives_up_an_account_and_comes_back_with_the_rest(tmp_path, file):
    options = {"record": tmp_path / "recordings", "resume": True}
    good = load_rules_apart(str(edited(tmp_path)))
    bad = load_rules_apart(str(edited(tmp_path, ("    def heir(", _BAD_STEP + "    def heir("))))
    async with left_in_their_seats(file, good, **options):
        pass
    async with serve(file, bad, **options) as server:
        await until(lambda: server.rooms.parked.by_code)
        async with player(server, "ann", "side"):
            await until(lambda: in_world(server, "side") == {"ann": 70})
    async with serve(file, good, **options) as server:
        await until(lambda: in_world(server) == {"bob": 130})
    assert stored(file) == {"ann": 70, "bob": 130}


_BAD_STEP = """    def step(self, world, inputs):
        if len(world.players) > 1:
            world[Progress].xp += 1000
            raise ValueError("bad deploy")

"""


@pytest.mark.slow
async def test_serving_from_a_recording_leaves_the_store_alone(tmp_path, file):
    rules = edited(tmp_path)
    async with left_in_their_seats(file, load_rules_apart(str(rules)), record=tmp_path / "recordings"):
        pass
    with Reader.open(tmp_path / "recordings") as reader:
        recording = reader.name
    before = file.read_bytes()
    with serving(rules, "--from", recording, cwd=tmp_path) as server:
        async with connect_async(server.url, name="bob", game=Market) as bob:
            bob.send(Give(player=1, xp=5))
            async with asyncio.timeout(20):
                async for frame in bob.frames():
                    if frame.world.one(market.Progress, owner=2).xp == 125:
                        break
    assert file.read_bytes() == before
