"""A service beside a real server."""

import json
import re
import shutil
import sqlite3
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from truetick_client import Disconnected, connect

from tests.processes import get, run, serving, stats, wait_until

HERE = Path(__file__).parent
slow = pytest.mark.slow


@pytest.fixture
def folder(tmp_path):
    for name in ("post.py", "post_service.py"):
        shutil.copy(HERE / name, tmp_path)
    return tmp_path


@contextmanager
def server_in(folder, *flags, game="post.py"):
    with (
        (folder / "log").open("a") as log,
        serving(game, "--admin-token=t", *flags, cwd=folder, stderr=log) as server,
    ):
        yield server


def logged(folder):
    return (folder / "log").read_text()


def heard(folder, call, **wanted):
    """The service's notes of that call, with those values."""
    text = "".join(path.read_text() for path in folder.glob("**/post-service/heard"))
    notes = [json.loads(line) for line in text.splitlines(keepends=True) if line.endswith("\n")]
    return [note for note in notes if call in (note["call"], None) and wanted.items() <= note.items()]


@contextmanager
def player(server, name="ann", room=None):
    """A client that has a method `say`. It goes by the server's description, as the rules are a copy."""
    with connect(server.url, name=name, room=room) as client:
        wait_until(client.update)
        (say,) = client._game.schema.commands
        yield lambda what, times=1: client.send(say(what=what, times=times))


def stop(server):
    server.stdin.close()
    return server.wait(20)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def outbox(folder):
    with closing(sqlite3.connect(folder / "saves.sqlite")) as saves:
        return saves.execute(
            "select key, tries, error, set_aside from truetick_outbox order by number"
        ).fetchall()


def test_it_hears_and_sends_and_an_admin_sends_too(folder, call):
    with server_in(folder, "--set=flavour=mint") as server:

        def admin(*words):
            status, out, err = call("admin", *words, "--url", server.url, "--admin-token=t")
            return status, out + err

        with player(server) as say:
            say("hi", 3)
            say("send")
            wait_until(lambda: len(heard(folder, "sent")) == 4)
        wait_until(lambda: heard(folder, "event", what="bye"))
        assert re.fullmatch(r"ran on tick \d+\n", admin("send", "Paint", "node=a&b +%é")[1])
        status, text = admin("send", "Add", "amount=-1")
        assert (status, "refused the command: it only adds" in text, "\x1b" in text) == (2, True, False)
        assert "Did you mean 'amount'" in admin("send", "Add", "amont=1")[1]
        assert "no such room" in admin("send", "Add", "--room=other")[1]
        assert "name a command" in admin("send")[1]
        assert "one value" in admin("step", "1", "2")[1]
        admin("pause")
        assert "paused" in admin("send", "Add", "amount=3")[1]
        admin("resume")
        wait_until(lambda: 'server_commands_total{outcome="ran"} 3' in get(server.url, "/metrics"))
        assert 'service_events_total{outcome="heard"} 5' in get(server.url, "/metrics")
        assert stop(server) == 0

    calls = [note["call"] for note in heard(folder, None)]
    assert calls == ["start", "opened", *["event"] * 4, *["sent"] * 4, "event", "stop"]
    assert heard(folder, "start", thread="truetick-service")
    assert heard(folder, "opened", room="main", rooms=["main"], settings={"flavour": "mint"}, private=False)
    events = heard(folder, "event", name="ann")
    assert [event["number"] for event in events] == [0, 1, 2, 0, 0]
    assert len({event["key"] for event in events}) == 5
    causes = ["ran", "it only adds", "for players", "takes a command"]
    for note, cause in zip(heard(folder, "sent", is_open=True), causes, strict=True):
        assert cause in note["answer"]
    assert outbox(folder) == []

    before = heard(folder, None)
    assert call("verify", "recordings", "--game=post.py")[0] == 0
    assert heard(folder, None) == before


