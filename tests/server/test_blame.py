"""Real processes die: a guilty room costs two of them, and its recording says why."""

import json
import time
from contextlib import ExitStack

import pytest

from truetick.games.pong import Controls
from truetick.recording.reader import Reader
from truetick.recording.summary import summarise
from truetick_client import connect
from truetick_server.storage import deaths
from truetick_server.storage.retention import Retention
from truetick_server.storage.running import Sighting

from tests.benchmarks.containment import TYPO, deploy
from tests.cluster.fragile import Fragile
from tests.processes import free_port, get, serving, stop_in_order, wait_until
from tests.server.test_parking import first_run, parked_in, server_with
from tests.server.test_sockets import until

STEP = "        world[Walker]"


def before_step(line):
    return STEP, f"        {line}\n{STEP}"


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start(stack, tmp_path):
    """Starts a server with that edit of the rules, always on one port and one folder."""
    port = free_port()

    def start(*edit):
        flags = (deploy(tmp_path, *edit), "--resume", f"--port={port}", "--limit=hook_seconds=0.3")
        log = stack.enter_context((tmp_path / "log").open("a"))
        return stack.enter_context(serving(*flags, cwd=tmp_path, stderr=log))

    return start


def stats(server):
    return json.loads(get(server.url, "/stats"))


def last_part(folder, room):
    parts = {}
    for path in folder.glob("recordings/*.ttr"):
        with Reader.open(path) as reader:
            if reader.header.room == room:
                parts[reader.header.part] = path
    return parts[max(parts)]


@pytest.mark.slow
def test_a_held_key_that_kills_at_no_fixed_tick_costs_two_processes(
    start, stack, tmp_path, call, monkeypatch
):
    # Each process bears the key for longer than the last, so no tick kills twice.
    edit = before_step(
        "is_held = any(keys.move for _, keys in inputs.items())\n"
        "        os.held = getattr(os, 'held', 0) + is_held\n"
        "        os.held > int(os.environ['TICKS_BORNE']) and os._exit(9)"
    )
    monkeypatch.setenv("TICKS_BORNE", "30")
    server = start(*edit)
    bob = stack.enter_context(connect(server.url, game=Fragile, room="bad"))
    for ticks in ("60", "90"):
        wait_until(lambda server=server: (bob.update(Controls(move=1)) and False) or server.poll())
        assert server.returncode == 9
        monkeypatch.setenv("TICKS_BORNE", ticks)
        server = start(*edit)
    assert list(stats(server)["rooms"]) == ["main"]
    assert "the process died twice in a row, in step" in (tmp_path / "log").read_text(encoding="utf-8")
    deploy(tmp_path)
    status, out, _ = call("verify", last_part(tmp_path, "bad"), f"--game={tmp_path / 'fragile.py'}")
    assert (status, "Killed in step" in out) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize("hang", ["while world.players: pass", "world.players and sum(range(10**15))"])
def test_a_hang_on_probation_parks_the_room_and_the_old_rules_bring_it_back(hang, start, stack):
    server = start()
    bob = stack.enter_context(connect(server.url, game=Fragile, room="bad"))
    time.sleep(0.4)  # Until his join is on the disk.
    stop_in_order(server)
    server = start(*before_step(hang))
    if "sum" in hang:
        server.wait(20)
        server = start(*before_step(hang))
    wait_until(lambda: list(stats(server)["parked"]) == ["bad"])
    assert list(stats(server)["rooms"]) == ["main"]
    stop_in_order(server)
    server = start()
    wait_until(lambda: bob.update() and bob.update().connected)
    assert (stats(server)["rooms"]["bad"]["players"], stats(server)["parked"], bob.player) == (1, {}, 1)


@pytest.mark.slow
async def test_keep_leaves_the_way_back_to_a_parked_room(tmp_path):
    await first_run(tmp_path)
    (oldest,) = tmp_path.glob("rec/*.ttr")
    tick = await first_run(tmp_path)
    async with server_with(tmp_path, *TYPO, retention=Retention(1)) as server:
        await until(lambda: server.rooms.parked.by_code)
        await until(lambda: not oldest.exists() and len(list(tmp_path.glob("rec/*.ttr"))) == 1)
        assert list(await parked_in(server)) == ["main"]
    async with server_with(tmp_path) as server:
        assert server.rooms["main"].simulation.tick == tick


@pytest.mark.parametrize("ticks_unwritten", [0, 7])
async def test_verify_stops_at_the_verdict_whether_or_not_the_tick_was_written(
    ticks_unwritten, tmp_path, call
):
    async with server_with(tmp_path, *before_step("1 / (world.tick - 3)")) as server:
        await until(lambda: not server.rooms)
    (part,) = tmp_path.glob("rec/*.ttr")
    with Reader.open(part) as reader:
        *_, (end_offset, _) = reader._scanner.heads()
    tick = 3 + ticks_unwritten
    death = Sighting("main", tick, False, "", 0, "", 1, 0, "step", 0)
    deaths.close_recording(part, end_offset, death, "it died")
    with Reader.open(part) as reader:
        summarise(reader).check_whole("the part")
    if ticks_unwritten:
        deploy(tmp_path)
    status, out, err = call("verify", part, f"--game={tmp_path / 'fragile.py'}")
    assert (status, f"Killed in step on tick {tick}" in out, "it died" in err) == (1, True, True)
