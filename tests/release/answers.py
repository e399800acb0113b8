"""Asks real servers and a real client the things that only a socket can show, and notes their answers.

Each function returns facts by topic. The released install's are kept in data/, to compare today's with.
"""

import json
import re
import threading
from contextlib import suppress

import msgpack
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve as serve_websocket

from truetick_client import Disconnected, connect

from tests.processes import wait_until
from tests.release import wire
from tests.release.wire import BYE, COMMAND, HELLO, SAY, SNAPSHOT, WAIT_SECONDS, bearer, dial, join, send

PASSWORD = "sésame ouvre"
PLAYER = bearer(PASSWORD)
ADMIN = bearer("secret")
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
    "Sec-WebSocket-Extensions": "permessage-deflate",
}
HEADERS = ("Content-Type", "Allow", "WWW-Authenticate", "Upgrade", "Sec-WebSocket-Extensions")
CLUSTER_HEADERS = ("Location", "Truetick-Places")
REQUESTS = {
    "health": ("GET", "/healthz", {}),
    "health by HEAD": ("HEAD", "/healthz", {}),
    "readiness": ("GET", "/readyz", {}),
    "rooms": ("GET", "/rooms", PLAYER),
    "stats": ("GET", "/stats?ticks=5", PLAYER),
    "stats for the admin": ("GET", "/stats", ADMIN),
    "stats with no password": ("GET", "/stats", {}),
    "stats with bad ticks": ("GET", "/stats?ticks=x", PLAYER),
    "no such page": ("GET", "/nothing", {}),
    "a page by POST": ("POST", "/healthz", {}),
    "pause": ("POST", "/admin/rooms/main/pause", ADMIN),
    "step": ("POST", "/admin/rooms/main/step?value=2", ADMIN),
    "speed": ("POST", "/admin/rooms/main/speed?value=2/2", ADMIN),
    "resume": ("POST", "/admin/rooms/main/resume", ADMIN),
    "a bad speed": ("POST", "/admin/rooms/main/speed?value=fast", ADMIN),
    "no such action": ("POST", "/admin/rooms/main/dance", ADMIN),
    "an action on no room": ("POST", "/admin/rooms/nowhere/pause", ADMIN),
    "an action by GET": ("GET", "/admin/rooms/main/pause", ADMIN),
    "an action by a player": ("POST", "/admin/rooms/main/pause", PLAYER),
    "handshake": ("GET", "/", UPGRADE | PLAYER),
    "handshake for any room": ("GET", "/any", UPGRADE | PLAYER),
    "handshake to watch": ("GET", "/rooms/main?spectate", UPGRADE | PLAYER),
    "handshake to watch no room": ("GET", "/rooms/nowhere?spectate", UPGRADE | PLAYER),
    "handshake back to no room": ("GET", "/rooms/nowhere?back", UPGRADE | PLAYER),
    "handshake with a bad room name": ("GET", "/rooms/a%20b", UPGRADE | PLAYER),
    "handshake with no password": ("GET", "/", UPGRADE),
    "handshake with the wrong password": ("GET", "/", UPGRADE | bearer("guess")),
    "handshake from a web page": ("GET", "/", UPGRADE | PLAYER | {"Origin": "https://example.com"}),
}


def of_a_server(folder):
    flags = [f"--password={PASSWORD}", "--admin-token=secret", "--limit=room_empty_seconds_max=0.3"]
    with wire.serve("tiny", *flags, folder=folder) as server:
        facts = {topic: _answer(server.url, *request) for topic, request in REQUESTS.items()}
        facts |= _endings(server.url)
        facts |= _seats(server.url)
        facts["metrics"] = _metrics(server.url)
        facts["stopping"] = _stopping(server)
    return facts


def of_a_server_that_resumes(folder):
    """It has a login function too."""
    auth = f"--auth={wire.GAMES.with_name('login.py')}:check"
    with wire.serve("tiny", "--resume", auth, folder=folder) as server:
        facts = {"a refused login": _answer(server.url, "GET", "/", UPGRADE)}
        facts["an action with no admin token"] = _answer(server.url, "POST", "/admin/rooms/main/pause", ADMIN)
        with connect(server.url, password="ann") as client:
            frame = wait_until(client.update)
            facts["login"] = {"name": frame.world.players[client.player].name}
        facts["stopping"] = _stopping(server)
    return facts


def of_a_cluster(folder):
    def ask(node, *request):
        text = json.dumps(_answer(node.url, *request))
        return json.loads(text.replace(one.url, "ws://ONE").replace(two.url, "ws://TWO"))

    def serve(name):
        return wire.serve("tiny", cluster, f"--node={name}", "--admin-token=secret", folder=folder)

    with wire.redis(folder) as cluster, serve("one") as one, dial(one.url) as socket:
        join(socket)
        with serve("two") as two:
            wait_until(lambda: "TWO" in ask(one, "GET", "/", UPGRADE)["Truetick-Places"])
            return {
                "handshake at the room's node": ask(one, "GET", "/rooms/main", UPGRADE),
                "handshake at another node": ask(two, "GET", "/rooms/main?spectate", UPGRADE),
                "an action at another node": ask(two, "POST", "/admin/rooms/main/step?value=1", ADMIN),
                "rooms": ask(two, "GET", "/rooms", {}),
                "stats": ask(one, "GET", "/stats", {}),
                "metrics": _metrics(one.url),
            }