@slow
def test_a_failing_event_holds_up_only_its_room_and_is_set_aside_until_it_is_retried(folder, call):
    with (
        server_in(folder, "--limit=service_tries=3", "--limit=service_seconds=0.5") as server,
        player(server, room="a") as in_a,
        player(server, "bob", room="b") as in_b,
        player(server, "cat", room="c") as in_c,
    ):
        in_a("raise")
        in_a("exit")
        in_a("after")
        in_b("wait")
        wait_until(lambda: heard(folder, "event", what="wait"))
        in_c("free")
        wait_until(lambda: heard(folder, "event", what="after") and logged(folder).count("set aside") == 3)
        order = [note["what"] for note in heard(folder, "event")]
        assert [what for what in order if what not in ("wait", "free")] == ["raise"] * 3 + ["exit"] * 3 + [
            "after"
        ]
        assert "wait" in order[order.index("free") :]
        assert len({note["key"] for note in heard(folder, "event", what="raise")}) == 1
        errors = sorted(
            error.partition(":")[0] for _, _, error, is_set_aside in outbox(folder) if is_set_aside
        )
        assert errors == ["KeyError", "SystemExit", "TimeoutError"]
        assert 'raise KeyError("as asked")' in logged(folder)
        assert "await asyncio.sleep(600)" in logged(folder)

        (folder / "post-service" / "mended").touch()
        assert "3 events" in call("admin", "retry", "--url", server.url, "--admin-token=t")[1]
        wait_until(lambda: not outbox(folder))
        assert len(heard(folder, "event", what="raise")) == 4


@slow
def test_after_a_kill_the_next_server_delivers_the_rest_in_order(folder):
    with server_in(folder, "--resume") as server, player(server) as say:
        say("slow", 60)
        wait_until(lambda: len(heard(folder, "event")) > 10)
        server.kill()
    assert len(heard(folder, "event")) < 60
    with server_in(folder, "--resume"):
        wait_until(lambda: heard(folder, "event", number=59))
    events = heard(folder, "event", what="slow", name="ann")
    assert len(events) <= 61
    assert [number for number, _ in dict.fromkeys((one["number"], one["key"]) for one in events)] == [
        *range(60)
    ]
    assert len(heard(folder, "opened", room="main")) == 2


@slow
def test_a_room_that_has_stopped_is_still_heard_and_answers_its_senders(folder, call):
    with server_in(folder) as server, player(server, room="a"), player(server, "bob", room="b"):
        admin = ("--url", server.url, "--admin-token=t")
        assert "raised ValueError" in call("admin", "send", "Do", "what=crash", "--room=b", *admin)[2]
        assert call("admin", "send", "Do", "what=end", "--room=a", *admin)[0] == 0
        wait_until(lambda: len(heard(folder, "sent")) == 4)
    assert heard(folder, "sent")[0]["answer"] == "the room has closed, or has moved to another node"
    assert not heard(folder, "sent", is_open=True)


@slow
@pytest.mark.parametrize("what", ["block", "block at stop", "wait at stop"])
def test_a_service_that_hangs_stops_neither_the_rooms_nor_the_server(folder, what):
    limits = ("--limit=hook_seconds=0.2", "--limit=service_stop_seconds=0.2", "--limit=service_seconds=0.5")
    with server_in(folder, *limits) as server, player(server) as say:
        say(what)
        wait_until(lambda: heard(folder, "event"))
        if what == "block":
            wait_until(lambda: "the service has been blocked" in logged(folder))
            wait_until(lambda: "time.sleep(600)" in logged(folder))
        tick = stats(server.url)["tick"]
        wait_until(lambda: stats(server.url)["tick"] > tick + 5)
        assert stop(server) == 0
    assert "Hung" not in logged(folder)
    assert len(outbox(folder)) >= (what == "block")


@slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells which thread has had the time")
def test_no_room_is_blamed_when_the_service_keeps_the_interpreter(folder):
    with server_in(folder, "--limit=hook_seconds=0.2") as server, player(server) as say:
        say("hog")
        wait_until(lambda: heard(folder, "hogged") or server.poll() or "Hung" in logged(folder), 60)
    assert heard(folder, "hogged"), logged(folder)


