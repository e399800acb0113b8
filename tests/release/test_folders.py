"""What a released server left on disk still opens, verifies and resumes, and its tokens still hold."""

import json
import shutil
from functools import partial
from http import HTTPStatus

import pytest
from websockets.exceptions import InvalidStatus

from truetick.replay import Recording

from tests.processes import wait_until
from tests.release import wire
from tests.release.wire import DATA


def released(name):
    """What the release said of that folder: its game, its players' seats, and its recordings."""
    return json.loads((DATA / f"{name}.json").read_text())


def rules_of(facts):
    return f"tests.release.games.{facts['game']}"


@pytest.mark.parametrize("name", ["stopped", "killed", "cluster"])
def test_each_recording_opens_whole_and_verifies(name, call):
    facts = released(name)
    assert sorted(path.name for path in (DATA / name).glob("*.ttr")) == sorted(facts["recordings"])
    for file, then in facts["recordings"].items():
        with Recording(DATA / name / file, rules_of(facts)) as recording:
            moments = list(recording)
            assert [moment.tick for moment in moments] == [*range(then["first_tick"], then["last_tick"] + 1)]
            assert moments[-1].digest.hex() == then["last_digest"]
            assert [" ".join(map(str, mark)) for mark in recording.marks()] == then["marks"]
    status, out, err = call("verify", DATA / name, "--all", "--game", rules_of(facts), "--json")
    assert (status, json.loads(out)["files"]) == (0, len(facts["recordings"])), err


def dial_back(url, room):
    """None while a new node waits to be sure that the room's old one is dead."""
    try:
        return wire.dial(url, room, "?back")
    except InvalidStatus as refusal:
        if refusal.response.status_code != HTTPStatus.SERVICE_UNAVAILABLE:
            raise
        return None


def assert_resumes(name, folder, call, *flags):
    facts = released(name)
    shutil.copytree(DATA / name, folder)
    with wire.serve(facts["game"], *flags, folder=folder) as server:
        for seat in facts["seats"]:
            with wait_until(partial(dial_back, server.url, seat["room"])) as socket:
                welcome = wire.join(socket, token=bytes.fromhex(seat["token"]))
                assert (welcome["returning"], welcome["player"], welcome["commands"]) == (
                    True,
                    seat["player"],
                    1,
                )
                wire.wait_for(socket, wire.SNAPSHOT)
        server.communicate(timeout=wire.WAIT_SECONDS)

    # Each room has one new part, which begins with the very world on which its last part ended.
    ends = {}
    for then in sorted(facts["recordings"].values(), key=lambda then: then["part"]):
        ends[then["room"]] = (then["last_tick"], then["last_digest"])
    starts = []
    for path in folder.glob("*.ttr"):
        if path.name in facts["recordings"]:
            assert path.read_bytes() == (DATA / name / path.name).read_bytes()
            continue
        with Recording(path, rules_of(facts)) as recording:
            starts.append((recording.first_tick, recording.seek(recording.first_tick).digest.hex()))
    assert sorted(starts) == sorted(ends.values())
    status, _, err = call("verify", folder, "--all", "--game", rules_of(facts))
    assert status == 0, err


@pytest.mark.parametrize("name", [pytest.param("stopped", marks=pytest.mark.slow), "killed"])
def test_a_folder_resumes_with_nothing_lost_and_tokens_get_their_seats_back(name, tmp_path, call):
    assert_resumes(name, tmp_path / name, call, "--resume")


@pytest.mark.slow
def test_a_new_node_takes_over_the_rooms_of_a_released_one(needs, tmp_path, call):
    needs("redis-server")
    with wire.redis(tmp_path) as cluster:
        assert_resumes("cluster", tmp_path / "cluster", call, cluster, "--node=new")
