"""Runs the real `truetick` command, for tests and benchmarks."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress

TRUETICK = [sys.executable, "-m", "truetick"]


def environment(**extra):
    """Ours, with no display and none of truetick's own variables but those for the whole test run."""
    dropped = ("TRUETICK_", "DISPLAY", "WAYLAND_DISPLAY", "SDL_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    kept |= {name: os.environ[name] for name in ("TRUETICK_HOME", "TRUETICK_PURE") if name in os.environ}
    return kept | extra


def run(*arguments, cwd=None, **env):
    command = [*TRUETICK, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=environment(**env), capture_output=True, text=True, timeout=120
    )


def tool(*arguments, cwd):
    """The output of a module that must succeed."""
    done = subprocess.run(
        [sys.executable, "-m", *arguments], cwd=cwd, env=environment(), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def started(command, env=None, **options):
    """A process that is certain to be gone afterwards."""
    with subprocess.Popen(list(map(str, command)), env=env or environment(), text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def serving(*arguments, **options):
    """A server on a free loopback port. The process gets `url` and `recording` attributes."""
    command = [*TRUETICK, "serve", "--port=0", "--json", "--stop-with-stdin", *arguments]
    with started(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as process:
        vars(process).update(json.loads(process.stdout.readline()))
        yield process


def stop_in_order(server):
    """Stop a server of `serving` as a deploy would. On Windows `terminate` kills, so there its input ends."""
    if sys.platform == "win32":
        server.stdin.close()
    else:
        server.terminate()
    server.wait(20)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def get(url, path):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url.replace("ws://", "http://") + path, timeout=10) as response:
        return response.read().decode()


def stats(url, query=""):
    """The server's figures, with those of its room among them."""
    report = json.loads(get(url, f"/stats{query}"))
    return report | report["rooms"]["main"]


def wait_until(condition, seconds=20):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, "gave up waiting"
        time.sleep(0.02)
    return result
