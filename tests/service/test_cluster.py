"""Services on the nodes of a cluster."""

import json
import shutil

import pytest

from tests.cluster.fleet import fleet_in
from tests.processes import get, wait_until
from tests.saves.databases import query
from tests.service.test_service import HERE, heard, player
from tests.test_commands import posix


@posix
@pytest.mark.slow
def test_a_rooms_events_keep_their_order_as_it_moves_and_its_node_dies(tmp_path, needs, postgres, call):
    needs("redis-server")
    for name in ("post.py", "post_service.py"):
        shutil.copy(HERE / name, tmp_path)
    saves = postgres.new_database()
    flags = [f"--saves={saves}", "--limit=service_stop_seconds=0.2"]
    with fleet_in(tmp_path, "post.py", proxy=False, flags=flags) as fleet, player(fleet, room="a") as say:
        alive = list(fleet.nodes.values())

        def holder():
            return next((node for node in alive if "a" in json.loads(get(node.url, "/stats"))["rooms"]), None)

        for node in alive:
            status, out, err = call(
                "admin", "send", "Add", "--room=a", "--url", node.url, "--admin-token=secret"
            )
            assert (status, out.startswith("ran on tick")) == (0, True), err
        for what, stop in (("slow", "terminate"), ("slow again", "kill")):
            node = wait_until(holder)
            wait_until(lambda node=node: heard(tmp_path, "opened", room="a", pid=node.pid))
            say(what, 100)
            wait_until(lambda what=what: heard(tmp_path, "event", what=what))
            getattr(node, stop)()
            alive.remove(node)
            node.wait(20)
            wait_until(lambda what=what: heard(tmp_path, "event", what=what, number=99))
        wait_until(lambda: not query(saves, "select key from truetick_outbox"))

    events = heard(tmp_path, "event", room="a", name="ann")
    numbers = [event["number"] for event in events]
    assert [number for number, before in zip(numbers, [-1, *numbers], strict=False) if number != before] == [
        *range(100),
        *range(100),
    ]
    assert len({event["key"] for event in events}) == 200
    assert len({event["pid"] for event in events}) == 3
    assert (tmp_path / "recordings" / "post-service").is_dir()
