"""A deploy can be taken back, no error deletes the way back to a room, and only a guilty room is blamed."""

import asyncio
import json
import time
from contextlib import ExitStack

import pytest

from truetick.errors import RecordingError
from truetick.loading.rules import load_rules_apart
from truetick.protocol.client.endings import RoomParked
from truetick.protocol.server.limits import Limits
from truetick.recording.reader import Reader
from truetick_client import connect, connect_async
from truetick_server.http.access import Access
from truetick_server.options import Options
from truetick_server.placement import directory
from truetick_server.recipe import Recipe
from truetick_server.server import Server
from truetick_server.storage import deaths, resuming
from truetick_server.storage.running import Sighting

from tests.benchmarks.containment import TYPO, deploy
from tests.cluster.fragile import Fail, Fragile
from tests.processes import free_port, get, serving, stop_in_order, wait_until
from tests.server.test_rooms import page
from tests.server.test_sockets import until


def server_with(folder, *edit, **options):
    rules = load_rules_apart(str(folder / deploy(folder, *edit)))
    return Server(Recipe(rules), Options(**{"port": 0, "record": folder / "rec", "resume": True} | options))


async def first_run(folder, *rooms):
    """Return the tick on which `main` stopped."""
    async with server_with(folder) as server:
        main = server.rooms["main"]
        for name in rooms:
            server.rooms.open(name)
        await until(lambda: all(room.ticks for room in server.rooms.values()))
    return main.simulation.tick


async def parked_in(server):
    return json.loads((await page(server, "/stats"))[1])["parked"]


async def test_a_typo_parks_the_room_and_the_old_rules_bring_it_back_with_its_player(tmp_path, caplog):
    port = free_port()
    async with server_with(tmp_path, port=port) as server:
        joining = connect_async(server.url, game=Fragile)
        ann = await joining.__aenter__()
        run = server.rooms["main"].recording.recorder.header.run
    for _ in range(2):  # Starting the same rules again must not open a fresh room either.
        async with server_with(tmp_path, *TYPO, port=port) as server:
            await until(lambda: not server.rooms)
            assert "NameError in step" in (await parked_in(server))["main"]["reason"]
            assert "truetick_rooms_parked 1.0" in (await page(server, "/metrics"))[1]
            with pytest.raises(RoomParked):
                await connect_async(server.url).__aenter__()
            assert not server.rooms
    assert "PARKED" in caplog.text
    async with server_with(tmp_path, port=port) as server:
        room = server.rooms["main"]
        await until(lambda: room.machine.status().connected_players)
        assert (list(room.simulation.world.players), room.recording.recorder.header.run) == ([1], run)
        assert await parked_in(server) == {}
    await joining.__aexit__(None, None, None)
    assert ann.player == 1


async def test_two_bad_versions_each_get_one_try_and_mended_rules_go_on(tmp_path):
    tick = await first_run(tmp_path)
    other_typo = ("+= STRIDE", "+= STRID")
    for edit, is_tried in ((TYPO, True), (other_typo, True), (TYPO, False), (other_typo, False)):
        async with server_with(tmp_path, *edit) as server:
            assert ("main" in server.rooms) == is_tried
            await until(lambda: server.rooms.parked.by_code)
    async with server_with(tmp_path, "STRIDE = 1", "STRIDE = 2") as server:
        assert server.rooms["main"].simulation.tick == tick


@pytest.mark.parametrize("is_changed", [False, True])
async def test_a_crash_under_the_same_rules_or_after_the_probation_ends_the_room(is_changed, tmp_path):
    fails = ("        world[Walker]", "        1 / (world.tick - 12)\n        world[Walker]")
    async with server_with(tmp_path, *(() if is_changed else fails)) as server:
        server.rooms.ticker.stop()
    limits = Limits(probation_seconds_max=0.05 if is_changed else 60)
    async with server_with(tmp_path, *fails, limits=limits) as server:
        await until(lambda: not server.rooms)
        assert await parked_in(server) == {}
    assert not list(tmp_path.glob("rec/.truetick/*-*"))


@pytest.mark.parametrize("how", ["admin", "limit"])
async def test_a_parked_room_can_be_given_up(how, tmp_path, call, monkeypatch):
    monkeypatch.setattr(directory, "_AGE_CHECK_SECONDS", 0.01)
    await first_run(tmp_path)
    limits = Limits(parked_seconds_max=0.1 if how == "limit" else 100)
    async with server_with(tmp_path, *TYPO, limits=limits, access=Access(admin_token="secret")) as server:
        await until(lambda: not server.rooms and not server.rooms.disk.recordings)
        if how == "admin":
            command = ("admin", "give-up", "--url", server.url, "--admin-token=secret")
            assert (await asyncio.to_thread(call, *command))[0] == 0
            assert "no room of that name is parked" in (await asyncio.to_thread(call, *command))[2]
        await until(lambda: not server.rooms.parked.by_code)
    assert server.rooms.disk.folder.pointers() == []


