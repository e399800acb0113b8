"""Servers that are killed, frozen or drained, with saves at stake."""

import os
import shutil
import signal
from contextlib import ExitStack

import pytest

from truetick_client import Disconnected, connect

from tests.cluster.fleet import fleet_in
from tests.processes import serving, stats, wait_until
from tests.saving.market import Give, Market, Progress
from tests.saving.test_server import edited, results, stored
from tests.test_commands import posix

pytestmark = [pytest.mark.slow, posix]


def xp_seen(client):
    frame = client.update()
    return frame and frame.connected and {one.owner: one.xp for one in frame.world.all(Progress)}


def two_players(stack, url, saves):
    ann, bob = (stack.enter_context(connect(url, name=name, game=Market)) for name in ("ann", "bob"))
    ann.send(Give(player=bob.player, xp=30))
    wait_until(lambda: results(saves) == [30])
    return ann, bob


def test_a_frozen_server_loses_an_account_and_then_goes_back_to_the_store(tmp_path, monkeypatch):
    saves = tmp_path / "saves.sqlite"
    with ExitStack() as stack:
        first, second = (
            stack.enter_context(serving(edited(tmp_path), "--no-record", cwd=tmp_path)) for _ in range(2)
        )
        ann, bob = two_players(stack, first.url, saves)
        first.send_signal(signal.SIGSTOP)
        ann.send(Give(player=bob.player, xp=50))  # It runs when the server wakes, and must not be saved.
        monkeypatch.setenv("TRUETICK_HOME", shutil.copytree(os.environ["TRUETICK_HOME"], str(tmp_path / "b")))
        ann_again = stack.enter_context(connect(second.url, name="ann", game=Market))
        assert wait_until(lambda: xp_seen(ann_again)) == {1: 70}
        first.send_signal(signal.SIGCONT)
        wait_until(lambda: xp_seen(bob) == {2: 130})
        with pytest.raises(Disconnected, match="joined again from elsewhere"):
            wait_until(lambda: ann.update() is False)
        assert (stored(saves), results(saves)) == ({"ann": 70, "bob": 130}, [30])


def test_a_room_moves_with_its_accounts_and_waits_for_a_store_that_is_down(needs, postgres, tmp_path):
    needs("redis-server")
    saves = postgres.new_database()
    flags = [f"--saves={saves}", "--limit=load_seconds=1.5"]
    with fleet_in(tmp_path, edited(tmp_path), proxy=False, flags=flags) as fleet, ExitStack() as stack:
        ann, bob = two_players(stack, fleet.url, saves)

        def take_host():
            def is_host(name):
                try:
                    return stats(fleet.nodes[name].url)
                except KeyError:  # It has no `main`.
                    return None

            return fleet.nodes.pop(wait_until(lambda: next(filter(is_host, fleet.nodes), None)))

        drained = take_host()
        drained.terminate()
        assert drained.wait(25) == 0
        ann.send(Give(player=bob.player, xp=5))
        wait_until(lambda: xp_seen(ann) and results(saves) == [30, 5])

        postgres.stop()
        bob.send(Give(player=ann.player, xp=2))
        wait_until(lambda: xp_seen(bob) == {1: 67, 2: 133})
        tick = bob.update().world.tick
        wait_until(lambda: bob.update().world.tick > tick + 10)  # Until the recording has it.
        take_host().kill()
        (last,) = fleet.nodes
        wait_until(lambda: "PARKED" in (tmp_path / f"{last}.log").read_text(encoding="utf-8"))
        postgres.start()
        wait_until(lambda: xp_seen(ann) == {1: 67, 2: 133} and results(saves) == [30, 5, 2], seconds=40)
        assert (ann.player, bob.player, stored(saves)) == (1, 2, {"ann": 67, "bob": 133})
