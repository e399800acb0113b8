"""Three real nodes. How long each recovery takes is for the benchmark `cluster`."""

import asyncio
import json
import shutil
import signal
from collections import Counter
from contextlib import AsyncExitStack

import pytest

from truetick_client import Disconnected, connect_async
from truetick_server.placement.leases import BEAT_SECONDS

from tests.cluster.fleet import PROGRAMS, all_play, fleet_in, playing, until
from tests.processes import free_port, get, run
from tests.test_commands import own_pong, posix

pytestmark = posix


@pytest.fixture
def fleet(needs, tmp_path):
    needs(*PROGRAMS)
    with fleet_in(tmp_path) as fleet:
        yield fleet


def on_a_loop(test):
    """Once, where an async test would run on both loops. It is the nodes that are on trial."""

    def run_it(fleet, call):
        asyncio.run(test(fleet, call))

    return run_it


def histories(fleet, call, *options):
    """Stop the nodes, verify every part and every join between two, and give each room's parts."""
    assert set(fleet.stop()) <= {0, -signal.SIGKILL}
    status, out, err = call("verify", "recordings", "--all", "--json", *options)
    assert (status, json.loads(out)["ok"]) == (0, True), err
    rooms = {}
    for part in json.loads(call("info", "recordings", "--all", "--json")[1])["recordings"]:
        rooms.setdefault(part["room"], []).append(part)
    assert all(len({part["file"].split("-")[-2] for part in parts}) == 1 for parts in rooms.values())
    return rooms


@pytest.mark.slow
def test_200_clients_that_race_to_open_20_rooms_through_different_nodes_open_20(needs, tmp_path, call):
    async def race(fleet):
        async with AsyncExitStack() as stack:
            urls = [f"{fleet.url}?node={name}" for name in fleet.nodes]
            joins = (connect_async(urls[n % 3], room=f"r{n // 10}") for n in range(200))
            await asyncio.gather(*map(stack.enter_async_context, joins))
            return [await fleet.rooms_of(name) for name in fleet.nodes]

    needs(*PROGRAMS)
    calm = "max_players, tick_rate, snapshot_rate = 10, 10, 2"  # One process has all 200 clients.
    rules = own_pong(tmp_path / "game", "max_players = 2", calm)
    with fleet_in(tmp_path, rules) as fleet:
        held = asyncio.run(race(fleet))
        assert [room["players"] for rooms in held for room in rooms.values()] == [10] * 20
        assert min(map(len, held)) >= 3
        assert len(histories(fleet, call, "--game", rules)) == 20


@pytest.mark.slow
@on_a_loop
async def test_any_node_finds_any_room_and_a_drained_node_hands_its_rooms_on(fleet, call):
    # A node's beat may leave just before a room opens there, and so count too few. The next one is right.
    async with playing(fleet.url, 3, seconds_apart=2 * BEAT_SECONDS) as players:
        assert [len(await fleet.rooms_of(name)) for name in fleet.nodes] == [1, 1, 1]
        async with connect_async(fleet.url, any_room=True) as first:
            await asyncio.sleep(0.6)  # A beat.
            async with connect_async(fleet.url, any_room=True) as second:
                assert (second.room, second.player) == (first.room, 2)
        assert "r2  " in call("rooms", fleet.url)[1]
        for room in ("r0", "r1", "r2"):
            assert (
                call("admin", "speed", "1", "--url", fleet.url, "--room", room, "--admin-token=secret")[0]
                == 0
            )
        with pytest.raises(Disconnected, match="no such room"):
            await connect_async(fleet.url, room="nowhere", spectate=True).__aenter__()
        with pytest.raises(OSError, match="404"):
            get(fleet.url, "/metrics")

        moving = await fleet.rooms_of("truetick-0")
        fleet.nodes["truetick-0"].terminate()
        assert await asyncio.to_thread(fleet.nodes["truetick-0"].wait, 30) == 0
        await all_play(players)
        assert {*await fleet.rooms_of("truetick-1"), *await fleet.rooms_of("truetick-2")} >= {*moving}
    assert "not connected" not in "".join(log.read_text() for log in fleet.folder.glob("truetick-*.log"))
    before, after, *_ = histories(fleet, call)["r0"]
    assert (before["ending"], after["first_tick"]) == ("the room moved to another node", before["last_tick"])


