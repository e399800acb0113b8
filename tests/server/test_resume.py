"""The recording as a write-ahead log, and the folder that holds it."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from dataclasses import replace

import pytest

import truetick as tt
from truetick.games.arena import Say, Ship
from truetick.loading.rules import load_rules
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.requests import SetSpeed
from truetick.recording import format
from truetick.recording.reader import Reader
from truetick.recording.resume import NothingToResume, resume
from truetick.replay import Recording
from truetick.testing import Rig
from truetick_client import connect
from truetick_server.options import Options
from truetick_server.recipe import Recipe
from truetick_server.server import Server
from truetick_server.storage.folder import Folder
from truetick_server.storage.recording_files import RecordingFiles
from truetick_server.storage.retention import Retention, prune

from tests.games import Churn, Thing, game_with, simulate
from tests.processes import free_port, serving, stats, stop_in_order, wait_until
from tests.server.test_rooms import page
from tests.server.test_sockets import serve, until
from tests.test_commands import own_pong


@pytest.mark.parametrize("end", ["kill", pytest.param("stop", marks=pytest.mark.slow)])
def test_every_room_resumes_and_its_players_come_back_by_themselves(end, tmp_path, call):
    def start():
        return serving("arena", "--resume", f"--port={port}", cwd=tmp_path, stderr=subprocess.DEVNULL)

    port = free_port()
    with start() as first, connect(first.url) as ann, connect(first.url, room="side") as bob:
        ships = [wait_until(client.update).world.one(Ship).id for client in (ann, bob)]
        wait_until(lambda: ann.update().world.tick > bob.update().world.tick > 30)
        reached = stats(first.url)["tick"]
        if end == "kill":
            first.kill()
            first.wait()
        else:
            stop_in_order(first)
        wait_until(lambda: not ann.update().connected)
        ann.send(Say(text="still here"))
        with start() as second:
            frames = [
                wait_until(lambda c=client: (frame := c.update()).connected and frame)
                for client in (ann, bob)
            ]
            assert [frame.world.one(Ship, owner=1).id for frame in frames] == ships
            assert (ann.player, bob.player, bob.room) == (1, 1, "side")
            heard = frames[0].events
            wait_until(lambda: any(getattr(event, "text", "") for event in heard + ann.update().events))
            assert "another server is using" in call("serve", "arena", "--resume", "--port=0")[2]
            assert call("serve", "arena", "--port=0", "--ticks=2")[0] == 0
            stop_in_order(second)
    with Recording(tmp_path / second.recording) as resumed:
        assert resumed.first_tick >= reached - (15 if end == "kill" else 0)
        assert len(list(resumed.find("Say"))) == 1
    assert json.loads(call("verify", "recordings", "--all", "--json")[1])["files"] == 5
    assert call("verify", "recordings", "--all")[0] == 0
    assert len(list(tmp_path.glob("recordings/.truetick/*.room"))) == 2


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """Unclosed on tick 100, with its last keyframe on tick 60."""
    path = tmp_path_factory.mktemp("killed") / "run.ttr"
    rig = Rig(Churn, tick_rate=20, record=path)
    rig.join()
    rig.run(5)
    return path


def resumed(path, game, **settings):
    with Reader.open(path) as reader:
        return resume(reader, load_rules(game), settings, tick_rate=None, snapshot_rate=None)


def test_changed_rules_resume_from_the_last_tick_that_they_reproduce(killed):
    class Changed(Churn):
        def step(self, world, inputs):
            super().step(world, inputs)
            world[Thing].hp += world.tick > 80

    wider = game_with(entities=(type("Thing", (Thing,), {"added": tt.Int(7)}),))
    with Recording(killed, Churn) as recording:
        for game, tick in ((Churn, 100), (Changed, 80)):
            simulation, header, lost, *_ = resumed(killed, game)
            assert (simulation.digest(), lost, header.epoch) == (recording.seek(tick).digest, 100 - tick, 2)
    simulation = resumed(killed, wider, cheat="new").simulation
    assert (simulation.tick, simulation.world.all(wider.entities[0])[0].added, simulation.game.cheat) == (
        60,
        7,
        "new",
    )


def test_rules_that_no_longer_fit_are_refused_with_the_reason_and_nothing_is_touched(tmp_path, call):
    with serving(own_pong(tmp_path), cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        server.communicate()

    def files():  # Each server leaves a running note on Windows, for a later one to delete.
        found = sorted(tmp_path.glob("recordings/**/*"))
        return [path for path in found if sys.platform != "win32" or path.parent.name != "running"]

    before = files()
    for old, new, reason in (
        ("vy = tt.Float()", "vz = tt.Float()", "no longer have Ball.vy"),
        ("left = tt.Int()", "left = tt.Float()", "was of type Int"),
    ):
        status, _, err = call("serve", own_pong(tmp_path, old, new), "--resume", "--port=0")
        assert (status, reason in err, "--no-resume" in err) == (2, True, True), err
    assert files() == before


def test_a_room_that_raised_is_resumed_only_if_that_is_asked_for(tmp_path):
    broken = game_with(step=lambda world, inputs: 1 / (world.tick - 5))
    with pytest.raises(tt.GameCrash):
        Rig(broken, record=tmp_path / "crash.ttr").run(1)
    with pytest.raises(NothingToResume, match="it raised on tick 5"):
        resumed(tmp_path / "crash.ttr", broken)
    with Reader.open(tmp_path / "crash.ttr") as reader:
        assert resume(reader, load_rules(broken), {}, after_crash=True).simulation.tick == 4


async def test_with_resume_a_crash_in_main_leaves_the_server_up(tmp_path):
    async with serve(game_with(step=lambda world, inputs: 1 / 0), record=tmp_path, resume=True) as server:
        await until(lambda: not server.rooms)
        assert ((await page(server, "/healthz"))[0], server.stopped.done()) == (200, False)


async def test_parts_each_stand_alone_and_make_one_chain(tmp_path, call, verified):
    async with serve(
        simulation=simulate("pong", tick_rate=10), record=tmp_path, limits=Limits(part_bytes_max=1)
    ) as server:
        server.rooms["main"].machine.request(SetSpeed(8))
        await until(lambda: len(list(tmp_path.glob("*.ttr"))) == 3)
    assert [verified(path, "pong") for path in sorted(tmp_path.glob("*-[12].ttr"))] == [30, 30]
    listed = json.loads(call("info", tmp_path, "--all", "--json")[1])["recordings"]
    assert [(part["part"], part["first_tick"]) for part in listed] == [(1, 0), (2, 30), (3, 60)]
    assert call("verify", tmp_path, "--all")[0] == 0
    (tmp_path / listed[2]["file"]).rename(spare := tmp_path / "spare")
    async with Server(Recipe(load_rules("pong")), Options(port=0, record=tmp_path, resume=True)) as server:
        assert server.rooms["main"].simulation.tick == 60
    server.rooms.disk.folder.latest_parts()[0].unlink()
    spare.rename(tmp_path / listed[2]["file"])
    (tmp_path / listed[1]["file"]).unlink()
    assert "ticks 31 to 60 are lost" in call("verify", tmp_path, "--all")[2]


@pytest.mark.slow
async def test_a_disk_that_hangs_or_is_nearly_full_stalls_no_tick_and_shows_in_the_metrics(
    tmp_path, monkeypatch, caplog
):
    awake, write = threading.Event(), RecordingFiles._write
    limits = Limits(recorder_backlog_bytes_max=2000, disk_free_bytes_min=10**15)
    async with serve(simulation=simulate("pong", tick_rate=20), record=tmp_path, limits=limits) as server:
        monkeypatch.setattr(RecordingFiles, "_write", lambda *arguments: awake.wait(20) and write(*arguments))
        room = server.rooms["main"]
        room.machine.request(SetSpeed(8))
        await until(lambda: room.ticks > 100)
        metrics = dict(line.rsplit(" ", 1) for line in (await page(server, "/metrics"))[1].splitlines())
        awake.set()
        await until(lambda: room.recording.files.written_tick > 130)
    assert float(metrics["truetick_recorder_lag_seconds"]) > 4
    assert (metrics["truetick_recorders_failing"], metrics["truetick_disk_low"]) == ("1.0", "1.0")
    assert float(metrics["truetick_tick_lateness_seconds_count"]) > 100
    assert ("CANNOT KEEP UP" in caplog.text, "NEARLY FULL" in caplog.text) == (True, True)


def test_keep_deletes_the_oldest_and_spares_what_is_open_needed_or_not_a_servers(tmp_path):
    folder, simulation = Folder(tmp_path, "pong"), simulate("pong")
    header = format.Header(
        simulation.rules.identity, {}, simulation.setup, "main", "2020-01-01T00:00:00", True, run="0" * 8
    )
    paths, files = zip(*(folder.create(replace(header, part=part)) for part in range(6)), strict=True)
    for age, path in enumerate([*reversed(paths), tmp_path / "bug.ttr"]):
        path.write_bytes(bytes(1000))
        os.utime(path, (0, time.time() - age * 86_400))
    for file in files[1:]:
        file.close()
    folder.remember("main", paths[1])
    for amount, left in (("5kB", [0, 1, 3, 4, 5]), ("36h", [0, 1, 4, 5])):
        prune(folder, Retention.parse([amount]))
        assert set(tmp_path.glob("*.ttr")) == {tmp_path / "bug.ttr", *(paths[part] for part in left)}
    files[0].close()
    folder.close()
    with pytest.raises(tt.TruetickError, match="a size such as"):
        Retention.parse(["10m"])


@pytest.mark.skipif(sys.platform == "win32", reason="on Windows a file gets its folder's permissions")
async def test_no_other_user_can_read_a_recording(tmp_path):
    async with serve(record=tmp_path):
        tt.Run("pong", record=tmp_path / "run.ttr").close()
    assert [path.stat().st_mode & 0o077 for path in tmp_path.glob("*.ttr")] == [0, 0]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows lets nobody delete an open file")
@pytest.mark.parametrize("whole_folder", [False, pytest.param(True, marks=pytest.mark.slow)])
async def test_a_recording_that_is_deleted_gets_a_warning_and_a_new_part(whole_folder, tmp_path, caplog):
    folder = tmp_path / "recordings"
    async with serve(simulation=simulate("pong", tick_rate=10), record=folder, resume=True) as server:
        key = server.rooms.disk.folder.key()
        room = server.rooms["main"]
        room.machine.request(SetSpeed(8))
        room.recording.path.unlink()
        if whole_folder:
            shutil.rmtree(folder)
        await until(lambda: "the file has been deleted" in caplog.text and "recording again" in caplog.text)
    async with Server(Recipe(load_rules("pong")), Options(port=0, record=folder, resume=True)) as again:
        assert again.rooms["main"].simulation.tick == room.simulation.tick
        assert again.rooms.disk.folder.key() == key
