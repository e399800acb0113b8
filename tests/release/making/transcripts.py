"""Writes tests/release/transcripts/, by letting the released server and client talk on a virtual clock.

Install a1ce39a with its constraints.txt into a virtual environment of its own, and from this checkout run:

    RELEASED_VENV/bin/python -m tests.release.making.transcripts

The output is the same each time. Add conversations freely, but never change one to suit newer code.
"""

from collections import deque

import msgpack

from tests.release import transcript
from tests.release.making.released_ends import ClientEnd, ServerEnd
from tests.release.transcript import NS_PER_MS, SERVER

FRAME_MS = 60
LATENCY_MS = 17  # Each way.


class Conversation:
    """A room and its clients, and the steps that they have taken."""

    def __init__(self, game, **options):
        self.ms = 0
        self.steps = []
        self.clients = []
        self.frozen_until_ms = 0
        self.game = game
        self.end = ServerEnd()
        self.server("start", game, {"seed": 5, "nonce": 1001, **options})

    def server(self, action, *arguments):
        step = transcript.perform(self.end, self.ms, SERVER, action, arguments)
        self.steps.append(step)
        for result, *values in step.results:
            for client in self.clients:
                if result == "sends" and values[0] == client.connection:
                    client.down.append((self.ms + LATENCY_MS, values[1]))

    def join(self, name, controls=None, *, game="the server's", **options):
        client = Client(self, name, controls, options)
        self.clients.append(client)
        client.plug_in()
        client.do("start", name, self.game if game == "the server's" else game)
        return client

    def run(self, ms):
        for _ in range(ms):
            self.ms += 1
            if self.ms >= self.frozen_until_ms:
                self._run_server()
            for client in self.clients:
                client.run()

    def _run_server(self):
        for client in self.clients:
            while client.up and client.up[0][0] <= self.ms:
                self.server("receive", client.connection, client.up.popleft()[1])
        room = self.end.room
        if room.stopped is None and room.due_ns <= self.ms * NS_PER_MS:
            self.server("tick")

    def look(self):
        for client in self.clients:
            if client.playing:
                client.do("look")


class Client:
    """A client, and the messages that are on their way up from it and down to it."""

    def __init__(self, talk, name, controls, options):
        self.talk = talk
        self.name = name
        self.controls = controls
        self.options = options
        self.end = ClientEnd()
        self.playing = True
        self.asleep = False
        self.connections = 0
        self.frame_ms = talk.ms + FRAME_MS
        self.unplug()

    def unplug(self):
        self.connection = None
        self.up = deque()
        self.down = deque()

    def plug_in(self):
        self.connections += 1
        self.connection = f"{self.name}.{self.connections}"
        self.talk.server("connect", self.connection, self.options)

    def do(self, action, *arguments):
        step = transcript.perform(self.end, self.talk.ms, self.name, action, arguments)
        self.talk.steps.append(step)
        for result, *values in step.results:
            if result == "sends":
                self.up.append((self.talk.ms + LATENCY_MS, values[0]))
            elif result == "ends":
                self.unplug()
                self.playing = values[2]["redials"]
                self.do("frame", self.controls)

    def say(self, text):
        self.do("command", "Say", {"text": text})

    def drop(self, *, noticed=True):
        if noticed:
            self.talk.server("lost", self.connection)
        self.unplug()
        self.do("lost")

    def reconnect(self):
        self.plug_in()
        self.do("reconnect")

    def leave(self):
        self.talk.server("left", self.connection)
        self.unplug()
        self.playing = False

    def send_instead(self, message):
        """Put this in the place of all that is on its way to the server."""
        self.up = deque([(self.talk.ms + LATENCY_MS, msgpack.packb(message))])

    def run(self):
        if self.asleep:
            return
        while self.down and self.down[0][0] <= self.talk.ms:
            self.do("receive", self.down.popleft()[1])
        if self.playing and self.frame_ms <= self.talk.ms:
            self.frame_ms = self.talk.ms + FRAME_MS
            self.do("frame", self.controls)


def playing():
    """Two players and a spectator with no rules: every field, input, event and command, and a stall."""
    talk = Conversation("everything", settings={"side": 4}, limits={"commands_queued_max": 3})
    talk.server("tick_cost", 1_234_567)
    ann = talk.join("ann", {"move": 1})
    talk.run(250)
    bob = talk.join("bob", {"move": -0.5, "aim": 1.5}, login="Robert")
    eve = talk.join("eve", game=None, spectator=True)
    talk.run(300)
    talk.look()
    ann.controls = {
        "boost": True,
        "fire": True,
        "aim": -1,
        "team": "BLUE",
        "zoom": -2.5,
        "dial": 13,
        "slot": 7,
    }
    talk.run(FRAME_MS)
    ann.controls = ann.controls | {"fire": False, "move": 0.25}
    ann.say("héllo")
    bob.say("no")
    order = {"count": -3, "share": 0.1, "urgent": True, "team": "BLUE", "way": 2, "pair": [-1, 300]}
    bob.do("command", "Order", order | {"extra": [1, "two", None]})
    talk.run(200)
    talk.look()
    ann.do("bookmark")
    eve.do("bookmark")
    for text in ("one", "two", "three", "too many"):
        ann.say(text)
    talk.run(200)
    bob.leave()
    talk.frozen_until_ms = talk.ms + 600
    talk.run(900)
    talk.look()
    talk.server("stop", "SHUTDOWN", "the server is shutting down")
    talk.run(50)
    return talk