def of_a_client(folder):
    """What `connect` sends to a stand-in for a server, which only says goodbye."""
    heard = []

    def answer(socket):
        headers = socket.request.headers
        asked = {name: headers.get(name) for name in ("Authorization", "Origin", "Sec-WebSocket-Extensions")}
        hello = msgpack.unpackb(socket.recv(WAIT_SECONDS))
        heard.append({"path": socket.request.path, "hello": hello[:2], **hello[2], **asked})
        send(socket, BYE, 4002, "go away")

    ways = {
        "joining": {"name": "ann", "game": "tests.release.games.tiny"},
        "joining a room": {"room": "café", "password": PASSWORD},
        "joining any room": {"any_room": True},
        "watching": {"spectate": True},
    }
    with serve_websocket(answer, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for options in ways.values():
            with suppress(Disconnected):
                connect(f"127.0.0.1:{server.socket.getsockname()[1]}", **options)
    return dict(zip(ways, heard, strict=True))


def _answer(url, method, path, headers):
    status, headers, body = wire.request(url, method, path, headers)
    facts = {"status": status} | {name: headers[name] for name in HEADERS + CLUSTER_HEADERS}
    if headers["Content-Type"] == "application/json":
        return facts | _types("body", json.loads(body))
    return facts | {"body": body}


def _types(place, value):
    """The type of each value in some JSON, by its place. A list goes by its first item."""
    if isinstance(value, dict):
        types = {}
        for key, item in value.items():
            types |= _types(f"{place}.{key}", item)
        return types
    if isinstance(value, list):
        return _types(f"{place}[0]", value[0])
    return {place: "number" if type(value) in (int, float) else type(value).__name__}


def _metrics(url):
    """The type of each metric, and every set of labels. The `process_` ones depend on the platform."""
    _, headers, body = wire.request(url, "GET", "/metrics", {})
    types = dict(re.findall(r"^# TYPE (truetick_\w+) (\w+)", body, re.MULTILINE))
    samples = dict.fromkeys(re.findall(r"^truetick_\w+\{.*\}", body, re.MULTILINE), "sample")
    ours = {name: kind for name, kind in (types | samples).items() if "_created" not in name}
    return {"Content-Type": headers["Content-Type"]} | ours


def _ending(socket):
    """The goodbye, if one comes, and the close frame."""
    goodbye = None
    try:
        while True:
            message = msgpack.unpackb(socket.recv(WAIT_SECONDS))
            if message[0] == BYE:
                goodbye = message[1:]
    except ConnectionClosed as closed:
        facts = {"goodbye": goodbye, "code": closed.rcvd.code, "reason": closed.rcvd.reason}
    return json.loads(re.sub(r"on tick \d+", "on tick N", json.dumps(facts)))


def _endings(url):
    facts = {}
    first_messages = {
        "too large": bytes(4097),
        "text": "hello",
        "not msgpack": b"\xc1",
        "the wrong version": msgpack.packb([HELLO, 2, {}]),
        "the wrong game": msgpack.packb([HELLO, 1, {"schema": "0"}]),
    }
    for topic, message in first_messages.items():
        with dial(url, headers=PLAYER) as socket:
            socket.send(message)
            facts[topic] = _ending(socket)
    del facts["too large"]["reason"]  # Those are the words of websockets, which may change them.
    for text in ("kick me", "end", "raise"):
        with dial(url, text.replace(" ", "-"), headers=PLAYER) as socket:
            join(socket)
            send(socket, COMMAND, 1, SAY, [text])
            facts[f"after the command {text}"] = _ending(socket)
    with dial(url, "brief", headers=PLAYER) as player:
        join(player)
        with dial(url, "brief", "?spectate", PLAYER) as spectator:
            wire.wait_for(spectator, SNAPSHOT)
            player.close()
            facts["an empty room"] = _ending(spectator)
    return facts


def _seats(url):
    """Which close frames from a client give up its seat, and what its old socket hears if it returns."""
    facts = {}
    for code in (1000, 1001):
        with dial(url, headers=PLAYER) as socket:
            token = join(socket)["token"]
            socket.close(code)
        with dial(url, query="?back", headers=PLAYER) as socket:
            facts[f"coming back after closing with {code}"] = {
                "returning": join(socket, token=token)["returning"]
            }
    with dial(url, headers=PLAYER) as old, dial(url, headers=PLAYER) as new:
        join(new, token=join(old)["token"])
        facts["replaced"] = _ending(old)
        with dial(url, headers=PLAYER) as second, dial(url, headers=PLAYER) as third:
            join(second)
            send(third, HELLO, 1, {})
            facts["full"] = _ending(third)
    return facts


def _stopping(server):
    with dial(server.url, "last", headers=PLAYER) as socket:
        join(socket)
        server.stdin.close()
        facts = _ending(socket)
    return facts | {"exit status": server.wait(WAIT_SECONDS)}