async def test_a_room_that_does_not_fit_is_parked_while_the_others_run(tmp_path):
    async with server_with(tmp_path) as server, connect_async(server.url, room="far"):
        await until(lambda: server.rooms["far"].ticks > 5)
        server.rooms.close_all()
    async with server_with(tmp_path, "tt.Int()", "tt.Int(max=1)") as server:
        assert (list(server.rooms), list(await parked_in(server))) == (["main"], ["far"])
    async with server_with(tmp_path) as server:
        assert list(server.rooms["far"].simulation.world.players) == [1]


@pytest.mark.parametrize("fault", ["engine", "disk", "damage"])
async def test_no_error_deletes_the_way_back(fault, tmp_path, monkeypatch, caplog):
    def fail(*_, **__):
        if fault == "engine":
            raise AttributeError("our own mistake")
        raise RecordingError("cannot open it") from (PermissionError() if fault == "disk" else None)

    tick = await first_run(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(*((resuming, "resume") if fault == "engine" else (Reader, "open")), fail)
        async with server_with(tmp_path) as server:
            assert (len(server.rooms), len(await parked_in(server))) == (0, 1)
    tracebacks = [getattr(record, "traceback", "") for record in caplog.records]
    assert any("our own mistake" in text for text in tracebacks) == (fault == "engine")
    async with server_with(tmp_path) as server:
        assert server.rooms["main"].simulation.tick == tick


def death(tick, epoch, share=0.001, hook="step", room="den", hung=False):
    hook_ns = round(share * tick / 60 * 1e9)
    return Sighting(room, tick, hung, str(epoch), epoch, "run", epoch, 0, hook, hook_ns)


def in_a_row(count, **facts):
    return [death(100 * epoch, epoch, **facts) for epoch in range(1, count + 1)]


@pytest.mark.parametrize(
    ("seen", "is_guilty"),
    [
        ([death(100, 1, share=0)], False),
        ([death(100, 1, hung=True)], True),
        ([death(100, 1, hook=""), death(100, 9, hook="")], True),
        ([death(100, 1), death(100_000, 2)], True),
        ([death(100, 1), death(130, 3)], False),
        ([death(100, 1), death(110, 2, room="other"), death(130, 3)], True),
        ([death(100, 1), death(110, 2, room="other", hook=""), death(130, 3)], False),
        ([death(100, 1, room="other"), death(130, 2)], False),
        ([death(100, 1, share=0), death(130, 2, hook="")], False),
        (in_a_row(2, share=0.03), True),
        (in_a_row(2, share=0.04), False),
        ([one._replace(crashed=True) for one in in_a_row(2, share=0.9)], True),
        (in_a_row(3, share=0.09), True),
        (in_a_row(4, share=0.5), False),
        (in_a_row(5, share=0.5), True),
        (in_a_row(4, hook=""), False),
        (in_a_row(5, hook=""), True),
    ],
)
def test_only_deaths_that_are_unlikely_by_chance_are_put_down_to_the_room(seen, is_guilty):
    assert (deaths.verdict("den", seen, 60) is not None) == is_guilty


@pytest.mark.slow
@pytest.mark.parametrize("cause", ["command", "deploy"])
def test_a_room_that_kills_its_process_does_so_twice_and_costs_no_other(cause, tmp_path):
    with ExitStack() as stack:
        port = free_port()
        log = stack.enter_context((tmp_path / "log").open("w"))

        def start(*edit):
            flags = (deploy(tmp_path, *edit), "--resume", f"--port={port}")
            return stack.enter_context(serving(*flags, cwd=tmp_path, stderr=log))

        server = start()
        ann = stack.enter_context(connect(server.url, game=Fragile))
        bob = stack.enter_context(connect(server.url, game=Fragile, room="bad"))
        stack.enter_context(connect(server.url, game=Fragile, room="bad"))
        time.sleep(0.5)
        edit = ()
        if cause == "command":
            bob.send(Fail(how="exit"))
        else:
            edit = ("+= STRIDE", "+= os._exit(9) if len(world.players) == 2 else 1")
            stop_in_order(server)
            server = start(*edit)
        assert server.wait(20) == start(*edit).wait(20) == 9
        server = start(*edit)
        stats = json.loads(get(server.url, "/stats"))
        assert (list(stats["rooms"]), list(stats["parked"])) == (["main"], ["bad"] * (cause == "deploy"))
        assert "the process died twice" in (tmp_path / "log").read_text(encoding="utf-8")
        wait_until(lambda: json.loads(get(server.url, "/stats"))["rooms"]["main"]["players"])
        assert ann.player == 1
        if cause == "deploy":
            stop_in_order(server)
            start()
            wait_until(lambda: json.loads(get(server.url, "/stats"))["rooms"]["bad"]["players"] == 2)