def hiding():
    """Entities come into sight and leave it. Only the admin may watch."""
    talk = Conversation("fog")
    ann = talk.join("ann", {"move": 1})
    talk.join("bob", {"move": 0})
    talk.join("eve", spectator=True)
    talk.join("root", spectator=True, admin=True)
    for _ in range(2):
        talk.run(500)
        talk.look()
    ann.drop()
    talk.run(200)
    ann.reconnect()
    talk.run(400)
    talk.look()
    return talk


def skipping():
    """A client that stops reading gets a sync and the events that it missed. In the end it is dropped."""
    limits = {"unseen_seconds_max": 0.3, "idle_seconds_max": 1.2, "event_backlog_max": 3}
    talk = Conversation("tiny", limits=limits)
    ann = talk.join("ann", {"move": 1})
    talk.run(300)
    ann.asleep = True
    talk.run(800)
    ann.asleep = False
    talk.run(300)
    talk.look()
    talk.server("congested", ann.connection, True)
    talk.run(1000)
    talk.server("congested", ann.connection, False)
    talk.run(300)
    talk.look()
    ann.asleep = True
    talk.run(1900)
    ann.asleep = False
    talk.run(10)
    ann.reconnect()
    talk.run(300)
    talk.look()
    return talk


def reconnecting():
    """A token gets the seat back and lost commands go again, until the seat is no longer held."""
    talk = Conversation("tiny", limits={"reconnect_seconds_max": 0.5})
    ann = talk.join("ann", {"move": 1})
    talk.run(250)
    ann.say("no")
    talk.run(40)
    ann.say("lost")
    ann.drop()
    talk.run(200)
    ann.say("waiting")
    ann.reconnect()
    talk.run(350)
    talk.look()
    ann.drop(noticed=False)
    ann.reconnect()
    talk.run(250)
    ann.drop()
    ann.say("too late")
    talk.run(700)
    ann.reconnect()
    talk.run(300)
    talk.look()
    return talk


def replaced():
    """Somebody else shows a player's token, and takes the seat."""
    talk = Conversation("tiny")
    talk.join("ann", {"move": 1})
    talk.run(200)
    welcome = next(step for step in talk.steps if step.who == "ann" and step.action == "receive")
    token = msgpack.unpackb(welcome.arguments[0])[2]["token"]
    talk.join("twin").send_instead([0, 1, {"token": token}])
    talk.run(200)
    return talk


def restarting():
    """The server restarts, hears of other nodes, and moves the room. The player keeps the seat."""
    talk = Conversation("tiny")
    ann = talk.join("ann", {"move": 1})
    talk.run(250)
    talk.server("stop", "RESTARTING", "the server is restarting")
    ann.say("lost")
    talk.run(100)
    talk.server("restart", 2002)
    ann.reconnect()
    talk.run(300)
    talk.server("places", "ws://one.example:7777?node=one ?node=two")
    talk.run(50)
    talk.server("stop", "MOVED", "the room has moved to another node")
    talk.run(30)
    talk.server("restart", 3003)
    ann.reconnect()
    talk.run(300)
    talk.look()
    return talk


def pacing():
    """An admin pauses, steps and changes the speed. Somebody joins during the pause."""
    talk = Conversation("tiny")
    talk.join("ann", {"move": 1})
    talk.run(270)
    talk.server("pause")
    talk.run(200)
    talk.join("bob", {"move": -1})
    talk.run(950)
    talk.server("step", 2)
    talk.run(250)
    talk.look()
    talk.server("resume")
    talk.server("speed", 2.0)
    talk.run(300)
    talk.server("speed", 1.0)
    talk.run(300)
    talk.look()
    return talk


def reloading():
    """The rules gain a field under a player and a spectator, who both say hello again."""
    talk = Conversation("tiny", reloads=True)
    ann = talk.join("ann", {"move": 1})
    talk.join("eve", game=None, spectator=True)
    talk.run(360)
    ann.say("in flight")
    talk.server("reload", "tiny_edited", 2, 2002)
    talk.run(450)
    talk.look()
    return talk


def turned_away():
    """Each way in which the server sends one client away."""
    talk = Conversation("tiny")
    talk.join("future").send_instead([0, 2, {}])
    talk.join("other", game="tiny_edited")
    ann = talk.join("ann")
    bob = talk.join("bob")
    talk.join("third")
    talk.run(150)
    bob.send_instead([1, 5, [40000], 0, 0])
    ann.say("shut")
    talk.run(100)
    talk.join("late")
    talk.run(100)
    ann.say("kick me")
    talk.run(100)
    return talk


def ended():
    """The game ends."""
    talk = Conversation("tiny")
    ann = talk.join("ann", {"move": 1})
    talk.run(200)
    ann.say("end")
    talk.run(100)
    ann.do("look")
    return talk


def crashed():
    """The game raises."""
    talk = Conversation("tiny")
    ann = talk.join("ann", {"move": 1})
    talk.run(200)
    ann.say("raise")
    talk.run(100)
    return talk


def emptied():
    """A room with only a spectator closes."""
    talk = Conversation("tiny")
    talk.join("eve", spectator=True)
    talk.run(160)
    talk.server("stop", "EMPTY", "the room has closed, because nobody was playing")
    talk.run(50)
    return talk


SCRIPTS = (
    playing,
    hiding,
    skipping,
    reconnecting,
    replaced,
    restarting,
    pacing,
    reloading,
    turned_away,
    ended,
    crashed,
    emptied,
)

if __name__ == "__main__":
    for script in SCRIPTS:
        transcript.write(script.__name__, script.__doc__, script().steps)
