"""Speaks to a real server with no code of truetick's, as a client written from docs/protocol.md would."""

import subprocess
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote, urlsplit

import msgpack
from websockets.sync.client import connect

from tests.processes import free_port, listening, serving, started, wait_until

DATA = Path(__file__).with_name("data")
GAMES = Path(__file__).with_name("games")
WAIT_SECONDS = 20
HELLO, INPUT, COMMAND, BOOKMARK = 0, 1, 2, 4
WELCOME, SNAPSHOT, BYE = 16, 17, 20
SAY = 0  # The first of each game's commands.


def serve(game, *flags, folder):
    """A server of one of this folder's games, which records to `folder`."""
    return serving(GAMES / f"{game}.py", f"--record={folder}", *flags, stderr=subprocess.DEVNULL)


@contextmanager
def redis(folder):
    """Starts an empty Redis on loopback, and gives the flag that makes a server a node of its cluster."""
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with started(command, cwd=folder, stdout=subprocess.DEVNULL):
        wait_until(lambda: listening(port))
        yield f"--cluster=redis://127.0.0.1:{port}"


def bearer(password):
    return {"Authorization": f"Bearer {quote(password)}"}


def request(url, method, path, headers):
    """The status, the headers and the body of the answer. No redirect is followed."""
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=WAIT_SECONDS)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read().decode()


def dial(url, room="main", query="", headers=None):
    address = f"{url}/rooms/{quote(room)}{query}"
    return connect(address, additional_headers=headers, proxy=None, max_queue=None)


def send(socket, *message):
    socket.send(msgpack.packb(message))


def wait_for(socket, number):
    """The next message with that number."""
    while True:
        message = msgpack.unpackb(socket.recv(WAIT_SECONDS))
        if message[0] == number:
            return message


def join(socket, **hello):
    """Say hello, and return the keys of the welcome."""
    send(socket, HELLO, 1, hello)
    return wait_for(socket, WELCOME)[2]
