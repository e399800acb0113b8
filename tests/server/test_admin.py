"""Live control and branching, through the real commands."""

import json
import subprocess
import urllib.error

import pytest

from truetick.games.pong import Ball
from truetick.replay import Recording
from truetick_client import connect

from tests.processes import get, serving, stats, wait_until
from tests.test_commands import SAMPLE


def test_a_branch_starts_paused_steps_for_the_token_alone_and_verifies(call, tmp_path, verified):
    options = ["--from", SAMPLE, "--tick=200", "--paused", "--admin-token=s3cret"]
    with (
        serving(*options, cwd=tmp_path, stderr=subprocess.PIPE) as server,
        connect(server.url, name="right") as client,
        Recording(SAMPLE) as recording,
    ):

        def admin(*arguments, token="s3cret"):
            return call("admin", *arguments, "--url", server.url, "--admin-token", token, "--json")

        frame = wait_until(client.update)
        assert (client.player, frame.speed) == (2, 0)
        assert frame.world.one(Ball).x == recording.seek(200).world.one(Ball).x
        for arguments, token, cause in (
            (["resume"], "guess", "wrong admin token"),
            (["speed", "nan"], "s3cret", "a speed is from"),
            (["speed"], "s3cret", "takes a number"),
            (["step", "0"], "s3cret", "a step is 1 to"),
        ):
            status, _, err = admin(*arguments, token=token)
            assert (status, cause in err) == (2, True), err
        with pytest.raises(urllib.error.HTTPError, match="401"):
            get(server.url, "/admin/rooms/main/resume")
        assert json.loads(admin("step", "3")[1]) == {"tick": 203, "paused": True, "speed": 1}
        wait_until(lambda: client.update().world.tick == 203)
        assert (client.bookmark(), get(server.url, "/healthz")) == (203, "ok\n")
        admin("speed", "4")
        admin("resume")
        wait_until(lambda: (frame := client.update()).speed == 4 and frame.world.tick > 260)
        assert stats(server.url)["speed"] == 4
        server.stdin.close()
        log = server.stderr.read()
    path = tmp_path / server.recording
    assert "player 2 bookmarked tick 203" in log
    assert "s3cret" not in log
    assert verified(path, "pong") > 60
    info = json.loads(call("info", path, "--json")[1])
    assert (info["first_tick"], info["origin"], info["bookmarks"]) == (
        200,
        "branch",
        [{"tick": 203, "player": 2}],
    )


def test_admin_actions_are_off_without_a_token(call):
    with serving("pong", "--no-record", stderr=subprocess.DEVNULL) as server:
        status, _, err = call("admin", "pause", "--url", server.url, "--admin-token=None")
        assert (status, "admin actions are off" in err, stats(server.url)["paused"]) == (2, True, False)
