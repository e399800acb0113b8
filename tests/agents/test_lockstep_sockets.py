"""Lockstep on real sockets, with the real clients."""

import asyncio
import logging
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import truetick as tt
from truetick.games.pong import Ball, Controls, Paddle, Pong
from truetick.loading.rules import load_rules
from truetick.protocol.client.stepping import Stepping
from truetick.protocol.server.limits import Limits
from truetick.replay import Recording
from truetick_client import Disconnected, connect, connect_async
from truetick_server.options import Options
from truetick_server.recipe import Recipe
from truetick_server.server import Server

from tests.agents.remote import digests_of_a_run, play_remotely
from tests.processes import free_port, run, serving, stats, stop_in_order, wait_until
from tests.test_docs import REFERENCE, names_defined_in

DOWN = Controls(move=1)


def in_lockstep(game, agents, limits=None, **options):
    return Server(
        Recipe(load_rules(game)), Options(port=0, lockstep=agents, limits=limits or Limits(), **options)
    )


async def test_steps_are_not_held_to_the_limit_on_rate_and_the_recording_verifies(tmp_path, verified):
    limits = Limits(messages_per_second_max=20, message_burst_seconds=0.2)
    async with (
        in_lockstep(Pong, 2, limits, record=tmp_path, ticks=200) as server,
        connect_async(server.url) as ann,
        connect_async(server.url) as bob,
    ):
        path = server.rooms["main"].recording.path
        for tick in range(1, 201):
            frames = await asyncio.gather(ann.step(DOWN), bob.step())
            assert [frame.world.tick for frame in frames] == [tick, tick]
        with pytest.raises(Disconnected, match="has run its 200 ticks") as end:
            await ann.step()
        assert end.value.orderly
    assert verified(path, Pong) == 200


async def test_the_log_names_who_is_missing_and_a_step_can_time_out(caplog):
    caplog.set_level(logging.INFO, "truetick")
    async with (
        in_lockstep(Pong, 2, Limits(step_seconds_max=0.05)) as server,
        connect_async(server.url, name="ann") as ann,
    ):
        waiting = asyncio.create_task(asyncio.wait_for(ann.step(DOWN), 0.05))
        await asyncio.sleep(0.01)
        with pytest.raises(tt.TruetickError, match="another task"):
            await ann.step()
        with pytest.raises(TimeoutError):
            await waiting
        async with connect_async(server.url, name="bob") as bob:
            frame = await ann.step(DOWN)
            for client in (bob, bob, ann):
                await client.step()
    assert (frame.world.tick, frame.world.one(Paddle, owner=1).y) == (2, 237)
    assert "player 1 (ann) is in, and the room waits for 1 more" in caplog.text
    assert "player 2 (bob) sent no step in 0.05 s, so from tick 1 the rest go on without it" in caplog.text
    assert "the server has run 2 ticks without our step" in caplog.text


@pytest.fixture
def url_of_one_agents_room():
    """The server runs on another thread, since only the main one gets signals."""
    loop = asyncio.new_event_loop()
    server = in_lockstep(Pong, 1)
    loop.run_until_complete(server.__aenter__())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    yield server.url
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.run_until_complete(server.__aexit__())
    loop.close()


def test_a_plain_client_steps_after_ctrl_c_after_a_rest_and_in_a_notebook(
    url_of_one_agents_room, monkeypatch
):
    def interrupted(stepping, *arguments, real=Stepping.on_outcome):
        signal.raise_signal(signal.SIGINT)
        real(stepping, *arguments)

    async def in_a_notebook():
        return client.step().world.tick

    handler = signal.getsignal(signal.SIGINT)
    with connect(url_of_one_agents_room) as client:
        client.step(DOWN)
        client.step(DOWN)
        with monkeypatch.context() as patch:
            patch.setattr(Stepping, "on_outcome", interrupted)
            with pytest.raises(KeyboardInterrupt):
                client.step(DOWN)
        frame = client.step(DOWN)
        assert (frame.world.tick, frame.world.one(Paddle).y) == (4, 249)
        time.sleep(0.15)  # The client's own thread takes over, and must give way again.
        assert [client.step().world.tick, asyncio.run(in_a_notebook()), client.bookmark()] == [5, 6, 6]
    assert signal.getsignal(signal.SIGINT) is handler


async def test_a_second_thread_cannot_step_the_same_client():
    async with in_lockstep(Pong, 2) as server:
        client = await asyncio.to_thread(connect, server.url)
        steps = [asyncio.create_task(asyncio.to_thread(client.step)) for _ in range(2)]
        (first,), (second,) = await asyncio.wait(steps, return_when=asyncio.FIRST_COMPLETED)
        assert "another thread" in str(first.exception())
        await asyncio.to_thread(client.close)
        with pytest.raises(Disconnected, match="closed"):
            await second


