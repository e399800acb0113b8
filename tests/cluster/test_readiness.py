"""A node tries its rules on the open rooms before it says that it is ready."""

import asyncio
import threading
import urllib.error
from types import SimpleNamespace

import pytest

from truetick.checking.against import Verdict
from truetick.loading.rules import load_rules_apart
from truetick.protocol.server.limits import Limits
from truetick.recording.reader import Reader
from truetick_client import connect
from truetick_server.placement.readiness import Readiness, _conclude
from truetick_server.recipe import Recipe
from truetick_server.storage.folder import Folder
from truetick_server.storage.standing import Standing, write_standing
from truetick_server.trial.running import Trial

from tests.cluster.fleet import fleet_in
from tests.processes import get, wait_until
from tests.server.deploys import leave_open, line_of, write_rules

STEP = "pass  # step"


def readyz(node):
    try:
        return 200, get(node.url, "/readyz")
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()


@pytest.mark.slow
def test_a_bad_upgrade_stops_at_the_first_node_and_a_good_one_goes_on(tmp_path, needs):
    needs("redis-server")

    def rooms_of(name):
        return list(asyncio.run(fleet.rooms_of(name)))

    def upgrade(name, *edits):
        fleet.nodes[name].terminate()
        fleet.nodes[name].wait(25)
        fleet.start(name, write_rules(tmp_path / "new", *edits))
        return wait_until(lambda: "trying" not in (answer := readyz(fleet.nodes[name]))[1] and answer, 60)

    with (
        fleet_in(tmp_path, write_rules(tmp_path / "old"), proxy=False, size=2) as fleet,
        connect(fleet.nodes["truetick-1"].url, room="den") as ann,
    ):
        wait_until(lambda: (frame := ann.update()) and frame.world.tick > 30)
        place = f"purse.py:{line_of(STEP)}"
        assert upgrade("truetick-0", (STEP, "one")) == (
            503,
            f"these rules fail in an open room, at {place}\n",
        )
        assert get(fleet.url, "/healthz") == "ok\n"
        log = tmp_path / "truetick-0.log"
        wait_until(lambda: f"{place}: step raised NameError" in log.read_text())
        assert "room 'den' fails on tick" in log.read_text()
        with connect(fleet.url, room="new"):  # The node that is held back has the least load.
            assert (rooms_of("truetick-0"), sorted(rooms_of("truetick-1"))) == ([], ["den", "new"])

        assert upgrade("truetick-0", (STEP, "pass")) == (200, "ok\n")
        fleet.nodes["truetick-1"].terminate()
        wait_until(lambda: "den" in rooms_of("truetick-0"))


@pytest.mark.parametrize(
    ("edits", "recipe", "limits", "is_held"),
    [
        ([], {}, {}, False),
        ([], {"tick_rate": 60}, {}, False),
        ([], {"tick_rate": 30}, {}, True),
        ([(STEP, "pass")], {}, {}, True),
        ([(STEP, "pass")], {}, {"trial_rooms_max": 0}, False),
    ],
)
def test_only_a_node_that_would_change_a_room_has_a_trial(tmp_path, edits, recipe, limits, is_held):
    leave_open(tmp_path, write_rules(tmp_path / "old"), "den", in_cluster=True)
    rules = load_rules_apart(str(write_rules(tmp_path / "new", *edits)))
    folder = Folder(tmp_path, "purse", read_only=True)
    readiness = Readiness(Recipe(rules, **recipe), folder, None, Limits(**limits))
    asyncio.run(readiness.look())
    assert (readiness.obstacle is not None) == is_held


def test_a_parked_room_holds_no_node_back(tmp_path):
    part = leave_open(tmp_path, write_rules(tmp_path / "old"), "den", in_cluster=True)
    with Reader.open(part) as reader:
        parked = Standing(room="den", run=reader.header.run).failed("it crashed")
    folder = Folder(tmp_path, "purse", read_only=True)
    write_standing(next(folder.claims_path.glob("*/*/part")), parked)
    rules = load_rules_apart(str(write_rules(tmp_path / "new", (STEP, "one"))))
    readiness = Readiness(Recipe(rules), folder, None, Limits())
    asyncio.run(readiness.look())
    assert readiness.obstacle is None


def test_made_up_play_holds_a_node_back_only_for_a_room_that_is_running():
    def obstacle(verdicts, running):
        return _conclude(verdicts, [SimpleNamespace(name="den")], running, 1)

    made_up = Verdict("den", "failed", in_made_up_play=True)
    recorded = Verdict("den", "failed")
    unjudged = Verdict("den", "unjudged")
    assert obstacle([made_up], {"den"}) == made_up
    assert obstacle([made_up], set()) is None
    assert obstacle([recorded], set()) == recorded
    assert obstacle([unjudged], set()) == unjudged
    assert obstacle([unjudged, Verdict("other", "ok")], set()) is None
    assert obstacle([], set()).outcome == "unjudged"


def test_a_node_that_is_stopped_during_its_trial_does_not_log_that_it_is_ready(tmp_path, monkeypatch, caplog):
    has_tried_one = threading.Event()
    is_stopped = threading.Event()

    def verdicts(*_):
        yield Verdict("den", "ok")
        has_tried_one.set()
        is_stopped.wait(10)

    async def survey():
        return []

    async def stop_half_way():
        await readiness.look()
        earning = asyncio.create_task(readiness.earn())
        assert await asyncio.to_thread(has_tried_one.wait, 10)
        earning.cancel()

    monkeypatch.setattr(Trial, "verdicts", verdicts)
    monkeypatch.setattr(Trial, "stop", lambda _: is_stopped.set())
    leave_open(tmp_path, write_rules(tmp_path / "old"), "den", in_cluster=True)
    rules = load_rules_apart(str(write_rules(tmp_path / "new", (STEP, "pass"))))
    folder = Folder(tmp_path, "purse", read_only=True)
    readiness = Readiness(Recipe(rules), folder, SimpleNamespace(survey=survey), Limits())
    with caplog.at_level("INFO", "truetick"):
        asyncio.run(stop_half_way())
    assert "ready" not in caplog.text
