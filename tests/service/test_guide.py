"""The guide's service and the example's, as they stand, on a real server."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from truetick_client import connect

from tests.processes import environment, serving, tool, wait_until
from tests.saves.databases import query
from tests.test_docs import EXAMPLES, MAKING, python_in

pytestmark = pytest.mark.slow


def shown(client, kind_name):
    frame = wait_until(client.update)
    (kind,) = [kind for kind in client._game.schema.entities if kind.__name__ == kind_name]
    return frame.world.one(kind)


def press_until(client, name, condition):
    def press():
        client.update(client._game.schema.input(**{name: True}))
        return condition()

    wait_until(press)


@pytest.fixture
def webhook():
    """Fails the first request. Its `posts` has the key and the text of each."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.posts.append((self.headers["Idempotency-Key"], body["text"]))
            self.send_response(503 if len(server.posts) == 1 else 200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_the_leaderboard_webhook_shop_and_announcement_work(tmp_path, webhook, call):
    names = ("race.py", "race_service.py", "test_race.py")
    for name, code in zip(names, python_in(MAKING / "services.md"), strict=True):
        (tmp_path / name).write_text(code, encoding="utf-8")
    assert "1 passed" in tool("pytest", "-q", "-p", "no:cacheprovider", cwd=tmp_path)
    env = environment(WEBHOOK_URL=f"http://127.0.0.1:{webhook.server_port}", no_proxy="127.0.0.1")
    database = tmp_path / "race-service" / "race.sqlite"
    with serving("race.py", "--admin-token=t", cwd=tmp_path, env=env) as server:
        with connect(server.url, name="ann") as ann:
            press_until(ann, "tap", lambda: shown(ann, "Board").champion == "ann")
            wait_until(lambda: len(webhook.posts) >= 2)
            assert webhook.posts[0] == webhook.posts[1]
            words = ["send", "Announce", "text=Back in five minutes", "--url", server.url, "--admin-token=t"]
            assert call("admin", *words)[0] == 0
            wait_until(lambda: shown(ann, "Board").notice == "Back in five minutes")
        for gems in (50, 100):
            query(database, "insert into orders (account, gems) select distinct account, 50 from wins")
            with connect(server.url, name="ann", room=f"room{gems}") as ann:
                wait_until(lambda gems=gems: shown(ann, "Wallet").gems == gems)
    assert len(query(database, "select * from wins")) == len({key for key, _ in webhook.posts})


def test_the_camp_counts_the_rounds_of_all_rooms(tmp_path):
    shutil.copytree(EXAMPLES / "camp", tmp_path, dirs_exist_ok=True)
    with serving("camp.py", cwd=tmp_path) as server:
        with connect(server.url, name="ann", private=True, settings={"wood": "oak"}) as ann:
            press_until(ann, "chop", lambda: shown(ann, "Pile").rounds_ever)
        with connect(server.url, name="bob", room="other") as bob:
            wait_until(lambda: shown(bob, "Pile").rounds_ever)
    results = query(tmp_path / "camp-service" / "results.sqlite", "select distinct wood, winner from results")
    assert results == query(
        tmp_path / "saves.sqlite", "select 'oak', id from truetick_accounts where name = 'ann'"
    )