async def test_the_references_episode_has_the_seed_of_its_name_and_its_room_closes_at_once():
    episode = names_defined_in(REFERENCE / "lockstep.md")["episode"]
    recipe = Recipe(load_rules(Pong), seed=100, seeds_by_name=True)
    async with Server(recipe, Options(port=0, lockstep=2, keeps_main=False)) as server:
        for seed in (7, 7):
            frame, _ = await episode(server.url, seed)
            run = tt.Run(Pong, seed=107)
            run.step({run.join(): DOWN, run.join(): Controls(move=-1)}, ticks=100)
            assert repr(frame.world[Ball]) == repr(run.world[Ball])
            assert not server.rooms
    assert recipe.setup("den", 1).seed == recipe.setup("den", 2).seed != recipe.setup("hut", 1).seed


async def test_a_bug_of_ours_in_reading_a_message_is_raised_and_not_taken_for_a_drop(monkeypatch):
    async with in_lockstep(Pong, 1) as server, connect_async(server.url) as client:
        await client.step()
        monkeypatch.setattr(Stepping, "on_outcome", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            await client.step()


class Progress(tt.Entity, saved=True):
    ticks = tt.Int()


class Counting(tt.Game):
    entities = (Progress,)
    max_players = 1

    def step(self, world, inputs):
        world[Progress].ticks += 1


async def test_an_agents_progress_is_saved_and_loaded(tmp_path):
    counts = []
    async with in_lockstep(Counting, 1, saves=str(tmp_path / "saves.db")) as server:
        for _ in range(2):
            async with connect_async(server.url, game=Counting, name="ann") as client:
                counts += [(await client.step()).world.one(Progress).ticks for _ in range(3)]
    assert counts == [1, 2, 3, 4, 5, 6]


class Blinking(tt.Game):
    entities = (Progress,)

    def visible(self, world, player):
        return {Progress: 1 / (world.tick - 4) > 0}


async def test_a_crash_in_visible_between_two_snapshots_replays(tmp_path):
    options = {"record": tmp_path, "saves": str(tmp_path / "saves.db"), "keeps_main": False}
    async with in_lockstep(Blinking, 1, **options) as server, connect_async(server.url) as client:
        for _ in range(3):
            await client.step()
        with pytest.raises(Disconnected, match="in visible on tick 4"):
            await client.step()
    with Recording(tmp_path, Blinking) as recording, pytest.raises(ZeroDivisionError):
        recording.run()


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--lockstep=3"], "pong takes 2 players at most"),
        (["--lockstep=1", "--cluster=redis://localhost"], "--lockstep"),
    ],
)
def test_flags_that_cannot_work_are_refused(call, flags, said):
    status, _, error = call("serve", "pong", "--port=0", *flags)
    assert (status, said in error) == (2, True)


@pytest.mark.slow
def test_two_agents_in_other_processes_play_the_game_of_a_run(tmp_path):
    _, digests = play_remotely(tmp_path, 2000, ["sync", "async"])
    assert digests == digests_of_a_run(2000)


@pytest.mark.slow
def test_a_program_that_ends_without_closing_gives_up_its_seat():
    with serving("pong", "--lockstep=1", "--no-record", stderr=subprocess.DEVNULL) as server:
        program = f"import truetick_client; truetick_client.connect({server.url!r}).step()"
        subprocess.run([sys.executable, "-c", program], check=True, timeout=20)
        assert stats(server.url)["players"] == 0


@pytest.mark.slow
def test_bots_play_and_a_window_can_only_watch(tmp_path):
    with serving("arena", "--lockstep=2", "--no-record", stderr=subprocess.DEVNULL) as server:
        window = ("play", server.url, "--headless", "--seconds=0.3")
        assert "can only watch" in run(*window, cwd=tmp_path).stderr
        with ThreadPoolExecutor() as pool:
            bots = pool.submit(run, "bots", server.url, "--count=2", "--seconds=2")
            wait_until(lambda: stats(server.url)["tick"])
            assert run(*window, "--spectate", cwd=tmp_path).returncode == 0
        assert bots.result().returncode == 0


@pytest.mark.slow
def test_an_agent_steps_on_through_a_reload_and_a_restart(call):
    call("new", "live")
    rules = Path("live/live.py")
    flags = (rules, "--lockstep=1", "--reload", "--resume", f"--port={free_port()}")
    with serving(*flags, stderr=subprocess.DEVNULL) as server, connect(server.url) as client:
        ticks = [client.step().world.tick]
        rules.write_text(rules.read_text().replace("    score = ", "    lives = tt.Int(3)\n    score = "))

        def has_lives():
            world = client.step().world
            ticks.append(world.tick)
            return "lives" in world.kinds[0]._fields

        wait_until(has_lives)
        stop_in_order(server)
        with serving(*flags, stderr=subprocess.DEVNULL):
            ticks += [client.step().world.tick for _ in range(3)]
    assert (ticks, client.player) == (list(range(1, len(ticks) + 1)), 1)