@slow
def test_with_no_service_the_outbox_keeps_the_newest_for_one_that_comes_later(folder):
    service = folder / "post_service.py"
    service.write_text("raise SystemExit('this file is for something else')\nclass Service: ...\n")
    with server_in(folder) as server, player(server) as say:
        say("hi", 30)
        wait_until(lambda: len(outbox(folder)) == 30)
        assert stop(server) == 0
    assert "no subclass of truetick_server.Service in post_service.py" in logged(folder)
    with server_in(folder, "--limit=outbox_events=4") as server:
        wait_until(lambda: len(outbox(folder)) == 4)
        assert stop(server) == 0
    shutil.copy(HERE / service.name, service)
    with server_in(folder):
        wait_until(lambda: not outbox(folder))
    assert [note["number"] for note in heard(folder, "event")] == [26, 27, 28, 29]


@slow
def test_a_service_that_hangs_first_stops_new_rooms_and_then_loses_its_oldest_events_aloud(folder):
    limits = ("--limit=unheard_events=5", "--limit=outbox_events=10", "--limit=service_stop_seconds=0.1")
    with server_in(folder, *limits) as server, player(server) as say:
        say("block", 8)
        wait_until(lambda: "No new room opens" in logged(folder))
        with pytest.raises(Disconnected, match="too far behind"), player(server, "bob", "side"):
            pass
        assert len(outbox(folder)) == 8
        say("hi", 5)
        wait_until(lambda: "will never hear its oldest 3 events" in logged(folder))
        assert len(outbox(folder)) == 10
        assert 'truetick_service_events_total{outcome="dropped"} 3' in get(server.url, "/metrics")


@slow
@pytest.mark.parametrize(
    ("old", "new", "status", "cause"),
    [
        ("import json", "import jason", 1, "import jason"),
        ('self.at_stop = ""', "1 / 0", 1, "the service raised ZeroDivisionError in PostService.start"),
        ('self.at_stop = ""', "time.sleep(600)", 2, "has not started in 0.5 s"),
        ("async def start", "def start", 2, "must be written `async def start(self)`"),
    ],
)
def test_one_that_cannot_start_stops_the_server_before_any_room_opens(folder, old, new, status, cause):
    edit(folder / "post_service.py", old, new)
    limits = ("--limit=service_seconds=0.5", "--limit=service_stop_seconds=0.1")
    result = run("serve", "post.py", "--port=0", "--ticks=1", *limits, cwd=folder)
    assert (result.returncode, cause in result.stderr) == (status, True), result.stderr
    assert not list(folder.rglob("*.ttr"))


@slow
def test_in_a_package_it_is_reloaded_with_itself_and_with_the_rules(folder):
    package = folder / "office"
    package.mkdir()
    (package / "__init__.py").touch()
    rules = (folder / "post.py").rename(package / "post.py")
    service = (folder / "post_service.py").rename(package / "post_service.py")
    edit(service, "from post import", "from .post import")
    with server_in(folder, "--reload", game="office.post") as server:
        edit(rules, "import enum", "import enum")  # The same rules, in new classes.
        wait_until(lambda: "the same as the rules" in logged(folder))
        edit(service, '"first"', '"second"')
        wait_until(lambda: len(heard(folder, "opened")) == 2)
        edit(service, "import json", "import jason")
        wait_until(lambda: "the old service runs on" in logged(folder))
        with player(server) as say:
            say("send")
            wait_until(lambda: heard(folder, "sent", answer="ran"))
        edit(service, "import jason", "import json")
        wait_until(lambda: len(heard(folder, "opened")) == 3)
        edit(rules, '"plain"', '"plain"  ')
        wait_until(lambda: len(heard(folder, "opened")) == 4)
        with player(server) as say:
            say("send")
            wait_until(lambda: len(heard(folder, "sent", answer="ran")) == 2)
    assert [note["version"] for note in heard(folder, "start")] == ["first", "second", "second", "second"]
    assert len(heard(folder, "stop")) == 3


@slow
def test_only_a_live_server_imports_it(folder, call):
    with server_in(folder, "--ticks=10") as server:
        assert server.wait(20) == 0
    edit(folder / "post_service.py", "import json", "raise SystemExit('imported')")
    with server_in(folder, "--from=recordings", "--ticks=10") as server:
        assert server.wait(20) == 0
    edit(folder / "post.py", "raise ValueError", "tt.Refuse")
    result = run("check", "post.py", "--seconds=0.5", cwd=folder)
    assert result.returncode == 0, result.stdout + result.stderr
