"""Somebody deletes recordings, or their whole folder, under a running cluster."""

import asyncio
import shutil

import pytest

from truetick_server.storage.claims import Claims
from truetick_server.storage.folder import Folder

from tests.cluster.fleet import PROGRAMS, all_play, fleet_in, playing, until
from tests.test_commands import posix

pytestmark = posix


@pytest.fixture
def nodes(tmp_path):
    folders = [Folder(tmp_path / "recordings", "pong", shared=True) for _ in range(2)]
    yield folders
    for folder in folders:
        folder.close()


def test_each_node_puts_back_its_claims_and_the_key(nodes):
    key = nodes[0].key()
    claims = [Claims(folder).take(room, create=True) for folder, room in zip(nodes, "ab", strict=True)]
    shutil.rmtree(nodes[0].path)
    for folder, claim, room in zip(nodes, claims, "ab", strict=True):
        assert claim.is_lost()
        assert Claims(folder).restore(claim, room)
        assert not claim.is_lost()
    assert sorted(Claims(nodes[1]).rooms()) == ["a", "b"]
    assert nodes[1].key() == key


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_claim_that_another_node_took_is_not_put_back(nodes, has_ended):
    shutil.rmtree(nodes[0].path)  # A deletion from before the claim must not count.
    first = Claims(nodes[0]).take("den", create=True)
    second = Claims(nodes[1]).take("den", create=False)
    if has_ended:
        second.give_up()
    assert not Claims(nodes[0]).restore(first, "den")


def test_a_folder_that_has_only_gone_out_of_reach_is_not_made_again(nodes, tmp_path):
    claim = Claims(nodes[0]).take("den", create=True)
    nodes[0].path.rename(tmp_path / "unmounted")
    assert not Claims(nodes[0]).restore(claim, "den")
    assert not nodes[0].path.exists()


@pytest.mark.slow
@pytest.mark.parametrize("whole_folder", [False, True])
def test_rooms_play_on_with_new_parts_and_can_then_be_taken_over(needs, tmp_path, whole_folder):
    folder = tmp_path / "recordings"

    def logged(words):
        return sum(path.read_text(encoding="utf-8").count(words) for path in tmp_path.glob("truetick-*.log"))

    async def delete_and_kill(fleet):
        async with playing(fleet.url, 2) as players:
            if whole_folder:
                shutil.rmtree(folder, ignore_errors=True)  # The nodes may put files back meanwhile.
            for path in folder.glob("*.ttr"):
                path.unlink()
            await until(lambda: logged("recording again") >= 2)
            assert logged("the file has been deleted") >= 1
            assert [player.returns for player in players] == [0] * 4
            fleet.nodes[(await fleet.listed())["r0"]].kill()
            await until(lambda: players[0].returns)
            await all_play(players)

    needs(*PROGRAMS)
    with fleet_in(tmp_path, size=2) as fleet:
        asyncio.run(delete_and_kill(fleet))