@pytest.mark.slow
@pytest.mark.parametrize("proxy", [True, False])
def test_a_rolling_upgrade_to_other_rules_ends_no_game(needs, tmp_path, call, proxy):
    async def upgrade(fleet):
        async with playing(fleet.url, 5) as players:
            for name, node in list(fleet.nodes.items()):
                node.terminate()
                assert await asyncio.to_thread(node.wait, 30) == 0
                await all_play(players)
                await asyncio.to_thread(fleet.start, name, rules)
            assert all(player.returns for player in players)

    needs(*PROGRAMS)
    rules = own_pong(tmp_path / "game", "import truetick as tt", "import truetick as tt  # New.")
    with fleet_in(tmp_path, proxy=proxy) as fleet:
        asyncio.run(upgrade(fleet))
        assert len(histories(fleet, call, "--game", rules)) == 5


@pytest.mark.slow
@on_a_loop
async def test_the_rooms_of_a_killed_node_come_back_and_so_does_the_node(fleet, call):
    async with playing(fleet.url, 6) as players:
        lost = await fleet.rooms_of("truetick-0")
        fleet.nodes["truetick-0"].kill()
        await asyncio.to_thread(fleet.start, "truetick-0")
        await all_play(players)
        assert sum(player.returns for player in players) == 2 * len(lost) > 0
    rooms = histories(fleet, call)
    assert all(rooms[name][1]["first_tick"] == rooms[name][0]["last_tick"] for name in lost)


@pytest.mark.slow
@on_a_loop
async def test_a_node_that_was_frozen_past_its_lease_adds_nothing_to_the_rooms_that_it_lost(fleet, call):
    async def taken_over():
        return {*await fleet.rooms_of("truetick-1"), *await fleet.rooms_of("truetick-2")} >= {*lost}

    async with playing(fleet.url, 6) as players:
        lost = await fleet.rooms_of("truetick-0")
        fleet.nodes["truetick-0"].send_signal(signal.SIGSTOP)
        await until(taken_over)
        fleet.nodes["truetick-0"].send_signal(signal.SIGCONT)
        await until(lambda: sum(player.returns for player in players) == 2 * len(lost))
        await all_play(players)
        assert await fleet.rooms_of("truetick-0") == {}
        assert f'room_moves_total{{way="lost"}} {len(lost)}.0' in get(
            fleet.nodes["truetick-0"].url, "/metrics"
        )
    rooms = histories(fleet, call)
    for name in lost:
        frozen, taken, *_ = rooms[name]
        assert taken["first_tick"] == frozen["last_tick"] or "later epoch replaces" in frozen["ending"]


@pytest.mark.slow
def test_players_leave_a_node_that_falls_silent_as_one_without_power_does(fleet, caplog):
    async def outlast():
        async with playing(fleet.url, 3) as players:
            fleet.nodes["truetick-0"].send_signal(signal.SIGSTOP)
            await until(lambda: any(player.returns for player in players))
            await all_play(players)
        fleet.nodes["truetick-0"].kill()

    caplog.set_level("INFO", "truetick")
    asyncio.run(outlast())
    assert "has sent nothing for 4 seconds" in caplog.text


@pytest.mark.slow
def test_with_no_proxy_players_follow_to_a_node_that_started_after_they_joined(needs, tmp_path):
    async def follow(fleet):
        async with playing(fleet.url, 1) as players:
            fleet.ports["late"] = free_port()
            await asyncio.to_thread(fleet.start, "late")
            await until(lambda: all(len(player.client._link.machine.places) == 2 for player in players))
            fleet.nodes["truetick-0"].kill()
            await until(lambda: all(player.returns for player in players))
            await all_play(players)
            return list(await fleet.rooms_of("late"))

    needs(*PROGRAMS)
    with fleet_in(tmp_path, proxy=False, size=1) as fleet:
        assert asyncio.run(follow(fleet)) == ["r0"]


@pytest.mark.slow
@pytest.mark.parametrize("outage", ["restarted", "frozen"])
def test_games_outlive_redis_and_the_directory_refills(fleet, call, outage):
    async def outlive():
        async with playing(fleet.url, 6) as players:
            await asyncio.sleep(0.6)
            before = await fleet.listed()
            fleet.redis.send_signal(signal.SIGKILL if outage == "restarted" else signal.SIGSTOP)
            with pytest.raises(Disconnected, match="Redis, is down"):
                await connect_async(fleet.url, room="new").__aenter__()
            await asyncio.sleep(3)  # Past every lease.
            await all_play(players)
            if outage == "restarted":
                await asyncio.to_thread(fleet.start_redis)
            else:
                fleet.redis.send_signal(signal.SIGCONT)
            await until(lambda: watches("r0"), 10)
            await until(lambda: is_listed(before))
            await asyncio.sleep(3)  # Past the time when a room with no owner would be taken over.
            assert (await fleet.listed(), len(before), sum(player.returns for player in players)) == (
                before,
                6,
                0,
            )
            async with connect_async(fleet.url, room="new") as client:
                assert client.player == 1

    async def is_listed(rooms):
        return await fleet.listed() == rooms

    async def watches(room):
        """Through a node that does not have it, and would take it over if it were hasty."""
        try:
            async with connect_async(f"{fleet.url}?node=truetick-2", room=room, spectate=True):
                return True
        except Disconnected:
            return False

    asyncio.run(outlive())
    assert Counter(map(len, histories(fleet, call).values())).total() == 7


@pytest.mark.slow
@on_a_loop
async def test_a_node_that_does_not_belong_is_told_why(fleet, call):
    common = ["serve", "pong", "--port=0", f"--cluster=redis://127.0.0.1:{fleet.redis_port}"]
    shutil.copytree(fleet.folder / "recordings", fleet.folder / "copy")
    for flags, cause in (
        (["--behind-proxy", "--record=other"], "must share one"),
        (["--behind-proxy", "--record=copy"], "must share one"),
        (["--behind-proxy", common[-1] + "/1"], "the same --cluster"),
        ([], "all nodes or none"),
        (["--behind-proxy", "--node=truetick-1"], "its own --node"),
    ):
        result = run(*common, *flags, cwd=fleet.folder)
        assert (result.returncode, cause in result.stderr) == (2, True), result.stderr
    assert get(fleet.nodes["truetick-1"].url, "/readyz") == "ok\n"


@pytest.mark.slow
def test_bad_flags_are_refused_and_a_password_is_not_repeated(call):
    for flags, cause in (
        ([f"--cluster=redis://:hunter2@127.0.0.1:{free_port()}"], "cannot use Redis at 127.0.0.1"),
        ([f'--cluster= "redis://:hunter2@127.0.0.1:{free_port()}"'], "cannot use Redis at 127.0.0.1"),
        (["--cluster=:hunter2@localhost"], "redis://HOST"),
        (["--cluster=http://:hunter2@localhost"], "redis://HOST"),
        (["--cluster=redis://:12#hunter2@localhost"], "%23"),
        (["--cluster=redis://localhost", "--no-record"], "does not go with --no-record"),
        (["--node=a"], "go with --cluster"),
    ):
        result = run("serve", "pong", "--port=0", *flags)
        assert (result.returncode, cause in result.stderr, "hunter2" in result.stderr) == (2, True, False)
